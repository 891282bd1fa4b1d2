"""Implicit steps for heat, and the choice between them and RKL2."""

import itertools
import math

import numpy as np
import pytest

from harness import difference, errors, final, settings
from restarts import MELT, PART, Job, assert_close, assert_identical

IMPLICIT = "stage.1.method=implicit"
ONE_ROW = "output.diagnostics_every=1e9"
CHOSEN = "the steps are implicit"

NONLINEAR = [
    "heat={conductivity='1 + T^2/4 + t', capacity='2 + T/2', source='sin(20*t) * x + T^2'}",
    "boundary.y_min={convection='1 + t + T^2', ambient='cos(pi*x) + t'}",
]
COPPER = [
    "parameters.a=x < 0.005 and y < 0.005",
    "grid={points=[20,20], x=[0,0.02], y=[0,0.02]}",
    "heat={conductivity='if(a, 400, 0.035)', capacity='if(a, 3.45e6, 4e4)', source='a*1e5'}",
    "boundary={x_max={convection=8, ambient=20}, y_max={convection=8, ambient=20}}",
    "initial.T=20",
    "stage.1.duration=86400",
]


def log_of(run):
    return (run.directory / "log.txt").read_text()


@pytest.mark.parametrize("deck", [[], NONLINEAR], ids=["linear", "nonlinear"])
def test_implicit_steps_are_of_second_order(heat, device, deck):
    states = [
        heat.run(*deck, IMPLICIT, ONE_ROW, f"stage.1.dt=0.05/{count}", device=device).state(1)["T"]
        for count in (8, 16, 32, 64)
    ]
    changes = [np.abs(a - b).max() for a, b in itertools.pairwise(states)]
    assert np.log2(np.divide(changes[:-1], changes[1:])) == pytest.approx(2, abs=0.15)
    assert difference(states[-1], heat.run(*deck, "stage.1.dt=1e-4").state(1)["T"]) < 1e-5


@pytest.mark.parametrize("dt", [0.1, 1e3])
def test_one_step_damps_a_mode_as_an_l_stable_method_does(heat, dt):
    run = heat.run("grid.points=[200,1]", f"stage.1={{duration={dt}, dt={dt}}}", IMPLICIT)
    z, gamma = -dt * (400 * math.sin(math.pi / 400)) ** 2, 1 - math.sqrt(0.5)
    factor = (1 + (1 - 2 * gamma) * z) / (1 - gamma * z) ** 2
    assert run.state(1)["T"] == pytest.approx(factor * run.snapshots[0]["T"], abs=1e-8)


@pytest.mark.parametrize(
    "more",
    [["stage.1.tolerance=1e-4"], ["stage.1.dt=0.04"], ["stage.1.dt=0.04", "precision=single"]],
)
def test_a_front_melts_as_in_stefans_problem(heat, device, more):
    root = 0.4647859  # of x exp(x^2) erf(x) = 1 / (2 sqrt(pi))
    run = heat.run(
        "grid={points=[100], x=[0,1]}",
        "heat={conductivity=1, latent_heat=2, melting_range=[0,0]}",
        "boundary.x_min={temperature=1}",
        "initial.T=0",
        "stage.1.duration=0.4",
        "output.integrals={front='liquid_fraction'}",
        IMPLICIT,
        *more,
        device=device,
    )
    assert final(run)["front"] == pytest.approx(2 * root * math.sqrt(0.4), rel=2e-3)


@pytest.mark.parametrize(
    ("material", "stored", "rel"),
    [
        ("capacity='1 + 99*(x > 0.5)'", "(1 + 99*(x > 0.5)) * T", 1e-12),
        ("latent_heat=3, melting_range=[0.5,0.5]", "T + 3*liquid_fraction", 1e-12),
        ("capacity='2 + T^2'", "2*T + T^3/3", 1e-4),
    ],
)
def test_heat_is_conserved_at_a_loose_tolerance(heat, device, material, stored, rel):
    run = heat.run(
        "grid.points=[23,19]",
        f"heat={{conductivity='1 + T^2', source='8*x', {material}}}",
        "stage.1={duration=1, tolerance=1e-3, method='implicit'}",
        f"output={{diagnostics_every=1, integrals={{b='{stored}'}}}}",
        device=device,
    )
    assert np.diff(run.diagnostics["b"]) == pytest.approx([4], rel=rel)


def test_rounding_adds_no_heat_in_steps_of_any_length(heat):
    run = heat.run("grid.points=[100,3]", "initial.T=300 + x", "stage.1.duration=1e12")
    assert run.state(1)["T"] == pytest.approx(300.5, abs=1e-9)
    assert final(run)["step"] < 1000


def test_a_capacity_that_jumps_does_not_stall_the_steps(heat):
    run = heat.run(
        "heat={conductivity=1, capacity='if(T < 0, 1, 2)'}",
        "stage.1={duration=2, dt=0.01, method='implicit'}",
    )
    start = run.snapshots[0]["T"]
    assert final(run)["T_mean"] == pytest.approx(np.maximum(start, 0).mean() / 2, rel=0.01)
    assert "divided" not in log_of(run)


def test_a_fixed_step_is_cut_until_it_converges(heat):
    deck = [
        "grid={points=[20], x=[0,0.02]}",
        "parameters.a={table=[[20,300],[100,800],[130,20000],[160,15000],[300,600],[900,300]]}",
        "heat={conductivity=25, capacity=4e6}",
        "boundary.x_max={convection='a(T)', emissivity=0.8, ambient=20}",
        "initial.T=850",
        "stage.1.duration=300",
    ]
    run = heat.run(*deck, IMPLICIT, "stage.1.dt=30")
    assert final(run)["step"] == 10
    assert log_of(run).count("does not converge") == 1
    assert final(run)["T_mean"] == pytest.approx(final(heat.run(*deck))["T_mean"], abs=5)


@pytest.mark.parametrize(
    "more", [[], ["stage.1.dt=0.01"], ["heat.source=1e3*T", "stage.1.tolerance=1e-3"]]
)
def test_a_runaway_stops_with_its_cause(heat, more):
    options = settings("heat.source=exp(5*T)", "stage.1.duration=1", IMPLICIT, *more)
    result = heat.call("deck.toml", *options, "--device", "cpu")
    assert (result.returncode, len(errors(result))) == (3, 1), result.stderr
    assert "runaway" in result.stderr


@pytest.mark.parametrize("precision", ["double", "single"])
def test_a_long_transient_turns_implicit(heat, device, precision):
    run = heat.run(*COPPER, f"precision={precision}", device=device)
    steady = heat.run(*COPPER, "stage=[{kind='steady_state'}]")
    assert final(run)["T_max"] == pytest.approx(final(steady)["T_max"], abs=2e-3)
    assert final(run)["step"] < 600
    assert log_of(run).count(CHOSEN) == 1


def layers_in_single_precision(conductivity):
    return [
        "grid={points=[100], x=[0,1]}",
        f"heat.conductivity={conductivity}",
        "boundary={x_min={temperature=1}, x_max={temperature=0}}",
        "initial.T=0",
        "stage=[{duration=1, dt=0.1, method='implicit'}]",
        "precision=single",
    ]


@pytest.mark.parametrize(
    ("conductivity", "cause"),
    [("if(x < 0.5, 1e6, 1)", "flows through"), ("if(0.3 < x < 0.8, 1e8, 1)", "spoil the steps")],
)
def test_a_contrast_beyond_single_precision_stops_the_run(heat, conductivity, cause):
    result = heat.call(heat.deck, *settings(*layers_in_single_precision(conductivity)))
    assert result.returncode == 3
    assert cause in result.stderr
    assert "Use double precision" in result.stderr


@pytest.mark.parametrize(
    ("conductivity", "flow"),
    [("if(x < 0.5, 100, 1)", 1.98), ("if(0.3 < x < 0.8, 1e6, 1)", 2), ("if(x < 0.1, 1, 1e-12)", 0)],
)
def test_a_contrast_within_single_precision_passes(heat, device, conductivity, flow):
    row = final(heat.run(*layers_in_single_precision(conductivity), device=device))
    assert row["flow_x_min"] == pytest.approx(flow, abs=5e-3)


def test_a_short_transient_stays_with_rkl2(heat):
    run = heat.run()
    assert CHOSEN not in log_of(run)
    assert_close(run, heat.run("stage.1.method=rkl2"), tolerance=0)


def test_rkl2_goes_on_from_a_checkpoint_of_implicit_steps(heat):
    deck = [*COPPER, "stage.1.duration=8000", "stage.1.tolerance=1e-5", ONE_ROW]
    unbroken = heat.run(*deck)
    job = Job(heat, *deck)
    job.stop_after(int(final(unbroken)["step"]) - 2)
    assert CHOSEN in (job.directory / "log.txt").read_text()
    assert_close(job.finish(changes=["stage.1.method=rkl2"]), unbroken, tolerance=1e-4)


@pytest.mark.parametrize(
    ("deck", "stops"),
    [
        ([*COPPER, "heat.source=a*1e5*(t < 5e4)", "stage.1.tolerance=1e-4"], [30, 60, 47]),
        ([*PART, *MELT, IMPLICIT, "stage.1.tolerance=1e-5", ONE_ROW], [3, 9]),
        ([IMPLICIT, "stage.1.dt=0.0025", "precision=single"], [7]),
    ],
    ids=["chosen", "melting", "fixed"],
)
def test_restarts_change_no_bit(heat, device, deck, stops):
    job = Job(heat, *deck, device=device)
    for steps in stops:
        job.stop_after(steps)
    assert_identical(job.finish(), heat.run(*deck, device=device))


def test_ranks_agree(heat, device):
    deck = [*PART, *MELT, "boundary.y=periodic", IMPLICIT, "stage.1.dt=0.01"]
    assert_close(heat.run(*deck, device=device, ranks=3), heat.run(*deck), tolerance=1e-7)


@pytest.mark.long
def test_ranks_agree_on_the_choice(heat, device):
    split, alone = heat.run(*COPPER, device=device, ranks=2), heat.run(*COPPER)
    assert split.diagnostics["T_max"] == pytest.approx(alone.diagnostics["T_max"], rel=1e-5)


def test_the_benchmark_times_a_whole_run(heat):
    result = heat.call("bench", "copper-20^2-cpu")
    assert result.returncode == 0, result.stderr
    assert "for the whole run" in result.stdout + result.stderr
