"""The differences between two runs, wherever both have the same thing at the same time."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import xarray as xr

from quench.balance import power_columns
from quench.columns import is_residual, kind_of, measured
from quench.errors import QuenchError
from quench.files import with_progress
from quench.frames import density_for, is_phase, of_components
from quench.lazy import Array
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
    _compare_tables(a.diagnostics, b.diagnostics, a, found)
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


def matches(a: Array, b: Array) -> list[tuple[int, int]]:
    """The pairs of indices at which two rising lists of times agree to rounding."""
    if len(a) == 0 or len(b) == 0:
        return []
    tolerance = 1e-12 * max(np.abs(a).max(), np.abs(b).max())
    places = np.minimum(np.searchsorted(b, a - tolerance), len(b) - 1)
    return [(int(i), int(places[i])) for i in np.flatnonzero(np.abs(b[places] - a) <= tolerance)]


def _compare_tables(a: pd.DataFrame, b: pd.DataFrame, run: Run, found: Comparison) -> None:
    """Compares the diagnostics. Only the last row of a solve counts, and not its residual."""
    problem, hbar = run.problem, run.hbar
    powers = power_columns(run, a.columns)
    names = [n for n in measured(a.columns) if n in b.columns and not is_residual(problem, n)]
    if unshared := sorted({*a.columns} ^ {*b.columns}):
        found.left_out.append(f"diagnostics: only one run has {', '.join(unshared)}")
    ends = [table["t"].to_numpy()[-1:] for table in (a, b)]
    if not matches(*ends) or a["stage"].max() != b["stage"].max():
        found.left_out.append("diagnostics: one run goes further than the other")
        found.is_partial = True
    a, b = (table.drop_duplicates(["stage", "t"], keep="last") for table in (a, b))
    for stage in sorted({*a["stage"]} & {*b["stage"]}):
        ours, theirs = (table[table["stage"] == stage] for table in (a, b))
        pairs = np.array(matches(ours["t"].to_numpy(), theirs["t"].to_numpy()))
        if len(pairs) == 0:
            continue
        ours, theirs = ours.iloc[pairs[:, 0]], theirs.iloc[pairs[:, 1]]
        for name in names:
            x, y = ours[name].to_numpy(), theirs[name].to_numpy()
            worst = np.where(np.isnan(x) ^ np.isnan(y), np.inf, np.nan_to_num(abs(x - y))).argmax()
            difference = found.of("diagnostics", name)
            difference.include(x, y, float(ours["t"].iloc[worst]))
            difference.times.update(ours["t"])
            size = (
                _largest(ours[powers])
                if name in powers
                else _natural_size(name, ours, problem, hbar)
            )
            difference.size = max(difference.size, size)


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


def _compare_frames(
    place: str, pairs: Iterable[tuple[xr.Dataset, xr.Dataset]], found: Comparison
) -> None:
    """Compares the fields. A phase counts through psi, since it is noise where psi vanishes."""
    notes: dict[str, None] = {}
    families: list[list[str]] = []
    for a, b in pairs:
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
            count = a[name].shape[0]
            layers = max(POINTS_AT_ONCE * count // a[name].size, 1)
            for first in range(0, count, layers):
                x, y = (frame[name].variable[first : first + layers].values for frame in (a, b))
                found.of(place, name).include(x, y, float(a.t), is_phase(a, name))
    found.left_out += [f"{place}: {note}" for note in notes]
    # A component may be empty but for rounding.
    for family in families:
        members = [found.of(place, name) for name in family if (place, name) in found.differences]
        size = max((member.size for member in members), default=0)
        for member in members:
            member.size = size
