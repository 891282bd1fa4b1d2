"""The energy balance of each stage of a heat run, from diagnostics.csv."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from quench.columns import REDUCTIONS, measured
from quench.run import Run

SOURCE = "source_power"
STORED = "stored_heat"
TOTAL = "total in"
REMAINDER = "remainder"


def power_columns(run: Run, columns: Iterable[str]) -> list[str]:
    """The solver's columns of heat that enters: through each face and surface, and from sources."""
    return [n for n in _solver_columns(run, columns) if n.startswith("flow_") or n == SOURCE]


def energy_balance(run: Run) -> dict[int, pd.DataFrame]:
    """A table for each stage, with a row for each way in and for their total.

    `power` is that of the stage's last row. A stage that takes time also has `energy`: the powers
    integrated over its rows, and if the run has `stored_heat`, the gain and what it leaves over.
    For an ensemble, it is the balance of one combination's means.
    """
    table = run.diagnostics
    if ensemble := run.ensemble:
        ensemble.require_one_combination()
    powers = power_columns(run, table.columns)
    stores = STORED in _solver_columns(run, table.columns)
    balances = {}
    for stage in table["stage"].unique():
        rows = table[table["stage"] == stage]
        own = rows[[name for name in powers if rows[name].notna().any()]]
        balance = pd.DataFrame({"power": own.iloc[-1]})
        steps = np.diff(rows["t"].to_numpy())
        if takes_time := steps.sum() > 0:
            balance["energy"] = steps @ (own.to_numpy()[:-1] + own.to_numpy()[1:]) / 2
        balance.loc[TOTAL] = balance.sum(skipna=False)
        if takes_time and stores:
            gain = rows[STORED].iloc[-1] - rows[STORED].iloc[0]
            balance.loc[STORED] = [np.nan, gain]
            balance.loc[REMAINDER] = [np.nan, balance["energy"][TOTAL] - gain]
        if len(balance) > 1:
            balances[int(stage)] = balance
    return balances


def _solver_columns(run: Run, columns: Iterable[str]) -> list[str]:
    """The columns that the heat solver wrote. A deck's own column may be named like a flow."""
    if run.problem != "heat":
        return []
    output = run.deck.get("output", {})
    taken = {name for kind in (*REDUCTIONS, "probes") for name in output.get(kind, {})}
    return [name for name in measured(columns, run.ensemble) if name not in taken]
