"""What heat's cells and steps cannot follow is refused before any work, and nothing else is."""

import pytest

from harness import errors, final, settings

STEADY = "stage=[{kind='steady_state'}]"
ACROSS = "boundary={x_min={temperature=1}, x_max={temperature=0}}"
CUBE = "grid={points=[12,12,12], x=[0,1], y=[0,1], z=[0,1]}"
RADIUS = "sqrt((x - 0.5)^2 + (y - 0.5)^2)"


def copper(where):
    return f"heat.conductivity=if({where}, 400, 0.04)"


def fixed_steps(source, method="rkl2"):
    return [f"heat.source={source}", f"stage.1={{duration=1, dt=0.001, method='{method}'}}"]


REFUSED = {
    "a slanted wire": ([copper("abs(y - 0.2 - x/2) < 0.005")], "is only 0.0089 thick"),
    "a ring": ([copper(f"abs({RADIUS} - 0.3) < 0.005")], "is only 0.01 thick"),
    "a foil": ([CUBE, copper("abs(z - 0.3 - x/9 - y/5) < 0.004")], "slanted or curved"),
    "a wire in space": (
        [CUBE, copper("(y - 0.2 - x/2)^2 + (z - 0.3 - x/5)^2 < 0.02^2")],
        "slanted or curved",
    ),
    "a wire two cells thick": (
        [CUBE, copper("(y - 0.2 - x/2)^2 + (z - 0.3 - x/3)^2 < 0.08^2")],
        "slanted or curved",
    ),
    "a slanted fin": (
        ["heat.solid=x < 0.1 or abs(y - 0.2 - x/2) < 0.04"],
        "heat.solid: a slanted or curved conductor",
    ),
    "a pole": (fixed_steps("1/(t - 0.4321)^2"), "near t = 0.4321 it has a pole"),
    "a weak pole": (fixed_steps("1/abs(t - 0.4321)", "euler"), "it has a pole"),
    "a pole at the start": (fixed_steps("1/sqrt(t + 1e-30)"), "near t = 0 it has a pole"),
    "a peak that moves": (
        ["heat.capacity=1 + 300*exp(-((T - 2 - x)/0.01)^2)"],
        "heat.capacity: its peak or jump near T = 2.",
    ),
    "a jump that moves": (
        ["heat.capacity=if(T < 30 + x, 1, 10)", "stage.1.dt=0.01"],
        "or take adaptive steps",
    ),
    "two melting ranges in a cell": (
        [
            "heat.latent_heat=5 + (x < 0.53)",
            "heat.melting_range=['if(x < 0.53, 1, 8)', 'if(x < 0.53, 2, 9)']",
        ],
        "cells that hold two melting ranges",
    ),
    "a fin that a later grid misses": (
        [
            "grid.points=[16,64]",
            "heat.solid=x < 0.1 or abs(y - 0.5) < 0.02",
            "stage=[{duration=0.01}, {duration=0.01, grid={points=[16,8]}}]",
        ],
        "hold no cell's centre",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_the_cause_is_named_by_run_and_check(heat, name):
    deck, cause = REFUSED[name]
    before = heat.contents()
    for command in [], ["check"]:
        result = heat.call(*command, heat.deck, *settings(*deck))
        assert result.returncode == 2
        (message,) = errors(result)
        assert cause in message
    assert heat.contents() == before


@pytest.mark.parametrize(
    ("deck", "flow"),
    [
        ([copper("abs(y - 0.21) < 0.005")], 4.04),
        ([CUBE, copper("(y - 0.21)^2 + (z - 0.33)^2 < 0.02^2")], 0.543),
        ([copper(f"{RADIUS} < 0.02")], 0.04),
        ([CUBE, copper("sin(40*x)*sin(37*y)*sin(43*z) > 0.9")], 0.041),
        (["grid.points=[200,200]", copper("abs(y - 0.2 - x/2) < 0.05")], 32),
    ],
    ids=["along an axis", "a wire along an axis", "a grain", "grains", "thick"],
)
def test_conductors_that_the_cells_follow_pass(heat, deck, flow):
    run = heat.run(*deck, ACROSS, STEADY)
    assert final(run)["flow_x_min"] == pytest.approx(flow, rel=0.04)
    assert run.summary["stages"][0]["checks"]["sampling"] < 0.01


@pytest.mark.parametrize("method", ["rkl2", "implicit", "euler"])
@pytest.mark.parametrize(
    ("source", "heat_gained"),
    [("1/sqrt(t + 1e-14)", 2), ("1/sqrt(abs(t - 0.3601))", 2.8), ("1e6*(abs(t - 0.3) < 5e-7)", 1)],
)
def test_fixed_steps_integrate_a_peak_that_has_an_integral(heat, source, heat_gained, method):
    run = heat.run("grid.points=[4,4]", *fixed_steps(source, method))
    assert final(run)["stored_heat"] == pytest.approx(heat_gained, rel=5e-3)
