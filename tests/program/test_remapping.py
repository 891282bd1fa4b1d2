"""Heat's fields and arrays keep their integrals on another grid."""

import h5py
import numpy as np
import pytest

from graded import AT_ONCE, Axis, X, Y, Z, grid_of, stretched
from harness import errors, settings
from input_files import write_tiff
from restarts import Job


def even(cells, low=0, high=1):
    return Axis([low, high], [cells])


def move(heat, before, after, initial, *more, geometry="cartesian", **how):
    """The temperatures on two grids, from a run that goes from one to the other."""
    first, second = (grid_of(*axes, geometry=geometry) for axes in (before, after))
    stages = f"stage=[{{duration=0}}, {{duration=0, grid={second}}}]"
    run = heat.run(f"grid={first}", stages, f"initial.T={initial}", *more, **how)
    return run.state(1)["T"], run.state(2)["T"]


def total(values, axes, geometry="cartesian"):
    for number, axis in enumerate(axes):
        values = values @ (axis.widths if number else axis.measures(geometry))
    return values


def store(heat, **datasets):
    with h5py.File(heat.path / "in.h5", "w") as file:
        file.update(datasets)


@pytest.mark.parametrize(
    ("geometry", "before", "after"),
    [
        ("cartesian", [X, Y, Z], [even(7), even(23, -1, 0.5), stretched(5, 2, 5)]),
        ("cylindrical", [even(40), Y], [X, even(4, -1, 0.5)]),
        ("cylindrical", [X, even(1)], [stretched(53), even(3)]),
        ("spherical", [X], [even(37)]),
        ("spherical", [even(50)], [even(1)]),
    ],
)
@pytest.mark.parametrize("boundary", ["insulated", "periodic"])
def test_a_new_grid_keeps_the_heat_and_the_range(heat, geometry, before, after, boundary):
    last = "xyz"[len(before) - 1]
    more = [] if last == "x" else [f"boundary.{last}={boundary}"]
    rough = "(uniform() < 0.3) + 5*(x > 0.3 and x < 0.5)"
    old, new = move(heat, before, after, rough, *more, geometry=geometry)
    assert total(new, after, geometry) == pytest.approx(total(old, before, geometry), rel=1e-12)
    assert old.min() - 1e-12 <= new.min() <= new.max() <= old.max() + 1e-12


def test_the_result_is_the_same_on_any_number_of_ranks(heat):
    grids = [X, Y], [stretched(41), even(29, -1, 0.5)]
    deck = ["sin(9*x*y) + (x > 0.4)", "boundary.x=periodic", "heat.solid=x + y < 1"]
    assert np.array_equal(move(heat, *grids, *deck)[1], move(heat, *grids, *deck, ranks=3)[1])


@pytest.mark.parametrize("geometry", ["cartesian", "cylindrical", "spherical"])
def test_refining_is_of_second_order_up_to_the_faces(heat, geometry):
    worst = []
    for cells in (30, 60):
        fine = even(cells * 7 // 3)
        new = move(heat, [stretched(cells)], [fine], "cos(4*x)", geometry=geometry)[1]
        worst.append(np.abs(new - np.cos(4 * fine.centres)).max())
    assert worst[0] / worst[1] > 3.3


def test_a_wave_is_refined_across_a_graded_seam(heat):
    fine = even(150)
    new = move(heat, [stretched(60)], [fine], "sin(2*pi*x)", "boundary.x=periodic")[1]
    assert new == pytest.approx(np.sin(2 * np.pi * fine.centres), abs=5e-3)


def test_a_coarser_part_takes_nothing_from_around_it(heat):
    disc = "(x - 0.5)^2 + (y - 0.5)^2 < 0.15"
    coarse = even(9), stretched(11)
    new = move(heat, [even(40)] * 2, coarse, f"800*({disc})", f"heat.solid={disc}")[1]
    inside = (coarse[0].centres - 0.5) ** 2 + (coarse[1].centres[:, None] - 0.5) ** 2 < 0.15
    assert set(new[inside]) == {800}


def test_a_state_file_starts_a_run_with_its_heat(heat):
    old = heat.run("grid=" + grid_of(X, Y), "initial.T=exp(3*x*y)", AT_ONCE).state(1)
    fine = even(50), even(31, -1, 0.5)
    new = heat.run("grid=" + grid_of(*fine), f"initial={{file='{old.path}'}}", AT_ONCE).state(1)
    assert total(new["T"], fine) == pytest.approx(total(old["T"], [X, Y]), rel=1e-12)


def array_on(heat, grid, *more, **how):
    deck = [f"grid={grid}", "parameters.a={file='in.h5'}", "initial.T=a", AT_ONCE]
    return heat.run(*deck, *more, **how).state(1)["T"]


@pytest.mark.parametrize("geometry", ["cartesian", "cylindrical"])
@pytest.mark.parametrize("cells", [20, 700])
def test_an_array_keeps_its_power(heat, device, geometry, cells):
    stored = even(cells)
    power = 200.0 * (np.arange(cells) == cells * 2 // 3)
    store(heat, x=stored.centres, a=power)
    axis = stretched(45)
    values = array_on(heat, grid_of(axis, even(2), geometry=geometry), device=device)[0]
    assert total(values, [axis], geometry) == pytest.approx(total(power, [stored], geometry))


def test_a_ramp_from_uneven_samples_stays_a_ramp(heat):
    x = np.sort(np.r_[0, np.random.default_rng(1).uniform(size=60), 1])
    store(heat, x=x, a=3 * x)
    assert array_on(heat, grid_of(X)) == pytest.approx(3 * X.centres, abs=1e-4)


def test_labels_are_not_averaged_and_gaps_keep_their_shape(heat):
    x = even(100).centres
    store(heat, x=x, a=(x > 0.53) * 4)
    assert set(array_on(heat, grid_of(even(10)))) == {0, 4}
    store(heat, x=x.astype("f4"), a=(x > 0.3) * 1.0)
    assert set(array_on(heat, grid_of(even(10)))) == {0, 1}
    store(heat, x=x, a=np.where(x < 0.53, 7, np.nan))
    assert set(array_on(heat, grid_of(even(10)), "initial.T=if(x < 0.5, a, 7)")) == {7}
    deck = settings("grid=" + grid_of(even(10)), "parameters.a={file='in.h5'}", "initial.T=a")
    assert "not finite at x = 0.55" in errors(heat.call("check", heat.deck, *deck))[0]


def test_faces_that_miss_their_points_are_refused(heat):
    store(heat, **{"x": [0.2, 0.8], "x.faces": [0, 0.9, 1], "a": [1.0, 2.0]})
    result = heat.call("check", heat.deck, *settings("parameters.a={file='in.h5'}"))
    assert "must lie between two faces in /x.faces" in errors(result)[0]


BAR = "(x > 0.31 and x < 0.47)"
WAX = ["heat.latent_heat=3", "heat.melting_range=[0.5,0.5]"]
ROUGH = f"0.3*sin(9*x*y)^2 + 0.7*{BAR}"
# The settings, and the heat per volume.
MATERIALS = {
    "bar in foam": ([f"heat.capacity=1 + 999*{BAR}"], f"(1 + 999*{BAR})*T"),
    "cut cells": (["heat.solid=x > 0.13 and y < 0.77"], "T"),
    "capacity of T": (["heat.capacity=1 + 30*T^2"], "T + 10*T^3"),
    "peak": (["heat.capacity=1 + 50*(T > 0.4 and T < 0.5)"], "T + 50*min(max(T - 0.4, 0), 0.1)"),
    "wax": (WAX, "T + 3*liquid_fraction"),
    "bar in wax": (
        [*WAX, f"heat.latent_heat=3*(not {BAR})", f"heat.capacity=1 + 9*{BAR}"],
        f"(1 + 9*{BAR})*T + 3*(not {BAR})*liquid_fraction",
    ),
}


def regridding(points, *more):
    second = ", ".join([f"duration=0, grid={{points={points}}}", *more])
    return [f"stage=[{{duration=0}}, {{{second}}}]", f"initial.T={ROUGH}"]


@pytest.mark.parametrize("points", [[7, 5], [37, 29]], ids=["coarser", "finer"])
@pytest.mark.parametrize("case", MATERIALS)
def test_a_new_grid_keeps_the_enthalpy(heat, device, case, points):
    materials, density = MATERIALS[case]
    integral = f"output.integrals={{H='{density}'}}"
    rows = heat.run(*materials, *regridding(points), integral, device=device).diagnostics
    assert rows["H"][-1] == pytest.approx(rows["H"][0], rel=1e-10)
    assert rows["stored_heat"][-1] == pytest.approx(0, abs=1e-10 * rows["H"][0])
    assert rows["T_min"][0] <= rows["T_min"][-1] < rows["T_max"][-1] <= rows["T_max"][0]


@pytest.mark.parametrize("points", [[11, 5], [37, 5]], ids=["coarser", "finer"])
def test_each_bar_keeps_its_own_heat(heat, points):
    capacity = "1 + 999*(abs(abs(x - 0.5) - 0.3) < 0.04)"
    halves = f"output.integrals={{left='({capacity})*T*(x < 0.5)'}}"
    deck = [f"heat.capacity={capacity}", *regridding(points), "initial.T=abs(x - 0.2) < 0.04"]
    run = heat.run(*deck, halves)
    assert run.diagnostics["left"][-1] == pytest.approx(run.diagnostics["left"][0], rel=1e-9)
    assert not run.state(2)["T"][:, points[0] // 2 :].any()


def test_a_smooth_temperature_stays_smooth_across_materials(heat):
    error = (
        move(heat, [even(40)], [even(97)], "x", *MATERIALS["bar in foam"][0])[1] - even(97).centres
    )
    assert np.abs(error).max() < 1 / 40
    assert np.abs(error[np.r_[3:25, 52:94]]).max() < 1e-12


def test_a_new_staircase_keeps_the_mean_temperature(heat):
    x = even(200).centres
    store(heat, x=x, y=x, a=np.hypot(x - 0.5, x[:, None] - 0.5) < 0.4)
    deck = ["parameters.a={file='in.h5'}", "heat.solid=a", *regridding([23, 9])]
    rows = heat.run(*deck).diagnostics
    assert rows["T_mean"][-1] == pytest.approx(rows["T_mean"][0], rel=1e-7)


def test_a_material_changes_after_the_grid(heat):
    deck = [f"heat.capacity=1 + 99*a*{BAR}"]
    same = heat.run(*deck, *regridding([37, 29])).state(2)["T"]
    changed = heat.run(*deck, *regridding([37, 29], "set={a=0}")).state(2)["T"]
    assert np.array_equal(changed, same)


def test_the_enthalpy_is_remapped_alike_on_any_ranks_and_after_a_restart(heat):
    deck = [*MATERIALS["bar in wax"][0], "heat.solid=x^2 + y^2 < 0.9", *regridding([37, 29])]
    unbroken = heat.run(*deck)
    assert np.array_equal(heat.run(*deck, ranks=3).state(2)["T"], unbroken.state(2)["T"])
    job = Job(heat, *deck)
    job.finish(changes=["stage=[{duration=0}]"])
    resumed = job.finish()
    assert resumed.state(2).path.read_bytes() == unbroken.state(2).path.read_bytes()


def flows_through(heat, file, conductivity="a"):
    """The steady flows across the unit square, along x and along y."""
    deck = [f"parameters.a={{file='{file}'}}", f"heat.conductivity={conductivity}"]
    ends = "boundary={{{0}_min={{temperature=1}}, {0}_max={{temperature=0}}}}"
    steady = "stage=[{kind='steady_state', tolerance=1e-10}]"
    return [
        heat.run(*deck, ends.format(axis), steady).diagnostics[f"flow_{axis}_min"][-1]
        for axis in "xy"
    ]


@pytest.mark.parametrize("axis", [even(300), stretched(200)], ids=["even", "graded"])
def test_the_layers_of_a_finer_array_conduct_in_series_and_in_parallel(heat, axis):
    k = np.where(np.arange(axis.centres.size) % 97 == 50, 1e-3, 2.0)
    store(heat, **{"x": axis.centres, "x.faces": axis.faces, "a": k})
    exact = [1 / (axis.widths @ (1 / k)), axis.widths @ k]
    assert flows_through(heat, "in.h5") == pytest.approx(exact, rel=1e-7)


def test_a_finer_array_keeps_its_layer_beside_labels(heat):
    x = even(320).centres
    k = np.where(np.arange(320) == 67, 1e-3, 1.0)
    store(heat, x=x, a=k, b=(x > 0.5) * 1)
    heat.deck.write_text(heat.deck.read_text().replace("a = 1", "a = 1\nb = {file = 'in.h5'}"))
    flow = flows_through(heat, "in.h5", "if(b, 4, a)")[0]
    assert flow == pytest.approx(1 / np.mean(1 / np.where(x > 0.5, 4, k)), rel=1e-7)


def test_a_finer_image_keeps_its_power_and_its_layers(heat, needs_vtk):
    pixels = np.ones((1, 50, 90), "f4")
    pixels[:, :, 41] = 2**-10
    write_tiff(heat.path / "in.tif", pixels)
    image = heat.run("parameters.a={file='in.tif'}", "initial.T=1 - a", AT_ONCE).state(1)["T"]
    assert image.mean() == pytest.approx((1 - 2**-10) / 90, rel=1e-12)
    exact = [90 / (89 + 2**10), (89 + 2**-10) / 90]
    assert flows_through(heat, "in.tif") == pytest.approx(exact, rel=1e-7)
