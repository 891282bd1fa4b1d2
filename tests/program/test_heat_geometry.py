"""Graded cells, cylinders, spheres and curved surfaces against exact solutions."""

import math

import numpy as np
import pytest

from harness import errors, final, settings

STEADY = "stage=[{kind='steady_state', tolerance=1e-11}]"
ERROR = "output.maxima={error='abs(T - a)'}"


def order(counts, values):
    return -np.polyfit(np.log(counts), np.log(values), 1)[0]


def graded(n, lower=0):
    return f"{{faces=[{lower}, 0.6, 1], cells=[{n}, {n}], growth=['4^(1/{n})', '0.3^(1/{n})']}}"


def test_graded_cells_are_of_second_order(heat, device):
    found = [
        final(
            heat.run(
                f"grid={{x={graded(n)}, y={graded(n)}}}",
                "parameters.a=exp(x)*cos(y)",
                "boundary={x_min={temperature='a'}, y_max={temperature='a'}}",
                "boundary.x_max={convection=2, ambient='1.5*a'}",
                STEADY,
                ERROR,
                device=device,
            )
        )["error"]
        for n in (8, 16, 32)
    ]
    assert order((8, 16, 32), found) > 1.85


@pytest.mark.parametrize(
    ("grid", "exact", "volume"),
    [
        ("geometry='spherical', x={x}", "sin(pi*x)/x * exp(-pi^2*t)", 4 * math.pi / 3),
        ("geometry='cylindrical', x={x}", "exp(-x^2/(4*t + 0.2))/(4*t + 0.2)", math.pi),
        (
            "geometry='cylindrical', x={x}, y={x}",
            "exp(-x^2/(4*t + 0.2) - t)/(4*t + 0.2)*cos(y)",
            math.pi,
        ),
    ],
    ids=["sphere", "wire", "can"],
)
def test_both_geometries_are_of_second_order(heat, device, grid, exact, volume):
    found = []
    for n in (10, 20, 40):
        deck = [f"grid={{{grid.format(x=graded(n))}}}", f"parameters.a={exact}", "initial.T=a"]
        deck += ["boundary.x={temperature='a'}", "stage.1.tolerance=1e-8", ERROR]
        deck += ["boundary.y_max={temperature='a'}"] * (" y=" in grid)
        row = final(heat.run(*deck, "output.integrals={volume='1'}", device=device))
        assert row["volume"] == pytest.approx(volume, rel=1e-13)
        found.append(row["error"])
    assert order((10, 20, 40), found) > 1.8


def test_a_shell_of_two_materials_carries_its_exact_flow(heat, device):
    deck = ["grid={geometry='spherical', points=[50], x=[0.5,1]}", STEADY]
    deck += ["heat.conductivity=if(x < 0.733, 1, 5)", "output.probes={q={at=[0.6], of='flux_x'}}"]
    row = final(heat.run(*deck, "boundary={x_min={temperature=1}, x_max={temperature=0}}"))
    flow = 4 * math.pi / (2 - 1 / 0.733 + (1 / 0.733 - 1) / 5)
    assert row["flow_x_min"] == pytest.approx(flow, rel=2e-3)
    assert row["q"] == pytest.approx(flow / (4 * math.pi * 0.36), rel=3e-3)


def test_a_ball_cut_from_a_cylindrical_grid_has_its_volume_and_area(heat, device):
    deck = ["grid={geometry='cylindrical', points=[20,41], x=[0,1], y=[-1,1]}"]
    deck += ["heat={conductivity=1, source=1, solid='x^2 + y^2 < 0.81'}", "stage.1.duration=0"]
    row = final(heat.run(*deck, "boundary.surface={flux=1}", device=device))
    assert row["source_power"] == pytest.approx(4 * math.pi / 3 * 0.729, rel=2e-4)
    assert row["flow_surface"] == pytest.approx(4 * math.pi * 0.81, rel=1e-3)


@pytest.mark.parametrize(
    ("exact", "stage"),
    [("exp(x)*cos(y)", STEADY), ("exp(-2*t)*sin(x + 1)*cos(y)", "stage.1.tolerance=1e-8")],
    ids=["steady", "evolving"],
)
def test_a_held_curved_surface_is_of_second_order(heat, device, exact, stage):
    counts = (30, 60, 120)
    deck = ["heat.solid=(x - 0.51)^2 + 1.3*(y - 0.48)^2 < 0.2", f"parameters.a={exact}"]
    deck += ["boundary.surface={temperature='a'}", "initial.T=a", stage]
    deck += ["output.integrals={error='abs(T - a)'}"]
    found = [
        final(heat.run(*deck, f"grid.points=[{n},{n}]", device=device))["error"] for n in counts
    ]
    assert order(counts, found) > 1.9


@pytest.mark.parametrize("method", ["euler", "rkl2"])
def test_what_a_held_surface_gives_is_stored(heat, device, method):
    deck = ["heat.solid=(x - 0.5)^2 + (y - 0.5)^2 < 0.19", "boundary.surface={temperature='t'}"]
    deck += ["initial.T=0", f"stage.1={{duration=0.1, method='{method}'}}"]
    rows = heat.run(*deck, "output.diagnostics_every=2e-4", device=device).diagnostics
    entered = np.sum((rows["flow_surface"][1:] + rows["flow_surface"][:-1]) * 1e-4)
    assert rows["stored_heat"][-1] == pytest.approx(entered, rel=2e-3)


def test_the_area_of_a_curved_surface_converges(heat):
    deck = ["heat.solid=(x - 0.51)^2 + (y - 0.48)^2 < 0.16", "boundary.surface={flux=1}"]
    for n, tolerance in ((8, 2e-3), (64, 2e-4), (512, 2e-5)):
        row = final(heat.run(*deck, f"grid.points=[{n},{n}]", "stage.1.duration=0"))
        assert row["flow_surface"] == pytest.approx(0.8 * math.pi, rel=tolerance)


def test_a_brick_that_misses_the_cells_has_its_exact_faces(heat, device):
    deck = ["grid={points=[7,6,5], x=[0,1], y=[0,1], z=[0,1]}", "stage.1.duration=0"]
    deck += ["heat.solid=0.1 < x < 0.8 and 0.13 < y < 0.73 and z < 0.55"]
    deck += [
        "boundary={z_min={flux=1}, surface={flux=1}, surfaces=[{name='top', where='z >= 0.55', "
        "flux=1}, {name='pad', where='normal_z > 0.9 and x < 0.33', flux=1}]}"
    ]
    row = final(heat.run(*deck, device=device))
    areas = [row[f"flow_{name}"] for name in ("z_min", "top", "pad", "surface")]
    assert areas == pytest.approx([0.42, 0.47 * 0.6, 0.23 * 0.6, 2.6 * 0.55], rel=1e-9)


def test_a_cooled_disc_has_its_exact_temperatures(heat, device):
    deck = ["grid.points=[40,40]", "heat.solid=(x - 0.5)^2 + (y - 0.5)^2 < 0.16", "heat.source=4"]
    deck += ["boundary.surface={convection=5, ambient=0}", STEADY]
    deck += ["output.probes={core=[0.5, 0.5], skin=[0.9, 0.5], slant=[0.74, 0.82]}"]
    row = final(heat.run(*deck, device=device))
    assert (row["core"], row["skin"], row["slant"]) == pytest.approx((0.32, 0.16, 0.16), abs=2e-3)


@pytest.mark.parametrize(
    ("deck", "cause"),
    [
        (["grid.geometry=cylindrical", "boundary.x_min={flux=1}"], "has no area"),
        (["heat.solid=x < 0.5", "output.probes={p=[0.53, 0.5]}"], "outside the part"),
        (["boundary.surfaces=[{name='a', where='x', flux=1}]"], "there is no heat.solid"),
        (["heat.solid=x < 0.5", "boundary.surfaces=[{name='a', where='x > 0.7'}]"], "no part of"),
        (["heat.solid=x < 0.5", "boundary.surfaces=[{name='a,b', where='x'}]"], "letters, digits"),
        (["heat.solid=x < 0.5", "boundary.surfaces=[{name='x_min', where='x'}]"], "has this name"),
        (["heat.source=normal_x"], "only in a boundary"),
        (["heat.source=flux_x"], "only in [output]"),
        (["output.maxima={m='dx(flux_x)'}"], "no derivatives"),
        (["boundary.x_min={periodic=true, jump=1}", "boundary.x_max=periodic"], "both faces"),
    ],
)
def test_refusals(heat, deck, cause):
    result = heat.call(heat.deck, *settings(*deck))
    assert result.returncode == 2
    assert cause in errors(result)[0]
