"""Opens a run directory: its diagnostics, series, states and settings."""

import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Self, TypeVar

import pandas as pd
import xarray as xr

from quench.ensemble import COMBINATION, MEMBER, Ensemble, Selection, read_ensemble
from quench.errors import QuenchError, UnknownNameError, reading
from quench.file_versions import version_of
from quench.formats import require_known_format
from quench.frames import open_frame
from quench.mode_files import (
    largest_growth,
    mode_stages,
    open_modes,
    read_mode_table,
    scanned_mode_table,
)
from quench.series import Series
from quench.stages import Stage, read_stages
from quench.tables import as_arrays, read_table

Name = TypeVar("Name")
Thing = TypeVar("Thing")


class _Named(dict[Name, Thing]):
    """A dictionary whose failure says what it does hold."""

    def __init__(self, what: str, items: Mapping[Name, Thing]) -> None:
        super().__init__(items)
        self._what = what

    def __missing__(self, name: Name) -> Thing:
        raise UnknownNameError(self._what, name, self)


class _States(Mapping[int, xr.Dataset]):
    """A run's states by stage. Only the state that is asked for is opened."""

    def __init__(self, run: "Run") -> None:
        self._run = run

    def __getitem__(self, stage: int) -> xr.Dataset:
        path = self._run.directory / f"state_{stage}.h5"
        if not path.exists():
            raise UnknownNameError("state", stage, self)
        return open_frame(path, self._run.components, self._run.ensemble)

    def __iter__(self) -> Iterator[int]:
        names = (path.name for path in self._run.directory.iterdir())
        found = (re.fullmatch(r"state_([1-9][0-9]*)\.h5", name) for name in names)
        return iter(sorted(int(match[1]) for match in found if match))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return f"<states of the stages {list(self)} in {self._run.directory}>"


@dataclass(frozen=True)
class Run:
    """A run directory. Every property reads it anew, and so follows a run in progress."""

    directory: Path
    selection: Selection = field(default_factory=Selection, repr=False)

    @property
    def ensemble(self) -> Ensemble | None:
        """The members and the scan, or None for a single run."""
        found = _ensemble_in(self._setup, version_of(self._setup)) if self.has_setup else None
        return found and replace(found, selection=self.selection)

    def select(self, /, member: Any = None, **values: float) -> Self:
        """A part of an ensemble: one member, by its number, or values of scanned parameters."""
        return replace(self, selection=self._require_ensemble().select(member, values).selection)

    def averaged(self) -> Self:
        """The run with frames that can be drawn: each the mean of one combination's members."""
        if (ensemble := self.ensemble) is None:
            return self
        ensemble.require_one_combination()
        return replace(self, selection=replace(self.select().selection, averaged=True))

    @property
    def diagnostics(self) -> pd.DataFrame:
        """diagnostics.csv, or a selected member's own rows. Cells that do not apply are NaN."""
        if (ensemble := self.ensemble) and ensemble.member:
            return self.members.drop(columns=[MEMBER, *ensemble.scan], errors="ignore")
        return read_table(self.directory / "diagnostics.csv", ensemble)

    @property
    def members(self) -> pd.DataFrame:
        """members.csv, which has the diagnostics of each member of an ensemble."""
        return read_table(self.directory / "members.csv", self._require_ensemble())

    def columns(self, stage: int | None = None) -> xr.Dataset:
        """A stage's diagnostics over the scanned parameters and `t`; by default the last's."""
        return self._arrays_of(self.diagnostics, stage)

    def member_columns(self, stage: int | None = None) -> xr.Dataset:
        """Each member's diagnostics in a stage, over the scanned parameters, `member` and `t`."""
        return self._arrays_of(self.members, stage)

    def _arrays_of(self, table: pd.DataFrame, stage: int | None) -> xr.Dataset:
        if table.empty:
            raise QuenchError(f"{self.directory} has no diagnostics yet")
        stages = table["stage"].unique().tolist()
        if stage is not None and stage not in stages:
            raise UnknownNameError("stage", stage, stages)
        return as_arrays(table[table["stage"] == (stage or max(stages))], self.ensemble)

    def _require_ensemble(self) -> Ensemble:
        if (ensemble := self.ensemble) is None:
            raise QuenchError(f"{self.directory} is a single run, not an ensemble")
        return ensemble

    @property
    def has_own_frames(self) -> bool:
        """False for a selected member, if the snapshots and views hold only means."""
        ensemble = self.ensemble
        return not (ensemble and ensemble.member and ensemble.frames_hold_means)

    def require_own_frames(self) -> None:
        if not self.has_own_frames:
            raise QuenchError(
                f"the snapshots and views of {self.directory} hold means, and only its states "
                "hold each member; take a state, or run with output.members = true"
            )

    @property
    def snapshots(self) -> Series:
        self.require_own_frames()
        return self._series_in(self.directory / "snapshots")

    @property
    def views(self) -> Mapping[str, Series]:
        self.require_own_frames()
        found = map(self._series_in, sorted(self.directory.glob("views/*/")))
        return _Named("view", {series.folder.name: series for series in found if series})

    def _series_in(self, folder: Path) -> Series:
        return Series(folder, components=self.components, ensemble=self.ensemble)

    @property
    def states(self) -> Mapping[int, xr.Dataset]:
        """The whole state at the end of each stage. Stages count from 1."""
        return _States(self)

    def state(self, stage: int | None = None) -> xr.Dataset:
        """One of the states; the last, unless a stage is given."""
        if stage is None and not (stage := max(self.states, default=0)):
            raise QuenchError(f"{self.directory} has no state file")
        return self.states[stage]

    def modes(self, stage: int | None = None) -> xr.Dataset:
        """The Bogoliubov modes of a stage, by default the last of that kind, with their state."""
        stage = self.mode_stage(stage)
        if self.ensemble:
            raise QuenchError(
                f"{self.directory} is an ensemble, which keeps its modes' frequencies but not "
                "their fields; take mode_table() or `quench-post modes`, or run a member by itself"
            )
        table = self.mode_table(stage)
        modes = open_modes(self.directory / f"modes_{stage}.h5", table, self.components)
        return modes.assign_attrs(growth_max=largest_growth(self.diagnostics, stage))

    def mode_table(self, stage: int | None = None) -> pd.DataFrame:
        """modes_N.csv by mode; of an ensemble, the frequencies by scanned parameters and mode."""
        stage = self.mode_stage(stage)
        if ensemble := self.ensemble:
            return scanned_mode_table(self.diagnostics, stage, ensemble.varying)
        path = self.directory / f"modes_{stage}.csv"
        if not path.exists():
            cause = "it is gone" if self.status == "finished" else f"stage {stage} has not finished"
            raise QuenchError(f"cannot read {path}: {cause}")
        return read_mode_table(path)

    def mode_stage(self, stage: int | None = None) -> int:
        """The last stage of the kind "modes", or the given stage if it is of that kind."""
        if not (known := mode_stages(self.stages)):
            raise QuenchError(f'{self.directory} has no stage with kind = "modes"')
        if stage is not None and stage not in known:
            raise UnknownNameError("modes stage", stage, known)
        return known[-1] if stage is None else stage

    def series(self) -> Iterator[tuple[str, Series]]:
        """Yields the series that have frames, each with its folder: "snapshots", "views/mid"."""
        if not self.has_own_frames:
            return
        if snapshots := self.snapshots:
            yield "snapshots", snapshots
        for name, view in self.views.items():
            yield f"views/{name}", view

    @property
    def stages(self) -> Mapping[int, Stage]:
        """setup.json: the times, grid and constants of each stage, begun or not."""
        if not self.has_setup:
            raise QuenchError(f"{self.directory} has no setup.json, which this needs")
        stages = _stages_in(self._setup, version_of(self._setup))
        if (ensemble := self.ensemble) is None:
            return stages
        combination = ensemble.first(COMBINATION)
        return _Named("stage", {n: ensemble.stage_for(combination, n, stages[n]) for n in stages})

    @property
    def problem(self) -> str:
        """The section of the deck that states the equation: "gpe", "heat" or "equations"."""
        return _problem_of(self, version_of(self.directory / "deck.toml"))[0]

    @property
    def components(self) -> int:
        """The number of a condensate's components, or 0 for any other run."""
        if self.has_setup:
            return len(self.stages[1].mass)
        return _problem_of(self, version_of(self.directory / "deck.toml"))[1]

    @property
    def hbar(self) -> float:
        return self.stages[1].hbar if self.has_setup else 1

    @property
    def has_vacuum_noise(self) -> bool:
        if not self.has_setup:
            return False
        with reading(self._setup):
            return bool(json.loads(self._setup.read_bytes()).get("vacuum_noise"))

    @property
    def has_setup(self) -> bool:
        """Whether the run has the setup.json that `stages` needs. Some of format 1 do not."""
        return self._setup.exists()

    @property
    def _setup(self) -> Path:
        return self.directory / "setup.json"

    @property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json, or {} while the run is live or if it was killed."""
        path = self.directory / "summary.json"
        if not path.exists():
            return {}
        with reading(path):
            summary = dict(json.loads(path.read_bytes()))
            require_known_format(path, summary["format"])
        return summary

    @property
    def status(self) -> str:
        """One of "finished", "stopped" and "failed"; or "unfinished" if there is no summary."""
        return str(self.summary.get("status", "unfinished"))

    @property
    def deck_text(self) -> str:
        return self._text("deck.toml")

    @property
    def deck(self) -> dict[str, Any]:
        with reading(self.directory / "deck.toml"):
            return tomllib.loads(self.deck_text)

    @property
    def title(self) -> str:
        """The deck's title, and what is selected of an ensemble."""
        title, ensemble = self.deck.get("title") or self.directory.resolve().name, self.ensemble
        return f"{title}, {ensemble.label}" if ensemble and ensemble.label else str(title)

    @property
    def log(self) -> str:
        return self._text("log.txt") if (self.directory / "log.txt").exists() else ""

    @property
    def warnings(self) -> list[str]:
        """The warnings in the summary and in the log. A live run has them only in its log."""
        logged = re.findall(r"^warning: (.*)", self.log, re.MULTILINE)
        return list(dict.fromkeys([*map(str, self.summary.get("warnings", [])), *logged]))

    def _text(self, name: str) -> str:
        with reading(self.directory / name):
            return (self.directory / name).read_text(encoding="utf-8-sig", errors="replace")


def require_series(run: Run) -> dict[str, Series]:
    """The series that have frames, by their folder. Raises QuenchError if there is none."""
    run.require_own_frames()
    if not (found := dict(run.series())):
        raise QuenchError(f"{run.directory} has no snapshots or views")
    return found


# Every frame asks for the stages and the problem, so they are cached by their file's version.
@lru_cache(maxsize=16)
def _stages_in(path: Path, version: tuple[int, ...]) -> Mapping[int, Stage]:
    return _Named("stage", read_stages(path))


@lru_cache(maxsize=16)
def _ensemble_in(path: Path, version: tuple[int, ...]) -> Ensemble | None:
    return read_ensemble(path)


@lru_cache(maxsize=16)
def _problem_of(run: Run, version: tuple[int, ...]) -> tuple[str, int]:
    """The problem that the run's deck states, and its number of components."""
    deck = run.deck
    if "gpe" not in deck:
        return next((name for name in ("heat", "equations") if name in deck), ""), 0
    count = deck["gpe"].get("components")
    return "gpe", count if isinstance(count, int) else 1


def load(directory: str | os.PathLike[str]) -> Run:
    """Opens a run, finished or not. Nothing is read until it is used."""
    path = Path(directory)
    if not path.is_dir():
        cause = "is a file, not a run directory" if path.exists() else "does not exist"
        raise QuenchError(f"{path} {cause}")
    if not (path / "diagnostics.csv").is_file():
        raise QuenchError(f"{path} has no diagnostics.csv: it is not a run, or one yet to begin")
    return Run(path)
