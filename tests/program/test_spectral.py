"""The spectral method of [equations]: real transforms, dealiasing, multipliers and noise."""

import numpy as np
import pytest

from harness import difference
from systems import NO_TIME, ONE_STEP, box, mesh, order_of, solve, spectral, write


def waves(shape):
    """The mode numbers of an array, x first."""
    return np.meshgrid(*(np.fft.fftfreq(n, 1 / n) for n in shape), indexing="ij")[::-1]


def integrating_factor(u, linear, rest, duration, steps=200):
    """RK4 on exp(-L t) u, as a method that shares nothing with ETDRK4."""
    dt, v = duration / steps, np.fft.fftn(u)
    e = np.exp(linear * dt / 2)
    for _ in range(steps):
        a = rest(v)
        b = rest(e * (v + dt / 2 * a))
        c = rest(e * v + dt / 2 * b)
        d = rest(e * (e * v + dt * c))
        v = e * (e * (v + dt / 6 * a) + dt / 3 * (b + c)) + dt / 6 * d
    return np.fft.ifftn(v).real


@pytest.mark.parametrize(
    ("points", "ranks", "fft"),
    [
        ((48, 16), 1, "auto"),
        ((35, 9), 3, "auto"),
        ((32, 18, 16), 3, "auto"),
        ((30, 5, 4), 1, "library"),
        ((4, 18), 3, "auto"),
        ((20, 1, 16), 2, "auto"),
    ],
)
def test_real_transforms_agree_with_numpy(work, device, points, ranks, fft):
    """One field is dealiased, and the other keeps all its modes."""
    rates = {"c": "laplacian(c^3 - c)/50 + dx(c) - c^3", "u": "laplacian(u)/50 - u^3"}
    k = waves(points[::-1])
    k2 = sum(m**2 for m in k)
    inner = np.all([3 * abs(m) < n for m, n in zip(k, points, strict=True)], axis=0)

    def cube(v):
        return np.fft.fftn(np.fft.ifftn(v).real ** 3)

    for name, rate in rates.items():
        write(
            work,
            checks=False,
            grid=box(*points),
            equations={name: rate},
            initial={name: "uniform() - 0.5"},
            stage=[NO_TIME, spectral(0.02, 0.001)],
        )
        run = work.run(device=device, ranks=ranks, fft=fft)
        start = run.state(1)[name]
        if name == "c":
            start = np.fft.ifftn(inner * np.fft.fftn(start)).real
            terms = k2 / 50 + 1j * k[0], lambda v: -(1 + k2 / 50) * inner * cube(v)
        else:
            terms = -k2 / 50, lambda v: -cube(v)
        assert difference(run.state(2)[name], integrating_factor(start, *terms, 0.02, 40)) < 1e-8


def test_only_nonlinear_terms_with_derivatives_are_dealiased(work):
    """On 18 points the modes up to 5 are inner, and 5 + 5 would pass for 8."""
    start = "cos(2*x) + cos(5*x)"
    rates = {"u": 0, "square": "u^2", "slope": "dx(u^2)", "wave": "x*dx(u) + sin(8*x)"}
    deck = {"grid": box(18), "equations": rates, "initial": {"u": start, "slope": "cos(7*x)"}}
    state = solve(work, checks=False, stage=[ONE_STEP], **deck).state(1)
    (x,) = mesh(state)
    assert difference(state["square"], (np.cos(2 * x) + np.cos(5 * x)) ** 2) < 1e-13
    assert difference(state["slope"], -3 * np.sin(3 * x) - 2 * np.sin(4 * x)) < 1e-13
    wave = np.fft.rfft(x * (-2 * np.sin(2 * x) - 5 * np.sin(5 * x)) + np.sin(8 * x))
    assert difference(state["wave"], np.fft.irfft(np.append(wave[:-1], 0))) < 1e-13


def test_an_ideal_fluid_keeps_its_energy_and_enstrophy(work, device):
    table = solve(
        work,
        device,
        checks=False,
        parameters={"psi": "-inverse_laplacian(w)"},
        grid=box(32, 24),
        equations={"w": "dx(psi)*dy(w) - dy(psi)*dx(w)"},
        initial={"w": "10*noise(6)"},
        stage=[spectral(1, 0.005)],
        output={"integrals": {"energy": "psi*w", "enstrophy": "w^2"}, "fields": []},
    ).diagnostics
    assert np.ptp(table["w_max"]) > 1
    for name in ("energy", "enstrophy"):
        assert table[name] == pytest.approx(table[name][0], rel=1e-8)


# Of u = 2 + cos(3x + 4y), where the phase is p.
MULTIPLIERS = {
    "fourier(sqrt(k2), u)": lambda p: 5 * np.cos(p),
    "fourier(1/(1 + k2), u)": lambda p: 2 + np.cos(p) / 26,
    "fourier(-i*sign(kx), u)": np.sin,
    "fourier(i*ky/k2, u)": lambda p: -4 / 25 * np.sin(p),
    "inverse_laplacian(dxx(u))": lambda p: 9 / 25 * np.cos(p),
    "fourier(kx > 0, u)": lambda p: np.exp(1j * p) / 2,
    "fourier(ky, i*u)": lambda p: -4 * np.sin(p),
    "fourier(2*t*k2, u)": lambda p: 25 * np.cos(p),
    "u*fourier(k2 < 1, u)": lambda p: 4 + 2 * np.cos(p),
}


@pytest.mark.parametrize("ranks", [1, 3])
def test_multipliers_are_exact_in_rates_and_outputs(work, device, ranks):
    rates = {f"r{number}": rate for number, rate in enumerate(MULTIPLIERS)}
    run = solve(
        work,
        device,
        ranks,
        checks=False,
        grid=box(16, 18),
        equations={"u": 0} | rates,
        initial={"u": "2 + cos(3*x + 4*y)"},
        stage=[ONE_STEP],
        output={"integrals": {"bound": "u*inverse_laplacian(u)"}, "fields": []},
    )
    state = run.state(1)
    x, y = mesh(state)
    for name, exact in zip(rates, MULTIPLIERS.values(), strict=True):
        assert difference(state[name], exact(3 * x + 4 * y)) < 1e-12, rates[name]
    assert [name for name in rates if np.iscomplexobj(state[name])] == ["r5"]
    assert run.diagnostics["bound"][-1] == pytest.approx(-2 * np.pi**2 / 25, rel=1e-12)


@pytest.mark.parametrize("precision", ["double", "single"])
def test_noise_gives_every_mode_its_variance_at_any_step(work, device, precision):
    """The stiffest mode decays 40-fold faster than a step."""
    state = solve(
        work,
        device,
        precision=precision,
        grid=box(128, 128, ends=(0, 128)),
        equations={
            "u": "laplacian(u) - u + sqrt(2)*white_noise()",
            "v": "laplacian(v) + dx(white_noise()) + dy(white_noise())",
        },
        stage=[spectral(40, 2)],
    ).state(1)
    k2 = sum((2 * np.pi * m / 128) ** 2 for m in waves((128, 128)))
    power = {name: abs(np.fft.fft2(state[name])) ** 2 / 128**2 for name in "uv"}
    for band in (k2 < 2, k2 > 10):
        assert (power["u"] * (1 + k2))[band].mean() == pytest.approx(1, abs=0.08)
    assert power["v"][(k2 > 0.1) & (k2 < 9)].mean() == pytest.approx(0.5, abs=0.03)
    assert abs(state["v"].mean()) < 1e-6


def test_noise_is_read_after_ito_on_any_split(work):
    deck = {
        "grid": box(96, 96, ends=(0, 96)),
        "equations": {"u": "u*white_noise()/2 - (u - mean(u))/1e9"},
        "initial": {"u": 1},
        "stage": [spectral(1, 0.02)],
    }
    one, three = (solve(work, ranks=ranks, **deck).state(1)["u"] for ranks in (1, 3))
    assert one.mean() == pytest.approx(1, abs=0.02)
    assert one.var() == pytest.approx(np.expm1(0.25), rel=0.1)
    assert difference(three, one) < 1e-12


def test_a_mean_in_a_rate_keeps_the_fourth_order(work, device):
    """The mean obeys m' = -m^2, and the wave decays at the rate 1 + m."""

    def error(dt):
        state = solve(
            work,
            device,
            grid=box(16, 16),
            equations={"u": "laplacian(u) - u*mean(u)"},
            initial={"u": "1 + cos(x)"},
            stage=[spectral(1, dt)],
        ).state(1)
        return difference(state["u"], (1 + np.cos(mesh(state)[0]) / np.e) / 2)

    assert order_of(error(0.1), error(0.05)) == pytest.approx(4, abs=0.3)


def test_a_coordinate_goes_on_across_the_seam(work):
    table = solve(
        work,
        grid=box(32, ends=(0, 1)),
        parameters={"k": "2 + sin(2*pi*x)"},
        equations={"u": "diffuse(k, u + x)"},
        stage=[spectral(0.4, 1e-4)],
        output={"integrals": {"flux": "k*dx(u + x)"}, "fields": []},
    ).diagnostics
    assert table["flux"][-1] == pytest.approx(3**0.5, rel=1e-8)


def test_a_rate_may_divide_by_a_mean(work):
    deck = {"grid": box(8), "equations": {"u": "u/mean(u)"}, "initial": {"u": "2 + cos(x)"}}
    state = solve(work, stage=[spectral(1, 0.1)], **deck).state(1)
    assert difference(state["u"], 3 + 1.5 * np.cos(mesh(state)[0])) < 1e-12


@pytest.mark.parametrize("method", ["spectral", "stencil"])
def test_a_ramp_may_be_scaled_by_a_mean_and_act_as_a_source(work, method):
    deck = {"grid": box(8), "equations": {"u": "dx(u + x*mean(v))", "v": 0}, "initial": {"v": 2}}
    state = solve(work, stage=[{"duration": 1, "dt": 0.5, "method": method}], **deck).state(1)
    assert state["u"] == pytest.approx(2)


@pytest.mark.parametrize(("symbol", "warns"), [("sin(kx)/kx", 1), ("1/k2", 0), ("k2 > 0", 0)])
def test_a_symbol_that_loses_its_limit_at_zero_is_warned_of(work, symbol, warns):
    run = solve(work, grid=box(8), equations={"u": f"fourier({symbol}, u)"}, stage=[ONE_STEP])
    assert sum("tends to 1" in text for text in run.summary.get("warnings", [])) == warns


def test_a_parameter_hides_a_wavenumber(work):
    deck = {"parameters": {"k2": 3}, "grid": box(4), "equations": {"u": "k2"}}
    assert solve(work, stage=[ONE_STEP], **deck).state(1)["u"] == pytest.approx(3)


@pytest.mark.parametrize(
    ("old", "new", "ranks"),
    [((16, 16), (40, 27), 1), ((15, 9), (14, 64), 3), ((96, 80), (100, 128), 3)],
)
def test_a_new_grid_takes_the_values_of_the_series(work, old, new, ranks):
    """The fields hold waves of up to 2/3 of the largest wavenumber, and the mask has a jump."""
    m, n = old[0] // 3, old[1] // 3
    wave = f"sin({m}*x + 1)"
    run = solve(
        work,
        ranks=ranks,
        checks=False,
        grid=box(*old),
        boundary={"y": {"s": {"value": 0}}},
        equations={"c": "dx(c)", "s": "dx(s)", "mask": 0},
        initial={"c": f"2 + {wave}*cos({n}*y)", "s": f"{wave}*sin({n}*y)", "mask": "x > 3"},
        stage=[spectral(1, 1), NO_TIME | {"grid": {"points": list(new)}}],
    )
    state = run.state(2)
    x, y = mesh(state)
    assert difference(state["c"], 2 + np.sin(m * (x + 1) + 1) * np.cos(n * y)) < 1e-9
    assert difference(state["s"], np.sin(m * (x + 1) + 1) * np.sin(n * y)) < 1e-9
    assert (state["mask"].min(), state["mask"].max()) == pytest.approx((0, 1), abs=1e-12)
