"""Convergence studies, on problems whose errors are known."""

import tomllib

import numpy as np
import pytest
from made_ensembles import make_ensemble

import quench
from harness import PLATE, PROGRAM, SPREAD
from quench import variations
from quench.convergence import final_values

TRAP = {
    "parameters": {"L": 3, "n": 24},
    "grid": {"points": ["n"], "x": ["-L", "L"]},
    "gpe": {"potential": "x^2/2"},
    "checks": False,
    "stage": [{"kind": "ground_state", "tolerance": "1e-6"}],
}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("QUENCH", str(PROGRAM))


def test_the_changes_of_a_decaying_mode_are_the_exact_ones():
    def amplitude(cells, steps):
        return (1 - 0.05 / steps * (2 * cells * np.sin(np.pi / 2 / cells)) ** 2) ** steps

    changes = {
        "grid": {"points": [16, 1], "x": [0, 1], "y": [0, 1]},
        "stage.1": {"duration": 0.05, "method": "euler", "dt": "a/1000"},
        "output.integrals.mode": "2*T*cos(pi*x)",
    }
    study = quench.converge(tomllib.loads(PLATE), changes)
    row = study.table.loc[1, "mode"]
    assert row["value"] == pytest.approx(amplitude(16, 50), rel=1e-10)
    assert row["step"] == pytest.approx(amplitude(16, 100) - amplitude(16, 50), rel=1e-7)
    assert row["grid"] == pytest.approx(amplitude(32, 200) - amplitude(16, 50), rel=1e-7)
    assert study.runs["grid"].stages[1].points == (32, 1)
    assert study.notes["box"] == "does not apply: the faces of a heat problem are physical"


def test_a_wider_box_finds_the_error_of_a_tight_one():
    row = quench.converge(TRAP).table.loc[1, "energy"]
    assert row["box"] == pytest.approx(0.5 - row["value"], rel=1e-3)
    assert abs(row["step"]) < 1e-9 < abs(row["grid"]) < abs(row["box"]) / 10


def test_a_divided_or_capped_step_is_halved_too():
    stages = [{"duration": 1, "dt": 1}, {"duration": 0.1, "max_dt": 0.005}, {"duration": 0}]
    deck = tomllib.loads(SPREAD) | {"stage": stages}
    run = quench.simulate(deck)
    halved = quench.simulate(deck, variations.shorter_steps(deck, run).changes)
    before, after = ([stage["steps"] for stage in r.summary["stages"]] for r in (run, halved))
    assert before[0] > 2
    assert all(new >= 2 * old for old, new in zip(before, after, strict=True))


def test_graded_axes_and_the_grids_of_stages_keep_their_faces():
    deck = tomllib.loads(PLATE)
    radius = {"faces": [0, "a/2", 1], "cells": [2, "3*a"], "growth": [1, 2]}
    deck["grid"] = {"geometry": "cylindrical", "x": radius, "y": [0, 1], "points": [5, 4]}
    deck["stage"] += [{"duration": 0.01, "grid": {"points": [5, 8]}}, {"duration": 0.01}]
    runs = quench.converge(deck, widen=["x", "y_min"]).runs
    for stage in (1, 2, 3):
        (x, y), fine, wide = (runs[name].stages[stage].faces for name in ("base", "grid", "box"))
        for old, new in zip((x, y), fine, strict=True):
            np.testing.assert_allclose(np.diff(new), np.repeat(np.diff(old) / 2, 2))
        np.testing.assert_allclose(wide[0], [*x, 1 + 2 / 7])
        np.testing.assert_allclose(wide[1], np.linspace(-0.25, 1, (len(y) - 1) * 5 // 4 + 1))


@pytest.mark.parametrize(
    ("changes", "about"),
    [
        ({"initial.u": "cos(x)"}, "along x and y the state fills the box"),
        ({"boundary.x": "periodic", "boundary.y": "closed"}, "period; along y the walls are"),
        ({"initial.u": "1 + exp(-2*(x - pi)^2)"}, "the faces x; along y the state fills"),
    ],
)
def test_only_a_box_that_stands_for_open_space_is_widened(changes, about):
    run = quench.simulate(tomllib.loads(SPREAD), changes | {"grid.points": [32, 4]})
    variation = variations.wider_box(run.deck, run)
    assert about in variation.about
    assert bool(variation.changes) == ("the faces" in about)


def test_the_command_reports_noise_and_a_variation_that_is_refused(heat, post):
    quench.write_arrays("k.h5", {"a": np.ones((12, 16))}, axes="yx")
    changes = ["parameters.a={file='k.h5'}", "heat.conductivity=a", "initial.T=1 + noise()"]
    words = [word for change in changes for word in ("--set", change)]
    lines = post("converge", heat.deck, *words, "-o", "study").out.splitlines()
    assert lines[0].split() == ["stage", "column", "value", "step", "seed"]
    assert any(
        line.startswith("grid: ") and "no result" in line and "k.h5" in line for line in lines
    )
    mean = next(line.split() for line in lines if "T_mean" in line)
    assert abs(float(mean[3])) < 1e-12 < 1e-4 < abs(float(mean[4]))
    assert "earlier run" in post("converge", heat.deck, "-o", "study", status=2).err


def test_a_scan_shows_each_column_where_it_moves_most(tmp_path):
    run = make_ensemble(tmp_path, [], np.zeros(4), scan={"g": [1, 2]})
    (tmp_path / "diagnostics.csv").write_text(
        "stage,step,t,g,members,a,a_error,b,b_error,c,c_error\n"
        "1,0,0,1,2,9,9,9,9,,\n1,0,0,2,2,9,9,9,9,,\n"
        "1,5,1,1,2,10,0.1,20,0.2,,\n1,5,1,2,2,30,0.3,40,0.4,,\n"
    )
    table = final_values(run)
    assert table["value"].to_dict() == {
        (1, 1, "a"): 10,
        (1, 1, "b"): 20,
        (1, 2, "a"): 30,
        (1, 2, "b"): 40,
    }
    study = quench.Convergence(table.assign(step=[1, -3, 2, 1]), {}, {"base": run, "step": run})
    assert [line.split() for line in str(study).splitlines()[:4]] == [
        ["stage", "g", "column", "value", "error", "step"],
        ["1", "2.0", "a", "30", "3.0e-01", "+2.0e+00"],
        ["1", "1.0", "b", "20", "2.0e-01", "-3.0e+00"],
        [],
    ]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["missing.toml"], "missing.toml"),
        (["deck.toml", "--widen", "w"], "cannot widen 'w'"),
        (["deck.toml", "--set", "gpe"], "KEY=VALUE"),
        (["deck.toml", "--set", "stage=1"], "deck.toml: stage"),
    ],
)
def test_a_bad_request_leaves_nothing(heat, post, words, message):
    assert message in post("converge", *words, status=2).err
    assert list(heat.path.iterdir()) == [heat.deck]
