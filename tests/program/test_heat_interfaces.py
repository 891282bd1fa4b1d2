"""Flows along and across slanted edges, and gradients beside a jump in the conductivity."""

import math

import pytest

from harness import final

STEADY = "stage=[{kind='steady_state'}]"
ACROSS = "boundary={x_min={temperature=1}, x_max={temperature=0}}"
CUBE = "grid={points=[12,12,12], x=[0,1], y=[0,1], z=[0,1]}"
DRIVEN = "boundary={x={periodic=true, jump=-1}, y='periodic'}"
RADIUS = "sqrt((x - 0.503)^2 + (y - 0.491)^2)"


def stripes(phase, share):
    return f"cos(2*pi*({phase} + 0.013)) > {math.cos(math.pi * share)}"


def material(where, around):
    return f"heat.conductivity=if({where}, 1, {around})" if around else f"heat.solid={where}"


@pytest.mark.parametrize(
    ("run_per_rise", "cells", "around"), [(1, 2, 0), (2, 2, 1e-4), (4, 3.3, 0), (2, 3.3, 0.1)]
)
def test_a_slanted_strip_conducts_along_itself(heat, device, run_per_rise, cells, around):
    along = 1 / (1 + run_per_rise**-2)  # the squared cosine
    share = cells / 16 / math.sqrt(along)
    grid = f"grid={{points=[{16 * run_per_rise},16], x=[0,{run_per_rise}], y=[0,1]}}"
    strip = material(stripes(f"y - x/{run_per_rise}", share), around)
    exact = along * (share + (1 - share) * around)
    exact += (1 - along) * around / (share * around + 1 - share)
    row = final(heat.run(grid, strip, DRIVEN, STEADY, device=device))
    assert row["flow_x_min"] * run_per_rise == pytest.approx(exact, rel=0.03)


def test_a_foil_that_is_slanted_to_all_axes_conducts_along_itself(heat):
    deck = [CUBE, material(stripes("x + y + z", 0.3), 0), DRIVEN, "boundary.z=periodic", STEADY]
    assert final(heat.run(*deck))["flow_x_min"] == pytest.approx(0.2, rel=0.01)


@pytest.mark.parametrize(
    ("bottom", "top", "around"),
    [(0.5, 0.51, 1e-7), pytest.param(0.49, 0.6, 0, marks=pytest.mark.long)],
)
def test_a_diagonal_track_conducts_by_its_true_section(heat, bottom, top, around):
    track = material(f"{stripes('y - x', 0.3)} and {bottom} < z < {top}", around)
    row = final(heat.run(CUBE, track, DRIVEN, STEADY))
    assert row["flow_x_min"] == pytest.approx(0.15 * (top - bottom), rel=0.01)


@pytest.mark.parametrize("ranks", [1, pytest.param(3, marks=pytest.mark.long)])
def test_a_slanted_fin_loses_heat_as_a_straight_one(heat, ranks):
    along = "(0.8*x + 0.6*(y - 0.15))"
    run = heat.run(
        "grid.points=[32,32]",
        f"heat.solid=abs(0.6*x - 0.8*(y - 0.15)) < 0.05 and 0.1 < {along} < 1.05",
        "boundary.surface={convection=0.2, ambient=0}",
        f"boundary.surfaces=[{{name='root', where='{along} < 0.1001', temperature=1}}]",
        STEADY,
        ranks=ranks,
    )
    assert final(run)["flow_root"] == pytest.approx(0.2 * math.tanh(2), rel=0.025)


def test_heat_still_crosses_a_curved_interface(heat):
    run = heat.run(
        "grid.points=[32,32]",
        f"heat.conductivity=if({RADIUS} < 0.3, 5, 1)",
        f"heat.source={RADIUS} < 0.3",
        f"heat.solid={RADIUS} < 0.45",
        "boundary.surface={temperature=0}",
        "output.probes={core=[0.503, 0.491]}",
        STEADY,
    )
    assert final(run)["core"] == pytest.approx(0.0045 + 0.045 * math.log(1.5), rel=1.5e-3)


def probed(heat, deck, places, formulas, **options):
    """The values of the formulas, place by place."""
    wanted = [(list(at), of) for at in places for of in formulas]
    probes = ", ".join(f"p{i}={{at={at}, of='{of}'}}" for i, (at, of) in enumerate(wanted))
    row = final(heat.run(*deck, STEADY, f"output.probes={{{probes}}}", **options))
    return [row[f"p{i}"] for i in range(len(wanted))]


@pytest.mark.parametrize(
    ("deck", "resistance", "conductivities"),
    [
        (["heat.conductivity=if(x < 0.53, 50, 0.5)"], 0.9506, [50, 50, 0.5, 0.5]),
        (["heat.conductivity=if(0.52 < x < 0.53, 0.5, 50)"], 0.0398, [50, 0.5, 50, 50]),
        (
            [
                "heat.materials=[{name='a', where='x < 0.53', conductivity=2},"
                " {name='b', where='x >= 0.53'}]",
                "heat.contacts=[{between=['a', 'b'], resistance=3}]",
            ],
            3.735,
            [2, 2, 1, 1],
        ),
    ],
    ids=["two layers", "a thin layer", "a contact"],
)
def test_a_probe_reads_the_gradient_of_its_own_layer(heat, deck, resistance, conductivities):
    places = [(x, 0.3) for x in (0.46, 0.525, 0.54, 0.6)]
    values = probed(heat, [*deck, ACROSS], places, ["dx(T)", "flux_x"])
    assert values[::2] == pytest.approx([-1 / resistance / k for k in conductivities], rel=1e-5)
    assert values[1::2] == pytest.approx([1 / resistance] * 4, rel=1e-5)


def test_a_probe_reads_the_gradient_in_its_own_cell_of_an_array(heat):
    deck = ["grid={points=[10], x=[0,1]}", "heat.conductivity=if(uniform() < 0.5, 50, 0.5)", ACROSS]
    centres = [(0.05 + 0.1 * cell,) for cell in range(10)]
    beside = [(x + 0.04,) for (x,) in centres]
    values = probed(heat, deck, centres + beside, ["dx(T)"])
    assert values[10:] == pytest.approx(values[:10], rel=1e-5)
    assert 0.1 * sum(values[:10]) == pytest.approx(-1, rel=1e-5)


@pytest.mark.parametrize("ranks", [1, pytest.param(3, marks=pytest.mark.long)])
def test_the_gradient_along_layers_is_the_same_in_each(heat, device, ranks):
    deck = ["heat.conductivity=if(y < 0.53, 50, 0.5)", ACROSS]
    places = [(0.5, 0.52), (0.5, 0.54), (0.5, 0.6)]
    values = probed(heat, deck, places, ["dx(T)", "flux_x"], device=device, ranks=ranks)
    assert values == pytest.approx([-1, 50, -1, 0.5, -1, 0.5], rel=1e-5)
    row = final(heat.run(*deck, STEADY, "output.maxima={most='abs(dx(T) + 1)'}", device=device))
    assert row["most"] < 1e-5


def test_a_probe_reads_the_gradient_on_its_side_of_a_slanted_interface(heat):
    depth = "(0.6*x + 0.8*y - 0.71)"
    held = f"{{temperature='0.8*x - 0.6*y + if({depth} < 0, {depth}/10, {depth})'}}"
    deck = ["grid.points=[20,20]", f"heat.conductivity=if({depth} < 0, 10, 1)"]
    deck.append(f"boundary={{x={held}, y={held}}}")
    values = probed(heat, deck, [(0.5, 0.5), (0.5, 0.52)], ["dx(T)", "dy(T)"])
    assert values == pytest.approx([0.86, -0.52, 1.4, 0.2], abs=0.08)


@pytest.mark.parametrize(
    ("around", "across", "depth", "ranks"),
    [
        (0, False, "(0.48*x + 0.877*y - 0.71)", 1),
        (0.01, False, "(0.48*x + 0.877*y - 0.71)", 3),
        (0.01, True, "(0.2*x + 0.98*y - 0.61)", 1),
        pytest.param(0.1, False, "(0.48*x + 0.6*y + 0.64*z - 0.85)", 1, marks=pytest.mark.long),
    ],
)
def test_the_flux_is_smooth_along_a_slanted_edge(heat, device, around, across, depth, ranks):
    """T rises with a slope of 1 along the edge, or carries a flux of 1 across it."""
    a, b = (float(term.split("*")[0]) for term in depth[1:].split(" + ")[:2])
    k = f"if({depth} < 0, 1, {around})"
    exact, slope = (f"{depth}/{k}", f"{a}/{k}") if across else (f"{b}*x - {a}*y", b)
    held = f"{{temperature='{exact}'}}"
    axes = "xyz" if "z" in depth else "xy"
    inner = "*".join(f"(abs({axis} - 0.5) < 0.35)" for axis in axes)
    scale = f"{inner}*{k}" if across else inner
    row = final(
        heat.run(
            CUBE if "z" in depth else "grid.points=[24,24]",
            material(f"{depth} < 0", around),
            f"boundary={{{', '.join(f'{axis}={held}' for axis in axes)}}}",
            STEADY,
            f"output.maxima={{slope='{scale}*abs(dx(T) - {slope})',"
            f" flux='{scale}*abs(flux_x/{k} + {slope})'}}",
            device=device,
            ranks=ranks,
        )
    )
    assert max(row["slope"], row["flux"]) < 0.06
