"""[equations] against exact solutions. Stages that start afresh make a study out of one run."""

import numpy as np
import pytest

from harness import difference
from systems import box, curvature_symbol, mesh, order_of, slope_symbol, solve

ORDERS = [2, 4, 6]
METHODS = ["stencil", "spectral"]
ONE_STEP = {"duration": 1, "dt": 1}

# Of u = sin(x + 2y), which is s; c is the cosine.
RATES = {
    "laplacian(u)": lambda s, c, x: -5 * s,
    "dx(u)": lambda s, c, x: c,
    "dy(u^2)": lambda s, c, x: 4 * s * c,
    "dx(dy(u))": lambda s, c, x: -2 * s,
    "laplacian(laplacian(u))": lambda s, c, x: 25 * s,
    "dx(u*laplacian(u))": lambda s, c, x: -10 * s * c,
    "diffuse(2 + cos(x), u)": lambda s, c, x: -5 * (2 + np.cos(x)) * s - np.sin(x) * c,
    "diffuse(1 + u^2, u)": lambda s, c, x: 10 * s * c**2 - 5 * (1 + s**2) * s,
    "diffuse(2 + u, dy(u))": lambda s, c, x: -10 * (2 + 2 * s) * c,
}


def errors_of_rates(work, stages):
    """u stands still, so one step of 1 turns each other field into its rate."""
    rates = {f"r{number}": rate for number, rate in enumerate(RATES)}
    afresh = ONE_STEP | {"apply": {"u": "sin(x + 2*y)"} | dict.fromkeys(rates, 0)}
    run = solve(
        work, grid=box(8, 8), equations={"u": 0} | rates, stage=[afresh | s for s in stages]
    )
    for number in range(len(stages)):
        state = run.state(number + 1)
        x, y = mesh(state)
        exact = [rate(np.sin(x + 2 * y), np.cos(x + 2 * y), x) for rate in RATES.values()]
        yield np.array([difference(state[name], e) for name, e in zip(rates, exact, strict=True)])


@pytest.mark.parametrize("order", ORDERS)
def test_every_operator_has_the_stages_order_in_space(work, order):
    stages = [{"order": order, "grid": box(n, 3 * n // 2)} for n in (40, 80)]
    measured = dict(zip(RATES, order_of(*errors_of_rates(work, stages)), strict=True))
    assert measured == pytest.approx(dict.fromkeys(RATES, order), abs=0.15)


def test_every_operator_is_exact_in_a_spectral_stage(work):
    (found,) = errors_of_rates(work, [{"method": "spectral", "grid": box(15, 30)}])
    assert found.max() < 1e-11


def test_a_wave_in_3d_follows_the_differences_own_symbol(work, device):
    points, wave, dt = (14, 9, 11), (2, -1, 3), 0.02
    afresh = {"duration": 5 * dt, "dt": dt, "apply": {"u": "cos(2*x - y + 3*z)"}}
    run = solve(
        work,
        device,
        grid=box(*points),
        equations={"u": "laplacian(u)/2 + dz(u) + dx(dy(u))/4"},
        stage=[afresh | {"order": order, "checks": False} for order in ORDERS],
    )
    x, y, z = mesh(run.state(1))
    for number, order in enumerate(ORDERS, 1):
        axes = [(order, k, 2 * np.pi / n) for k, n in zip(wave, points, strict=True)]
        kx, ky, kz = (slope_symbol(*axis) for axis in axes)
        turn = dt * (sum(curvature_symbol(*axis) for axis in axes) / 2 + 1j * kz - kx * ky / 4)
        gain = (1 + turn + turn**2 / 2 + turn**3 / 6 + turn**4 / 24) ** 5
        exact = (gain * np.exp(1j * (2 * x - y + 3 * z))).real
        assert difference(run.state(number)["u"], exact) < 1e-13


def errors_between_walls(work, dimensions, order, sizes, cross):
    """An exponential, which one field meets with values, one with gradients and one with both."""
    slopes = dict(zip("xyz", [1, -0.5, 0.7][:dimensions], strict=False))
    last = list(slopes)[-1]
    growth = sum(k * k for k in slopes.values()) - 1 + cross * slopes[last]
    exponent = " + ".join(f"{k}*{axis}" for axis, k in slopes.items())
    boundary = {}
    for axis, k in slopes.items():
        for end, outward in (("min", -k), ("max", k)):
            value, gradient = {"value": "exact"}, {"gradient": f"{outward}*exact"}
            both = value if (end == "min") == (axis == "x") else gradient
            boundary[f"{axis}_{end}"] = {"u": value, "v": gradient, "w": both}
    afresh = {"duration": 0.04, "order": order, "apply": dict.fromkeys("uvw", "exact")}
    grids = [box(*[n] * dimensions, ends=(0, 1)) for n in sizes]
    run = solve(
        work,
        parameters={"exact": f"exp({exponent} + {growth}*t_stage)"},
        grid=grids[0],
        equations={f: f"laplacian({f}) - dx({f}) + {cross}*dx(d{last}({f}))" for f in "uvw"},
        boundary=boundary,
        stage=[afresh | {"grid": g, "dt": 0.3 / dimensions / g["points"][0] ** 2} for g in grids],
    )
    for state in (run.state(1), run.state(2)):
        place = sum(k * axis for k, axis in zip(slopes.values(), mesh(state), strict=True))
        yield np.array([difference(state[f], np.exp(place + growth * 0.04)) for f in "uvw"])


@pytest.mark.parametrize(
    ("dimensions", "order", "cross"),
    [(1, 2, 0), (1, 4, 0), (1, 6, 0), (2, 2, 0.5), (2, 4, 0.5), (2, 6, 0), (3, 2, 0.5), (3, 4, 0)],
)
def test_walls_that_change_in_time_are_second_order(work, dimensions, order, cross):
    size = {1: 32, 2: 16, 3: 12}[dimensions]
    coarse, fine = errors_between_walls(work, dimensions, order, (size, 2 * size), cross)
    assert order_of(coarse, fine).min() > 1.75
    assert fine.max() < 0.1 / size**2


@pytest.mark.parametrize("order", ORDERS)
def test_insulated_faces_and_zero_values_are_mirrors(work, order):
    """The conditions keep the order, under nested operators too. v has none, so is insulated."""
    rates = {f: f"laplacian({f} + {f}^3/9 - laplacian({f})/50) - (u*v*w)^2*{f}" for f in "uvw"}
    shared = {
        "equations": rates,
        "initial": {"u": "sin(x)*cos(2*y)", "v": "1 + cos(x)*cos(y)", "w": "cos(3*x)*sin(y)"},
        "stage": [{"duration": 0.05, "dt": 0.002, "order": order}],
    }
    faces = {"x": {"u": {"value": 0}, "w": "insulated"}, "y": {"w": {"value": 0}}}
    half = solve(work, grid=box(9, 7, ends=(0, np.pi)), boundary=faces, **shared).state(1)
    whole = solve(work, grid=box(18, 14), **shared).state(1)
    for name in rates:
        assert difference(half[name], whole[name][:7, :9]) < 1e-13


def test_rk4_is_fourth_order_in_time(work):
    def error(dt):
        state = solve(
            work,
            grid=box(8),
            equations={"u": "-u^2*cos(t)", "v": "(1 + sin(3*t))*laplacian(v)"},
            initial={"u": "1/(2 + sin(x))", "v": "sin(x)", "time": 1},
            stage=[{"duration": 1, "dt": dt}],
        ).state(1)
        (x,) = mesh(state)
        decay = curvature_symbol(4, 1, np.pi / 4) * (1 + (np.cos(3) - np.cos(6)) / 3)
        exact = {"u": 1 / (2 + np.sin(x) + np.sin(2) - np.sin(1)), "v": np.exp(decay) * np.sin(x)}
        return np.array([difference(state[name], exact[name]) for name in exact])

    assert order_of(error(0.025), error(0.0125)) == pytest.approx([4, 4], abs=0.2)


def test_etdrk4_is_fourth_order_in_time(work):
    """Burgers' equation, forced so that u = sin(x + 2t), and a complex field that u turns."""

    def error(dt):
        state = solve(
            work,
            parameters={"s": "sin(x + 2*t)", "c": "cos(x + 2*t)"},
            grid=box(48),
            equations={
                "u": "laplacian(u) - u*dx(u) + 2*c + s + s*c",
                "A": "i*laplacian(A) + i*A*(2*u + u^2) + A*c",
            },
            initial={"u": "s", "A": "exp(-i*c)", "time": 1},
            stage=[{"duration": 1, "dt": dt, "method": "spectral"}],
        ).state(1)
        (x,) = mesh(state)
        exact = {"u": np.sin(x + 4), "A": np.exp(-1j * np.cos(x + 4))}
        return np.array([difference(state[name], exact[name]) for name in exact])

    assert order_of(error(0.01), error(0.005)) == pytest.approx([4, 4], abs=0.2)


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_linear_rate_is_exact_at_any_step(work, ranks):
    rates = {
        "u": "-laplacian(laplacian(u) + 2*u)/100 - dx(dx(dx(u)) + 3*u) + dx(dy(u))/50 - u/50",
        "A": "(i + 0.001)*diffuse(2, A) + dy(A)",
    }
    start = {"u": "noise()", "A": "noise() + i*noise()"}
    stages = [{"duration": 0, "dt": 1}, {"duration": 20, "dt": 20, "method": "spectral"}]
    run = solve(work, ranks=ranks, grid=box(15, 9), equations=rates, initial=start, stage=stages)
    kx, ky = np.meshgrid(np.fft.fftfreq(15, 1 / 15), np.fft.fftfreq(9, 1 / 9))
    k2 = kx**2 + ky**2
    symbols = {
        "u": (2 * k2 - k2**2) / 100 + 1j * (kx**3 - 3 * kx) - kx * ky / 50 - 1 / 50,
        "A": -2 * (1j + 0.001) * k2 + 1j * ky,
    }
    for name, symbol in symbols.items():
        exact = np.fft.ifft2(np.exp(20 * symbol) * np.fft.fft2(run.state(1)[name]))
        assert difference(run.state(2)[name], exact) < 1e-11


def test_the_exponential_weights_are_accurate_at_any_size(work):
    """A step is exact under a forcing that is quadratic in t."""
    sizes = [0, 1e-12, 1e-7, 1e-4, 0.01, 0.3, 0.99, 1.01, 3, 30]
    rates = {f"u{n}": f"(0.8*i - 0.6)*{size}*u{n} + 1 + t - t^2" for n, size in enumerate(sizes)}
    run = solve(work, grid=box(4), equations=rates, stage=[ONE_STEP | {"method": "spectral"}])
    nodes, weights = np.polynomial.legendre.leggauss(40)
    t = (nodes + 1) / 2
    for name, size in zip(rates, sizes, strict=True):
        exact = weights / 2 @ (np.exp((0.8j - 0.6) * size * (1 - t)) * (1 + t - t**2))
        assert difference(run.state(1)[name], exact) < 1e-13, size


@pytest.mark.parametrize("ranks", [1, 3])
def test_diffuse_conserves_whatever_its_coefficient(work, ranks):
    stage = {"duration": 0.02, "dt": 0.001}
    run = solve(
        work,
        ranks=ranks,
        grid=box(21, 13),
        equations={"u": "diffuse(1 + u^2 + (x > 2) + y/3, u)"},
        boundary={"y": "insulated"},
        initial={"u": "uniform() + x/6"},
        stage=[stage | {"order": order} for order in ORDERS],
    )
    table = run.diagnostics
    assert table["u_mean"] == pytest.approx(table["u_mean"][0], rel=1e-14, abs=0)
    assert table["u_max"][-1] < table["u_max"][0] - 0.3


def test_a_jump_in_the_coefficient_is_stable_at_every_order(work):
    afresh = {"duration": 0.1, "dt": 1e-4, "apply": {"u": "uniform()"}}
    run = solve(
        work,
        grid=box(24),
        equations={"u": "diffuse(1 + 200*(x < 2 or 2.6 < x < 4), u)"},
        stage=[afresh | {"order": order} for order in ORDERS],
    )
    assert all(np.ptp(run.state(number)["u"]) < 0.5 for number in (1, 2, 3))


def test_a_gradient_lets_in_its_flux(work):
    run = solve(
        work,
        grid=box(12, 10, ends=(0, 2)),
        equations={"u": "diffuse(3, u)"},
        boundary={"x_min": {"u": {"gradient": "y*t"}}, "x_max": {"u": {"gradient": 0.5}}},
        stage=[{"duration": 0.1, "dt": 0.001, "order": 2}],
    )
    assert run.diagnostics["u_mean"][-1] == pytest.approx(3 * (0.1**2 / 2 + 0.05) / 2, rel=1e-13)


@pytest.mark.parametrize("method", METHODS)
def test_single_precision_is_right_to_its_rounding(work, method):
    state = solve(
        work,
        precision="single",
        grid=box(48),
        equations={"u": "laplacian(u) - u*dx(u)"},
        initial={"u": "2*sin(x)/(3 + cos(x))"},
        stage=[{"duration": 0.5, "dt": 0.005, "method": method, "order": 6}],
    ).state(1)
    assert state["u"].dtype == np.float32
    assert (
        difference(state["u"], 2 * np.sin(state["x"]) / (3 * np.e**0.5 + np.cos(state["x"]))) < 2e-5
    )


FACES = {"x_min": {"u": {"value": "sin(y + t)"}}, "x_max": {"A": {"gradient": "i*y"}}}
SPLITS = {
    "2D on 4": (4, (26, 23), {"order": 4}, FACES | {"y": "insulated"}),
    "periodic 2D on 3": (3, (31, 17), {"order": 6}, {}),
    "3D on 4": (4, (13, 14, 12), {"order": 2}, FACES | {"z": {"u": {"gradient": "x"}}}),
    "thinner than the stencil": (4, (5, 4), {"order": 6}, FACES),
    "spectral 2D on 4": (4, (18, 15), {"method": "spectral"}, {}),
    "spectral 3D on 3": (3, (16, 7, 10), {"method": "spectral"}, {}),
}


@pytest.mark.parametrize("case", SPLITS)
def test_rank_counts_agree(work, case):
    ranks, points, method, boundary = SPLITS[case]
    deck = {
        "grid": box(*points),
        "equations": {
            "u": "diffuse(1 + abs(A)^2, u) + dx(dy(u^2))/4 - laplacian(laplacian(u))/100",
            "A": "i*laplacian(A) - u*dy(A) + sin(x - t)",
        },
        "boundary": boundary,
        "initial": {"u": "uniform()", "A": "exp(i*noise())"},
        "stage": [{"duration": 0.007, "dt": 0.001} | method],
        "output": {"integrals": {"bend": "laplacian(u)^2"}, "probes": {"p": [3] * len(points)}},
    }
    one, many = solve(work, **deck), solve(work, ranks=ranks, **deck)
    for name in deck["equations"]:
        tolerance = 0 if "order" in method else 1e-13
        assert difference(many.state(1)[name], one.state(1)[name]) <= tolerance
    for column, values in one.diagnostics.items():
        assert many.diagnostics[column] == pytest.approx(values, rel=1e-11), column


@pytest.mark.parametrize("order", [2, 4])
@pytest.mark.parametrize("power", [1, 0.5])
def test_a_diffusivity_that_vanishes_at_a_wall_still_lets_the_field_out(work, power, order):
    """The steady state has u^(power + 1) = x."""
    state = solve(
        work,
        grid=box(32, ends=(0, 1)),
        equations={"u": f"diffuse(u^{power}, u)"},
        boundary={"x_min": {"u": {"value": 0}}, "x_max": {"u": {"value": 1}}},
        initial={"u": 1},
        stage=[{"duration": 1.5, "dt": 3e-4, "order": order}],
    ).state(1)
    (x,) = mesh(state)
    assert np.abs(state["u"] ** (power + 1) - x).max() < 0.02
