"""Runs of a deck's own equations, and of the GPE on stencils."""

import h5py
import numpy as np
import pytest

import quench
from harness import SPREAD, Workspace
from quench.compare import compare
from quench.pictures.diagnostics import draw_conservation, draw_diagnostics
from quench.pictures.fields import draw_fields
from quench.pictures.history import draw_history
from restarts import Job


def labels(figure):
    return {axes.get_ylabel() for axes in figure.axes} - {"y", "t"}


@pytest.mark.parametrize("name", ["own_line", "stencil_cloud"])
def test_every_general_command_serves_them(copy_of, runs, post, name):
    directory = copy_of(name).directory
    for command, *options in (
        ["report"],
        ["plot", "--dpi", 30],
        ["movie", "--dpi", 30],
        ["export"],
    ):
        assert post(command, directory, *options).err == ""
    post("compare", directory, runs(name).directory, "--tolerance", 0)
    assert (directory / "export/snapshots.pvd").exists()
    assert len(list(directory.glob("pictures/*"))) == 3


def test_a_line_has_a_history_of_each_field(runs):
    run = runs("own_line")
    assert labels(draw_history(run, run.snapshots)) == {"u", "phase of A"}


def test_the_parts_of_a_complex_field_can_be_drawn(runs, post, tmp_path):
    run = runs("own_line")
    figure = draw_fields(run, run.snapshots[0], ["abs(A)", "im(A)"])
    (modulus,), (imaginary,) = (axes.lines for axes in figure.axes)
    assert modulus.get_ydata() == pytest.approx(1)
    assert imaginary.get_ydata() == pytest.approx(np.sin(imaginary.get_xdata()))
    post("plot", run.directory, "re(A)", "--history", "-o", tmp_path / "a.png", "--dpi", 30)
    assert "no field" in post("plot", run.directory, "abs(B)", status=2).err


def test_a_stencil_has_no_spectral_tail_to_draw(runs):
    run = runs("stencil_cloud")
    assert run.diagnostics["spectral_tail"].isna().all()
    assert "spectral_tail" not in [axes.get_title() for axes in draw_diagnostics(run).axes]


def test_a_decks_own_names_mean_nothing_more(runs):
    run = runs("own_names")
    figure = draw_fields(run, run.snapshots[-1])
    assert labels(figure) == {"phase", "density", "psi", "phase of A"}
    (bar,) = (axes for axes in figure.axes if axes.get_ylabel() == "phase")
    assert bar.get_ylim()[1] > 8
    assert {axes.get_xlabel() for axes in draw_diagnostics(run).axes} == {"t"}
    assert draw_conservation(run) is None


def test_fields_called_part_and_t_are_drawn_as_any_others(tmp_path):
    deck = [
        "grid={points=[6,6,6], x=[0,6], y=[0,6], z=[0,6]}",
        "equations={T='i*T', part=0}",
        "initial={T='x', part='y'}",
    ]
    run = quench.load(Workspace(tmp_path, SPREAD).run(*deck).directory)
    figure = draw_fields(run, run.snapshots[-1])
    assert labels(figure) == {"z", "phase of T", "part"}
    assert [axes.get_title() for axes in figure.axes[:3]] == ["z = 3.5", "y = 3.5", "x = 3.5"]


def test_compare_counts_a_column_called_residual_and_names_a_lone_state(tmp_path):
    work = Workspace(tmp_path, SPREAD)
    a = work.run("output.maxima={residual=1}")
    b = work.run("output.maxima={residual=3}", "output.states=false")
    found = compare(quench.load(a.directory), quench.load(b.directory))
    assert found.of("diagnostics", "residual").largest == 2
    assert found.left_out == ["state_1: only one run has it"]


def test_a_field_that_turns_complex_is_stacked_whole(tmp_path, post):
    job = Job(Workspace(tmp_path, SPREAD))
    job.finish()
    stages = "stage=[{duration=0.1, dt=0.01}, {duration=0.1, dt=0.01, apply={u='i*u'}}]"
    snapshots = quench.load(job.finish(changes=[stages]).directory).snapshots
    assert [snapshots[i].u.dtype.kind for i in (0, -1)] == ["f", "c"]
    assert np.array_equal(snapshots["u"].values, [frame.u.values for frame in snapshots])
    assert "complex in only some" in post("movie", job.directory, status=2).err


def test_a_field_called_phase_is_compared_as_it_stands(copy_of, runs):
    run = copy_of("own_names")
    with h5py.File(run.directory / "state_1.h5", "r+") as file:
        file["phase"][0, 0] += 2 * np.pi
    found = compare(run, runs("own_names"))
    assert found.of("state_1", "phase").largest == pytest.approx(2 * np.pi)
    assert found.of("diagnostics", "psi_mean").size > 0.9  # though the mean is only rounding
