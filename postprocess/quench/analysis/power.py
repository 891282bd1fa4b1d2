"""The power spectrum of any field, and the energy spectrum of a 2D flow from its vorticity."""

import numpy as np
import xarray as xr

from quench.analysis.basis import SpectralBasis
from quench.analysis.samples import mean_over_members
from quench.analysis.waves import is_complex, read_field, sole_field, stage_of
from quench.errors import QuenchError
from quench.run import Run


def power_spectrum(run: Run, frame: xr.Dataset, field: str | None = None) -> xr.Dataset:
    """Two forms of a real or complex field's spectrum over k. Walls act as mirrors.

    `power` sums each shell, and integrates to its attribute `total`, the mean of |field|^2.
    `structure_factor` is the mean over a shell's modes of |Fourier integral|^2 / volume.
    """
    return mean_over_members(lambda own: _power_spectrum(run, own, field), frame)


def _power_spectrum(run: Run, frame: xr.Dataset, field: str | None) -> xr.Dataset:
    stage, field = stage_of(run, frame), field or sole_field(frame)
    basis = SpectralBasis(stage)
    sums = basis.shells.spectrum(np.abs(basis.coefficients(read_field(frame, field))) ** 2)
    is_mode = np.pad(np.ones(stage.points), [(0, int(not wraps)) for wraps in stage.periodic])
    counts = basis.shells.spectrum(is_mode)
    means = np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 0)
    found = basis.shells.dataset({"power": sums / np.prod(stage.points)}, "total", frame, field)
    return found.assign(structure_factor=("k", means * np.prod(stage.spacing)))


def energy_spectrum(run: Run, frame: xr.Dataset, vorticity: str | None = None) -> xr.Dataset:
    """`energy` and `enstrophy` over k, for an incompressible 2D flow with no flow through walls.

    They integrate to their attributes `total`, the means of |u|^2 / 2 and of vorticity^2 / 2.
    """
    return mean_over_members(lambda own: _energy_spectrum(run, own, vorticity), frame)


def _energy_spectrum(run: Run, frame: xr.Dataset, vorticity: str | None) -> xr.Dataset:
    stage = stage_of(run, frame)
    if len(stage.points) != 2:
        raise QuenchError("an energy spectrum needs a 2D run, whose vorticity is a single field")
    vorticity = vorticity or sole_field(frame)
    if is_complex(frame, vorticity):
        raise QuenchError(f"{vorticity} is complex, so it is not a vorticity")
    basis = SpectralBasis(stage)
    # The stream function vanishes on walls, so it is a series of sines.
    coefficients = basis.coefficients(read_field(frame, vorticity), odd_axes=(0, 1))
    enstrophy = np.abs(coefficients) ** 2 / (2 * np.prod(stage.points))
    spectra = {
        "energy": basis.shells.spectrum(basis.over_k_squared(enstrophy)),
        "enstrophy": basis.shells.spectrum(enstrophy),
    }
    return basis.shells.dataset(spectra, "total", frame, vorticity)
