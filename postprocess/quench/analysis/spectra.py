"""The kinetic energy by wavenumber: of sound, of vortices, and of the quantum pressure.

With psi = sqrt(n) exp(i theta), exp(-i theta) grad(psi) = grad(sqrt(n)) + i sqrt(n) grad(theta).
Only psi is differentiated, which is smooth in a vortex's core, and the squares of the two parts add
up to |grad(psi)|^2 at every point.
"""

import numpy as np
import xarray as xr
from scipy import fft  # type: ignore[import-untyped, unused-ignore]

from quench.analysis.waves import Shells, masses_in, read_psi, stage_of
from quench.errors import QuenchError
from quench.lazy import Array
from quench.run import Run
from quench.stages import Stage

PARTS = ("incompressible", "compressible", "quantum_pressure")


def kinetic_spectra(run: Run, frame: xr.Dataset) -> xr.Dataset:
    """The three spectra of PARTS over k, and `compressible1` and so on for each component.

    Each spectrum has the attribute `energy`, which is its sum times the spacing of k.
    """
    stage = stage_of(run, frame)
    if len(stage.points) == 1:
        raise QuenchError("spectra need a run in 2D or 3D, since all flow in 1D is compressible")
    modes = _Modes(stage)
    spectra = {}
    masses = masses_in(frame, stage)
    for suffix, mass in masses.items():
        scale = stage.hbar**2 / (2 * mass) * np.prod(stage.spacing)
        for part, spectrum in zip(PARTS, _split(read_psi(frame, suffix), modes), strict=True):
            spectra[part + suffix] = scale * spectrum
    if 1 < len(stage.mass) == len(masses):
        totals = {part: np.sum([spectra[part + s] for s in masses], axis=0) for part in PARTS}
        spectra = totals | spectra
    width = modes.shells.width
    return xr.Dataset(
        {name: ("k", values, {"energy": values.sum() * width}) for name, values in spectra.items()},
        {"k": ("k", modes.shells.centres, {"spacing": width}), "t": float(frame.t)},
    )


class _Modes:
    """The basis: Fourier modes along a periodic axis, and sines or cosines between walls."""

    def __init__(self, stage: Stage) -> None:
        self.periodic = stage.periodic
        steps = np.where(stage.periodic, 2, 1) * np.pi / stage.sides
        wavenumbers = [
            step * (fft.fftfreq(count, 1 / count) if is_periodic else np.arange(count + 1))
            for step, count, is_periodic in zip(steps, stage.points, stage.periodic, strict=True)
        ]
        self.k = np.meshgrid(*wavenumbers, indexing="ij", sparse=True)
        # Not finer between walls, where symmetry often leaves every other mode empty.
        self.shells = Shells(wavenumbers, 2 * np.pi / stage.sides.max())

    def derivative(self, psi: Array, axis: int) -> Array:
        if self.periodic[axis]:
            series = fft.fft(psi, axis=axis)
            series *= 1j * self.k[axis]
            return np.asarray(fft.ifft(series, axis=axis, overwrite_x=True))
        series = _padded(fft.dst(psi, axis=axis), axis, (1, 0))
        series *= self.k[axis]
        # The inverse drops the last cosine, which is 0 at every point.
        return np.asarray(fft.idct(series, n=psi.shape[axis], axis=axis, overwrite_x=True))

    def of_flow(self, values: Array, direction: int) -> Array:
        """Orthonormal coefficients of a vector's component. No flow passes through a wall."""
        for axis in (axis for axis, is_periodic in enumerate(self.periodic) if not is_periodic):
            transform, room = (fft.dst, (1, 0)) if axis == direction else (fft.dct, (0, 1))
            # Not norm="ortho": SciPy 1.10 then scales the first sine in place of the last.
            count = values.shape[axis]
            weights = np.r_[4, np.full(count - 1, 2), 4] * count
            values = _padded(transform(values, axis=axis), axis, room)
            values /= np.sqrt(weights).reshape(self.k[axis].shape)
        periodic = np.flatnonzero(self.periodic).tolist()
        return np.asarray(fft.fftn(values, axes=periodic, norm="ortho")) if periodic else values


def _padded(values: Array, axis: int, room: tuple[int, int]) -> Array:
    return np.pad(values, [room if i == axis else (0, 0) for i in range(values.ndim)])


def _split(psi: Array, modes: _Modes) -> tuple[Array, Array, Array]:
    """The spectra of PARTS, as shares of the sum of |grad(psi)|^2 over the points."""
    unwinding = np.exp(-1j * np.angle(psi))
    shape = [k.size for k in modes.k]
    flow, divergence = np.zeros(shape), np.zeros(shape, complex)
    pressure = np.zeros(len(modes.shells.centres))
    for axis in range(psi.ndim):
        slope = modes.derivative(psi, axis)
        slope *= unwinding
        pressure += modes.shells.spectrum(np.abs(modes.of_flow(slope.real, axis)) ** 2)
        coefficients = modes.of_flow(slope.imag, axis)
        flow += np.abs(coefficients) ** 2
        divergence += (1j if modes.periodic[axis] else 1) * modes.k[axis] * coefficients
        del slope, coefficients
    k_squared = np.asarray(sum(k**2 for k in modes.k))
    k_squared.flat[0] = np.inf  # a uniform flow compresses nothing
    compressible = np.minimum(np.abs(divergence) ** 2 / k_squared, flow)
    return modes.shells.spectrum(flow - compressible), modes.shells.spectrum(compressible), pressure
