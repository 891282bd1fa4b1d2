"""Plots of diagnostics.csv."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from quench.columns import is_residual, kind_of, measured
from quench.errors import QuenchError, UnknownNameError
from quench.pictures.canvas import new_figure, set_heading
from quench.run import Run

MAX_COLUMNS = 36


def draw_diagnostics(run: Run, names: Sequence[str] = ()) -> Figure:
    """A panel for each column: against time, or against iterations where no time has passed."""
    table = _rows_of(run)
    known = measured(table.columns)
    for name in names:
        if name not in known:
            raise UnknownNameError("column", name, known)
    names = names or ([n for n in known if table[n].fillna(0).any()] or known)[:MAX_COLUMNS]
    figure, panels = _make_panels(len(names), run.title)
    solves, evolving = _split(run, table)
    for name, axes in zip(names, panels, strict=True):
        is_timed = bool(evolving[name].notna().any())
        for rows in _stages_of(evolving if is_timed else solves):
            _draw_stage(axes, rows, "t" if is_timed else "step", rows[name])
        axes.set(xlabel="t" if is_timed else "iteration", title=name)
        is_tail = name == "spectral_tail" and run.problem == "gpe"
        if (is_tail or is_residual(run.problem, name)) and (table[name] > 0).any():
            axes.set_yscale("log")
    _add_legend(figure)
    return figure


def draw_conservation(run: Run) -> Figure | None:
    """How the norm and the energy drift in each stage, or how heat flows in and out."""
    table = _rows_of(run)
    if run.problem == "equations":  # only the user knows what these conserve
        return None
    solves, evolving = _split(run, table)
    kept = ["T_mean"] if run.problem == "heat" else ["norm", "energy"]
    conserved = [name for name in kept if name in table and not evolving.empty]
    flows = [name for name in table.columns if kind_of(run.problem, name) == "flow"]
    count = len(conserved) + bool(flows) + (not solves.empty)
    if count == 0:
        return None
    figure, panels = _make_panels(count, "")
    for name in conserved:
        axes = panels.pop(0)
        for rows in _stages_of(evolving):
            start = rows[name].iloc[0]
            scale = abs(start) if start and name != "T_mean" else 1
            _draw_stage(axes, rows, "t", (rows[name] - start) / scale)
        kind = "change" if name == "T_mean" else "relative change"
        axes.set(xlabel="t", title=f"{name}: {kind} in each stage")
    if flows:
        axes = panels.pop(0)
        rows, along = (solves, "step") if evolving.empty else (evolving, "t")
        for of_stage in _stages_of(rows):
            _draw_stage(axes, of_stage, along, of_stage[flows].sum(axis=1))
        axes.set(xlabel="t" if along == "t" else "iteration", title="power in through all faces")
    for axes in panels:
        for rows in _stages_of(solves):
            _draw_stage(axes, rows, "step", rows["residual"])
        axes.set(xlabel="iteration", title="residual")
        if (solves["residual"] > 0).any():
            axes.set_yscale("log")
    _add_legend(figure)
    return figure


def _rows_of(run: Run) -> pd.DataFrame:
    table = run.diagnostics
    if table.empty:
        raise QuenchError(f"{run.directory} has no diagnostics yet")
    return table


def _split(run: Run, table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Splits the table into the rows of solves and those of time steps."""
    may_solve = any(is_residual(run.problem, name) for name in table.columns)
    solving = table["residual"].notna() if may_solve else np.zeros(len(table), bool)
    return table[solving], table[~solving]


def _make_panels(count: int, heading: str) -> tuple[Figure, list[Axes]]:
    columns = min(count, 3)
    rows = -(-count // columns)
    figure = new_figure(max(3.9 * columns, 6), (2.6 if count > 1 else 3.4) * rows + 0.7)
    if heading:
        set_heading(figure, heading)
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def _stages_of(table: pd.DataFrame) -> list[pd.DataFrame]:
    return [rows for _, rows in table.groupby("stage")]


def _draw_stage(axes: Axes, rows: pd.DataFrame, along: str, values: pd.Series) -> None:
    stage = int(rows["stage"].iloc[0])
    marker = "." if len(rows) < 20 else ""
    colour = f"C{(stage - 1) % 10}"
    axes.plot(rows[along].to_numpy(), values.to_numpy(), color=colour, marker=marker, label=stage)
    axes.ticklabel_format(scilimits=(-3, 5))
    axes.grid(alpha=0.3)


def _add_legend(figure: Figure) -> None:
    lines = {int(str(line.get_label())): line for axes in figure.axes for line in axes.lines}
    if 1 < len(lines) <= 10:
        stages = sorted(lines)
        names = [f"stage {stage}" for stage in stages]
        figure.axes[0].legend([lines[stage] for stage in stages], names, fontsize="small")
