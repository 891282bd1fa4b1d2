"""A careless deck is either stopped or right, and is not stopped if it would have been right."""

import os

import numpy as np
import pytest

import plain_reader
from careless_decks import careless_deck

QUICK_SEEDS = 14
ALL_SEEDS = int(os.environ.get("QUENCH_SEEDS", 105))
WIDER = 3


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
    [pytest.param(i, marks=[pytest.mark.long] * (i >= QUICK_SEEDS)) for i in range(ALL_SEEDS)],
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
