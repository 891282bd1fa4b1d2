"""The members of an ensemble, and the part of them that a user has selected.

Members and combinations are numbered from 1. Combinations take the scanned parameters in the deck's
order, the last fastest, and the members of one combination follow one another.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
import xarray as xr

from quench.errors import QuenchError, reading, require_known
from quench.stages import Stage

MEMBER = "member"  # as a dimension, it counts from 1 within each combination
MEMBER_NUMBER = "member_number"  # counts through the whole run, as files and messages do
COMBINATION = "combination"
MAX_LISTED_VALUES = 12


@dataclass(frozen=True)
class Selection:
    places: tuple[tuple[str, int], ...] = ()  # the index along each dimension that is fixed
    averaged: bool = False  # frames show the mean over their members


@dataclass(frozen=True)
class Ensemble:
    count: int  # the members of each combination
    scan: Mapping[str, tuple[float, ...]]
    frames_hold_members: bool
    constants: Sequence[Mapping[str, Sequence[Any]]] = ()  # by stage, name and combination
    selection: Selection = field(default_factory=Selection)

    @property
    def sizes(self) -> dict[str, int]:
        """The length of each dimension, whatever is selected."""
        return {name: len(values) for name, values in self.scan.items()} | {MEMBER: self.count}

    @property
    def size(self) -> int:
        """The number of all members."""
        return math.prod(self.sizes.values())

    @property
    def places(self) -> dict[str, int]:
        return dict(self.selection.places)

    @property
    def fixed(self) -> dict[str, float]:
        """The scanned parameters that are selected, with their values."""
        places = self.places
        return {name: values[places[name]] for name, values in self.scan.items() if name in places}

    @property
    def varying(self) -> list[str]:
        """The scanned parameters that still take several values."""
        places = self.places
        return [n for n, values in self.scan.items() if n not in places and len(values) > 1]

    @property
    def member(self) -> int | None:
        """The number of the member that is selected, if one is."""
        return self.first(MEMBER) if MEMBER in self.places else None

    @property
    def frames_hold_means(self) -> bool:
        """Whether snapshots and views hold means over several members."""
        return self.count > 1 and not self.frames_hold_members

    def first(self, what: str) -> int:
        """The number of the first MEMBER, or the first COMBINATION, that is selected."""
        places = [self.places.get(name, 0) for name in self.sizes]
        index = int(np.ravel_multi_index(places, tuple(self.sizes.values())))
        return 1 + (index if what == MEMBER else index // self.count)

    def coordinates(self, with_members: bool) -> dict[str, xr.Variable]:
        """The labels of data for all combinations, or for all members."""
        found = {name: xr.Variable(name, np.array(values)) for name, values in self.scan.items()}
        numbers = np.arange(self.size).reshape(tuple(self.sizes.values()))
        if self.scan:
            found[COMBINATION] = xr.Variable(list(self.scan), numbers[..., 0] // self.count + 1)
        if with_members:
            found[MEMBER] = xr.Variable(MEMBER, np.arange(1, self.count + 1))
            found[MEMBER_NUMBER] = xr.Variable(list(self.sizes), numbers + 1)
        return found

    def selected_from(self, data: xr.Dataset) -> xr.Dataset:
        return data.isel({name: at for name, at in self.places.items() if name in data.dims})

    def values_of(self, member: int) -> dict[str, float]:
        """The scanned parameters of a member."""
        places = self._places_of(member)
        return {name: values[places[name]] for name, values in self.scan.items()}

    def select(self, member: int | None, values: Mapping[str, float]) -> Self:
        """Narrows the selection. A dimension that leaves no choice is fixed too."""
        require_known("scanned parameter", values, self.scan)
        wanted = [(name, self._place_of(name, value)) for name, value in values.items()]
        wanted += self._places_of(member).items() if member is not None else []
        places = {name: 0 for name, own in self.scan.items() if len(own) == 1} | self.places
        for name, place in wanted:
            if places.setdefault(name, place) != place:
                raise QuenchError(f"that selects two different values of {name}")
        if self.count == 1 and all(name in places for name in self.scan):
            places[MEMBER] = 0
        return replace(self, selection=replace(self.selection, places=tuple(places.items())))

    def require_one_combination(self) -> None:
        if varying := self.varying:
            example = " ".join(f"--where {name}={self.scan[name][0]:g}" for name in varying)
            raise QuenchError(
                f"this needs one value of {' and of '.join(varying)}; "
                f"select it, as with {example}, or select a --member"
            )

    @property
    def label(self) -> str:
        """The selection in words, for a heading."""
        parts = [describe(self.fixed)]
        if self.member is not None:
            parts.append(f"member {self.member}")
        elif self.selection.averaged:
            parts.append("mean of the members")
        return ", ".join(filter(None, parts))

    @property
    def tag(self) -> str:
        """The selection as part of a file's name."""
        if self.member is not None:
            return f"member{self.member}"
        fixed = self.fixed.items()
        return "_".join(f"{name}={value:.9g}" for name, value in fixed if len(self.scan[name]) > 1)

    def stage_for(self, combination: int, number: int, stage: Stage) -> Stage:
        """The stage of that number, with the constants that it has in that combination."""
        differing = self.constants[number - 1] if self.constants else {}
        own = {name: values[combination - 1] for name, values in differing.items()}
        return replace(
            stage,
            hbar=own.get("hbar", stage.hbar),
            mass=tuple(own.get("mass", stage.mass)),
            cutoff=own.get("cutoff", stage.cutoff),
        )

    def _places_of(self, member: int) -> dict[str, int]:
        if not isinstance(member, Integral) or not 1 <= int(member) <= self.size:
            raise QuenchError(f"there is no member {member}; they count from 1 to {self.size}")
        places = np.unravel_index(int(member) - 1, tuple(self.sizes.values()))
        return dict(zip(self.sizes, map(int, places), strict=True))

    def _place_of(self, name: str, value: float) -> int:
        values = np.array(self.scan[name])
        place = int(np.abs(values - value).argmin())
        # Six digits are enough, as messages and headings show no more.
        tolerance = 1e-5 * abs(values[place]) + 1e-14 * np.abs(values).max()
        if not abs(values[place] - value) <= tolerance:
            raise QuenchError(f"{name} is never {value:g}; it takes {listed(self.scan[name])}")
        return place


def describe(values: Mapping[str, float]) -> str:
    return ", ".join(f"{name} = {value:g}" for name, value in values.items())


def listed(values: Sequence[float]) -> str:
    if len(values) > MAX_LISTED_VALUES:
        return f"the {len(values)} values {values[0]:g}, {values[1]:g}, ..., {values[-1]:g}"
    return ", ".join(f"{value:g}" for value in values)


def read_ensemble(path: Path) -> Ensemble | None:
    """The ensemble of a setup.json, if it has one."""
    with reading(path):
        try:
            if (entry := json.loads(path.read_bytes()).get("ensemble")) is None:
                return None
            scan = {own["name"]: tuple(map(float, own["values"])) for own in entry.get("scan", [])}
            holds_members = bool(entry["frames_hold_members"])
            return Ensemble(int(entry["count"]), scan, holds_members, entry.get("constants") or ())
        except (TypeError, AttributeError) as error:
            raise ValueError("its ensemble is not a count and a scan") from error
