"""Vortices, momentum distributions, spectra, correlations and responses. They need SciPy."""

from quench.analysis.coherence import correlations, structure_factor
from quench.analysis.condensate import condensate_fraction
from quench.analysis.lines import VortexLines, vortex_lines
from quench.analysis.momentum import momentum_distribution, momentum_profiles
from quench.analysis.power import energy_spectrum, power_spectrum
from quench.analysis.response import dynamic_structure_factor
from quench.analysis.spectra import kinetic_spectra
from quench.analysis.tracks import VortexTracks, vortex_tracks

__all__ = [
    "VortexLines",
    "VortexTracks",
    "condensate_fraction",
    "correlations",
    "dynamic_structure_factor",
    "energy_spectrum",
    "kinetic_spectra",
    "momentum_distribution",
    "momentum_profiles",
    "power_spectrum",
    "structure_factor",
    "vortex_lines",
    "vortex_tracks",
]
