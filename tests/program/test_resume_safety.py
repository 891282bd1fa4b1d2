"""--resume goes on from whatever is left, and never deletes what it cannot make again."""

import fcntl
import shlex
import shutil
import subprocess

import pytest

import plain_reader
from harness import PROGRAM, command, errors
from restarts import CASES, Job, assert_close, assert_identical

STAGES = [
    "gpe.rotation=0",
    "stage=[{kind='ground_state'}, {duration=0.1, dt=0.01, apply={psi='psi*exp(i*x)'}}]",
    "output.snapshot_every=0.02",
]
DRIFTING = "duration=0.4, dt=0.02, checks={drift=1e-7}, apply={psi='psi*exp(i*y/2)'}"
VORTEX = ["initial.psi=(x - 0.3 + i*y)*exp(-r2/2)", "output={vortices=true, snapshot_every=0.02}"]


def third_stage(keys):
    return STAGES[1].removesuffix("]") + f", {{{keys}}}]"


def stopped_in_stage_two(work, *changes):
    job = Job(work, *STAGES, *changes)
    iterations = work.run(*job.assignments).summary["stages"][0]["steps"]
    job.stop_after(iterations + 5)
    return job


def forget(job, *patterns):
    for pattern in patterns:
        for path in job.directory.glob(pattern):
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def refusal(job, *changes, status=2, ranks=1):
    before = job.work.contents()
    result = job.call(changes=changes, ranks=ranks)
    assert (result.returncode, len(errors(result))) == (status, 1), result.stderr
    assert job.work.contents() == before
    return errors(result)[0]


def damage(path):
    data = bytearray(path.read_bytes())
    data[-1000:-488] = bytes(512)
    path.write_bytes(data)


@pytest.mark.parametrize("lost", [["checkpoints"], ["checkpoints", "summary.json", "log.txt"]])
def test_without_checkpoints_a_run_goes_on_from_its_last_state(work, lost):
    job = stopped_in_stage_two(work)
    forget(job, *lost)
    assert "Stage 1" not in job.stop_after(1).stdout
    assert_identical(job.finish(), work.run(*job.assignments))


@pytest.mark.parametrize("ranks", [1, pytest.param(3, marks=pytest.mark.long)])
@pytest.mark.parametrize("case", ["ground state", "new grid", "steady state"])
def test_a_state_does_as_well_as_a_checkpoint(work, device, case, ranks):
    deck, overrides = CASES[case]
    work.deck.write_text(deck)
    job = Job(work, *overrides, device=device)
    job.finish(ranks=ranks)
    forget(job, "summary.json", "state_2.h5")
    assert_identical(job.finish(ranks=ranks), work.run(*overrides, device=device, ranks=ranks))


def test_among_very_many_stages_a_run_goes_on_from_a_state_nearby(heat):
    job = Job(heat, f"stage=[{'{duration=1e-3, dt=1e-3},' * 131}]", "checks=false")
    job.finish()
    forget(job, "summary.json")
    assert "state_130.h5" in job.call().stdout
    assert_identical(plain_reader.load(job.directory), heat.run(*job.assignments))


def test_a_finished_run_gets_its_summary_back_without_a_step(work):
    job = Job(work, *STAGES)
    job.finish()
    forget(job, "summary.json")
    assert "Stage " not in job.call().stdout
    run, unbroken = plain_reader.load(job.directory), work.run(*STAGES)
    assert_close(run, unbroken, tolerance=0)
    # A state holds the worst values of its own stage's checks only.
    first, last = (stage | {"seconds": 0} for stage in unbroken.summary["stages"])
    assert run.summary["stages"] == [first | {"checks": {}, "thresholds": {}}, last]


@pytest.mark.parametrize("lost", [["checkpoints"], ["checkpoints", "summary.json"]])
def test_a_run_whose_only_checkpoints_are_gone_does_not_start_afresh(work, lost):
    job = Job(work)
    job.stop_after(5)
    forget(job, *lost)
    assert "no checkpoint or state" in refusal(job, ranks=2)


def test_checkpoints_on_a_disk_that_is_not_mounted_are_waited_for(work):
    job = stopped_in_stage_two(work)
    (job.directory / "checkpoints").rename(work.path / "away")
    (job.directory / "checkpoints").symlink_to(work.path / "scratch")
    assert "scratch, which is not there" in refusal(job)
    (work.path / "away").rename(work.path / "scratch")
    assert_identical(job.finish(), work.run(*job.assignments))


def test_a_checkpoint_that_cannot_be_read_is_not_taken_for_damaged(work):
    job = Job(work)
    job.stop_after(3)
    job.stop_after(3)
    newest = job.checkpoints()[-1]
    newest.rename(work.path / "away.h5")
    newest.symlink_to(work.path / "back.h5")
    assert f"cannot read {newest}" in refusal(job, status=1, ranks=2)
    (work.path / "away.h5").rename(work.path / "back.h5")
    assert "step 6" in job.stop_after(1).stdout


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ("gpe.g=7", "gpe.g"),
        ("stage.2.apply.psi=psi", "stage.2.apply.psi"),
        ("stage.2.dt=0.005", "stage.2.dt"),
        ("stage.2.duration=0.03", "stage.2.duration"),
        ("stage=[{kind='ground_state'}]", "stage 2"),
    ],
)
@pytest.mark.parametrize("states", ["true", "false"])
def test_another_deck_leaves_a_killed_run_alone(work, change, name, states):
    job = stopped_in_stage_two(work, f"output.states={states}")
    forget(job, "checkpoints", "summary.json", "log.txt")
    assert name in refusal(job, change)
    assert_identical(job.finish(), work.run(*job.assignments))


@pytest.mark.parametrize("checkpoints", ["0s", "1h"])
@pytest.mark.parametrize(
    ("failing", "cure"),
    [
        ("kind='ground_state', max_iterations=5", "max_iterations=1000"),
        ("kind='ground_state', max_iterations=60, tolerance=1e-17", "tolerance=1e-3"),
        (DRIFTING, "dt=0.001"),
    ],
)
def test_after_a_failure_only_the_failed_stage_is_done_again(work, failing, cure, checkpoints):
    job = Job(work, *STAGES, third_stage(failing), f"checkpoint.every={checkpoints}")
    job.assignments.append("gpe.potential=r2/2")
    assert job.call().returncode == 3
    assert "stage.2.apply" in refusal(job, f"stage.3.{cure}", "stage.2.apply.psi=psi")
    assert "gpe.g" in refusal(job, f"stage.3.{cure}", "gpe.g=7")
    result = job.call(changes=[f"stage.3.{cure}"])
    assert (result.returncode, "Stage 2" in result.stdout) == (0, False), result.stderr
    run, unbroken = plain_reader.load(job.directory), work.run(*job.assignments, f"stage.3.{cure}")
    assert_close(run, unbroken, tolerance=0)
    assert list(run.diagnostics["step"]) == list(unbroken.diagnostics["step"])


def test_a_stage_cannot_end_before_the_rows_that_a_killed_job_left(work):
    job = Job(work, "checkpoint.keep=1")
    job.stop_after(2)
    shutil.copytree(job.directory / "checkpoints", work.path / "early")
    job.stop_after(6)
    forget(job, "checkpoints", "summary.json")
    (work.path / "early").rename(job.directory / "checkpoints")
    assert "already run for 0.08" in refusal(job, "stage.1.duration=0.05")
    assert job.call(changes=["stage.1.duration=0.09"]).returncode == 0


def test_a_failed_extension_does_not_free_the_part_that_had_finished(work):
    job = Job(work, "gpe.g=sqrt(0.15 - t)")
    job.finish()
    assert job.call(changes=["stage.1.duration=0.2"]).returncode == 3
    assert "stage.1.dt" in refusal(job, "stage.1.dt=0.005")
    assert_close(job.finish(), work.run(*job.assignments))


def test_a_solve_that_failed_does_not_pass_for_finished(work):
    job = Job(work, *STAGES, "stage.1.max_iterations=3")
    assert [job.call().returncode for _ in range(2)] == [3, 3]
    forget(job, "summary.json")
    assert "no checkpoint or state" in refusal(job)


def test_a_first_stage_that_failed_starts_again_with_a_smaller_step(work):
    job = Job(work, "gpe={potential='r2/2', g=2}", f"stage=[{{{DRIFTING}}}]", "checkpoint.every=0s")
    assert job.call().returncode == 3
    assert "gpe.g" in refusal(job, "gpe.g=7")
    cure = ["stage.1.dt=0.001", "checkpoint.every=1h"]
    assert_identical(job.finish(changes=cure), work.run(*job.assignments, *cure))


@pytest.mark.parametrize("case", ["split step 2D", "adaptive rkl2"])
def test_a_stage_may_end_sooner_but_not_in_the_past(work, case):
    deck, overrides = CASES[case]
    work.deck.write_text(deck)
    job = Job(work, *overrides, "output.diagnostics_every=0.004", "output.snapshot_every=1")
    job.stop_after(5, changes=["stage.1.duration=100"])
    assert "has already run for" in refusal(job, "stage.1.duration=1e-9")
    job.assignments.append("stage.1.duration=0.1")
    assert_close(job.finish(), work.run(*job.assignments))


@pytest.mark.parametrize(
    ("case", "defaults"),
    [
        (
            "split step 2D",
            "gpe.mass=1 gpe.norm=1 gpe.loss=0 gpe.frame_velocity=[0,0] gpe.extra_energy=0 "
            "gpe.damping=0 gpe.chemical_potential=0 initial.normalize=true initial.time=0 seed=1 "
            "boundary.x=Periodic boundary.y_min=periodic stage.1.boundary.x=periodic",
        ),
        (
            "ground state",
            "stage.1.tolerance=1e-8 stage.1.max_iterations=100000 precision=Double "
            "gpe.units=Natural gpe.components=1 gpe.rotation=0 gpe.coupling=0 gpe.temperature=0",
        ),
        ("dipolar mixture", "gpe.mass=[1,1] gpe.dipolar.kernel=isolated gpe.spin_exchange=0"),
        (
            "fixed rkl2",
            "heat.capacity=1 heat.absolute_zero=0 boundary.y=insulated boundary.surface.flux=0 "
            "boundary.x_max={flux=0} stage.1.method=RKL2 stage.1.tolerance=1e-6",
        ),
        ("stencil", "stage.1.method=stencil stage.1.order=4 boundary.y=periodic"),
    ],
)
def test_a_key_at_its_default_may_come_and_go(work, case, defaults):
    deck, overrides = CASES[case]
    work.deck.write_text(deck)
    job = Job(work, *overrides)
    job.stop_after(1)
    job.stop_after(1, changes=defaults.split())
    assert_identical(job.finish(), work.run(*overrides))


@pytest.mark.parametrize(
    ("case", "change"),
    [
        ("stochastic", "gpe.norm=[1,1]"),
        ("stencil GPE", "stage.1.boundary.x=periodic"),
        ("fixed rkl2", "stage.1.boundary.x=insulated"),
        ("fixed rkl2", "stage.1.boundary.x_min={}"),
        ("spectral", "stage.1.order=2"),
    ],
)
def test_a_value_that_only_looks_like_the_default_is_refused(work, case, change):
    deck, overrides = CASES[case]
    work.deck.write_text(deck)
    job = Job(work, *overrides)
    job.stop_after(1)
    assert change.split("=")[0] in refusal(job, change)


def test_a_damaged_state_is_never_gone_on_from(work):
    job = Job(work, *STAGES)
    job.finish()
    damage(job.directory / "state_2.h5")
    longer = "stage.2.duration=0.2"
    assert "state_2.h5 is damaged" in refusal(job, longer, status=1, ranks=3)
    forget(job, "summary.json")
    assert "state_2.h5 is damaged" in job.stop_after(1, changes=[longer]).stderr
    assert_close(job.finish(changes=[longer]), work.run(*STAGES, longer), tolerance=0)


def test_a_kill_during_overwrite_revives_nothing(work):
    stopped = stopped_in_stage_two(work, *VORTEX)
    new = work.run(*stopped.assignments)
    preload = {"LD_PRELOAD": str(PROGRAM.parent / "tests/libsudden_death.so")}
    for removals in range(1, len(list(stopped.directory.rglob("*.*"))) + 1):
        job = Job(work, *stopped.assignments, name=f"killed{removals}")
        shutil.copytree(stopped.directory, job.directory)
        overwrite = [*job.arguments()[:-1], "--overwrite"]
        assert work.call(*overwrite, env=preload | {"FATAL_REMOVAL": str(removals)}).returncode < 0
        assert_identical(job.finish(), new)


def test_a_users_log_does_not_make_a_folder_a_run(work):
    (work.path / "state_7.h5").write_text("mine")
    (work.path / "log.txt").write_text(work.call(work.deck).stdout)
    job = Job(work, "gpe.g=5", name=".")
    assert "Quench did not write" in refusal(job)


def test_the_output_may_be_sent_to_the_runs_own_log(work):
    (work.path / "here").mkdir()
    with (work.path / "here/log.txt").open("w") as log:
        subprocess.run(command(work.deck, "--output", work.path / "here"), stdout=log, check=True)
    assert (work.path / "here/log.txt").read_text().count("Stage 1") == 1


def test_a_copy_by_hard_links_leaves_the_original_alone(work):
    job = Job(work, *VORTEX)
    job.stop_after(3)
    for name in "resumed", "replaced":
        subprocess.run(["cp", "-al", job.directory, work.path / name], check=True)
    before = {path: path.read_bytes() for path in job.finish().directory.rglob("*.*")}
    Job(work, *VORTEX, name="resumed").stop_after(1)
    assert work.call(work.deck, "--output", "replaced", "--overwrite").returncode == 0
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize("name", ["diagnostics.csv", "vortices.csv"])
def test_a_table_is_kept_or_refused_but_never_emptied(work, name):
    job = Job(work, *VORTEX)
    job.stop_after(5)
    table = job.directory / name
    text = table.read_text()
    header, first, *rest = text.splitlines(keepends=True)
    for spoilt, line in (text.replace(",", ";"), 1), (header + "a note\n" + first, 2):
        table.write_text(spoilt)
        assert f"{name}:{line}: expected" in refusal(job)
    table.write_text("".join([header, ",,,\n", first, *rest]).rstrip(), "utf-8-sig", newline="\r\n")
    job.stop_after(1)
    table.write_bytes(table.read_bytes() + bytes(100) + b"7,7\n")
    assert_identical(job.finish(), work.run(*VORTEX))


@pytest.mark.parametrize("name", ["diagnostics.csv", "vortices.csv"])
def test_a_missing_table_draws_a_warning(work, name):
    job = Job(work, *VORTEX)
    job.stop_after(5)
    forget(job, name)
    assert f"warning: {job.directory / name}" in job.stop_after(1).stderr


def test_a_finished_run_on_a_read_only_disk_is_finished(work):
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True, check=False).returncode != 0:
        pytest.skip("this system does not let a user mount a disk")
    job = Job(work)
    job.finish()
    script = "mount --bind job job && mount -o remount,bind,ro job && exec "
    script += shlex.join(command(*job.arguments()))
    result = subprocess.run(
        ["unshare", "-rm", "sh", "-c", script], cwd=work.path, capture_output=True, text=True
    )
    assert (result.returncode, "has finished" in result.stdout) == (0, True), result.stderr


def test_a_lock_of_the_kind_that_crosses_nodes_keeps_a_job_out(work):
    job = Job(work)
    job.stop_after(1)
    with (job.directory / "log.txt").open("a") as log:
        fcntl.lockf(log, fcntl.LOCK_EX)
        result = work.call(work.deck, "--output", job.directory, "--overwrite")
    assert (result.returncode, "in progress" in result.stderr) == (2, True)
