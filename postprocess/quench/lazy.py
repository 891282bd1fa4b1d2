"""Labelled arrays that read only what is asked of them, and keep none of it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import DTypeLike, NDArray
from xarray.backends import BackendArray
from xarray.core import indexing

Array = NDArray[Any]
Key = tuple[int | slice, ...]  # an entry for each axis; slices run forwards


class _OnDemand(BackendArray):
    def __init__(
        self, shape: Sequence[int], dtype: DTypeLike, read: Callable[[Key], Array]
    ) -> None:
        self.shape = tuple(shape)
        self.dtype = np.dtype(dtype)
        self._read = read

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        return indexing.explicit_indexing_adapter(
            key, self.shape, indexing.IndexingSupport.BASIC, self._read_typed
        )

    def _read_typed(self, key: Key) -> Array:
        return np.asarray(self._read(key), dtype=self.dtype)


def on_demand(
    axes: Sequence[Any], shape: Sequence[int], dtype: DTypeLike, read: Callable[[Key], Array]
) -> xr.Variable:
    return xr.Variable(axes, indexing.LazilyIndexedArray(_OnDemand(shape, dtype, read)))


def derived(formula: Callable[..., Array], *sources: xr.Variable) -> xr.Variable:
    """A lazy array that applies a formula, point by point, to arrays of one shape."""
    dtype = formula(*(np.ones(1, source.dtype) for source in sources)).dtype
    first = sources[0]
    return on_demand(first.dims, first.shape, dtype, partial(_evaluate, formula, sources))


def total_of(*sources: xr.Variable) -> xr.Variable:
    """The lazy sum of arrays of one shape."""
    return derived(_add, *sources)


def _add(*parts: Array) -> Array:
    return np.asarray(sum(parts))


def _evaluate(formula: Callable[..., Array], sources: Sequence[xr.Variable], key: Key) -> Array:
    return formula(*(source[key].values for source in sources))
