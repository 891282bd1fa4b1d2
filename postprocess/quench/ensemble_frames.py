"""Turns the first axis of an ensemble's frames into `member` and the scanned parameters."""

import math
import re
from collections.abc import Sequence
from functools import partial

import numpy as np
import xarray as xr

from quench.ensemble import COMBINATION, MEMBER, MEMBER_NUMBER, Ensemble
from quench.lazy import Array, Key, on_demand

VALUES_AT_ONCE = 2**22


def with_numbered_arrays_joined(frame: xr.Dataset, ensemble: Ensemble) -> xr.Dataset:
    """Gives a VTK file's NAME.1, NAME.2 and so on the first axis that they have in HDF5."""
    axis = MEMBER if ensemble.frames_hold_members else COMBINATION
    fields: dict[str, xr.Variable] = {}
    parts: dict[str, dict[int, xr.Variable]] = {}
    for name in map(str, frame.data_vars):
        if match := re.fullmatch(r"(.+)\.([0-9]+)", name):
            parts.setdefault(match[1], {})[int(match[2])] = frame.variables[name]
        else:
            fields[name] = frame.variables[name]
    for name, numbered in parts.items():
        arrays = [numbered[number + 1] for number in range(len(numbered))]
        dims, shape = (axis, *arrays[0].dims), (len(arrays), *arrays[0].shape)
        fields[name] = on_demand(dims, shape, arrays[0].dtype, partial(_read_joined, arrays))
    return xr.Dataset(fields, frame.coords, frame.attrs)


def _read_joined(arrays: Sequence[xr.Variable], key: Key) -> Array:
    which, where = key[0], key[1:]
    if not isinstance(which, slice):
        return arrays[which][where].values
    values = np.array([array[where].values for array in arrays[which]])
    return values.reshape(len(values), *arrays[0][where].shape)


def labelled(frame: xr.Dataset, ensemble: Ensemble) -> xr.Dataset:
    """Splits the first axis into the ensemble's dimensions, and keeps what is selected."""
    axis = next((axis for axis in (MEMBER, COMBINATION) if axis in frame.dims), None)
    if axis is None:
        return frame
    sizes = {name: n for name, n in ensemble.sizes.items() if axis == MEMBER or name != MEMBER}
    if frame.sizes[axis] != math.prod(sizes.values()):
        raise ValueError(f"its {frame.sizes[axis]} {axis}s are not those of setup.json")
    fields = {name: _split(frame.variables[name], axis, sizes) for name in frame.data_vars}
    labels = ensemble.coordinates(with_members=axis == MEMBER)
    whole = xr.Dataset(fields, frame.coords, frame.attrs).assign_coords(labels)
    return ensemble.selected_from(whole)


def _split(flat: xr.Variable, axis: str, sizes: dict[str, int]) -> xr.Variable:
    if axis not in flat.dims:
        return flat
    places = np.arange(flat.shape[0]).reshape(tuple(sizes.values()))

    def read(key: Key) -> Array:
        chosen, where = np.asarray(places[key[: places.ndim]]), key[places.ndim :]
        shape = flat[(0, *where)].shape
        values = np.empty((chosen.size, *shape), flat.dtype)
        done = 0
        for span in _as_slices(chosen.ravel()):
            block = flat[(span, *where)].values
            values[done : done + len(block)] = block
            done += len(block)
        return values.reshape((*chosen.shape, *shape))

    return on_demand([*sizes, *flat.dims[1:]], (*places.shape, *flat.shape[1:]), flat.dtype, read)


def _as_slices(places: Array) -> list[slice]:
    """Groups rising indices into few slices, since each read opens the file."""
    if len(places) == 0:
        return []
    steps = np.diff(places)
    step = int(steps.min()) if len(steps) else 1
    runs = np.split(places, np.flatnonzero(steps != step) + 1)
    return [slice(int(run[0]), int(run[-1]) + 1, step) for run in runs]


def mean_of_members(frame: xr.Dataset) -> xr.Dataset:
    """The lazy mean of one combination's fields, over the members that have not failed."""
    fields = {name: _mean(frame.variables[name]) for name in frame.data_vars}
    coordinates = {n: own for n, own in frame.coords.items() if n not in (MEMBER, MEMBER_NUMBER)}
    return xr.Dataset(fields, coordinates, frame.attrs)


def _mean(members: xr.Variable) -> xr.Variable:
    if MEMBER not in members.dims:
        return members
    dtype = np.result_type(members.dtype, float)

    def read(key: Key) -> Array:
        shape = members[(0, *key)].shape
        total, count = np.zeros(shape, dtype), np.zeros(shape, int)
        at_once = max(VALUES_AT_ONCE // max(total.size, 1), 1)
        for first in range(0, members.shape[0], at_once):
            block = members[(slice(first, first + at_once), *key)].values
            total += np.nansum(block, axis=0, dtype=dtype)
            count += (~np.isnan(block)).sum(axis=0)
        return np.where(count > 0, total / np.maximum(count, 1), np.nan)

    return on_demand(members.dims[1:], members.shape[1:], dtype, read)
