"""The walls of [equations] on a stencil: orders, conservation, checks and refusals."""

import random

import numpy as np
import pytest

from harness import SPREAD, Workspace, difference, errors, final, settings
from systems import box, curvature_symbol, mesh, order_of, solve, write

ORDERS = [2, 4, 6]
LONG = pytest.mark.long

# A rate, and its field's conditions. F is the field, E the exact solution, and N( an outward slope.
CARRIED = "N(E)*(1 + E/4) - n*E"
OF_SECOND_ORDER = {
    "flux": ("diffuse(1 + F/4, F) - dx(F)", {"flux": CARRIED}),
    "film": ("laplacian(F) - dx(F)", {"flux": "N(E) - n*E + 5*(E - F)"}),
    "robin": ("laplacian(F)", {"gradient": "N(E) + 3*(E - F)"}),
    "stiff": ("laplacian(F)", {"gradient": "N(E) + 1e7*(E - F)"}),
    "glow": ("laplacian(F)", {"gradient": "N(E) + E^4 - F^4 + glow*robin - E^2"}),
    "wave": ("(1 + i)*laplacian(F)/2", {"gradient": "N(E) + 2*i*(F - E) + flux - E"}),
    "square": ("laplacian(F^2)/5", {"value": "E"}),
    "twice": ("dx(dx(F))", {"value": "E"}),
}
OF_FOURTH_ORDER = {
    "wetting": ("-laplacian(laplacian(F))", {"gradient": "N(E)", "flux": "-N(laplacian(E))"}),
    "held": ("-laplacian(laplacian(F))", {"value": "E", "flux": "-N(laplacian(E))"}),
    "clamped": ("-laplacian(laplacian(F))", {"value": "E", "gradient": "N(E)"}),
}


def errors_at_walls(work, kinds, dimensions, order, sizes, duration):
    """Sources make E the solution for each kind of wall. A probe reads each field on a face.

    A factor of position keeps a source's derivatives out of the flux.
    """
    axes = "xyz"[:dimensions]
    boundary = {}
    for axis in axes:
        for end, sign in (("min", -1), ("max", 1)):
            along_x = sign * (axis == "x")
            boundary[f"{axis}_{end}"] = {
                name: {
                    key: text.replace("N(", f"({sign})*d{axis}(")
                    .replace("n*E", f"({along_x})*E")
                    .replace("F", name)
                    for key, text in conditions.items()
                }
                for name, (_, conditions) in kinds.items()
            }
    phase = " + ".join(f"{k}*{axis}" for k, axis in zip([1.3, 0.8, 0.5], axes, strict=False))
    grids = [box(*[n] * dimensions, ends=(0, 1)) for n in sizes]
    afresh = {"duration": duration, "order": order, "apply": dict.fromkeys(kinds, "E")}
    on_face = [0, 0.4, 0.4][:dimensions]
    run = solve(
        work,
        parameters={"E": f"(2 + sin(0.4 + {phase}))*exp(-t_stage)", "inside": f"{phase} > -1"},
        grid=grids[0],
        equations={
            name: f"{rate.replace('F', name)} - ({rate.replace('F', 'E')} + E)*inside"
            for name, (rate, _) in kinds.items()
        },
        boundary=boundary,
        stage=[afresh | {"grid": grid, "dt": duration} for grid in grids],
        output={
            "fields": [],
            "maxima": {f"{name}_error": f"abs({name} - E)" for name in kinds},
            "probes": {f"{name}_face": {"at": on_face, "of": f"abs({name} - E)"} for name in kinds},
        },
    )
    return [stage["final"] for stage in run.summary["stages"]]


@pytest.mark.parametrize(
    ("kinds", "dimensions", "order", "size", "duration"),
    [
        *[(OF_SECOND_ORDER, 1, order, 16, 0.05) for order in ORDERS],
        (OF_FOURTH_ORDER, 1, 4, 12, 0.001),
        pytest.param(OF_FOURTH_ORDER, 1, 6, 12, 0.001, marks=LONG),
        pytest.param(OF_SECOND_ORDER, 2, 4, 12, 0.05, marks=LONG),
        pytest.param(OF_FOURTH_ORDER, 2, 2, 8, 0.001, marks=LONG),
    ],
)
def test_each_kind_of_wall_is_second_order(work, kinds, dimensions, order, size, duration):
    coarse, fine = errors_at_walls(work, kinds, dimensions, order, (size, 2 * size), duration)
    orders = {name: order_of(coarse[f"{name}_error"], fine[f"{name}_error"]) for name in kinds}
    # A rate of fourth order is too slow on the grids where its walls reach 1.9.
    assert min(orders.values()) > (1.7 if kinds is OF_SECOND_ORDER else 1.5), orders
    for name in kinds:
        assert max(fine[f"{name}_error"], fine[f"{name}_face"]) < 0.5 / size**2, name


def random_divergence(draw, axes, names):
    def axis():
        return draw.choice(axes)

    def plain():
        u, v = draw.choice(names), draw.choice(names)
        return draw.choice([u, f"{u}*{v}", f"sin({u} + {axis()})", f"({u} + {axis()}*t)"])

    def inner():
        return draw.choice([plain(), plain(), f"d{axis()}({plain()})", f"laplacian({plain()})/9"])

    def term():
        one = axis()
        coefficient = draw.choice([f"2 + {plain()}", f"1 + ({one} > 1)", f"exp({one}/3)"])
        return draw.choice(
            [
                f"d{one}({inner()})",
                f"d{one}{one}({inner()})",
                f"laplacian({inner()})",
                f"diffuse({coefficient}, {inner()})",
                f"d{one}(({coefficient})*d{one}({plain()}))",
            ]
        )

    factors = ["1", "-0.5", "cos(t)"]
    return " + ".join(f"({draw.choice(factors)})*{term()}" for _ in range(draw.randint(1, 3)))


@pytest.mark.parametrize("seed", [*range(6), *(pytest.param(n, marks=LONG) for n in range(6, 24))])
def test_a_random_divergence_keeps_its_integral_between_closed_faces(work, seed):
    draw = random.Random(seed)
    axes = "xyz"[: 1 + seed % 3]
    points = [draw.choice([2, 3, 5, 9, 14]) for _ in axes]
    rates = {name: random_divergence(draw, axes, "uv") for name in "uv"}
    rates["w"] = f"(1 + i)*({random_divergence(draw, axes, 'uw')})"
    step = {"duration": 2e-5, "dt": 1e-5, "checks": False, "order": ORDERS[seed // 3 % 3]}
    run = solve(
        work,
        ranks=3 if seed % 4 == 3 else 1,
        grid=box(*points, ends=(0, 3)),
        equations=rates,
        boundary={axis: draw.choice(["closed"] * 4 + ["periodic"]) for axis in axes[1:]}
        | {"x": "closed"},
        initial=dict.fromkeys(rates, "uniform()"),
        stage=[{"duration": 0, "dt": 1, "checks": False}, step],
    )
    for name, rate in rates.items():
        change = run.state(2)[name] - run.state(1)[name]
        assert abs(change.mean()) < 1e-15, rate


@pytest.mark.parametrize("order", ORDERS)
def test_closed_faces_are_mirrors_where_that_closes_them(work, order):
    deck = {
        "grid": box(12, 9),
        "equations": {"u": "laplacian(u) - diffuse(u, c)", "c": "dx(dx(c)) + dyy(c) + u - c"},
        "initial": {"u": "1 + cos(x)*cos(y/2)/2"},
        "stage": [{"duration": 0.1, "dt": 0.01, "order": order}],
    }
    closed, mirrored = (
        solve(work, boundary=dict.fromkeys("xy", word), **deck).state(1)["u"]
        for word in ("closed", "insulated")
    )
    assert np.array_equal(closed, mirrored)


def test_ranks_agree_at_every_kind_of_wall(work):
    deck = {
        "grid": box(9, 26),
        "equations": {"u": "diffuse(1 + (y > pi), u^2) - dy(u*v)", "v": "-laplacian(laplacian(v))"},
        "boundary": {
            "x_min": {"u": {"value": 1}, "v": {"value": 0, "gradient": "y"}},
            "x_max": {"u": {"gradient": "v - u^3"}, "v": "closed"},
            "y": {"u": {"flux": "x - u*v"}, "v": {"gradient": "1 - v^2"}},
        },
        "initial": {"u": "1 + uniform()/9", "v": "uniform()"},
        "stage": [{"duration": 3e-4, "dt": 1e-4, "checks": False}],
    }
    one, three = (solve(work, ranks=ranks, **deck).state(1) for ranks in (1, 3))
    assert all(np.array_equal(one[name], three[name]) for name in "uv")


def test_derivatives_in_outputs_follow_a_wetting_wall(work):
    """At rest mu is uniform, although the ghosts of c do not make it so."""
    run = solve(
        work,
        parameters={"mu": "c^3 - c - laplacian(c)"},
        grid=box(16, ends=(0, 4)),
        equations={"c": "laplacian(mu)"},
        boundary={"x_min": {"c": {"gradient": 0.3}}, "x_max": "closed"},
        initial={"c": 1},
        stage=[{"duration": 8, "dt": 1, "order": 2}],
        output={"fields": [], "maxima": {"slope": "abs(dx(mu))", "rate": "abs(laplacian(mu))"}},
    )
    assert max(final(run)["slope"], final(run)["rate"]) < 1e-5


@pytest.mark.parametrize(
    ("rates", "face"),
    [
        ({"u": "laplacian(u)"}, {"u": {"flux": "-2e3*u"}}),
        ({"u": "v", "v": "laplacian(u)"}, {"u": {"gradient": "-300*v"}}),
        ({"u": "laplacian(u)"}, {"u": {"gradient": "-1e4*u/(0.01 + u)"}}),
    ],
)
def test_a_stiff_condition_is_stable(work, rates, face):
    run = solve(
        work,
        grid=box(16, ends=(0, 1)),
        equations=rates,
        boundary={"x": face},
        initial={"u": "sin(pi*x)^2"},
        stage=[{"duration": 0.1, "dt": 0.1}],
    )
    assert 0 < final(run)["u_min"] < final(run)["u_max"] < 1


@pytest.mark.parametrize("order", ORDERS)
def test_layers_conduct_in_series_across_a_seam(work, order):
    """u + x carries a uniform flux, the harmonic mean of k. The layer ends inside a cell."""
    state = solve(
        work,
        grid=box(20, ends=(0, 1)),
        equations={"u": "diffuse(if(0.25 < x < 0.6125, 1, 4), u + x)"},
        stage=[{"duration": 0.5, "dt": 0.5, "order": order}],
    ).state(1)
    slopes = 1 + np.diff(state["u"]) * 20
    assert slopes[[0, 7, 15]] == pytest.approx(np.array([1, 4, 1]) / 2.0875, rel=1e-6)


def test_a_ramp_under_a_derivative_is_right_in_a_spectral_stage(work):
    run = solve(
        work,
        parameters={"k": "2 + sin(x)"},
        grid=box(48),
        equations={"u": "diffuse(k, u + x)"},
        stage=[{"duration": 12, "method": "spectral"}],
        output={"fields": [], "minima": {"flux": "k*(1 + dx(u))"}},
    )
    assert final(run)["flux"] == pytest.approx(3**0.5, rel=1e-5)


def test_a_power_of_the_field_flows_out_through_a_wall_at_zero(work):
    state = solve(
        work,
        grid=box(24, ends=(0, 1)),
        equations={"u": "laplacian(u^1.5)"},
        boundary={"x_min": {"u": {"value": 0}}, "x_max": {"u": {"value": 1}}},
        initial={"u": 1},
        stage=[{"duration": 1.5, "dt": 1.5}],
    ).state(1)
    assert difference(state["u"] ** 1.5, mesh(state)[0]) < 1e-5


def test_a_function_of_a_steep_field_needs_no_ghosts_at_a_closed_face(work):
    """The parabola through the last three cells turns negative beyond the face."""
    run = solve(
        work,
        grid=box(16, ends=(0, 1)),
        equations={"u": "diffuse(sqrt(u), u) - dx(u)"},
        boundary={"x": "closed"},
        initial={"u": "x"},
        stage=[{"duration": 0.01, "dt": 0.01}],
        output={"fields": [], "integrals": {"information": "dx(sqrt(u))^2"}},
    )
    assert np.isfinite(run.diagnostics["information"]).all()
    assert final(run)["u_mean"] == pytest.approx(0.5, abs=1e-15)


@pytest.mark.parametrize("order", ORDERS)
def test_dxx_and_dyy_are_the_terms_of_the_laplacian(work, order):
    state = solve(
        work,
        grid=box(12, 10),
        equations={"u": 0, "a": "dxx(u)", "b": "dyy(u)"},
        initial={"u": "sin(x + 2*y)"},
        stage=[{"duration": 1, "dt": 1, "order": order, "checks": False}],
    ).state(1)
    for name, wave, points in (("a", 1, 12), ("b", 2, 10)):
        symbol = curvature_symbol(order, wave, 2 * np.pi / points)
        assert difference(state[name], symbol * state["u"]) < 1e-13


@pytest.fixture
def system(tmp_path):
    return Workspace(tmp_path, SPREAD)


LEAKS = {
    "a drift": ("laplacian(u) - dx(2*u)", "insulated", 'faces "closed" to hold u in, or "open"'),
    "a drift and a source": ("laplacian(u) - dx(2*u) + u/9", "insulated", '"closed"'),
    "a slope of a potential": ("laplacian(u) + diffuse(u, x)", "insulated", '"closed"'),
    "no divergence": ("laplacian(u) - (1 + x)*dx(u)", "closed", "Write dx(v*u)"),
    "open": ("laplacian(u) - dx(2*u)", "open", None),
    "a source alone": ("laplacian(u) + u", "insulated", None),
    "a flow along the walls": ("laplacian(u) - dx(sin(pi*x)*u) + u", "insulated", None),
    "a flow that stops at the walls": ("laplacian(u) - x*(1 - x)*dx(u)", "closed", None),
}


@pytest.mark.parametrize("case", LEAKS)
def test_drift_stops_a_run_whose_walls_leak_unasked(work, case):
    rate, word, message = LEAKS[case]
    write(
        work,
        grid=box(24, ends=(0, 1)),
        equations={"u": rate},
        boundary={"x": word},
        initial={"u": "1 - cos(pi*x)"},
        stage=[{"duration": 0.1, "dt": 1e-3}],
    )
    result = work.call("deck.toml", "--device", "cpu")
    assert result.returncode == (3 if message else 0), result.stderr
    assert (message or "") in result.stderr


BAD_WALLS = {
    "no flux": ("-u", "{flux=1}", "boundary.x.u: the rate of u has no flux along x"),
    "a factor outside": ("(laplacian(u) - dx(u))/(1 + x)", "'closed'", "has no flux along x"),
    "part of a flux": ("u*laplacian(u) - dx(u)", "'closed'", "leaves out a term"),
    "two conditions": ("laplacian(u)", "{gradient=1, flux=0}", "need a rate of fourth order"),
    "three": ("dxx(dxx(u))", "{value=0, gradient=1, flux=0}", "boundary.x.u: a face takes one"),
    "a word": ("laplacian(u)", "'shut'", '"closed", "open" or "insulated"'),
    "a derivative": ("laplacian(u)", "{flux='dx(u)'}", "boundary.x.u.flux: "),
    "no such axis": ("dzz(u)", "'open'", "a 2D grid has no axis z, so there is no 'dzz'"),
    "a membrane between the faces": (
        "diffuse(if(abs(x - 3) < 0.1, 0.9, 1)^60, u)",
        "'closed'",
        "the grid is too coarse along x",
    ),
}


@pytest.mark.parametrize("case", BAD_WALLS)
def test_a_condition_that_cannot_hold_is_refused(system, case):
    rate, condition, message = BAD_WALLS[case]
    changes = settings(f"equations.u={rate}", f"boundary.x={{u={condition}}}")
    result = system.call("check", "deck.toml", *changes)
    assert (result.returncode, len(errors(result))) == (2, 1), result.stderr
    assert message in result.stderr


@pytest.mark.parametrize("key", ["gradient", "flux"])
def test_a_condition_must_be_finite_at_the_first_state(system, key):
    result = system.call("deck.toml", *settings(f"boundary.x={{u={{{key}='log(u)'}}}}"))
    assert result.returncode == 2
    assert f"boundary.x.u.{key} is not finite" in result.stderr


def test_a_resumed_run_notices_a_face_that_has_closed(system):
    def call(face, *options):
        changes = settings(f"boundary.x={face}", f"stage.1.duration={0.1 + 0.1 * len(options)}")
        return system.call("deck.toml", *changes, "--device", "cpu", *options)

    assert call("{}").returncode == 0
    assert "the run began without this key" in call("{u={flux=0}}", "--resume").stderr
    assert call("{u='insulated'}", "--resume").returncode == 0


def test_a_term_without_fields_is_part_of_the_flux(work):
    """The steady state of u_t = u_xx + V_xx between closed faces is u = mean(V) - V."""
    state = solve(
        work,
        parameters={"V": "x^3", "push": "dx(V)"},
        grid=box(32, ends=(0, 1)),
        equations={"u": "laplacian(u) + dx(push)"},
        boundary={"x": "closed"},
        stage=[{"duration": 1.5, "dt": 4e-4}],
    ).state(1)
    assert abs(state["u"].mean()) < 1e-13
    assert np.abs(state["u"] - (0.25 - state["x"] ** 3)).max() < 2e-3
