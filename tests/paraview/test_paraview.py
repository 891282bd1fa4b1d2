"""ParaView's own readers, and the script that opens a run. `make test-fetched` brings ParaView."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from graded import X, Y, Z, grid_of, stretched
from harness import PROGRAM, ROOT
from quench.cli import main
from ramps import TIMES, centres, set_up_ramp
from restarts import Job

MODULES = PROGRAM.parent / "paraview/usr/lib/python3/dist-packages"
READER = Path(__file__).with_name("read_with_paraview.py")


def read(*indices):
    result = subprocess.run(
        ["/usr/bin/python3", READER, *indices],
        env=os.environ | {"PYTHONPATH": str(MODULES)},
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)


def assert_ramp(frames, places, label):
    assert [frame["time"] for frame in frames] == pytest.approx(TIMES, rel=1e-14), label
    z, y, x = (grid.ravel() for grid in np.meshgrid(*places[::-1], indexing="ij"))
    for frame in frames:
        assert np.array(frame["points"]) == pytest.approx(np.c_[x, y, z], abs=1e-12), label
        assert frame["ramp"] == pytest.approx(x + 10 * y + 100 * z, rel=1e-13), label
        assert frame["clock"] == pytest.approx(np.full(len(x), frame["time"])), label


@pytest.mark.parametrize("dimensions", [1, 2, 3])
@pytest.mark.parametrize("problem", ["work", "heat"])
def test_paraview_reads_every_point_at_the_true_times(request, problem, dimensions):
    job = Job(set_up_ramp(request.getfixturevalue(problem), dimensions))
    job.stop_after(5, ranks=3)
    directory = job.finish(ranks=3).directory
    assert main(["export", str(directory)]) == 0
    found = read(
        *(directory / name for name in ("snapshots.xmf", "snapshots.pvd", "export/snapshots.pvd"))
    )
    assert len(found) == 5
    for label, frames in found.items():
        assert_ramp(frames, centres(dimensions), label)


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_paraview_reads_each_layer_of_an_ensemble(heat, dimensions):
    deck = set_up_ramp(heat, dimensions).deck
    deck.write_text(deck.read_text().replace('ramp = "', 'lift = 0, ramp = "lift + '))
    directory = heat.run("ensemble.scan.lift=[7, 0, 9]").directory
    for label, frames in read(directory / "snapshots.xmf", directory / "snapshots.pvd").items():
        assert_ramp(frames, centres(dimensions), label)


@pytest.mark.parametrize("points", [[19, 3], [14, 11]])
def test_paraview_follows_a_series_onto_a_new_grid(heat, points):
    set_up_ramp(heat, 2)
    run = heat.run(f"stage=[{{duration=0}}, {{duration=0.01, grid={{points={points}, x=[0,9]}}}}]")
    for label, frames in read(run.directory / "snapshots.xmf").items():
        assert [frame["time"] for frame in frames] == [f.time for f in run.snapshots], label
        for frame, snapshot in zip(frames, run.snapshots, strict=True):
            x, y, _ = np.transpose(frame["points"])
            assert frame["ramp"] == snapshot["ramp"].ravel().tolist(), label
            assert frame["ramp"] == pytest.approx(x + 10 * y), label


def test_paraview_puts_views_where_they_lie(heat):
    cuts = {"a": {"x": 2.25}, "b": {"y": -0.5}, "c": {"z": 4}, "d": {"x": 3, "z": 4.5}}
    views = [f"output.views.{n}.{axis}={at}" for n, cut in cuts.items() for axis, at in cut.items()]
    directory = set_up_ramp(heat, 3).run(*views, ranks=3).directory
    assert main(["export", str(directory)]) == 0
    indices = [*directory.glob("views/*.*"), *directory.glob("export/views/*.pvd")]
    assert len(indices) == 3 * len(cuts)
    for label, frames in read(*indices).items():
        cut = cuts[Path(label.split(" by ")[0]).stem]
        places = [
            [cut[a]] if a in cut else along for a, along in zip("xyz", centres(3), strict=True)
        ]
        assert_ramp(frames, places, label)


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_paraview_puts_graded_points_where_they_lie(heat, dimensions):
    axes = [X, Y, Z][:dimensions]
    views = ["output.views.v.y=0.25"] if dimensions > 1 else []
    directory = (
        set_up_ramp(heat, dimensions).run("grid=" + grid_of(*axes), *views, ranks=3).directory
    )
    assert main(["export", str(directory)]) == 0
    indices = [*directory.rglob("*.xmf"), *directory.rglob("*.pvd")]
    assert len(indices) == 3 * (1 + len(views))
    for label, frames in read(*indices).items():
        places = [axis.centres for axis in axes] + [[0]] * (3 - dimensions)
        if "views/v." in label:
            places[1] = [0.25]
        assert_ramp(frames, places, label)


def test_paraview_follows_a_plain_axis_that_becomes_graded(heat):
    stages = f"stage=[{{duration=0}}, {{duration=0.01, grid={{x={stretched(14).text}}}}}]"
    directory = set_up_ramp(heat, 2).run(stages).directory
    assert main(["export", str(directory)]) == 0
    for label, frames in read(*directory.rglob("*.xmf"), *directory.rglob("*.pvd")).items():
        for frame in frames:
            assert frame["ramp"] == pytest.approx(np.dot(frame["points"], [1, 10, 0])), label
        assert frames[0]["points"] != frames[-1]["points"], label


FIRST_VIEWS = {
    "cylinder": ("heat", ["grid=" + grid_of(X, Y, geometry="cylindrical"), "stage.1.duration=0"]),
    "graded": ("heat", ["grid=" + grid_of(X, Y, Z), "stage.1.duration=0", "output.format=vtk"]),
    "line": ("heat", ["grid={points=[30], x=[0, 1]}", "output.format=vtk"]),
    "map": ("work", []),
    "cloud": ("work", ["grid.z=[-4,4]", "grid.points=[20,18,16]", "parameters.r2=x^2+y^2+z^2"]),
    "part": (
        "heat",
        [
            "grid.z=[0,1]",
            "grid.points=[9,8,7]",
            "parameters.part=x + y < 1.3",
            "heat.solid=part",
            "output.fields=['T','part']",
        ],
    ),
    "view": (
        "heat",
        ["grid.z=[0,1]", "grid.points=[9,8,7]", "output={fields=[], views={a={y=0}}}"],
    ),
}


@pytest.mark.parametrize("kind", FIRST_VIEWS)
def test_the_script_shows_each_kind_of_run(request, kind, tmp_path):
    problem, settings = FIRST_VIEWS[kind]
    work = request.getfixturevalue(problem)
    work.deck.write_text(work.deck.read_text().replace("a = 1", "part = 1"))
    run = work.run(*settings)
    # Only ParaView may see its modules, which would hide the other VTK.
    wrapper = tmp_path / "pvbatch"
    wrapper.write_text(f"#!/bin/sh\nPYTHONPATH='{MODULES}' exec /usr/bin/pvbatch \"$@\"\n")
    wrapper.chmod(0o755)
    picture = tmp_path / "first.png"
    display = ["xvfb-run", "--auto-servernum", "--server-args=-noreset -screen 0 1280x1024x24"]
    result = subprocess.run(
        [*display, sys.executable, "-m", "quench", "paraview", run.directory, "-o", picture],
        env=os.environ
        | {"PYTHONPATH": f"{ROOT}/postprocess", "PATH": f"{tmp_path}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr) == (0, "")
    middle = np.asarray(Image.open(picture).convert("RGB"))[250:500, 350:650]
    differing = (middle != np.asarray(Image.open(picture).convert("RGB"))[-1, 0]).any(axis=2)
    assert differing.mean() > (0.003 if kind == "line" else 0.1)
