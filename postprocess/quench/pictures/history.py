"""Draws the history of a line as one space-time map."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from quench.axes import edges_of, is_graded, spacing_of
from quench.errors import QuenchError, require_known
from quench.files import with_progress
from quench.frames import density_for, field_of, has_field, is_sum, require_single
from quench.lazy import Array
from quench.pictures.cuts import (
    MAX_POINTS_ACROSS_MAP,
    Cut,
    box_of,
    cropped,
    solid_mask_of,
    thinned,
    widen,
)
from quench.pictures.fields import Style, default_fields, draw_fields, require_alike
from quench.pictures.isotherms import TEMPERATURE
from quench.run import Run

MAX_TIMES = 500


def draw_history(
    run: Run, series: Sequence[xr.Dataset], names: Sequence[str] = (), style: Style | None = None
) -> Figure:
    style = style or Style()
    cut, last = style.cut or Cut(), cropped(series[-1], style.crop)
    require_single(last)
    cut.check(last)
    names = list(names or default_fields(run, last, summed=bool(cut.sums)))
    if cut.of(field_of(last, names[0])).ndim != 1 or len(series) < 2:
        raise QuenchError("a history needs a line at several times; cut or sum the other axes")
    needed = list({*names, *filter(None, (density_for(last, name) for name in names))})
    if style.isotherms is not None and cut.sums:
        raise QuenchError(f"isotherms need the field {TEMPERATURE}, and not a sum of it")
    if style.isotherms is not None and TEMPERATURE not in needed:
        needed.append(TEMPERATURE)
    require_known("field", (name for name in needed if not has_field(last, name)), last.data_vars)

    def line_of(array: xr.DataArray, mask: xr.DataArray | None) -> xr.DataArray:
        values = cut.of(array, mask)
        return thinned(values, MAX_POINTS_ACROSS_MAP, [str(values.dims[0])]).copy()

    lines, places, box = [], set(), box_of(last)
    for whole in with_progress(series[:: -(-len(series) // MAX_TIMES)], "Reading"):
        require_alike(whole, last, needed)
        frame = cropped(whole, style.crop)
        widen(box, frame)
        places.add(cut.describe(frame))
        mask = solid_mask_of(run, frame)
        lines.append(xr.Dataset({name: line_of(field_of(frame, name), mask) for name in needed}))
    cut.require_within(box, style.crop)
    lines = _on_one_axis(lines)
    history = xr.concat(lines, "t", data_vars="all", coords="minimal", compat="override")
    place = places.pop() if len(places) == 1 else _rough_place(cut, last)
    history.attrs = last.attrs | {"stage": None, "view": place, "stored": " ".join(needed)}
    return draw_fields(run, history, names, replace(style, cut=None, crop={}, rescale=False))


def _on_one_axis(lines: list[xr.Dataset]) -> list[xr.Dataset]:
    """Resamples lines onto one axis that spans all their boxes, as finely as the finest.

    A line is NaN beyond its own box.
    """
    (axis,) = lines[0].dims
    if any(is_graded(line[axis]) for line in lines):
        return _on_all_faces(lines, str(axis))
    steps = [spacing_of(line[axis]) for line in lines]
    first = min(line[axis].values[0] for line in lines)
    last = max(line[axis].values[-1] for line in lines)
    count = min(round((last - first) / min(steps)) + 1, MAX_POINTS_ACROSS_MAP)
    along = {axis: np.linspace(first, last, count)}
    return [
        line.reindex(along, method="nearest", tolerance=step)
        for line, step in zip(lines, steps, strict=True)
    ]


def _on_all_faces(lines: list[xr.Dataset], axis: str) -> list[xr.Dataset]:
    """Puts lines on the graded axis that has the faces of them all."""
    edges = [edges_of(line[axis]) for line in lines]
    faces = np.unique(np.concatenate(edges))
    faces = faces[np.diff(faces, prepend=-np.inf) > 1e-13 * np.abs(faces).max()]
    centres = xr.Variable(axis, (faces[:-1] + faces[1:]) / 2, {"faces": faces})

    def refined(line: xr.Dataset, own: Array) -> xr.Dataset:
        cells = np.searchsorted(own, centres.values) - 1
        held = np.clip(cells, 0, len(own) - 2)
        taken = line.isel({axis: held}).assign_coords({axis: centres})
        return taken.where(xr.DataArray(cells == held, dims=axis))

    return [refined(line, own) for line, own in zip(lines, edges, strict=True)]


def _rough_place(cut: Cut, frame: xr.Dataset) -> str:
    """Describes a cut whose nearest points move with the grid, or a view that a resume moved."""
    parts = [f"{axis} ≈ {place:.4g}" for axis, place in cut.at.items()] or ["a moving cut"]
    steady = frame if cut.at or is_sum(frame) else frame.assign_attrs(view="")
    return ", ".join(filter(None, [*parts, Cut(sums=cut.sums).describe(steady)]))
