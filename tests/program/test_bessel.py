"""Bessel functions in a deck's formulas."""

import numpy as np
import pytest

from harness import SPREAD, Workspace, errors, final, settings

ZERO_OF_J0 = 2.404825557695773
ORDERS = [-3, 0, 1, 2, 12]


def declaring(directory, parameters):
    return Workspace(directory, SPREAD.replace("[grid]", f"{parameters}\n[grid]"))


def by_integral(family, n, x):
    """From Bessel's and Schläfli's integrals, which share nothing with the libraries."""
    nodes, weights = np.polynomial.legendre.leggauss(300)
    angle, t, x = np.pi / 2 * (nodes + 1), 4 * (nodes + 1), x[:, None]
    if family == "j":
        return np.cos(n * angle - x * np.sin(angle)) @ weights / 2
    if family == "i":
        return (np.exp(x * np.cos(angle)) * np.cos(n * angle)) @ weights / 2
    tail = (np.exp(n * t) + (-1) ** n * np.exp(-n * t)) * np.exp(-x * np.sinh(t))
    return np.sin(x * np.sin(angle) - n * angle) @ weights / 2 - tail @ weights * 4 / np.pi


@pytest.mark.parametrize(("precision", "error"), [("double", 1e-11), ("single", 2e-5)])
def test_they_match_their_integrals(tmp_path, device, precision, error):
    # A field as the argument keeps the work on the device.
    cases = {f"{family}_{n + 3}": (family, n) for family in "jyi" for n in ORDERS}
    formulas = "\n".join(
        f"{name}='bessel_{family}({n}, {'abs(u)' if family == 'y' else 'u'})'"
        for name, (family, n) in cases.items()
    )
    changes = ["grid={points=[40], x=[-20,20]}", "initial.u=x", "stage.1.duration=0"]
    changes += ["equations.u=0", f"precision={precision}", f"output.fields={list(cases)}"]
    frame = declaring(tmp_path, formulas).run(*changes, device=device).snapshots[0]
    x = np.arange(40) - 19.5
    for name, (family, n) in cases.items():
        exact = by_integral(family, n, np.abs(x) if family == "y" else x)
        scale = by_integral("i", 0, x) if family == "i" else 1 + np.abs(exact)
        assert (np.abs(frame[name] - exact) < error * scale).all(), name


def test_a_disc_cools_in_its_lowest_mode(heat, device):
    disc = "grid={points=[60], x=[0,1], geometry='cylindrical'}"
    changes = [disc, "boundary.x_max={temperature=0}", f"initial.T=j0({ZERO_OF_J0}*x)"]
    error = f"output.maxima.error=abs(T - exp(-{ZERO_OF_J0}^2*t)*j0({ZERO_OF_J0}*x))"
    assert final(heat.run(*changes, error, device=device))["error"] < 3e-4


def test_a_drum_keeps_the_shape_of_its_mode(tmp_path, device):
    """The box is a piece of the drum, whose edge moves as the mode does."""
    mode = "mode = 'bessel_j(2, sqrt(x^2 + y^2)) * x*y / (x^2 + y^2)'\nexact = 'mode*cos(t)'"
    changes = [
        "grid={points=[48,40], x=[-4,5], y=[-3,4]}",
        "equations={u='v', v='laplacian(u)'}",
        "boundary={x={u={value='exact'}}, y={u={value='exact'}}}",
        "initial.u=mode",
        "stage.1.duration=1",
        "output.maxima={error='abs(u - exact)'}",
    ]
    run = declaring(tmp_path, mode).run(*changes, device=device, ranks=3)
    assert final(run)["error"] < 2e-3


def test_a_decks_own_short_names_keep_their_meaning(tmp_path):
    work = declaring(tmp_path, "y0 = 2\nj1 = {table=[[0,0],[1,3]]}")
    run = work.run("equations={j0='y0 + j1(1)'}", "initial={j0='y1(1)'}")
    assert final(run)["j0_mean"] == pytest.approx(0.5 - 0.7812128213002887)


@pytest.mark.parametrize(
    ("formula", "advice"),
    [
        ("besselj(0, x)", "did you mean 'bessel_j'"),
        ("J0(x)", "did you mean 'j0'"),
        ("bessel_k(0, x)", "are bessel_j, bessel_y and bessel_i"),
        ("g0(1 + x)", "a product needs '*'"),
        ("y0(1 + x)", "hides the Bessel function"),
        ("x - y1", "unknown name 'y1'; did you mean"),
        ("bessel_j(x, 2)", "first argument is its order"),
        ("bessel_j(0.5, x)", "from -100 to 100"),
        ("j0(i*x)", "needs real values"),
        ("bessel_y(0, x - 1) > 0", "not finite"),
    ],
)
def test_a_mistake_gets_advice(tmp_path, formula, advice):
    work = declaring(tmp_path, "y0 = 1")
    result = work.call("check", work.deck, *settings(f"initial.u={formula}"))
    assert result.returncode == 2
    assert advice in errors(result)[0]
