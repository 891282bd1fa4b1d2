"""Graded axes and curvilinear geometries: the deck's keys, the files, views and derivatives."""

import json

import h5py
import numpy as np
import pytest

from graded import AT_ONCE, Axis, X, Y, Z, grid_of, stretched
from harness import PLATE, errors, final, settings
from restarts import Job, assert_identical

POWERS = {"cartesian": 0, "cylindrical": 1, "spherical": 2}


def test_files_hold_the_points_the_faces_and_the_geometry(heat):
    grid = "grid=" + grid_of(X, Y, geometry="cylindrical")
    run = heat.run(grid, AT_ONCE, "initial.T=x + 10*y", "output.stride=3", ranks=3)
    state, snapshot = run.state(1), run.snapshots[0]
    assert state["T"] == pytest.approx(X.centres + 10 * Y.centres[:, None])
    setup = json.loads((run.directory / "setup.json").read_text())
    (stage,) = setup["stages"]
    for name, axis, place in zip("xy", (X, Y), stage["graded"], strict=True):
        assert state[name] == pytest.approx(axis.centres, abs=1e-14)
        assert state[f"{name}.faces"] == pytest.approx(axis.faces, abs=1e-14)
        assert setup["faces"][place] == state[f"{name}.faces"].tolist()
        assert np.array_equal(snapshot[name], state[name][::3])
        assert snapshot[f"{name}.faces"][[0, -1]] == pytest.approx(axis.faces[[0, -1]])
    with h5py.File(snapshot.path) as file:
        assert file.attrs["geometry"] == stage["geometry"] == "cylindrical"


def test_equal_cells_make_a_plain_axis(work):
    plain = work.run("grid={points=[30, 24], x=[-6, 6], y=[-5, 5.5]}")
    listed = work.run("grid={x={faces=[-6, -2, 6], cells=[10, 20]}, y={faces=[-5, 5.5], cells=24}}")
    assert np.array_equal(listed.state(1)["psi"], plain.state(1)["psi"])


def later(grid):
    return f"stage=[{{duration=0}}, {{duration=0, grid={grid}}}]"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            ["grid.x={faces=[0,1], cells=5}"],
            "points.1: this is 16, but the `cells` of x add up to 5",
        ),
        (["grid={x={faces=[0,1], cells=5}, y=[0,1]}"], "'points' is missing, and y gives no"),
        (["grid.x={faces=[0,2,1], cells=[8,8]}"], "faces.3: the faces must rise"),
        (["grid.x={faces=[0], cells=[]}"], "at least two faces"),
        (["grid.x={faces=[0,1,2], cells=16}"], "one count for each interval"),
        (["grid.x={faces=[0,1,2], cells=[8,8], growth=[2]}"], "one number, or one for each"),
        (["grid.x={faces=[0,1], cells=16, growth=0}"], "grid.x.growth"),
        (["grid.x={faces=[0,1], cells=16, growth=10}"], "too narrow"),
        (["grid.x={faces=[0,1], cells=16, growth=1e300}"], "too narrow"),
        (["grid.x={faces=[0,1], cells=1e7, growth=1.0000001}"], "at most 262144 cells"),
        (["grid.geometry=cylindrical", "grid.x=[-1,1]"], "grid.x: x is the radius"),
        (["grid.geometry=cylindrical", later("{x=[-1,1]}")], "stage.2.grid.x: x is the radius"),
        (["grid.geometry=cylindrical", "boundary.x=periodic"], "cannot be periodic"),
        (["grid.geometry=spherical"], "a spherical grid is 1D"),
        (["grid=" + grid_of(X, Y, Z, geometry="cylindrical")], "1D or 2D"),
        ([later("{geometry='cylindrical'}")], "cannot change the geometry"),
        (["grid=" + grid_of(X, Y), later("{points=[32, 9]}")], "give it again in this stage"),
    ],
)
def test_a_bad_grid_is_refused(heat, changes, message):
    result = heat.call("check", heat.deck, *settings(*changes))
    assert (result.returncode, len(errors(result))) == (2, 1), result.stderr
    assert message in result.stderr


def test_a_run_resumes_on_a_graded_grid(heat):
    stages = (
        f"stage=[{{duration=0.01, dt=0.001}}, {{duration=0.01, grid={{y={stretched(7).text}}}}}]"
    )
    deck = [f"grid={{x={{faces=[0,0.2,1], cells=[4,7]}}, y={Y.text}}}", stages]
    job = Job(heat, *deck, "output.views.v.sum=x")
    job.stop_after(4)
    refused = job.call(changes=["grid.x.growth=1.1"])
    assert (refused.returncode, "grid.x.growth" in refused.stderr) == (2, True)
    job.stop_after(1, changes=["grid.x.growth=[1,1]", "grid.geometry=Cartesian"])
    unbroken = Job(heat, *job.assignments, name="unbroken").finish()
    assert np.array_equal(job.finish().state(2)["T"], unbroken.state(2)["T"])
    again = Job(heat, *job.assignments, name="again")
    again.stop_after(11)
    assert_identical(again.finish(), unbroken)


def test_a_graded_frame_replaces_an_image(heat, needs_vtk):
    solve = "{kind='steady_state'}"
    job = Job(heat, "output.format=vtk", "boundary.x={temperature='x'}")
    job.finish(changes=[f"stage=[{solve}]"])
    run = job.finish(changes=[f"stage=[{solve}, {{duration=0, grid={{x={X.text}}}}}]"])
    names = sorted(path.name for path in (run.directory / "snapshots").iterdir())
    assert names == ["000000.pvtr", "000000_0.vtr"]


@pytest.mark.parametrize("geometry", ["cartesian", "cylindrical"])
def test_views_weigh_each_cell_by_its_size(heat, device, geometry):
    long = stretched(37, -1, 2)
    views = "output.views={across={sum='x'}, along={sum='y'}, cut={y=0.3}}"
    deck = ["grid=" + grid_of(X, long, geometry=geometry), "initial.T=x + 10*y", views]
    run = heat.run(*deck, AT_ONCE, device=device, ranks=3)
    values = run.state(1)["T"]
    assert run.view("across")[0]["T"] == pytest.approx(values @ X.measures(geometry))
    assert run.view("along")[0]["T"] == pytest.approx(long.widths @ values)
    assert run.view("cut")[0]["T"] == pytest.approx(X.centres + 3)
    assert run.view("cut")[0]["x.faces"] == pytest.approx(X.faces)


def derived(heat, grid, initial, formulas, *more, **how):
    definitions = ", ".join(f"{name}='{formula}'" for name, formula in formulas.items())
    heat.deck.write_text(PLATE.replace("[parameters]\na = 1", f"parameters = {{{definitions}}}"))
    fields = f"output={{fields={list(formulas)}, precision='double'}}"
    deck = [f"grid={grid}", f"initial.T={initial}", fields, AT_ONCE, *more]
    return heat.run(*deck, **how).snapshots[0]


def test_slopes_are_exact_for_a_parabola_where_the_widths_jump(heat, device):
    walls = "boundary={x={flux=1}, y={convection=1, ambient=0}}"
    formulas = {"a": "dx(T)", "b": "dy(T)"}
    probe = "output.probes.p={at=[1, 0.3], of='a'}"
    found = derived(
        heat, grid_of(X, Y), "x^2 - 3*y^2", formulas, walls, probe, device=device, ranks=3
    )
    assert found["a"] == pytest.approx(np.tile(2 * X.centres, (9, 1)))
    assert found["b"] == pytest.approx(np.tile(-6 * Y.centres[:, None], 16))
    summary = json.loads((found.path.parents[1] / "summary.json").read_text())
    assert summary["stages"][0]["final"]["p"] == pytest.approx(2)


@pytest.mark.parametrize("geometry", POWERS)
def test_derivatives_are_of_second_order(heat, geometry):
    formulas = {"a": "dx(T)", "b": "laplacian(T)", "c": "diffuse(1 + x^2, T)"}
    formulas |= {"d": "laplacian(cos(pi*x))", "e": "diffuse(1 + x^2, cos(pi*x))"}
    mean_errors = []
    for cells in (40, 80):
        axis = stretched(cells)
        found = derived(heat, grid_of(axis, geometry=geometry), "cos(pi*x)", formulas)
        x = axis.centres
        slope = -np.pi * np.sin(np.pi * x)
        laplacian = -(np.pi**2) * np.cos(np.pi * x) + POWERS[geometry] * slope / x
        diffusion = (1 + x**2) * laplacian + 2 * x * slope
        assert found["d"] == pytest.approx(laplacian)
        assert found["e"] == pytest.approx(diffusion)
        exact = {"a": slope, "b": laplacian, "c": diffusion}
        mean_errors.append([np.abs(found[n] - exact[n]) @ axis.widths for n in exact])
    assert (np.divide(*mean_errors) > 3.6).all()


def test_layers_conduct_in_series_and_a_periodic_axis_loses_nothing(heat):
    layers = "if(x < 0.2, x, if(x < 0.25, 0.2 + 50*(x - 0.2), 2.7 + (x - 0.25)))"
    formulas = {"b": "diffuse(if(x > 0.2 and x < 0.25, 0.02, 1), T)"}
    held = "boundary={x_min={temperature=0}, x_max={temperature=3.45}}"
    assert derived(heat, grid_of(X), layers, formulas, held)["b"] == pytest.approx(0, abs=1e-9)
    ring = derived(heat, grid_of(X), "x^2", {"b": "laplacian(T)"}, "boundary.x=periodic", ranks=2)
    assert ring["b"] @ X.widths == pytest.approx(0, abs=1e-11)


@pytest.mark.parametrize("axis", [X, Axis([0, 1], [16])], ids=["graded", "plain"])
def test_derivatives_ignore_the_cells_outside_the_part(heat, axis):
    part = "(x > 0.1 and x < 0.7)"
    formulas = {"a": "dx(T)", "b": "diffuse(2 + (x > 5) + T/1e30, T)"}
    found = derived(heat, grid_of(axis), f"if({part}, 3*x, 99)", formulas, f"heat.solid={part}")
    inside = (axis.centres > 0.1) & (axis.centres < 0.7)
    assert found["a"][inside] == pytest.approx(3)
    assert found["b"][inside] == pytest.approx(0, abs=1e-9)


def test_a_formulas_laplacian_is_finite_on_the_axis(heat):
    probe = "output.probes.p={at=[0], of='laplacian(exp(-x^2))'}"
    run = heat.run("grid=" + grid_of(X, geometry="spherical"), probe, AT_ONCE)
    assert final(run)["p"] == pytest.approx(-6)
