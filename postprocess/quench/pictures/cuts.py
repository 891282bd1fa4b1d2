"""Brings a frame down to the lines and planes that a picture can show."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import xarray as xr

from quench.errors import QuenchError
from quench.frames import AXES, is_sum
from quench.run import Run

MOST_POINTS_OF_LINE = 2**16
MOST_POINTS_ACROSS_MAP = 2048


@dataclass(frozen=True)
class Cut:
    """Slices at the nearest points, and integrals along other axes."""

    at: Mapping[str, float] = field(default_factory=dict)
    sums: tuple[str, ...] = ()

    def check(self, frame: xr.Dataset) -> None:
        axes = [*self.at, *self.sums]
        for axis in axes:
            if axis not in frame.dims or axes.count(axis) > 1:
                raise QuenchError(f"the frame has no axis {axis} left to cut or sum")
        if axes and len(axes) == len(frame.dims):
            raise QuenchError("that leaves no axis to draw along")
        for axis, place in self.at.items():
            low, high = faces(frame[axis])
            if not low - 1e-9 * (high - low) <= place <= high + 1e-9 * (high - low):
                raise QuenchError(f"{axis} = {place:g} lies outside the box, [{low:g}, {high:g}]")

    def of(self, array: xr.DataArray) -> xr.DataArray:
        """The values, thinned to what a picture can resolve."""
        array = array.sel(dict(self.at), method="nearest")
        kept = [str(axis) for axis in array.dims if axis not in self.sums]
        most = MOST_POINTS_OF_LINE if len(kept) == 1 else MOST_POINTS_ACROSS_MAP
        array = thinned(array, most, kept).compute()
        for axis in self.sums:
            low, high = faces(array[axis])
            array = array.sum(axis) * ((high - low) / array.sizes[axis])
        wide = [axis for axis in kept if array.sizes[axis] > 1] or kept[-1:]
        return array.squeeze([axis for axis in kept if axis not in wide])

    def describe(self, frame: xr.Dataset) -> str:
        parts = [frame.attrs["view"]] if frame.attrs["view"] else []
        for axis, place in self.at.items():
            parts.append(f"{axis} = {float(frame[axis].sel({axis: place}, method='nearest')):.4g}")
        if self.sums:
            parts.append("sum over " + ", ".join(self.sums))
        return ", ".join(parts)


def faces(centres: xr.DataArray) -> tuple[float, float]:
    first, last = float(centres[0]), float(centres[-1])
    half = (last - first) / (centres.size - 1) / 2 if centres.size > 1 else 0.5
    return first - half, last + half


def thinned(array: xr.DataArray, most: int, axes: list[str]) -> xr.DataArray:
    return array.isel({axis: slice(None, None, -(-array.sizes[axis] // most)) for axis in axes})


def is_volume(frame: xr.Dataset) -> bool:
    return sum(count > 1 for count in frame.sizes.values()) == len(AXES)


def part_of(run: Run, frame: xr.Dataset) -> xr.DataArray | None:
    """On the frame's points: nonzero inside `heat.solid`, if the stage's state has recorded it."""
    stage = frame.attrs["stage"]
    if is_sum(frame) or stage not in run.stages_with_states():
        return None
    state = run.state(stage)
    if "solid" not in state or "T" not in state:
        return None
    places = {str(axis): frame[axis].values for axis in state.dims}
    return state["solid"].drop_vars("t").sel(places, method="nearest").assign_coords(places)


def inside(values: xr.DataArray, part: xr.DataArray | None) -> xr.DataArray:
    """NaN elsewhere."""
    if part is None:
        return values
    there = part.sel({axis: values[axis].values for axis in part.dims}, method="nearest")
    return values.copy(data=np.where(there.values != 0, values.values, np.nan))


def usual_cuts(frame: xr.Dataset, part: xr.DataArray | None) -> list[Cut]:
    """Of a volume: three planes through the middle, or through the hottest point."""
    if not is_volume(frame):
        return [Cut()]
    focus = {axis: float(frame[axis][frame.sizes[axis] // 2]) for axis in AXES}
    if "T" in frame:
        sample = inside(thinned(frame["T"], 256, list(AXES)).compute(), part)
        if float(sample.max()) > float(sample.min()):
            hottest = np.unravel_index(np.nanargmax(sample.values), sample.shape)
            focus = {axis: float(sample[hottest][axis]) for axis in AXES}
    return [Cut({axis: focus[axis]}) for axis in reversed(AXES)]
