"""What a cut cell holds acts where it is in thermal contact, wherever the cell's centre lies."""

import math

import numpy as np
import pytest

from harness import difference, final

STEADY = "stage=[{kind='steady_state', tolerance=1e-11}]"
TUBE = [
    "parameters.a=sqrt(x^2 + y^2)",
    "grid={x=[-2,2], y=[-2,2], points=[40,40]}",
    "heat={materials=[{name='foam', where='a > 0.3', conductivity=0.03},"
    " {name='copper', where='0.3 < a < 1', conductivity=400, power=1000}]}",
    "boundary.surface={temperature=0}",
    STEADY,
]


@pytest.mark.parametrize("points", [20, 33, 40, 160])
def test_a_film_between_copper_and_foam_heats_the_copper(heat, points):
    run = heat.run(
        f"grid={{points=[{points}], x=[0,1]}}",
        "heat={conductivity='if(x < 0.529, 0.03, 200)', source='1e5*(0.529 < x < 0.53)'}",
        "boundary.x={temperature=0}",
        STEADY,
    )
    through_foam, through_copper = 0.529 / 0.03 + 0.0005 / 200, 0.4705 / 200
    expected = -100 * through_copper / (through_foam + through_copper)
    assert final(run)["flow_x_min"] == pytest.approx(expected, rel=0.02)
    assert final(run)["T_max"] == pytest.approx(100 * through_copper, rel=0.06)


def test_a_layer_between_two_contacts_shares_its_power_by_their_resistances(heat, device):
    run = heat.run(
        "heat={materials=[{name='a', where='x < 0.53', conductivity=10},"
        " {name='b', where='x > 0.53', conductivity=5},"
        " {name='glue', where='0.53 < x < 0.5301', conductivity=0.001, power=3}],"
        " contacts=[{between=['a', 'glue'], resistance=0.1},"
        " {between=['b', 'glue'], resistance=0.2}]}",
        "boundary.x={temperature=0}",
        STEADY,
        device=device,
    )
    left, right = 0.053 + 0.1 + 0.05, 0.05 + 0.2 + 0.4699 / 5
    assert final(run)["flow_x_min"] == pytest.approx(-3 * right / (left + right), rel=1e-6)


@pytest.mark.parametrize("points", [40, 41, 80])
def test_a_heated_tube_in_foam_is_no_hotter_than_its_copper(heat, points):
    source = 1000 / (math.pi * (1 - 0.3**2))
    expected = source / 800 * (math.log(1 / 0.3) - (1 - 0.3**2) / 2)
    run = heat.run(*TUBE, f"grid.points=[{points},{points}]")
    assert final(run)["T_max"] == pytest.approx(expected, rel=0.02)


def test_ranks_lump_alike(heat):
    assert difference(heat.run(*TUBE, ranks=3).state(1)["T"], heat.run(*TUBE).state(1)["T"]) < 1e-8


def test_a_heated_ball_in_foam_warms_with_its_whole_capacity(heat, device):
    run = heat.run(
        "parameters.a=(x - 0.49)^2 + (y - 0.52)^2 + (z - 0.5)^2 < 0.3^2",
        "grid={points=[12,12,12], x=[0,1], y=[0,1], z=[0,1]}",
        "heat={conductivity='if(a, 1, 1e-7)', capacity='if(a, 1, 1e-3)', source='a'}",
        "initial.T=0",
        "output.probes={centre=[0.5,0.5,0.5]}",
        "stage.1.duration=1",
        device=device,
    )
    assert final(run)["centre"] == pytest.approx(1, rel=5e-3)
    assert final(run)["T_max"] == pytest.approx(1, rel=5e-3)


def test_a_flux_on_the_foot_of_a_post_enters_the_post(heat):
    run = heat.run(
        "parameters.a=0.36 < y < 0.63",
        "heat.conductivity=if(a, 400, 0.01)",
        "boundary={x_min={flux='1000*a'}, x_max={temperature=0}}",
        STEADY,
    )
    assert final(run)["T_max"] == pytest.approx(1000 / 400 * (1 - 1 / 32), rel=0.01)


def test_a_thin_layer_conducts_by_the_mean_of_its_law(heat, device):
    run = heat.run(
        "grid={points=[10], x=[0,1]}",
        "heat.conductivity=if(0.52 < x < 0.53, 0.03 + T^3, 1e7)",
        "boundary={x_min={temperature=1}, x_max={temperature=0}}",
        STEADY,
        device=device,
    )
    assert final(run)["flow_x_min"] == pytest.approx((0.03 + 1 / 4) / 0.01, rel=1e-4)


def test_stored_heat_follows_a_capacity_that_remembers_its_peak(heat):
    run = heat.run(
        "heat={conductivity=1, capacity='1 + T_peak/10', source='100*a'}",
        "initial.T=0",
        "stage=[{duration=1}, {duration=0.5, set={a=-1}}]",
    )
    stored = [stage["final"]["stored_heat"] for stage in run.summary["stages"]]
    assert np.array(stored) == pytest.approx([100, 50], rel=1e-3)
