"""A run that is stopped and resumed, against an unbroken one."""

import shutil

import h5py
import numpy as np
import pytest

import plain_reader
from harness import difference, errors
from restarts import CASES, OUTPUT, STOPPED, Job, assert_close, assert_identical

TWO_STAGES = "stage=[{duration=0.1, dt=0.01}, {duration=0.05, dt=0.01, apply={psi='2*psi'}}]"


def use(work, case):
    deck, overrides = CASES[case]
    work.deck.write_text(deck)
    return [*OUTPUT, *overrides]


@pytest.mark.parametrize("ranks", [1, pytest.param(3, marks=pytest.mark.long)])
@pytest.mark.parametrize("case", CASES)
def test_stops_at_odd_and_even_steps_change_no_bit(work, device, case, ranks):
    overrides = use(work, case)
    job = Job(work, *overrides, device=device)
    for steps in (3, 5):
        job.stop_after(steps, ranks=ranks)
    assert plain_reader.load(job.directory).summary["status"] == "stopped"
    assert_identical(job.finish(ranks=ranks), work.run(*overrides, device=device, ranks=ranks))


@pytest.mark.long
@pytest.mark.parametrize("case", CASES)
def test_a_stop_at_every_step_changes_no_bit(work, case):
    overrides = use(work, case)
    job = Job(work, *overrides)
    job.stop_after(0)
    while (result := job.call("--stop-after", 1)).returncode == STOPPED:
        assert len(job.checkpoints()) == 2
    assert result.returncode == 0, result.stderr
    assert_identical(plain_reader.load(job.directory), work.run(*overrides))


@pytest.mark.parametrize(
    "case", ["split step 3D", "fixed euler", "adaptive rkl2", "ground state", "stencil", "spectral"]
)
@pytest.mark.long
def test_a_run_moves_between_rank_counts_and_devices(work, device, case):
    overrides = use(work, case)
    job = Job(work, *overrides, device=device)
    job.stop_after(3, ranks=2)
    job.stop_after(2, ranks=3, device="cpu")
    job.stop_after(3, ranks=1)
    run, unbroken = job.finish(ranks=4, device="cpu"), work.run(*overrides)
    assert_close(run, unbroken)
    assert np.array_equal(run.diagnostics["step"], unbroken.diagnostics["step"])


def test_a_steady_state_moves_between_rank_counts(work):
    overrides = [*use(work, "steady state"), "stage=[{kind='steady_state', tolerance=1e-13}]"]
    job = Job(work, *overrides)
    job.stop_after(3, ranks=3)
    job.stop_after(4, ranks=1)
    assert_close(job.finish(ranks=4), work.run(*overrides))


def test_a_finished_ground_state_is_not_solved_again(work):
    job = Job(work, "gpe.rotation=0", "stage=[{kind='ground_state'}]")
    job.finish()
    further = "stage=[{kind='ground_state'}, {duration=0.02, dt=0.01, apply={psi='psi*x'}}]"
    assert "Stage 1" not in job.stop_after(1, changes=[further]).stdout
    assert_close(job.finish(changes=[further]), work.run("gpe.rotation=0", further), tolerance=0)


def test_a_solve_that_has_become_the_last_stage_gets_its_snapshot(heat):
    job = Job(heat, "boundary.x={temperature=1}", "stage=[{kind='steady_state'}]")
    steps = heat.run(*job.assignments).summary["stages"][0]["steps"]
    job.stop_after(steps, changes=["stage=[{kind='steady_state'}, {duration=1}]"])
    assert_identical(job.finish(), heat.run(*job.assignments))


def test_an_extension_that_failed_can_be_taken_back(heat):
    job = Job(heat, "stage.1.dt=0.01")
    job.finish()
    failing = "stage=[{duration=0.1, dt=0.01}, {kind='steady_state', boundary={x={flux=1}}}]"
    assert job.call(changes=[failing]).returncode == 3
    assert_identical(job.finish(), heat.run(*job.assignments))


@pytest.mark.parametrize("name", ["summary.json", "state_1.h5"])
def test_a_checkpoint_stands_in_for_a_damaged_end(work, name):
    job = Job(work, "output.snapshot_every=0.05", "output.diagnostics_every=0.01")
    job.stop_after(3)
    job.finish()
    (job.directory / name).write_text("{")
    assert name in job.stop_after(1, changes=["stage.1.duration=0.2"]).stderr
    run = job.finish(changes=["stage.1.duration=0.2"])
    assert_close(run, work.run(*job.assignments, "stage.1.duration=0.2"))


def test_a_summary_with_a_null_in_it_resumes(work):
    job = Job(work, "output.snapshot_every=0.05", "output.diagnostics_every=0.01")
    job.finish()
    path = job.directory / "summary.json"
    path.write_text(path.read_text().replace("{", '{"note": null,', 1))
    assert "summary.json" not in job.stop_after(1, changes=["stage.1.duration=0.2"]).stderr
    run = job.finish(changes=["stage.1.duration=0.2"])
    assert_close(run, work.run(*job.assignments, "stage.1.duration=0.2"))


def test_input_files_may_be_copied_and_the_initial_one_deleted(work):
    first = work.run().state(1).path
    copy = shutil.copy(first, work.path / "copy.h5")
    job = Job(work, f"initial={{file='{first}'}}")
    job.stop_after(2)
    job.stop_after(2, changes=[f"initial.file={copy}"])
    assert job.call(changes=[f"initial.file={work.run('gpe.g=1').state(1).path}"]).returncode == 2
    copy.unlink()
    assert_close(job.finish(changes=[f"initial.file={copy}"]), work.run(*job.assignments), 0)
    assert Job(work, f"initial={{file='{copy}'}}", name="new").call().returncode == 2


def test_a_table_that_an_editor_has_saved_keeps_its_rows(work):
    job = Job(work)
    job.stop_after(6)
    table = job.directory / "diagnostics.csv"
    table.write_text(table.read_text().replace("\n", "\n\n", 2) + "1,7,0.0", newline="\r\n")
    assert_identical(job.finish(), work.run())


def test_a_finished_run_is_left_as_it_is(work):
    job = Job(work)
    job.finish()
    before = work.contents()
    job.finish(changes=["output.snapshot_every=0.01"], ranks=2)
    assert work.contents() == before


@pytest.mark.parametrize(
    ("case", "stage"),
    [
        ("split step 3D", "{duration=0.03, dt=0.01}"),
        ("single rkl2", "{duration=0.03}"),
        ("fixed euler", "{duration=0.03, method='euler'}"),
    ],
)
def test_a_finished_run_goes_on_to_a_new_stage(work, case, stage):
    job = Job(work, *use(work, case), f"stage=[{stage}]")
    job.finish(ranks=2)
    further = f"stage=[{stage}, {{duration=0.02, dt=0.005}}]"
    run = job.finish(changes=[further], ranks=2)
    unbroken = work.run(*job.assignments, further, ranks=2)
    assert_close(run, unbroken, tolerance=0)
    assert (run.directory / "diagnostics.csv").read_text() == (
        unbroken.directory / "diagnostics.csv"
    ).read_text()


@pytest.mark.parametrize("stop", [None, 4], ids=["finished", "stopped"])
@pytest.mark.parametrize("case", ["split step 3D", "fixed euler", "fixed rkl2"])
def test_a_stage_goes_on_for_a_longer_duration(work, device, case, stop):
    dt = 0.0005
    overrides = [*use(work, case), f"stage.1.dt={dt}", "output.snapshot_every=0.0035"]
    overrides += ["parameters.end=0.0035", "stage.1.duration=end"]
    work.deck.write_text(work.deck.read_text().replace("[parameters]", "[parameters]\nend = 0"))
    job = Job(work, *overrides, device=device)
    job.stop_after(stop) if stop else job.finish()
    run = job.finish(changes=["parameters.end=0.01"])
    assert_close(run, work.run(*overrides, "parameters.end=0.01"))
    assert run.summary["stages"][0]["steps"] == 20
    assert (np.diff(run.diagnostics["t"]) > 0).all()


def test_a_coupled_mixture_goes_on_as_if_it_had_not_finished(work):
    rabi = ["gpe.components=2", "gpe.g=[[20,5],[5,9]]", "gpe.coupling=[[1,'x'],['x','t']]"]
    job = Job(work, *rabi, "initial={psi1='exp(-r2/2)'}", "output.snapshot_every=0.1")
    job.finish()
    longer = ["stage.1.duration=0.2"]
    run, unbroken = job.finish(changes=longer), work.run(*job.assignments, *longer)
    assert difference(run.state(1)["psi2"], unbroken.state(1)["psi2"]) < 1e-13


@pytest.mark.parametrize("method", ["euler", "rkl2"])
def test_free_steps_go_on_for_a_longer_duration(heat, method):
    job = Job(heat, f"stage.1.method={method}", "output.diagnostics_every=0.01")
    job.finish()
    job.stop_after(2, changes=["stage.1.duration=0.08"])
    run = job.finish(changes=["stage.1.duration=0.1"])
    unbroken = heat.run(*job.assignments, "stage.1.duration=0.1")
    assert run.diagnostics["t"] == pytest.approx(unbroken.diagnostics["t"])
    assert difference(run.state(1)["T"], unbroken.state(1)["T"]) < 1e-4


def test_a_finished_run_without_its_state_loses_nothing(work):
    job = Job(work, "output.states=false")
    job.finish()
    before = work.contents()
    result = job.call(changes=["stage.1.duration=0.2"])
    assert (result.returncode, work.contents()) == (2, before)
    assert "state_1.h5" in result.stderr


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ("gpe.g=21", "gpe.g"),
        ("gpe.mass=2", "gpe.mass"),
        ("gpe={potential='r2/2 - x*sin(t)', g='g0'}", "gpe.rotation"),
        ("parameters.g0=21", "parameters.g0"),
        ("grid.points=[32,32]", "grid.points"),
        ("precision=single", "precision"),
        ("seed=2", "seed"),
        ("initial.psi=exp(-r2)", "initial.psi"),
        ("stage.1.duration=0.2", "stage.1.duration"),
        ("stage.1.set={g0=3}", "stage.1.set.g0"),
        ("stage.2.dt=0.005", "stage.2.dt"),
        ("stage.2.duration=0.02", "stage.2.duration"),
        ("stage.2.duration=0.055", "stage.2.dt"),
        ("stage.2.apply.psi=3*psi", "stage.2.apply.psi"),
        ("stage=[{duration=0.1, dt=0.01}]", "stage"),
    ],
)
@pytest.mark.parametrize("stop", [None, 12], ids=["finished", "stopped"])
def test_a_changed_past_is_refused_by_name(work, change, name, stop):
    job = Job(work, TWO_STAGES)
    job.stop_after(stop) if stop else job.finish()
    before = work.contents()
    result = job.call(changes=[change])
    assert (result.returncode, work.contents()) == (2, before)
    (error,) = errors(result)
    assert name in error


def test_a_parameter_named_like_a_key_has_no_default(work):
    work.deck.write_text(work.deck.read_text().replace("g0", "order"))
    job = Job(work)
    job.stop_after(3)
    assert "stage.1.set.order" in errors(job.call(changes=["stage.1.set={order=4}"]))[0]
    assert job.call(changes=["stage.1.order=4"]).returncode == 0


def test_a_respelt_deck_is_the_same_deck(work):
    job = Job(work)
    job.stop_after(3)
    text = work.deck.read_text().replace("20", '"2e1"').replace("r2/2 -", "r2 / 2-")
    work.deck.write_text(
        "precision = 'Double' # as before\n" + text + "kind = 'EVOLVE'\n", newline="\r\n"
    )
    assert np.array_equal(job.finish().state(1)["psi"], work.run().state(1)["psi"])


@pytest.mark.parametrize("stop", [4, 10], ids=["within a stage", "between stages"])
def test_later_stages_may_change(work, stop):
    job = Job(work, TWO_STAGES)
    job.stop_after(stop)
    changes = ["stage.2={duration=0.03, dt=0.005, set={g0=5}}"]
    assert_close(job.finish(changes=changes), work.run(TWO_STAGES, *changes), tolerance=0)


def test_output_may_change_and_the_old_columns_stay(work):
    job = Job(work, "output.integrals={old='x*density'}", "output.snapshot_every=0.02")
    job.stop_after(5)
    work.deck.write_text(work.deck.read_text().replace("g0 =", 'twice = "2*density"\ng0 ='))
    changes = ["output.integrals={new='twice'}", "output.fields=['twice']", "output.stride=2"]
    run = job.finish(changes=changes)
    table = run.diagnostics
    assert np.array_equal(table["step"], np.arange(11))
    assert np.array_equal(np.isnan(table["old"]), table["step"] > 5)
    assert table["new"][6:] == pytest.approx(2)
    assert (run.snapshots[2]["density"].shape, run.snapshots[3]["twice"].shape) == (
        (24, 32),
        (12, 16),
    )
    assert (run.directory / "snapshots.xmf").read_text().count("<Topology ") == 6


def test_a_peak_that_was_not_kept_is_refused(heat):
    job = Job(heat)
    job.stop_after(3)
    result = job.call(changes=["output.fields=['T_peak']"], ranks=2)
    assert result.returncode == 2
    assert "T_peak" in errors(result)[0]


def test_a_checkpoint_says_what_it_is_and_any_reader_can_check_it(work):
    job = Job(work, "checkpoint.keep=3")
    for ranks in (1, 3, 2, 4):
        job.stop_after(2, ranks=ranks)
    assert len(job.checkpoints()) == 3
    for step, path in zip((4, 6, 8), job.checkpoints(), strict=True):
        with h5py.File(path) as file:
            assert (file.attrs["format"], file.attrs["step"]) == (2, step)
            assert file.attrs["deck"] == (job.directory / "deck.toml").read_text()
            assert "psi" not in file
            assert file["restart/psi"].shape == (24, 32)
        data = path.read_bytes()
        words = np.frombuffer(data + bytes(-len(data) % 4), "<u4")
        spread = np.arange(words.size, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        weights = (spread ^ (spread >> np.uint64(29))) | np.uint64(1)
        checksum = int((words * weights)[128:].sum())
        assert data.startswith(
            f"Quench checkpoint, {len(data)} bytes, checksum {checksum:016x}\n".encode()
        )
