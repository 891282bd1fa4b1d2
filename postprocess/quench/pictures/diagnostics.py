"""Plots of diagnostics.csv."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from quench.balance import SOURCE, power_columns
from quench.columns import MEMBERS, error_of, is_residual, measured, mode_of
from quench.ensemble import describe
from quench.errors import QuenchError, require_known
from quench.lazy import Array
from quench.pictures.canvas import new_panels
from quench.pictures.colours import of_series
from quench.run import Run
from quench.units import Unit, Units

MAX_COLUMNS = 36
MAX_LINES = 10  # the most lines that a panel draws for a scan, or that a legend names

Item = TypeVar("Item")


def draw_diagnostics(run: Run, names: Sequence[str] = ()) -> Figure:
    """A panel for each column: against time, or against iterations where no time has passed."""
    table = _rows_of(run)
    known = measured(table.columns, run.ensemble)
    require_known("column", names, known)
    # A mode's frequency has only one row, and the spectrum shows them all in one panel.
    usual = [n for n in known if table[n].fillna(0).any() and not mode_of(run.problem, n)]
    names = names or (usual or known)[:MAX_COLUMNS]
    figure, panels = new_panels(len(names), run.title)
    solves, evolving = _split(run, table)
    lines, units = _Lines.of(run, table), Units(run)
    for name, axes in zip(names, panels, strict=True):
        rows, along = (evolving, "t") if evolving[name].notna().any() else (solves, "step")
        unit = units.of_column(name)
        are_means = run.ensemble and MEMBERS in rows
        errors = rows[error_of(name, rows)] / unit.size if are_means else None
        lines.draw(axes, rows, along, rows[name] / unit.size, unit.label(name), errors)
        is_tail = name == "spectral_tail" and run.problem == "gpe"
        if (is_tail or is_residual(run.problem, name)) and (table[name] > 0).any():
            axes.set_yscale("log")
    lines.add_legend(figure)
    return figure


def draw_conservation(run: Run) -> Figure | None:
    """How the norm and the energy drift in each stage, or how heat flows in and out."""
    table = _rows_of(run)
    if run.problem == "equations":  # only the user knows what these conserve
        return None
    solves, evolving = _split(run, table)
    lines = _Lines.of(run, table)
    kept = ["T_mean"] if run.problem == "heat" else ["norm", "energy"]
    conserved = [name for name in kept if name in table and not evolving.empty]
    flows = [name for name in power_columns(run, table.columns) if name != SOURCE]
    count = len(conserved) + bool(flows) + (not solves.empty)
    if count == 0:
        return None
    figure, panels = new_panels(count, "")
    for name in conserved:
        start = evolving.groupby(["stage", *lines.scanned])[name].transform(lambda own: own.iloc[0])
        change, kind = evolving[name] - start, "change"
        if name != "T_mean":
            change, kind = change / start.abs().replace(0, 1), "relative change"
        lines.draw(panels.pop(0), evolving, "t", change, f"{name}: {kind} in each stage")
    if flows:
        rows, along = (solves, "step") if evolving.empty else (evolving, "t")
        power = rows[flows].sum(axis=1)
        lines.draw(panels.pop(0), rows, along, power, "power in through all faces")
    for axes in panels:
        lines.draw(axes, solves, "step", solves["residual"], "residual")
        if (solves["residual"] > 0).any():
            axes.set_yscale("log")
    lines.add_legend(figure)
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


def spread_over(items: list[Item]) -> list[Item]:
    """As many of the items as one panel has lines for, from the first to the last."""
    places = np.linspace(0, len(items) - 1, min(len(items), MAX_LINES))
    return [items[round(place)] for place in places]


def draw_mean(
    axes: Axes, x: Array, y: Array, errors: Array | None, colour: str, label: str
) -> None:
    """Draws a line, in a band of one standard error if it has errors."""
    label = f" {label}" if label.startswith("_") else label  # a legend skips labels with that start
    axes.plot(x, y, color=colour, marker="." if np.isfinite(y).sum() < 20 else "", label=label)
    if errors is not None and np.isfinite(errors).any():
        if len(x) > 1:
            axes.fill_between(x, y - errors, y + errors, color=colour, alpha=0.25, linewidth=0)
        else:
            axes.vlines(x, y - errors, y + errors, color=colour)
    axes.ticklabel_format(scilimits=(-3, 5))
    axes.grid(alpha=0.3)


@dataclass(frozen=True)
class _Lines:
    """How rows make lines: one for each stage, and in a scan for each of some combinations."""

    scanned: list[str]
    combinations: list[tuple[float, ...]]  # the combinations that are drawn
    count: int  # the number of all combinations
    time: Unit

    @classmethod
    def of(cls, run: Run, table: pd.DataFrame) -> "_Lines":
        scanned = ensemble.varying if (ensemble := run.ensemble) else []
        every = sorted({*table[scanned].itertuples(index=False, name=None)})
        return cls(scanned, spread_over(every), len(every), Units(run).time)

    def draw(
        self,
        axes: Axes,
        rows: pd.DataFrame,
        along: str,
        values: pd.Series,
        title: str,
        errors: pd.Series | None = None,
    ) -> None:
        """Draws a value for each row against the column `along`."""
        unit = self.time if along == "t" else Unit()
        for own, colour, label in self._each(rows):
            x, y = own[along].to_numpy() / unit.size, values.loc[own.index].to_numpy()
            spread = None if errors is None else errors.loc[own.index].to_numpy()
            draw_mean(axes, x, y, spread, colour, label)
        axes.set(xlabel=unit.label("t") if along == "t" else "iteration", title=title)

    def _each(self, rows: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, str, str]]:
        """Yields each line's rows, colour and label."""
        for _, of_stage in rows.groupby("stage"):
            stage = int(of_stage["stage"].iloc[0])
            if not self.scanned:
                yield of_stage, f"C{(stage - 1) % 10}", f"stage {stage}"
            for place, values in enumerate(self.combinations):
                own = of_stage[(of_stage[self.scanned] == list(values)).all(axis=1)]
                label = describe(dict(zip(self.scanned, values, strict=True)))
                yield own, of_series(place, len(self.combinations)), label

    def add_legend(self, figure: Figure) -> None:
        lines = {str(line.get_label()): line for axes in figure.axes for line in axes.lines}
        if not 1 < len(lines) <= MAX_LINES:
            return
        names = list(lines) if self.scanned else sorted(lines, key=lambda name: (len(name), name))
        figure.axes[0].legend(
            [lines[name] for name in names],
            names,
            fontsize="x-small" if self.scanned else "small",
            title=f"{len(names)} of {self.count}" if self.count > len(names) else None,
            title_fontsize="x-small",
        )
