"""Reads a run directory with h5py alone.

So the program's tests do not rest on the Python package, and run on GPU nodes that lack its
dependencies.
"""

import csv
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class FieldFile:
    """A snapshot or a state. Indexing it reads a field, shaped (nz, ny, nx), or a coordinate."""

    path: Path

    def __getitem__(self, name: str) -> NDArray[Any]:
        with h5py.File(self.path) as file:
            return np.asarray(file[name])

    @property
    def time(self) -> float:
        with h5py.File(self.path) as file:
            return float(file.attrs["time"])


@dataclass(frozen=True)
class Run:
    directory: Path

    @property
    def summary(self) -> dict[str, Any]:
        return dict(json.loads((self.directory / "summary.json").read_bytes()))

    @property
    def diagnostics(self) -> dict[str, NDArray[np.float64]]:
        """The columns of diagnostics.csv. Cells that do not apply to a stage are NaN."""
        return self.table("diagnostics.csv")

    @property
    def members(self) -> dict[str, NDArray[np.float64]]:
        """The columns of an ensemble's members.csv."""
        return self.table("members.csv")

    def table(self, file_name: str) -> dict[str, NDArray[np.float64]]:
        with (self.directory / file_name).open(newline="") as file:
            columns = zip(*csv.reader(file), strict=True)
            return {
                name: np.array([float(cell or "nan") for cell in cells]) for name, *cells in columns
            }

    @property
    def snapshots(self) -> list[FieldFile]:
        """In order of time."""
        return self._frames_in("snapshots")

    def view(self, name: str) -> list[FieldFile]:
        return self._frames_in(f"views/{name}")

    def _frames_in(self, folder: str) -> list[FieldFile]:
        paths = (self.directory / folder).glob("[0-9]*.h5")
        return [FieldFile(path) for path in sorted(paths, key=lambda path: int(path.stem))]

    def state(self, stage: int) -> FieldFile:
        """The whole state at the end of a stage. Stages count from 1."""
        return FieldFile(self.directory / f"state_{stage}.h5")

    def modes(self, stage: int) -> tuple[dict[str, NDArray[np.float64]], FieldFile]:
        """The table of a stage's modes, and the file of their amplitudes."""
        return self.table(f"modes_{stage}.csv"), FieldFile(self.directory / f"modes_{stage}.h5")


def load(directory: str | os.PathLike[str]) -> Run:
    if not Path(directory, "diagnostics.csv").is_file():
        raise FileNotFoundError(f"{directory} is not a Quench run: it has no diagnostics.csv")
    return Run(Path(directory))
