"""quench.simulate: decks from Python, their arrays, and how a run ends."""

import os
import pickle
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import quench
from harness import PLATE, PROGRAM, ROOT, SPREAD, Workspace, final
from quench import program
from quench.decks import make_deck, write_deck

X, Y = (np.arange(16) + 0.5) / 16, (np.arange(12) + 0.5) / 12
AWKWARD = ['a"b', "'''", '"""\n[gpe]\ng = 1', "1e3", "true", "\\n\\", "\0\t\x1b\x7f", "ψ\r\n", ""]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("QUENCH", str(PROGRAM))


def plate(**sections):
    return tomllib.loads(PLATE) | sections


def test_a_path_with_changes_gives_what_the_program_gives(tmp_path):
    (tmp_path / "decks").mkdir()
    (tmp_path / "decks/k.csv").write_text("0,2\n1,3\n")
    work = Workspace(tmp_path / "decks", PLATE.replace("a = 1", "a = 1\nk = {file = 'k.csv'}"))
    expected = work.run("parameters.a=2", "heat.conductivity=a*k(x)", "stage.1.dt=0.01")
    changes = {"parameters.a": 2, "heat.conductivity": "a*k(x)", "stage.1.dt": 0.01}
    run = quench.simulate("decks/deck.toml", set=changes, device="cpu")
    assert final(run) == final(expected)


def test_each_call_gets_a_directory_and_leaves_the_others(tmp_path):
    deck = plate()
    runs = [quench.simulate(deck, {"initial.T": level}) for level in (1, 2)]
    assert [run.directory for run in runs] == [tmp_path / f"deck.runs/000{n}.out" for n in (1, 2)]
    assert [final(run)["T_mean"] for run in runs] == pytest.approx([1, 2])
    assert deck == plate()


def test_strings_stay_strings_and_keys_keep_their_order(tmp_path):
    deck = {"title": "1e3", "gpe": {"late": {"z": 1}, **{text: [text] for text in AWKWARD}}}
    deck |= {text: {text: text} for text in AWKWARD}
    write_deck(tmp_path / "written.toml", make_deck(deck))
    found = tomllib.loads((tmp_path / "written.toml").read_bytes().decode())
    assert found == deck
    assert list(found["gpe"]) == list(deck["gpe"])
    title = "\nerror: ".join(AWKWARD)
    assert quench.simulate(plate(title=title)).title == title


def test_values_of_numpy_and_python_become_those_of_toml():
    values = {
        "grid.points": (np.int64(16), np.uint8(12)),
        "grid.x": np.array([0, 1]),
        "stage.1.duration": xr.DataArray(np.float32(0.5)),
        "output.states": np.True_,
        "initial.T": None,
        "parameters.a": np.complex64(1 - 2j),
        "heat.source": "im(a)",
    }
    run = quench.simulate(plate(), values)
    assert run.deck["grid"] == {"points": [16, 12], "x": [0, 1], "y": [0, 1]}
    assert run.deck["output"]["states"] is True
    assert final(run)["T_mean"] == pytest.approx(-1)


def test_arrays_stand_for_formulas_and_stay_with_the_run(work):
    formulas = plate(parameters={"k": "1 + (x > 0.5)", "q": "y > 0.25", "p": "2*t"})
    formulas["heat"] = {"conductivity": "k", "source": "q*p"}
    formulas["initial"] = {"T": "x + 2*y"}
    formulas["stage"] = [{"duration": 0.04, "dt": 0.01}, {"duration": 0.01, "set": {"q": 3}}]
    arrays = formulas | {"parameters": formulas["parameters"] | {"p": "ramp(t)", "ramp": 0}}
    changes = {
        "parameters.k": xr.DataArray(1.0 + (X > 0.5), {"x": X}),
        "parameters.q": xr.DataArray(np.outer(X > 0, Y > 0.25), dims=["x", "y"]),
        "parameters.ramp": {"table": np.array([[0, 0], [1, 2]])},
        "initial.T": X + 2 * Y[:, None],
        "stage.2.set.q": {"file": np.full((12, 16), 3)},
    }
    expected, run = quench.simulate(formulas), quench.simulate(arrays, changes)
    np.testing.assert_allclose(run.state(1)["T"], expected.state(1)["T"], rtol=1e-10)
    np.testing.assert_allclose(run.state(2)["T"], expected.state(2)["T"], rtol=1e-6)

    longer = ["--output", run.directory, "--resume", "--set", "stage.2.duration=0.02"]
    assert work.call(run.directory / "deck.toml", *longer).returncode == 0
    assert final(run)["t"] == pytest.approx(0.06)


def test_a_state_or_its_file_starts_another_run():
    deck = tomllib.loads(SPREAD)
    deck["equations"]["v"] = 1
    first = quench.simulate(deck, {"initial.u": np.tile(np.sin(2 * np.pi * X), (12, 1))})
    assert final(first)["v_mean"] == pytest.approx(0.1)
    for start in (first.state(), Path("deck.runs/0001.out/state_1.h5")):
        second = quench.simulate(deck | {"initial": start})
        assert final(second)["v_mean"] == pytest.approx(0.2)
        decayed = np.sin(2 * np.pi * X).max() * np.exp(-0.2)
        assert final(second)["u_max"] == pytest.approx(decayed, rel=1e-4)


def test_an_earlier_run_changes_only_on_request(heat):
    def start_at(level, **options):
        changes = {"initial.T": np.full((12, 16), level)}
        return quench.simulate(heat.deck, changes, output="kept.out", **options)

    start_at(1.0)
    before = heat.contents()
    for options, cause in (({}, "holds an earlier run"), ({"resume": True}, "other values")):
        with pytest.raises(quench.QuenchError, match=cause):
            start_at(2.0, **options)
    start_at(1.0, resume=True)
    assert heat.contents() == before
    run = start_at(2.0, overwrite=True)
    assert final(run)["T_mean"] == pytest.approx(2)
    assert len(list(run.directory.glob("inputs/*"))) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"set": {"heat.conductivty": 1}}, "^heat.conductivty: unknown key"),
        ({"set": {"heat.source": "1 +* x"}}, r"1 \+\* x\n +\^$"),
        ({"set": {"initial.T": np.ones((16, 12))}}, "^initial.file"),
        ({"set": {"initial.T": np.full(16, np.nan)}}, "T holds something other than finite"),
        ({"set": {"parameters.a": {"table": np.ones(3)}}}, "rows of two"),
        ({"set": {"parameters.b": 1}}, "no parameter 'b'; there are a"),
        ({"set": {"stage.2.dt": 1}}, "from 1 to 1"),
        ({"set": {"heat.conductivity.x": 1}}, "single value"),
        ({"set": {"title": b"bytes"}}, "title: a deck cannot hold a value of the type bytes"),
        ({"set": {"title": "\ud800"}}, "UTF-8"),
        ({"ranks": 0}, "ranks must be"),
        ({"device": "abacus"}, "--device"),
        ({"resume": True}, "resume needs"),
        ({"deck": "missing.toml"}, "missing.toml: cannot read the deck"),
    ],
)
def test_a_bad_request_is_named_and_leaves_nothing(tmp_path, arguments, message):
    with pytest.raises(quench.QuenchError, match=message):
        quench.simulate(**{"deck": plate()} | arguments)
    assert list(tmp_path.iterdir()) == []


def test_a_failure_on_two_ranks_has_the_programs_message_and_keeps_the_run():
    changes = {"equations.u": "u^2", "initial.u": 1, "stage.1.duration": 2}
    with pytest.raises(quench.SimulationError) as caught:
        quench.simulate(tomllib.loads(SPREAD), changes, ranks=2)
    error = pickle.loads(pickle.dumps(caught.value))
    summary = quench.load(error.directory).summary
    assert (error.status, summary["ranks"]) == (3, 2)
    assert summary["error"].endswith(str(error))
    assert str(error).startswith("stage.1")


def test_the_programs_warnings_become_pythons():
    with pytest.warns(UserWarning, match="absolute_zero"):
        quench.simulate(plate(boundary={"x": {"emissivity": 1, "ambient": 20}}), {"initial.T": 20})


@pytest.mark.parametrize("ranks", [1, 2])
def test_progress_shows_and_ctrl_c_leaves_a_checkpoint(heat, ranks):
    endless = {"stage.1.duration": 1e6, "stage.1.dt": 1e-3}
    script = (
        "import quench, signal, sys\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "sys.modules['ipykernel'] = sys\n"  # as in a notebook, whose output is no terminal
        f"quench.simulate('deck.toml', {endless}, ranks={ranks})"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script],
        env=os.environ | {"PYTHONPATH": str(ROOT / "postprocess")},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as python:
        assert any("steps/s" in line for line in python.stderr)
        os.killpg(python.pid, signal.SIGINT)  # as a terminal does
        assert "deck.runs/0001.out', resume=True" in python.stderr.read()
    run = quench.load("deck.runs/0001.out")
    assert run.status == "stopped"
    end = (run.summary["stages"][0]["steps"] + 10) * 1e-3
    quench.simulate(
        heat.deck, endless | {"stage.1.duration": end}, output=run.directory, resume=True
    )
    assert "Resuming from" in run.log


def test_the_program_is_sought_in_order(tmp_path, monkeypatch):
    for folder in ("prefix/bin", "path"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "quench").symlink_to(PROGRAM)
    module = tmp_path / "prefix/lib/python3/site-packages/quench/program.py"
    monkeypatch.setattr(program, "__file__", str(module))
    monkeypatch.setattr(sys, "prefix", sys.base_prefix)
    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    assert program.find_program() == PROGRAM
    monkeypatch.setenv("QUENCH", "gone")
    with pytest.raises(quench.QuenchError, match="gone, which is not a program"):
        program.find_program()
    monkeypatch.delenv("QUENCH")
    for folder in ("prefix/bin", "path"):
        assert program.find_program() == tmp_path / folder / "quench"
        (tmp_path / folder / "quench").unlink()
    with pytest.raises(quench.QuenchError, match="pip install"):
        program.find_program()
