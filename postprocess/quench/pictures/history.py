"""A line's course in time, as one map."""

from collections.abc import Sequence

import xarray as xr
from matplotlib.figure import Figure

from quench.errors import QuenchError
from quench.files import tracked
from quench.frames import density_for, field_of
from quench.pictures.cuts import MOST_POINTS_ACROSS_MAP, Cut, inside, part_of, thinned
from quench.pictures.fields import Style, draw_fields, require_alike, usual_fields
from quench.run import Run
from quench.series import Series

MOST_TIMES = 500


def draw_history(
    run: Run, series: Series, names: Sequence[str] = (), style: Style | None = None
) -> Figure:
    style = style or Style()
    cut, last = style.cut or Cut(), series[-1]
    cut.check(last)
    names = list(names or usual_fields(last, summed=bool(cut.sums)))
    if cut.of(field_of(last, names[0])).ndim != 1 or len(series) < 2:
        raise QuenchError("a history needs a line at several times; cut or sum the other axes")
    needed = list({*names, *filter(None, (density_for(last, name) for name in names))})
    for name in needed:
        field_of(last, name)

    def line_of(array: xr.DataArray, part: xr.DataArray | None) -> xr.DataArray:
        values = cut.of(inside(array, part)) if cut.sums else inside(cut.of(array), part)
        return thinned(values, MOST_POINTS_ACROSS_MAP, [str(values.dims[0])]).copy()

    lines, places = [], set()
    for frame in tracked(series[:: -(-len(series) // MOST_TIMES)], "Reading"):
        require_alike(frame, last, needed)
        places.add(cut.describe(frame))
        part = part_of(run, frame)
        lines.append(xr.Dataset({name: line_of(frame[name], part) for name in needed}))
    # The stride may have changed when the run resumed.
    along = lines[-1].indexes
    lines = [line.reindex(along, method="nearest") for line in lines]
    history = xr.concat(lines, "t", data_vars="all", coords="minimal", compat="override")
    history.attrs = {"stage": None, "view": places.pop() if len(places) == 1 else "a moving cut"}
    return draw_fields(run, history, names, Style(None, style.limits, style.cmap))
