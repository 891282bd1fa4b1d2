"""The GPE's method = "stencil", against exact solutions and against the split step."""

import re

import numpy as np
import pytest

from harness import difference, errors, final, settings
from restarts import CUBE
from systems import box, curvature_symbol, mesh, order_of, solve

STENCIL = {"method": "stencil", "order": 6}


def test_a_soliton_converges_at_each_order(work):
    afresh = {"method": "stencil", "duration": 0.2, "dt": 0.001}
    afresh["apply"] = {"psi": "sech(x)*exp(i*x)"}
    studies = [(order, n) for order in (2, 4, 6) for n in (300, 600)]
    run = solve(
        work,
        grid=box(8),
        gpe={"g": -1},
        initial={"psi": 1},
        stage=[afresh | {"order": o, "grid": box(n, ends=(-25, 25))} for o, n in studies],
    )
    states = [run.state(number + 1) for number in range(len(studies))]
    found = np.array(
        [difference(s["psi"], np.exp(1j * s["x"]) / np.cosh(s["x"] - 0.2)) for s in states]
    )
    assert order_of(found[::2], found[1::2]) == pytest.approx([2, 4, 6], abs=0.2)


def test_a_mode_between_walls_has_the_differences_own_energy(work, device):
    points = (12, 9, 10)
    run = solve(
        work,
        device,
        ranks=3,
        grid=box(*points, ends=(0, np.pi)),
        boundary={"x": "wall", "z": "wall"},
        gpe={"mass": 2},
        initial={"psi": "sin(x)*exp(2*i*y)*sin(3*z)"},
        stage=[{"method": "stencil", "duration": 0.05, "dt": 0.001}],
    )
    axes = zip((1, 2, 3), points, strict=True)
    energy = -sum(curvature_symbol(4, k, np.pi / n) for k, n in axes) / 4
    x, y, z = mesh(run.state(1))
    exact = np.sin(x) * np.sin(3 * z) * np.exp(2j * y - 0.05j * energy) * 2 / np.pi**1.5
    assert difference(run.state(1)["psi"], exact) < 1e-11
    assert final(run)["energy_kinetic"] == pytest.approx(energy, rel=1e-11)
    assert np.isnan(run.diagnostics["spectral_tail"]).all()


MIXTURE = {"components": 2, "mass": [1, 2], "g": [[5, 2], [2, 3]], "norm": [1, 2]}
TERMS = {
    "potential and g of time": {"potential": "r2/2 - x*sin(9*t)", "g": "5 + x + 20*t"},
    "extra energy and loss": {"extra_energy": "8*density^2.5", "loss": "30*density^2 + x^2/4"},
    "rotation and a frame": {"rotation": "0.5 + 4*t", "frame_velocity": [0.7, "-5*t"]},
    "damping": {"damping": "0.2 + t", "chemical_potential": "3 - 5*t"},
    "a held norm": {"damping": 0.3, "chemical_potential": "hold_norm", "loss": "density"},
    "each norm held": MIXTURE | {"damping": 0.3, "chemical_potential": "hold_norm"},
    "coupling": MIXTURE | {"coupling": [[1, "2*exp(i*x/2)"], ["2*exp(-i*x/2)", "9*t"]]},
    "spin exchange": {"components": 3, "spin_exchange": -20},
}


@pytest.mark.parametrize("case", TERMS)
def test_each_local_term_agrees_with_the_split_step(work, case):
    gpe = {"potential": "r2/2", "g": 5} | TERMS[case]
    count = gpe.get("components", 1)
    names = [f"psi{a + 1}" for a in range(count)] if count > 1 else ["psi"]
    shapes = ["exp(-r2/2 + i*y/2)*(1 + x/2)", "exp(-r2/2)*(x + i*y)", "exp(-r2/2 - y/2)"]
    stencil, split = (
        solve(
            work,
            parameters={"r2": "x^2 + y^2"},
            grid=box(64, 60, ends=(-6, 6)),
            gpe=gpe,
            initial=dict(zip(names, shapes, strict=False)),
            stage=[{"duration": 0.1, "dt": 0.002} | method],
        )
        for method in (STENCIL, {})
    )
    for name in names:
        assert difference(stencil.state(1)[name], split.state(1)[name]) < 2e-4
    for column in split.diagnostics.keys() - {"spectral_tail", "residual"}:
        assert final(stencil)[column] == pytest.approx(final(split)[column], rel=2e-4), column


def test_rotation_turns_a_cloud_between_walls(work):
    """A coherent state swings along a line, which the frame sees turn backwards."""
    run = solve(
        work,
        ranks=4,
        grid=box(56, 56, ends=(-6, 6)),
        boundary={"x": "wall", "y": "wall"},
        gpe={"potential": "(x^2 + y^2)/2", "rotation": 0.8},
        initial={"psi": "exp(-((x - 1)^2 + y^2)/2)"},
        stage=[STENCIL | {"duration": 1, "dt": 0.005}],
        output={"integrals": {"across": "x*density", "up": "y*density"}},
    )
    table = run.diagnostics
    exact = np.cos(table["t"]) * np.exp(-0.8j * table["t"])
    assert difference(table["across"] + 1j * table["up"], exact) < 1e-4


def test_rotation_keeps_the_norm_and_energy_of_a_gas_that_fills_its_box(work):
    table = solve(
        work,
        grid=box(16, 14, ends=(-2, 2)),
        boundary={"x": "wall", "y": "wall"},
        gpe={"g": 10, "rotation": 1.5, "frame_velocity": [1, 0]},
        initial={"psi": "cos(pi*x/4)*cos(pi*y/4)*(1 + i*x)"},
        stage=[STENCIL | {"duration": 0.2, "dt": 0.0005}],
    ).diagnostics
    assert table["norm"] == pytest.approx(1, rel=1e-9)
    assert table["energy"] == pytest.approx(table["energy"][0], rel=1e-7)


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_ground_state_stands_still_and_goes_back_to_the_split_step(work, ranks):
    evolve = {"duration": 0.1, "dt": 0.002}
    run = solve(
        work,
        ranks=ranks,
        grid=box(48, 45, ends=(-6, 6)),
        boundary={"y": "wall"},
        gpe={"potential": "(x^2 + y^2)/2", "g": 20},
        stage=[{"kind": "ground_state"}, evolve | STENCIL, evolve],
    )
    mu = run.summary["stages"][0]["final"]["chemical_potential"]
    for stage, time in ((2, 0.1), (3, 0.2)):
        exact = run.state(1)["psi"] * np.exp(-1j * mu * time)
        assert difference(run.state(stage)["psi"], exact) < 2e-5


def test_vortices_are_found_across_the_ranks_blocks(work):
    """The vortices lie where four blocks meet, between two, and on the periodic seams."""
    deck = {
        "grid": box(24, 24, ends=(-np.pi, np.pi)),
        "gpe": {"g": 1},
        "initial": {"psi": "sin(x) + i*sin(y)"},
        "stage": [{"method": "stencil", "duration": 0.02, "dt": 0.004}],
        "output": {"vortices": True},
    }
    one, four = solve(work, **deck), solve(work, ranks=4, **deck)
    assert one.state(1)["psi"] == pytest.approx(four.state(1)["psi"], abs=1e-15)
    for run in (one, four):
        assert (run.diagnostics["vortex_count"] == 4).all()
        rows = np.genfromtxt(run.directory / "vortices.csv", delimiter=",", names=True)[-4:]
        assert np.abs([np.sin(rows["x"]), np.sin(rows["y"])]).max() < 1e-9
        assert rows["charge"] == pytest.approx(np.cos(rows["x"]) * np.cos(rows["y"]))
        assert len({(round(np.cos(r["x"])), round(np.cos(r["y"]))) for r in rows}) == 4


def test_rank_counts_change_no_bit(work):
    deck = [*CUBE, "stage.1.method=stencil", "boundary.x=wall", "initial.normalize=false"]
    deck += ["stage.1.dt=0.005", "checks.spectral_tail=0.1"]
    one, four = (work.run(*deck, ranks=n).state(1)["psi"] for n in (1, 4))
    assert one.tobytes() == four.tobytes()


@pytest.mark.parametrize(
    ("terms", "name"),
    [
        ([*CUBE, "gpe.dipolar={strength=1}"], "gpe.dipolar"),
        (["gpe.cutoff=3"], "gpe.cutoff"),
        (["gpe.cutoff=3", "gpe.damping=0.1", "gpe.temperature=1"], "gpe.temperature"),
    ],
)
def test_terms_that_need_a_transform_are_refused_by_name(work, terms, name):
    result = work.call("deck.toml", *settings("stage.1.method=stencil", *terms), "--device", "cpu")
    (error,) = errors(result)
    assert (result.returncode, name in error, "needs an FFT" in error) == (2, True, True)


def test_check_gives_the_limit_beyond_which_a_step_is_divided(work):
    deck = ["gpe={potential=10}", "stage.1={method='stencil', order=2, duration=400, dt=0.2}"]
    result = work.call("check", "deck.toml", *settings(*deck))
    limit = 8**0.5 / (10 + 2 / (12 / 32) ** 2 + 2 / (10.5 / 24) ** 2)
    (given,) = re.findall(r"A step above (\S+) would be unstable", result.stdout)
    assert (result.returncode, float(given)) == (0, pytest.approx(limit, rel=0.025))


@pytest.mark.parametrize("order", [2, 4, 6])
def test_a_lag_stops_a_cloud_that_sloshes_but_not_one_that_rests(work, device, order):
    points = {2: 160, 4: 48, 6: 36}[order]
    work.deck.write_text(f"""
        grid = {{ points = [{points}], x = [-8, 8] }}
        gpe.potential = "x^2/2"
        initial.psi = "exp(-(x - 1.5)^2/2)"
        stage = [{{ method = "stencil", order = {order}, duration = 25, dt = 0.004 }}]
    """)
    result = work.call(work.deck, "--device", device, "--output", "out")
    assert result.returncode == 3
    stop, estimate = re.search(r"t = ([\d.]+):.* about (\S+)\. Use", result.stderr).groups()
    state = work.run("checks=false", f"stage.1.duration={stop}").state(1)
    exact = np.exp(-((state["x"] - 1.5 * np.cos(float(stop))) ** 2)) / np.sqrt(np.pi)
    error = np.linalg.norm(np.abs(state["psi"]) ** 2 - exact) / np.linalg.norm(exact)
    assert error < float(estimate) < 4 * error
    work.run("initial.psi=exp(-x^2/2)", device=device)
