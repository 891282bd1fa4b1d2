"""A stage's own grid."""

import json

import numpy as np
import pytest

from harness import SPREAD, errors, final, settings


def log_of(run):
    return (run.directory / "log.txt").read_text()


@pytest.mark.parametrize("states", ["true", "false"])
def test_a_wave_moves_onto_a_larger_box_and_is_zero_beyond_the_old(work, device, states):
    stages = "stage=[{duration=0}, {duration=0.01, dt=0.01, grid={points=[75,40], x=[-15,9]}}]"
    changes = ["gpe={mass=1e15}", "initial.normalize=false", "output.fields=['psi']", stages]
    run = work.run(*changes, f"output.states={states}", device=device, ranks=3)
    first, last = run.snapshots
    x, y = last["x"], last["y"][:, None]
    assert (first["psi"].shape, last["psi"].shape) == ((24, 32), (40, 75))
    assert np.abs(last["psi"] - np.exp(-(x**2 + y**2) / 2 + 1j * y)).max() < 3e-4
    assert np.abs(last["psi"][:, x < -6]).max() < 1e-15
    assert "of the norm" not in log_of(run)
    assert not (run.directory / "handover.h5").exists()
    setup = json.loads((run.directory / "setup.json").read_text())["stages"][1]
    assert (setup["points"], setup["lower"], setup["mass"]) == ([75, 40], [-15, -5], [1e15])


def test_a_box_that_cuts_the_cloud_stops_the_run(work):
    result = work.call("deck.toml", "--set", "stage=[{duration=0}, {duration=0, grid={x=[0,6]}}]")
    assert result.returncode == 3
    assert "stage.2.grid: the new box cuts off 0.5 of the norm" in result.stderr


def test_disorder_that_is_drawn_again_draws_a_warning_without_the_check(work):
    stages = "stage=[{duration=0}, {duration=0, grid={x=[-7,7]}}]"
    run = work.run("gpe.potential=noise(2)", stages, "checks.sampling=false")
    assert "gpe.potential draws at each grid point" in log_of(run)


def test_a_random_material_that_is_drawn_again_is_refused(heat):
    stages = "stage=[{duration=0}, {duration=0, grid={points=[8,8]}}]"
    assert "draws at each" not in log_of(heat.run("heat.conductivity=1 + x", stages))
    result = heat.call("deck.toml", *settings("heat.conductivity=1 + uniform()", stages))
    assert result.returncode == 2
    assert "heat.conductivity: it draws at each grid point" in result.stderr


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_periodic_wave_is_refined_across_its_seams(work, ranks):
    box = "grid={points=[24,20,16], x=[0,1], y=[0,1], z=[0,1]}"
    stages = "stage=[{duration=0}, {duration=0, grid={points=[50,31,35]}}]"
    wave = "initial.psi=exp(2*pi*i*(3*x - 2*y + 2*z))"
    state = work.run(box, wave, stages, ranks=ranks).state(2)
    x, y, z = state["x"], state["y"][:, None], state["z"][:, None, None]
    assert np.abs(state["psi"] - np.exp(2j * np.pi * (3 * x - 2 * y + 2 * z))).max() < 1e-5


def test_so_is_a_real_field(work):
    work.deck.write_text(SPREAD)
    state = work.run("stage=[{duration=0}, {duration=0, grid={points=[64,5]}}]").state(2)
    assert np.abs(state["u"] - np.sin(state["x"])).max() < 6e-4


def test_heat_goes_on_from_a_coarse_grid_on_the_ranks_that_both_can_use(heat, device):
    stages = "stage=[{duration=0.01}, {duration=0.01, set={a=64}, grid={points=['a',3]}}]"
    run = heat.run(
        "grid.points=[32,8]", "output.fields=['T','T_peak']", stages, device=device, ranks=3
    )
    state = run.state(2)
    assert state["T"][1] == pytest.approx(
        np.exp(-0.02 * np.pi**2) * np.cos(np.pi * state["x"]), abs=4e-4
    )
    assert (state["T_peak"] >= state["T"]).all()
    assert final(run)["t"] == 0.02


def test_a_later_grid_is_checked_before_any_work(work):
    stages = "stage=[{duration=0}, {duration=0, grid={x=[-9,9]}}]"
    result = work.call(work.deck, *settings("gpe.potential=sqrt(49 - x^2)", stages))
    assert result.returncode == 2
    assert "gpe.potential is not finite at x = -8.7" in errors(result)[0]
    assert not (work.path / "deck.out").exists()
