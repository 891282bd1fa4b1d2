"""What the Fourier analyses share: a frame's fields, and shells of wavenumbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from quench.axes import AXES, CARTESIAN
from quench.ensemble import COMBINATION
from quench.errors import QuenchError
from quench.frames import field_of, is_mean, stored_in, suffixes
from quench.lazy import Array
from quench.run import Run
from quench.stages import Stage


def stage_of(run: Run, frame: xr.Dataset) -> Stage:
    """The frame's stage. Raises QuenchError unless the frame has all of a uniform grid."""
    if "stage" not in frame.attrs:
        raise QuenchError("this needs a whole frame with its attributes, such as run.state()")
    stage = run.stages[frame.attrs["stage"]]
    if (ensemble := run.ensemble) and COMBINATION in frame.coords:
        stage = ensemble.stage_for(int(frame[COMBINATION].min()), frame.attrs["stage"], stage)
    if is_mean(frame):
        raise QuenchError(
            f"{frame.attrs['path']} holds means, and this needs each member; "
            "take a state (--state), or run with output.members = true"
        )
    if any(stage.graded) or stage.geometry != CARTESIAN:
        raise QuenchError("a Fourier transform needs equal cells and a Cartesian grid")
    if frame.attrs["view"]:
        raise QuenchError("a view lacks axes that this needs; take a snapshot or a state")
    if tuple(frame.sizes.get(axis) for axis in AXES[: len(stage.points)]) != stage.points:
        raise QuenchError(
            f"{frame.attrs['path']} is strided or cut, and this needs every point; "
            "take a state (--state), or run with output.stride = 1"
        )
    return stage


def is_complex(frame: xr.Dataset, field: str) -> bool:
    return field_of(frame, field).dtype.kind == "c"


def complex_fields(frame: xr.Dataset) -> list[str]:
    return [name for name in map(str, frame.data_vars) if is_complex(frame, name)]


def sole_field(frame: xr.Dataset) -> str:
    """For a request that names no field: the frame's only complex field, or its only field."""
    if len(names := complex_fields(frame)) == 1:
        return names[0]
    return _sole(frame, [name for name in stored_in(frame) if name != "solid"], "fields")


def _sole(frame: xr.Dataset, names: list[str], what: str) -> str:
    if len(names) != 1:
        listed = ", ".join(names)
        raise QuenchError(f"{frame.attrs['path']} has the {what} {listed}; name one of them")
    return names[0]


@dataclass(frozen=True)
class Wave:
    """A complex field that is analysed as a wave function."""

    field: str
    suffix: str = ""  # of the results' names
    mass: float = 1


def waves_in(frame: xr.Dataset, stage: Stage, field: str | None) -> list[Wave]:
    """The named field; or a condensate's components; or the frame's only complex field."""
    masses = zip(suffixes(len(stage.mass)), stage.mass, strict=False)
    components = [Wave(f"psi{suffix}", suffix, mass) for suffix, mass in masses]
    path = frame.attrs["path"]
    if field is not None:
        if not is_complex(frame, field):
            raise QuenchError(f"{field} is real, so it has no phase; take its power spectrum")
        own = [wave for wave in components if wave.field == field]
        return own or [Wave(field, mass=stage.mass[0] if stage.mass else 1)]
    if components:
        if found := [wave for wave in components if wave.field in frame]:
            return found
        raise QuenchError(f"{path} has neither psi nor density and phase; take a state (--state)")
    if names := complex_fields(frame):
        return [Wave(_sole(frame, names, "complex fields"))]
    raise QuenchError(f"{path} has no complex field; a real one has only a power spectrum")


def name_of(waves: Sequence[Wave]) -> str:
    return ", ".join(wave.field for wave in waves)


def read_field(frame: xr.Dataset, field: str) -> Array:
    """A copy of a field with x as its first axis, in the double precision that SI needs."""
    kind = complex if is_complex(frame, field) else float
    ordered = field_of(frame, field).transpose(*AXES, missing_dims="ignore")
    values = np.array(ordered, kind, order="C")
    if not np.isfinite(values).all():
        raise QuenchError(f"{field} in {frame.attrs['path']} is not finite")
    return values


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

    def dataset(
        self, spectra: Mapping[str, Array], integral: str, frame: xr.Dataset, field: str
    ) -> xr.Dataset:
        """The spectra over k. `integral` names the attribute that holds each one's integral."""
        return xr.Dataset(
            {name: ("k", own, {integral: own.sum() * self.width}) for name, own in spectra.items()},
            {"k": ("k", self.centres, {"spacing": self.width}), "t": float(frame.t)},
            {"field": field},
        )
