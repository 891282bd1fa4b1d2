"""A convergence study: how far the final columns move with the step, the grid and the box."""

import os
import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from quench import variations
from quench.axes import AXES
from quench.columns import error_of, is_residual, measured
from quench.decks import Deck, DeckSource, make_deck
from quench.errors import QuenchError, SimulationError
from quench.program import STOPPED
from quench.run import Run
from quench.simulation import new_directory, remove_if_empty, require_output_for, simulate

BASE = "base"


@dataclass(frozen=True)
class Convergence:
    """`table` has a row for each stage, combination of a scan and column. Its own columns are the
    `value`, an ensemble's standard `error`, and the change under each variation that finished.
    """

    table: pd.DataFrame
    notes: dict[str, str]  # by variation: what it changed, or why it has no result
    runs: dict[str, Run]  # those that finished, by variation, and "base"

    def __str__(self) -> str:
        """The table and notes. For a scan, each column shows the combination that moves most."""
        table, moves = self.table, [name for name in self.runs if name != BASE]
        lines = [f"{name}: {note}" for name, note in self.notes.items()]
        if table.index.nlevels > 2:
            rows = table[moves].abs().max(axis=1).fillna(0).reset_index(drop=True)
            keys = [table.index.get_level_values(level) for level in (0, -1)]
            table = table.iloc[rows.groupby(keys, sort=False).idxmax().to_numpy()]
            lines.append("Each column is shown for the combination in which it moves most.")
        formats = {"value": "{:.9g}", "error": "{:.1e}"} | dict.fromkeys(moves, "{:+.1e}")
        cells = table.index.to_frame(index=False)
        for name in table.columns:
            texts = ["-" if np.isnan(x) else formats[name].format(x) for x in table[name]]
            cells.insert(cells.shape[1], name, texts, allow_duplicates=True)
        return "\n".join([cells.to_string(index=False), "", *lines])


def converge(
    deck: DeckSource,
    set: Mapping[str, Any] | None = None,
    *,
    widen: Collection[str] = (),
    output: str | os.PathLike[str] | None = None,
    ranks: int = 1,
    device: str = "auto",
    overwrite: bool = False,
    resume: bool = False,
    progress: bool = True,
) -> Convergence:
    """Runs the deck, and again with half the step, twice the points and a wider box.

    `widen` names the faces to move, such as "x" or "y_max"; by default the problem decides. The
    other arguments are those of `simulate`, and `output` gets a run directory for each variation.
    """
    require_output_for(output, overwrite=overwrite, resume=resume)
    widen = [widen] if isinstance(widen, str) else widen
    if unknown := [name for name in widen if name not in (*AXES, *variations.FACES)]:
        raise QuenchError(f"cannot widen {unknown[0]!r}; name an axis or a face, as x or x_max")
    given = dict(set or {})
    given = _followed_by(given, _lean_output(make_deck(deck, given)))
    content = make_deck(deck, given)
    folder = new_directory(deck, ".study") if output is None else Path(output)
    options: dict[str, Any] = {"ranks": ranks, "device": device, "progress": progress}
    options |= {"overwrite": overwrite, "resume": resume}

    def run_as(name: str, changes: Mapping[str, Any]) -> Run:
        directory = folder / f"{name}.out"
        if progress:
            print(f"Running {os.path.relpath(directory)}", file=sys.stderr)
        return simulate(deck, _followed_by(given, changes), output=directory, **options)

    try:
        base = run_as(BASE, {})
    except QuenchError:
        if output is None:
            remove_if_empty(folder, with_parent=True)
        raise
    table = final_values(base)
    planned = [
        variations.shorter_steps(content, base),
        variations.finer_grid(content, base),
        variations.wider_box(content, base, widen),
    ]
    is_random = variations.is_random(content)
    if is_random and "error" not in table:
        planned.append(variations.another_seed(content))

    runs, notes = {BASE: base}, {}
    for variation in planned:
        name = variation.name
        if not variation.changes:
            notes[name] = f"does not apply: {variation.about}"
            continue
        try:
            runs[name] = run_as(name, variation.changes)
        except SimulationError as error:
            if error.status == STOPPED:
                raise
            notes[name] = f"{variation.about}; no result: {error}"
            continue
        notes[name] = variation.about
        table[name] = final_values(runs[name])["value"] - table["value"]
        table.loc[table.index.get_level_values(-1).isin(variation.incomparable), name] = np.nan
    if is_random:
        chance = "`seed`" if "error" not in table else "`error`"
        notes["noise"] = (
            f"another step, grid or box may draw other random numbers, so a change of a few times "
            f"{chance} is chance; without a cutoff, a finer grid also adds modes of noise"
        )
    return Convergence(table, notes, runs)


def _followed_by(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, Any]:
    """Both sets of changes. Their order matters, because one key may lie within another."""
    return {**{key: value for key, value in first.items() if key not in second}, **second}


def _lean_output(deck: Deck) -> dict[str, None]:
    """Changes that keep only the default snapshots, which show whether the state fills its box."""
    keys = [f"output.{key}" for key in ("snapshot_every", "fields", "stride", "format")]
    stages = deck["stage"] if isinstance(deck.get("stage"), list) else []
    keys += [f"stage.{number}.snapshot_every" for number in range(1, len(stages) + 1)]
    return dict.fromkeys(keys)


def final_values(run: Run) -> pd.DataFrame:
    """The last row of each stage and combination, as one row for each column that applies.

    Only an ensemble with several members in a combination has the column `error`.
    """
    rows, ensemble = run.diagnostics, run.ensemble
    keys = ["stage", *(ensemble.scan if ensemble else ())]
    last = rows.drop_duplicates(keys, keep="last")
    names = [n for n in measured(rows.columns, ensemble) if not is_residual(run.problem, n)]
    places = [(*place, name) for place in last[keys].itertuples(index=False) for name in names]
    index = pd.MultiIndex.from_tuples(places, names=[*keys, "column"])
    table = pd.DataFrame({"value": last[names].to_numpy().ravel()}, index)
    if ensemble and ensemble.count > 1:
        table["error"] = last[[error_of(name, last) for name in names]].to_numpy().ravel()
    return table.dropna(subset="value")
