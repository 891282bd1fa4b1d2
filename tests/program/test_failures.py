"""Bad input is refused before any work, and a failed run keeps what it wrote."""

import subprocess
import time

import h5py
import numpy as np
import pytest

import plain_reader
from harness import command, errors, settings

BAD_DECKS = {
    "misspelt key": (["gpe.potental=1"], "did you mean 'potential'?"),
    "unknown name": (["gpe.g=g00"], "unknown name 'g00'"),
    "broken formula": (["gpe.g=2*(x"], "^"),
    "cycle": (["parameters.r2=g0", "parameters.g0=r2"], "cycle"),
    "complex potential": (["gpe.potential=i*x"], "must be real"),
    "potential not finite": (["gpe.potential=sqrt(5 - y)"], "y = 5.28"),
    "not finite in a later stage": (
        ["stage=[{duration=0}, {duration=0, set={g0='log(x)'}}]"],
        "deck.toml:14: gpe.g",
    ),
    "zero state": (["initial.psi=x > 100"], "is zero everywhere"),
    "zeroed later": (["stage=[{duration=0}, {duration=0, apply={psi=0}}]"], "is zero everywhere"),
    "state not finite": (["initial.psi=log(x)"], "not finite"),
    "output not finite": (["output.integrals={a='log(density - 1)'}"], "output.integrals.a"),
    "probe not finite": (["output.probes={p={at=[0, 0], of='1/x'}}"], "output.probes.p.of"),
    "probe fails on psi": (["output.probes={p={at=[0, 0], of='log(-density)'}}"], "probes.p.of"),
    "scaled to zero": (["precision=single", "gpe.norm=1e-100"], "is zero everywhere"),
    "wrong shape": (["initial={file='wrong.h5'}"], "(32, 24), but a grid of 32 x 24 points needs"),
    "missing file": (["initial={file='absent.h5'}"], "absent.h5"),
    "not HDF5": (["initial={file='deck.toml'}"], "initial.file"),
    "too large": (["grid.points=[1000000, 1000000]"], "does not fit in memory"),
}


@pytest.mark.parametrize("ranks", [1, pytest.param(3, marks=pytest.mark.long)])
@pytest.mark.parametrize("case", BAD_DECKS)
def test_a_bad_deck_is_refused_once_and_changes_nothing(work, case, ranks):
    overrides, message = BAD_DECKS[case]
    with h5py.File(work.path / "wrong.h5", "w") as file:
        file["psi"] = np.ones((32, 24))
    earlier = work.run().directory
    before = work.contents()
    options = ["--device", "cpu", "--output", earlier, "--overwrite"]
    result = work.call("deck.toml", *settings(*overrides), *options, ranks=ranks)
    assert (result.returncode, len(errors(result))) == (2, 1), result.stderr
    assert message in result.stderr
    assert work.contents() == before


@pytest.mark.parametrize("case", [case for case in BAD_DECKS if case != "too large"])
def test_check_refuses_what_run_does(work, case):
    assert work.call("check", "deck.toml", *settings(*BAD_DECKS[case][0])).returncode == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "expected a deck"),
        (["absent.toml"], "absent.toml: cannot read the deck"),
        (["."], "cannot read the deck"),
        (["chek", "deck.toml"], "did you mean 'check'?"),
        (["deck.toml", "--overwrit"], "did you mean '--overwrite'?"),
        (["deck.toml", "--device", "tpu"], "expected auto|gpu|cpu"),
        (["deck.toml", "--output", "deck.toml"], "this is a file"),
        (["deck.toml", "--output", "deck.toml/out"], "this is a file"),
        (["bench", "nonsense"], "unknown benchmark"),
    ],
)
def test_bad_usage(work, arguments, message):
    result = work.call(*arguments)
    assert result.returncode == 2
    assert message in result.stderr


def test_a_gpu_that_is_not_there_is_an_error(work):
    result = work.call("deck.toml", "--device", "gpu", env={"CUDA_VISIBLE_DEVICES": ""}, ranks=2)
    assert (result.returncode, len(errors(result))) == (2, 1)
    assert not (work.path / "deck.out").exists()


def test_an_earlier_run_is_replaced_only_on_request_and_only_in_its_own_files(work):
    earlier = work.run("output.snapshot_every=0.01")
    notes = earlier.directory / "snapshots/notes.txt"
    notes.write_text("mine")
    before = work.contents()
    again = ["deck.toml", "--device", "cpu", "--output", earlier.directory]
    assert work.call(*again).returncode == 2
    assert work.contents() == before
    assert work.call(*again, "--overwrite").returncode == 0
    assert (len(earlier.snapshots), notes.read_text()) == (2, "mine")


@pytest.mark.parametrize(
    "arguments",
    [
        ["deck.toml", "--output", "."],
        ["run1/deck.toml", "--output", "run1", "--set", "gpe.g=7"],
        ["deck.toml", "--output", "run1", "--set", "initial={file='run1/state_1.h5'}"],
    ],
    ids=["the user's deck", "a saved deck", "the initial file"],
)
def test_overwrite_never_deletes_the_input(work, arguments):
    work.run()
    before = work.contents()
    assert work.call(*arguments, "--overwrite").returncode == 2
    assert work.contents() == before


def test_a_live_runs_directory_is_refused(work):
    endless = command("deck.toml", "--device", "cpu", "--set", "stage.1.duration=1e9")
    with subprocess.Popen(endless, cwd=work.path, stdout=subprocess.DEVNULL) as live:
        try:
            while not (work.path / "deck.out/diagnostics.csv").exists() and live.poll() is None:
                time.sleep(0.01)
            result = work.call("deck.toml", "--overwrite")
        finally:
            live.kill()
    assert result.returncode == 2
    assert "in progress" in result.stderr


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_run_that_turns_non_finite_says_when_and_keeps_its_output(work, device, ranks):
    overrides = settings("gpe.g=sqrt(0.05 - t)", "output.snapshot_every=0.02")
    result = work.call("deck.toml", *overrides, "--device", device, ranks=ranks)
    assert (result.returncode, len(errors(result))) == (3, 1), result.stderr
    assert "t = 0.06" in result.stderr
    assert "smaller dt" in result.stderr
    run = plain_reader.load(work.path / "deck.out")
    assert run.summary["status"] == "failed"
    assert [snapshot.time for snapshot in run.snapshots] == [0, 0.02, 0.04]
    assert np.isfinite(run.diagnostics["energy"]).all()


@pytest.mark.parametrize(
    ("checks", "cause"),
    [("true", "a formula has a pole"), ("false", "the energy is no longer finite at t = 0.1")],
)
def test_a_pole_in_time_is_a_failure(work, checks, cause):
    result = work.call(
        "deck.toml", "--set", "gpe.potential=1/(0.1 - t)", "--set", f"checks={checks}"
    )
    assert result.returncode == 3
    assert cause in result.stderr


def test_a_solve_that_does_not_converge_still_writes_its_state(work):
    result = work.call("deck.toml", "--set", "stage=[{kind='ground_state', max_iterations=2}]")
    assert result.returncode == 3
    assert "did not converge" in result.stderr
    assert np.isfinite(plain_reader.load(work.path / "deck.out").state(1)["psi"]).all()


def test_a_failure_on_one_rank_ends_them_all(work):
    (work.path / "deck.out").mkdir()
    (work.path / "deck.out/snapshots").write_text("in the way")
    result = work.call("deck.toml", "--device", "cpu", ranks=3)
    assert (result.returncode, len(errors(result))) == (1, 1), result.stderr


def test_a_column_that_stops_being_finite_draws_one_warning(work):
    run = work.run("output.maxima={root='sqrt(0.055 - t)'}")
    log = (run.directory / "log.txt").read_text()
    assert log.count("the column root is not finite") == log.count("finite at t = 0.06") == 1


def test_a_closed_pipe_does_not_end_a_run(work):
    with subprocess.Popen(command("deck.toml"), cwd=work.path, stdout=subprocess.PIPE) as run:
        run.stdout.close()
    assert run.returncode == 0
    assert plain_reader.load(work.path / "deck.out").summary["status"] == "finished"
