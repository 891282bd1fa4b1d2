"""Features that ignore the cells keep their heat, their power and their resistance."""

import math
import random

import numpy as np
import pytest

from harness import errors, final, settings

STEADY = "stage=[{kind='steady_state', tolerance=1e-11}]"
BAR = ["grid={points=[7], x=[0,1]}", "boundary={x_min={temperature=1}, x_max={temperature=0}}"]


def random_feature(draw, axes):
    """A formula of position that lies within [0.2, 0.8] on every axis, and its integral."""
    size = 10 ** draw.uniform(-2.7, -0.9)
    centre = [draw.uniform(0.4, 0.6) for _ in axes]
    apart = [f"({axis} - {at})" for axis, at in zip(axes, centre, strict=True)]
    r2 = " + ".join(f"{d}^2" for d in apart)
    ball = [2, math.pi, 4 * math.pi / 3][len(axes) - 1]
    kind = draw.choice(["box", "ball", "layer", "shell", "peak"])
    if kind == "box":
        return " and ".join(f"abs{d} < {size}" for d in apart), (2 * size) ** len(axes)
    if kind == "ball":
        return f"{r2} < {size}^2", ball * size ** len(axes)
    if kind == "layer":
        box = " and ".join(f"0.2 < {axis} < 0.8" for axis in axes)
        return f"abs{apart[0]} < {size} and {box}", 2 * size * 0.6 ** (len(axes) - 1)
    if kind == "shell":
        inner = 0.19 - size
        return f"{inner}^2 < {r2} < 0.19^2", ball * (0.19 ** len(axes) - inner ** len(axes))
    width = size / 4
    return f"exp(-({r2})/{width}^2)", (math.sqrt(math.pi) * width) ** len(axes)


@pytest.mark.parametrize("seed", range(24))
def test_stored_heat_is_what_entered_and_that_is_the_integral(heat, device, seed):
    draw = random.Random(seed)
    axes = "xyz"[: draw.choice([1, 2, 2, 3])]
    points = [draw.randrange(5, 14) for _ in axes]
    feature, integral = random_feature(draw, axes)
    begin, length = draw.uniform(0, 0.005), 10 ** draw.uniform(-5, -2.4)
    deck = [
        f"grid={{points={points}, {', '.join(f'{axis}=[0,1]' for axis in axes)}}}",
        f"heat.source=({feature}) / {integral * length} * ({begin} < t < {begin + length})",
        f"heat.capacity=1 + 29*({random_feature(draw, axes)[0]})",
        f"heat.conductivity=1 + 5*({random_feature(draw, axes)[0]})",
        "initial.T=20",
        f"stage.1={{duration=0.01, method='{draw.choice(['rkl2', 'euler', 'implicit'])}'}}",
    ]
    if draw.random() < 0.5:
        deck.append("heat.solid=" + " and ".join(f"0.13 < {axis} < 0.93" for axis in axes))
    steady = heat.run(*deck, f"heat.source=({feature}) / {integral}", device=device)
    assert final(steady)["source_power"] == pytest.approx(1, rel=5e-3)
    assert final(steady)["stored_heat"] == pytest.approx(final(steady)["source_power"] / 100, 1e-7)
    pulsed = heat.run(*deck, device=device, ranks=draw.choice([1, 1, 2]))
    assert final(pulsed)["stored_heat"] == pytest.approx(final(steady)["source_power"], rel=1e-5)


@pytest.mark.parametrize("place", [0, 0.03, 0.5, 0.57, 0.999])
def test_a_thin_layer_conducts_in_series_wherever_it_lies(heat, device, place):
    layer = f"heat.conductivity=if({place} < x < {place} + 1e-3, 1e-3, 1)"
    probe = f"output.probes={{after=[{place + 1e-3}]}}"
    row = final(heat.run(*BAR, layer, probe, STEADY, device=device))
    assert row["flow_x_min"] == pytest.approx(1 / 1.999, rel=1e-8)
    assert row["after"] == pytest.approx((0.999 - place) / 1.999, abs=1e-7)


def test_a_smooth_dip_in_the_conductivity_counts(heat):
    row = final(heat.run(*BAR, "heat.conductivity=1/(1 + 100*exp(-(x - 0.4)^2/1e-6))", STEADY))
    assert row["flow_x_min"] == pytest.approx(1 / (1 + 0.1 * math.sqrt(math.pi)), rel=1e-3)


def test_a_layer_with_a_law_of_its_own_conducts_at_its_temperature(heat, device):
    # The layer lies in the middle, where T = 1/2, and its mean conductivity is the one there.
    law = "heat.conductivity=if(abs(x - 0.5) < 5e-4, 2e-3*T, 1)"
    row = final(heat.run(*BAR, "grid.points=[8]", law, "initial.T=1 - x", STEADY, device=device))
    assert row["flow_x_min"] == pytest.approx(1 / 1.999, rel=1e-6)


@pytest.mark.parametrize("thickness", [1e-4, 0.008])
def test_no_heat_leaks_round_a_thin_curved_layer(heat, device, thickness):
    r2 = "(x - 0.5)^2 + (y - 0.5)^2"
    deck = ["grid.points=[48,48]", f"heat.source={r2} < 0.04", "boundary.x={temperature=0}", STEADY]
    layer = f"heat.conductivity=if(0.09 < {r2} < (0.3 + {thickness})^2, {thickness}/1000, 1)"
    expected = 0.02 * math.log(1 + thickness / 0.3) * 1000 / thickness
    assert final(heat.run(*deck, layer, device=device))["T_max"] == pytest.approx(
        expected, rel=0.02
    )


def test_a_thin_via_bridges_a_thin_layer(heat):
    k = "heat.conductivity=if(0.4 < y < 0.401, 1e6, if(0.5 < x < 0.501, 1e-9, 1e6))"
    assert final(heat.run(BAR[1], k, STEADY))["flow_x_min"] > 1000


def test_a_thin_strip_conducts_in_parallel(heat, device):
    strip = "heat.conductivity=if(0.4 < y < 0.401, 1001, 1)"
    row = final(heat.run(BAR[1], strip, STEADY, device=device))
    assert row["flow_x_min"] == pytest.approx(2, rel=1e-8)


def test_a_bar_whose_sides_miss_the_cells_has_its_true_section(heat, device):
    deck = [BAR[1], "heat.solid=0.21 < y < 0.57", "output.integrals={area='1'}", STEADY]
    row = final(heat.run(*deck, device=device))
    assert (row["flow_x_min"], row["area"]) == pytest.approx((0.36, 0.36), rel=1e-8)


def test_a_gap_between_two_centres_insulates(heat):
    row = final(heat.run(BAR[1], "heat.solid=abs(x - 0.51) > 1e-3", STEADY))
    assert row["flow_x_min"] == pytest.approx(0, abs=1e-9)


def test_a_coating_on_the_surface_conducts_in_series(heat):
    deck = ["heat.solid=x < 0.83", "heat.conductivity=if(x < 0.829, 1, 1e-3)"]
    deck += ["boundary={x_min={temperature=1}, surface={convection=2, ambient=0}}"]
    row = final(heat.run(BAR[0], *deck, STEADY))
    assert row["flow_x_min"] == pytest.approx(1 / (0.829 + 1 + 0.5), rel=1e-8)


@pytest.mark.parametrize("k", ["'if(x < 0.829, 1 + 1e-12*T, 1e-3)'", "['if(x < 0.829, 1, 1e-3)']"])
def test_so_does_a_coating_of_any_material_on_a_held_surface(heat, k):
    deck = ["heat.solid=x < 0.83", f"heat.conductivity={k}"]
    deck += ["boundary={x_min={temperature=1}, surface={temperature=0}}"]
    assert final(heat.run(BAR[0], *deck, STEADY))["flow_x_min"] == pytest.approx(
        1 / 1.829, rel=1e-8
    )


def test_a_bar_that_misses_the_cells_all_round_carries_its_exact_flow(heat, device):
    deck = ["heat.solid=0.1 < x < 0.85 and 0.21 < y < 0.57", STEADY]
    deck += ["boundary.surfaces=[{name='ends', where='normal_x != 0', temperature='x'}]"]
    row = final(heat.run(*deck, "output.integrals={q='flux_x'}", "output.minima={m='flux_x'}"))
    assert (row["q"], row["m"]) == pytest.approx((-0.27, -1), rel=1e-8)


@pytest.mark.parametrize(
    "deck",
    [
        ["heat.solid=x < 0.83", "heat.source=1e8*exp(1e8*(x - 0.83))"],
        ["parameters.a=100 + T/10", "heat.source=a*exp(-a*x)"],
        ["heat.source=exp(-(x - 0.5)^2/1e-6 - 1/(T + 1e6)) / sqrt(1e-6*pi)"],
        ["heat.source=3000*exp(-(x - 0.5 - t)^2/0.01 - 300*y) / sqrt(pi)"],
        ["boundary.y_min={convection='(x < 0.01)/100', ambient='(x < 0.01)*1e4'}"],
    ],
    ids=["absorption", "absorption that follows T", "one exponential", "beam", "hot patch"],
)
def test_a_narrow_supply_is_found_however_it_is_written(heat, deck):
    row = final(heat.run(*deck, "initial.T=0", "stage.1.duration=1e-4"))
    assert row["stored_heat"] == pytest.approx(1e-4, rel=5e-3)


def test_a_hot_spot_that_the_centres_miss_keeps_its_heat(heat):
    deck = ["initial.T=exp(-((x - 0.5)^2 + (y - 0.5)^2)/1e-4) / (pi*1e-4)"]
    run = heat.run(*deck, "stage=[{duration=0}, {duration=0, apply={T='T + 1e3*(x < 2e-3)'}}]")
    means = [stage["final"]["T_mean"] for stage in run.summary["stages"]]
    assert means == pytest.approx([1, 3], rel=1e-3)


BEAMS = {
    "narrow": "exp(-((x - 0.3 - 40*t)^2 + (y - 0.47)^2)/0.02^2) / (pi*0.02^2)",
    "disc": "((x - 0.3 - 40*t)^2 + (y - 0.4 - 9*t)^2 < 0.1^2) / (pi*0.01)",
    "square": "(abs(x - 0.3 - 40*t) < 0.02 and abs(y - 0.47) < 0.01) / 8e-4",
}


@pytest.mark.parametrize("width", ["0.1*(1 - 0.97*t)", "sqrt(0.004^2 + (0.3*(t - 0.43))^2)"])
def test_a_beam_keeps_its_power_through_its_focus(heat, width):
    deck = [f"parameters.a={width}", "heat.source=exp(-((x - 0.47)^2 + (y - 0.52)^2)/a^2)/(pi*a^2)"]
    row = final(heat.run(*deck, "stage.1.duration=1"))
    assert row["stored_heat"] == pytest.approx(1, rel=3e-3)


@pytest.mark.parametrize("beam", BEAMS)
@pytest.mark.parametrize("place", ["source", "face", "surface"])
def test_a_moving_beam_delivers_its_power_all_the_way(heat, device, beam, place):
    cube = "grid={points=[10,9,3], x=[0,1], y=[0,1], z=[0,1]}"
    deck, column = {
        "source": ([f"heat.source={BEAMS[beam]}"], "source_power"),
        "face": ([cube, f"boundary.z_max={{flux='{BEAMS[beam]}'}}"], "flow_z_max"),
        "surface": (
            [cube, "heat.solid=z < 0.6", f"boundary.surface={{flux='{BEAMS[beam]}'}}"],
            "flow_surface",
        ),
    }[place]
    run = heat.run(*deck, "stage.1={duration=0.01, tolerance=1e-3}", device=device)
    assert run.diagnostics[column] == pytest.approx(1, rel=0.01)
    assert final(run)["stored_heat"] == pytest.approx(0.01, rel=5e-3)


@pytest.mark.parametrize(
    "spot",
    ["exp(-((x - 0.3)^2 + y^2)/1e-5) / (pi*1e-5)", "((x - 0.3)^2 + y^2 < 1e-4) / (pi*1e-4)"],
)
def test_a_spot_on_the_surface_keeps_its_power(heat, spot):
    deck = ["grid={points=[8,8,8], x=[-1,1], y=[-1,1], z=[-1,1]}", "stage.1.duration=0"]
    deck += ["heat.solid=x^2 + y^2 + z^2 < 0.64"]
    row = final(heat.run(*deck, f"boundary.surface={{flux='{spot} * max(normal_z, 0)'}}"))
    assert row["flow_surface"] == pytest.approx(1, rel=0.02)


def test_a_resolved_source_keeps_its_point_values(heat):
    deck = ["heat={conductivity=0, source='exp(-(x - 0.5)^2/0.02)'}", "initial.T=0"]
    x = (np.arange(16) + 0.5) / 16
    expected = 0.05 * np.exp(-((x - 0.5) ** 2) / 0.02)
    assert heat.run(*deck).state(1)["T"][0] == pytest.approx(expected, rel=1e-12)


def test_means_do_not_depend_on_the_ranks(heat, device):
    deck = [
        "grid.points=[70,9]",
        "boundary={x='periodic', surface={convection='1 + x', ambient=3}}",
    ]
    deck += ["heat.solid=(x - 0.05)^2 + (y - 0.5)^2 > 0.1", "stage.1={duration=0.01, dt=0.005}"]
    deck += ["heat.conductivity=if(x + y < 1.2, 1 + T^2, 4)", "heat.source=x > 0.987"]
    alone = heat.run(*deck, device=device)
    assert np.array_equal(
        heat.run(*deck, device=device, ranks=3).state(1)["T"], alone.state(1)["T"]
    )


@pytest.mark.parametrize(
    ("deck", "cause"),
    [
        (["heat.solid=x < 0.2 or 0.5 < y < 0.52"], "thinner than a cell"),
        (["heat.source=exp(-((x - t - 0.3)^2 + (y - 0.5)^2)/1e-8)"], "a feature that moves"),
        (
            ["heat.solid=(x - 0.5)^2 + (y - 0.5)^2 > 1e-4", "boundary.surface={temperature=1}"],
            "holes",
        ),
    ],
)
def test_what_the_cells_cannot_follow_is_refused(heat, deck, cause):
    result = heat.call(heat.deck, *settings(*deck))
    assert result.returncode == 2
    assert cause in errors(result)[0]
    heat.run(*deck, "checks.sampling=false")


PEAKS = {
    "table": ["parameters.a={table=[[0,2],[5.7,2],[5.75,602],[5.8,2]]}", "heat.capacity=a(T)"],
    "smooth": ["heat.capacity=2 + 30*exp(-((T - 5.75)/0.01)^2)/(0.01*sqrt(pi))"],
    "jumps": ["heat.capacity=if(5.7 < T < 5.8, 302, 2)"],
    "in a layer": ["heat.capacity=if(0.31 < x < 0.41 and 5.7 < T < 5.8, 3002, 2)"],
    "in random cells": ["heat.capacity=if(uniform() < 2 and 5.7 < T < 5.8, 302, 2)"],
    "before melting": [
        "heat.capacity=2 + (1 - liquid_fraction) * 200*(5.7 < T < 5.8)",
        "heat.latent_heat=10",
        "heat.melting_range=[9, 9]",
    ],
}


@pytest.mark.parametrize("peak", PEAKS)
@pytest.mark.parametrize("steps", ["", "dt=10", "method='implicit'", "method='euler'"])
def test_a_peak_in_the_capacity_is_never_skipped(heat, device, peak, steps):
    deck = [BAR[0], "heat.source=1", "initial.T=0", *PEAKS[peak], "output.diagnostics_every=60"]
    deck.append(f"stage.1={{duration=60, {steps or 'max_dt=60'}}}")
    row = final(heat.run(*deck, device=device))
    assert (row["T_mean"], row["stored_heat"]) == pytest.approx((15, 60), rel=2e-4)
