"""Formulas and files whose detail the grid misses, or whose cloud the box cuts off."""

import re

import h5py
import numpy as np
import pytest

from harness import Workspace, errors, final, settings

# The points are 0.125 apart, and hold wavenumbers up to 25.1.
LINE = """\
[parameters]
a = 1

[grid]
points = [128]
x = [-8, 8]

[gpe]

[initial]
psi = "exp(-x^2/2)"

[[stage]]
duration = 0.001
dt = 0.001
"""
REACTION = LINE.replace("[gpe]", '[equations]\nu = "laplacian(u)"').replace("psi", "u")
PLANE = ["grid={points=[64,64], x=[-8,8], y=[-8,8]}", "initial.psi=exp(-(x^2 + y^2)/2)"]


@pytest.fixture
def line(tmp_path):
    return Workspace(tmp_path, LINE)


def refusal(work, *changes):
    """The message with which `quench check` refuses the deck, or nothing."""
    result = work.call("check", work.deck, *settings(*changes))
    assert result.returncode in (0, 2), result.stderr
    return "".join(errors(result))


@pytest.mark.parametrize(
    "change",
    [
        "initial.psi=exp(-x^2/2 + 40*i*x)",
        "initial.psi=exp(-x^2/2 + 24.5*i*x)",
        "initial.psi=exp(-x^2/0.01)",
        "stage.1.apply.psi=psi*exp(26*i*x)",
        "gpe.potential=x^2 + sin(14*x)^2",
        "gpe.potential=cos(16*pi*x)",
        "gpe.potential=x^2 + t*exp(-x^2/1e-4)",
        "gpe.potential=abs(x - 0.0625) < 0.02",
        "gpe.potential=x^2 + 9*(x > 1) - 9*(x > 1.03)",
        "gpe.potential=9*(abs(x) < 0.43)",
        "gpe.potential=30*(abs(x) < 0.3125)",
        "gpe.potential=4*(abs(x) < 0.94)",
        "gpe.loss=density*sech(x/0.02)",
    ],
)
def test_what_the_points_miss_is_refused_and_the_advice_cures_it(line, change):
    message = refusal(line, change)
    assert change.split("=")[0] in message
    assert "checks.sampling = false" in message
    advice = re.search(r"at least (\d+) points along x", message)
    assert advice
    assert not refusal(line, change, f"grid.points=[{advice[1]}]")


@pytest.mark.parametrize(
    "changes",
    [
        ["gpe.potential=1e4*(abs(x) < 0.33) + x^8 + noise() + 1/abs(x) + cos(23*x)"],
        ["initial.psi=exp(-x^2/2 + i*x^3/3)", "stage.1.apply.psi=psi*exp(3*i*x^2)"],
        ["initial.psi=abs(x) < 1", "stage.1.apply.psi=psi*exp(i*pi*tanh(x/0.001)/2)"],
        ["initial.psi=cos(50*pi*x/8)"],
        ["initial.psi=exp(-x^2/40)"],
        ["initial.psi=tanh(x/0.001) + exp(-(x - 8)^2)"],
        ["initial.psi=exp(-(x - 8)^2) + exp(-(x + 8)^2)"],
        ["initial.psi=exp(-(x - 8)^2)", "boundary.x=periodic"],
        ["initial.psi=exp(-(x - 8)^2 + 40*i*x)", "stage=[{kind='ground_state'}]"],
        ["initial.psi=exp(-x^2/2 + 40*i*x)", "checks.sampling=false"],
        [*PLANE, "stage.1.apply.psi=psi*exp(3*i*atan2(y, x))"],
        [*PLANE, "gpe.potential=(x^2 + y^2 < 0.6) - 1/sqrt(x^2 + y^2 + 1e-4)"],
    ],
)
def test_what_is_rough_on_purpose_passes(line, changes):
    assert not refusal(line, *changes)


def test_a_cloud_that_just_passes_has_the_right_energy(line):
    assert refusal(line, "initial.psi=exp(-x^2/2/0.1^2)")
    run = line.run("initial.psi=exp(-x^2/2/0.112^2)")
    assert final(run)["energy"] == pytest.approx(1 / (4 * 0.112**2), rel=0.02)


def test_the_message_names_the_axis_and_the_place(line):
    message = refusal(line, *PLANE, "gpe.potential=exp(-(x - 1)^2 - (y - 2)^2/1e-3)")
    assert "too coarse along y" in message
    assert "y = 2 this formula has a feature 0.053 wide" in message


def test_a_dot_is_found_among_a_billion_points(line):
    grid = "grid={points=[1024,1024,1024], x=[-8,8], y=[-8,8], z=[-8,8]}"
    dot = "gpe.potential=(x - 1)^2 + y^2 + (z - 3)^2 < 1e-5"
    assert "checks.sampling" in refusal(line, grid, dot)


def test_a_later_stage_is_refused_before_any_work_on_any_number_of_ranks(line):
    changes = ["gpe.potential=cos(20*x)", "stage=[{duration=0}, {duration=0, grid={points=[64]}}]"]
    results = [line.call(line.deck, *settings(*changes), ranks=ranks) for ranks in (1, 3)]
    assert [result.returncode for result in results] == [2, 2]
    assert errors(results[0]) == errors(results[1])
    assert "stage.2" in errors(results[0])[0]
    assert list(line.path.iterdir()) == [line.deck]


@pytest.mark.parametrize(
    "change",
    [
        "initial.u=300 + exp(-x^2/1e-3)",
        "equations.u=diffuse(if(0 < x < 0.03, 1e-3, 1), u)",
        "equations.u=laplacian(u) + u*(1 - u)*cos(30*x)",
    ],
)
def test_a_decks_own_equations_are_checked_too(tmp_path, change):
    assert "checks.sampling" in refusal(Workspace(tmp_path, REACTION), change)


def test_disorder_is_refused_only_if_an_earlier_grid_had_it(line):
    stages = "stage=[{duration=0}, {duration=0, grid={points=[256]}, set={a=1}}]"
    changes = ["gpe.potential=a*noise(2)", stages]
    assert "draws at each grid point" in refusal(line, "parameters.a=1", *changes)
    assert not refusal(line, "parameters.a=0", *changes)


def test_a_packet_across_the_face_of_the_box_is_refused(line):
    message = refusal(line, "initial.psi=exp(-(x - 8)^2)")
    assert "cuts off a share of 0.5 " in message
    assert "checks.edge = false" in message


@pytest.mark.parametrize(
    ("cloud", "check"),
    [
        (lambda x: np.exp(-(x**2) / 50), "edge"),
        (lambda x: np.exp(-(x**2) / 2 + 40j * x), "sampling"),
        (lambda x: np.exp(-(x**2) / 2 + 15j * x), None),
        (lambda x: 1.0 * (abs(x) < 0.5), None),
        (lambda x: np.exp(1j * np.pi * x), None),
    ],
)
def test_a_file_must_fit_the_box_and_the_grid(line, cloud, check):
    x = np.linspace(-16, 16, 1025)
    with h5py.File(line.path / "cloud.h5", "w") as file:
        file["x"], file["psi"] = x, cloud(x)
    start = "initial={file='cloud.h5'}"
    if check:
        assert f"checks.{check} = false" in refusal(line, start)
    assert not refusal(line, start, *([f"checks.{check}=false"] if check else []))


@pytest.mark.parametrize(
    ("flux", "is_refused"),
    [
        ("1 + 100*exp(-(y/0.02)^2)", True),
        ("1 + exp(-y^2)", False),
        ("y > 0.1", False),
        # What a formula does away from its face does not matter.
        ("1 + (x + 8)*cos(40*x)*exp(-y^2)", False),
    ],
)
def test_a_boundary_condition_is_checked_along_its_face(tmp_path, flux, is_refused):
    faces = f"boundary={{x='insulated', x_min={{u={{flux='{flux}'}}}}}}"
    message = refusal(Workspace(tmp_path, REACTION), PLANE[0], faces)
    if is_refused:
        assert "x_min.u.flux: the grid is too coarse along y" in message
    else:
        assert not message


@pytest.mark.parametrize(
    ("field", "is_refused"),
    [
        (lambda x: 300 + 10 * np.exp(-((x / 0.03) ** 2)), True),
        (lambda x: np.cos(40 * x), True),
        (lambda x: np.cos(10 * x), False),
        (lambda x: 1.0 * (abs(x) < 0.5), False),
        (lambda x: 1 + 1e-7 * np.cos(200 * x), False),
        (lambda x: np.exp(-(x**2)) + np.exp(-(((x - 12) / 0.03) ** 2)), False),
    ],
)
def test_a_finer_file_for_a_decks_own_equations(tmp_path, field, is_refused):
    work = Workspace(tmp_path, REACTION)
    x = np.linspace(-16, 16, 4097)
    with h5py.File(tmp_path / "u.h5", "w") as file:
        file["x"], file["u"] = x, field(x)
    start = "initial={file='u.h5'}"
    assert ("checks.sampling = false" in refusal(work, start)) == is_refused
    assert not refusal(work, start, "checks.sampling=false")


@pytest.mark.parametrize("states", ["true", "false"])
def test_a_coarser_grid_that_would_lose_a_peak_stops_the_run(tmp_path, states):
    work = Workspace(tmp_path, REACTION)
    changes = ["grid.points=[1024]", f"output.states={states}"]
    stages = "stage=[{duration=0}, {duration=0.01, grid={points=[64]}}]"
    result = work.call(work.deck, *settings(*changes, stages, "initial.u=exp(-(x/0.06)^2)"))
    assert result.returncode == 3
    assert "stage.2.grid: the grid is too coarse along x" in result.stderr
    wide = final(work.run(*changes, stages))
    assert wide["u_mean"] == pytest.approx(np.sqrt(2 * np.pi) / 16, rel=1e-6)
