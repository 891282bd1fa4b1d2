"""Slices and line-of-sight integrals."""

import h5py
import numpy as np
import pytest

from harness import difference, errors, final, settings
from restarts import CUBE, PART, Job, assert_identical

# More layers than one launch adds, and no multiple of that.
BOX = ["grid={points=[40,36,20], x=[-8,8], y=[-7,7.5], z=[-6,6]}", "parameters.r2=x^2+y^2+z^2"]
BLOCK = ["grid.z=[0,0.8]", *PART, "grid.points=[20,17,18]", "stage=[{duration=0.004, dt=0.001}]"]
SUMS = "{sx={sum='x'}, sy={sum='Y'}, sz={sum='z'}, sxy={sum=['x','y']}, syz={sum=['z','y']}}"


def test_views_of_a_moving_ground_state_are_exact(work, device):
    """A coherent state keeps its shape, and its centre follows cos t."""
    run = work.run(
        *BOX,
        "grid.points=[64,60,48]",
        "gpe={potential='r2/2'}",
        "initial.psi=exp(-((x - 1)^2 + y^2 + z^2)/2)",
        "stage=[{duration=0.2, dt=0.01}]",
        "output.fields=[]",
        "output.views={cut={y=0.4, every=0.05}, column={sum='z'}, line={sum=['y','z']}}",
        device=device,
    )
    assert not (run.directory / "snapshots").exists()
    assert [frame.time for frame in run.view("cut")] == pytest.approx([0, 0.05, 0.1, 0.15, 0.2])
    cut, column, line = (run.view(name)[-1] for name in ("cut", "column", "line"))
    along = np.exp(-((cut["x"] - np.cos(0.2)) ** 2))
    assert difference(line["density"], along / np.pi**0.5) < 1e-5
    across = np.exp(-(column["y"][:, None] ** 2))
    assert difference(column["density"], along * across / np.pi) < 1e-5
    across = np.exp(-0.16 - cut["z"][:, None] ** 2)
    assert difference(cut["density"], along * across / np.pi**1.5) < 1e-3
    with h5py.File(cut.path) as slice_file, h5py.File(column.path) as sum_file:
        assert (set(slice_file), slice_file.attrs["y"]) == ({"x", "z", "density", "phase"}, 0.4)
        assert (set(sum_file), sum_file.attrs["view"]) == ({"x", "y", "density"}, "sum over z")


@pytest.mark.parametrize("ranks", [1, 3, 4])
@pytest.mark.parametrize("problem", ["work", "heat"])
def test_sums_are_those_of_the_snapshots(request, problem, ranks, device):
    name = "psi" if problem == "work" else "T"
    run = request.getfixturevalue(problem).run(
        *(BOX if problem == "work" else BLOCK),
        f"output={{fields=['{name}'], snapshot_every=0.03, views={SUMS}}}",
        device=device,
        ranks=ranks,
        options=["--chunk-size", "2000"],
    )
    part = run.state(1)["solid"] if problem == "heat" else 1
    for view in ("sx", "sy", "sz", "sxy", "syz"):
        for frame, snapshot in zip(run.view(view), run.snapshots, strict=True):
            axes = tuple("zyx".index(axis) for axis in view[1:])
            cell = np.prod([np.diff(snapshot[axis]).mean() for axis in view[1:]])
            assert difference(frame[name], (snapshot[name] * part).sum(axis=axes) * cell) < 1e-13


SLICED = {
    "periodic": ("work", BOX, "phase + density*z", {"x": 0.3}),
    "seam": ("work", [*BOX, "initial.psi=2 + exp(i*pi*z/6)"], "re(psi)", {"z": 5.9}),
    "wall": ("work", [*BOX, "boundary.z=wall", "initial.psi=cos(pi*z/12)"], "density", {"z": -5.8}),
    "line": ("work", BOX, "density + uniform()", {"y": 0.1, "z": -0.2}),
    "held face": ("heat", BLOCK, "T", {"x": 0}),
    "part": ("heat", BLOCK, "T_peak*y + T", {"y": 0.93}),
    "between ranks": ("heat", BLOCK, "T", {"z": 0.4, "y": 0.52}),
}


@pytest.mark.parametrize("case", SLICED)
@pytest.mark.long
def test_a_slice_holds_what_probes_find(request, case, device):
    problem, deck, formula, cut = SLICED[case]
    work = request.getfixturevalue(problem)
    deck = [*deck, f"parameters.{'g0' if problem == 'work' else 'a'}={formula}"]
    name = deck[-1].split("=")[0].split(".")[1]
    deck += ["gpe.g=5"] if problem == "work" else []
    view = [f"output.views.v.{axis}={place}" for axis, place in cut.items()]
    frame = work.run(*deck, *view, f"output.views.v.fields={name}", device=device, ranks=4).view(
        "v"
    )[-1]

    kept = [axis for axis in "zyx" if axis not in cut]
    random = np.random.default_rng(5)
    # A probe must lie in the part.
    allowed = frame["solid"] > 0 if problem == "heat" else np.ones(frame[name].shape, bool)
    if problem == "heat":
        at = dict(
            zip(kept, np.meshgrid(*(frame[axis] for axis in kept), indexing="ij"), strict=True)
        )
        at |= cut
        allowed &= (at["x"] - 0.4) ** 2 + (at["y"] - 0.5) ** 2 < 0.3
    places = [tuple(place) for place in random.choice(np.argwhere(allowed), 12)]
    probes = []
    for number, place in enumerate(places):
        at = cut | {axis: float(frame[axis][i]) for axis, i in zip(kept, place, strict=True)}
        probes.append(f"output.probes.p{number}={{at={[at[axis] for axis in 'xyz']}, of='{name}'}}")
    table = work.run(*deck, *probes).diagnostics
    found = [table[f"p{number}"][-1] for number in range(len(places))]
    assert [frame[name][place] for place in places] == pytest.approx(found, rel=1e-6, abs=1e-9)


def test_views_leave_the_trajectory_alone(work, device):
    views = "output.views={a={z=0, every=0.01}, b={sum='x', every=0.03}}"
    plain, viewed = (work.run(*CUBE, *more, device=device, ranks=2) for more in ([], [views]))
    assert np.array_equal(plain.state(1)["psi"], viewed.state(1)["psi"])
    assert [frame.time for frame in viewed.view("b")] == pytest.approx([0, 0.03, 0.06, 0.09, 0.1])


def test_free_steps_land_on_a_views_times(heat):
    run = heat.run("output.views={a={y=0.5, every=0.02}}", "output.precision=single")
    assert [frame.time for frame in run.view("a")] == pytest.approx([0, 0.02, 0.04, 0.05])
    assert run.view("a")[0]["T"].dtype == np.float32


def test_a_view_follows_the_rules_of_snapshots_and_a_stages_parameters(heat):
    stages = "stage=[{duration=0.01}, {duration=0.01, set={a=0.25}}, {kind='steady_state'}]"
    run = heat.run(stages, "boundary.y={temperature='y'}", "output.views={v={y='a'}}")
    assert [frame.time for frame in run.view("v")] == [frame.time for frame in run.snapshots]
    assert run.view("v")[1]["T"] == pytest.approx(1)
    assert run.view("v")[2]["T"] == pytest.approx(0.25, abs=1e-6)


@pytest.mark.parametrize("problem", ["work", "heat"])
@pytest.mark.long
def test_resumed_views_are_identical(request, problem, device):
    work = request.getfixturevalue(problem)
    solve = (
        "{kind='ground_state', tolerance=1e-3}" if problem == "work" else "{kind='steady_state'}"
    )
    deck = [*(CUBE if problem == "work" else BLOCK), "output.diagnostics_every=1"]
    deck += [f"stage=[{solve}, {{duration=0.009, dt=0.001}}]"]
    deck += ["output.views={a={y=0.3, every=0.002}, b={sum='z', every=0.001}, c={sum='x'}}"]
    unbroken = Job(work, *deck, device=device, name="unbroken").finish(ranks=2)
    job = Job(work, *deck, device=device)
    job.stop_after(unbroken.summary["stages"][0]["steps"], ranks=2)
    job.stop_after(3, ranks=2)
    job.stop_after(2, ranks=2)
    job.checkpoints()[-1].unlink()  # so that frames lie beyond the checkpoint
    assert_identical(job.finish(ranks=2), unbroken)


def test_a_resumed_deck_may_add_and_drop_views(work):
    job = Job(work, "output.snapshot_every=0.01")
    job.stop_after(2, changes=["output.views={old={y=0}}"])
    job.stop_after(2, changes=["output.views={old={y=0}, lost={y=1}}"])
    job.checkpoints()[-1].unlink()
    run = job.finish(changes=["output.views={new={x=0}}"])
    assert [len(run.view(name)) for name in ("old", "lost", "new")] == [3, 0, 8]
    assert sorted(path.name for path in run.directory.glob("views/*.*")) == ["new.xmf", "old.xmf"]


def test_a_solve_that_becomes_the_last_stage_gets_its_frame(heat):
    deck = ["boundary.y={temperature='y'}", "output.views={v={y=0.25}}"]
    steps = heat.run(*deck, "stage=[{kind='steady_state'}]").summary["stages"][0]["steps"]
    job = Job(heat, *deck)
    job.stop_after(steps, changes=["stage=[{kind='steady_state'}, {duration=1}]"])
    (frame,) = job.finish(changes=["stage=[{kind='steady_state'}]"]).view("v")
    assert frame["T"] == pytest.approx(0.25, abs=1e-6)


def test_no_frame_shows_a_broken_state(work):
    deck = [
        "gpe.potential=sqrt(0.045 - t)",
        "output={diagnostics_every=1, views={v={y=0, every=0.01}}}",
    ]
    result = work.call(work.deck, *settings(*deck), "--output", "out", "--device", "cpu")
    assert result.returncode == 3
    frames = sorted(work.path.glob("out/views/v/*"))
    assert len(frames) == 5
    for path in frames:
        with h5py.File(path) as file:
            assert np.isfinite(file["density"]).all()


def test_overwriting_takes_old_views_and_reports_but_not_the_users_files(work):
    directory = work.run("output.views={a={y=0}, b={x=0}}").directory
    (directory / "views/a/notes.txt").write_text("mine")
    (directory / "report.html").write_text("<!DOCTYPE html><!-- quench-post report, format 1 -->")
    assert work.call(work.deck, "--output", directory, "--overwrite").returncode == 0
    assert sorted(path.name for path in directory.glob("views/**/*")) == ["a", "notes.txt"]
    assert not (directory / "report.html").exists()
    (directory / "report.html").write_text("mine")
    assert work.call(work.deck, "--output", directory, "--overwrite").returncode == 0
    assert (directory / "report.html").exists()


@pytest.mark.parametrize(
    ("view", "cause"),
    [
        ("v={z=0}", "no such axis"),
        ("v={sum='z'}", "no such axis"),
        ("v={sum='w'}", "views.v.sum"),
        ("v={y=9}", "outside the box"),
        ("v={y='t'}", "views.v.y"),
        ("v={x=0, y=0}", "output.probes"),
        ("v={sum=['x','y']}", "output.integrals"),
        ("v={x=0, sum='y'}", "not both"),
        ("v={every=1}", "expected a slice"),
        ("v={y=0, evry=1}", "every"),
        ("v={y=0, every=0}", "views.v.every"),
        ("v={y=0, fields=[]}", "at least one field"),
        ("v={y=0, fields=['dens']}", "neither a field"),
        ("v={y=0, fields=['pole']}", "taken at y = 0"),
        ("v={y=0, fields=['symbol']}", "no values at the grid's points"),
        ("'../v'={y=0}", "a name is made of"),
        ("v" * 200 + "={y=0}", "at most 128"),
        ("v=3", "views.v"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_view_is_refused_before_any_work(work, view, cause):
    deck = work.deck.read_text().replace("g0 = 20", "g0 = 20\npole = '1/y'\nsymbol = 'k2'")
    work.deck.write_text(f"{deck}\n[output.views]\n{view}\n")
    result = work.call(work.deck)
    (message,) = errors(result)
    assert (result.returncode, cause in message, "deck.toml:" in message) == (2, True, True), (
        message
    )
    assert not (work.path / "deck.out").exists()


@pytest.mark.parametrize("cut", ["x", "y"])
def test_a_slice_that_is_read_as_an_array_keeps_its_axes(work, cut):
    cube = "[grid]\npoints=[8,8,8]\nx=[0,1]\ny=[0,2]\nz=[0,3]"
    work.deck.write_text(f"[parameters]\na=0\n{cube}\n[equations]\nu=0\n[[stage]]\nduration=0")
    frame = work.run("initial.u=z", f"output.views={{v={{{cut}=0.5}}}}").view("v")[0]
    array = f"parameters.a={{file='{frame.path}', dataset='u'}}"
    assert final(work.run(array, "output.maxima={error='abs(a - z)'}"))["error"] < 1e-14
    # On a plane, the slice's z becomes y.
    plane = "grid={points=[4,8], x=[0,1], y=[0,3]}"
    assert final(work.run(array, plane, "output.maxima={error='abs(a - y)'}"))["error"] < 1e-14
