"""setup.json: each stage's times, grid and constants, with the deck's formulas worked out."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from quench.errors import reading, require_known_format
from quench.lazy import Array


@dataclass(frozen=True)
class Stage:
    """One stage of a run. Its tuples go x first, but `mass` has an entry for each component."""

    kind: str
    start: float
    duration: float
    points: tuple[int, ...]
    lower: tuple[float, ...]
    upper: tuple[float, ...]
    periodic: tuple[bool, ...]
    hbar: float = 1
    mass: tuple[float, ...] = ()  # empty unless the problem is a GPE

    @property
    def end(self) -> float:
        return self.start + self.duration

    @property
    def sides(self) -> Array:
        return np.subtract(self.upper, self.lower)

    @property
    def spacing(self) -> Array:
        return np.asarray(self.sides / self.points)

    @property
    def periods(self) -> Array:
        """The length of each periodic axis, and 0 for the others."""
        return np.where(self.periodic, self.sides, 0)


def read_stages(path: Path) -> dict[int, Stage]:
    """The stages of a setup.json by their number, from 1."""
    with reading(path):
        try:
            setup = json.loads(path.read_bytes())
            require_known_format(path, setup["format"])
            stages = dict(enumerate(map(_stage_from, setup["stages"]), start=1))
        except TypeError as error:
            raise ValueError("it is not a list of stages") from error
        if not stages:
            raise ValueError("it lists no stage")
    return stages


def _stage_from(entry: dict[str, Any]) -> Stage:
    axes = zip(entry["points"], entry["lower"], entry["upper"], entry["periodic"], strict=True)
    points, lower, upper, periodic = zip(*axes, strict=True)
    return Stage(
        str(entry["kind"]),
        float(entry["start"]),
        float(entry["duration"]),
        points,
        lower,
        upper,
        periodic,
        float(entry.get("hbar", 1)),
        tuple(entry.get("mass", ())),
    )
