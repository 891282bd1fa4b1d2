"""The spectral method of [equations] between walls, where its series are of sines and cosines."""

import numpy as np
import pytest

from harness import difference
from systems import ONE_STEP, box, mesh, order_of, solve, spectral


@pytest.mark.parametrize("ranks", [1, 3])
def test_walls_mirror_a_periodic_box(work, device, ranks):
    """A box twice as long along y and z holds the even and odd continuations of the fields."""
    deck = {
        "checks": False,
        "equations": {
            "c": "laplacian(c^3 - c - laplacian(c)/20)/10 + dy(w*c) + dx(c)",
            "w": "laplacian(w)/10 - w*dy(w) + dy(c) + inverse_laplacian(w)*c",
        },
        "initial": {"c": "cos(y)*cos(2*z)/2 + sin(x)/4", "w": "sin(y)*cos(z + 0*x)*(1 + cos(x))"},
        "stage": [spectral(0.05, 0.01)],
    }
    half = {"points": [16, 18, 16], "x": [0, 2 * np.pi], "y": [0, np.pi], "z": [0, np.pi]}
    walls = {"y": {"w": {"value": 0}}, "z": "insulated"}
    found = solve(work, device, ranks, grid=half, boundary=walls, **deck).state(1)
    whole = solve(work, grid=box(16, 36, 32), **deck).state(1)
    for name in deck["equations"]:
        assert difference(found[name], whole[name][:16, :18]) < 1e-11


def test_burgers_between_held_walls_is_spectrally_accurate(work, device):
    state = solve(
        work,
        device,
        grid=box(32, ends=(0, np.pi)),
        boundary={"x": {"u": {"value": 0}}},
        equations={"u": "laplacian(u) - u*dx(u)"},
        initial={"u": "2*sin(x)/(3 + cos(x))"},
        stage=[spectral(0.5, 0.005)],
    ).state(1)
    x = state["x"]
    assert difference(state["u"], 2 * np.sin(x) / (3 * np.e**0.5 + np.cos(x))) < 1e-9


def test_a_drift_between_walls_converges(work):
    """The steady state of u_t = u_xx - 2 u_x + 1 has no symmetry at the walls."""

    def error(points):
        state = solve(
            work,
            grid=box(points, ends=(0, 1)),
            boundary={"x": {"u": {"value": 0}}},
            equations={"u": "laplacian(u) - 2*dx(u) + 1"},
            stage=[spectral(2, 0.01)],
        ).state(1)
        x = state["x"]
        return difference(state["u"], (x - np.expm1(2 * x) / np.expm1(2)) / 2)

    assert order_of(error(16), error(32)) > 1.8


ZERO = {"value": 0}
# What stands in the rate of q, where w = sin(x) is held and c = cos(x) is not, and its value.
BETWEEN_WALLS = {
    "inverse_laplacian(w^2)": lambda x: x * (x - np.pi) / 4 + (np.cos(2 * x) - 1) / 8,
    "dx(inverse_laplacian(w + 1))": lambda x: x - np.pi / 2 - np.cos(x),
    "inverse_laplacian(w) + inverse_laplacian(c)": lambda x: -np.sin(x) - np.cos(x),
    "laplacian(w) + laplacian(c)": lambda x: -np.sin(x) - np.cos(x),
    "dx(w) + dx(c)": lambda x: np.cos(x) - np.sin(x),
    "dx(x*c)": lambda x: np.cos(x) - x * np.sin(x),
}


@pytest.mark.parametrize("rate", BETWEEN_WALLS)
def test_each_operator_between_walls_takes_the_series_of_its_argument(work, rate):
    state = solve(
        work,
        grid=box(64, ends=(0, np.pi)),
        equations={"w": 0, "c": 0, "q": rate},
        initial={"w": "sin(x)", "c": "cos(x)"},
        boundary={"x": {"w": ZERO, "q": "open"}},
        stage=[ONE_STEP],
    ).state(1)
    assert difference(state["q"], BETWEEN_WALLS[rate](mesh(state)[0])) < 5e-3


def test_a_varying_coefficient_between_held_walls_agrees_with_the_stencil(work):
    deck = {"equations": {"u": "diffuse(1 + x, u)"}, "boundary": {"x": {"u": ZERO}}}
    deck |= {"grid": box(32, ends=(0, np.pi)), "initial": {"u": "sin(x)"}}
    series, differences = (
        solve(work, stage=[{"duration": 1, "dt": 1, "method": method}], **deck).state(1)["u"]
        for method in ("spectral", "stencil")
    )
    assert difference(series, differences) < 5e-3


def test_a_source_under_an_inverse_laplacian_sees_held_walls(work):
    deck = {"equations": {"u": "inverse_laplacian(1)"}, "boundary": {"x": {"u": ZERO}}}
    state = solve(work, grid=box(64, ends=(0, 1)), stage=[ONE_STEP], **deck).state(1)
    (x,) = mesh(state)
    assert difference(state["u"], x * (x - 1) / 2) < 1e-3


@pytest.mark.parametrize(
    "rate",
    [
        "dy(dx(s)*c) - dx(dy(s)*c)",
        "dx(s)*dy(c) - dy(s)*dx(c)",
        "dx(fourier(exp(-k2/9), white_noise()))",
    ],
)
def test_neither_a_flow_nor_smoothed_noise_crosses_closed_walls(work, rate):
    wall = {"w": ZERO, "c": "closed"}
    state = solve(
        work,
        parameters={"s": "inverse_laplacian(w)"},
        grid=box(16, 7, ends=(0, np.pi)),
        equations={"w": 0, "c": f"laplacian(c) + {rate}"},
        initial={"w": "sin(x)*sin(y)", "c": "1 + cos(x)"},
        boundary={"x": wall, "y": wall},
        stage=[spectral(0.2, 0.05)],
    ).state(1)
    assert state["c"].mean() == pytest.approx(1, abs=1e-12)
