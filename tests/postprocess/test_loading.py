"""quench.load, and the files that write_arrays makes for the solver."""

import json
import pickle
import shutil
import tomllib
from pathlib import Path
from unittest.mock import Mock

import h5py
import numpy as np
import pytest
import xarray as xr
from made_runs import make_run, stage

import plain_reader
import quench
from harness import ROOT, difference, settings
from quench.pictures.cuts import solid_mask_of
from ramps import TIMES, centres, set_up_ramp


def test_the_table_has_every_bit_of_the_file(runs):
    run = runs("ball")
    for name, cells in plain_reader.load(run.directory).diagnostics.items():
        assert np.array_equal(run.diagnostics[name], cells, equal_nan=True)
    assert run.diagnostics["step"].dtype == np.int64


@pytest.mark.parametrize("dimensions", [1, 2, 3])
@pytest.mark.parametrize("kind", ["hdf5", "vtk"])
def test_arrays_carry_their_places_and_times(request, heat, dimensions, kind):
    if kind == "vtk":
        request.getfixturevalue("needs_vtk")
    set_up_ramp(heat, dimensions)
    deck = [f"output.format={kind}"]
    snapshots = quench.load(heat.run(*deck, ranks=3).directory).snapshots
    ramp = snapshots["ramp"]
    assert ramp.dims == ("t", *"zyx"[3 - dimensions :])
    assert ramp.t.values == pytest.approx(TIMES) == snapshots.times
    assert ramp.x.values == pytest.approx(centres(1)[0])
    exact = sum(10**i * ramp[axis] for i, axis in enumerate("xyz"[:dimensions]))
    assert abs(ramp - exact).max() < 1e-12
    assert snapshots.at(0.41).clock.values == pytest.approx(TIMES[2])


def test_any_selection_reads_what_numpy_would_select(needs_vtk, runs, copy_of):
    in_vtk = copy_of("ball_in_vtk")
    for path in in_vtk.directory.glob("*s/**/*.h5"):
        path.unlink()
    twin = runs("ball_in_vtk")
    whole = np.array([frame["psi"] for frame in plain_reader.load(twin.directory).snapshots])
    random = np.random.default_rng(2)

    def entry(count):
        ends = random.integers(-count, count, 2)
        return slice(*ends, random.choice([1, 1, 3, -2])) if random.random() < 0.7 else ends[0]

    for run in (twin, in_vtk):
        psi = run.snapshots["psi"]
        for _ in range(25):
            key = tuple(entry(count) for count in whole.shape)
            if whole[key].size:
                assert np.array_equal(psi[key].values, whole[key]), key
        assert np.array_equal(psi[[2, 0], :, [1, 5, 6]].values, whole[[2, 0]][:, :, [1, 5, 6]])
        assert psi[0, 2:2].values.shape == (0, 24, 28)
    for name, view in in_vtk.views.items():
        assert view[-1].attrs["view"] == twin.views[name][-1].attrs["view"]
        xr.testing.assert_allclose(view[-1], twin.views[name][-1], rtol=1e-14)


def test_psi_is_rebuilt_from_density_and_phase_and_back(runs):
    run = runs("ball")
    last, state = run.snapshots[-1], run.states[2]
    assert (last.attrs["stored"], state.attrs["stored"]) == ("density phase", "psi")
    assert difference(last.psi.values, state.psi.values) < 1e-15
    assert difference(state.density.values, last.density.values) < 1e-15
    assert np.array_equal(pickle.loads(pickle.dumps(last)).psi, last.psi)
    assert run.views["mid"]["psi"].dims == ("t", "z", "x")
    assert (float(run.views["mid"][0].y), list(run.views["column"][0])) == (0.25, ["density"])


def test_values_are_read_only_when_they_are_used(copy_of):
    run = copy_of("cloud")
    density = run.snapshots["density"]
    run.snapshots.paths[0].unlink()
    assert density[1:].mean() > 0
    with pytest.raises(quench.QuenchError, match=r"000000\.h5: it is gone"):
        density[0].load()


def test_a_run_in_progress_shows_what_is_whole(copy_of):
    run = copy_of("cloud")
    rows, frames = len(run.diagnostics), run.snapshots.paths
    (run.directory / "summary.json").unlink()
    with (run.directory / "diagnostics.csv").open("a") as table:
        table.write("1,11,0.1")
    frames[-1].rename(f"{frames[-1]}.part")
    assert (run.status, len(run.diagnostics), run.snapshots.paths) == (
        "unfinished",
        rows,
        frames[:-1],
    )
    frames[-1].with_suffix(".h5.part").rename(frames[-1])
    assert run.snapshots.paths == frames


def test_each_of_many_stages_costs_only_its_own_file(tmp_path, monkeypatch):
    stages = [stage([4], [1])] * 9
    run = make_run(tmp_path, stages, [(n, n, {"density": np.ones(4)}) for n in range(1, 10)])
    for number, path in enumerate(run.snapshots.paths, start=1):
        shutil.copy(path, tmp_path / f"state_{number}.h5")
    calls = {"tomllib.loads": tomllib.loads, "json.loads": json.loads}
    calls |= {"h5py.File": h5py.File, "pathlib.Path.iterdir": Path.iterdir}
    spies = {name: Mock(wraps=call) for name, call in calls.items()}
    for name, spy in spies.items():
        monkeypatch.setattr(name, spy)
    for number in range(1, 10):
        assert (float((state := run.states[number]).t), solid_mask_of(run, state)) == (number, None)
    assert [spy.call_count for spy in spies.values()] == [1, 0, 9, 0]


def test_a_run_that_is_held_follows_its_directory(copy_of, runs):
    run = copy_of("rod")
    states = run.states
    assert (run.problem, run.components, list(states), 2 in states) == ("heat", 0, [1], False)
    shutil.copytree(runs("flight").directory, run.directory, dirs_exist_ok=True)
    assert (run.problem, run.components, list(states), len(run.stages)) == ("gpe", 2, [1, 2], 2)


@pytest.mark.parametrize(("name", "components"), [("rod", 0), ("cloud", 1), ("flight", 2)])
def test_without_a_setup_the_deck_gives_the_components(copy_of, name, components):
    run = copy_of(name)
    (run.directory / "setup.json").unlink()
    assert run.components == run.snapshots[0].attrs["components"] == components


def test_a_frame_goes_to_netcdf(runs, tmp_path):
    frame = runs("cloud").snapshots[-1][["density", "phase"]]
    frame.to_netcdf(tmp_path / "a.nc", engine="scipy")
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "a.nc", engine="scipy"), frame)


def test_what_is_missing_is_named_with_what_there_is(runs):
    run = runs("ball")
    with pytest.raises(KeyError, match="no field 'T'; there are density, phase, psi"):
        run.snapshots["T"]
    with pytest.raises(KeyError, match="no view 'top'; there are axis, column, mid"):
        run.views["top"]
    with pytest.raises(IndexError, match="has 3 frames"):
        run.snapshots[3]


def test_a_newer_format_is_refused(copy_of):
    run = copy_of("rod")
    with h5py.File(run.snapshots.paths[0], "r+") as file:
        file.attrs["format"] = 4
    with pytest.raises(quench.QuenchError, match="format 4"):
        run.snapshots[0]


@pytest.mark.parametrize(
    "stored",
    sorted(path.parent for path in ROOT.glob("tests/formats/*/*/summary.json")),
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_runs_of_every_format_load_whole(stored):
    run = quench.load(stored)
    name = next(name for name in run.state().data_vars if name in run.snapshots[-1])
    state = run.state()[name]
    state = state if state.ndim == run.snapshots[name][-1].ndim else state.mean("member")
    assert difference(run.snapshots[name][-1].values, state.values) < 1e-15
    for _, series in run.series():
        assert series.times[-1] == run.diagnostics["t"].iloc[-1]
        assert all(np.isfinite(values).all() for frame in series for values in frame.values())


BOX = ["grid={points=[6,5,4], x=[0,6], y=[0,5], z=[0,4]}", "stage.1.duration=0"]


@pytest.mark.parametrize("axes", ["xyz", "zyx", "yxz"])
def test_the_solver_finds_written_values_where_they_belong(heat, axes):
    along = {axis: np.arange(count) + 0.5 for axis, count in zip("xyz", (6, 5, 4), strict=True)}
    at = dict(zip(axes, np.meshgrid(*(along[axis] for axis in axes), indexing="ij"), strict=True))
    quench.write_arrays(
        heat.path / "a.h5", {"T": at["x"] + 10 * at["y"] + 100 * at["z"]}, axes=axes
    )
    quench.write_arrays(
        heat.path / "b.h5", {"k": np.add.outer(along["x"], along["y"]) > 4.5}, axes="xy"
    )
    files = ["initial={file='a.h5'}", "parameters.a={file='b.h5', dataset='k'}"]
    frame = quench.load(heat.run(*BOX, *files, "output.fields=['T', 'a']").directory).snapshots[0]
    assert (frame["T"] == frame.x + 10 * frame.y + 100 * frame.z).all()
    assert (frame.a == (frame.x + frame.y > 4.5)).all()


def test_labelled_arrays_bring_coordinates_for_resampling(heat):
    x, y = (
        xr.DataArray(at, {axis: at})
        for axis, at in (("x", np.linspace(2, -1, 13)), ("y", np.linspace(-1, 2, 9)))
    )
    quench.write_arrays(heat.path / "a.h5", {"T": x + 10 * y})
    state = quench.load(heat.run("initial={file='a.h5'}", "stage.1.duration=0").directory).state()
    assert abs(state["T"] - state.x - 10 * state.y).max() < 1e-12


@pytest.mark.parametrize("form", ["hdf5", "vtk"])
def test_a_frame_never_gives_the_values_of_a_run_that_replaced_its_own(heat, needs_vtk, form):
    def run(value, duration):
        changes = [f"initial.T={value}", f"stage.1.duration={duration}", f"output.format={form}"]
        assert heat.call(heat.deck, *settings(*changes), "--overwrite").returncode == 0
        return quench.load(heat.path / "deck.out")

    old = run(1, 1)
    series = old.snapshots
    held = [old.state()["T"], series[-1]["T"], series["T"]]
    kept = series[-1].load()
    assert list(series.times) == [0, 1]
    run(2, 3)
    for array in held:
        with pytest.raises(quench.QuenchError, match="has been replaced"):
            array.max().load()
    assert float(kept["T"].max()) == 1
    assert list(series.times) == [0, 3]


def test_masked_values_are_not_written_as_numbers(tmp_path):
    masked = np.ma.masked_equal([1.0, -9999.0, 2.0], -9999.0)
    for arrays, x in ({"k": masked}, None), ({"k": [1, 2, 3]}, masked):
        with pytest.raises(quench.QuenchError, match="has masked values"):
            quench.write_arrays(tmp_path / "a.h5", arrays, x=x)
    quench.write_arrays(tmp_path / "a.h5", {"k": masked[::2]})
    with h5py.File(tmp_path / "a.h5") as file:
        assert list(file["k"]) == [1, 2]


def test_a_snapshot_can_start_a_run(runs, work):
    frame = runs("cloud").snapshots[2]
    quench.write_arrays(work.path / "a.h5", frame[["psi"]])
    run = work.run("grid.points=[20,24]", "initial={file='a.h5'}", "stage.1.duration=0")
    assert difference(run.state(1)["psi"], frame.psi.values) < 1e-12


@pytest.mark.parametrize(
    ("arrays", "options", "cause"),
    [
        ({"T": np.ones((2, 3))}, {}, "name them in their order"),
        ({"T": np.ones((2, 3))}, {"axes": "xz"}, "expected x, or x and y"),
        ({"T": np.ones((2, 3))}, {"axes": "xy", "x": [0, 1]}, "all of x, y"),
        ({"T": np.ones(3)}, {"x": [0, 1]}, "one grid"),
        ({"T": [1, np.nan]}, {}, "finite"),
        ({"T": np.ones(3)}, {"x": [1, 0, 1]}, "along x must be finite numbers that differ"),
        ({"T": np.ones(3)}, {"x": [0, np.nan, 1]}, "along x must be finite"),
        ({"T": []}, {}, "empty"),
        ({"a/b": [1, 2]}, {}, "identifier"),
    ],
)
def test_arrays_that_the_solver_would_misread_are_refused(tmp_path, arrays, options, cause):
    with pytest.raises(quench.QuenchError, match=cause):
        quench.write_arrays(tmp_path / "a.h5", arrays, **options)
    assert not list(tmp_path.iterdir())
