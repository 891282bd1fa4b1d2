"""Arrays as other programs store them are read right, or refused with the cause."""

import h5py
import numpy as np
import pytest

from harness import ROOT, errors, final, settings
from restarts import Job

DECK = """\
[parameters]
a = 0

[grid]
points = [16, 16]
x = [0, 1]
y = [0, 1]

[boundary]
x = "insulated"
y = "insulated"

[equations]
u = "0"

[initial]
file = "in.h5"

[[stage]]
duration = 0
"""
AS_PARAMETER = ["parameters.a={file='in.h5', dataset='u'}", "initial={u='a'}"]
CENTRES = (np.arange(16) + 0.5) / 16
NETCDF_FILL = 9.969209968386869e36
NO_VARIABLE = np.bytes_("This is a netCDF dimension but not a netCDF variable.        16")


def plane(x, y):
    return 300 + 100 * x[None, :] + 10 * y[:, None]


PLANE = plane(CENTRES, CENTRES)
HOLE = PLANE > 400


@pytest.fixture
def box(work):
    work.deck.write_text(DECK)
    return work


def store(work, u, scales=None, **attributes):
    """As netCDF-4 does. `scales` gives each dimension's name and coordinates, or None for none."""
    with h5py.File(work.path / "in.h5", "w") as file:
        file.attrs["_NCProperties"] = np.bytes_("version=2")
        file["u"] = u
        file["u"].attrs.update(attributes)
        for i, (name, at) in enumerate((scales or {}).items()):
            file[name] = np.zeros(u.shape[i], "f4") if at is None else at
            file[name].make_scale(name)
            file["u"].dims[i].attach_scale(file[name])
            if at is None:
                file[name].attrs["NAME"] = NO_VARIABLE


def store_plainly(work, **datasets):
    with h5py.File(work.path / "in.h5", "w") as file:
        file.update(datasets)


def refusal(work, *changes):
    result = work.call(work.deck, *settings(*changes))
    assert (result.returncode, len(errors(result))) == (2, 1), result.stderr
    return errors(result)[0]


def packed(values, dtype):
    return ((values - 350) / 0.01).round().astype(dtype)


G = CENTRES
READABLE = {
    "x first": (PLANE.T, {"x": G, "y": G}, {}),
    "x first, without coordinates": (PLANE.T, {"x": None, "y": None}, {}),
    "other spellings": (PLANE.T, {"NX": None, "y_m": G}, {}),
    "names with more to them": (PLANE.T, {"xcoord": G, "y [m]": G}, {}),
    "limits that are not packed": (
        packed(PLANE, "i2"),
        {},
        {"scale_factor": 0.01, "add_offset": 350.0, "valid_range": [300.0, 410.0]},
    ),
    "falling y": (PLANE[::-1], {"y": G[::-1], "x": G}, {}),
    "falling latitudes, last": (PLANE[::-1].T, {"lon": G, "lat": G[::-1]}, {}),
    "one time": (PLANE[None], {"time": [5.0], "y": G, "x": G}, {}),
    "one height": (PLANE.T[..., None], {"x": G, "y": G, "z": [7.0]}, {}),
    "names that tell nothing": (PLANE, {"dim_0": None, "dim_1": G}, {}),
    "packed": (packed(PLANE, "i2"), {}, {"scale_factor": [0.01], "add_offset": [350.0]}),
    "packed without a sign": (
        (PLANE / 0.01).round().astype("u2").view("i2"),
        {},
        {"scale_factor": 0.01, "_Unsigned": np.bytes_("true")},
    ),
    "a fill that does not occur": (PLANE, {}, {"_FillValue": -9999.0, "valid_range": [0, 500]}),
}


@pytest.mark.parametrize("case", READABLE)
def test_what_a_file_says_about_itself_is_obeyed(box, case):
    values, scales, attributes = READABLE[case]
    store(box, values, scales, **attributes)
    assert box.run().state(1)["u"] == pytest.approx(PLANE, abs=0.006)
    assert box.run(*AS_PARAMETER).state(1)["u"] == pytest.approx(PLANE, abs=0.006)


def test_labels_and_the_axis_attribute_name_axes_too(box):
    store(box, PLANE.T, {"across": G, "along": None})
    with h5py.File(box.path / "in.h5", "r+") as file:
        file["across"].attrs["axis"] = "X"
    assert np.array_equal(box.run().state(1)["u"], PLANE)
    store(box, PLANE.T)
    with h5py.File(box.path / "in.h5", "r+") as file:
        file["u"].dims[0].label = "x"
    assert np.array_equal(box.run().state(1)["u"], PLANE)


@pytest.mark.parametrize("seed", range(6))
def test_any_order_and_direction_of_axes_gives_the_same_resampled_array(box, seed):
    draw = np.random.default_rng(seed)
    scales = {axis: np.sort(draw.uniform(0, 1, draw.integers(6, 12))) for axis in "zyx"}
    values = draw.normal(size=[len(at) for at in scales.values()])
    cube = ["grid={points=[7,9,8], x=[0,1], y=[0,1], z=[0,1]}"]
    store(box, values, scales)
    plain = box.run(*cube).state(1)["u"]
    order, steps = draw.permutation(3), draw.choice([-1, 1], 3)
    turned = values[:: steps[0], :: steps[1], :: steps[2]].transpose(order)
    store(box, turned, {"zyx"[i]: scales["zyx"[i]][:: steps[i]] for i in order})
    run = box.run(*cube, ranks=1 + seed % 2, options=["--chunk-size", 300])
    assert np.array_equal(run.state(1)["u"], plain)


def test_a_parameter_along_y_alone_is_constant_along_x(box):
    store(box, 10 * G, {"y": G})
    assert np.array_equal(box.run(*AS_PARAMETER).state(1)["u"], 10 * G[:, None] + 0 * G)


@pytest.mark.parametrize("names", ["real,imag", "re,im", "imag,real"])
def test_matlabs_vectors_and_complex_numbers_are_read(box, names):
    parts = {"r": PLANE, "i": 1 - PLANE}
    values = np.rec.fromarrays([parts[name[0]] for name in names.split(",")], names=names)
    store_plainly(box, u=values, x=G[:, None], y=G[None, :])
    assert np.array_equal(box.run().state(1)["u"], PLANE + 1j * (1 - PLANE))


def test_a_row_of_a_matrix_serves_a_line(box):
    store_plainly(box, u=G[None, :])
    assert np.array_equal(box.run("grid={points=[16], x=[0,1]}", "boundary={}").state(1)["u"], G)


def test_the_complex_type_of_hdf5_2_is_read_or_named(box, info):
    line = [f"initial.file={ROOT}/tests/samples/complex_in_hdf5_2.h5", "boundary={}"]
    line += ["grid={points=[4], x=[0,1]}"]
    if "HDF5 1." in info:
        assert "HDF5 2's complex numbers" in refusal(box, *line)
    else:
        assert list(box.run(*line).state(1)["u"]) == [1 + 2j, 3 + 4j, 5 + 6j, 7 + 8j]


@pytest.mark.parametrize("points", [16, 20])
@pytest.mark.parametrize(
    ("values", "attributes"),
    [
        (np.where(HOLE, -9999, PLANE), {"_FillValue": -9999.0}),
        (np.where(HOLE, -999.9, PLANE).astype("f4"), {"missing_value": [0, -999.9]}),
        (np.where(HOLE, NETCDF_FILL, PLANE).astype("f4"), {}),
        (np.where(HOLE, -32767, packed(PLANE, "i2")).astype("i2"), {"scale_factor": 0.01}),
        (np.where(HOLE, 1e9, PLANE), {"valid_max": 500}),
    ],
)
def test_a_missing_value_is_refused_where_it_is_used(box, values, attributes, points):
    store(box, values, {"y": G, "x": G}, **attributes)
    grid = f"grid.points=[{points},{points}]"
    assert "is not finite at x = 0.9" in refusal(box, grid)
    run = box.run(grid, *AS_PARAMETER, "initial.u=if(x < 0.85, a, 0)")
    assert np.abs(run.state(1)["u"]).max() < 400


@pytest.mark.parametrize(
    ("values", "scales", "message"),
    [
        (PLANE, {"y": G, "x": G + 50}, "its x runs from 50.0312 to 50.9688, so it misses"),
        (PLANE, {"y": G / 1000, "x": G / 1000}, "so it misses the points of the box, [0, 1]"),
        (PLANE, {"y": G * 1000, "x": G * 1000}, "one of its cells would hold the whole box"),
        (PLANE, {"y": G, "x": G / 20}, "so it misses the points of the box, [0, 1]"),
        (
            PLANE,
            {"xloc": G, "yloc": G},
            "'yloc' of /u is in the place of x, but its name suggests y",
        ),
        (PLANE, {"z": G, "x": G}, "'z' of /u lies along z, which a 2D grid lacks"),
        (PLANE, {"x": G, "lon": G}, "'lon' of /u is the second along x"),
        (PLANE, {"time": G, "x": G}, "'time' of /u has 16 times"),
        (PLANE, {"depth": G**2, "x": G}, "'depth' of /u are not the grid's"),
    ],
)
def test_axes_that_do_not_fit_the_box_are_refused(box, values, scales, message):
    store(box, values, scales)
    assert message in refusal(box)
    assert message in refusal(box, *AS_PARAMETER)


def test_a_thin_box_may_lie_within_one_cell(box):
    store_plainly(box, u=PLANE, x=G, y=G)
    state = box.run("grid.y=[0.001,0.002]").state(1)
    assert state["u"] == pytest.approx(plane(state["x"], state["y"]), abs=0.3)


@pytest.mark.parametrize("dtype", ["u1", "i4", "?"])
def test_labels_take_the_nearest_value(box, dtype):
    labels = np.random.default_rng(1).choice([0, 3, 7], (16, 16)).astype(dtype)
    store_plainly(box, u=labels, x=G, y=G)
    probe = "output.probes={p={at=[0.51, 0.49], of='a'}}"
    run = box.run("grid.points=[48,8]", *AS_PARAMETER)
    assert np.array_equal(run.state(1)["u"], labels[1::2].repeat(3, axis=1))
    assert final(box.run(*AS_PARAMETER, probe))["p"] == labels[7, 8]


@pytest.mark.parametrize(("old", "new"), [(64, 64), (64, 128), (100, 37)])
@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("start", [-12.8, 0, -20.1])
def test_an_array_on_numpys_fft_grid_repeats_across_the_seam(work, old, new, dtype, start):
    def wave(x):
        return 2 + np.sin(np.pi * x / 12.8 + 1)

    x = np.linspace(start, start + 25.6, old, endpoint=False)
    store_plainly(work, x=x.astype(dtype), psi=wave(x), r2=wave(x))
    line = [f"grid={{points=[{new}], x=[-12.8,12.8]}}", "gpe={}", "stage=[{duration=0}]"]
    line += ["initial={file='in.h5', normalize=false}", "parameters.r2={file='in.h5'}"]
    run = work.run(*line, "output.fields=['r2']")
    assert run.state(1)["psi"] == pytest.approx(wave(run.state(1)["x"]), abs=1e-5)
    assert run.snapshots[0]["r2"] == pytest.approx(wave(run.state(1)["x"]), abs=1e-5)


@pytest.mark.parametrize("problem", ["heat", "equations"])
@pytest.mark.parametrize("boundary", ["insulated", "periodic"])
def test_probes_and_slices_interpolate_an_array_as_they_do_a_field(box, device, problem, boundary):
    if problem == "heat":
        box.deck.write_text(DECK.replace('[equations]\nu = "0"', "[heat]\nconductivity = 1"))
    field = {"heat": "T", "equations": "u"}[problem]
    store_plainly(box, u=np.random.default_rng(2).normal(size=(16, 16)))
    probes = {"inside": [0.501, 0.33], "corner": [0.01, 0.995]}
    run = box.run(
        AS_PARAMETER[0],
        f"initial={{{field}='a'}}",
        f"boundary={{x='{boundary}', y='{boundary}'}}",
        *(f"output.probes.{name}={{at={at}, of='{field} - a'}}" for name, at in probes.items()),
        f"output.views.cut={{y=0.02, fields=['{field}', 'a']}}",
        device=device,
    )
    assert [final(run)[name] for name in probes] == pytest.approx([0, 0], abs=1e-12)
    assert run.view("cut")[0]["a"] == pytest.approx(run.view("cut")[0][field], abs=1e-12)


@pytest.mark.parametrize("changes", [[], AS_PARAMETER], ids=["initial", "parameter"])
@pytest.mark.parametrize("stop", [None, 2], ids=["finished", "stopped"])
def test_a_resumed_run_knows_an_array_by_its_values(box, changes, stop):
    store_plainly(box, u=PLANE, x=G, y=G)
    job = Job(box, *changes, "stage=[{duration=5, dt=1}]")
    job.stop_after(stop, ranks=2) if stop else job.finish(ranks=2)
    longer = "stage.1.duration=6"
    for u, x in (PLANE + HOLE, G), (PLANE, G**1.1):
        store_plainly(box, u=u, x=x, y=G)
        before = box.contents()
        result = job.call(changes=[longer])
        assert (result.returncode, box.contents()) == (2, before)
        assert ".file: the run began with other values" in errors(result)[0]
    store(box, PLANE.T[::-1], {"x": G[::-1], "y": G})
    (box.path / "in.h5").rename(box.path / "moved.h5")
    store_plainly(box, u=0 * PLANE)
    moved = f"{'parameters.a' if changes else 'initial'}.file=moved.h5"
    assert np.array_equal(job.finish(changes=[longer, moved]).state(1)["u"], PLANE)


def test_a_killed_run_without_a_checkpoint_knows_its_arrays_too(box):
    store_plainly(box, u=PLANE)
    job = Job(box, "output.states=false")
    job.finish()
    (job.directory / "summary.json").unlink()
    store_plainly(box, u=PLANE + 1)
    assert "the run began with other values" in errors(job.call())[0]
