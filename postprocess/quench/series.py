"""The snapshots of a run, or the frames of a view."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self, overload

import numpy as np
import xarray as xr

from quench.axes import geometry_of
from quench.ensemble import Ensemble
from quench.errors import QuenchError
from quench.file_versions import OpenedFile, version_of
from quench.files import with_progress
from quench.frames import field_of, has_field, open_frame
from quench.lazy import Array, Key, on_demand


class Series(Sequence[xr.Dataset]):
    """Frames in order of time.

    A number gives a frame, a slice a shorter series, and a field's name that field of all frames,
    with `t` as its first axis. No values are read until they are used.
    """

    def __init__(
        self,
        folder: Path,
        paths: Sequence[Path] | None = None,
        components: int = 1,
        ensemble: Ensemble | None = None,
    ) -> None:
        self.folder = folder
        self._components = components
        self._ensemble = ensemble
        self.paths = list(_frames_in(folder) if paths is None else paths)
        self._times: tuple[list[tuple[int, ...]], Array] | None = None

    def __len__(self) -> int:
        return len(self.paths)

    def __iter__(self) -> Iterator[xr.Dataset]:
        return (open_frame(path, self._components, self._ensemble) for path in self.paths)

    def __repr__(self) -> str:
        return f"<quench.Series of {len(self)} frames in {self.folder}>"

    @overload
    def __getitem__(self, key: int) -> xr.Dataset: ...
    @overload
    def __getitem__(self, key: slice) -> Self: ...
    @overload
    def __getitem__(self, key: str) -> xr.DataArray: ...
    def __getitem__(self, key: int | slice | str) -> xr.Dataset | Self | xr.DataArray:
        if isinstance(key, str):
            return self._stack(key)
        if isinstance(key, slice):
            return self._of(self.paths[key])
        if not -len(self) <= key < len(self):
            raise _NoSuchFrameError(f"{self.folder} has {len(self)} frames, so no frame {key}")
        return open_frame(self.paths[key], self._components, self._ensemble)

    @property
    def times(self) -> Array:
        """The frames' times, cached until the last frame changes, as it does in any rewrite."""
        versions = [version_of(path) for path in self.paths[-1:]]
        if self._times is None or self._times[0] != versions:
            frames = with_progress(self, "Reading times")
            self._times = versions, np.array([float(frame.t) for frame in frames])
        return self._times[1]

    def at(self, time: float) -> xr.Dataset:
        """The frame nearest to that time."""
        return self[int(np.abs(self.times - time).argmin()) if self else 0]

    def between(self, start: float | None, end: float | None) -> Self:
        """The frames from one time to another, both included to rounding."""
        tolerance = 1e-9 * np.abs(self.times).max(initial=0)
        first = None if start is None else np.searchsorted(self.times, start - tolerance)
        last = None if end is None else np.searchsorted(self.times, end + tolerance, "right")
        return self[first:last]

    def of_stage(self, stage: int) -> Self:
        """The frames that a stage wrote, which share its grid."""
        frames = zip(self.paths, with_progress(self, "Reading stages"), strict=True)
        paths = [path for path, frame in frames if frame.attrs["stage"] == stage]
        return self._of(paths)

    def _of(self, paths: Sequence[Path]) -> Self:
        return type(self)(self.folder, paths, self._components, self._ensemble)

    def _stack(self, name: str) -> xr.DataArray:
        first = field_of(self[0], name).drop_vars("t")
        times, dtype = [], first.dtype
        sources = [OpenedFile(path) for path in self.paths]
        for frame in with_progress(self, "Reading times"):
            if not has_field(frame, name) or not same_grid(field := field_of(frame, name), first):
                raise QuenchError(
                    f"{frame.attrs['path']} lacks {name} on the first frame's grid; "
                    "take a part of the series, with of_stage or between"
                )
            times.append(float(frame.t))
            dtype = np.result_type(dtype, field.dtype)  # a later job may have widened it

        def read_frame(number: int, where: Key) -> Array:
            with sources[number].reading():
                return field_of(self[number], name).variable[where].values

        def read(key: Key) -> Array:
            when, where = key[0], key[1:]
            if not isinstance(when, slice):
                return read_frame(when, where)
            chosen = range(len(self))[when]
            values = np.empty((len(chosen), *first.variable[where].shape), dtype)
            for i, number in enumerate(with_progress(chosen, f"Reading {name}")):
                values[i] = read_frame(number, where)
            return values

        stacked = on_demand(("t", *first.dims), (len(self), *first.shape), dtype, read)
        return xr.Dataset({name: stacked}, {"t": times, **first.coords})[name]


class _NoSuchFrameError(QuenchError, IndexError):
    pass


def same_grid(a: xr.DataArray, b: xr.DataArray) -> bool:
    if a.dims != b.dims or a.shape != b.shape or geometry_of(a) != geometry_of(b):
        return False
    places = ((a[axis].values, b[axis].values) for axis in a.dims)
    return all(np.abs(ours - theirs).max() <= 1e-9 * np.abs(ours).max() for ours, theirs in places)


def _frames_in(folder: Path) -> list[Path]:
    """The complete frames in a folder, in order. HDF5 is preferred where both formats exist."""
    found = {
        int(path.stem): path
        for suffix in ("pvti", "pvtr", "h5")
        for path in folder.glob(f"*.{suffix}")
        if re.fullmatch("[0-9]{6,}", path.stem)
    }
    return [found[number] for number in sorted(found)]
