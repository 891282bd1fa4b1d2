"""Lines of equal temperature, drawn over a map."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from quench.pictures.colours import Span

TEMPERATURE = "T"


def round_levels(span: Span) -> list[float]:
    """About ten round values across the span."""
    ticks = MaxNLocator(10, steps=[1, 2, 5, 10]).tick_values(*span.ends())
    return [float(tick) for tick in ticks] if span.ends() == (span.low, span.high) else []


def draw_isotherms(axes: Axes, temperature: xr.DataArray, levels: Sequence[float]) -> None:
    span = Span()
    span.include(temperature.values)
    crossed = sorted({level for level in levels if span.low < level < span.high})
    if not crossed or min(temperature.shape) < 2:
        return
    rows, columns = (temperature[axis].values for axis in temperature.dims)
    values = np.ma.masked_invalid(temperature.values)
    earlier = set(axes.get_children())
    lines = axes.contour(
        columns, rows, values, crossed, colors="white", linewidths=0.8, linestyles="solid"
    )
    axes.clabel(lines, fmt="%.10g", fontsize="x-small")
    # A dark rim lets white show on both ends of a colour map.
    for artist in set(axes.get_children()) - earlier:
        artist.set_path_effects([withStroke(linewidth=1.8, foreground="0.15")])
