"""Vortices, momentum distributions and spectra. They need SciPy."""

from quench.analysis.lines import VortexLines, vortex_lines
from quench.analysis.momentum import momentum_distribution, momentum_profiles
from quench.analysis.power import energy_spectrum, power_spectrum
from quench.analysis.spectra import kinetic_spectra
from quench.analysis.tracks import VortexTracks, vortex_tracks

__all__ = [
    "VortexLines",
    "VortexTracks",
    "energy_spectrum",
    "kinetic_spectra",
    "momentum_distribution",
    "momentum_profiles",
    "power_spectrum",
    "vortex_lines",
    "vortex_tracks",
]
