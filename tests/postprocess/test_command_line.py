"""quench-post, as users call it."""

import os
import sys
import time
import xml.etree.ElementTree as ET
from pathlib import Path
from unittest.mock import Mock

import h5py
import numpy as np
import pytest
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOXML import vtkXMLImageDataReader

import quench
from quench.compare import compare
from quench.files import with_progress
from ramps import TITLE
from restarts import Job


@pytest.mark.parametrize(
    ("words", "files"),
    [
        ([], ["fields_000002.png", "diagnostics.png"]),
        (["energy", "norm"], ["energy_norm.png"]),
        (["--time", "0.04", "phase", "--at", "Z = -1"], ["phase_z-1_000001.png"]),
        (["--sum", "x", "--sum", "y", "--history"], ["fields_sumx_sumy_history.png"]),
        (["--view", "axis", "--frame", "-3", "psi"], ["axis_psi_000000.png"]),
        (["density", "--state", "1", "--crop", "X = -2 : 2"], ["density_x-2to2_state_1.png"]),
        (["density", "--state", "1", "--range", "-1e-3", "1"], ["density_state_1.png"]),
    ],
)
def test_plot_names_what_it_writes(copy_of, post, words, files):
    run = copy_of("ball")
    printed = post("plot", run.directory, *words, "--dpi", 30).out.splitlines()
    assert [Path(line).name for line in printed] == files
    assert sorted(map(str, run.directory.glob("pictures/*"))) == sorted(printed)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["plot", "nowhere"], "nowhere does not exist"),
        (["report", "."], "no diagnostics.csv"),
        (["plot", "cloud/log.txt"], "is a file"),
        (["plot", "cloud", "densty"], "there are density, phase, psi, norm"),
        (["plot", "cloud", "density", "norm"], "separate"),
        (["plot", "cloud", "norm", "--frame", "0"], "--frame is only for fields"),
        (["plot", "cloud", "energy", "--start", "9"], "--start is only for fields"),
        (["plot", "cloud", "diagnostics", "--end", "0.1"], "--end is only for fields"),
        (["plot", "cloud", "--history", "--state", "1"], "leave out --state or --history"),
        (["plot", "cloud", "--state", "1", "--end", "1"], "leave out --state or --end"),
        (["report", "cloud", "-o", "cloud/diagnostics.csv"], "the run's own files"),
        (["report", "cloud", "-o", "cloud/views/../state_1.h5"], "the run's own files"),
        (["paraview", "cloud", "-o", "cloud/deck.toml"], "the run's own files"),
        (["report", "cloud", "-o", "."], "is a directory"),
        (["plot", "cloud", "--frame", "99"], "has 6 frames"),
        (["plot", "cloud", "--frame", "1"], "000001.h5"),
        (["plot", "cloud", "--state", "4"], "no state 4"),
        (["plot", "cloud", "--view", "top"], "no view 'top'"),
        (["plot", "cloud", "--at", "z=0"], "no axis z"),
        (["plot", "cloud", "--at", "y=50"], "outside the box"),
        (["plot", "cloud", "--at", "y"], "as in z=0"),
        (["plot", "cloud", "--crop", "y=2:1"], "as in x=-5:5"),
        (["plot", "cloud", "--crop", "y=50:60"], "fewer than two points"),
        (["plot", "cloud", "--crop", "y=0:2", "--crop", "y=1:3"], "--crop names an axis twice"),
        (["plot", "cloud", "--at", "y=0", "--at", "y=1"], "--at names an axis twice"),
        (["plot", "cloud", "--crop", "y=0:2", "--at", "y=-1"], "outside the crop"),
        (["plot", "cloud", "--crop", "z=0:1"], "no axis 'z'"),
        (["plot", "cloud", "--sum", "y", "phase"], "sum of a phase"),
        (["plot", "cloud", "--history"], "needs a line"),
        (["plot", "cloud", "--cmap", "nice"], "no colour map"),
        (["plot", "cloud", "-o", "a.doc"], ".png"),
        (["movie", "cloud", "T"], "no field 'T'"),
        (["movie", "cloud"], "000001.h5"),
        (["movie", "cloud", "-o", "a.avi"], ".gif or .mp4"),
        (["movie", "cloud", "-o", "a.mp4"], "needs ffmpeg"),
        (["movie", "cloud", "--fps", "0"], "--fps"),
        (["render", "cloud"], "3D"),
        (["export", "cloud", "T"], "no field 'T'"),
        (["export", "cloud", "-o", "cloud"], "choose another"),
        (["compare", "cloud", "nowhere"], "nowhere does not exist"),
        (["vortices", "cloud"], "output.vortices = true"),
        (["vortices", "cloud", "--reach", "0"], "above 0"),
        (["momentum", "cloud", "-o", "cloud/diagnostics.csv"], "the run's own files"),
        (["spectrum", "cloud", "-o", "cloud/log.txt"], "name a directory"),
        (["paraview", "cloud"], "not on the PATH"),
        (["paint", "cloud"], "--help"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_a_bad_request_gets_one_line_and_writes_nothing(copy_of, post, monkeypatch, words, cause):
    run = copy_of("cloud")
    torn = run.snapshots.paths[1]
    torn.write_bytes(torn.read_bytes()[:3000])
    monkeypatch.chdir(run.directory.parent)
    monkeypatch.setenv("PATH", "")
    before = sorted(Path().rglob("*"))
    printed = post(*words, status=2)
    (line,) = printed.err.splitlines()
    assert (line.startswith("error: "), cause in line, printed.out) == (True, True, ""), line
    assert sorted(Path().rglob("*")) == before


@pytest.mark.parametrize("keep", [0, 0.5], ids=["missing", "torn"])
def test_a_bad_vtk_piece_gets_one_line(needs_vtk, copy_of, post, keep):
    run = copy_of("ball_in_vtk")
    (run.directory / "snapshots/000002.h5").unlink()
    piece = run.directory / "snapshots/000002_1.vti"
    data = piece.read_bytes()
    piece.unlink()
    if keep:
        piece.write_bytes(data[: int(keep * len(data))])
    (line,) = post("plot", run.directory, "density", status=2).err.splitlines()
    assert "000002.pvti: one of its pieces" in line


def test_export_keeps_the_values_the_times_and_the_title(copy_of, post):
    run = copy_of("cloud")
    index = Path(post("export", run.directory, "psi", "density").out.strip())
    root = ET.parse(index).getroot()
    assert root.get("title") == TITLE
    for entry, frame in zip(root.iter("DataSet"), run.snapshots, strict=True):
        reader = vtkXMLImageDataReader()
        reader.SetFileName(str(index.parent / entry.get("file")))
        reader.Update()
        image = reader.GetOutput()
        assert float(entry.get("timestep")) == frame.t
        assert image.GetBounds() == pytest.approx(
            [*frame.x.values[[0, -1]], *frame.y.values[[0, -1]], 0, 0]
        )
        for name in ("psi", "density"):
            assert (
                vtk_to_numpy(image.GetPointData().GetArray(name)).tobytes()
                == frame[name].values.tobytes()
            )


def test_no_command_overwrites_another_runs_files(runs, copy_of, post, tmp_path):
    other = copy_of("rod").directory
    (link := tmp_path / "link").symlink_to(other / "snapshots")
    before = {path: path.is_file() and path.read_bytes() for path in other.rglob("*")}
    for command, output in (
        ("export", other),
        ("momentum", other / "diagnostics.csv"),
        ("report", link / "000000.h5"),
    ):
        assert "own files" in post(command, runs("cloud").directory, "-o", output, status=2).err
    assert {path: path.is_file() and path.read_bytes() for path in other.rglob("*")} == before


def test_running_out_of_memory_says_so(post, monkeypatch):
    monkeypatch.setattr("quench.cli.load", Mock(side_effect=MemoryError))
    assert post("report", ".", status=1).err == "error: out of memory\n"


def test_compare_finds_a_change_and_its_time(runs, copy_of, post):
    run, changed = runs("rod"), copy_of("rod")
    post("compare", run.directory, changed.directory, "--tolerance", 0)
    with h5py.File(changed.snapshots.paths[3], "r+") as file:
        file["T"][7] += 1e-3
    table = compare(run, changed).table()
    (found,) = table[table["largest"] > 0].to_numpy().tolist()
    assert found[:2] == ["snapshots", "T"]
    assert found[2:] == pytest.approx([1e-3, 1e-3, 0.03, 6], rel=1e-3)
    printed = post("compare", run.directory, changed.directory, "--tolerance", 1e-4, status=1)
    assert "T in snapshots differs" in printed.out
    with h5py.File(changed.snapshots.paths[3], "r+") as file:
        file["T"][7] = np.nan
    post("compare", run.directory, changed.directory, "--tolerance", 1e9, status=1)


def test_compare_shows_the_order_of_a_method(work):
    coarse, fine, finest = (
        quench.load(work.run(f"stage.1.dt={dt}").directory) for dt in (0.01, 0.005, 0.0025)
    )
    errors = [
        compare(*pair).of("state_1", "psi").largest for pair in ((coarse, fine), (fine, finest))
    ]
    assert errors[0] / errors[1] == pytest.approx(4, rel=0.1)


def test_compare_says_what_it_leaves_out(runs, work, post):
    printed = post("compare", runs("cloud").directory, work.run().directory).out
    assert "Not compared: snapshots: the grids differ" in printed
    assert "energy" in printed
    assert (
        "nothing in common"
        in post("compare", runs("cloud").directory, runs("rod").directory, status=2).err
    )


def test_a_tolerance_passes_other_rank_counts_but_not_half_a_run(work, post):
    deck = ["gpe={potential='r2/2', g=20}", "grid.y=[-6,6]", "initial.psi=exp(-r2/2)"]
    one, two = (work.run(*deck, ranks=ranks).directory for ranks in (1, 2))
    post("compare", one, two, "--tolerance", 1e-12)
    job = Job(work, *deck)
    job.stop_after(5)
    assert "goes further" in post("compare", one, job.directory, "--tolerance", 1, status=1).out


def test_only_long_work_shows_progress(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert list(with_progress([1, 2], "Counting")) == [1, 2]
    assert not capsys.readouterr().err
    for _ in with_progress([1, 2], "Waiting"):
        time.sleep(0.6)
    assert "Waiting" in capsys.readouterr().err


def test_a_pipe_is_not_replaced_by_a_file(runs, post, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    assert "not a regular file" in post("report", runs("rod").directory, "-o", pipe, status=2).err
    assert pipe.is_fifo()
