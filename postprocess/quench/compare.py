"""The differences between two runs, wherever both have the same thing at the same time."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import xarray as xr

from quench.balance import power_columns
from quench.columns import MEMBERS, error_of, is_residual, kind_of, measured
from quench.ensemble import MEMBER
from quench.errors import QuenchError
from quench.files import with_progress
from quench.frames import density_for, is_mean, is_phase, of_components
from quench.lazy import Array, Key
from quench.run import Run
from quench.series import same_grid

POINTS_AT_ONCE = 2**20


@dataclass
class Difference:
    largest: float = 0
    time: float = np.nan  # of the largest
    size: float = 0  # the largest magnitude in either run
    times: set[float] = field(default_factory=set)

    @property
    def relative(self) -> float:
        return self.largest / self.size if self.size else self.largest

    def include(self, a: Array, b: Array, time: float, is_angle: bool = False) -> None:
        """Takes in the values of one time. A NaN in only one run is an infinite difference."""
        with np.errstate(invalid="ignore"):
            gap = np.abs(np.angle(np.exp(1j * (a - b))) if is_angle else a - b)
        gap = np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, np.nan_to_num(gap, nan=np.inf))
        if (largest := float(gap.max())) > self.largest or not self.times:
            self.largest, self.time = largest, time
        for values in (a, b):
            self.size = float(np.max(np.abs(values), initial=self.size, where=np.isfinite(values)))
        self.times.add(time)


@dataclass
class Comparison:
    differences: dict[tuple[str, str], Difference] = field(default_factory=dict)  # by place, name
    left_out: list[str] = field(default_factory=list)
    is_partial: bool = False  # the runs end at different times, or their grids differ

    def of(self, place: str, name: str) -> Difference:
        return self.differences.setdefault((place, name), Difference())

    def table(self) -> pd.DataFrame:
        rows = [
            (place, name, d.largest, d.relative, d.time, len(d.times))
            for (place, name), d in self.differences.items()
        ]
        return pd.DataFrame(rows, columns=["in", "name", "largest", "relative", "at t", "times"])


def compare(a: Run, b: Run) -> Comparison:
    found = Comparison()
    if (scan := _scan_of(a)) != _scan_of(b):
        raise QuenchError(
            f"{a.directory} and {b.directory} do not have the same members; "
            "select what they share, with --member or --where"
        )
    keys = [name for name in scan if name != MEMBER]
    _compare_tables("diagnostics", a.diagnostics, b.diagnostics, keys, a, found)
    if scan:
        _compare_tables("members", _by_place(a), _by_place(b), list(scan), a, found)
    ours, theirs = dict(a.series()), dict(b.series())
    for place in dict.fromkeys([*ours, *theirs]):
        if place not in ours or place not in theirs:
            found.left_out.append(f"{place}: only one run has them")
            continue
        series = ours[place], theirs[place]
        pairs = matches(series[0].times, series[1].times)
        if unmatched := sum(map(len, series)) - 2 * len(pairs):
            found.left_out.append(f"{place}: {unmatched} frames at times that only one run has")
        frames = (
            (series[0][i], series[1][j]) for i, j in with_progress(pairs, f"Comparing {place}")
        )
        _compare_frames(place, frames, found)
    stages = {*a.states}, {*b.states}
    found.left_out += [f"state_{n}: only one run has it" for n in sorted(stages[0] ^ stages[1])]
    for stage in sorted(stages[0] & stages[1]):
        states = a.state(stage), b.state(stage)
        if matches(*(np.atleast_1d(state.t.values) for state in states)):
            _compare_frames(f"state_{stage}", [states], found)
        else:
            found.left_out.append(f"state_{stage}: the times differ")
    if not found.differences:
        raise QuenchError(f"{a.directory} and {b.directory} have nothing in common to compare")
    return found


def _scan_of(run: Run) -> dict[str, tuple[float, ...]]:
    """The values along each of an ensemble's dimensions that is not selected."""
    if (ensemble := run.ensemble) is None or ensemble.member:
        return {}
    scan = {name: own for name, own in ensemble.scan.items() if name not in ensemble.places}
    return scan | {MEMBER: tuple(range(ensemble.count))}


def _by_place(run: Run) -> pd.DataFrame:
    """The members' rows, with each member's place in its combination instead of its number."""
    table = run.members
    if table.empty:
        return table
    return table.assign(**{MEMBER: (table[MEMBER] - 1) % len(_scan_of(run)[MEMBER])})


def matches(a: Array, b: Array) -> list[tuple[int, int]]:
    """The pairs of indices at which two rising lists of times agree to rounding."""
    if len(a) == 0 or len(b) == 0:
        return []
    tolerance = 1e-12 * max(np.abs(a).max(), np.abs(b).max())
    places = np.minimum(np.searchsorted(b, a - tolerance), len(b) - 1)
    return [(int(i), int(places[i])) for i in np.flatnonzero(np.abs(b[places] - a) <= tolerance)]


def _compare_tables(
    place: str, a: pd.DataFrame, b: pd.DataFrame, keys: list[str], run: Run, found: Comparison
) -> None:
    """Compares rows of one time and the same `keys`.

    Only the last row of a solve counts, and not its residual.
    """
    problem, hbar = run.problem, run.hbar
    powers = power_columns(run, a.columns)
    own = measured(a.columns, run.ensemble)
    names = [name for name in own if name in b.columns and not is_residual(problem, name)]
    if unshared := sorted({*own} ^ {*measured(b.columns, run.ensemble)}):
        found.left_out.append(f"{place}: only one run has {', '.join(unshared)}")
    ends = [table["t"].to_numpy()[-1:] for table in (a, b)]
    if not matches(*ends) or a["stage"].max() != b["stage"].max():
        found.left_out.append(f"{place}: one run goes further than the other")
        found.is_partial = True
    are_means = bool(_scan_of(run)) and MEMBERS in a
    for stage in sorted({*a["stage"]} & {*b["stage"]}):
        ours, theirs = _paired(a[a["stage"] == stage], b[b["stage"] == stage], keys)
        if ours.empty:
            continue
        if are_means:
            _compare_column(ours, theirs, MEMBERS, found.of(place, MEMBERS))
        for name in names:
            difference = found.of(place, name)
            _compare_column(ours, theirs, name, difference)
            size = (
                _largest(ours[powers])
                if name in powers
                else _natural_size(name, ours, problem, hbar)
            )
            difference.size = max(difference.size, size)
            error = error_of(name, ours)
            if are_means and error == error_of(name, theirs):
                # An error may be only the rounding of its column.
                of_error = found.of(place, error)
                _compare_column(ours, theirs, error, of_error)
                of_error.size = max(of_error.size, difference.size)


def _paired(a: pd.DataFrame, b: pd.DataFrame, keys: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows that both tables have, in one order."""
    ours, theirs = np.unique(a["t"]), np.unique(b["t"])
    b = b.assign(t=b["t"].map({theirs[j]: ours[i] for i, j in matches(ours, theirs)}))
    index = ["t", *keys]
    a, b = (t.drop_duplicates(index, keep="last").set_index(index, drop=False) for t in (a, b))
    shared = a.index[a.index.isin(b.index)]
    return a.loc[shared], b.loc[shared]


def _compare_column(a: pd.DataFrame, b: pd.DataFrame, name: str, difference: Difference) -> None:
    x, y = a[name].to_numpy(), b[name].to_numpy()
    worst = np.where(np.isnan(x) ^ np.isnan(y), np.inf, np.nan_to_num(abs(x - y))).argmax()
    difference.include(x, y, float(a["t"].iloc[worst]))
    difference.times.update(a["t"])


def _natural_size(column: str, table: pd.DataFrame, problem: str, hbar: float) -> float:
    """The scale for a column that symmetry may hold at 0, where its own size is only rounding."""
    if column == "spectral_tail" and problem == "gpe":
        return 1
    if column.endswith("_mean") and (top := column.removesuffix("mean") + "max") in table:
        return float(table[top].abs().fillna(0).max())
    if column == "angular_momentum" and problem == "gpe":
        return hbar * _natural_size("norm", table, problem, hbar)
    if (kind := kind_of(problem, column)) is None:
        return 0
    alike = [name for name in table.columns if kind_of(problem, name) == kind]
    return _largest(table[alike])


def _largest(table: pd.DataFrame) -> float:
    return float(table.abs().fillna(0).to_numpy().max(initial=0))


def _blocks(shape: tuple[int, ...]) -> Iterator[Key]:
    """Cuts an array into blocks of at most POINTS_AT_ONCE."""
    layer = math.prod(shape[1:])
    if layer > POINTS_AT_ONCE:
        yield from ((first, *rest) for first in range(shape[0]) for rest in _blocks(shape[1:]))
        return
    layers = POINTS_AT_ONCE // layer
    yield from ((slice(first, first + layers),) for first in range(0, shape[0], layers))


def _compare_frames(
    place: str, pairs: Iterable[tuple[xr.Dataset, xr.Dataset]], found: Comparison
) -> None:
    """Compares the fields. A phase counts through psi, since it is noise where psi vanishes."""
    notes: dict[str, None] = {}
    families: list[list[str]] = []
    for a, b in pairs:
        if is_mean(a) != is_mean(b):
            notes["one run has means, and the other each member"] = None
            break
        if a.attrs["components"]:
            families = [of_components(a, "psi"), ["density", *of_components(a, "density")]]
        if unshared := sorted(map(str, {*a.data_vars} ^ {*b.data_vars})):
            notes[f"only one run has {', '.join(unshared)}"] = None
        for name in (str(name) for name in a.data_vars if name in b.data_vars):
            if is_phase(a, name) and density_for(a, name) and density_for(b, name):
                continue
            if not same_grid(a[name], b[name]) or a.attrs["view"] != b.attrs["view"]:
                notes["the grids differ"] = None
                found.is_partial = True
                break
            for block in _blocks(a[name].shape):
                x, y = (frame[name].variable[block].values for frame in (a, b))
                found.of(place, name).include(x, y, float(a.t), is_phase(a, name))
    found.left_out += [f"{place}: {note}" for note in notes]
    # A component may be empty but for rounding.
    for family in families:
        members = [found.of(place, name) for name in family if (place, name) in found.differences]
        size = max((member.size for member in members), default=0)
        for member in members:
            member.size = size
