"""What the Fourier analyses share: a frame's wave functions, and shells of wavenumbers."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from quench.axes import AXES
from quench.errors import QuenchError
from quench.frames import suffixes
from quench.lazy import Array
from quench.run import Run
from quench.stages import Stage


def stage_of(run: Run, frame: xr.Dataset) -> Stage:
    """The frame's stage. Raises QuenchError unless the frame has a condensate's whole grid."""
    if run.problem != "gpe":
        raise QuenchError(f"{run.directory} is not a GPE run, so it has no wave function")
    stage = run.stages[frame.attrs["stage"]]
    if frame.attrs["view"]:
        raise QuenchError("a view lacks axes that this needs; take a snapshot or a state")
    if tuple(frame.sizes.get(axis) for axis in AXES[: len(stage.points)]) != stage.points:
        raise QuenchError(
            f"{frame.attrs['path']} is strided, and this needs every point; "
            "take a state (--state), or run with output.stride = 1"
        )
    return stage


def masses_in(frame: xr.Dataset, stage: Stage) -> dict[str, float]:
    """The masses of the components whose wave functions the frame has, by their suffix."""
    everything = dict(zip(suffixes(len(stage.mass)), stage.mass, strict=True))
    found = {suffix: mass for suffix, mass in everything.items() if f"psi{suffix}" in frame}
    if not found:
        raise QuenchError(
            f"{frame.attrs['path']} has neither psi nor density and phase; take a state (--state)"
        )
    return found


def read_psi(frame: xr.Dataset, suffix: str) -> Array:
    """A copy of a wave function with x as its first axis, in the double precision that SI needs."""
    psi = np.array(
        frame[f"psi{suffix}"].transpose(*AXES, missing_dims="ignore"), complex, order="C"
    )
    if not np.isfinite(psi).all():
        raise QuenchError(f"psi{suffix} in {frame.attrs['path']} is not finite")
    return psi


class Shells:
    """Spherical shells in k, centred on the multiples of their width, starting at k = 0."""

    def __init__(self, wavenumbers: Sequence[Array], width: float) -> None:
        """`wavenumbers` has an array for each axis."""
        squares = ((k / width) ** 2 for k in np.meshgrid(*wavenumbers, indexing="ij", sparse=True))
        # A mode half way between two shells must not hop with the rounding.
        self._shell_of_mode = (np.sqrt(sum(squares)) + 0.5 + 1e-9).astype(np.intp).ravel()
        self.width = width
        self.centres = width * np.arange(self._shell_of_mode.max() + 1)

    def spectrum(self, of_modes: Array) -> Array:
        """Bins a value for each mode into shells, so that the integral over k is their sum."""
        return np.bincount(self._shell_of_mode, of_modes.ravel()) / self.width
