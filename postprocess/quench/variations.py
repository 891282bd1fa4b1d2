"""The changes to a deck that a convergence study makes. Each follows from the deck's own run."""

import math
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr

from quench.axes import AXES, CARTESIAN
from quench.decks import Deck
from quench.errors import QuenchError
from quench.lazy import Array
from quench.run import Run
from quench.stages import Stage

TIGHTER = 10  # dividing the tolerance by this about halves a step of second order
# The default tolerances in double and single precision. A steady state has a ground state's.
TOLERANCES = {"evolve": (1e-6, 1e-5), "ground_state": (1e-8, 1e-5), "modes": (1e-6, 1e-3)}
SIDES = ("min", "max")
FACES = tuple(f"{axis}_{side}" for axis in AXES for side in SIDES)
RANDOM_CALL = re.compile(r"\b(noise|uniform|white_noise|vacuum_noise)\s*\(")


@dataclass
class Variation:
    name: str
    about: str  # what it changes, or why it does not apply
    changes: dict[str, Any] = field(default_factory=dict)  # for `set`; empty if it does not apply
    incomparable: list[str] = field(default_factory=list)  # columns whose meaning it changes


def shorter_steps(deck: Deck, run: Run) -> Variation:
    """Halves the steps that the run took, since a `dt` or a `tolerance` may not have set them."""
    changes: dict[str, Any] = {}
    kinds: dict[str, None] = {}
    for number, (stage, done) in enumerate(zip(deck["stage"], run.summary["stages"], strict=True)):
        key = f"stage.{number + 1}"
        is_solve = done["kind"] != "evolve"
        if not is_solve:
            if not done["duration"] or not done["steps"]:
                continue
            half = done["duration"] / done["steps"] / 2
            changes[f"{key}.dt" if "dt" in stage else f"{key}.max_dt"] = half
            kinds["half the step"] = None
        if "dt" not in stage and not _is_euler(stage):
            is_single = str(deck.get("precision")).lower() == "single"
            default = TOLERANCES.get(done["kind"], TOLERANCES["ground_state"])[is_single]
            changes[f"{key}.tolerance"] = f"({stage.get('tolerance', default)}) / {TIGHTER}"
            kinds["a tenth of the tolerance"] = None
    return Variation("step", " and ".join(kinds) or "no stage takes a step", changes)


def _is_euler(stage: dict[str, Any]) -> bool:
    return str(stage.get("method")).lower() == "euler"


def finer_grid(deck: Deck, run: Run) -> Variation:
    """Halves every cell. An axis of one point stands for none, and stays."""
    axes = _extended_axes(run)
    if not axes:
        return Variation("grid", "the grid has a single point")

    def refined(axis: int, faces: Array) -> Array:
        if axis not in axes:
            return faces
        return np.insert(faces, range(1, len(faces)), (faces[:-1] + faces[1:]) / 2)

    changes = _new_grids(deck, run, refined)
    about = f"twice the points along {_listed([AXES[axis] for axis in axes])}"
    stages = enumerate(deck["stage"], 1)
    if euler := {n: stage["dt"] for n, stage in stages if _is_euler(stage) and "dt" in stage}:
        changes |= {f"stage.{n}.dt": f"({dt}) / 4" for n, dt in euler.items()}
        about += ", and a quarter of Euler's dt to keep it stable"
    return Variation("grid", about, changes)


def wider_box(deck: Deck, run: Run, chosen: Collection[str] = ()) -> Variation:
    """Adds cells beyond the faces that stand for open space, or beyond those that are chosen."""
    if chosen:
        faces, reasons = _faces_named(chosen, run), []
    elif run.problem == "heat":
        return Variation("box", "the faces of a heat problem are physical")
    else:
        why = {AXES[axis]: _why_physical(deck, run, AXES[axis]) for axis in _extended_axes(run)}
        faces = [f"{axis}_{side}" for axis in why if not why[axis] for side in SIDES]
        reasons = [
            f"along {_listed([axis for axis in why if why[axis] == reason])} {reason}"
            for reason in dict.fromkeys(filter(None, why.values()))
        ]
    if not faces:
        return Variation("box", "; ".join(reasons) or "the grid has a single point")

    def widened(axis: int, old: Array) -> Array:
        """Adds cells beyond the old ones, which stay so that the grid's error does not change."""
        parts = [old]
        for side, (end, inner) in zip(SIDES, (old[:2], old[:-3:-1]), strict=True):
            if f"{AXES[axis]}_{side}" in faces:
                quarter = (old[-1] - old[0]) / 4 / abs(end - inner)
                count = min(math.ceil(quarter - 1e-9), len(old) - 1)
                parts.append(
                    end + (end - inner) * max(quarter / count, 1) * np.arange(1, count + 1)
                )
        return np.sort(np.concatenate(parts))

    moved = [face[0] if {f"{face[0]}_{s}" for s in SIDES} <= {*faces} else face for face in faces]
    about = f"a quarter of the box more beyond the faces {_listed(list(dict.fromkeys(moved)))}"
    fields = ["T"] if run.problem == "heat" else deck.get("equations", {})
    means = [f"{name}_mean" for name in fields]
    return Variation("box", "; ".join([about, *reasons]), _new_grids(deck, run, widened), means)


def _faces_named(names: Collection[str], run: Run) -> list[str]:
    known = FACES[: 2 * len(run.stages[1].points)]
    for name in names:
        if not any(name in (face, face[0]) for face in known):
            raise QuenchError(f"the box has no face {name!r} to widen")
    if run.stages[1].geometry != CARTESIAN and run.stages[1].lower[0] == 0:
        known = known[1:]  # A radius that begins at 0 has no face there.
    return [face for face in known if face in names or face[0] in names]


def _why_physical(deck: Deck, run: Run, axis: str) -> str:
    """Why the length of the axis belongs to the problem, or "" if the box is only a container."""
    if not all(stage.periodic[AXES.index(axis)] for stage in run.stages.values()):
        return "the walls are physical"
    tables = (holder.get("boundary", {}) for holder in (deck, *deck["stage"]))
    if any(key.partition("_")[0] == axis for table in tables for key in table):
        return "the deck itself sets the period"
    frames = run.snapshots
    if not any(_is_clear_of_faces(frames[index], axis, run) for index in (0, -1)):
        return "the state fills the box"
    return ""


def _is_clear_of_faces(frame: xr.Dataset, axis: str, run: Run) -> bool:
    """Whether a cloud has died away at the faces, or the fields are level in the outer eighths."""
    if run.problem == "gpe":
        density = frame["density"].load()
        return bool(density.isel({axis: [0, -1]}).max() < 0.1 * density.max())
    depth = max(frame.sizes[axis] // 8, 2)
    outer = np.arange(-depth, depth) % frame.sizes[axis]
    is_clear = []
    for name in run.deck["equations"]:
        values = np.moveaxis(frame[name].values, frame[name].dims.index(axis), 0)
        departure = np.abs(values - values[0])
        if departure.max() > 1e-9 * np.abs(values).max():
            is_clear.append(departure[outer].max() < 0.05 * departure.max())
    return bool(is_clear) and all(is_clear)


def another_seed(deck: Deck) -> Variation:
    about = "other random numbers, for comparison"
    return Variation("seed", about, {"seed": f"({deck.get('seed', 1)}) + 1"})


def is_random(deck: Deck) -> bool:
    formulas = _texts_in({name: value for name, value in deck.items() if name != "title"})
    return bool(deck.get("gpe", {}).get("temperature")) or any(map(RANDOM_CALL.search, formulas))


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)


def _extended_axes(run: Run) -> list[int]:
    most = np.max([stage.points for stage in run.stages.values()], axis=0)
    return [axis for axis, count in enumerate(most) if count > 1]


def _new_grids(deck: Deck, run: Run, change: Callable[[int, Array], Array]) -> dict[str, Any]:
    """Every grid of the deck, with each axis's faces changed. setup.json has their numbers."""

    def table_for(stage: Stage) -> dict[str, Any]:
        grid: dict[str, Any] = {"geometry": stage.geometry, "points": []}
        for axis, old in enumerate(stage.faces):
            faces = change(axis, old)
            cells = len(faces) - 1
            grid["points"].append(cells)
            is_graded = stage.graded and stage.graded[axis]
            graded = {"faces": faces.tolist(), "cells": [1] * cells} if is_graded else None
            grid[AXES[axis]] = graded or [faces[0], faces[-1]]
        return grid

    own = (n for n, stage in enumerate(deck["stage"], 1) if "grid" in stage)
    return {"grid": table_for(run.stages[1])} | {
        f"stage.{n}.grid": table_for(run.stages[n]) for n in own
    }


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
