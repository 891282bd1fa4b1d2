"""Derivatives in the outputs of every problem, against closed forms."""

import numpy as np
import pytest

from harness import difference, final
from systems import box, curvature_symbol, mesh, order_of, slope_symbol, solve, toml

AT_ONCE = {"duration": 0, "dt": 1e-6}
WAVE = "cos(2*x + y - z)"

# A problem whose real field f is that wave, and the order of its derivatives; None is spectral.
PROBLEMS = {
    "split step": ("re(psi)", {}, None),
    "stencil GPE": ("re(psi)", {"method": "stencil"}, 4),
    "heat": ("T", {}, 2),
    "stencil": ("u", {"order": 6}, 6),
    "spectral": ("u", {"method": "spectral"}, None),
}
SECTIONS = {
    "re(psi)": {"gpe": {"g": 1}, "initial": {"psi": f"{WAVE} + i*sin(y)", "normalize": False}},
    "T": {
        "heat": {"conductivity": 1},
        "initial": {"T": WAVE},
        "boundary": dict.fromkeys("xyz", "periodic"),
    },
    "u": {"equations": {"u": "laplacian(u)"}, "initial": {"u": WAVE}},
}


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("problem", PROBLEMS)
def test_every_kind_of_output_takes_operators(work, problem, ranks):
    field, method, order = PROBLEMS[problem]
    points = (18, 12, 10)
    steps = [2 * np.pi / n for n in points]
    spot = [2.5 * h for h in steps]
    run = solve(
        work,
        ranks=ranks,
        parameters={"f": field, "bend": "laplacian(f)", "twist": "dx(dz(f))^2"},
        grid=box(*points),
        stage=[AT_ONCE | method],
        output={
            "fields": ["bend", "twist"],
            "integrals": {"steepness": "dx(f)^2 + dy(f)^2"},
            "maxima": {"top": "dz(f)"},
            "minima": {"bottom": "bend"},
            "probes": {"spot": {"at": spot, "of": "dy(f)"}},
            "views": {"plane": {"z": spot[2]}, "column": {"sum": "y"}},
        },
        **SECTIONS[field],
    )
    axes = list(zip((2, 1, -1), steps, strict=True))
    kx, ky, kz = (slope_symbol(order, k, h) if order else k for k, h in axes)
    bend = sum(curvature_symbol(order, k, h) if order else -k * k for k, h in axes)
    x, y, z = mesh(run.state(1))
    s, c = np.sin(2 * x + y - z), np.cos(2 * x + y - z)
    assert difference(run.snapshots[0]["bend"], bend * c) < 1e-12
    assert difference(run.snapshots[0]["twist"], (kx * kz * c) ** 2) < 1e-12
    assert difference(run.view("plane")[0]["bend"], bend * c[2]) < 1e-12
    assert difference(run.view("column")[0]["twist"], np.pi * (kx * kz) ** 2) < 1e-12
    exact = {
        "steepness": 4 * np.pi**3 * (kx**2 + ky**2),
        "top": (-kz * s).max(),
        "bottom": (bend * c).min(),
        "spot": -ky * s[2, 2, 2],
    }
    assert {name: final(run)[name] for name in exact} == pytest.approx(exact, rel=1e-11)


@pytest.mark.parametrize(
    ("method", "tolerance"), [({}, 1e-11), ({"method": "stencil", "order": 6}, 1e-4)]
)
def test_a_condensate_between_walls_has_its_slopes(work, device, method, tolerance):
    """The phase winds twice along y, and its slope shows no cut."""
    named = {"slope": "dx(psi)", "bend": "laplacian(density)", "speed": "dy(phase)"}
    frame = solve(
        work,
        device,
        ranks=2,
        parameters=named,
        grid=box(24, 48) | {"x": [0, "pi"]},
        boundary={"x": "wall"},
        gpe={"g": 1},
        initial={"psi": "sin(x)*exp(2*i*y)", "normalize": False},
        stage=[AT_ONCE | method],
        output={"fields": list(named)},
    ).snapshots[0]
    x, y = mesh(frame)
    assert difference(frame["slope"], np.cos(x) * np.exp(2j * y)) < tolerance
    assert difference(frame["bend"], 2 * np.cos(2 * x)) < tolerance
    assert difference(frame["speed"], 2) < tolerance


def test_operators_give_the_kinetic_energy_in_every_kind_of_stage(work):
    integrals = {
        "kinetic": "-conj(psi)*laplacian(psi)/2",
        "turning": "-i*conj(psi)*(x*dy(psi) - y*dx(psi))",
    }
    evolve = {"duration": 0.05, "dt": 0.005, "apply": {"psi": "psi*(1 + x + i*y)/2"}}
    table = work.run(
        "gpe.rotation=0",
        "grid.points=[48,45]",
        f"output.integrals={toml(integrals)}",
        f"stage={toml([{'kind': 'ground_state'}, evolve, evolve | {'method': 'stencil'}])}",
    ).diagnostics
    assert table["kinetic"] == pytest.approx(table["energy_kinetic"], rel=1e-10)
    assert table["turning"] == pytest.approx(table["angular_momentum"], abs=1e-10)
    assert table["turning"][-1] > 0.1


def test_heat_has_second_order_slopes_up_to_every_kind_of_face(work):
    def errors(n):
        named = {"along": "dx(T)", "across": "dy(T)"}
        frame = solve(
            work,
            parameters=named | {"exact": "exp(x)*cos(y)"},
            grid=box(n, n, ends=(0, 1)),
            heat={"conductivity": 1},
            boundary={
                "x_min": {"temperature": "exact"},
                "x_max": {"flux": "exact"},
                "y_max": {"convection": "tan(1)", "ambient": 0},
            },
            initial={"T": "exact"},
            stage=[AT_ONCE],
            output={"fields": list(named)},
        ).snapshots[0]
        x, y = mesh(frame)
        along = np.abs(frame["along"] - np.exp(x) * np.cos(y))
        across = np.abs(frame["across"] + np.exp(x) * np.sin(y))
        return np.array([along[:, 1:-1].max(), across[:-1].max()]), max(along.max(), across.max())

    (coarse, coarse_edge), (fine, fine_edge) = errors(16), errors(32)
    assert order_of(coarse, fine) == pytest.approx([2, 2], abs=0.15)
    assert order_of(coarse_edge, fine_edge) > 0.9
    assert fine_edge < 0.05


def test_slopes_in_a_part_ignore_the_cells_outside_it(work):
    run = solve(
        work,
        ranks=3,
        parameters={"disc": "x^2 + y^2 < 0.7"},
        grid=box(24, 20, ends=(-1, 1)),
        heat={"conductivity": 1, "solid": "disc"},
        boundary={"surface": {"convection": 1, "ambient": 0}},
        initial={"T": "if(disc, 2*x - 3*y, 1000)"},
        stage=[AT_ONCE],
        output={
            "maxima": {"x_most": "dx(T)", "y_most": "dy(T)"},
            "minima": {"x_least": "dx(T)", "y_least": "dy(T)"},
        },
    )
    found = [final(run)[name] for name in ("x_least", "x_most", "y_least", "y_most")]
    assert found == pytest.approx([2, 2, -3, -3])


def test_outputs_see_the_walls_of_equations_at_their_own_time(work):
    """Reflection is exact for u = t x, and for the gradients of v = x^2 + 2t."""
    run = solve(
        work,
        parameters={"slope": "dx(u)", "bend": "laplacian(v)"},
        grid=box(10, ends=(1, 2)),
        equations={"u": "laplacian(u) + x", "v": "laplacian(v)"},
        boundary={
            "x_min": {"u": {"value": "t"}, "v": {"gradient": -2}},
            "x_max": {"u": {"gradient": "t"}, "v": {"gradient": 4}},
        },
        initial={"v": "x^2"},
        stage=[{"duration": 0.03, "dt": 0.002}],
        output={"fields": ["slope", "bend"], "snapshot_every": 0.01},
    )
    assert len(run.snapshots) == 4
    for frame in run.snapshots:
        assert frame["slope"] == pytest.approx(frame.time, abs=1e-12)
        assert frame["bend"] == pytest.approx(2, abs=1e-10)


def test_a_smooth_formula_without_fields_has_exact_derivatives_anywhere(work):
    state = solve(
        work,
        parameters={"stream": "sin(3*x)*exp(y/4)"},
        grid=box(5, 4),
        equations={"u": 0, "v": 0, "w": "diffuse(x, stream)"},
        initial={"u": "dy(stream)"},
        stage=[{"duration": 1, "dt": 1, "apply": {"v": "u + laplacian(dx(stream))"}}],
    ).state(1)
    x, y = mesh(state)
    s, c = np.sin(3 * x) * np.exp(y / 4), np.cos(3 * x) * np.exp(y / 4)
    assert difference(state["u"], s / 4) < 1e-14
    assert difference(state["v"], s / 4 + 3 * (1 / 16 - 9) * c) < 1e-14
    assert difference(state["w"], 3 * c + x * (1 / 16 - 9) * s) < 1e-14


@pytest.mark.long
@pytest.mark.parametrize("problem", PROBLEMS)
def test_operators_in_outputs_change_no_bit_of_the_state(work, problem):
    field, method, _ = PROBLEMS[problem]
    deck = {"grid": box(10, 8, 6), "stage": [{"duration": 0.05, "dt": 0.01} | method]}
    deep = {"integrals": {"deep": f"laplacian(dx(laplacian({field})))^2"}}
    plain, watched = (solve(work, output=o, **deck, **SECTIONS[field]) for o in ({}, deep))
    name = "psi" if "psi" in field else field
    assert plain.state(1)[name].tobytes() == watched.state(1)[name].tobytes()


@pytest.mark.parametrize("problem", PROBLEMS)
def test_apply_takes_the_derivatives_that_outputs_do(work, problem):
    field, method, _ = PROBLEMS[problem]
    name = "psi" if "psi" in field else field
    run = solve(
        work,
        ranks=3 if problem == "stencil" else 1,
        parameters={"change": f"dx({name}) + laplacian({name})"},
        grid=box(18, 12, 10),
        stage=[AT_ONCE | method, AT_ONCE | method | {"apply": {name: "change"}}],
        output={"fields": ["change"]},
        **SECTIONS[field],
    )
    assert np.abs(run.state(2)[name]).max() > 5
    assert difference(run.state(2)[name], run.snapshots[0]["change"]) < 1e-14


def test_a_condensates_quantum_pressure_is_right_in_its_faint_tails(work):
    run = solve(
        work,
        grid=box(40, ends=(-8, 8)),
        gpe={},
        initial={"psi": "exp(-x^2/2 + i*x)"},
        stage=[AT_ONCE],
        output={"integrals": {"slope": "dx(sqrt(density))^2", "bend": "x^2*laplacian(density)"}},
    )
    assert [final(run)["slope"], final(run)["bend"]] == pytest.approx([0.5, 2], abs=1e-8)


def test_heat_sees_no_divergence_across_a_steady_jump(work):
    run = solve(
        work,
        parameters={"k": "if(x < 0.5, 1, 10)"},
        grid=box(20, ends=(0, 1)),
        heat={"conductivity": "k"},
        boundary={"x_min": {"temperature": 0}, "x_max": {"temperature": 1}},
        stage=[{"kind": "steady_state", "tolerance": 1e-12}],
        output={"maxima": {"worst": "abs(diffuse(k, T))"}},
    )
    assert final(run)["worst"] < 1e-7


def test_a_probe_in_a_corner_between_walls_is_exact_for_a_bilinear_field(work):
    run = solve(
        work,
        parameters={"f": "1 + x + x*y"},
        grid=box(8, 6, ends=(0, 1)),
        equations={"u": "laplacian(u)"},
        boundary={axis: {"u": {"value": "f"}} for axis in "xy"},
        initial={"u": "f"},
        stage=[AT_ONCE],
        output={"probes": {"corner": [1, 1], "near": [0.99, 0.02]}},
    )
    assert [final(run)["corner"], final(run)["near"]] == pytest.approx([3, 2.0098], abs=1e-13)
