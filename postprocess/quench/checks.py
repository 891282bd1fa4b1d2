"""What a run's checks measured, from summary.json, and which of them its deck turned off."""

import re
from dataclasses import dataclass
from typing import Any

from quench.run import Run

NAMES = ("sampling", "edge", "spectral_tail", "drift")
HEAT_CHECKS = ("sampling",)  # the other checks do not apply to finite volumes


@dataclass(frozen=True)
class Measurement:
    worst: float
    threshold: float

    @property
    def failed(self) -> bool:
        return self.worst > self.threshold


@dataclass(frozen=True)
class StageChecks:
    """The checks of one stage. A check is both measured and off if a later job turned it off."""

    kind: str
    measured: dict[str, Measurement]
    off: frozenset[str]


def checks_of(run: Run) -> dict[int, StageChecks]:
    """The checks of each stage that has begun, by its number from 1."""
    deck = run.deck
    everywhere = _turned_off(deck.get("checks"), frozenset())
    own = {n: stage.get("checks") for n, stage in enumerate(deck.get("stage", []), start=1)}
    return {
        n: StageChecks(stage["kind"], _measured(stage), _turned_off(own.get(n), everywhere))
        for n, stage in enumerate(run.summary.get("stages", []), start=1)
    }


def stopping_check(summary: dict[str, Any]) -> str | None:
    """The check that ended the run, if one did.

    The message tells, because a check that refuses a new grid leaves no value in the summary.
    """
    pattern = rf"checks\.({'|'.join(NAMES)}) = false turns the check off\)$"
    found = re.search(pattern, str(summary.get("error", "")))
    return found[1] if found else None


def _measured(stage: dict[str, Any]) -> dict[str, Measurement]:
    worst, thresholds = stage.get("checks", {}), stage.get("thresholds", {})
    return {
        name: Measurement(worst[name], thresholds[name])
        for name in NAMES
        if name in worst and name in thresholds
    }


def _turned_off(setting: object, inherited: frozenset[str]) -> frozenset[str]:
    """The checks that are off after a deck's, or a stage's, key `checks`."""
    if isinstance(setting, bool):
        return frozenset(() if setting else NAMES)
    if not isinstance(setting, dict):
        return inherited
    return frozenset(name for name in NAMES if setting.get(name, name not in inherited) is False)
