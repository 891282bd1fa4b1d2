"""The checks that stop a run: what they blame, what they record, and how a run goes on."""

import numpy as np
import pytest

import plain_reader
from harness import ROOT, Workspace, errors, settings
from restarts import Job, assert_close, assert_identical

# A packet in free flight, which reaches the faces along y at about t = 1.5.
FLIGHT = """\
[grid]
points = [64, 32]
x = [-20, 20]
y = [-5, 5]

[gpe]

[initial]
psi = "exp(-x^2/4 - y^2/2)"

[[stage]]
duration = 3
dt = 0.01
"""

# A wave that steepens into a shock at t = 1.
BURGERS = """\
[grid]
points = [48]
x = [0, "2*pi"]

[equations]
u = "-dx(u^2/2) + 0.002*laplacian(u)"

[initial]
u = "sin(x)"

[[stage]]
duration = 2
dt = 0.01
"""

BRIEF = "stage.1.duration=0.3"


@pytest.fixture
def flight(tmp_path):
    return Workspace(tmp_path, FLIGHT)


def stop(work, *changes, status=3, device="cpu", ranks=1):
    """The one message with which the run stops."""
    result = Job(work, *changes, device=device).call(ranks=ranks)
    assert result.returncode == status, result.stderr
    (message,) = errors(result)
    return message


def summary(work):
    return plain_reader.load(work.path / "job").summary


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_small_box_is_blamed_with_its_axis_its_value_and_its_key(flight, device, ranks):
    message = stop(flight, device=device, ranks=ranks)
    stage = summary(flight)["stages"][0]
    assert "box is too small along y" in message
    assert "checks.edge" in message
    assert f"{stage['checks']['edge']:.2g}" in message
    assert stage["checks"]["edge"] > stage["thresholds"]["edge"] == 1e-3


def test_a_reflected_packet_may_not_come_round_behind_its_wall(flight):
    message = stop(
        flight,
        "grid={points=[96], x=[-12,12]}",
        "gpe.potential=900*exp(-x^2/2)",
        "initial.psi=exp(-(x + 6)^2/2 + 1.3*i*x)",
        "stage.1.duration=6",
    )
    assert "box is too small along x" in message


@pytest.mark.parametrize("method", ["stencil", "spectral"])
def test_a_start_that_the_grid_never_resolves_is_stopped(tmp_path, method):
    work = Workspace(tmp_path, BURGERS)
    narrow = ["initial.u=exp(-(x - 3)^2/0.022)", f"stage.1.method={method}"]
    assert "has stayed in its shortest" in stop(work, *narrow, "equations.u=-dx(u) - u^2/99")
    work.run(*narrow, "equations.u=0.1*laplacian(u) - u^2/99")


def test_any_rise_counts_in_the_full_tail_of_a_smooth_start(flight):
    fast = [
        "grid={points=[64], x=[-17,17]}",
        "initial.psi=exp(-(x + 6)^2/2 + 3.4*i*x)",
        "stage.1.duration=2.3",
    ]
    assert "does not resolve psi" in stop(flight, *fast, "gpe.potential=40*exp(-x^2/0.2)")
    flight.run(*fast)


# A pulse five cells wide crosses its box ten times.
CROSSINGS = ["initial.u=exp(-(x - 3)^2/0.155)", "equations.u=-dx(u)", "stage.1.duration=63"]


def test_a_pulse_that_a_stencil_disperses_is_stopped(tmp_path):
    message = stop(Workspace(tmp_path, BURGERS), *CROSSINGS)
    assert "along x for so long a stage" in message
    assert "travelled 481 cells" in message


@pytest.mark.parametrize(
    "change",
    [
        "stage.1.duration=1",
        "stage.1.method=spectral",
        "grid.points=[192]",
        "equations.u=0.02*laplacian(u) - dx(u)",
        "equations.u=exp(-(x - 3)^2/0.155) - u - dx(u)",
    ],
)
def test_a_pulse_that_gathers_little_lag_passes(tmp_path, change):
    Workspace(tmp_path, BURGERS).run(*CROSSINGS, change)


@pytest.mark.parametrize("norms", [[1, 1], [1e6, 1]])
def test_one_component_may_not_wrap_in_a_bath_of_another(flight, device, norms):
    mixture = [
        f"gpe={{components=2, norm={norms}}}",
        "initial={psi1=1, psi2='exp(-(x^2 + y^2)/2)'}",
    ]
    message = stop(flight, *mixture, device=device)
    assert "box is too small along y" in message
    assert "norm2" in message


@pytest.mark.parametrize(("start", "status"), [("exp(-(x/9)^20)", 3), ("sin(pi*x/5.5)^6", 0)])
def test_a_flat_cloud_is_watched_and_a_gas_in_a_lattice_is_not(flight, start, status):
    deck = ["grid={points=[256], x=[-11,11]}", "gpe.g=100", f"initial.psi={start}"]
    result = Job(flight, *deck, "stage.1.dt=0.002").call()
    assert (result.returncode, "meets itself" in result.stderr) == (status, status == 3)


def test_the_cure_that_a_message_names_works(flight):
    run = flight.run("grid.points=[64,96]", "grid.y=[-15,15]")
    assert run.summary["stages"][0]["checks"]["edge"] < 1e-5


@pytest.mark.parametrize("method", ["split_step", "stencil"])
def test_a_coarse_grid_is_blamed_with_its_axis(flight, device, method):
    pushed = ["gpe.potential=-4*x", "stage.1.duration=1", f"stage.1.method={method}"]
    message = stop(flight, *pushed, device=device)
    assert "more points along x" in message
    assert "checks.spectral_tail" in message


@pytest.mark.parametrize("method", ["stencil", "spectral"])
def test_a_shock_stops_a_users_equation(tmp_path, device, method):
    work = Workspace(tmp_path, BURGERS)
    assert "more points along x" in stop(work, f"stage.1.method={method}", device=device)
    assert 0.7 < plain_reader.load(tmp_path / "job").diagnostics["t"][-1] < 1.6


def test_a_long_step_is_blamed_and_the_grid_is_not(flight):
    trapped = ["gpe.potential=4*x^2/8 + 2*y^2", "gpe.rotation=0.1", "grid.x=[-8,8]"]
    message = stop(flight, *trapped, "stage.1.dt=0.015", "checks.drift=1e-7")
    assert "steps are too long" in message
    assert "points" not in message


@pytest.mark.parametrize(
    "off", ["checks=false", "checks.edge=false", "checks.edge=0.9", "stage.1.checks={edge=false}"]
)
def test_a_stopped_run_goes_on_bit_for_bit_once_the_check_is_eased(flight, off):
    job = Job(flight)
    assert job.call().returncode == 3
    assert job.call().returncode == 3
    run, unbroken = job.finish(changes=[off]), flight.run(off)
    assert_close(run, unbroken, tolerance=0)
    assert np.array_equal(run.diagnostics["energy"], unbroken.diagnostics["energy"])


def test_a_ground_state_that_fails_a_check_is_never_taken_for_good(flight):
    job = Job(flight, "gpe={potential='(x^2 + y^2)/2', g=2000}", "stage=[{kind='ground_state'}]")
    for _ in range(2):
        result = job.call()
        assert result.returncode == 3
        assert "box is too small along y" in result.stderr
    assert job.finish(changes=["checks=false"]).summary["status"] == "finished"


def test_checks_do_not_depend_on_the_output(tmp_path):
    messages = set()
    for every in (0.07, 3):
        (tmp_path / str(every)).mkdir()
        work = Workspace(tmp_path / str(every), FLIGHT)
        messages.add(stop(work, f"output.diagnostics_every={every}").split(", at t")[1])
    assert len(messages) == 1


def test_checks_that_pass_change_no_bit(work, device):
    checked, unchecked = (work.run(*off, device=device) for off in ([], ["checks=false"]))
    assert_close(checked, unchecked, tolerance=0)


def test_the_worst_values_survive_a_restart(flight):
    job = Job(flight, BRIEF)
    job.stop_after(17)
    run = job.finish()
    assert_identical(run, flight.run(BRIEF))
    assert set(run.summary["stages"][0]["checks"]) == {"sampling", "edge", "spectral_tail", "drift"}


def test_a_stages_own_checks_hold_for_it_alone(flight):
    stages = "stage=[{duration=0.1, dt=0.01, checks={drift=false, edge=0.5}}, {duration=0.1}]"
    first, second = flight.run(stages, "checks.sampling=0.2").summary["stages"]
    assert first["thresholds"] == {"sampling": 0.2, "edge": 0.5, "spectral_tail": 1e-3}
    assert (second["thresholds"]["edge"], second["thresholds"]["drift"]) == (1e-3, 1e-3)


def test_the_summary_lists_the_warnings(heat):
    assert heat.run().summary["warnings"] == []
    (warning,) = heat.run(options=["--transport", "ipc"]).summary["warnings"]
    assert "--transport has no effect" in warning


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("checks.edge=-1", "checks.edge"),
        ("checks.edge=0", "checks.edge"),
        ("checks.edge=nan", "checks.edge"),
        ("checks.egde=0.1", "edge"),
        ("checks=0.1", "checks"),
        ("stage.1.checks={drift='often'}", "drift"),
    ],
)
def test_bad_checks_are_refused_before_any_work(flight, change, words):
    assert words in stop(flight, change, status=2)
    assert not (flight.path / "job").exists()


@pytest.mark.parametrize("deck", ["aliased_kick", "disorder_on_new_grid", "initial_file_cut_off"])
def test_check_refuses_what_the_deck_alone_shows(work, deck):
    result = work.call("check", ROOT / f"tests/reference/checks/{deck}.toml")
    assert result.returncode == 2
    assert "checks." in errors(result)[0]


def test_a_run_that_a_new_grid_would_cut_goes_on_with_a_better_one(flight):
    stages = "stage=[{{duration=0.1, dt=0.01}}, {{duration=0.1, dt=0.01, grid={{x={}}}}}]"
    job = Job(flight, "output.states=false")
    result = job.call(changes=[stages.format("[-1,1]")])
    assert result.returncode == 3
    assert "checks.edge" in result.stderr
    result = flight.call(*job.arguments(*settings(stages.format("[-12,12]"))))
    assert result.returncode == 0, result.stderr
    assert "Stage 1" not in result.stdout
