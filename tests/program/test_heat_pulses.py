"""Heat's steps see all that the formulas do in time, whatever the output."""

import math
import random

import numpy as np
import pytest

from harness import difference, final
from restarts import Job, assert_identical

METHODS = ["rkl2", "implicit", "euler"]
# The span of T is large beside any pulse, so that the control of the error cannot find them.
SLAB = ["grid={points=[4], x=[0,1]}", "heat.conductivity=1e-3", "initial.T=1e5*(x - 0.5)"]


def random_pulse(draw):
    """A formula of time, and its integral from 0 to 1."""
    at, width = draw.uniform(0.2, 0.7), 10 ** draw.uniform(-6, -2)
    return [
        (f"({at} < t < {at} + {width})", width),
        (f"exp(-((t - {at})/{width})^2)", width * math.sqrt(math.pi)),
        (f"max(1 - abs(t - {at})/{width}, 0)", width),
        (f"exp(-max(t - {at}, 0)/{width}) * (t > {at})", width),
        (f"(mod(t + {at}, 0.125) < {width})", 8 * width),
    ]


@pytest.mark.parametrize("dt", [None, 0.02], ids=["adaptive", "fixed"])
@pytest.mark.parametrize("method", METHODS)
def test_the_heat_of_a_random_pulse_enters(heat, method, dt):
    draw = random.Random(f"{method} {dt}")
    for kind in range(5):
        pulse, integral = random_pulse(draw)[kind]
        place = draw.choice(["heat.source", "boundary.x_min.flux"])
        run = heat.run(
            *SLAB,
            f"{place}={pulse} / {integral}",
            f"stage.1={{duration=1, method='{method}'}}",
            f"output.diagnostics_every={draw.uniform(0.05, 1)}",
            *[f"stage.1.dt={dt}"] * (dt is not None),
        )
        assert final(run)["T_mean"] == pytest.approx(1, rel=1e-3), pulse
        if dt is not None:
            assert final(run)["step"] == 50
            assert (run.directory / "log.txt").read_text().count("is divided") == 1


@pytest.mark.parametrize("dt", [[], ["stage.1.dt=0.01"]], ids=["adaptive", "fixed"])
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("shape", "area", "rel"),
    [("exp(-(a/0.03)^2)", 0.03 * math.sqrt(math.pi), 1e-3), ("abs(a) < 0.025", 0.05, 5e-3)],
)
def test_a_passing_beam_leaves_its_heat(heat, shape, area, rel, method, dt):
    run = heat.run(
        "grid={points=[100], x=[0,1]}",
        "parameters.a=x - 1e3*(t - 0.537)",
        f"heat={{conductivity=1e-6, source='1e3*({shape})'}}",
        "initial.T=0",
        f"stage.1={{duration=1, method='{method}'}}",
        *dt,
    )
    assert run.state(1)["T"] == pytest.approx(area, rel=12 * rel)
    assert final(run)["T_mean"] == pytest.approx(area, rel=rel)


@pytest.mark.parametrize("precision", ["double", pytest.param("single", marks=pytest.mark.long)])
@pytest.mark.parametrize("dt", [[], ["stage.1.dt=0.125"]], ids=["adaptive", "fixed"])
@pytest.mark.parametrize("method", METHODS)
def test_a_switch_on_the_end_of_a_step_counts_on_its_own_side(heat, device, method, dt, precision):
    run = heat.run(
        "grid.points=[2,2]",
        "heat={conductivity=1e-3, source='(t > 0.25) + 2*(t >= 0.5) + 4*(t <= 0.75)'}",
        "initial.T=0",
        f"stage.1={{duration=1, method='{method}'}}",
        f"precision={precision}",
        "output.diagnostics_every=0.25",
        *dt,
        device=device,
    )
    assert run.diagnostics["T_mean"] == pytest.approx([0, 1, 2.25, 4, 4.75], rel=1e-6)
    assert final(run)["step"] <= 8


def test_a_day_with_a_millisecond_pulse_each_hour(heat):
    run = heat.run(
        "grid={points=[20], x=[0,0.005]}",
        "heat={conductivity=150, capacity=4e6}",
        "boundary.x_min={flux='2e7 * (1234.5 < mod(t, 3600) < 1234.501)'}",
        "initial.T=20",
        "stage.1.duration=86400",
    )
    assert final(run)["T_mean"] == pytest.approx(44, abs=1e-5)
    assert final(run)["step"] < 10000


@pytest.mark.parametrize("method", ["rkl2", "euler"])
@pytest.mark.parametrize("dt", [[], ["stage.1.dt=0.001"]], ids=["adaptive", "fixed"])
def test_a_run_resumes_within_a_pulse(heat, method, dt):
    deck = ["heat.source=1e3*exp(-((t - 0.005)/5e-4)^2) + (t > 0.0101)", *dt]
    deck += [f"stage.1.method={method}", "output.diagnostics_every=0.02"]
    job = Job(heat, *deck)
    job.stop_after(5)
    job.stop_after(20)
    assert_identical(job.finish(), heat.run(*deck))


@pytest.mark.parametrize("method", ["rkl2", "implicit"])
def test_idle_cells_do_not_hide_the_error_of_a_hot_spot(heat, method):
    run = heat.run(
        "grid={points=[20000], x=[0,1]}",
        "heat={conductivity=0, source='-T^2'}",
        "initial.T=x < 5e-5",
        f"stage.1={{duration=10, method='{method}'}}",
        "output.diagnostics_every=10",
    )
    assert final(run)["T_max"] == pytest.approx(1 / 11, abs=6e-5)


@pytest.mark.parametrize("method", ["rkl2", "implicit"])
def test_a_first_trial_that_is_far_too_long_leaves_no_trace(heat, method):
    deck = ["grid.points=[8,1]", "heat.conductivity=1e-4"]
    deck += ["heat.source=1e6*(T_peak < 1)*(x < 0.5) - T/100", "initial.T=0"]
    deck += [f"stage.1={{duration=100, method='{method}'}}"]
    few, many = (heat.run(*deck, f"output.diagnostics_every={every}") for every in (100, 0.1))
    assert difference(few.state(1)["T"], many.state(1)["T"]) < 1e-3


@pytest.mark.parametrize("is_cold", ["(T < 1)", "ceil(clamp(1 - T, 0, 1))"])
def test_a_thermostat_holds_its_temperature(heat, is_cold):
    run = heat.run(
        "grid={points=[4], x=[0,1]}",
        f"heat={{conductivity=0.01, source='5*{is_cold} - T'}}",
        "initial.T=0",
        "stage.1.duration=5",
    )
    assert np.abs(run.diagnostics["T_mean"][10:] - 1).max() < 5e-3
    assert (run.directory / "log.txt").read_text().count("keeps switching") == 1


def test_a_thermostat_that_would_take_for_ever_stops(heat):
    deck = ["--set", "heat.source=1e6*(5*(T < 1) - 1)", "--set", "stage.1.duration=1e3"]
    result = heat.call("deck.toml", *deck, "--set", "grid.points=[2,2]", "--device", "cpu")
    assert result.returncode == 3
    assert "Make it a ramp" in result.stderr
