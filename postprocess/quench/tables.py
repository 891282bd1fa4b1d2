"""Reads diagnostics.csv and members.csv, as pandas tables or as labelled arrays."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from quench.columns import LEADING, MEMBERS
from quench.ensemble import MEMBER, Ensemble
from quench.errors import reading
from quench.lazy import Array


def read_table(path: Path, ensemble: Ensemble | None = None) -> pd.DataFrame:
    """The file's complete rows, and of an ensemble those that are selected."""
    with reading(path), path.open(encoding="utf-8-sig") as file:
        lines = (line[:-1] for line in file if line.endswith("\n"))
        names = next(lines, ",".join(LEADING)).split(",")
        rows = list(lines)
        if ensemble and (member := ensemble.member) and MEMBER in names:
            place = names.index(MEMBER)  # parsing the others' rows may take seconds
            rows = [r for r in rows if r.split(",", place + 1)[place : place + 1] == [str(member)]]
        # pandas' own parser may lose the last bit.
        cells = (float(cell or "nan") for row in rows for cell in row.split(","))
        values = np.fromiter(cells, float).reshape(len(rows), len(names))
        whole = ["stage", "step", *(n for n in (MEMBER, MEMBERS) if ensemble and n in names)]
        table = pd.DataFrame(values, columns=names).astype(dict.fromkeys(whole, "int64"))
        if ensemble and len(table):
            for name in ensemble.fixed:
                table = table[_places(table, name, ensemble) == ensemble.places[name]]
        return table.reset_index(drop=True)


def as_arrays(rows: pd.DataFrame, ensemble: Ensemble | None) -> xr.Dataset:
    """One stage's rows over the ensemble's dimensions and `t`. A solve gives only its last row."""
    times, moments = np.unique(rows["t"], return_inverse=True)
    sizes: dict[str, int] = {}
    places: list[Array] = []
    coordinates: dict[str, xr.Variable] = {}
    if ensemble:
        has_members = MEMBER in rows
        sizes = {name: n for name, n in ensemble.sizes.items() if has_members or name != MEMBER}
        sizes = {name: n for name, n in sizes.items() if name not in ensemble.places}
        places = [_places(rows, name, ensemble) for name in sizes]
        labels = ensemble.selected_from(xr.Dataset(coords=ensemble.coordinates(has_members)))
        coordinates = {str(name): labels.variables[name] for name in labels.coords}
    shape = (*sizes.values(), len(times))
    cells = np.ravel_multi_index([*places, moments], shape)
    is_last = ~pd.Index(cells).duplicated(keep="last")
    columns = {}
    for name in (name for name in rows.columns if name not in ("stage", "t", *coordinates)):
        is_count = ensemble is not None and name == MEMBERS
        values = np.zeros(shape, int) if is_count else np.full(shape, np.nan)
        values.flat[cells[is_last]] = rows[name].to_numpy()[is_last]
        columns[name] = ([*sizes, "t"], values)
    return xr.Dataset(columns, {**coordinates, "t": times}, {"stage": int(rows["stage"].iloc[0])})


def _places(rows: pd.DataFrame, name: str, ensemble: Ensemble) -> Array:
    """Each row's index along one of the ensemble's dimensions."""
    if name == MEMBER:
        return np.asarray((rows[MEMBER].to_numpy() - 1) % ensemble.count)
    values, which = np.unique(rows[name], return_inverse=True)
    scanned = np.array(ensemble.scan[name])
    return np.asarray(np.array([np.abs(scanned - value).argmin() for value in values])[which])
