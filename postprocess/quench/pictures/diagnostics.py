"""Plots of diagnostics.csv."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from quench.balance import SOURCE, power_columns
from quench.columns import is_residual, measured
from quench.errors import QuenchError, require_known
from quench.pictures.canvas import new_figure, set_heading
from quench.run import Run

MAX_COLUMNS = 36


def draw_diagnostics(run: Run, names: Sequence[str] = ()) -> Figure:
    """A panel for each column: against time, or against iterations where no time has passed."""
    table = _rows_of(run)
    known = measured(table.columns)
    require_known("column", names, known)
    names = names or ([n for n in known if table[n].fillna(0).any()] or known)[:MAX_COLUMNS]
    figure, panels = _make_panels(len(names), run.title)
    solves, evolving = _split(run, table)
    for name, axes in zip(names, panels, strict=True):
        rows, along = (evolving, "t") if evolving[name].notna().any() else (solves, "step")
        _draw_stages(axes, rows, along, rows[name], name)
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
    flows = [name for name in power_columns(run, table.columns) if name != SOURCE]
    count = len(conserved) + bool(flows) + (not solves.empty)
    if count == 0:
        return None
    figure, panels = _make_panels(count, "")
    for name in conserved:
        start = evolving.groupby("stage")[name].transform(lambda values: values.iloc[0])
        change, kind = evolving[name] - start, "change"
        if name != "T_mean":
            change, kind = change / start.abs().replace(0, 1), "relative change"
        _draw_stages(panels.pop(0), evolving, "t", change, f"{name}: {kind} in each stage")
    if flows:
        rows, along = (solves, "step") if evolving.empty else (evolving, "t")
        power = rows[flows].sum(axis=1)
        _draw_stages(panels.pop(0), rows, along, power, "power in through all faces")
    for axes in panels:
        _draw_stages(axes, solves, "step", solves["residual"], "residual")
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


def _draw_stages(axes: Axes, rows: pd.DataFrame, along: str, values: pd.Series, title: str) -> None:
    """Draws a value for each row against the column `along`, with a line for each stage."""
    for _, of_stage in rows.groupby("stage"):
        stage = int(of_stage["stage"].iloc[0])
        x, y = of_stage[along].to_numpy(), values.loc[of_stage.index].to_numpy()
        marker = "." if len(x) < 20 else ""
        axes.plot(x, y, color=f"C{(stage - 1) % 10}", marker=marker, label=stage)
        axes.ticklabel_format(scilimits=(-3, 5))
        axes.grid(alpha=0.3)
    axes.set(xlabel="t" if along == "t" else "iteration", title=title)


def _add_legend(figure: Figure) -> None:
    lines = {int(str(line.get_label())): line for axes in figure.axes for line in axes.lines}
    if 1 < len(lines) <= 10:
        stages = sorted(lines)
        names = [f"stage {stage}" for stage in stages]
        figure.axes[0].legend([lines[stage] for stage in stages], names, fontsize="small")
