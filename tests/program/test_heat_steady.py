"""Steady states: how fast they are found, and the cases without a single answer."""

import re

import numpy as np
import pytest

from harness import errors, final, settings

STEADY = "stage=[{kind='steady_state'}]"
CUBE = ["grid.z=[0,1]", STEADY, "boundary={x_min={temperature=1}, z_max={convection=5, ambient=0}}"]


@pytest.mark.parametrize(
    "conductivity",
    [
        "if((x - 0.4)^2 + (y - 0.5)^2 + (z - 0.6)^2 < 0.1, 1000, 1)",
        "if(sin(11*x) * sin(13*y) * sin(9*z) > 0.2, 1000, 1)",
        "[1, 1e4, 0.01]",
    ],
    ids=["a ball", "many lumps", "anisotropic"],
)
@pytest.mark.long
def test_iterations_hardly_grow_with_the_grid(heat, device, conductivity):
    coarse, fine = (
        final(heat.run(*CUBE, f"heat.conductivity={conductivity}", points, device=device))["step"]
        for points in ("grid.points=[23,21,25]", "grid.points=[91,85,99]")
    )
    assert fine < min(2 * coarse, 100)


@pytest.mark.parametrize("ranks", [1, 4])
def test_regions_that_nothing_reaches_keep_their_heat(heat, device, ranks):
    # From the left: a region at a fixed temperature, a gap, two materials, a gap, and a region
    # that is joined across the periodic seam.
    run = heat.run(
        "grid={points=[40,16], x=[0,10], y=[0,1]}",
        "heat={conductivity='not (2 < x < 3 or 6 < x < 7 or x > 7 and 0.25 < y < 0.75)', "
        "capacity='if(x < 4, 1, 3)'}",
        "boundary={x_min={temperature=-5}, y='periodic'}",
        "initial.T=x + y",
        STEADY,
        device=device,
        ranks=ranks,
    )
    state = run.state(1)
    x, y = np.meshgrid(state["x"], state["y"])
    expected = x + y
    expected[x < 2] = -5
    expected[(x > 3) & (x < 6)] = 0.5 + (3.5 + 6 * 5) / 7
    expected[(x > 7) & (abs(y - 0.5) > 0.25)] = 9
    assert state["T"] == pytest.approx(expected, abs=1e-6)


def test_an_insulated_body_keeps_its_enthalpy(heat):
    curved = heat.run("heat.capacity=T", "initial.T=if(x < 0.5, 1, 7)", STEADY)
    assert final(curved)["T_mean"] == pytest.approx(5, abs=1e-6)
    slush = heat.run(
        "heat={conductivity=1, latent_heat=10, melting_range=[0, 0]}",
        "initial.T=if(x < 0.5, -4, 2)",
        STEADY,
        "output.integrals={liquid='liquid_fraction'}",
    )
    assert (final(slush)["T_max"], final(slush)["liquid"]) == pytest.approx((0, 0.4), abs=1e-6)


def test_fluxes_that_cancel_have_a_steady_state(heat):
    run = heat.run("boundary={x_min={flux=2}, x_max={flux=-2}}", "initial.T=7", STEADY)
    assert run.state(1)["T"][0] == pytest.approx(8 - 2 * run.state(1)["x"], abs=1e-6)


@pytest.mark.parametrize(
    ("deck", "column", "expected"),
    [
        (["heat.source=5.670374419", "boundary.x_max={emissivity=1, ambient=0}"], "face", 100),
        (["heat.source=32", "boundary.x_max={convection='abs(T)^0.25', ambient=0}"], "face", 16),
        (
            [
                "heat.conductivity=T",
                "boundary.x_min={temperature=2}",
                "boundary.x_max={temperature=0}",
            ],
            "flow_x_min",
            2,
        ),
        (
            [
                "heat.conductivity=exp(T)",
                "boundary.x_min={temperature=6}",
                "boundary.x_max={temperature=5}",
            ],
            "flow_x_min",
            255.0156,
        ),
        (["heat.source=3.5*exp(T)", "boundary.x={temperature=0}"], "T_max", 1.0852),
        (["heat.source=4 - T^3/2"], "T_mean", 2),
    ],
    ids=["radiator", "free convection", "no conduction yet", "steep", "near runaway", "sink"],
)
def test_nonlinear_problems_converge_from_zero(heat, deck, column, expected):
    run = heat.run(
        "grid.points=[200,1]", "initial.T=0", "output.probes={face=[1, 0.5]}", STEADY, *deck
    )
    assert final(run)[column] == pytest.approx(expected, rel=1e-3)


def test_single_precision_reaches_its_own_tolerance(heat, device):
    deck = [*CUBE, "grid.points=[40,40,40]", "heat.conductivity=if(0.3 < x < 0.6, 1000, 1)"]
    single = heat.run(*deck, "precision=single", device=device).state(1)["T"]
    assert single == pytest.approx(heat.run(*deck).state(1)["T"], abs=1e-4)


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize(
    ("deck", "message"),
    [
        (["heat.source=1"], "no steady state"),
        (["heat={conductivity='1 + T^2', source=1}"], "no steady state"),
        (
            ["heat={conductivity='x < 0.5', source=1}", "boundary.x={temperature=0}"],
            "no steady state",
        ),
        (["heat.source=4*exp(T)", "boundary.x={temperature=0}"], "no steady state"),
        (["boundary.x={temperature=1}", "stage.1.max_iterations=1"], "Raise max_iterations"),
        (["boundary.x={temperature='sin(y)'}", "stage.1.tolerance=1e-30"], "stalled"),
    ],
)
@pytest.mark.long
def test_a_failed_solve_exits_3_and_writes_its_state(heat, ranks, deck, message):
    result = heat.call("deck.toml", *settings(STEADY, *deck), "--device", "cpu", ranks=ranks)
    assert (result.returncode, len(errors(result))) == (3, 1), result.stderr
    assert message in result.stderr
    assert (heat.path / "deck.out/state_1.h5").exists()


@pytest.mark.parametrize(
    ("deck", "expected"),
    [
        (
            [
                "heat.source=1e4 * clamp((50 - T)/20, 0, 1)",
                "boundary.x_max={convection=10, ambient=20}",
            ],
            49.41,
        ),
        (["boundary={x_min={flux=5e5}, x_max={flux='-a(T)'}}"], 115.294),
        (
            [
                "precision=single",
                "initial.T=0",
                "boundary={x_min={flux=1000}, x_max={emissivity=0.8, ambient=3}}",
            ],
            385.32,
        ),
    ],
    ids=["a heater that saturates", "boiling", "radiation from absolute zero"],
)
def test_laws_whose_slopes_tell_nothing_at_the_start(heat, deck, expected):
    run = heat.run(
        "parameters.a={table=[[100, 0], [105, 1e4], [130, 1.2e6]]}",
        "heat.conductivity=2e4",
        "initial.T=20",
        "output.probes={face=[1, 0.5]}",
        STEADY,
        *deck,
    )
    assert final(run)["face"] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    "ends", ["y_min={flux=-2}, y_max={flux=2}", "y={temperature='x + 2*y'}"], ids=["flux", "held"]
)
def test_probes_are_linear_into_the_corners(heat, device, ends):
    places = {"a": [0, 0], "b": [0, 0.01], "c": [0.99, 1], "d": [0.02, 0.98]}
    probes = ", ".join(f"{name}={at}" for name, at in places.items())
    changes = [f"boundary={{x={{temperature='x + 2*y'}}, {ends}}}", f"output.probes={{{probes}}}"]
    run = heat.run(*changes, "stage=[{kind='steady_state', tolerance=1e-11}]", device=device)
    for name, (x, y) in places.items():
        assert final(run)[name] == pytest.approx(x + 2 * y, abs=1e-9), name


@pytest.mark.parametrize("shape", ["grid.z=[0, 0.02]", "heat.conductivity=[1, 1, 1000]"])
def test_check_foresees_the_levels_of_unequal_axes(heat, shape):
    deck = ["grid.z=[0,1]", "grid.points=[64,64,64]", "boundary.x={temperature=0}", shape]
    deck += ["stage=[{kind='steady_state', tolerance=1}]", "output={fields=[], states=false}"]
    plan = heat.call("check", "deck.toml", *settings(*deck)).stdout
    peak = heat.run(*deck).summary["peak_bytes_per_rank"]
    assert float(re.search(r"Memory: +(\S+) MiB", plan)[1]) * 2**20 == pytest.approx(peak, rel=0.1)
