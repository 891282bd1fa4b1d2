"""Pictures of an ensemble's correlation functions and structure factor."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from quench.columns import ERROR_SUFFIX
from quench.ensemble import describe
from quench.pictures.canvas import new_panels
from quench.pictures.colours import of_series
from quench.pictures.diagnostics import draw_mean, spread_over
from quench.pictures.wavenumbers import DEPTH_OF_MOMENTA
from quench.run import Run
from quench.units import Units


def draw_correlations(run: Run, data: xr.Dataset) -> Figure:
    """A panel for each function of r or k, with a line and an error band for each combination."""
    names = [name for name in map(str, data.data_vars) if name + ERROR_SUFFIX in data.data_vars]
    *scanned, along = map(str, data[names[0]].dims)
    places = spread_over(list(np.ndindex(*data[names[0]].shape[:-1])))
    corrected = ", less the vacuum" if data.attrs["wigner"] else ""
    units = Units(run)
    unit = units.of_axis(along)
    heading = f"{run.title}, {data.attrs['field']}, {units.moment(float(data.t))}{corrected}"
    figure, panels = new_panels(len(names), heading)
    for name, axes in zip(names, panels, strict=True):
        for number, place in enumerate(places):
            own = data.isel(dict(zip(scanned, place, strict=True)))
            label = describe({parameter: float(own[parameter]) for parameter in scanned})
            colour = of_series(number, len(places))
            errors = own[name + ERROR_SUFFIX].values
            draw_mean(axes, own[along].values / unit.size, own[name].values, errors, colour, label)
        axes.set(xlabel=unit.label(along), title=name.replace("_", " "))
        if name == "occupation" and (data[name] > 0).any():
            axes.set_yscale("log")
            axes.set_ylim(max(DEPTH_OF_MOMENTA * float(data[name].max()), axes.get_ylim()[0]))
    if scanned:
        panels[0].legend(fontsize="x-small")
    return figure
