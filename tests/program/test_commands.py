"""check, info, bench, and what a run shows."""

import contextlib
import json
import os
import pty
import re
import subprocess

import h5py
import pytest

from harness import ROOT, command, final, settings
from restarts import CASES, Job


@pytest.mark.parametrize(("ranks", "fft"), [(1, "auto"), (3, "auto"), (1, "library")])
@pytest.mark.parametrize(
    "stage", ["{duration=0.002, dt=1e-3}", "{kind='ground_state', tolerance=1}"]
)
@pytest.mark.long
def test_check_predicts_the_peak_memory_and_the_disk(work, device, ranks, fft, stage):
    deck = ["grid.z=[-5,5]", "grid.points=[128,96,100]", f"stage=[{stage}]"]
    options = ["--ranks", ranks, "--device", device, "--fft", fft]
    plan = work.call("check", "deck.toml", *settings(*deck), *options).stdout
    assert list(work.path.iterdir()) == [work.deck]
    memory, disk = (
        float(re.search(rf"{label}: +(\S+) MiB", plan)[1]) * 2**20 for label in ("Memory", "Disk")
    )
    run = work.run(*deck, device=device, fft=fft, ranks=ranks)
    assert memory == pytest.approx(run.summary["peak_bytes_per_rank"], rel=0.1)
    written = sum(path.stat().st_size for path in run.directory.rglob("*.*"))
    assert disk == pytest.approx(written, rel=0.1)


def test_check_counts_the_noise_of_a_large_grid_without_making_it(work, device):
    def memory(potential):
        deck = "grid.z=[-5,5]", "grid.points=[1024,1024,1024]", f"gpe.potential={potential}"
        check = command("check", work.deck, *settings(*deck), "--device", device)
        limited = ["sh", "-c", 'ulimit -d 4000000; exec "$@"', "sh", *check]  # in KiB
        result = subprocess.run(limited, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stderr
        return float(re.search(r"Memory: +(\S+) GiB", result.stdout)[1])

    # The root is real only if the noise is as weak as the filter leaves it.
    assert memory("sqrt(0.03 + noise(5)) + noise(3)") >= memory("0") + 16


def test_a_run_too_large_for_memory_is_refused_before_its_noise_is_made(work):
    deck = "grid.z=[-5,5]", "grid.points=[1024,1024,1024]", "initial.psi=noise(5)"
    huge = "stage=[{duration=0}, {duration=0, grid={points=[8192,8192,8192]}}]"
    run = command(work.deck, *settings(*deck, huge), "--device", "cpu")
    limited = ["sh", "-c", 'ulimit -d 4000000; exec "$@"', "sh", *run]  # in KiB
    result = subprocess.run(limited, cwd=work.path, capture_output=True, text=True, check=False)
    assert result.returncode == 2
    assert "does not fit in memory" in result.stderr


def test_a_large_run_has_noise_on_all_its_points(work):
    work.deck.write_text("[equations]\nu = 0\n[[stage]]\nduration = 0\n")
    run = work.run(
        "grid={points=[2100,2048], x=[0,1], y=[0,1]}",
        "initial.u=noise(1e9)",
        "checks=false",
        "output={fields=[], states=false, integrals={variance='u^2'}}",
    )
    assert run.diagnostics["variance"][-1] == pytest.approx(1, abs=0.01)


def test_a_warning_appears_once(work):
    run = work.run("grid.points=[2,2]", "checks=false", ranks=3)
    assert (run.directory / "log.txt").read_text().count("can use 2 of the 3 ranks") == 1


def test_info_names_the_version_and_the_libraries(work):
    info = work.call("info").stdout
    assert work.call("--version").stdout.strip() in info
    assert all(word in info for word in ("MPI", "HDF5", "fftw", "GPU"))


@pytest.mark.parametrize("case", CASES)
@pytest.mark.long
def test_check_predicts_the_size_of_a_checkpoint(work, case):
    deck, overrides = CASES[case]
    work.deck.write_text(deck)
    job = Job(work, *overrides)
    plan = work.call("check", "deck.toml", *settings(*overrides)).stdout
    job.stop_after(1)
    with h5py.File(job.checkpoints()[0]) as file:
        size = sum(array.nbytes for array in file["restart"].values())
    number, unit = re.search(r"checkpoints of (\S+) (\S+) each", plan).groups()
    assert 0.99 * size <= float(number) * {"B": 1, "KiB": 1024}[unit] <= 1.51 * size


def test_bench_reports_the_step_beside_its_baselines(work, device):
    result = work.call("bench", "gpe-32^3", "--device", device, "--json", "out.json")
    assert result.returncode == 0, result.stderr
    (case,) = json.loads((work.path / "out.json").read_text())["cases"]
    assert case["baseline"] == {"cpu": "FFTW", "gpu": "cuFFT"}[device]
    step = case["step_seconds"]
    assert step["least"] <= step["median"] <= step["most"]
    assert case["ratio"] == case["baseline_seconds"]["median"] / step["median"]
    assert case["points_per_second"] == 32**3 / step["median"]
    assert min(case["memory_share"], case["arithmetic_share"]) > 0
    assert case["limit"] in {"memory", "arithmetic", "latency"}
    assert ("speedup_over_cpu" in case) == (device == "gpu")
    (stored,) = json.loads((ROOT / "tests/formats/2/bench.json").read_text())["cases"]
    assert device == "gpu" or stored.keys() <= case.keys()


def test_tuning_is_refused_without_a_gpu(work):
    result = work.call("bench", "--tune", "--device", "cpu", env={"QUENCH_TUNING": "t.json"})
    assert result.returncode == 2
    assert "only GPU kernels are tuned" in result.stderr
    assert not (work.path / "t.json").exists()


@pytest.mark.parametrize("device", [pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True)
def test_a_tuning_is_stored_and_changes_no_bit(heat, device):
    deck = ["grid.points=[256,256]", "stage.1={method='euler', duration=1e-4}"]
    path = heat.path / "cache/tuning.json"
    env = {"QUENCH_TUNING": str(path)}
    usual = heat.run(*deck, device=device, env=env)
    result = heat.call("bench", "heat-256^2", "--tune", env=env)
    assert result.returncode == 0, result.stderr
    assert len(json.loads(path.read_text())["cards"]) == 1
    assert final(heat.run(*deck, device=device, env=env)) == final(usual)

    path.write_text("{")
    result = heat.call("deck.toml", env=env)
    assert result.returncode == 0
    assert "tuning.json is left aside" in result.stdout + result.stderr
    assert heat.call("bench", "heat-256^2", "--tune", env=env).returncode == 2
    assert path.read_text() == "{"


@pytest.mark.parametrize("variant", ["", "-materials", "-rkl2"])
@pytest.mark.long
def test_bench_times_heat_beside_a_copy(work, device, variant):
    result = work.call("bench", f"heat-24^3{variant}", "--device", device, "--json", "out.json")
    assert result.returncode == 0, result.stderr
    (case,) = json.loads((work.path / "out.json").read_text())["cases"]
    assert case["baseline"] == {"cpu": "loop", "gpu": "1-step"}[device]
    assert case["copy_seconds"]["median"] > 0


@pytest.mark.parametrize(
    ("stage", "fields"),
    [
        ("{duration=1e-5, method='euler'}", 2),
        ("{duration=1e-5, dt=1e-5}", 6),
        ("{kind='steady_state', tolerance=1}", 14),
    ],
)
def test_check_predicts_the_few_fields_of_a_uniform_material(heat, device, stage, fields):
    deck = ["grid.z=[0,1]", "grid.points=[128,96,100]", f"stage=[{stage}]", "output.fields=[]"]
    deck += ["boundary.x={temperature=0}", "output.diagnostics_every=1"]
    plan = heat.call("check", "deck.toml", *settings(*deck), "--device", device).stdout
    peak = heat.run(*deck, device=device).summary["peak_bytes_per_rank"]
    assert float(re.search(r"Memory: +(\S+) MiB", plan)[1]) * 2**20 == pytest.approx(peak, rel=0.1)
    assert fields <= peak / (128 * 96 * 100 * 8) < 1.15 * fields  # with their halos


def on_a_terminal(work, *arguments, ranks=1):
    """The first part of what an endless run shows."""
    ours, theirs = pty.openpty()
    endless = command("deck.toml", "--set", "stage.1.duration=1e6", *arguments, ranks=ranks)
    with subprocess.Popen(endless, cwd=work.path, stdin=subprocess.DEVNULL, stdout=theirs) as run:
        os.close(theirs)
        shown = ""
        while "left" not in shown:
            shown += os.read(ours, 4096).decode()
        run.terminate()
    os.close(ours)
    return shown


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_terminal_gets_a_live_bar(work, ranks):
    shown = on_a_terminal(work, "--device", "cpu", ranks=ranks)
    assert re.search(r"\r.*1/1 \[ *\].*t=.*norm=.*energy=.*steps/s.*left", shown)


def test_a_terminal_shows_a_solve_whose_first_residual_is_zero(work):
    """A uniform gas that attracts is exactly stationary, and a saddle."""
    (work.path / "gas.toml").write_text("""
        grid = { points = [32], x = [0, 16] }
        gpe = { g = -0.1, norm = 16 }
        initial = { psi = 1 }
        stage = [{ kind = "ground_state" }]""")
    ours, theirs = pty.openpty()
    gas = command("gas.toml", "--device", "cpu")
    with subprocess.Popen(gas, cwd=work.path, stdin=subprocess.DEVNULL, stdout=theirs) as run:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # the end of a terminal's output
            while more := os.read(ours, 4096):
                shown += more
    os.close(ours)
    assert run.returncode == 0
    assert b"]  0% iteration" in shown
    assert b"Left a saddle" in shown


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.long
def test_a_batch_log_gets_plain_lines(work, ranks):
    endless = command("deck.toml", "--device", "cpu", "--set", "stage.1.duration=1e6", ranks=ranks)
    with subprocess.Popen(endless, cwd=work.path, stdout=subprocess.PIPE) as run:
        line = next(line for line in run.stdout if b"left" in line)
        run.terminate()
    assert re.fullmatch(rb"  stage 1/1 +0% t=[ -~]* steps/s [ -~]* left\r?\n", line)


def test_bench_times_an_ensemble_beside_its_members_alone(work, device):
    result = work.call("bench", "gpe-64-8values", "--device", device, "--json", "out.json")
    assert result.returncode == 0, result.stderr
    (found,) = json.loads((work.path / "out.json").read_text())["cases"]
    assert found["batches"] == 1
    assert found["points_per_second"] * found["step_seconds"] == pytest.approx(8 * 64)
