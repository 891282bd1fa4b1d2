"""Puts the arrays that stand in a deck into files, which stay in the run directory."""

import hashlib
import re
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from quench.axes import AXES
from quench.decks import ARRAY_TYPES, Deck, parameter_tables
from quench.errors import QuenchError
from quench.inputs import write_arrays

FOLDER = "inputs"
# A file is named after its content, so that a call never changes what an earlier run reads.
FILE_NAME = re.compile(r"array-[0-9a-f]{16}\.(h5|csv)")


class DeckArrays:
    """The array files that one call of `simulate` writes or uses."""

    def __init__(self, run_directory: Path) -> None:
        self._folder = run_directory / FOLDER
        self._new: set[Path] = set()
        self._used: set[Path] = set()

    def store(self, deck: Deck) -> None:
        """Replaces the arrays of the deck's parameters and initial state with files."""
        for table in parameter_tables(deck):
            for name, value in table.items():
                table[name] = self._parameter(name, value)
        if _is_array(deck.get("initial")):
            deck["initial"] = {"file": deck["initial"]}
        if isinstance(deck.get("initial"), dict):
            self._store_initial(deck)
        entries = [entry for table in parameter_tables(deck) for entry in table.values()]
        for entry in [deck.get("initial"), *entries]:
            if isinstance(entry, dict) and isinstance(entry.get("file"), Path):
                self._used.add(entry["file"].resolve())

    def remove_new(self) -> None:
        """Deletes the files that this call has added, for a run that never began."""
        for path in self._new:
            path.unlink(missing_ok=True)
        if self._new:
            with suppress(OSError):
                self._folder.rmdir()

    def remove_unused(self) -> None:
        """Deletes the files that only an overwritten run used."""
        for path in self._folder.glob("*"):
            if FILE_NAME.fullmatch(path.name) and path.resolve() not in self._used:
                path.unlink()

    def _parameter(self, name: str, value: Any) -> Any:
        entry = {"file": value} if _is_array(value) else value
        if not isinstance(entry, dict):
            return value
        if _is_array(entry.get("table")) and "file" not in entry:
            entry["file"] = self._write_table(name, entry.pop("table"))
        elif _is_array(entry.get("file")):
            entry |= {"file": self._write_arrays({name: entry["file"]}), "dataset": name}
        elif isinstance(entry.get("file"), dict):
            entry["file"] = self._write_arrays(entry["file"])
        return entry

    def _store_initial(self, deck: Deck) -> None:
        initial = deck["initial"]
        own = list(deck["equations"]) if isinstance(deck.get("equations"), dict) else []
        arrays = {name: initial.pop(name) for name in list(initial) if _is_array(initial[name])}
        if "file" in arrays:
            if len(own) > 1:
                raise QuenchError(f"initial: give the array a field's name, such as {own[0]!r}")
            arrays[own[0] if own else "T" if "heat" in deck else "psi"] = arrays.pop("file")
        elif isinstance(initial.get("file"), dict):
            arrays = initial.pop("file") | arrays
        if not arrays:
            return
        if "file" in initial:
            raise QuenchError("initial: give either arrays or a file, not both")
        initial["file"] = self._write_arrays(arrays)
        for field in own:
            if field not in arrays:
                initial.setdefault(field, 0)  # The program would look for it in the file.

    def _write_arrays(self, arrays: Mapping[str, Any]) -> Path:
        labelled = {name: _labelled(name, array) for name, array in arrays.items()}
        write_arrays(draft := self._draft(".h5"), labelled)
        return self._publish(draft)

    def _write_table(self, name: str, table: Any) -> Path:
        rows = np.asarray(table)
        if rows.ndim != 2 or rows.shape[1] != 2 or rows.dtype.kind not in "iuf":
            raise QuenchError(f"the table {name} needs rows of two real numbers")
        if np.ma.is_masked(table) or not np.isfinite(rows).all():
            raise QuenchError(f"the table {name} holds something other than finite numbers")
        draft = self._draft(".csv")
        np.savetxt(draft, rows, fmt="%.17e", delimiter=",")
        return self._publish(draft)

    def _draft(self, suffix: str) -> Path:
        self._folder.mkdir(parents=True, exist_ok=True)
        self._new.add(draft := self._folder / f".{uuid.uuid4().hex}{suffix}")
        return draft

    def _publish(self, draft: Path) -> Path:
        with draft.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()[:16]
        path = draft.with_stem(f"array-{digest}")
        if not path.exists():
            self._new.add(path)
        return draft.replace(path)


def _is_array(value: Any) -> bool:
    return isinstance(value, ARRAY_TYPES)


def _labelled(name: str, array: Any) -> xr.DataArray:
    """Names an array's axes, if it has no names, in the order of Quench's files: a[z, y, x]."""
    if isinstance(array, xr.DataArray):
        return array
    if np.ma.is_masked(array):
        raise QuenchError(f"{name} has masked values; give them a number, as with filled()")
    values = np.asarray(array)
    if values.ndim > len(AXES):
        raise QuenchError(f"{name} has {values.ndim} axes; a grid has at most {len(AXES)}")
    return xr.DataArray(values, dims=list(AXES[: values.ndim])[::-1])
