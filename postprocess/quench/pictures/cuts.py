"""Brings a frame down to the lines and planes that a picture can show."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

import numpy as np
import xarray as xr

from quench.axes import AXES, cell_measures, edges_of, is_graded
from quench.ensemble import COMBINATION
from quench.errors import QuenchError, require_known
from quench.frames import is_sum, open_frame
from quench.pictures.colours import Span
from quench.run import Run

MAX_POINTS_OF_LINE = 2**16
MAX_POINTS_ACROSS_MAP = 2048
MAX_POINTS_OF_VOLUME = 256**3
CROPPED = "cropped"  # a frame's attribute, which names the axes that were cropped

Box = Mapping[Hashable, Span]  # by axis
Crop = Mapping[str, tuple[float, float]]  # the lower and upper end, by axis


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

    def require_within(self, box: Box, crop: Crop) -> None:
        for axis, place in self.at.items():
            low, high = box[axis].low, box[axis].high
            if not _is_between(place, low, high):
                what = "crop" if axis in crop else "box"
                raise QuenchError(
                    f"{axis} = {place:g} lies outside the {what}, [{low:g}, {high:g}]"
                )

    def of(self, array: xr.DataArray, mask: xr.DataArray | None = None) -> xr.DataArray:
        """The values on the cut, thinned for a picture. NaN outside the mask or the box."""
        if self.sums:
            values = self._of(inside(array, mask, outside=0))
        else:  # the mask comes last, so that only the slice is read
            values = inside(self._of(array), mask)
        is_there = all(_is_between(at, *faces(array[axis])) for axis, at in self.at.items())
        return values if is_there else values * np.nan

    def _of(self, array: xr.DataArray) -> xr.DataArray:
        array = array.sel(dict(self.at), method="nearest")
        kept = [str(axis) for axis in array.dims if axis not in self.sums]
        most = MAX_POINTS_OF_LINE if len(kept) == 1 else MAX_POINTS_ACROSS_MAP
        array = thinned(array, most, kept).compute()
        for axis in self.sums:
            array = (array * cell_measures(array, axis)).sum(axis, skipna=False)
        wide = [axis for axis in kept if array.sizes[axis] > 1] or kept[-1:]
        return array.squeeze([axis for axis in kept if axis not in wide])

    def describe(self, frame: xr.Dataset) -> str:
        parts = [frame.attrs["view"]] if frame.attrs["view"] else []
        for axis, place in self.at.items():
            nearest = float(frame[axis].sel({axis: place}, method="nearest"))
            shown = nearest if _is_between(place, *faces(frame[axis])) else place
            parts.append(_position(frame[axis], shown))
        if self.sums:
            parts.append("sum over " + ", ".join(self.sums))
        for axis in self.sums:
            if axis in frame.attrs.get(CROPPED, ""):
                low, high = (_position(frame[axis], end) for end in faces(frame[axis]))
                parts.append(f"from {low} to {high}")
        return ", ".join(parts)


def _position(centres: xr.DataArray, place: float) -> str:
    """A place as "x = 0.25", with more digits in a box far from 0, and without rounding errors."""
    low, high = faces(centres)
    sides_away = abs(place) / (high - low)
    digits = 4 + int(np.log10(max(sides_away, 1)))
    return f"{centres.name} = {place if sides_away > 1e-12 else 0:.{digits}g}"


def cropped(frame: xr.Dataset, crop: Crop) -> xr.Dataset:
    """The frame's points within the crop. Nothing is read, so a crop is thinned on its own."""
    require_known("axis", crop, frame.dims)
    part = frame
    for axis, (low, high) in crop.items():
        first, last = faces(frame[axis])
        rounding = 1e-14 * max(abs(first), abs(last))  # must not drop a point that lies on an end
        part = part.sel({axis: slice(low - rounding, high + rounding)})
        if part.sizes[axis] < 2:
            raise QuenchError(
                f"{axis} = {low:g}:{high:g} holds fewer than two points of the frame at "
                f"t = {float(frame.t):g}, whose box is [{first:g}, {last:g}]"
            )
    return part.assign_attrs({CROPPED: " ".join(crop)})


def faces(centres: xr.DataArray) -> tuple[float, float]:
    """The two ends of the axis."""
    edges = edges_of(centres)
    return float(edges[0]), float(edges[-1])


def _is_between(place: float, low: float, high: float) -> bool:
    tolerance = 1e-9 * (high - low)
    return low - tolerance <= place <= high + tolerance


def box_of(frame: xr.Dataset) -> Box:
    return {axis: Span(*faces(frame[axis])) for axis in frame.dims}


def widen(box: Box, frame: xr.Dataset) -> None:
    for axis, span in box.items():
        span.include(np.array(faces(frame[axis])))


def thinned(array: xr.DataArray, most: int, axes: list[str]) -> xr.DataArray:
    return array.isel({axis: slice(None, None, -(-array.sizes[axis] // most)) for axis in axes})


def sampled(volume: xr.DataArray) -> xr.DataArray:
    """Reads a volume's values, with its longest axes thinned if there are too many."""
    most = max(volume.shape)
    while (sample := thinned(volume, most, list(AXES))).size > MAX_POINTS_OF_VOLUME:
        most = most * 3 // 4
    return sample.compute()


def is_volume(frame: xr.Dataset) -> bool:
    return sum(count > 1 for count in frame.sizes.values()) == len(AXES)


def solid_mask_of(run: Run, frame: xr.Dataset) -> xr.DataArray | None:
    """The mask that is nonzero inside `heat.solid`, if the run has one."""
    if run.problem != "heat" or is_sum(frame):
        return None
    if "solid" in frame:
        return frame["solid"]
    path = run.directory / f"solid_{frame.attrs['stage']}.h5"
    if not path.exists() or frame.attrs["view"]:
        return None
    mask = open_frame(path, 0)["solid"]
    return mask[int(frame[COMBINATION]) - 1] if COMBINATION in mask.dims else mask


def inside(
    values: xr.DataArray, mask: xr.DataArray | None, outside: float = np.nan
) -> xr.DataArray:
    """The values inside the mask, with `outside` elsewhere."""
    if mask is None:
        return values
    there = mask.sel({axis: values[axis].values for axis in mask.dims}, method="nearest")
    return values.copy(data=np.where(there.values != 0, values.values, outside))


def _middle_point(centres: xr.DataArray) -> float:
    if is_graded(centres):
        return float(centres[int(np.abs(centres.values - np.mean(faces(centres))).argmin())])
    return float(centres[centres.size // 2])


def default_cuts(
    run: Run, frame: xr.Dataset, focus: Mapping[str, float] | None = None
) -> list[Cut]:
    """Three planes through a volume's `focus`, middle or hottest point. Otherwise, no cut."""
    if not is_volume(frame):
        return [Cut()]
    focus = focus or {axis: _middle_point(frame[axis]) for axis in AXES}
    if run.problem == "heat" and "T" in frame:
        sample = inside(sampled(frame["T"]), solid_mask_of(run, frame))
        if float(sample.max()) > float(sample.min()):
            hottest = np.unravel_index(np.nanargmax(sample.values), sample.shape)
            focus = {axis: float(sample[hottest][axis]) for axis in AXES}
    # A crop may have left the focus out.
    return [Cut({a: float(np.clip(focus[a], *faces(frame[a])))}) for a in reversed(AXES)]
