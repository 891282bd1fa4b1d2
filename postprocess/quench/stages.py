"""setup.json: each stage's times, grid and constants, with the deck's formulas worked out."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from quench.axes import CARTESIAN
from quench.errors import reading
from quench.formats import require_known_format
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
    geometry: str = CARTESIAN
    graded: tuple[tuple[float, ...] | None, ...] = ()  # each graded axis's faces, if there is one
    cutoff: float | None = None  # the largest wavenumber of a projected GPE

    @property
    def end(self) -> float:
        return self.start + self.duration

    @property
    def sides(self) -> Array:
        return np.subtract(self.upper, self.lower)

    @property
    def spacing(self) -> Array:
        """The mean width of the cells along each axis."""
        return np.asarray(self.sides / self.points)

    @property
    def faces(self) -> tuple[Array, ...]:
        """The faces of the cells along each axis."""
        graded = self.graded or (None,) * len(self.points)
        axes = zip(graded, self.lower, self.upper, self.points, strict=True)
        return tuple(
            np.array(own) if own else np.linspace(lower, upper, count + 1)
            for own, lower, upper, count in axes
        )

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
            faces = [tuple(map(float, along)) for along in setup.get("faces", [])]
            stages = {n: _stage_from(entry, faces) for n, entry in enumerate(setup["stages"], 1)}
        except (TypeError, IndexError) as error:
            raise ValueError("it is not a list of stages") from error
        if not stages:
            raise ValueError("it lists no stage")
    return stages


def _stage_from(entry: dict[str, Any], faces: list[tuple[float, ...]]) -> Stage:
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
        str(entry.get("geometry", CARTESIAN)),
        tuple(None if place is None else faces[place] for place in entry.get("graded", ())),
        entry.get("cutoff"),
    )
