"""Heat's fields and arrays keep their integrals on another grid."""

import h5py
import numpy as np
import pytest

from graded import AT_ONCE, Axis, X, Y, Z, grid_of, stretched
from harness import errors, settings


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
