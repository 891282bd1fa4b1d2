"""Steady states that are hard to get right: porous samples, small spans, and laws with poles."""

import numpy as np
import pytest

from harness import errors, final, settings
from restarts import Job, assert_identical

STEADY = "stage=[{kind='steady_state'}]"
ROD = ["grid={points=[200], x=[0,1]}", "boundary={x_min={temperature=1}}", "initial.T=1", STEADY]
KELVIN = "boundary={x_min={temperature=301}, x_max={temperature=300}}"


def sample(density, pores=0):
    """Random cells that conduct, between faces at 301 and 300 K."""
    return [
        "grid={points=[20,20,20], x=[0,1], y=[0,1], z=[0,1]}",
        f"heat.conductivity=if(uniform() < {density}, 1, {pores})",
        KELVIN,
        "initial.T=300",
        STEADY,
    ]


def flows(run):
    return final(run)["flow_x_min"], -final(run)["flow_x_max"]


@pytest.mark.parametrize("pores", [0, 1e-6])
def test_a_porous_sample_conducts_alike_in_both_precisions(heat, device, pores):
    deck = sample(0.36, pores)
    double = heat.run(*deck, device=device)
    inflow, outflow = flows(double)
    assert inflow > 1e-3
    assert outflow == pytest.approx(inflow, rel=1e-6)
    single = heat.run(*deck, "precision=single", device=device, ranks=3)
    assert flows(single) == pytest.approx((inflow, inflow), rel=1e-3)
    assert single.state(1)["T"] == pytest.approx(double.state(1)["T"], abs=5e-4)


@pytest.mark.parametrize("precision", ["single", "double"])
def test_a_sample_that_does_not_percolate_has_no_flow(heat, device, precision):
    run = heat.run(*sample(0.15), f"precision={precision}", device=device)
    assert flows(run) == pytest.approx((0, 0), abs=1e-6)


def test_iterations_grow_slowly_with_the_contrast(heat):
    mild, harsh = (final(heat.run(*sample(0.1, pores)))["step"] for pores in (1e-4, 1e-7))
    assert harsh < 5 * mild  # the root of the contrast grows 30 times


def test_a_stop_among_clusters_changes_no_bit(heat):
    deck = sample(0.1, 1e-6)
    job = Job(heat, *deck)
    for steps in (29, 1, 20):
        job.stop_after(steps)
    assert_identical(job.finish(), heat.run(*deck))


def test_anisotropy_that_turns_across_the_grid_converges(heat, device):
    # T = x + y carries a flux whose divergence is 0.
    run = heat.run(
        "grid.points=[64,64]",
        "heat.conductivity=['1e4^(2*y - 1)', '1e4^(2*x - 1)']",
        "boundary={x={temperature='x + y'}, y={temperature='x + y'}}",
        STEADY,
        device=device,
    )
    state = run.state(1)
    assert state["T"] == pytest.approx(np.add.outer(state["y"], state["x"]), abs=1e-6)
    assert final(run)["step"] < 500


@pytest.mark.parametrize("zero", [0, 1e4])
def test_the_error_is_relative_to_the_span(heat, zero):
    run = heat.run(
        "grid.points=[64,64]",
        f"boundary={{x={{temperature='{zero} + x'}}}}",
        f"initial.T={zero} + 0.3*sin(9*x*y)",
        "stage=[{kind='steady_state', tolerance=1e-5}]",
    )
    state = run.state(1)
    assert np.sqrt(np.mean((state["T"] - zero - state["x"]) ** 2)) < 1e-5


@pytest.mark.parametrize("precision", ["single", "double"])
@pytest.mark.parametrize("ambient", [0, 300.1])
def test_a_uniform_state_converges(heat, precision, ambient):
    cooled = f"boundary={{x_min={{convection=0.01, ambient={ambient}}}}}"
    row = final(heat.run(*ROD, cooled, "initial.T=20*x", f"precision={precision}"))
    assert (row["T_min"], row["T_max"]) == pytest.approx((ambient, ambient), abs=2e-4)


def test_flows_that_rounding_hides_stop_the_run(heat):
    deck = [*ROD, KELVIN, "heat.conductivity=if(0.4 < x < 0.6, 1e-7, 1)"]
    assert flows(heat.run(*deck)) == pytest.approx((5e-7, 5e-7), rel=1e-3)
    result = heat.call("deck.toml", *settings(*deck, "precision=single"), "--device", "cpu")
    assert (result.returncode, len(errors(result))) == (3, 1), result.stderr
    assert "Use double precision" in result.stderr


@pytest.mark.parametrize("points", [200, 20000])
def test_a_start_far_from_a_small_span_is_right_or_stopped(heat, points):
    deck = [*ROD, KELVIN, "initial.T=0", f"grid.points=[{points}]", "precision=single"]
    result = heat.call("deck.toml", *settings(*deck), "--device", "cpu")
    if result.returncode == 0:
        assert flows(heat.run(*deck)) == pytest.approx((1, 1), rel=1e-2)
    else:
        assert "lost in the rounding" in result.stderr


# The inflow is the root of twice the sink's integral, from where it vanishes up to T = 1.
@pytest.mark.parametrize(
    ("sink", "integral"),
    [
        ("T/(T + 0.01)", 1 - 0.01 * np.log(101)),
        ("T*(T + 0.01)^-1", 1 - 0.01 * np.log(101)),
        ("T^4/(T^4 + 1e-8)", 1 - 0.01 * np.pi / np.sqrt(8)),
        ("sqrt(T)", 2 / 3),
        ("log(100*T)", np.log(100) - 0.99),
        ("(1 - exp(-100*T))", 0.99),
    ],
)
def test_a_sink_does_not_drive_the_search_beyond_its_pole(heat, device, sink, integral):
    row = final(heat.run(*ROD, f"heat.source=-50*{sink}", device=device))
    assert row["flow_x_min"] == pytest.approx(np.sqrt(100 * integral), rel=2e-3)
    assert row["T_min"] > -1e-6


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_boundary_does_not_drive_the_search_beyond_its_pole(heat, ranks):
    row = final(heat.run(*ROD, "boundary.x_max={flux='-50*T/(T + 0.01)'}", ranks=ranks))
    face = max(np.roots([1, 49.01, -0.01]))
    assert row["flow_x_min"] == pytest.approx(1 - face, rel=1e-6)


@pytest.mark.parametrize(
    "source", ["if(x < 0, 1/T, 0)", "(x < 0)/T", "(x < 0)*(1/T)", "if(T > 2, 1/T, 0)"]
)
def test_a_pole_that_does_not_act_may_be_passed(heat, source):
    deck = [*ROD, f"heat.source={source}", "boundary.x_max={flux=-3}"]
    assert final(heat.run(*deck))["T_mean"] == pytest.approx(-0.5, abs=1e-6)


@pytest.mark.parametrize(
    ("sink", "end"),
    [
        ("50*exp(-((T - 3)/1e-4)^2)", 3),
        ("50*exp(-(log((T + 1)/4)/1e-4)^2)", 3),
        ("50*exp(-(T*T - 6*T + 9)/1e-8)", 3),
        ("50*exp(-((T - 3 - 1e-4*x)/1e-4)^2)", 3),
        ("25*(tanh((T - 3)/1e-4) - tanh((T - 3.0004)/1e-4))", 3),
        ("short(T)", 3),
        ("long(T)", 3),
        ("5*exp(-((T - 3)/1e-4)^2)", 10),
    ],
)
def test_the_search_stops_at_a_narrow_peak_if_evolution_would(heat, device, sink, end):
    spike = "[2.9999, 0], [3, 50], [3.0001, 0]"
    ripples = "[1, 0], [2.6, 0.1], [2.7, 0], [2.8, 0.2]"
    tables = f"short = {{table=[{spike}]}}\nlong = {{table=[{ripples}, {spike}, [5, 0.3], [6, 0]]}}"
    heat.deck.write_text(heat.deck.read_text().replace("a = 1", tables))
    deck = ["grid={points=[8], x=[0,1]}", "initial.T=0", STEADY, f"heat.source=10 - T - {sink}"]
    assert final(heat.run(*deck, device=device))["T_mean"] == pytest.approx(end, abs=1e-3)


def test_a_source_that_runs_into_its_pole_has_no_steady_state(heat):
    deck = [*ROD, "heat.source=5/(2 - T)^2"]
    result = heat.call("deck.toml", *settings(*deck), "--device", "cpu")
    assert (result.returncode, len(errors(result))) == (3, 1), result.stderr
    assert "no steady state" in result.stderr


@pytest.mark.parametrize(
    ("source", "start", "end"),
    [
        ("100*T*(1 - T)*(T - 0.3)", 0.2, 0),
        ("100*T*(1 - T)*(T - 0.3)", 0.4, 1),
        ("sin(T)", 315.74, 101 * np.pi),
    ],
)
def test_the_search_ends_where_evolution_would(heat, source, start, end):
    run = heat.run(*ROD, "boundary={}", f"heat.source={source}", f"initial.T={start}")
    assert final(run)["T_mean"] == pytest.approx(end, abs=1e-6)
