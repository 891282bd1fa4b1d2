"""Exact solutions and orders of convergence."""

import numpy as np
import pytest

from harness import difference

# In the laboratory the trap's centre is at (sin 2t, 0), so a cloud that starts at rest has its own
# at (2 sin t - sin 2t) / 3, whatever g is. The deck sees that from a frame turned by `angle`.
KOHN = """
[parameters]
angle = "0.4*t + 0.15*t^2"
[grid]
points = [64, 60]
x = [-9, 9]
y = [-9, 9]
[gpe]
potential = "((x - sin(2*t)*cos(angle))^2 + (y + sin(2*t)*sin(angle))^2) / 2"
rotation = "0.4 + 0.3*t"
[initial]
psi = "exp(-(x^2 + y^2)/2)"
[[stage]]
duration = 1.5
dt = 0.01
[output]
integrals = { centre_x = "x * density", centre_y = "y * density" }
"""
END = 1.5
ANGLE = 0.4 * END + 0.15 * END**2
CENTRE = (2 * np.sin(END) - np.sin(2 * END)) / 3
SPEED = (2 * np.cos(END) - 2 * np.cos(2 * END)) / 3


def orders(errors, steps):
    return -np.diff(np.log(errors)) / np.diff(np.log(steps))


@pytest.mark.parametrize("steps", [[100, 200, 400], [101, 201, 401]], ids=["even", "odd"])
def test_second_order_in_a_moving_trap_under_changing_rotation(work, device, steps):
    work.deck.write_text(KOHN)
    errors = []
    for count in steps:
        state = work.run(f"stage.1.dt={END / count}", device=device).state(1)
        lab = np.exp(1j * ANGLE) * (state["x"] + 1j * state["y"][:, None])
        exact = np.exp(-(abs(lab - CENTRE) ** 2) / 2 + 1j * SPEED * lab.real) / np.sqrt(np.pi)
        common_phase = np.angle(np.vdot(exact, state["psi"]))
        errors.append(difference(state["psi"], exact * np.exp(1j * common_phase)))
    assert errors[-1] < 1e-4
    assert orders(errors, steps) == pytest.approx(2, abs=0.05)


def test_second_order_with_a_changing_interaction(work, device):
    work.deck.write_text(KOHN)
    steps = [200, 400, 800, 1600]
    runs = [work.run("gpe.g=10 + 5*t", f"stage.1.dt={END / n}", device=device) for n in steps]
    states = [run.state(1)["psi"] for run in runs]
    changes = [difference(states[i], states[i + 1]) for i in range(3)]
    assert orders(changes, steps[:3]) == pytest.approx(2, abs=0.05)
    final = runs[-1].summary["stages"][0]["final"]
    centre = final["centre_x"] + 1j * final["centre_y"]
    assert centre == pytest.approx(CENTRE * np.exp(-1j * ANGLE), abs=1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_a_free_mode_on_a_random_grid_turns_at_its_exact_rate(work, device, seed):
    random = np.random.default_rng(seed)
    points = random.integers(5, 41, size=1 + seed % 3).tolist()
    mass = random.uniform(0.5, 2)
    overrides, factors, energy = [], [], 0
    for axis in "xyz"[: len(points)]:
        lower, length = random.uniform(-3, 3), random.uniform(2, 9)
        wall = random.random() < 0.5
        k = (random.integers(1, 6) if wall else 2 * random.integers(-2, 3)) * np.pi / length
        overrides.append(f"grid.{axis}=[{lower}, {lower + length}]")
        overrides.append(f"boundary.{axis}={'wall' if wall else 'periodic'}")
        factors.append(f"sin({k}*({axis} - {lower}))" if wall else f"exp(i*{k}*{axis})")
        energy += k**2 / (2 * mass)
    run = work.run(
        f"grid={{points={points}}}",
        *overrides,
        "parameters.r2=0",
        f"gpe={{mass={mass}}}",
        f"initial.psi={' * '.join(factors)}",
        "stage=[{duration=0}, {duration=0.7, dt=0.1}]",
        "checks.sampling=false",  # The mode may be the grid's last.
        device=device,
    )
    expected = run.state(1)["psi"] * np.exp(-0.7j * energy)
    assert difference(run.state(2)["psi"], expected) < 1e-12
    assert run.diagnostics["energy"] == pytest.approx(energy, abs=1e-11)


def test_a_ground_state_stands_still(work, device):
    run = work.run(
        "gpe={potential='r2/2', g=50}",
        "stage=[{kind='ground_state', tolerance=1e-11}, {duration=0.5, dt=5e-4}]",
        device=device,
    )
    mu = run.summary["stages"][0]["final"]["chemical_potential"]
    assert difference(run.state(2)["psi"], run.state(1)["psi"] * np.exp(-0.5j * mu)) < 1e-6


@pytest.mark.parametrize("points", [64, 192])
def test_a_hard_walled_trap_takes_few_iterations(work, points):
    run = work.run(
        f"grid={{points=[{points}, {points}], x=[-8, 8], y=[-8, 8]}}",
        "gpe={potential='1e3 * (r2 > 25)'}",
        "initial={}",
        "stage=[{kind='ground_state', max_iterations=150}]",
    )
    first_bessel_zero = 2.404826
    assert run.diagnostics["energy"][-1] == pytest.approx(
        (first_bessel_zero / 5) ** 2 / 2, rel=0.05
    )


def test_probes_converge_at_fourth_order_and_are_right_on_the_faces(work):
    errors = []
    for points in (24, 48):
        final = work.run(
            f"grid={{points=[{points}, {points}], x=[0, 3], y=[0, 3]}}",
            "boundary.x=wall",
            "gpe={}",
            "initial={psi='sin(pi*x/3) * exp(2*pi*i*y/3)', normalize=false}",
            "stage.1.duration=0",
            "output.probes={wall=[3, 1], seam={at=[1, 3], of='re(psi)'}, inside=[1, 2]}",
            ranks=2,
        ).summary["stages"][0]["final"]
        assert final["wall"] == 0
        errors.append([final["seam"] - np.sqrt(0.75), final["inside"] - 0.75])
    assert np.divide(*errors) == pytest.approx(16, rel=0.05)


def test_single_precision_keeps_the_norm(work, device):
    run = work.run("precision=single", "grid.points=[128,128]", "stage.1.dt=1e-4", device=device)
    assert run.state(1)["psi"].dtype == np.complex64
    assert run.diagnostics["norm"] == pytest.approx(1, abs=1e-4)


def test_draws_have_their_distributions(work):
    final = work.run(
        "grid={points=[400, 250], x=[0, 1], y=[0, 1]}",
        "parameters.g0=noise()",
        "gpe={}",
        "stage.1.duration=0",
        "output.integrals={mean='g0', square='g0*g0', fourth='g0^4', pair='noise()*noise()',"
        " flat='uniform()^2'}",
    ).summary["stages"][0]["final"]
    for column, exact in {"mean": 0, "square": 1, "pair": 0, "flat": 1 / 3}.items():
        assert final[column] == pytest.approx(exact, abs=0.02), column
    assert final["fourth"] == pytest.approx(3, abs=0.15)
