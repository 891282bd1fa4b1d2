"""An orthonormal basis: Fourier modes along a periodic axis, sines or cosines between walls."""

from collections.abc import Collection

import numpy as np
from scipy import fft  # type: ignore[import-untyped, unused-ignore]

from quench.analysis.waves import Shells
from quench.lazy import Array
from quench.stages import Stage


class SpectralBasis:
    """The wavenumbers of a stage's grid, and transforms onto them. Arrays have x as first axis.

    An axis of n points between walls has n + 1 wavenumbers, so that its cosines (0 to n - 1) and
    its sines (1 to n) share one array.
    """

    def __init__(self, stage: Stage) -> None:
        self.periodic = stage.periodic
        steps = np.where(stage.periodic, 2, 1) * np.pi / stage.sides
        wavenumbers = [
            step * (fft.fftfreq(count, 1 / count) if is_periodic else np.arange(count + 1))
            for step, count, is_periodic in zip(steps, stage.points, stage.periodic, strict=True)
        ]
        self.k = np.meshgrid(*wavenumbers, indexing="ij", sparse=True)
        # Shells are as wide between walls, because symmetry often leaves every other mode empty.
        self.shells = Shells(wavenumbers, 2 * np.pi / stage.sides.max())

    def over_k_squared(self, of_modes: Array) -> Array:
        """Divides each mode's value by k^2. The result is 0 at k = 0."""
        k_squared = np.asarray(sum(k**2 for k in self.k))
        k_squared.flat[0] = np.inf
        return np.asarray(of_modes / k_squared)

    def derivative(self, values: Array, axis: int, is_odd: bool) -> Array:
        """The derivative along an axis. `is_odd` chooses sines, for a field that is 0 on walls."""
        if self.periodic[axis]:
            series = fft.fft(values, axis=axis)
            series *= 1j * self.k[axis]
            return np.asarray(fft.ifft(series, axis=axis, overwrite_x=True))
        if not is_odd:
            series = -self.k[axis] * _padded(fft.dct(values, axis=axis), axis, (0, 1))
            return np.asarray(fft.idst(np.delete(series, 0, axis), axis=axis, overwrite_x=True))
        series = _padded(fft.dst(values, axis=axis), axis, (1, 0))
        series *= self.k[axis]
        # The inverse drops the last cosine, which is 0 at every point.
        return np.asarray(fft.idct(series, n=values.shape[axis], axis=axis, overwrite_x=True))

    def coefficients(self, values: Array, odd_axes: Collection[int] = ()) -> Array:
        """A field's coefficients. Between walls, `odd_axes` take sines and the others cosines."""
        for axis in (axis for axis, is_periodic in enumerate(self.periodic) if not is_periodic):
            transform, room = (fft.dst, (1, 0)) if axis in odd_axes else (fft.dct, (0, 1))
            # Not norm="ortho": SciPy 1.10 then scales the first sine in place of the last.
            count = values.shape[axis]
            weights = np.r_[4, np.full(count - 1, 2), 4] * count
            values = _padded(transform(values, axis=axis), axis, room)
            values /= np.sqrt(weights).reshape(self.k[axis].shape)
        periodic = np.flatnonzero(self.periodic).tolist()
        return np.asarray(fft.fftn(values, axes=periodic, norm="ortho")) if periodic else values


def _padded(values: Array, axis: int, room: tuple[int, int]) -> Array:
    return np.pad(values, [room if i == axis else (0, 0) for i in range(values.ndim)])
