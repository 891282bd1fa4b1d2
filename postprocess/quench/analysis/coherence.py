"""The correlation functions g1 and g2, and the structure factor, from an ensemble's members.

Means of a Wigner run are symmetrically ordered. With w = |psi|^2, primes for the point x + r, and d
for the delta function of the field's modes, the normally ordered means are

    n = <w> - d(0)/2
    G1 = <psi* psi'> - d(r)/2
    G2 - n n' = <w w'> - <w><w'> - d(r) Re <psi* psi'> + d(r)^2 / 4

Each is integrated over x by Fourier transforms. Without vacuum noise, d is 0.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy import fft  # type: ignore[import-untyped, unused-ignore]

from quench.analysis.samples import Samples, for_each_combination, jackknife
from quench.analysis.vacuum import vacuum_occupation
from quench.analysis.waves import Shells
from quench.axes import AXES
from quench.columns import ERROR_SUFFIX, MEMBERS
from quench.files import with_progress
from quench.lazy import Array
from quench.run import Run

# Where a cloud overlaps less than this with its shifted self, g2 is only rounding.
LEAST_OVERLAP = 1e-9


def correlations(
    run: Run,
    frame: xr.Dataset,
    field: str | None = None,
    *,
    wigner: bool | None = None,
    radial: bool = True,
) -> xr.Dataset:
    """`g1` and `g2` with their errors, over the distance r, or if not `radial` over rx, ry and rz.

    g1 is the integral of G1 over the number of particles, and g2 that of G2 over that of n n'.
    `wigner` overrides whether the vacuum noise is subtracted.
    """

    def analyse(own: xr.Dataset) -> xr.Dataset:
        moments = _Moments(Samples(run, own, field, wigner))
        bins = _Bins("r", moments.separations, radial)

        def estimate(sums: _Sums) -> dict[str, Array]:
            first, connected, overlap = moments.in_space(sums)
            atoms, least = first.real.flat[0], LEAST_OVERLAP * abs(overlap.flat[0])
            connected, overlap = bins.mean(connected), bins.mean(overlap)
            return {
                "g1": bins.mean(first) / (atoms if atoms > 0 else np.nan),
                "g2": 1 + connected / np.where(overlap > least, overlap, np.nan),
            }

        return moments.dataset(estimate, bins, own)

    return for_each_combination(analyse, frame)


def structure_factor(
    run: Run,
    frame: xr.Dataset,
    field: str | None = None,
    *,
    wigner: bool | None = None,
    radial: bool = True,
) -> xr.Dataset:
    """`structure_factor` and `occupation` with their errors, over k, or over kx, ky and kz.

    The first is the variance of the density's Fourier integral over the number of particles, which
    in a Wigner run includes their shot noise. The second is the particles in each plane wave.
    """

    def analyse(own: xr.Dataset) -> xr.Dataset:
        moments = _Moments(Samples(run, own, field, wigner))
        bins = _Bins("k", moments.wavenumbers, radial)

        def estimate(sums: _Sums) -> dict[str, Array]:
            first, connected, _ = moments.in_space(sums)
            atoms = first.real.flat[0]
            variance = bins.mean(fft.fftn(connected).real) * moments.cell
            return {
                "structure_factor": moments.shot_noise
                + variance / (atoms if atoms > 0 else np.nan),
                "occupation": bins.mean(fft.fftn(first).real) * moments.cell / moments.volume,
            }

        return moments.dataset(estimate, bins, own)

    return for_each_combination(analyse, frame)


@dataclass(frozen=True)
class _Sums:
    """Sums over some members, of the transforms of psi and of w."""

    count: int
    psi_power: Array
    density: Array
    density_power: Array

    def without(self, part: "_Sums") -> "_Sums":
        return _Sums(
            self.count - part.count,
            self.psi_power - part.psi_power,
            self.density - part.density,
            self.density_power - part.density_power,
        )


class _Bins:
    """Means over shells of r or of k; or else every point, in rising order."""

    def __init__(self, name: str, along: list[Array], is_radial: bool) -> None:
        """`along` has the coordinates in a transform's order, for z, y and x."""
        self._shells = None
        if not is_radial:
            names = [name + axis for axis in reversed(AXES[: len(along)])]
            self.coordinates = dict(zip(names, map(fft.fftshift, along), strict=True))
            return
        self._shells = Shells(along, min((abs(a[1]) for a in along if len(a) > 1), default=1))
        radius = np.sqrt(sum(a**2 for a in np.meshgrid(*along, indexing="ij", sparse=True)))
        self._counts = self._shells.spectrum(np.ones(radius.shape))
        self.coordinates = {name: self.mean(radius)}

    def mean(self, values: Array) -> Array:
        if self._shells is None:
            return np.asarray(fft.fftshift(values))
        # A shell holds -r with each r, so the imaginary parts cancel.
        is_filled = self._counts > 0
        return np.asarray(self._shells.spectrum(values.real)[is_filled] / self._counts[is_filled])


class _Moments:
    """Works out the normally ordered moments from the sums over members."""

    def __init__(self, samples: Samples) -> None:
        self._samples = samples
        stage = samples.stage
        points, spacing = stage.points[::-1], stage.spacing[::-1]
        # Zeros beyond a wall keep a shifted field from coming round to the other side.
        self._shape = [
            n if wraps else 2 * n - 1 for n, wraps in zip(points, stage.periodic[::-1], strict=True)
        ]
        axes = list(zip(self._shape, spacing, strict=True))
        self.separations = [fft.fftfreq(n, 1 / (n * h)) for n, h in axes]
        self.wavenumbers = [2 * np.pi * fft.fftfreq(n, h) for n, h in axes]
        self.cell, self.volume = float(np.prod(spacing)), float(np.prod(stage.sides))
        self.shot_noise = float(samples.is_wigner)
        vacuum = vacuum_occupation(stage, self.wavenumbers, samples.is_wigner)
        self._delta = 2 * fft.ifftn(vacuum).real / self.cell
        self._vacuum_density = fft.rfftn(np.full(points, self._delta.flat[0] / 2), self._shape)

    def in_space(self, sums: _Sums) -> tuple[Array, Array, Array]:
        """The integrals over x of G1, of G2 - n n', and of n n'."""
        count, delta = sums.count, self._delta
        symmetric = fft.ifftn(sums.psi_power) * (self.cell / count)
        mean = sums.density / count
        variance = (sums.density_power - count * np.abs(mean) ** 2) / (count - 1)
        # The square of a sample's mean exceeds the true one by the variance of that mean.
        square = np.abs(mean - self._vacuum_density) ** 2 - variance / count
        covariance, overlap = (fft.irfftn(p, self._shape) * self.cell for p in (variance, square))
        connected = covariance - delta * symmetric.real + self.volume * delta**2 / 4
        return symmetric - self.volume * delta / 2, connected, overlap

    def dataset(
        self, estimate: Callable[[_Sums], dict[str, Array]], bins: _Bins, frame: xr.Dataset
    ) -> xr.Dataset:
        """The estimates and their errors. The members are read twice, so that none is kept."""
        samples = self._samples
        total = self._sums(samples.batches(), "Reading members")
        whole = estimate(total)
        parts = (self._sums(samples.batches(b)) for b in with_progress(samples.blocks, "Errors"))
        _, errors = jackknife(whole, (estimate(total.without(part)) for part in parts))
        found = xr.Dataset(coords={**bins.coordinates, "t": float(frame.t)}, attrs=samples.about)
        for name, values in whole.items():
            found[name] = (list(bins.coordinates), values)
            found[name + ERROR_SUFFIX] = (list(bins.coordinates), errors[name])
        return found.assign({MEMBERS: len(samples)})

    def _sums(self, batches: Iterator[Array], doing: str = "") -> _Sums:
        count, psi_power = 0, np.zeros(self._shape)
        density = np.zeros_like(self._vacuum_density)
        density_power = np.zeros(density.shape)
        for psi in with_progress(batches, doing) if doing else batches:
            count += len(psi)
            psi_power += (np.abs(fft.fftn(psi, self._shape)) ** 2).sum(axis=0)
            transforms = fft.rfftn(psi.real**2 + psi.imag**2, self._shape)
            density += transforms.sum(axis=0)
            density_power += (np.abs(transforms) ** 2).sum(axis=0)
        return _Sums(count, psi_power, density, density_power)
