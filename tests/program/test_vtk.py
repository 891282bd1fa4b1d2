"""format = "vtk", read back by the VTK library."""

import subprocess
import xml.etree.ElementTree as ET

import numpy as np
import pytest

from harness import PROGRAM, errors, settings
from ramps import TIMES, TITLE, set_up_ramp
from restarts import Job, assert_identical

readers = pytest.importorskip("vtkmodules.vtkIOXML")
arrays = pytest.importorskip("vtkmodules.util.numpy_support")


def read_series(index):
    """The time, the coordinates and the fields of each frame."""
    for entry in ET.parse(index).iterfind("Collection/DataSet"):
        reader = readers.vtkXMLPImageDataReader()
        reader.SetFileName(str(index.parent / entry.get("file")))
        reader.Update()
        image = reader.GetOutput()
        frame = {"t": float(entry.get("timestep"))}
        layout = zip(
            "xyz", image.GetDimensions(), image.GetOrigin(), image.GetSpacing(), strict=True
        )
        frame |= {axis: first + step * np.arange(count) for axis, count, first, step in layout}
        data = image.GetPointData()
        for array in map(data.GetArray, range(data.GetNumberOfArrays())):
            frame[array.GetName()] = arrays.vtk_to_numpy(array).ravel().copy()
        yield frame


def assert_same(index, stored, names):
    for frame, twin in zip(read_series(index), stored, strict=True):
        assert frame["t"] == twin.time
        assert frame["x"] == pytest.approx(twin["x"], rel=1e-14)
        for name in names:
            assert frame[name].tobytes() == twin[name].tobytes(), name


@pytest.mark.usefixtures("needs_vtk")
@pytest.mark.parametrize(
    ("problem", "dimensions", "ranks", "more"),
    [
        ("work", 1, 1, []),
        ("work", 2, 3, ["output.precision=single"]),
        ("work", 3, 3, ["output.views={v={y=0}}"]),
        ("work", 3, 4, ["output.stride=4"]),  # which leaves a rank no point
        ("work", 3, 2, ["output.stride=20"]),
        ("heat", 1, 3, []),
        ("heat", 2, 4, ["output.stride=2"]),
        ("heat", 3, 8, []),  # whose pieces meet in a corner
    ],
)
def test_pieces_hold_the_bits_of_the_hdf5_snapshots(request, problem, dimensions, ranks, more):
    names = ["ramp", "psi" if problem == "work" else "T"]
    work = set_up_ramp(request.getfixturevalue(problem), dimensions)
    deck = [f"output.fields={names}", *more]
    run = work.run(*deck, ranks=ranks, options=["--chunk-size", "512"])
    assert_same(run.directory / "snapshots.pvd", run.snapshots, names)
    if run.view("v"):
        assert_same(run.directory / "views/v.pvd", run.view("v"), names)


@pytest.mark.usefixtures("needs_vtk")
def test_each_rank_writes_a_compressed_piece(heat):
    run = heat.run("grid.points=[200,300]", "initial.T=1", "output.format=VTK", ranks=3)
    pieces = sorted(run.directory.glob("snapshots/000000_*.vti"))
    assert len(pieces) == 3
    assert sum(piece.stat().st_size for piece in pieces) < 200 * 300
    assert not [*run.snapshots, *run.directory.glob("*.xmf")]
    assert "snapshots.pvd in ParaView" in (run.directory / "log.txt").read_text()


@pytest.mark.usefixtures("needs_vtk")
def test_a_resumed_series_is_identical(work):
    set_up_ramp(work, 3)
    deck = ["output.fields=['psi']", "output.views={v={sum='y'}}"]
    job = Job(work, *deck)
    job.stop_after(2, ranks=2)
    job.stop_after(6, ranks=2)
    job.checkpoints()[-1].unlink()
    assert_identical(job.finish(ranks=2), Job(work, *deck, name="unbroken").finish(ranks=2))


@pytest.mark.usefixtures("needs_vtk")
def test_fewer_ranks_leave_no_piece_of_the_frames_that_they_replace(heat):
    set_up_ramp(heat, 2)
    deck = ["output.fields=['T']"]
    job = Job(heat, *deck)
    job.stop_after(4, ranks=3)
    job.finish(ranks=3)
    for name in "summary.json", "state_1.h5":  # as if killed
        (job.directory / name).unlink()
    job.finish(ranks=2)
    run = job.finish(changes=["stage=[{duration=0.1, dt=0.01}, {kind='steady_state'}]"])
    pieces = [len([*run.directory.glob(f"snapshots/{i:06}_*")]) for i in range(len(TIMES))]
    assert pieces == [3, 3, 2, 1]
    assert_same(run.directory / "snapshots.pvd", run.snapshots, ["T"])


@pytest.mark.usefixtures("needs_vtk")
def test_a_title_is_text_in_every_xml_file(heat):
    set_up_ramp(heat, 2)
    deck = ["output.views={v={y=0}}"]
    directory = heat.run(*deck).directory
    for name in ("snapshots", "views/v"):
        assert ET.parse(directory / f"{name}.pvd").getroot().get("title") == TITLE
        about = ET.parse(directory / f"{name}.xmf").iterfind("Domain/Information")
        assert {item.get("Name"): item.get("Value") for item in about} == {
            "format": "2",
            "title": TITLE,
        }
    directory = heat.run(*deck, r'title="a\u0001\uFFFE\nb"').directory
    assert ET.parse(directory / "snapshots.pvd").getroot().get("title") == "a   b"


@pytest.mark.usefixtures("needs_vtk")
def test_a_piece_that_cannot_be_written_ends_the_run_on_every_rank(work):
    deck = [
        "grid.points=[128,128]",
        "initial.psi=noise()",
        "output.fields=['psi']",
        "output.format=vtk",
        "output.states=false",
    ]
    job = Job(set_up_ramp(work, 2), *deck)
    job.stop_after(4, ranks=3)
    broken_disk = {"LD_PRELOAD": str(PROGRAM.parent / "tests/libfailing_writes.so")}
    result = work.call(*job.arguments(), ranks=3, env=broken_disk)
    (message,) = errors(result)
    assert (result.returncode, "000002_0.vti" in message) == (1, True), message
    assert [frame["t"] for frame in read_series(job.directory / "snapshots.pvd")] == TIMES[:2]
    assert not list(job.directory.rglob("*.part"))


def test_a_build_without_vtk_refuses_the_format_by_name(work):
    program = PROGRAM.parent / "tests/quench_without_vtk"

    def call(*words):
        return subprocess.run([program, *words], cwd=work.path, capture_output=True, text=True)

    result = call(work.deck, *settings("output.format=['hdf5', 'vtk']"))
    (message,) = errors(result)
    assert (result.returncode, 'cannot write "vtk"' in message) == (2, True)
    assert list(work.path.iterdir()) == [work.deck]
    assert "no VTK" in call("info").stdout
    assert call(work.deck).returncode == 0
