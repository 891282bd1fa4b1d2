"""A careless deck is either stopped or right, and is not stopped if it would have been right."""

import os
from dataclasses import replace

import numpy as np
import pytest

import plain_reader
from careless_decks import careless_deck

QUICK_SEEDS = 14
ALL_SEEDS = int(os.environ.get("QUENCH_SEEDS", 105))
WIDER = 3
# These decks once ended over 5% off.
HARD_SEEDS = {
    349: "shortest waves",
    744: "a jump of the potential",
    786: "a jump",
    988: "kink",
    1332: "its lag",
}
# This one misses the bound narrowly, for the reason that docs/trust.md gives.
KNOWN_MISSES = {683: "stopped, but only 0.07% off"}


def marks_of(seed):
    marks = [pytest.mark.long] * (seed >= QUICK_SEEDS)
    if seed in KNOWN_MISSES:
        marks.append(pytest.mark.xfail(reason=KNOWN_MISSES[seed], strict=True))
    return marks


def run(work, deck, *options):
    """The program's result, and the densities or fields at the end if it got there."""
    work.deck.write_text(deck.text)
    result = work.call(work.deck, "--device", "cpu", "--output", "out", "--overwrite", *options)
    if result.returncode != 0:
        return result, None
    out = plain_reader.load(work.path / "out")
    state = out.state(len(out.summary["stages"]))
    power = 2 if deck.is_condensate else 1
    return result, np.array([np.abs(state[name]).ravel() ** power for name in deck.fields])


def converged(work, deck):
    """The answer at the deck's own points, from a finer grid, a wider box and shorter steps."""
    finer = 3 if deck.points > 100 else 9
    fine = deck.refined(finer, WIDER)
    result, values = run(work, fine, "--set", "checks=false")
    assert result.returncode == 0, result.stderr
    margin = (fine.points - finer * deck.points) // 2
    return values[:, margin + finer // 2 :: finer][:, : deck.points]


def error(values, expected):
    return np.linalg.norm(values - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize(
    "seed",
    [pytest.param(i, marks=marks_of(i)) for i in sorted({*range(ALL_SEEDS), *KNOWN_MISSES})],
)
def test_a_careless_deck_is_right_or_stopped(work, seed):
    deck = careless_deck(seed)
    result, values = run(work, deck)
    if values is not None:
        assert error(values, converged(work, deck)) < 0.05, deck.text
        return
    assert result.returncode in (2, 3)
    assert "checks." in result.stderr, result.stderr
    _, unchecked = run(work, deck, "--set", "checks=false")
    if unchecked is not None:
        assert error(unchecked, converged(work, deck)) > 1e-3, deck.text + result.stderr


@pytest.mark.parametrize("seed", HARD_SEEDS)
def test_a_deck_that_is_barely_wrong_is_stopped_for_its_cause(work, seed):
    result, _ = run(work, careless_deck(seed))
    assert result.returncode == 3
    assert HARD_SEEDS[seed] in result.stderr


def test_a_wall_on_the_faces_of_cells_passes_and_is_right(work):
    """The wall of seed 744 ends 0.42 cells from a face, and this one on it."""
    careless = careless_deck(744)
    edge = 14 * 2 * careless.half_box / careless.points
    deck = replace(careless, body=careless.body.replace("< 1.6", f"< {edge}"))
    result, values = run(work, deck)
    assert result.returncode == 0, result.stderr
    assert error(values, converged(work, deck)) < 0.02
