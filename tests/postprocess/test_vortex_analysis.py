"""Vortex tracks in 2D, and vortex lines in 3D."""

import xml.etree.ElementTree as ET

import numpy as np
import pandas as pd
import pytest
from made_runs import HBAR, RUBIDIUM, faces_of, make_run, ring, stage
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

import quench
from quench.analysis import faces, vortex_lines, vortex_tracks
from restarts import Job

PLANE = stage([40, 30], [20, 12])
VOLUME = stage([40, 36, 30], [10, 8, 6])


def read_vtp(path):
    """Its polylines, and the arrays of its cells."""
    reader = vtkXMLPolyDataReader()
    reader.SetFileName(str(path))
    reader.Update()
    data, cells = reader.GetOutput(), reader.GetOutput().GetCellData()
    lines = [
        vtk_to_numpy(data.GetCell(i).GetPoints().GetData()).copy()
        for i in range(data.GetNumberOfCells())
    ]
    names = map(cells.GetArrayName, range(cells.GetNumberOfArrays()))
    return lines, {name: vtk_to_numpy(cells.GetArray(name)) for name in names}


def length_of(lines):
    return sum(np.linalg.norm(np.diff(line, axis=0), axis=1).sum() for line in lines)


def test_a_pair_is_followed_through_the_seams_in_si_units(tmp_path, post, monkeypatch):
    monkeypatch.setattr(faces, "ROWS_AT_ONCE", 7)
    box = stage([40, 30], [20e-6, 12e-6], hbar=HBAR, mass=[RUBIDIUM], duration=0.04)
    times, speed = np.linspace(0, 0.04, 41), np.array([1e-3, 0.5e-3])
    sides = np.array([20e-6, 12e-6])
    rows = [
        [t, 1, *((t * speed + [0, 0.3e-6 * sign] + sides / 2) % sides - sides / 2), 0, sign]
        for t in times
        for sign in (1, -1)
    ]
    run = make_run(tmp_path, [box], vortices=rows)
    assert len(post("vortices", tmp_path, "--dpi", 30).out.splitlines()) == 4
    table = pd.read_csv(tmp_path / "analysis/vortex_tracks.csv")
    assert table.groupby("track")["charge"].sum().tolist() == [41, -41]
    exact = np.outer(table["t"], speed) + np.outer(table["charge"], [0, 0.3e-6])
    assert np.abs(table[["x_unwrapped", "y_unwrapped"]] - exact).to_numpy().max() < 1e-18
    assert vortex_tracks(run).events.empty
    lines, cells = read_vtp(tmp_path / "analysis/vortex_tracks.vtp")
    assert length_of(lines) / (2 * 0.04 * np.linalg.norm(speed)) == pytest.approx(1)
    assert (np.abs(np.concatenate(lines)[:, :2]) <= sides / 2 * (1 + 1e-12)).all()
    assert {*zip(cells["track"], cells["charge"], strict=True)} == {(0, 1), (1, -1)}


def test_the_solvers_vortices_drift_with_the_flow(work):
    """Without interaction, each of these waves only turns its phase, and all at one rate."""
    deck = [
        "grid={points=[48,40], x=[0,'2*pi'], y=[0,'2*pi']}",
        "gpe={mass=2}",
        "initial.psi=(cos(x) + i*cos(y)) * exp(i*(2*x - y))",
        "stage=[{duration=6, dt=0.2}]",
        "output={fields=[], snapshot_every=0.2, vortices=true}",
    ]
    found = vortex_tracks(quench.load(work.run(*deck).directory))
    assert found.events.empty
    paths = found.points[["x_unwrapped", "y_unwrapped"]].to_numpy().reshape(4, 31, 2)
    assert np.abs(paths - paths[:, :1] - np.outer(np.arange(31), [0.2, -0.1])).max() < 0.05


def test_a_track_goes_on_into_a_new_grid(runs):
    points = vortex_tracks(runs("flight")).points
    assert points[["track", "component", "charge"]].to_numpy().tolist() == [[0, 1, 1]] * 4
    assert np.abs(points[["x", "y"]].to_numpy()).max() < 1e-8


def test_pairs_come_and_go_and_components_keep_apart(tmp_path):
    rows = [
        *([0, 1, 9.8, 0, 0, 1], [0, 1, -9.6, 0, 0, -1], [0, 2, 0, 0, 0, 1]),
        *([0.1, 1, 0, 0.1, 0, 1], [0.1, 1, 0, -0.3, 0, -1], [0.1, 2, 0.5, 0, 0, 1]),
        *([0.2, 1, 0.5, 0.1, 0, 1], [0.2, 1, 0.5, -0.3, 0, -1]),
    ]
    run = make_run(tmp_path, [PLANE | {"mass": [1, 1]}], vortices=rows)
    found = vortex_tracks(run)
    assert found.points["track"].tolist() == [0, 1, 2, 2, 3, 3, 4, 4]
    assert found.events.round(9).fillna(-1).to_numpy().tolist() == [
        [0.1, "annihilation", 0, 1, -9.9, 0],
        [0.1, "birth", 3, 4, 0, -0.1],
        [0.2, "exit", 2, -1, 0.5, 0],
    ]
    assert vortex_tracks(run, reach=0.4).points["track"].nunique() == 8
    assert vortex_tracks(run, start=0.1, end=0.1).points["t"].tolist() == [0.1] * 3


@pytest.mark.parametrize("witness", ["snapshots", "diagnostics"])
def test_a_time_without_rows_ends_a_track(tmp_path, witness):
    frames = [(t, 1, {}) for t in range(3) if witness == "snapshots"]
    table = "stage,step,t,vortex_count\n1,0,0,1\n1,1,1,0\n1,2,2,1\n"
    rows = [[0, 1, 0, 0, 0, 1], [2, 1, 0, 0, 0, 1]]
    events = vortex_tracks(make_run(tmp_path, [PLANE], frames, rows, table)).events
    assert events[["t", "event", "track"]].to_numpy().tolist() == [[1, "exit", 0], [2, "entry", 1]]


@pytest.mark.parametrize(
    ("first", "then", "times"), [("true", "false", [0, 2, 4]), ("false", "true", [6, 8, 10])]
)
def test_switching_the_search_on_resuming_makes_no_event(work, first, then, times):
    deck = ["initial.psi=(x + i*y)*exp(-r2/2)", "gpe={}", "output.snapshot_every=0.02"]
    job = Job(work, *deck, "output.diagnostics_every=0.07")
    job.stop_after(5, changes=[f"output.vortices={first}"])
    found = vortex_tracks(quench.load(job.finish(changes=[f"output.vortices={then}"]).directory))
    assert found.events.empty
    assert (100 * found.points["t"]).tolist() == pytest.approx(times)


def test_a_wall_is_no_seam(tmp_path):
    rows = [[0, 1, 9.7, 0, 0, 1], [0.1, 1, -9.7, 0, 0, 1]]
    run = make_run(tmp_path, [PLANE | {"periodic": [False, True]}], vortices=rows)
    assert vortex_tracks(run).events["event"].tolist() == ["exit", "entry"]


def test_a_crowd_keeps_its_tracks(tmp_path):
    places = np.stack(np.meshgrid(np.arange(100), np.arange(100)), axis=-1).reshape(-1, 2)
    random, ones = np.random.default_rng(3), np.ones(len(places))
    rows = [
        random.permutation(np.c_[t * ones, ones, (places + 0.3 * t) % 100 - 50, 0 * ones, ones])
        for t in range(5)
    ]
    found = vortex_tracks(make_run(tmp_path, [stage([400, 400], [100, 100])], vortices=rows))
    unwrapped = found.points["x_unwrapped"].to_numpy().reshape(len(places), 5)
    assert np.abs(np.diff(unwrapped) - 0.3).max() < 1e-12


@pytest.mark.parametrize(
    "centre", [(0.13, 0.21, 0.34), (4.63, -3.71, 2.94)], ids=["inside", "corner"]
)
def test_a_ring_is_one_closed_line_of_its_length_and_sense(tmp_path, post, centre):
    times = [(t, 1, {}) for t in range(3)]
    run = make_run(tmp_path, [VOLUME], times, faces_of(ring(2, centre), VOLUME, time=1))
    (found,) = vortex_lines(run, 1, 1)
    ((component, length, closed, winds),) = found.lines.to_numpy()
    assert (component, closed, winds) == (1, True, False)
    assert length == pytest.approx(4 * np.pi, rel=1e-3)
    points = found.points[["x", "y", "z"]].to_numpy()
    area = np.cross(points[:-1], points[1:]).sum(axis=0) / 2
    assert area == pytest.approx(4 * np.pi * np.array([-0.6, 0, 0.8]), abs=0.03)

    post("vortices", tmp_path, "--dpi", 30)
    entries = list(ET.parse(tmp_path / "analysis/vortex_lines.pvd").iter("DataSet"))
    assert [float(entry.get("timestep")) for entry in entries] == [0, 1, 2]
    before, (lines, cells), after = (
        read_vtp(tmp_path / "analysis" / e.get("file")) for e in entries
    )
    assert before[0] == after[0] == []
    assert length_of(lines) == pytest.approx(length) == cells["length"][0]
    assert (np.abs(np.concatenate(lines)) <= np.add(VOLUME["upper"], 1e-12)).all()
    table = pd.read_csv(tmp_path / "analysis/vortex_lines.csv")
    assert table.to_numpy() == pytest.approx(np.array([[1, 0, 1, length, 1, 0]]))


@pytest.mark.parametrize(("periodic", "layers"), [(True, 30), (True, 1), (False, 30)])
def test_lines_that_share_cubes_close_round_the_box_or_end_at_walls(tmp_path, periodic, layers):
    box = stage([40, 36, layers], [10, 8, 6], [True, True, periodic], mass=[1, 1])
    rows = [
        faces_of(np.linspace([x, 0.05, -3], [x, 0.05, 3], 500), box, component=component)
        for component, x in ((1, 0.13), (1, 0.35), (2, 0.14))
    ]
    (found,) = vortex_lines(make_run(tmp_path, [box], vortices=rows))
    assert sorted(found.lines["component"]) == [1, 1, 2]
    assert found.lines["length"].to_numpy() == pytest.approx(6 if periodic else 5.8)
    assert (found.lines[["closed", "winds"]] == periodic).all(axis=None)


def test_the_solvers_ring_runs_along_its_vorticity(work):
    deck = [
        "grid={points=[40,36,30], x=[-5,5], y=[-5,5], z=[-4,4]}",
        "boundary.z=wall",
        "initial.psi=(z - 0.1 + i*(r2 - 4)/4) * exp(-(r2 + z^2)/8)",
        "stage.1.duration=0",
        "output.vortices=true",
    ]
    (found,) = vortex_lines(quench.load(work.run(*deck).directory))
    assert found.lines["length"].tolist() == pytest.approx([4 * np.pi], rel=0.02)
    x, y = found.points[["x", "y"]].to_numpy().T
    assert np.diff(np.unwrap(np.arctan2(y, x))).sum() == pytest.approx(2 * np.pi)


def test_every_line_of_the_solvers_tangle_closes(work):
    deck = [
        "grid={points=[20,18,15], x=[0,5], y=[-2,2], z=[1,4]}",
        "gpe={}",
        "initial.psi=noise() + i*noise()",
        "stage.1.duration=0",
        "output={fields=[], vortices={where=1}}",
    ]
    run = quench.load(work.run(*deck, ranks=2).directory)
    (found,) = vortex_lines(run)
    assert found.lines["closed"].all()
    assert len(found.points) - len(found.lines) == len(pd.read_csv(run.directory / "vortices.csv"))
    assert length_of(found.polylines.pieces()) == pytest.approx(found.lines["length"].sum())


def test_each_time_has_the_grid_of_its_stage(tmp_path):
    grids = [stage([n, n, n], [10, 10, 10], start=t, duration=1) for n, t in ((30, 0), (47, 1))]
    solve = stage([12, 12, 12], [9, 9, 9], kind="ground_state", duration=0)
    rows = [faces_of(ring(2, (0.13, 0.21, 0.34)), grids[t > 1], time=t) for t in range(3)]
    run = make_run(tmp_path, [solve, *grids], vortices=np.concatenate(rows))
    found = [(lines.stage.points[0], *lines.lines["closed"]) for lines in vortex_lines(run)]
    assert found == [(30, True), (30, True), (47, True)]


@pytest.mark.parametrize(("torn", "times"), [("1,1,0.", [0]), ("2,1,0.", [0, 1]), ("1", [0])])
def test_a_time_that_is_half_written_is_left_out(tmp_path, torn, times):
    run = make_run(tmp_path, [PLANE], vortices=[[t, 1, 0, 0, 0, 1] for t in (0, 1)])
    with (tmp_path / "vortices.csv").open("a") as file:
        file.write(torn)
    assert vortex_tracks(run).points["t"].tolist() == times


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("2,1,0,0", "cannot read"),
        ("2,1,0,0,0,3", "a charge of"),
        ("2,2,0,0,0,1", "setup.json"),
        ("0,1,0,0,0,1", "do not rise"),
        ("2,1,50,0,0,1", "setup.json"),
    ],
)
def test_a_damaged_list_is_refused(tmp_path, row, cause):
    run = make_run(tmp_path, [PLANE], vortices=[1, 1, 0, 0, 0, 1])
    with (tmp_path / "vortices.csv").open("a") as file:
        print(row, file=file)
    with pytest.raises(quench.QuenchError, match=cause):
        vortex_tracks(run)
