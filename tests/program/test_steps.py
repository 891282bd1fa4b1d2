"""Steps that the program divides, and steps that it chooses."""

import shutil

import numpy as np
import pytest

from harness import ROOT, Workspace, difference, errors, final, settings
from restarts import Job

# The centre of a cloud in a harmonic trap follows cos t, whatever g is.
SLOSHING = """\
[grid]
points = [128]
x = [-10, 10]

[gpe]
potential = "x^2/2"
g = 10

[initial]
psi = "exp(-(x - 1)^2/2)"

[[stage]]
duration = 2

[output]
integrals = { centre = "x*density" }
diagnostics_every = 2
"""

DECAY = """\
[grid]
points = [32]
x = [0, "2*pi"]

[boundary]
x = "periodic"

[equations]
u = "laplacian(u)"

[initial]
u = "sin(x)"

[[stage]]
duration = 2

[output]
integrals = { amplitude = "u*sin(x)/pi" }
diagnostics_every = 2
"""


@pytest.fixture
def cloud(tmp_path):
    return Workspace(tmp_path, SLOSHING)


@pytest.fixture
def field(tmp_path):
    return Workspace(tmp_path, DECAY)


def steps(run):
    return run.summary["stages"][-1]["steps"]


def divisions(run):
    log = (run.directory / "log.txt").read_text()
    return [line for line in log.splitlines() if "is divided" in line]


def test_a_step_that_is_short_enough_is_not_divided(cloud):
    run = cloud.run("stage.1.dt=0.004")
    assert (steps(run), divisions(run)) == (500, [])


def test_a_resonant_step_is_divided_with_one_line_and_moves_no_output(cloud, device):
    run = cloud.run("stage.1={duration=40, dt=0.1}", "output.diagnostics_every=10", device=device)
    (line,) = divisions(run)
    assert "resonate" in line
    assert run.diagnostics["t"] == pytest.approx([0, 10, 20, 30, 40])
    assert run.diagnostics["centre"] == pytest.approx(np.cos(run.diagnostics["t"]), abs=2e-3)
    assert np.ptp(run.diagnostics["energy"]) < 1e-2


@pytest.mark.parametrize("switch", ["1", "(t > 0.5)"])
def test_a_wall_whose_phase_would_wrap_holds_the_cloud(cloud, device, switch):
    run = cloud.run(
        "grid={points=[512], x=[-20, 20]}",
        f"gpe={{potential='2*pi/0.004*{switch}*exp(-(x/1.5)^8)'}}",
        "initial.psi=exp(-(x + 9)^2/4 + 5*i*x)",
        "stage.1={duration=2.5, dt=0.004}",
        "output.integrals={through='density*(x > 0)'}",
        device=device,
    )
    assert "wall" in divisions(run)[0]
    assert final(run)["through"] < 1e-5


def test_a_sweep_through_resonance_follows_landau_and_zener(cloud, device):
    """At dt = 0.01, a detuning of 628 would look like none."""
    run = cloud.run(
        "grid.points=[48]",
        "gpe={components=2, potential=['x^2/2', 'x^2/2 + 100*(t - 10)'], coupling=[[0,4], [4,0]]}",
        "initial={psi1='exp(-x^2/2)'}",
        "stage.1={duration=20, dt=0.01}",
        device=device,
    )
    assert "detuning" in divisions(run)[0]
    assert final(run)["norm1"] == pytest.approx(np.exp(-2 * np.pi * 4**2 / 100), abs=0.015)


def test_a_fast_gain_saturates_at_the_right_density(cloud, device):
    run = cloud.run(
        "grid.points=[8]",
        "gpe={loss='30*(density - 1)'}",
        "initial={psi=0.1, normalize=false}",
        "stage.1.dt=0.1",
        device=device,
    )
    assert "loss" in divisions(run)[0]
    assert final(run)["norm"] == pytest.approx(20, rel=1e-3)


@pytest.mark.parametrize(
    "changes",
    [
        ["grid.points=[40]", "stage.1={duration=300, dt=0.1}"],
        [
            "grid={points=[48,48], x=[-7,7], y=[-7,7]}",
            "gpe={potential='(x^2 + y^2)/2', rotation=0.5}",
            "initial.psi=exp(-((x - 1)^2 + y^2)/2)",
            "stage.1={duration='20*pi', dt=0.2}",
        ],
    ],
    ids=["at rest", "rotating"],
)
def test_the_errors_of_a_long_run_do_not_add_up(cloud, changes):
    run = cloud.run("gpe.g=0", "output.diagnostics_every=1e3", *changes)
    t = run.diagnostics["t"][-1]
    turn = np.cos(t / 2) if len(changes) > 2 else 1
    assert divisions(run)
    assert final(run)["centre"] == pytest.approx(np.cos(t) * turn, abs=0.06)


def test_a_small_field_beside_a_large_one_is_kept_accurate(field):
    run = field.run(
        "equations={u='0.4*u', v='-1e-9*u'}",
        "initial={u=1e-2, v=1e6}",
        "stage.1={duration=40, dt=3}",
    )
    assert final(run)["u_mean"] == pytest.approx(1e-2 * np.exp(16), rel=0.05)


def test_a_limit_that_tightens_is_followed(field, device):
    run = field.run("equations.u=t^3*laplacian(u)/4", "stage.1.dt=0.05", device=device)
    assert len(divisions(run)) == 1
    assert final(run)["amplitude"] == pytest.approx(np.exp(-1), abs=1e-4)
    assert final(run)["u_max"] < np.exp(-1)


def test_a_checkpoint_of_format_1_goes_on_with_divided_steps(work, device):
    stored = ROOT / "tests/samples/long_steps_in_format_1"
    job = Job(work, device=device)
    shutil.copytree(stored, job.directory)
    work.deck = stored / "deck.toml"
    run = job.finish()
    assert "From t = 0.3," in divisions(run)[0]
    assert list(run.diagnostics["t"]) == [0, 1, 2]
    assert run.state(1)["u"] == pytest.approx(np.exp(-2) * np.sin(run.state(1)["x"]), abs=1e-5)


def test_the_explicit_part_of_a_spectral_stage_is_kept_stable(field, device):
    run = field.run(
        "equations.u=(1 + cos(t))*laplacian(u)",
        "initial.u=sin(x) + 1e-6*sin(9*x)",
        "stage.1={duration=2, dt=0.25, method='spectral'}",
        device=device,
    )
    assert divisions(run)
    assert final(run)["amplitude"] == pytest.approx(np.exp(-2 - np.sin(2)), abs=1e-6)
    assert final(run)["u_max"] < np.exp(-2 - np.sin(2))


@pytest.mark.parametrize("stage", ["{duration=2}", "{duration=2, dt=0.5}"])
@pytest.mark.parametrize(
    ("rate", "gain"),
    [
        ("t > 1.3", 0.7),
        ("t >= 1.3", 0.7),
        ("t > 1", 1),
        ("t <= 1", 1),
        ("abs(t - 0.8) < 0.001", 0.002),
        ("exp(-((t - 0.8)/0.001)^2)", 0.001 * np.sqrt(np.pi)),
    ],
)
def test_no_step_misses_a_switch_or_a_pulse(field, stage, rate, gain):
    run = field.run(f"equations.u='{rate}'", "initial.u=0", f"stage.1={stage}")
    assert final(run)["u_mean"] == pytest.approx(gain, rel=0.02 if "dt" in stage else 1e-4)


@pytest.mark.parametrize(("method", "order"), [("split_step", 2), ("split_step4", 4)])
def test_chosen_steps_follow_the_tolerance_at_the_methods_order(cloud, method, order):
    coarse = ["grid.points=[48]", "gpe.g=0", f"stage.1.method={method}"]
    loose, tight = (cloud.run(*coarse, f"stage.1.tolerance={t}") for t in (1e-9, 1e-12))
    assert steps(tight) / steps(loose) == pytest.approx(1000 ** (1 / (order + 1)), rel=0.25)
    assert final(loose)["centre"] == pytest.approx(np.cos(2), abs=3e-9 * steps(loose))


@pytest.mark.parametrize(
    "terms",
    [
        ["gpe.loss=density"],
        ["gpe.damping=0.1", "gpe.chemical_potential=hold_norm"],
        ["gpe.cutoff=100"],
        ["gpe.potential=x^2/2 - x*sin(3*t)", "stage.1.method=split_step4"],
        ["stage.1.method=stencil"],
    ],
)
def test_chosen_steps_agree_with_short_ones(cloud, device, terms):
    chosen = cloud.run(*terms, device=device)
    short = cloud.run(*terms, "stage.1.dt=5e-4")
    assert difference(chosen.state(1)["psi"], short.state(1)["psi"]) < 1e-3
    assert steps(chosen) < 2000


def test_chosen_steps_agree_with_short_ones_under_rotation(work, device):
    chosen = work.run("stage=[{duration=0.1}]", device=device)
    short = work.run("stage.1.dt=5e-4")
    assert difference(chosen.state(1)["psi"], short.state(1)["psi"]) < 1e-4


@pytest.mark.parametrize("method", ["stencil", "spectral"])
def test_chosen_steps_solve_the_logistic_equation(field, device, method):
    run = field.run(
        "equations.u=5*u*(1 - u)",
        "initial.u=0.01",
        f"stage.1.method={method}",
        "output.diagnostics_every=0.3",
        device=device,
    )
    t = run.diagnostics["t"]
    assert t[:4] == pytest.approx([0, 0.3, 0.6, 0.9], abs=1e-14)
    assert run.diagnostics["u_mean"] == pytest.approx(1 / (1 + 99 * np.exp(-5 * t)), rel=5e-5)
    assert steps(run) < 100


def test_max_dt_caps_chosen_steps(field):
    free, capped = (field.run("equations.u=-u", *cap) for cap in ([], ["stage.1.max_dt=0.01"]))
    assert steps(free) < 60
    assert 200 <= steps(capped) < 220


@pytest.mark.long
def test_chosen_steps_are_the_same_on_three_ranks(work, device):
    one, three = (work.run("stage=[{duration=0.1}]", device=device, ranks=n) for n in (1, 3))
    assert steps(one) == steps(three)
    assert difference(three.state(1)["psi"], one.state(1)["psi"]) < 1e-11


def test_chosen_steps_stop_where_the_solution_blows_up(field):
    blowing_up = ["--set", "equations.u=u^2", "--set", "initial.u=1"]
    result = field.call(field.deck, *blowing_up, "--output", "out")
    assert result.returncode == 3
    assert "at t = 1" in errors(result)[0] or "at t = 0.99999" in errors(result)[0]


def test_chosen_steps_stop_where_dry_friction_sticks(field):
    sticking = ["equations={u='v', v='-u - 0.3*sign(v)'}", "initial={u=0.8, v=0}"]
    changes = settings(*sticking, "grid.points=[1]", "stage.1.duration=9")
    result = field.call(field.deck, *changes, "--device", "cpu")
    assert result.returncode == 3
    assert "smooth it or give dt" in errors(result)[0]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (["gpe.damping=0.1", "gpe.temperature=1", "gpe.cutoff=20"], "dt"),
        (["stage.1.tolerance=0"], "tolerance"),
        (["stage.1.max_dt=-1"], "max_dt"),
    ],
)
def test_steps_that_cannot_be_chosen_are_refused(cloud, changes, words):
    result = cloud.call("check", cloud.deck, *settings(*changes))
    assert result.returncode == 2
    assert words in errors(result)[0]
