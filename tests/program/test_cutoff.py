"""gpe.cutoff over long runs, and the aliasing of the interaction within it."""

import numpy as np
import pytest

import plain_reader
from harness import difference, errors, final, settings
from restarts import Job, assert_identical

RING = """\
[parameters]
a = 0

[grid]
points = [32]
x = [0, "2*pi"]

[gpe]
g = 200
cutoff = 10.5

[initial]
psi = "exp(10*i*x) + 0.7*exp(i*(a - 6*x))"

[[stage]]
duration = 0.05
dt = 1e-4
"""


@pytest.fixture
def ring(work):
    work.deck.write_text(RING)
    return work


@pytest.mark.parametrize("method", ["split_step", "split_step4"])
def test_a_plane_wave_stays_exact(ring, device, method):
    wave = ["gpe.g=20*pi", "initial.psi=exp(2*i*x)", f"stage.1.method={method}"]
    state = ring.run(*wave, "stage.1.duration=8", "stage.1.dt=2e-3", device=device).state(1)
    exact = np.exp(2j * state["x"] - 12j * 8) / np.sqrt(2 * np.pi)
    assert difference(state["psi"], exact) < 1e-9


@pytest.mark.parametrize(
    ("changes", "axis"),
    [
        ([], "x"),
        (["parameters.a=pi/4"], "x"),  # at which the energy on the grid is the true one
        (["initial.psi=exp(10*i*x) + exp(9*i*x) + exp(-7*i*x)"], "x"),  # which makes the mode -6
        (["gpe.components=2", "initial={psi2='exp(10*i*x) + exp(-6*i*x)'}"], "x"),
        (["boundary.x=wall", "initial.psi=sin(10*x) + sin(6*x)"], "x"),
        (["grid.points=[48,32]", "grid.y=[0,'2*pi']", "initial.psi=exp(10*i*y)+exp(-6*i*y)"], "y"),
    ],
)
@pytest.mark.long
def test_a_run_that_aliases_stops_and_names_the_grid_that_would_do(ring, device, changes, axis):
    result = ring.call(ring.deck, *settings(*changes), "--device", device, ranks=2)
    assert result.returncode == 3, result.stderr
    assert f"at least 43 points along {axis}" in errors(result)[0]
    ring.run(*changes, f"grid.points={[43] * (1 + (axis == 'y'))}", device=device)


@pytest.mark.parametrize("dt", [0.007, 0.01])
def test_a_step_so_long_that_the_cutoff_loses_atoms_stops_the_run(ring, device, dt):
    wave = ["grid.points=[64]", "gpe.g=628", "initial.psi=exp(2*i*x)", "stage.1.duration=40"]
    result = ring.call(ring.deck, *settings(*wave, f"stage.1.dt={dt}"), "--device", device)
    assert (result.returncode, "Use a smaller dt" in result.stderr) == (3, True)
    assert plain_reader.load(ring.path / "deck.out").diagnostics["norm"][-1] > 0.99
    job = Job(ring, *wave, "stage.1.dt=0.004", device=device, name="deck.out")
    assert final(job.finish())["norm"] == pytest.approx(1, abs=1e-6)


def test_a_cutoff_above_half_serves_a_state_that_stays_away_from_it(ring, device):
    smooth = ["gpe.g=20", "initial.psi=1 + 0.3*exp(2*i*x)", "stage.1.duration=2", "stage.1.dt=1e-3"]
    coarse, fine = (ring.run(*smooth, f"grid.points=[{n}]", device=device) for n in (32, 64))
    assert final(coarse)["energy"] == pytest.approx(final(fine)["energy"], rel=1e-9)


def test_a_cutoff_above_half_serves_a_thermal_gas(ring):
    gas = ["gpe={g=0.1, cutoff=10.5, damping=0.1, temperature=30, chemical_potential=-5}"]
    gas += ["initial={psi=0, normalize=false}", "stage.1.duration=200", "stage.1.dt=0.01"]
    norms = [ring.run(*gas, f"grid.points=[{n}]").diagnostics["norm"][10:].mean() for n in (32, 64)]
    assert norms[0] == pytest.approx(norms[1], rel=0.1)


@pytest.mark.parametrize("ranks", [1, pytest.param(3, marks=pytest.mark.long)])
def test_projections_follow_neither_the_output_nor_the_stops(work, device, ranks):
    mixture = ["gpe.cutoff=4.5", "gpe.components=2", "gpe.coupling=[[0,1],[1,0]]"]
    mixture += ["initial={psi1='exp(-r2/2)'}", "stage.1.duration=0.5"]
    job = Job(work, *mixture, device=device)
    for steps in (15, 1, 1, 15):
        job.stop_after(steps, ranks=ranks)
    run = job.finish(ranks=ranks)
    assert_identical(run, work.run(*mixture, device=device, ranks=ranks))
    seldom = work.run(*mixture, "output.diagnostics_every=1", device=device, ranks=ranks)
    assert np.array_equal(run.state(1)["psi2"], seldom.state(1)["psi2"])
