"""Vortices, momentum distributions and energy spectra of GPE runs. They need SciPy."""

from quench.analysis.lines import VortexLines, vortex_lines
from quench.analysis.momentum import momentum_distribution, momentum_profiles
from quench.analysis.spectra import kinetic_spectra
from quench.analysis.tracks import VortexTracks, vortex_tracks

__all__ = [
    "VortexLines",
    "VortexTracks",
    "kinetic_spectra",
    "momentum_distribution",
    "momentum_profiles",
    "vortex_lines",
    "vortex_tracks",
]
