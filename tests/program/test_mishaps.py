"""Kills, signals, clocks, damage and full disks: nothing is lost, and nothing hangs."""

import contextlib
import ctypes
import os
import random
import shlex
import signal
import subprocess
import time
from pathlib import Path

import pytest

import plain_reader
from harness import MPIEXEC, PROGRAM, command, errors
from restarts import CASES, STOPPED, Job, assert_identical, open_everything, wait_for

pytestmark = pytest.mark.long

ENDLESS = ["stage.1.duration=1e6", "output.diagnostics_every=1"]


def ranks_of(launcher):
    return [
        int(pid)
        for pid in Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text().split()
    ]


def started(job, *options, ranks=1):
    """A job that has reached its time loop."""
    before = job.log_size()
    process = job.start(*options, ranks=ranks)
    log = job.directory / "log.txt"
    wait_for(lambda: job.log_size() > before and b"Stage " in log.read_bytes()[before:], process)
    return process


def status_of(process):
    try:
        process.communicate(timeout=120)
    finally:
        process.kill()
    return process.returncode


@pytest.mark.parametrize(
    ("case", "stages", "ranks"),
    [
        ("split step 2D", "[{kind='ground_state'}, {duration=0.5, dt=0.004}]", 1),
        ("adaptive rkl2", "[{duration=0.3, tolerance=1e-4}, {kind='steady_state'}]", 2),
    ],
    ids=["gpe", "heat"],
)
def test_thirty_kills_lose_nothing(work, case, stages, ranks):
    deck, overrides = CASES[case]
    work.deck.write_text(deck)
    overrides = [*overrides, f"stage={stages}", "checkpoint.every=0s"]
    overrides += ["output.snapshot_every=0.008", "output.diagnostics_every=0.002"]
    job = Job(work, *overrides)
    chance = random.Random(4)
    for _ in range(30):
        # The limit keeps a quick machine from finishing before all the kills.
        process = started(job, "--stop-after", 3, ranks=ranks)
        time.sleep(chance.uniform(0, 0.03))
        for pid in ranks_of(process) if ranks > 1 and process.poll() is None else []:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        process.kill()
        assert status_of(process) in (-signal.SIGKILL, STOPPED)
        open_everything(job.directory)
    run = job.finish(ranks=ranks)
    assert_identical(run, work.run(*overrides, ranks=ranks))
    assert list(job.directory.rglob("*.part")) == []
    assert "damaged" not in (job.directory / "log.txt").read_text()


def test_a_lock_that_open_mpi_left_at_a_kill_holds_up_no_job(work):
    libc, name = ctypes.CDLL(None), b"/OMPIO_state_13.h5.part"
    libc.sem_open.restype = ctypes.c_void_p
    assert libc.sem_open(name, os.O_CREAT, 0o600, 0)
    try:
        job = Job(work, f"stage=[{'{duration=0},' * 13}]")
        assert status_of(job.start(ranks=2)) == 0
    finally:
        libc.sem_unlink(name)


def flip(place):
    def damage(data):
        data[int(place * (len(data) - 1))] ^= 0x10
        return data

    return damage


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-1], lambda data: data[:700], lambda _: b"", lambda data: data + b"\0"]
    + [flip(place) for place in (0, 0.002, 0.01, 0.03, 0.2, 0.7, 1)],
)
def test_a_damaged_checkpoint_is_named_and_the_one_before_is_used(work, damage):
    job = Job(work, "output.snapshot_every=0.02")
    job.stop_after(3)
    job.stop_after(4)
    older, newest = job.checkpoints()
    newest.write_bytes(damage(bytearray(newest.read_bytes())))
    result = job.stop_after(1)
    assert f"warning: {newest} is damaged" in result.stderr
    assert job.checkpoints()[0] == older
    assert len(plain_reader.load(job.directory).snapshots) == 3
    assert_identical(job.finish(), work.run(*job.assignments))


def test_no_good_checkpoint_is_an_error_that_changes_nothing(work):
    job = Job(work)
    job.stop_after(3)
    (only,) = job.checkpoints()
    only.write_bytes(flip(0.9)(bytearray(only.read_bytes())))
    before = work.contents()
    result = job.call(ranks=3)
    assert (result.returncode, len(errors(result)), work.contents()) == (1, 1, before)


def test_overwrite_deletes_the_checkpoints(work):
    job = Job(work)
    job.stop_after(3)
    assert work.call("deck.toml", "--output", job.directory, "--overwrite").returncode == 0
    assert job.checkpoints() == []


@pytest.mark.parametrize(
    ("name", "ranks"),
    [(name, 1) for name in ("SIGUSR1", "SIGTERM", "SIGINT", "SIGHUP", "SIGXCPU")]
    + [("SIGUSR1", 3), ("STOP", 3)],
)
def test_a_signal_or_a_stop_file_checkpoints_and_exits(work, device, name, ranks):
    job = Job(work, *ENDLESS, device=device)
    process = started(job, ranks=ranks)
    if name == "STOP":
        (job.directory / "STOP").touch()
    else:
        process.send_signal(getattr(signal, name))
    assert status_of(process) == STOPPED
    summary = plain_reader.load(job.directory).summary
    assert (summary["status"], summary["stopped_by"]) == ("stopped", name)
    job.stop_after(2)
    assert (
        plain_reader.load(job.directory).summary["stages"][0]["steps"]
        == summary["stages"][0]["steps"] + 2
    )


def test_a_run_under_nohup_outlives_its_terminal(work):
    job = Job(work, *ENDLESS)
    usual = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        process = started(job)
    finally:
        signal.signal(signal.SIGHUP, usual)
    process.send_signal(signal.SIGHUP)
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(1)
    process.send_signal(signal.SIGUSR1)
    assert status_of(process) == STOPPED


def test_a_signal_to_one_rank_stops_them_all(heat):
    job = Job(heat, *ENDLESS, "stage.1.method=euler")
    process = started(job, ranks=3)
    os.kill(ranks_of(process)[-1], signal.SIGUSR1)
    assert status_of(process) == STOPPED


def test_a_terminated_mpirun_leaves_a_checkpoint(work, monkeypatch):
    monkeypatch.setenv("OMPI_MCA_odls_base_sigkill_timeout", "3")
    job = Job(work, *ENDLESS)
    process = started(job, ranks=2)
    process.terminate()
    status_of(process)  # its own, and not the ranks'
    assert plain_reader.load(job.directory).summary["stopped_by"] == "SIGTERM"
    assert "Resuming from" in job.stop_after(1).stdout


@pytest.mark.parametrize("limit", ["0.01s", "0:00:01.5"])
def test_the_wall_time_stops_a_job_once_it_has_made_progress(work, limit):
    job = Job(work, *ENDLESS)
    assert job.call("--wall-time", limit, ranks=2).returncode == STOPPED
    summary = plain_reader.load(job.directory).summary
    assert summary["stopped_by"] == "--wall-time"
    assert summary["stages"][0]["steps"] > 0


def test_a_live_directory_is_refused_until_its_process_dies(work):
    job = Job(work, *ENDLESS)
    process = started(job)
    (job.directory / "log.txt").rename(work.path / "old log.txt")
    result = job.call("--stop-after", 1)
    process.kill()
    assert (result.returncode, status_of(process)) == (2, -signal.SIGKILL)
    assert "in progress" in result.stderr
    job.stop_after(1)


def test_a_state_that_is_not_finite_is_never_checkpointed(work, device):
    job = Job(
        work, "gpe.g=sqrt(0.05 - t)", "output.diagnostics_every=1", "checks=false", device=device
    )
    job.stop_after(2)
    assert job.call("--stop-after", 20, ranks=2).returncode == 3
    assert len(job.checkpoints()) == 1
    open_everything(job.directory)


def limited(arguments, kibibytes):
    """The shell's limit counts blocks of 512 bytes."""
    return ["sh", "-c", f"ulimit -f {2 * kibibytes}; exec {shlex.join(command(*arguments))}"]


@pytest.mark.parametrize("failing", ["the only rank", "the root", "the last rank"])
@pytest.mark.parametrize("written", ["checkpoints", "snapshots"])
def test_a_failed_write_on_one_rank_ends_them_all_with_the_cause(work, written, failing):
    job = Job(work, "grid.points=[128,128]", "stage.1.dt=0.001", "stage.1.duration=0.01")
    job.assignments += ["output.snapshot_every=0.004"] if written == "snapshots" else []
    ranks = 1 if failing == "the only rank" else 3
    job.stop_after(2, ranks=ranks)
    arguments = job.arguments("--stop-after", 4)
    launch = limited(arguments, 100)
    if ranks > 1:
        groups = [["-n", "1", *launch], ["-n", "2", *command(*arguments)]]
        first, second = groups if failing == "the root" else groups[::-1]
        # Open MPI's shared memory is a file too.
        launch = [
            MPIEXEC,
            "--mca",
            "btl",
            "self,tcp",
            "--mca",
            "btl_tcp_if_include",
            "lo",
            *first,
            ":",
            *second,
        ]
    result = subprocess.run(launch, capture_output=True, text=True, timeout=120, check=False)
    assert (result.returncode, len(errors(result))) == (1, 1), result.stderr
    assert written in result.stderr
    assert "File too large" in result.stderr
    assert plain_reader.load(job.directory).summary["status"] == "failed"
    assert list(job.directory.rglob("*.part")) == []
    assert_identical(job.finish(ranks=ranks), work.run(*job.assignments, ranks=ranks))


def test_a_write_that_mpi_io_loses_is_found(work):
    job = Job(
        work, "grid.points=[128,128]", "stage.1.dt=0.001", "output.fields=[]", "checkpoint.keep=1"
    )
    job.stop_after(2)
    (good,) = job.checkpoints()
    broken_disk = {"LD_PRELOAD": str(PROGRAM.parent / "tests/libfailing_writes.so")}
    result = work.call(*job.arguments("--stop-after", 2), ranks=3, env=broken_disk)
    assert (result.returncode, job.checkpoints()) == (1, [good]), result.stderr
    assert "checkpoints/000000002.h5" in errors(result)[0]


NETWORK_DISK = {"LD_PRELOAD": str(PROGRAM.parent / "tests/libnetwork_disk.so")}


def test_a_disk_without_flock_or_fallocate_serves(work):
    assert_identical(work.run(ranks=2, env=NETWORK_DISK), work.run(ranks=2))


@pytest.mark.parametrize(
    ("output", "lost"), [("format='vtk'", "000001_0.vti"), ("vortices=true", "vortices.csv")]
)
def test_a_write_that_fails_only_on_closing_is_found(work, needs_vtk, output, lost):
    result = work.call(
        work.deck, "--set", f"output.{output}", env=NETWORK_DISK | {"LOST_FILE": lost}
    )
    assert result.returncode == 1
    assert lost in errors(result)[0]
    assert "quota" in errors(result)[0]


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("spare", [0, 8, 100, 400], ids=lambda spare: f"{spare} KiB free")
def test_a_full_disk_leaves_the_last_checkpoint_good(heat, ranks, spare):
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True, check=False).returncode != 0:
        pytest.skip("this system does not let a user mount a small disk")
    job = Job(heat, "grid.points=[128,128]", "stage.1.dt=0.005", "output.snapshot_every=0.02")
    job.stop_after(2, ranks=ranks)
    kept = heat.path / "kept"
    job.directory.rename(kept)
    job.directory.mkdir()
    used = sum(-(-path.stat().st_size // 4096) * 4 for path in kept.rglob("*.*"))
    script = f"""
        mount -t tmpfs -o size={used + spare}k none job && cp -r kept/. job && rm -r kept || exit 99
        {shlex.join(command(*job.arguments("--stop-after", 7), ranks=ranks))}
        status=$?; cp -r job kept; exit $status"""
    result = subprocess.run(
        ["unshare", "-rm", "sh", "-c", script],
        cwd=heat.path,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert (result.returncode, len(errors(result))) == (1, 1), result.stderr
    assert "No space left on device" in result.stderr
    job.directory.rmdir()
    kept.rename(job.directory)
    open_everything(job.directory)
    assert_identical(job.finish(ranks=ranks), heat.run(*job.assignments, ranks=ranks))


def test_a_command_with_nothing_to_save_dies_of_a_signal(work):
    endless = command("bench", *["gpe-64^3"] * 1000, "--device", "cpu")
    with subprocess.Popen(endless, cwd=work.path, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        assert status_of(process) == -signal.SIGTERM
