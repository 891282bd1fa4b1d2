"""The names of a grid's axes, and the cells along them.

The coordinate of a graded axis has the attribute `faces`, which lists the whole axis however the
points are then selected. A radius has the attribute `geometry`.
"""

import numpy as np
import xarray as xr

from quench.errors import QuenchError, require_known
from quench.lazy import Array

AXES = ("x", "y", "z")
CARTESIAN = "cartesian"
FACES_SUFFIX = ".faces"  # after an axis's name, in files


def spacing_of(centres: xr.DataArray) -> float:
    """The mean distance between cell centres. An axis of one point has it as an attribute."""
    if centres.size == 1:
        return float(centres.attrs.get("spacing", 1))
    return float(centres[-1] - centres[0]) / (centres.size - 1)


def is_graded(centres: xr.DataArray) -> bool:
    return "faces" in centres.attrs


def has_graded_axis(data: xr.Dataset | xr.DataArray) -> bool:
    return any(is_graded(data[axis]) for axis in data.dims)


def geometry_of(data: xr.Dataset | xr.DataArray) -> str:
    """The geometry along x, if the data still have that axis."""
    return str(data["x"].attrs.get("geometry", CARTESIAN)) if "x" in data.dims else CARTESIAN


def edges_of(centres: xr.DataArray) -> Array:
    """The edges of tiles that cover the axis without gaps, one for each point."""
    if is_graded(centres):
        lower, upper = _bounds_of(centres)
        return np.append(lower, upper[-1])
    half = spacing_of(centres) / 2
    return np.linspace(float(centres[0]) - half, float(centres[-1]) + half, centres.size + 1)


def cell_widths(data: xr.Dataset | xr.DataArray, axis: str) -> xr.DataArray:
    """The width of each point's cell along an axis."""
    require_known("axis", [axis], data.dims)
    centres = data[axis]
    if not _are_of_the_grid(centres):
        raise QuenchError(
            f"the points along {axis} are no longer those of the run's cells, as after interp"
        )
    lower, upper = _bounds_of(centres)
    widths = upper - lower if is_graded(centres) else np.full(centres.size, _width_of(centres))
    return xr.DataArray(widths, {axis: centres.variable}, axis)


def cell_measures(data: xr.Dataset | xr.DataArray, axis: str) -> xr.DataArray:
    """The weights of an integral along an axis: the widths, times 2πx or 4πx² along a radius."""
    widths = cell_widths(data, axis)
    if axis != "x" or geometry_of(data) == CARTESIAN:
        return widths
    inner, outer = (np.maximum(radius, 0) for radius in _bounds_of(data[axis]))
    if geometry_of(data) == "cylindrical":
        return widths.copy(data=np.pi * (outer - inner) * (outer + inner))
    return widths.copy(data=4 / 3 * np.pi * (outer - inner) * (outer**2 + outer * inner + inner**2))


def cell_volumes(data: xr.Dataset | xr.DataArray) -> xr.DataArray:
    """The volume of each point's cell, ring or shell, over the axes that the data have."""
    measures = [cell_measures(data, axis) for axis in reversed(AXES) if axis in data.dims]
    if not measures:
        raise QuenchError("a single point has no cells")
    volumes = measures[0]
    for along in measures[1:]:
        volumes = volumes * along
    return volumes


def _are_of_the_grid(centres: xr.DataArray) -> bool:
    """Whether the points fit the axis's attributes, which xarray keeps when it moves points."""
    if is_graded(centres):
        return len(np.unique(_bounds_of(centres)[0])) == len(np.unique(centres))
    steps = np.diff(centres.values) / _width_of(centres)
    return bool((np.abs(steps - np.round(steps)) < 1e-3).all())


def _width_of(centres: xr.DataArray) -> float:
    return float(centres.attrs.get("spacing", spacing_of(centres)))


def _bounds_of(centres: xr.DataArray) -> tuple[Array, Array]:
    """The lower and the upper face of each point's cell."""
    if is_graded(centres):
        faces = np.asarray(centres.attrs["faces"])
        cells = np.clip(np.searchsorted(faces, centres.values, "right") - 1, 0, len(faces) - 2)
        return faces[cells], faces[cells + 1]
    half = _width_of(centres) / 2
    return centres.values - half, centres.values + half
