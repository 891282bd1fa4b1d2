"""Which fields of [equations] are complex, and from which stage."""

import h5py
import numpy as np
import pytest

from harness import SPREAD, difference
from systems import box, mesh, solve

METHODS = ["stencil", "spectral"]


@pytest.mark.parametrize("method", METHODS)
def test_a_field_is_complex_if_anything_makes_it_so(work, method):
    with h5py.File(work.path / "start.h5", "w") as file:
        file["by_file"], file["real_file"] = np.full(6, 1 + 2j), np.full(6, 3.0)
    rates = {
        "second_hand": "by_another",
        "by_another": "by_initial",
        "by_rate": "i*by_rate",
        "by_initial": 0,
        "by_apply": "-by_apply",
        "by_file": "-by_file",
        "real_file": 0,
        "real": "abs(by_rate)^2 + im(by_initial)",
    }
    start = dict.fromkeys(["second_hand", "by_another", "real"], 0)
    start |= {"by_rate": 1, "by_initial": "2*i", "by_apply": 1, "file": "start.h5"}
    stage = {"duration": 0.5, "dt": 0.01, "method": method}
    stages = [stage, stage | {"apply": {"by_apply": "i*by_apply"}}]
    run = solve(work, grid=box(6), equations=rates, initial=start, stage=stages)
    exact = [1j, 2j, np.exp(1j), 2j, 1j / np.e, (1 + 2j) / np.e, 3.0, 3.0]
    for name, value in zip(rates, exact, strict=True):
        assert run.state(2)[name].dtype == np.asarray(value).dtype, name
        assert difference(run.state(2)[name], value) < 1e-9, name
        assert run.diagnostics[f"{name}_mean"][-1] == pytest.approx(abs(value)), name


def test_a_complex_wall_makes_its_field_complex(work):
    state = solve(
        work,
        grid=box(8, ends=(0, 1)),
        equations={"u": "laplacian(u)", "v": "laplacian(v)"},
        boundary={
            "x_min": {"u": {"value": "i"}, "v": {"value": 1}},
            "x_max": {"u": {"gradient": "2 - i"}},
        },
        stage=[{"duration": 10, "dt": 0.005}],
    ).state(1)
    assert difference(state["u"], 1j + (2 - 1j) * state["x"]) < 1e-9
    assert (state["v"].dtype, difference(state["v"], 1) < 1e-9) == (float, True)


@pytest.mark.parametrize("ranks", [1, 3])
def test_stages_switch_method_and_parameters_on_real_and_complex_fields(work, device, ranks):
    """A plane wave of Ginzburg and Landau's equation, and a real wave that its current carries."""
    stage = {"duration": 0.1, "dt": 0.002}
    run = solve(
        work,
        device,
        ranks,
        parameters={"c": 1},
        grid=box(36, 30),
        equations={
            "A": "3*A + (1 + i/2)*laplacian(A) - (1 + i*c)*abs(A)^2*A",
            "u": "laplacian(u) - im(conj(A)*dx(A))*dy(u)",
        },
        initial={"A": "exp(i*(x + y))", "u": "sin(y)"},
        stage=[
            stage | {"order": 6},
            stage | {"method": "spectral", "set": {"c": -3}},
            stage | {"order": 6, "apply": {"u": "2*u"}},
        ],
    )
    state = run.state(3)
    x, y = mesh(state)
    assert difference(state["A"], np.exp(1j * (x + y - 0.2 + 0.4))) < 1e-6
    assert difference(state["u"], 2 * np.exp(-0.3) * np.sin(y - 0.3)) < 1e-6


@pytest.mark.parametrize("method", METHODS)
def test_fields_are_real_until_the_stage_that_makes_them_complex(work, device, method):
    work.deck.write_text(SPREAD)
    stage = f"duration=0.1, dt=0.01, method='{method}'"
    run = work.run(
        "equations={u='laplacian(u)', v='-sqrt(1 - u)'}",
        "initial.u=-3",
        f"stage=[{{{stage}}}, {{{stage}, apply={{u='i*u'}}}}]",
        device=device,
    )
    first, second = (stage["final"] for stage in run.summary["stages"])
    assert (first["u_mean"], first["v_mean"]) == pytest.approx((-3, -0.2))
    v = abs(-0.2 - 0.1 * np.sqrt(1 + 3j))
    assert (second["u_mean"], second["v_mean"]) == pytest.approx((3, v))
    assert [frame["u"].dtype.kind for frame in run.snapshots] == ["f", "f", "c"]
