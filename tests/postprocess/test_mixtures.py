"""Runs with several components, SI units, and a grid that changes."""

import xml.etree.ElementTree as ET

import h5py
import numpy as np
import pandas as pd
import pytest
from made_runs import HBAR, make_run, mesh, stage
from vtkmodules.vtkIOXML import vtkXMLMultiBlockDataReader

import quench
from harness import difference
from quench.compare import compare
from quench.pictures.cuts import Cut
from quench.pictures.fields import FieldPicture, Style, default_fields
from quench.pictures.history import draw_history
from quench.pictures.surfaces import draw_surfaces


def test_frames_offer_each_component_and_the_total(runs):
    run = runs("flight")
    frame, state = run.snapshots[-1], run.state()
    assert (run.components, run.hbar / HBAR) == (2, pytest.approx(1))
    assert (run.stages[2].points, run.stages[2].periodic) == ((64, 60), (True, False))
    assert difference(frame.psi2.values, state.psi2.values) < 1e-14
    norm = float(state.density.sum()) * run.stages[2].spacing.prod()
    assert norm == pytest.approx(run.diagnostics["norm"].iloc[-1])
    assert (
        default_fields(run, frame)
        == default_fields(run, state)
        == ["density1", "density2", "phase1", "phase2"]
    )


def test_some_of_the_components_make_no_total(tmp_path):
    fields = {"density1": np.ones(4), "density2": np.ones(4)}
    run = make_run(tmp_path, [stage([4], [1], mass=[1, 1, 1])], [(0, 1, fields)])
    assert list(run.snapshots[0]) == ["density1", "density2"]


def test_a_series_stacks_stage_by_stage(runs):
    snapshots = runs("flight").snapshots
    assert [snapshots.of_stage(n)["density"].shape for n in (1, 2)] == [(2, 40, 48), (2, 60, 64)]
    with pytest.raises(quench.QuenchError, match="of_stage"):
        snapshots["density"]


@pytest.mark.parametrize("rescale", [False, True])
def test_a_movie_covers_every_box_or_follows_each(runs, rescale):
    run = runs("flight")
    picture = FieldPicture(run, run.snapshots[0], ["density2"], Style(rescale=rescale))
    picture.fit(run.snapshots)
    axes, bar = picture.lay_out().axes
    for frame, half in ((run.snapshots[-1], 16), (run.snapshots[0], 8)):
        picture.show(frame)
        assert axes.images[0].get_extent()[1] == pytest.approx(half)
        assert axes.get_xlim()[1] == pytest.approx(half if rescale else 16)
        peak = (frame if rescale else run.snapshots[0]).density2.max()
        assert bar.get_ylim() == pytest.approx((0, float(peak) / 1e12))


def test_a_history_is_blank_beyond_each_box(runs):
    run = runs("flight")
    figure = draw_history(run, run.snapshots, ["density2"], Style(Cut({"y": 0})))
    is_drawn = figure.axes[0].images[0].get_array()[..., 3] > 0
    assert is_drawn[[0, -1]].mean(axis=1).tolist() == pytest.approx([0.5, 1], abs=0.03)


def test_a_cut_is_blank_while_the_box_lacks_its_place(runs):
    run, style = runs("flight"), Style(Cut({"y": 10e-6}))
    history = draw_history(run, run.snapshots, ["density2"], style)
    is_drawn = history.axes[0].images[0].get_array()[..., 3] > 0
    assert is_drawn[[0, -1]].mean(axis=1).tolist() == [0, 1]

    picture = FieldPicture(run, run.snapshots[0], ["density2"], style)
    picture.fit(run.snapshots)
    (axes,) = picture.lay_out().axes
    assert (axes.get_title(), np.isnan(axes.lines[0].get_ydata()).all()) == ("y = 10 µm", True)
    picture.show(last := run.snapshots[-1])
    assert (
        difference(
            axes.lines[0].get_ydata() * 1e12, last.density2.sel(y=10e-6, method="nearest").values
        )
        < 1e-14
    )
    with pytest.raises(quench.QuenchError, match=r"outside the box, \[-1.5e-05, 1.5e-05\]"):
        draw_history(run, run.snapshots, ["density2"], Style(Cut({"y": 16e-6})))


def test_render_gives_each_component_that_is_there_a_surface(tmp_path):
    box = stage([14, 12, 10], [8e-6] * 3, mass=[1, 1, 1])
    cloud = np.exp(-sum(at**2 for at in mesh(box)) / 4e-12)
    fields = {
        f"density{n}": peak * cloud / cloud.max() for n, peak in enumerate((4e20, 1, 8e18), 1)
    }
    run = make_run(tmp_path, [box], [(0, 1, fields)])
    legend = draw_surfaces(run, run.snapshots[0]).axes[0].get_legend()
    assert [text.get_text() for text in legend.texts] == ["density1 = 1e+20", "density3 = 2e+18"]


def test_export_lists_frames_of_several_shapes_as_blocks(runs, post, tmp_path):
    post("export", runs("flight").directory, "density", "-o", tmp_path)
    shapes = []
    for entry in ET.parse(tmp_path / "snapshots.pvd").iter("DataSet"):
        reader = vtkXMLMultiBlockDataReader()
        reader.SetFileName(str(tmp_path / entry.get("file")))
        reader.Update()
        shapes.append(reader.GetOutput().GetBlock(0).GetDimensions())
    assert shapes == [(48, 40, 1)] * 2 + [(64, 60, 1)] * 2


def test_compare_measures_by_hbar_and_by_the_largest_component(runs, copy_of):
    run, changed = runs("flight"), copy_of("flight")
    table = pd.read_csv(changed.directory / "diagnostics.csv")
    table["angular_momentum"] += 400 * HBAR
    table["norm2"] += 40
    table.to_csv(changed.directory / "diagnostics.csv", index=False)
    with h5py.File(changed.directory / "state_2.h5", "r+") as file:
        file["psi2"][0, 0] += 1e-3 * float(abs(run.state().psi1).max())
    found = compare(run, changed)
    assert not found.is_partial
    assert found.of("diagnostics", "angular_momentum").relative == pytest.approx(0.01)
    assert found.of("diagnostics", "norm2").relative == pytest.approx(0.001)
    assert found.of("state_2", "psi2").size == found.of("state_2", "psi1").size
    assert found.of("state_2", "psi2").largest > found.of("state_2", "psi1").largest == 0
