"""Writes the files that `[initial]` and `[parameters]` read."""

import os
from collections.abc import Mapping
from pathlib import Path

import h5py
import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from quench.axes import AXES, FACES_SUFFIX, edges_of, is_graded
from quench.errors import QuenchError
from quench.files import atomic_write
from quench.formats import FORMAT
from quench.lazy import Array


def write_arrays(
    path: str | os.PathLike[str],
    arrays: Mapping[str, ArrayLike] | xr.Dataset,
    *,
    axes: str | None = None,
    x: ArrayLike | None = None,
    y: ArrayLike | None = None,
    z: ArrayLike | None = None,
) -> None:
    """Writes a dataset for each array, in the order (z, y, x) that Quench reads.

    `axes` names the arrays' own axes in order: "xyz" for `a[ix, iy, iz]`, as from
    `np.meshgrid(x, y, z, indexing="ij")`, or "yx" for an image. Labelled and 1D arrays need none.

    With the points' coordinates along every axis, Quench resamples the arrays onto its grid.
    Labelled arrays bring their own. Without, the shape must match the grid's.
    """
    given = {axis: along for axis, along in zip(AXES, (x, y, z), strict=True) if along is not None}
    for name, array in [*given.items(), *arrays.items()]:
        if not isinstance(array, xr.DataArray) and np.ma.is_masked(np.ma.asarray(array)):
            raise QuenchError(f"{name} has masked values; give them a number, as with filled()")
    labelled = {str(name): _labelled(str(name), array, axes) for name, array in arrays.items()}
    if not labelled:
        raise QuenchError("there is no array to write")
    try:
        exact = xr.align(*labelled.values(), join="exact")
        data = xr.Dataset(dict(zip(labelled, exact, strict=True)))
        data = data.assign_coords({axis: (axis, np.asarray(at)) for axis, at in given.items()})
    except ValueError as error:
        raise QuenchError(f"the arrays and coordinates do not lie on one grid: {error}") from error
    if extra := [axis for axis in given if all(axis not in a.dims for a in labelled.values())]:
        raise QuenchError(f"there are coordinates along {extra[0]}, but no array has that axis")
    order = [axis for axis in reversed(AXES) if axis in data.dims]
    placed = [axis for axis in order if axis in data.coords]
    if placed and placed != order:
        raise QuenchError(f"give coordinates for all of {', '.join(order[::-1])}, or for none")
    for axis in placed:
        at = data[axis].values
        is_finite = at.dtype.kind in "iuf" and np.isfinite(at).all()
        if not is_finite or len(np.unique(at.astype(float))) < len(at):
            raise QuenchError(f"the coordinates along {axis} must be finite numbers that differ")
    if placed:
        data = data.sortby(placed)
    with atomic_write(Path(path)) as temp_path, h5py.File(temp_path, "w") as file:
        file.attrs["format"] = FORMAT
        for axis in placed:
            file[axis] = data[axis].values.astype(float)
            if is_graded(data[axis]) and _encloses(
                faces := edges_of(data[axis]), data[axis].values
            ):
                file[axis + FACES_SUFFIX] = faces
        for name in labelled:
            file[name] = data[name].transpose(*order, missing_dims="ignore").values


def _encloses(faces: Array, points: Array) -> bool:
    """Whether the faces still belong to the points, which the user may have moved."""
    return bool((faces[:-1] < points).all() and (points < faces[1:]).all())


def _labelled(name: str, array: ArrayLike, axes: str | None) -> xr.DataArray:
    if not name.isidentifier() or name in AXES:
        raise QuenchError(f"{name!r} cannot name an array; use an identifier other than x, y and z")
    if not isinstance(array, xr.DataArray):
        values = np.asarray(array)
        names = axes or ("x" if values.ndim == 1 else "")
        if len(names) != values.ndim:
            raise QuenchError(
                f"{name} has {values.ndim} axes; name them in their order, "
                f'as in axes="{"xyz"[: values.ndim]}" for {name}[ix, ...]'
            )
        array = xr.DataArray(values, dims=list(names))
    if not array.dims or sorted(map(str, array.dims)) != list(AXES[: array.ndim]):
        raise QuenchError(f"{name} has the axes {array.dims}; expected x, or x and y, or all three")
    if array.size == 0:
        raise QuenchError(f"{name} is empty")
    if array.dtype.kind not in "biufc" or not np.isfinite(array.values).all():
        raise QuenchError(f"{name} holds something other than finite numbers")
    array = array.reset_coords(drop=True)
    return array.astype("uint8") if array.dtype.kind == "b" else array
