"""Reads what a stage of the kind "modes" writes: modes_N.csv and modes_N.h5."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from quench.columns import mode_of
from quench.errors import QuenchError, reading
from quench.frames import open_frame, suffixes
from quench.stages import Stage

MODE = "mode"
_COLUMNS = (MODE, "frequency", "growth", "residual")


def mode_stages(stages: Mapping[int, Stage]) -> list[int]:
    return [number for number, stage in stages.items() if stage.kind == "modes"]


def read_mode_table(path: Path) -> pd.DataFrame:
    """The rows of a modes_N.csv, indexed by the modes' numbers."""
    with reading(path):
        table = pd.read_csv(path, dtype=float, float_precision="round_trip", index_col=False)
        if missing := [name for name in _COLUMNS if name not in table]:
            raise ValueError(f"it has no column {missing[0]}")
        if not path.read_bytes().endswith(b"\n") or not np.isfinite(table.to_numpy()).all():
            raise ValueError("a row is incomplete")
        if (table[MODE] % 1).any() or not table[MODE].is_unique:
            raise ValueError("its modes are not numbered")
    return table.astype({MODE: "int64"}).set_index(MODE)


def scanned_mode_table(rows: pd.DataFrame, stage: int, scanned: list[str]) -> pd.DataFrame:
    """The frequencies in an ensemble's diagnostics, indexed by the scanned parameters and mode.

    A scanned parameter that is itself called `mode` or `frequency` gets the prefix `scanned_`.
    """
    numbers = {name: number for name in rows.columns if (number := mode_of("gpe", name))}
    last = rows[rows["stage"] == stage].drop_duplicates(["stage", *scanned], keep="last")
    found = [
        (*row[scanned], number, row[name])
        for _, row in last.iterrows()
        for name, number in numbers.items()
        if np.isfinite(row[name])
    ]
    if not found:
        raise QuenchError(f"the diagnostics have no frequency of stage {stage}")
    index = [*(f"scanned_{n}" if n in (MODE, "frequency") else n for n in scanned), MODE]
    return pd.DataFrame(found, columns=[*index, "frequency"]).set_index(index)


def largest_growth(rows: pd.DataFrame, stage: int) -> float:
    """A stage's `growth_max`, which may belong to a mode beyond its `count`. NaN if not known."""
    if "growth_max" not in rows:
        return float("nan")
    return float(rows["growth_max"][rows["stage"] == stage].max())


def open_modes(path: Path, table: pd.DataFrame, components: int) -> xr.Dataset:
    """The table's columns and the fields of a modes_N.h5, which are read when they are used."""
    modes = open_frame(path, components, first_axis=MODE)
    for suffix in suffixes(components):
        if table.empty and f"psi{suffix}" in modes.data_vars:  # the file then has no u and v
            psi = modes[f"psi{suffix}"]
            nothing = (MODE, *psi.dims), np.empty((0, *psi.shape), psi.dtype)
            modes = modes.assign({name + suffix: nothing for name in "uv"})
        for name in (f"psi{suffix}", f"u{suffix}", f"v{suffix}"):
            if name not in modes.data_vars or (MODE in modes[name].dims) == name.startswith("psi"):
                raise QuenchError(f"cannot read {path}: it lacks {name}, or that has other axes")
    if modes.sizes[MODE] != len(table):
        raise QuenchError(
            f"{path} has {modes.sizes[MODE]} modes, but {path.with_suffix('.csv').name} lists "
            f"{len(table)}; one of them is damaged, or from another run"
        )
    columns = {str(name): (MODE, table[name].to_numpy()) for name in table.columns}
    return modes.assign(columns).assign_coords({MODE: table.index.to_numpy()})
