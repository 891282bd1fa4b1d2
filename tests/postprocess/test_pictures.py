"""What pictures show, and where."""

import json
import shutil
import subprocess
import xml.etree.ElementTree as ET

import numpy as np
import pytest
import xarray as xr
from made_runs import make_run, stage
from PIL import Image, ImageSequence

import quench
from quench.pictures.colours import CYCLIC
from quench.pictures.cuts import Cut, cropped
from quench.pictures.diagnostics import draw_conservation, draw_diagnostics
from quench.pictures.fields import Style, draw_fields
from quench.pictures.history import draw_history
from quench.pictures.surfaces import _surface_within, find_surface
from restarts import Job


def colour_at(figure, axes, place):
    figure.canvas.draw()
    pixels = np.asarray(figure.canvas.buffer_rgba())
    column, row = axes.transData.transform(place)
    return pixels[len(pixels) - 1 - int(row), int(column), :3] / 255


def test_a_map_shows_a_spot_where_it_is(heat):
    spot = "initial.T=exp(-30*((x - 0.8)^2 + (y - 0.3)^2))"
    run = quench.load(heat.run("grid.points=[40,30]", spot, "stage.1.duration=0").directory)
    figure = draw_fields(run, run.snapshots[0], style=Style(cmap="gray"))
    axes, bar = figure.axes
    assert (axes.get_xlabel(), axes.get_ylabel(), bar.get_ylabel()) == ("x", "y", "T")
    assert (*axes.get_xlim(), *axes.get_ylim()) == pytest.approx((0, 1, 0, 1))
    assert colour_at(figure, axes, (0.8, 0.3)).min() > 0.95
    assert colour_at(figure, axes, (0.3, 0.8)).max() < 0.05


@pytest.mark.parametrize("name", ["phase", "psi"])
def test_a_phase_is_cyclic_and_dark_without_density(work, name):
    deck = ["grid.points=[120,100]", "initial.psi=(x + i*y)*exp(-r2/2)", "stage.1.duration=0"]
    run = quench.load(work.run(*deck).directory)
    figure = draw_fields(run, run.snapshots[0], [name])
    for angle in (0, 2, -1, 3.1, -3.1):
        shown = colour_at(figure, figure.axes[0], (np.cos(angle), np.sin(angle)))
        assert shown == pytest.approx(CYCLIC(angle / (2 * np.pi) + 0.5)[:3], abs=0.05)
    assert CYCLIC(0.0) == pytest.approx(CYCLIC(1.0))
    assert colour_at(figure, figure.axes[0], (5, 4)).max() < 0.01


def test_a_volume_gets_three_slices_and_a_part_its_shape(runs):
    run = runs("part")
    figure = draw_fields(run, run.snapshots[0])
    panels = [(a.get_title()[0], a.get_xlabel(), a.get_ylabel()) for a in figure.axes[:3]]
    assert panels == [("z", "x", "y"), ("y", "x", "z"), ("x", "y", "z")]
    assert colour_at(figure, figure.axes[0], (0.9, 0.9)) == pytest.approx(0.88, abs=0.01)
    low, high = figure.axes[3].get_ylim()
    assert 5 < low < high == pytest.approx(run.diagnostics["T_max"].iloc[-1])


def test_a_sum_agrees_with_the_solvers(runs):
    run = runs("ball")
    summed = Cut(sums=("z",)).of(run.snapshots[-1].density)
    assert summed.values == pytest.approx(run.views["column"][-1].density.values, rel=1e-12)


def test_a_crop_sets_the_axes_and_the_colours(heat):
    run = quench.load(
        heat.run("grid.points=[40,30]", "initial.T=x", "stage.1.duration=0").directory
    )
    style = Style(crop={"x": (0.5, 0.75), "y": (-3, 0.2)}, cmap="gray")
    figure = draw_fields(run, run.snapshots[0], style=style)
    axes, bar = figure.axes
    assert (*axes.get_xlim(), *axes.get_ylim()) == pytest.approx((0.5, 0.75, 0, 0.2))
    assert bar.get_ylim() == pytest.approx((0.5125, 0.7375))
    assert colour_at(figure, axes, (0.5875, 0.1)) == pytest.approx(1 / 3, abs=0.01)


def test_a_crop_keeps_the_points_on_its_ends_and_a_title_has_no_rounding_error():
    x, y = np.arange(-3, 4) * 0.1 + 1e-17, 1000 + np.arange(8) / 8
    frame = xr.Dataset(coords={"x": x, "y": y, "t": 0}, attrs={"view": ""})
    assert cropped(frame, {"x": (-0.3, 0.3)}).sizes["x"] == 7
    assert Cut({"x": 0, "y": 1000.6}).describe(frame) == "x = 0, y = 1000.625"


def test_a_sum_skips_what_is_outside_the_part_but_not_what_is_unknown():
    values = xr.DataArray([[1, np.nan], [2, np.nan], [4, 8]], {"y": [0, 1, 2], "x": [0, 1]})
    mask = values.copy(data=[[1, 1], [1, 0], [0, 0]])
    np.testing.assert_array_equal(Cut(sums=("x",)).of(values, mask), [np.nan, 2, 0])


def test_a_series_stacks_a_part_of_a_field(runs):
    series = runs("own_line").snapshots
    assert np.array_equal(series["im(A)"], series["A"].values.imag)


def test_a_history_is_cropped(runs):
    run = runs("rod")
    style = Style(crop={"x": (0, 0.25)}, limits=(0, 1), cmap="gray")
    figure = draw_history(run, run.snapshots, style=style)
    assert figure.axes[0].get_xlim() == pytest.approx((0, 0.25))
    exact = np.exp(-(np.pi**2) * 0.04) * np.cos(np.pi * 0.1125)
    assert colour_at(figure, figure.axes[0], (0.1125, 0.04)) == pytest.approx(exact, abs=0.01)


def test_lines_and_histories_hold_the_values(runs):
    run = runs("rod")
    (line,) = draw_fields(run, run.snapshots[2]).axes[0].lines
    assert np.array_equal(line.get_xydata(), np.c_[run.snapshots[2].x, run.snapshots[2]["T"]])
    figure = draw_history(run, run.snapshots, style=Style(limits=(0, 1), cmap="gray"))
    for time in (0.01, 0.04):
        exact = np.exp(-(np.pi**2) * time) * np.cos(np.pi * 0.1125)
        assert colour_at(figure, figure.axes[0], (0.1125, time)) == pytest.approx(exact, abs=0.01)


def test_diagnostics_go_against_time_and_residuals_against_iterations(runs):
    run = runs("ball")
    table = run.diagnostics
    energy, residual = draw_diagnostics(run, ["energy", "residual"]).axes
    assert np.array_equal(energy.lines[0].get_xydata(), table[table.stage == 2][["t", "energy"]])
    assert (residual.get_xlabel(), residual.get_yscale()) == ("iteration", "log")
    norm = draw_conservation(run).axes[0]
    assert np.abs(norm.lines[0].get_ydata()).max() < 1e-13


def test_only_the_faces_count_as_power(heat):
    deck = ["boundary.x_min={flux=3}", "output.integrals={flow_stress=100}"]
    _, power = draw_conservation(quench.load(heat.run(*deck).directory)).axes
    assert power.lines[0].get_ydata() == pytest.approx(3)


def test_a_parameter_named_like_a_phase_is_no_angle(work):
    work.deck.write_text(work.deck.read_text().replace("g0 = 20", 'g0 = 20\nphase0 = "3*x"'))
    run = quench.load(work.run("output.fields=['phase0']").directory)
    _, bar = draw_fields(run, run.snapshots[-1]).axes
    assert bar.get_ylim()[1] == pytest.approx(3 * float(run.snapshots[-1].x[-1]))


def test_without_names_a_picture_has_as_many_panels_as_the_manual_says(tmp_path):
    table = "stage,step,t," + ",".join(f"c{n}" for n in range(40))
    table += "\n1,0,0," + ",".join(map(str, range(40))) + "\n"
    fields = {f"f{n:02}": np.ones(4) for n in range(13)}
    run = make_run(tmp_path, [stage([4], [1])], [(0, 1, fields)], diagnostics=table)
    assert [a.get_title() for a in draw_diagnostics(run).axes] == [f"c{n}" for n in range(1, 37)]
    assert [a.get_ylabel() for a in draw_fields(run, run.snapshots[0]).axes] == list(fields)[:12]


def test_a_control_character_in_the_title_leaves_an_svg_valid(copy_of, post, tmp_path):
    run = copy_of("rod")
    (run.directory / "deck.toml").write_text('title = "a\\u0001b"\n[heat]\n')
    post("plot", run.directory, "T", "-o", path := tmp_path / "a.svg")
    assert ET.parse(path).getroot().tag.endswith("svg")
    assert "a b, t = 0.05" in path.read_text()


def test_an_isosurface_lies_at_its_level_and_knows_its_shell():
    x, y, z = (
        xr.DataArray(at, {a: at})
        for a, at in zip(
            "xyz",
            (np.linspace(-2, 4, 61), np.linspace(0, 5, 41), np.linspace(-3, 2, 46)),
            strict=True,
        )
    )
    radius = np.sqrt((z + 0.5) ** 2 + (y - 2.5) ** 2 + (x - 1) ** 2)
    mesh = find_surface(abs(radius - 1.5), 0.5)
    found = np.linalg.norm(mesh.corners - [1, 2.5, -0.5], axis=2).mean(axis=1)
    assert found == pytest.approx(np.where(mesh.is_shell, 2, 1), abs=0.01)


@pytest.mark.parametrize("name", ["ball", "part"])
def test_render_needs_no_display(runs, post, name, tmp_path, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    post("render", runs(name).directory, "-o", tmp_path / "a.png")
    middle = np.asarray(Image.open(tmp_path / "a.png").convert("RGB"), float)[200:350, 200:350]
    assert (np.ptp(middle, axis=2) > 10).mean() > 0.3  # the axes are grey


def test_a_gif_has_every_frame_on_one_scale(runs, post, tmp_path):
    post("movie", runs("rod").directory, "--fps", 10, "-o", tmp_path / "a.gif")
    with Image.open(tmp_path / "a.gif") as movie:
        assert (movie.info["duration"], movie.info["loop"]) == (100, 0)
        frames = [np.asarray(f.convert("RGB"), int) for f in ImageSequence.Iterator(movie)]
    heights = np.array([np.ptp(np.nonzero(f[..., 2] - f[..., 0] > 80)[0]) for f in frames])
    assert heights / heights[0] == pytest.approx(np.exp(-(np.pi**2) * np.arange(6) / 100), abs=0.02)


@pytest.mark.skipif(not shutil.which("ffprobe"), reason="ffmpeg is not installed")
def test_an_mp4_has_every_frame(runs, post, tmp_path):
    path = tmp_path / "-a b:c.mp4"
    post("movie", runs("ball").directory, "--view", "mid", "density", "--dpi", 55, "-o", path)
    probe = ["ffprobe", "-loglevel", "error", "-show_streams", "-of", "json", path]
    (stream,) = json.loads(subprocess.check_output(probe))["streams"]
    assert (stream["nb_frames"], stream["pix_fmt"]) == ("3", "yuv420p")


def test_a_part_shows_before_its_stage_ends_and_on_its_own_face(heat):
    job = Job(
        heat,
        "grid={points=[12,10,8], x=[0,1], y=[0,1], z=[0,1]}",
        "heat.solid=x < 0.5 and z < 0.5",
        "output={states=false, stride=2, views={top={z=0.5}}}",
    )
    job.stop_after(1)
    run = quench.load(job.directory)
    for frame, cut in ((run.views["top"][0], None), (run.snapshots[0], Cut({"z": 0.2}))):
        figure = draw_fields(run, frame, style=Style(cut))
        assert np.ptp(colour_at(figure, figure.axes[0], (0.2, 0.5))) > 0.1
        assert colour_at(figure, figure.axes[0], (0.8, 0.5)) == pytest.approx(0.88, abs=0.01)


def test_a_level_ends_at_a_parts_surface(runs):
    run = runs("part")
    part = run.state()["T"].where(run.state().solid != 0)
    level = float(part.min() + part.max()) / 2
    corners = _surface_within(part, level, float(part.min())).corners.reshape(-1, 3)
    assert np.ptp(corners[:, 0]) < 0.25  # a closed one would run along the part to its far end


def test_an_axis_of_one_point_keeps_its_length(heat):
    deck = ["grid={points=[6,5,1], x=[0,1], y=[0,1], z=[0,1e-6]}", "output.views={v={sum='z'}}"]
    run = quench.load(heat.run(*deck).directory)
    summed = Cut(sums=("z",)).of(run.snapshots[-1]["T"])
    assert summed.values == pytest.approx(run.views["v"][-1]["T"].values, rel=1e-12)


def test_a_series_that_changed_on_resuming_is_drawn_in_parts(work, post):
    job = Job(work, "output.snapshot_every=0.02")
    job.stop_after(4, changes=["output.views={v={y=0}}", "output.stride=2"])
    directory = job.finish(changes=["output.views={v={x=0}}"]).directory
    assert "other axes" in post("movie", directory, "--view", "v", status=2).err
    post("plot", directory, "--view", "v", "--history", "--start", 0.06)
    run = quench.load(directory)
    figure = draw_history(run, run.snapshots, ["density"], Style(Cut({"y": 0})))
    assert (figure.axes[0].images[0].get_array()[..., 3] == 255).all()
