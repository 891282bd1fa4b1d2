"""Runs of a deck's own equations, and of the GPE on stencils."""

import h5py
import numpy as np
import pytest

from quench.compare import compare
from quench.pictures.diagnostics import draw_conservation, draw_diagnostics
from quench.pictures.fields import draw_fields
from quench.pictures.history import draw_history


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


def test_a_field_called_phase_is_compared_as_it_stands(copy_of, runs):
    run = copy_of("own_names")
    with h5py.File(run.directory / "state_1.h5", "r+") as file:
        file["phase"][0, 0] += 2 * np.pi
    found = compare(run, runs("own_names"))
    assert found.of("state_1", "phase").largest == pytest.approx(2 * np.pi)
    assert found.of("diagnostics", "psi_mean").size > 0.9  # though the mean is only rounding
