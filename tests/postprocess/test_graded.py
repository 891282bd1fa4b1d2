"""Graded and curvilinear runs in Python; proportions, isotherms and the energy balance."""

import re

import numpy as np
import pytest
import xarray as xr
from PIL import Image
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOXML import vtkXMLRectilinearGridReader

import quench
from graded import AT_ONCE, X, Y, Z, grid_of, stretched
from harness import PLATE, Workspace
from quench.frames import open_frame
from quench.pictures.cuts import Cut
from quench.pictures.fields import Style, draw_fields
from quench.pictures.history import draw_history
from quench.pictures.surfaces import _outside_of, find_surface

OUTPUT = "output={format=['hdf5', 'vtk'], precision='double', views={cut={y=0.1}, all={sum='x'}}}"


def made(folder, *changes, ranks=1):
    return quench.load(Workspace(folder, PLATE).run(*changes, ranks=ranks).directory)


@pytest.fixture(scope="module")
def can(tmp_path_factory, needs_vtk):
    grid = "grid=" + grid_of(X, Y, geometry="cylindrical")
    return made(
        tmp_path_factory.mktemp("can"), grid, OUTPUT, "initial.T=x + 10*y", AT_ONCE, ranks=3
    )


@pytest.fixture(scope="module")
def block(tmp_path_factory, needs_vtk):
    deck = ["grid=" + grid_of(X, Y, Z), OUTPUT, "initial.T=x + 10*y + z", AT_ONCE]
    return made(tmp_path_factory.mktemp("block"), *deck, ranks=3)


def colours_at(figure, places):
    """The colours that the first panel shows at those coordinates."""
    figure.canvas.draw()
    pixels = np.asarray(figure.canvas.buffer_rgba())[::-1]
    columns, rows = figure.axes[0].transData.transform(places).astype(int).T
    return pixels[rows, columns, 0] / 255


def test_frames_know_their_cells(can):
    frame = can.snapshots[0]
    assert (list(frame.data_vars), frame.attrs["geometry"]) == (["T"], "cylindrical")
    assert can.stages[1].geometry == "cylindrical"
    assert can.stages[1].faces[1] == pytest.approx(Y.faces)
    assert quench.cell_widths(frame["T"][:, 3::2], "x").values == pytest.approx(X.widths[3::2])
    volumes = quench.cell_volumes(frame)
    assert volumes.values == pytest.approx(Y.widths[:, None] * X.measures("cylindrical"))
    assert Cut(sums=("x",)).of(frame["T"]).values == pytest.approx(can.views["all"][0]["T"].values)


@pytest.mark.parametrize("name", ["can", "block"])
def test_both_formats_give_the_same_frames(request, name):
    for _, series in request.getfixturevalue(name).series():
        ours, theirs = series[0], open_frame(series.paths[0].with_suffix(".pvtr"), 0)
        assert theirs.equals(ours)
        assert quench.cell_volumes(theirs).equals(quench.cell_volumes(ours))
        assert theirs["T"][..., 3:5].equals(ours["T"][..., 3:5])


def test_an_export_has_the_true_points(block, post, tmp_path):
    post("export", block.directory, "-o", tmp_path)
    reader = vtkXMLRectilinearGridReader()
    reader.SetFileName(str(tmp_path / "snapshots/000000.vtr"))
    reader.Update()
    grid = reader.GetOutput()
    points = np.array([grid.GetPoint(i) for i in range(grid.GetNumberOfPoints())])
    assert vtk_to_numpy(grid.GetPointData().GetArray("T")) == pytest.approx(points @ [1, 10, 1])


def test_a_written_frame_keeps_its_faces(can, heat):
    quench.write_arrays(heat.path / "in.h5", can.state()[["T"]])
    grid = "grid=" + grid_of(stretched(50), stretched(5, -1, 0.5), geometry="cylindrical")
    again = quench.load(heat.run(grid, "initial={file='in.h5'}", AT_ONCE).directory)
    totals = [float((s["T"] * quench.cell_volumes(s)).sum()) for s in (can.state(), again.state())]
    assert totals[1] == pytest.approx(totals[0], rel=1e-12)


def test_a_map_shows_each_cell_in_its_place(can):
    frame = can.snapshots[0]
    chequers = frame.assign(T=frame["T"].copy(data=np.indices(frame["T"].shape).sum(axis=0) % 2.0))
    figure = draw_fields(can, chequers, ["T"], Style(cmap="gray"))
    cells = [(i, j) for i in range(10, 16) for j in range(9)]
    corners = [(X.faces[i] + 0.2 * X.widths[i], Y.faces[j] + 0.8 * Y.widths[j]) for i, j in cells]
    assert colours_at(figure, corners).tolist() == [(i + j) % 2 for i, j in cells]
    assert (figure.axes[0].get_xlabel(), figure.axes[0].get_aspect()) == ("x (radius)", 1)


def test_a_history_follows_a_line_onto_a_graded_grid(tmp_path):
    stages = f"stage=[{{duration=1}}, {{duration=1, grid={{x={X.text}}}}}]"
    deck = [
        "grid={points=[16], x=[0,2]}",
        "parameters.a=x > 0.25",
        "heat.conductivity=1e-9",
        stages,
    ]
    run = made(tmp_path, *deck, "output={fields=['a'], snapshot_every=0.5}")
    figure = draw_history(run, run.snapshots, ["a"], Style(cmap="gray"))
    places = [(0.23, 0.5), (0.27, 0.5), (1.5, 0.5), (0.23, 1.8), (0.27, 1.8), (1.5, 1.8)]
    assert colours_at(figure, places) == pytest.approx([0, 1, 1, 0, 1, 0.88], abs=0.01)


def test_surfaces_lie_in_their_true_places(block):
    volume = block.snapshots[0]["T"].compute()
    mesh = find_surface(volume, 1)
    assert mesh.corners @ [1, 10, 1] == pytest.approx(1, abs=1e-4)
    corners = _outside_of(volume.where(volume.x < 0.25)).corners.reshape(-1, 3)
    assert [*corners.min(axis=0), *corners.max(axis=0)] == pytest.approx([0, -1, 2, 0.25, 0.5, 5])


@pytest.mark.parametrize(
    ("height", "aspect", "labels"),
    [
        (0.06, 1, ("x", "y")),
        (0.002, 100, ("x", "y\nstretched 100\N{MULTIPLICATION SIGN}")),
        (30, 1 / 5, ("x\nstretched 5\N{MULTIPLICATION SIGN}", "y")),
    ],
)
def test_a_map_is_to_scale_or_says_that_it_is_not(tmp_path, height, aspect, labels):
    run = made(tmp_path, f"grid.y=[0, {height}]", AT_ONCE)
    axes = draw_fields(run, run.snapshots[0]).axes[0]
    assert (axes.get_aspect(), (axes.get_xlabel(), axes.get_ylabel())) == (aspect, labels)


def test_isotherms_lie_at_their_temperatures(can, post, tmp_path):
    axes = draw_fields(can, can.snapshots[0], style=Style(isotherms=[-2, 99])).axes[0]
    points = np.concatenate([p.vertices for lines in axes.collections for p in lines.get_paths()])
    assert points @ [1, 10] == pytest.approx(-2)
    assert [text.get_text() for text in axes.texts] == ["-2"]
    post("movie", can.directory, "--isotherms", "-o", tmp_path / "a.gif")
    assert Image.open(tmp_path / "a.gif").size[0] > 100
    assert "not a sum" in post("plot", can.directory, "--sum", "x", "--isotherms", status=2).err
    assert "a line" in post("plot", can.directory, "--view", "cut", "--isotherms", status=2).err


def test_the_energy_balance_adds_up_each_stage(tmp_path, post):
    run = made(tmp_path, AT_ONCE, "output.integrals={flow_mine='1'}")
    (run.directory / "diagnostics.csv").write_text(
        "stage,step,t,flow_x_min,flow_lid,source_power,stored_heat,residual,flow_mine\n"
        "1,0,0,0,0,5,0,1,7\n1,9,0,-1,-4,5,100,0,7\n"
        "2,0,0,,-4,5,100,,7\n2,5,1,,-2,5,102,,7\n2,9,3,,0,5,111,,7\n"
    )
    steady, warming = quench.energy_balance(run).values()
    powers = {"flow_x_min": -1, "flow_lid": -4, "source_power": 5, "total in": 0}
    assert steady.to_dict() == {"power": powers}
    assert warming["energy"].tolist() == [-5, 15, 10, 11, -1]
    post("report", run.directory)
    page = re.sub("<[^>]*>", " ", (run.directory / "report.html").read_text())
    assert re.search(r"remainder +-1 \(6.7% of the largest\)", page)


def test_a_run_without_the_new_columns_lists_its_flows(tmp_path, post):
    run = made(tmp_path, AT_ONCE)
    (run.directory / "diagnostics.csv").write_text("stage,step,t,flow_x_min\n1,0,0,2\n1,1,3,4\n")
    assert quench.energy_balance(run)[1]["energy"].to_dict() == {"flow_x_min": 9, "total in": 9}
    post("report", run.directory)
    assert "only its flows are listed" in (run.directory / "report.html").read_text()


@pytest.mark.parametrize("about", [{"spacing": 1}, {"faces": np.array([0, 1, 2, 4])}])
def test_interpolated_points_have_no_cells(about):
    field = xr.DataArray([1, 2, 3], {"x": ("x", [0.5, 1.5, 2.5], about)}, "x")
    assert quench.cell_widths(field[[0, 1]], "x").values.tolist() == [1, 1]
    with pytest.raises(quench.QuenchError, match="no longer those of the run's cells"):
        quench.cell_volumes(field.assign_coords(x=("x", [0.5, 0.75, 1.5], about)))
