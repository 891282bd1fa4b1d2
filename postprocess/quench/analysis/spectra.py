"""The kinetic energy by wavenumber: of sound, of vortices, and of the quantum pressure.

With psi = sqrt(n) exp(i theta), exp(-i theta) grad(psi) = grad(sqrt(n)) + i sqrt(n) grad(theta).
Only psi is differentiated, which is smooth in a vortex's core, and the squares of the two parts add
up to |grad(psi)|^2 at every point.
"""

import numpy as np
import xarray as xr

from quench.analysis.basis import SpectralBasis
from quench.analysis.samples import mean_over_members
from quench.analysis.waves import name_of, read_field, stage_of, waves_in
from quench.errors import QuenchError
from quench.lazy import Array
from quench.run import Run

PARTS = ("incompressible", "compressible", "quantum_pressure")


def kinetic_spectra(run: Run, frame: xr.Dataset, field: str | None = None) -> xr.Dataset:
    """The three spectra of PARTS over k, and `compressible1` and so on for each component.

    Each spectrum has the attribute `energy`, which is its sum times the spacing of k. Outside a
    condensate, hbar and the mass are 1, and `field` chooses among several complex fields.
    """
    return mean_over_members(lambda own: _kinetic_spectra(run, own, field), frame)


def _kinetic_spectra(run: Run, frame: xr.Dataset, field: str | None) -> xr.Dataset:
    stage = stage_of(run, frame)
    if len(stage.points) == 1:
        raise QuenchError("spectra need a run in 2D or 3D, since all flow in 1D is compressible")
    waves = waves_in(frame, stage, field)
    basis = SpectralBasis(stage)
    spectra = {}
    for wave in waves:
        scale = stage.hbar**2 / (2 * wave.mass) * np.prod(stage.spacing)
        parts = _split(read_field(frame, wave.field), basis, vanishes_on_walls=bool(stage.mass))
        for part, spectrum in zip(PARTS, parts, strict=True):
            spectra[part + wave.suffix] = scale * spectrum
    if 1 < len(stage.mass) == len(waves):
        totals = {p: np.sum([spectra[p + wave.suffix] for wave in waves], axis=0) for p in PARTS}
        spectra = totals | spectra
    return basis.shells.dataset(spectra, "energy", frame, name_of(waves))


def _split(psi: Array, basis: SpectralBasis, vanishes_on_walls: bool) -> tuple[Array, Array, Array]:
    """The spectra of PARTS, as shares of the sum of |grad(psi)|^2 over the points."""
    unwinding = np.exp(-1j * np.angle(psi))
    shape = [k.size for k in basis.k]
    flow, divergence = np.zeros(shape), np.zeros(shape, complex)
    pressure = np.zeros(len(basis.shells.centres))
    for axis in range(psi.ndim):
        slope = basis.derivative(psi, axis, vanishes_on_walls)
        slope *= unwinding
        # No flow passes through a wall, so each component is odd along its own axis.
        pressure += basis.shells.spectrum(np.abs(basis.coefficients(slope.real, [axis])) ** 2)
        coefficients = basis.coefficients(slope.imag, [axis])
        flow += np.abs(coefficients) ** 2
        divergence += (1j if basis.periodic[axis] else 1) * basis.k[axis] * coefficients
        del slope, coefficients
    compressible = np.minimum(basis.over_k_squared(np.abs(divergence) ** 2), flow)
    return basis.shells.spectrum(flow - compressible), basis.shells.spectrum(compressible), pressure
