"""Statistics over an ensemble's members: reading them in batches, and errors by the jackknife."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import xarray as xr

from quench.analysis.vacuum import holds_vacuum
from quench.analysis.waves import name_of, stage_of, waves_in
from quench.axes import AXES
from quench.ensemble import COMBINATION, MEMBER
from quench.ensemble_frames import VALUES_AT_ONCE
from quench.errors import QuenchError
from quench.files import with_progress
from quench.frames import ensemble_dims, field_of
from quench.lazy import Array
from quench.run import Run

BLOCKS = 32  # with this many blocks, the jackknife's errors are known to about an eighth


class _TooFewMembersError(QuenchError):
    pass


class Samples:
    """A complex field in those members of one combination that have not failed."""

    def __init__(self, run: Run, frame: xr.Dataset, field: str | None, wigner: bool | None) -> None:
        self.stage = stage_of(run, frame)
        waves = waves_in(frame, self.stage, field)
        if len(waves) > 1:
            raise QuenchError(f"the frame has the components {name_of(waves)}; name one of them")
        self.field = waves[0].field
        if MEMBER not in frame.dims:
            raise QuenchError("this is a mean over the members of an ensemble, and needs several")
        self._path = frame.attrs["path"]
        order = (MEMBER, *reversed(AXES[: len(self.stage.points)]))
        self._values = field_of(frame, self.field).variable.transpose(*order)
        self.members = _finished_members(self._values)  # their places in the frame
        if len(self.members) < 2:
            raise _TooFewMembersError(f"{self._path} has fewer than two members to average over")
        self.is_wigner = holds_vacuum(run, frame, self.field, wigner)
        self.about: dict[str, Any] = {"field": self.field, "wigner": int(self.is_wigner)}

    def __len__(self) -> int:
        return len(self.members)

    @property
    def blocks(self) -> list[Array]:
        """The groups that the jackknife leaves out in turn, as indices of `members`."""
        indices = np.arange(len(self))
        return np.array_split(indices, min(len(self), BLOCKS)) if len(self) > 2 else []

    def batches(self, which: Array | None = None) -> Iterator[Array]:
        """The fields of those indices of `members`, or of all, shaped (members, nz, ny, nx)."""
        chosen = self.members if which is None else self.members[which]
        at_once = max(VALUES_AT_ONCE // int(np.prod(self.stage.points)), 1)
        for first in range(0, len(chosen), at_once):
            yield self._read(chosen[first : first + at_once], slice(None))

    def slabs(self) -> Iterator[Array]:
        """All members on one part of the grid after another, shaped (members, points)."""
        layers = self._values.shape[1]
        at_once = max(VALUES_AT_ONCE * layers // self._values.size, 1)
        for first in with_progress(range(0, layers, at_once), "Reading members"):
            yield self._read(self.members, slice(first, first + at_once)).reshape(len(self), -1)

    def _read(self, members: Array, layers: slice) -> Array:
        span = self._values[members[0] : members[-1] + 1, layers].values
        values = np.asarray(span[members - members[0]], complex)
        if not np.isfinite(values).all():
            raise QuenchError(f"{self.field} in {self._path} is not finite")
        return values


def _finished_members(field: xr.Variable) -> Array:
    """The places of the members that have not failed. The others are NaN at every point."""
    corner = field.isel({axis: 0 for axis in AXES if axis in field.dims})
    return np.flatnonzero(~np.isnan(corner.values))


def jackknife(
    whole: Mapping[str, Array], reduced: Iterable[Mapping[str, Array]]
) -> tuple[dict[str, Array], dict[str, Array]]:
    """The bias and the standard error of estimates, from those that each lack one block."""
    sums = {name: np.zeros_like(values) for name, values in whole.items()}
    squares = {name: np.zeros(np.shape(values)) for name, values in whole.items()}
    count = 0
    for estimates in reduced:
        count += 1
        for name, values in whole.items():
            sums[name] += estimates[name] - values
            squares[name] += np.abs(estimates[name] - values) ** 2
    if count == 0:
        return sums, {name: values + np.nan for name, values in squares.items()}
    share = (count - 1) / count
    variances = {n: share * (squares[n] - np.abs(sums[n]) ** 2 / count) for n in whole}
    errors = {name: np.sqrt(np.maximum(values, 0)) for name, values in variances.items()}
    return {name: share * values for name, values in sums.items()}, errors


def for_each_combination(
    analyse: Callable[[xr.Dataset], xr.Dataset], frame: xr.Dataset
) -> xr.Dataset:
    """Joins the results along the scanned parameters. Too few members give NaN."""
    scanned = [name for name in ensemble_dims(frame) if name != MEMBER]
    if not scanned:
        return analyse(frame)
    shape = [frame.sizes[name] for name in scanned]
    results = {}
    for place in with_progress(list(np.ndindex(*shape)), "Combinations"):
        try:
            results[place] = analyse(frame.isel(dict(zip(scanned, place, strict=True))))
        except _TooFewMembersError:
            if not results and place == tuple(size - 1 for size in shape):
                raise
    example = next(iter(results.values()))
    if taken := [name for name in scanned if name in example.variables]:
        raise QuenchError(f"{taken[0]} is scanned and also names a result; select one value of it")
    joined = {}
    for name, own in example.items():
        values = np.full((*shape, *own.shape), np.nan, np.result_type(own.dtype, float))
        for place, result in results.items():
            values[place] = result[name].values
        joined[name] = ([*scanned, *own.dims], values)
    labels = {name: frame.variables[name] for name in (*scanned, COMBINATION) if name in frame}
    return xr.Dataset(joined, {**example.coords, **labels}, example.attrs)


def mean_over_members(analyse: Callable[[xr.Dataset], xr.Dataset], frame: xr.Dataset) -> xr.Dataset:
    """The mean of one combination's results, and of the integrals among their attributes."""
    if scanned := [name for name in ensemble_dims(frame) if name != MEMBER]:
        raise QuenchError(f"this needs one value of {' and of '.join(scanned)}; select it")
    if MEMBER not in frame.dims:
        return analyse(frame)
    fields = [frame.variables[name] for name in frame.data_vars if MEMBER in frame[name].dims]
    members = _finished_members(next((own for own in fields if own.dtype.kind in "fc"), fields[0]))
    if len(members) == 0:
        raise QuenchError(f"every member in {frame.attrs['path']} has failed")
    mean = analyse(frame.isel({MEMBER: members[0]}))
    for count, member in enumerate(with_progress(members[1:], "Members"), start=2):
        own = analyse(frame.isel({MEMBER: member}))
        for name in mean.data_vars:
            ours, theirs = mean.variables[name], own.variables[name]
            ours.values = ours.values + (theirs.values - ours.values) / count
            ours.attrs = {key: n + (theirs.attrs[key] - n) / count for key, n in ours.attrs.items()}
    return mean
