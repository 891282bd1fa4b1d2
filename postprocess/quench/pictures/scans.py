"""Draws results against an ensemble's scanned parameters: curves for one, and maps for two."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from quench.columns import error_of, measured
from quench.errors import QuenchError, require_known
from quench.fits import PowerLaw
from quench.lazy import Array
from quench.pictures import colours
from quench.pictures.canvas import new_panels
from quench.pictures.diagnostics import MAX_COLUMNS
from quench.run import Run
from quench.units import Units

MAX_PARAMETERS = 2
MAX_TICKS = 7


def scan_of(
    run: Run, names: Sequence[str] = (), time: float | None = None, stage: int | None = None
) -> xr.Dataset:
    """Columns and their errors over the parameters that vary, at a stage's end or near a time."""
    if (ensemble := run.ensemble) is None or not ensemble.varying:
        raise QuenchError(f"{run.directory} has no scan, or none is left of it by the selection")
    run = run.select()
    table = run.diagnostics
    if time is not None and len(table):
        stage = int(table["stage"][::-1].iloc[np.abs(table["t"][::-1] - time).argmin()])
    data = run.columns(stage)
    data = data.isel(t=-1) if time is None else data.sel(t=time, method="nearest")
    known = measured(table.columns, ensemble)
    require_known("column", names, known)
    names = names or ([n for n in known if data[n].fillna(0).any()] or known)[:MAX_COLUMNS]
    return data[[column for name in names for column in (name, error_of(name, data))]]


def draw_scan(run: Run, data: xr.Dataset, fits: Mapping[str, PowerLaw] | None = None) -> Figure:
    """A panel for each variable that has a NAME_error. One with a fit gets logarithmic axes."""
    names = [name for name in map(str, data.data_vars) if error_of(name, data) in data.data_vars]
    dims = list(map(str, data[names[0]].dims))
    if len(dims) > MAX_PARAMETERS:
        raise QuenchError(
            f"a picture shows two scanned parameters, and this has {', '.join(dims)}; "
            f"fix the others, as with --where {dims[-1]}={float(data[dims[-1]][0]):g}"
        )
    data = data.sortby(dims)
    units = Units(run)
    figure, panels = new_panels(len(names), f"{run.title}, {units.moment(float(data.t))}")
    for name, axes in zip(names, panels, strict=True):
        unit, fit = units.of_column(name), (fits or {}).get(name)
        means, errors = data[name] / unit.size, data[error_of(name, data)] / unit.size
        if len(dims) == 1:
            _draw_curve(axes, means, errors, fit and replace(fit, factor=fit.factor / unit.size))
        else:
            _draw_map(figure, axes, means)
        axes.set_title(unit.label(name))
    return figure


def _draw_curve(
    axes: Axes, means: xr.DataArray, errors: xr.DataArray, fit: PowerLaw | None
) -> None:
    along = means[means.dims[0]]
    style = "o" if fit else "o-"
    axes.plot(along.values, means.values, style, color="C0", markersize=3)
    known = errors.notnull().values
    axes.vlines(along.values[known], (means - errors)[known], (means + errors)[known], color="C0")
    axes.ticklabel_format(scilimits=(-3, 5))
    _set_axis(axes, "x", along, is_logarithmic=bool(fit) or _is_geometric(along))
    axes.grid(alpha=0.3, which="both")
    if fit:
        axes.plot(along.values, fit(along.values), color="C1", label=fit.describe())
        axes.set_yscale("log")
        axes.legend(fontsize="small")


def _draw_map(figure: Figure, axes: Axes, means: xr.DataArray) -> None:
    across, upwards = (means[name] for name in means.dims)
    span = colours.Span()
    span.include(means.values)
    scale = colours.scale_for(str(means.name), span)
    edges = map(_edges_of, (across, upwards))
    axes.pcolormesh(
        *edges, means.values.T, norm=Normalize(*scale.get_clim()), cmap=scale.get_cmap()
    )
    for axis, along in (("x", across), ("y", upwards)):
        _set_axis(axes, axis, along, _is_geometric(along))
    axes.set_facecolor("0.88")  # where every member has failed
    figure.colorbar(scale, ax=axes)


def _set_axis(axes: Axes, name: str, along: xr.DataArray, is_logarithmic: bool) -> None:
    axes.set(**{f"{name}label": along.name, f"{name}scale": "log" if is_logarithmic else "linear"})
    if is_logarithmic and along.size <= MAX_TICKS:  # which may span a single power of ten
        axis = axes.xaxis if name == "x" else axes.yaxis
        axis.set_ticks(along.values, labels=[f"{value:.3g}" for value in along.values])
        axis.set_ticks([], minor=True)


def _is_geometric(along: xr.DataArray) -> bool:
    """Whether rising values are spread more evenly on a logarithmic axis, over a decade or more."""
    values = along.values
    if len(values) < 3 or not 0 < 10 * values[0] <= values[-1]:
        return False
    plain, logarithmic = (np.diff(scaled) / np.ptp(scaled) for scaled in (values, np.log(values)))
    return bool(logarithmic.std() < plain.std())


def _edges_of(along: xr.DataArray) -> Array:
    """The edges of a tile for each value, midway between them on their axis."""
    is_geometric = _is_geometric(along)
    values = np.log(along.values) if is_geometric else along.values
    padded = np.pad(values, 1, "reflect", reflect_type="odd")
    edges = (padded[:-1] + padded[1:]) / 2
    return np.asarray(np.exp(edges) if is_geometric else edges)
