"""Reads vortices.csv, one time after another."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from quench.errors import QuenchError, reading
from quench.lazy import Array
from quench.run import Run
from quench.stages import Stage

HEADER = "t,component,x,y,z,charge"
ROWS_AT_ONCE = 2**16
ON_A_POINT = 5e-4  # in cells; within its face, a vortex stays twice as far from grid points


@dataclass(frozen=True)
class Faces:
    """The cell faces that vortices pierce at one time. Each array has an entry for each face."""

    time: float
    stage: Stage
    components: Array
    places: Array  # with a column for each of the grid's axes
    charges: Array


def dimensions_of(run: Run) -> int:
    """The number of the grid's axes. Raises QuenchError unless the run lists its vortices."""
    if run.ensemble:
        raise QuenchError(
            "an ensemble only counts its vortices; to follow those of member m, "
            "run the deck without [ensemble], with seed + m - 1 and that member's parameters"
        )
    if not (run.directory / "vortices.csv").is_file():
        raise QuenchError(
            f"{run.directory} has no vortices.csv; a complex field in 2D or 3D "
            "needs output.vortices = true"
        )
    return len(run.stages[1].points)


def component_names(run: Run) -> dict[int, str]:
    """What each number in the column `component` stands for."""
    if run.problem == "equations":
        return dict(enumerate(run.deck["equations"], start=1))
    return {number: f"component {number}" for number in range(1, run.components + 1)}


def in_cells(places: Array, stage: Stage) -> Array:
    """Converts coordinates to cell units, in which the grid's points are whole numbers."""
    return np.asarray((places - stage.lower) / stage.spacing - 0.5)


def read_faces(run: Run, start: float | None = None, end: float | None = None) -> Iterator[Faces]:
    """Yields the faces of each time at which the solver searched, even if it found none."""
    dimensions, stages = dimensions_of(run), run.stages
    count = len(component_names(run))
    path = run.directory / "vortices.csv"
    tolerance = 1e-12 * max(
        abs(time) for stage in stages.values() for time in (stage.start, stage.end)
    )
    for time, rows in _with_empty_times(run, _rows_by_time(path), tolerance):
        if end is not None and time > end + 1e3 * tolerance:
            return
        if start is not None and time < start - 1e3 * tolerance:
            continue
        components, places = rows[:, 1].astype(int), rows[:, 2 : 2 + dimensions]
        candidates = _stages_at(stages, time, tolerance)
        stage = next((stage for stage in candidates if _fits(places, stage)), None)
        if stage is None or ((components < 1) | (components > count)).any():
            raise QuenchError(f"{path}: the rows at t = {time:g} fit no stage of setup.json")
        yield Faces(time, stage, components, places, rows[:, 5].astype(int))


def _rows_by_time(path: Path) -> Iterator[Array]:
    """Yields the rows of each time, except a last time that a live run is still writing."""
    with reading(path), path.open(encoding="utf-8-sig") as file:
        if (header := file.readline()).endswith("\n") and header.strip() != HEADER:
            raise ValueError(f"its header is not {HEADER}")
        pending: list[Array] = []
        torn = ""
        while lines := list(islice(file, ROWS_AT_ONCE)):
            torn = "" if lines[-1].endswith("\n") else lines.pop()
            rows = _parsed(lines)
            for block in np.split(rows, np.flatnonzero(np.diff(rows[:, 0])) + 1):
                if len(block) == 0:
                    continue
                if pending and block[0, 0] < pending[0][0, 0]:
                    raise ValueError("its times do not rise")
                if pending and block[0, 0] > pending[0][0, 0]:
                    yield np.concatenate(pending)
                    pending = []
                pending.append(block)
        torn_time, comma, _ = torn.partition(",")
        if pending and (not torn or (comma and float(torn_time) > pending[0][0, 0])):
            yield np.concatenate(pending)


def _parsed(lines: list[str]) -> Array:
    lines = [line for line in lines if line.strip()]
    rows = np.loadtxt(lines, delimiter=",", ndmin=2) if lines else np.empty((0, 6))
    if rows.shape[1] != 6 or not np.isfinite(rows).all() or (np.abs(rows[:, 5]) != 1).any():
        raise ValueError("a row is not five numbers and a charge of 1 or -1")
    return rows


def _with_empty_times(
    run: Run, blocks: Iterator[Array], tolerance: float
) -> Iterator[tuple[float, Array]]:
    """Adds the times without vortices, which the file skips.

    They are the snapshots' times. Without snapshots, the diagnostics give one for each gap.
    """
    table = run.diagnostics
    amount = table.filter(items=["vortex_count", "vortex_length"]).sum(axis=1, min_count=1)
    times, most = run.snapshots.times, None
    if len(times) == 0:
        times, most = np.unique(table["t"][amount == 0]), 1
    elif len(table):
        # A resumed deck may switch the search on or off, so the rows on both sides must show it.
        was_off = amount.isna().groupby(table["t"]).all()
        times = times[np.interp(times, was_off.index, was_off.to_numpy(float)) < 1e-9]
    nothing, first = np.empty((0, 6)), 0
    for rows in blocks:
        time = float(rows[0, 0])
        last = np.searchsorted(times, time - tolerance)
        yield from ((float(empty), nothing) for empty in times[first:last][:most])
        yield time, rows
        first = int(np.searchsorted(times, time + tolerance, "right"))
    if run.status != "unfinished":  # or the rows of these times may be yet to come
        yield from ((float(empty), nothing) for empty in times[first:][:most])


def _stages_at(stages: Mapping[int, Stage], time: float, tolerance: float) -> list[Stage]:
    """The stages that may have written at that time, the likeliest first.

    A solve at the end of the run replaces the frame of the stage before it.
    """
    there = {n: s for n, s in stages.items() if s.start - tolerance <= time <= s.end + tolerance}
    evolving = [stage for stage in there.values() if stage.kind == "evolve"]
    last = there.get(len(stages))
    return evolving if last is None or last.kind == "evolve" else [last, *evolving]


def _fits(places: Array, stage: Stage) -> bool:
    """Whether the vortices lie in the stage's box and, in 3D, on the faces of its grid."""
    cells = in_cells(places, stage)
    is_inside = (cells >= -0.5 - ON_A_POINT) & (cells <= np.add(stage.points, ON_A_POINT - 0.5))
    has_normal = (np.abs(cells - np.round(cells)) < ON_A_POINT).any(axis=1)
    return bool(is_inside.all() and (len(stage.points) < 3 or has_normal.all()))
