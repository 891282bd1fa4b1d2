"""Transports, chunks, the job scripts and the benchmarks of several ranks."""

import json
import os
import shutil
import subprocess

import pytest

import plain_reader
from harness import MPIEXEC, PROGRAM, ROOT, command, errors, settings
from restarts import CASES, OUTPUT, STOPPED, Job, assert_close, assert_identical

EXCHANGING = ["split step 2D", "split step 3D", "ground state", "adaptive rkl2", "steady state"]
EXCHANGING += ["local split step"]


@pytest.fixture(scope="module")
def mpi_is_cuda_aware():
    info = subprocess.run(command("info", ranks=2), capture_output=True, text=True, check=True)
    return ", CUDA-aware" in info.stdout


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["gpu"], indirect=True)
@pytest.mark.parametrize("transport", ["host", "ipc", "cuda-aware"])
@pytest.mark.parametrize("case", EXCHANGING)
def test_every_transport_gives_the_same_bits(work, device, mpi_is_cuda_aware, case, transport):
    deck, overrides = CASES[case]
    work.deck.write_text(deck)
    job = Job(work, *overrides, device=device)
    result = job.call("--transport", transport, "--chunk-size", "4KiB", ranks=3)
    if transport == "cuda-aware" and not mpi_is_cuda_aware:
        assert (result.returncode, len(errors(result))) == (2, 1)
        assert not job.directory.exists()
        return
    assert result.returncode == 0, result.stderr
    assert f"Transport: {transport}" in result.stdout
    assert "rank 2 on GPU" in result.stdout
    assert_identical(plain_reader.load(job.directory), work.run(*overrides, device=device, ranks=3))


@pytest.mark.parametrize("case", EXCHANGING)
@pytest.mark.long
def test_messages_and_writes_beyond_the_chunk_limit_go_in_parts(work, case):
    deck, overrides = CASES[case]
    work.deck.write_text(deck)
    job = Job(work, *OUTPUT, *overrides)
    assert job.call("--chunk-size", 100, "--stop-after", 3, ranks=3).returncode == STOPPED
    assert job.call("--chunk-size", 700, ranks=3).returncode == 0
    assert_close(
        plain_reader.load(job.directory), work.run(*job.assignments, ranks=3), tolerance=1e-13
    )


def test_a_long_series_is_indexed_to_its_end(work):
    run = work.run(
        "grid.points=[4,4]", "checks=false", "stage.1.duration=3", "output.snapshot_every=0.01"
    )
    assert (
        (run.directory / "snapshots.xmf").read_text().count("<Time ") == len(run.snapshots) == 301
    )


def test_the_mpirun_script_starts_and_goes_on(work):
    script = [ROOT / "inputs/mpirun_job.sh", "2", "deck.toml", "--stop-after", "6"]
    environment = os.environ | {"QUENCH": str(PROGRAM)}
    statuses = [subprocess.call(script, cwd=work.path, env=environment) for _ in range(3)]
    assert statuses == [STOPPED, 0, 0]


def with_stand_ins_for_slurm(work):
    stand_ins = {
        "squeue": "cat time_left",
        "srun": 'echo "$@" > launch; while [ "${1#--}" != "$1" ]; do shift; done\n'
        'exec "$@" --device cpu',
        "scontrol": 'echo "$@" >> requests',
    }
    for name, body in stand_ins.items():
        (work.path / name).write_text(f"#!/bin/sh\n{body}\n")
        (work.path / name).chmod(0o755)
    path = f"{work.path}:{os.environ['PATH']}"
    return os.environ | {"QUENCH": str(PROGRAM), "PATH": path, "SLURM_JOB_ID": "7"}


def test_the_slurm_script_requeues_itself_unless_told_to_stop(work):
    environment = with_stand_ins_for_slurm(work)

    def slot(time_left):
        (work.path / "time_left").write_text(time_left)
        script = [ROOT / "inputs/slurm_job.sh", "deck.toml"]
        return subprocess.call(script, cwd=work.path, env=environment)

    assert slot("0:00.01") == 0
    (work.path / "deck.out/STOP").touch()
    assert slot("1-00:00:00") == STOPPED
    assert slot("11:59:58") == 0
    launch = (work.path / "launch").read_text()
    assert all(word in launch for word in ("--mpi=pmix", "--wait=60", "--device gpu"))
    assert (work.path / "requests").read_text() == "requeue 7\n"
    assert plain_reader.load(work.path / "deck.out").summary["status"] == "finished"


@pytest.mark.long
def test_the_large_tangle_is_tested_and_then_run_with_a_cube_for_each_task(work):
    for name in ("large_tangle.toml", "slurm_job.sh"):
        shutil.copy(ROOT / "inputs" / name, work.path)
    (work.path / "time_left").write_text("1:00:00")
    small = settings("parameters.side=20", "stage.2.duration=0.1")
    environment = with_stand_ins_for_slurm(work) | {"SLURM_NTASKS": "2"}
    script = [ROOT / "inputs/large_tangle_job.sh", *small]
    assert subprocess.call(script, cwd=work.path, env=environment) == 0
    assert json.loads((work.path / "selftest-7.json").read_text())["passed"]
    assert "20 x 20 x 40 points" in (work.path / "large_tangle.out/log.txt").read_text()


def test_the_selftest_proves_each_link_and_each_kind_of_run(work, device):
    before = set(work.contents())
    result = work.call("selftest", "--device", device, "--json", "found.json", ranks=3)
    assert result.returncode == 0, result.stdout + result.stderr
    assert set(work.contents()) == before | {work.path / "found.json"}
    found = json.loads((work.path / "found.json").read_text())
    assert found["passed"]
    assert len({(link["from"], link["to"]) for link in found["links"]}) == 6
    assert all(link["bytes_per_second"] > 0 < link["latency_seconds"] for link in found["links"])
    assert [run["ranks"] for run in found["runs"]] == [3] * 6
    stored = json.loads((ROOT / "tests/formats/2/selftest.json").read_text())
    assert stored.keys() <= found.keys()
    assert all(stored[key][0].keys() <= found[key][0].keys() for key in ("links", "runs"))


@pytest.mark.long
def test_the_selftest_fails_where_no_checkpoint_can_be_written():
    arguments = command("selftest", "--device", "cpu", ranks=2)
    result = subprocess.run(arguments, cwd="/proc", capture_output=True, text=True, timeout=300)
    assert result.returncode == 1
    assert "FAILED, checkpoint: cannot make a folder here" in result.stdout


def test_tasks_that_srun_has_not_joined_are_refused(work):
    step = {"SLURM_STEP_NUM_TASKS": "4"}
    result = work.call(work.deck, env=step)
    assert (result.returncode, list(work.path.iterdir())) == (2, [work.deck])
    assert "--mpi=pmix" in errors(result)[0]
    work.run(env=step, ranks=2)
    work.run(env={"SLURM_NTASKS": "4", "SLURM_PROCID": "0"})  # as in a batch script itself
    subprocess.run(
        [MPIEXEC, "-n", "1", *command(work.deck)], cwd=work.path, env=os.environ | step, check=True
    )


def test_a_driver_that_cannot_be_used_draws_a_warning(work, info):
    if "CPU back end only" in info:
        pytest.skip("this build has no GPU back end")
    libraries = f"{PROGRAM.parent}/tests/old_driver:{os.environ.get('LD_LIBRARY_PATH', '')}"
    for device, warnings in ("auto", 1), ("cpu", 0):
        run = work.run(device=device, env={"LD_LIBRARY_PATH": libraries}, ranks=2)
        assert run.summary["device"] == "cpu"
        assert (run.directory / "log.txt").read_text().count("no GPU can be used") == warnings


def test_bench_scales_over_the_ranks(work, device):
    options = ["--device", device, "--json", "out.json"]
    result = work.call("bench", "gpe-32^3", "heat-16^3-weak", *options, ranks=3)
    assert result.returncode == 0, result.stderr
    strong, weak = json.loads((work.path / "out.json").read_text())["cases"]
    assert [run["ranks"] for run in strong["runs"]] == [1, 2, 3]
    assert f"{strong['serial_fraction']:.3f}" in result.stdout
    assert [run["grid"] for run in weak["runs"]] == ["16 x 16 x 16", "16 x 16 x 32"]


def test_bench_times_snapshots_and_leaves_none(work, device):
    result = work.call("bench", "gpe-16^2-snapshots", "--device", device, "--json", "out.json")
    assert result.returncode == 0, result.stderr
    (case,) = json.loads((work.path / "out.json").read_text())["cases"]
    assert case["ratio"] == case["baseline_seconds_per_step"] / case["stage_seconds_per_step"]
    assert sorted(path.name for path in work.path.iterdir()) == ["deck.toml", "out.json"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--wall-time", "soon"], "--wall-time: expected a time"),
        (["--wall-time", "0"], "--wall-time: expected a time"),
        (["--stop-after", "1.5"], "--stop-after: expected a number of steps"),
        (["--transport", "pigeon"], "expected auto|host|cuda-aware|ipc"),
        (["--resume", "--overwrite"], "excludes"),
        (settings("checkpoint.every=often"), "checkpoint.every: expected a time"),
        (settings("checkpoint.keep=0"), "checkpoint.keep"),
    ],
)
def test_bad_settings_are_refused(work, arguments, message):
    result = work.call("deck.toml", *arguments)
    assert (result.returncode, list(work.path.iterdir())) == (2, [work.deck])
    assert message in result.stderr
