"""A stopped ensemble resumes bit for bit, on any number of ranks."""

import shutil

import numpy as np
import pytest

from ensembles import CHAIN, DECKS, ENSEMBLE, LINE, assert_near, attempt
from harness import errors

STOPPED = 75


def assert_same_files(run, expected):
    patterns = "*.csv", "state_*.h5", "solid_*.h5", "snapshots/*", "views/*/*", "*.xmf"
    files = [path for pattern in patterns for path in expected.directory.glob(pattern)]
    assert len(files) > 4
    for path in files:
        name = path.relative_to(expected.directory)
        assert (run.directory / name).read_bytes() == path.read_bytes(), name


def finish(work, *changes, steps, device="cpu", ranks=(1,)):
    """Runs jobs of so many steps to the end. Gives the last result, the run and the jobs."""
    for job in range(40):
        options = "--resume", "--stop-after", steps
        result, run = attempt(
            work, *changes, options=options, ranks=ranks[job % len(ranks)], device=device
        )
        if result.returncode != STOPPED:
            return result, run, job + 1
    pytest.fail("the run makes no progress")


@pytest.mark.parametrize(
    ("name", "steps", "ranks"),
    [
        ("line", 7, (1,)),
        ("part", 13, (1,)),
        ("slab", 13, (1,)),
        pytest.param("thermal", 11, (3, 1), marks=pytest.mark.long),
        pytest.param("reaction", 10, (1, 2), marks=pytest.mark.long),
        pytest.param("chain", 12, (2, 1, 3), marks=pytest.mark.long),
    ],
)
def test_stops_change_no_bit(work, device, name, steps, ranks):
    work.deck.write_text(DECKS[name])
    result, run, jobs = finish(work, *ENSEMBLE, steps=steps, device=device, ranks=ranks)
    assert result.returncode == 0, result.stderr
    assert jobs > 1
    assert_same_files(run, work.run(*ENSEMBLE, device=device))


def test_checkpoints_within_a_turn_change_no_bit(work):
    work.deck.write_text(LINE)
    changes = *ENSEMBLE, "stage.1.dt=0.2", "stage.1.duration=0.8", "gpe.mass=a"
    result, run, jobs = finish(work, *changes, steps=3)
    assert result.returncode == 0, result.stderr
    assert jobs > 2, "the steps are divided, so the members stop between two outputs"
    assert_same_files(run, work.run(*changes))


def test_rows_after_the_checkpoint_are_made_again(work):
    work.deck.write_text(LINE)
    _, run = attempt(work, *ENSEMBLE, options=("--stop-after", 7))
    shutil.copytree(run.directory / "checkpoints", work.path / "kept")
    attempt(work, *ENSEMBLE, options=("--resume", "--stop-after", 9))
    shutil.rmtree(run.directory / "checkpoints")
    (run.directory / "summary.json").unlink()
    shutil.copytree(work.path / "kept", run.directory / "checkpoints")
    result, _ = attempt(work, *ENSEMBLE, options=("--resume",))
    assert result.returncode == 0, result.stderr
    assert_same_files(run, work.run(*ENSEMBLE))


@pytest.mark.parametrize("states", ["true", "false"])
def test_a_job_can_stop_between_stages(work, states):
    work.deck.write_text(LINE + "[[stage]]\nduration = 0.1\ndt = 0.01\n")
    changes = *ENSEMBLE, f"output.states={states}"
    result, run, jobs = finish(work, *changes, steps=20)
    assert (result.returncode, jobs) == (0, 2), result.stderr
    assert_same_files(run, work.run(*changes))
    assert not list(run.directory.glob("handover*")) + list(run.directory.glob("rank_*"))


def test_a_finished_ensemble_can_be_made_longer(work):
    work.deck.write_text(LINE)
    attempt(work, *ENSEMBLE)
    work.deck.write_text(LINE + "[[stage]]\nduration = 0.1\n")
    result, run = attempt(work, *ENSEMBLE, "stage.1.duration=0.3", options=("--resume",))
    assert result.returncode == 0, result.stderr
    whole = work.run(*ENSEMBLE, "stage.1.duration=0.3")
    for column, values in whole.members.items():
        assert_near(run.members[column], values, 1e-11, column)
    assert [frame.time for frame in run.snapshots] == pytest.approx([0, 0.1, 0.2, 0.3, 0.4])
    assert_near(run.state(2)["psi"], whole.state(2)["psi"], 1e-11)


def test_a_failed_member_stays_failed(work):
    work.deck.write_text(LINE)
    changes = "ensemble.scan.a=[1, 2, 0]", "stage.1.apply.psi=psi/(1 - a/2 + (density < 0))"
    result, run, jobs = finish(work, *changes, steps=12)
    assert (result.returncode, jobs) == (3, 2)
    assert [one["member"] for one in run.summary["failed_members"]] == [2]
    assert list(np.isnan(run.state(1)["psi"][:, 0])) == [False, True, False]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("ensemble.count=3", "ensemble.count: the run began with 2"),
        ("ensemble.scan.a=[1, 3]", "the run began with 2.5"),
        ("output.diagnostics_every=0.05", "the members stopped at different times"),
    ],
)
def test_a_deck_that_cannot_take_up_the_members_is_refused(work, change, cause):
    work.deck.write_text(CHAIN)
    result, _ = attempt(work, *ENSEMBLE, options=("--stop-after", 3))
    assert result.returncode == STOPPED
    before = work.contents()
    result, _ = attempt(work, *ENSEMBLE, change, options=("--resume",))
    assert result.returncode == 2
    assert cause in errors(result)[0]
    assert work.contents() == before


def test_the_order_of_the_scanned_parameters_lasts(work):
    scan = "[ensemble]\nscan = { z0 = { from = 0, to = 1, count = 2 }, a = [1, 2] }\n"
    deck = LINE.replace("a = 1", "a = 1\nz0 = 0").replace('"x^2/2"', '"x^2/2 + z0"')
    work.deck.write_text(deck + scan)
    _, run = attempt(work, "title=stopped", options=("--stop-after", 5))
    work.deck.write_text(deck + "[ensemble]\nscan = { a = [1, 2], z0 = {from=0, to=1, count=2} }")
    result, _ = attempt(work, options=("--resume",))
    assert "another order" in errors(result)[0]
    work.deck.write_text((run.directory / "deck.toml").read_text())
    result, _ = attempt(work, options=("--resume",))
    assert result.returncode == 0, result.stderr
    assert list(run.members["a"][-4:]) == [1, 2, 1, 2]
