"""Ground states are minima: the saddle test, several starts, and held symmetries."""

import h5py
import numpy as np
import pytest

import plain_reader
from harness import difference, errors, final, settings
from restarts import Job, assert_identical

RING = """\
[parameters]
a = 1

[grid]
points = [64]
x = [-10, 10]

[gpe]
g = "a"

[[stage]]
kind = "ground_state"
"""
K = 2 * np.pi / 20  # the ring's longest wave
PLANE = ["grid={points=[40, 40], x=[-7, 7], y=[-7, 7]}", "gpe={potential='(x^2 + y^2)/2'}"]
ROTATING = [*PLANE, "gpe.g=100", "gpe.rotation=0.4"]
TRAP = ["gpe={potential='x^2/2'}"]
SOLVE = "kind='ground_state'"


@pytest.fixture
def ring(work):
    work.deck.write_text(RING)
    return work


def energies(run):
    return [stage["final"]["energy"] for stage in run.summary["stages"]]


def log(run):
    return (run.directory / "log.txt").read_text()


def contrast(psi):
    return np.ptp(np.abs(psi)) / np.abs(psi).max()


@pytest.mark.parametrize("precision", ["double", "single"])
def test_a_chain_leaves_the_uniform_gas_for_a_soliton(ring, device, precision):
    stages = f"stage=[{{{SOLVE}}}, {{{SOLVE}, set={{a=-2}}}}]"
    run = ring.run(stages, f"precision={precision}", device=device)
    assert energies(run) == pytest.approx([1 / 40, -1 / 6], abs=1e-6)
    assert "Left a saddle of energy -0.0" in log(run)


@pytest.mark.parametrize("beyond", [-1e-3, 1e-3])
def test_a_gas_is_modulated_just_past_its_instability(ring, device, beyond):
    run = ring.run(f"parameters.a={-5 * K**2 * (1 + beyond)}", "initial.psi=1", device=device)
    assert (contrast(run.state(1)["psi"]) > 0.01) == (beyond > 0)


@pytest.mark.parametrize("beyond", [-1e-2, 1e-2])
def test_a_mixture_separates_just_past_miscibility(ring, device, beyond):
    across = 10 + 5 * K**2 * (1 + beyond)
    mixture = f"gpe={{components=2, norm=[1, 1], g=[[10, {across}], [{across}, 10]]}}"
    run = ring.run(mixture, "initial={psi1=1, psi2=1}", device=device)
    assert (contrast(run.state(1)["psi1"]) > 0.01) == (beyond > 0)


@pytest.mark.parametrize("beyond", [-1e-2, 1e-2])
def test_dipoles_modulate_a_gas_just_past_their_instability(ring, device, beyond):
    # A wave across the dipoles is unstable once k^2/4 + n (g - strength) < 0.
    strength = 1 + 5 * K**2 * (1 + beyond)
    run = ring.run(
        "grid={points=[16, 4, 4], x=[-10, 10], y=[0, 1], z=[0, 1]}",
        f"gpe.dipolar={{strength={strength}, kernel='periodic'}}",
        "initial.psi=1",
        device=device,
    )
    assert (contrast(run.state(1)["psi"]) > 0.01) == (beyond > 0)


@pytest.mark.parametrize("g", [-2, -4])
def test_a_free_soliton_stays_where_it_is(ring, device, g):
    psi = ring.run(f"parameters.a={g}", "initial.psi=exp(-x^2)", device=device).state(1)["psi"]
    assert difference(np.flip(psi), psi) < 1e-10


def test_a_state_in_the_higher_of_two_wells_moves_over(ring):
    wells = ["gpe={potential='(x^2 - 25)^2/4 + x/100'}", "grid.points=[200]"]
    assert final(ring.run(*wells, "initial.psi=exp(-4*(x - 5)^2)"))["energy"] == pytest.approx(
        final(ring.run(*wells, "initial.psi=exp(-4*(x + 5)^2)"))["energy"]
    )


def test_a_plain_trap_is_neither_tested_nor_started_twice(ring):
    run = ring.run(*TRAP, "gpe.g=50")
    steps = run.summary["stages"][0]["steps"]
    cut = ring.call(ring.deck, *settings(*TRAP, "gpe.g=50", f"stage.1.max_iterations={steps - 1}"))
    assert "did not converge" in errors(cut)[0]


def test_several_starts_find_that_slow_rotation_holds_no_vortex(ring, device):
    at_rest = 3.9459442  # by an independent radial solve
    assert final(ring.run(*ROTATING, device=device))["energy"] == pytest.approx(at_rest, abs=1e-6)
    assert final(ring.run(*ROTATING, "stage.1.starts=1"))["energy"] > at_rest + 0.01


def test_a_given_state_is_the_only_start_unless_more_are_asked_for(ring):
    moving = ["gpe={g=50, frame_velocity=[0.7]}", "initial.psi=1"]
    assert final(ring.run(*moving))["energy"] == pytest.approx(1.25)
    boosted = 1.25 + (2 * K) ** 2 / 2 - 0.7 * 2 * K
    assert final(ring.run(*moving, "stage.1.starts=3"))["energy"] == pytest.approx(boosted)


@pytest.mark.parametrize(
    ("points", "boundary", "precision"),
    [([40, 41], "periodic", "double"), ([39, 40], "wall", "double"), ([40, 40], "wall", "single")],
)
def test_held_symmetries_give_the_levels_of_an_oscillator(
    ring, device, points, boundary, precision
):
    levels = {"{x='odd', y='odd'}": 3, "{winding=-3}": 4, "{x='even', y='odd'}": 2, "'none'": 1}
    run = ring.run(
        *PLANE,
        f"grid.points={points}",
        f"boundary={{x='{boundary}', y='{boundary}'}}",
        f"precision={precision}",
        "stage=[" + ", ".join(f"{{{SOLVE}, symmetry={held}}}" for held in levels) + "]",
        device=device,
        ranks=3,
    )
    assert energies(run) == pytest.approx(list(levels.values()), abs=1e-5)
    assert run.summary["stages"][1]["final"]["angular_momentum"] == pytest.approx(-3, abs=1e-4)


def test_a_winding_goes_with_a_parity_in_z(ring, device):
    run = ring.run(
        "grid={points=[24, 24, 21], x=[-6, 6], y=[-6, 6], z=[-5, 5]}",
        "gpe={potential='(x^2 + y^2 + z^2)/2', rotation=0.5}",
        "stage.1.symmetry={winding=2, z='odd'}",
        device=device,
        ranks=3,
    )
    assert final(run)["energy"] == pytest.approx(4.5 - 0.5 * 2, abs=1e-5)


GAUSSIAN = "exp(-x^2 - y^2)"
STARTS = {
    "odd": ([f"initial.psi=y*{GAUSSIAN}"], 2, "start's odd parity in y"),
    "wound": ([f"initial.psi=i*(x - i*y)^3*{GAUSSIAN}"], 4, "start's winding -3"),
    "wound in a rotating frame": (
        [f"initial.psi=(x + i*y)*{GAUSSIAN}", "gpe.rotation=0.2"],
        1,
        "Left a saddle",
    ),
    "odd in a tilted trap": (
        [f"initial.psi=x*{GAUSSIAN}", "gpe.potential=(x^2 + y^2)/2 + x/10"],
        0.995,
        "odd parity in x cannot be held",
    ),
    "wound in an oval trap": (
        [f"initial.psi=(x + i*y)*{GAUSSIAN}", "gpe.potential=(x^2 + 1.44*y^2)/2"],
        2.1,
        "odd parity in x and y together",
    ),
    "odd and even": (
        ["gpe.components=2", "gpe.norm=[1, 1]", f"initial={{psi1='x*{GAUSSIAN}', psi2=1}}"],
        3,
        "(odd, even) parity in x",
    ),
    "applied, and inherited": (
        [f"stage=[{{{SOLVE}}}, {{{SOLVE}, apply={{psi='psi*x'}}}}, {{{SOLVE}}}]"],
        2,
        "start's odd parity in x",
    ),
}


@pytest.mark.parametrize("case", STARTS)
def test_auto_holds_what_the_start_and_the_hamiltonian_share(ring, device, case):
    changes, energy, line = STARTS[case]
    run = ring.run(*PLANE, *changes, device=device)
    assert final(run)["energy"] == pytest.approx(energy, abs=1e-6)
    assert line in log(run)


def test_a_vortex_that_rotation_made_is_not_held_at_rest(ring):
    stages = f"stage=[{{{SOLVE}, starts=1}}, {{{SOLVE}, set={{a=0}}}}]"
    run = ring.run(*ROTATING, "gpe.rotation=0.45*a", stages)
    spins = [stage["final"]["angular_momentum"] for stage in run.summary["stages"]]
    assert spins == pytest.approx([1, 0], abs=1e-4)


def test_a_file_keeps_its_parity_and_its_scaling_is_logged(ring):
    with h5py.File(ring.path / "odd.h5", "w") as file:
        x = (np.arange(64) - 31.5) * 20 / 64
        file["psi"] = 3 * x * np.exp(-(x**2)) + 0j
    run = ring.run(*TRAP, "gpe.loss=0.1", "gpe.cutoff=3", "initial.file=odd.h5")
    assert final(run)["energy"] == pytest.approx(1.5)
    assert "psi is scaled from a norm of 2.81996 to 1" in log(run)
    assert "ignores gpe.loss, gpe.cutoff" in log(run)


def test_three_ranks_find_what_one_does(ring, device):
    one, three = (ring.run(*ROTATING, "gpe.rotation=0.5", device=device, ranks=n) for n in (1, 3))
    assert difference(three.state(1)["psi"], one.state(1)["psi"]) < 1e-5


SMALL = [*PLANE, "grid={points=[18, 15], x=[-4.5, 4.5], y=[-4.5, 4.5]}", "stage.1.tolerance=1e-4"]
SEARCHES = {
    "a saddle and three starts": [
        *SMALL,
        "gpe={components=2, norm=[1, 2], potential='(x^2 + y^2)/2', g=[[5, 20], [20, 6]]}",
        f"initial={{psi1='y*{GAUSSIAN}', psi2='y*{GAUSSIAN}'}}",
        "stage.1.starts=3",
    ],
    "a winding": [*SMALL, "gpe.g=5", f"initial.psi=(x + i*y)^2*{GAUSSIAN}"],
}


@pytest.mark.parametrize(
    ("case", "ranks", "stride"),
    [
        ("a saddle and three starts", 1, 5),
        ("a saddle and three starts", 3, 31),
        ("a winding", 1, 2),
    ],
)
@pytest.mark.long
def test_a_search_resumes_bit_for_bit(ring, device, case, ranks, stride):
    deck = [*SEARCHES[case], "checks=false"]
    unbroken = ring.run(*deck, device=device, ranks=ranks)
    job = Job(ring, *deck, device=device)
    for _ in range((unbroken.summary["stages"][0]["steps"] - 1) // stride):
        job.stop_after(stride, ranks=ranks)
    assert_identical(job.finish(ranks=ranks), unbroken)


def test_a_ring_in_a_moving_frame_takes_the_nearest_winding(ring):
    run = ring.run("grid={points=[64], x=[0, '2*pi']}", "gpe={g=30, frame_velocity=[2.3]}")
    assert final(run)["energy"] == pytest.approx(2**2 / 2 - 2 * 2.3 + 30 / (4 * np.pi), abs=1e-7)


def test_a_search_that_is_cut_short_stops_and_keeps_its_best(ring):
    job = Job(ring, *ROTATING, "stage.1.max_iterations=300")
    result = job.call()
    assert result.returncode == 3
    assert "max_iterations ended the search early" in result.stderr
    assert plain_reader.load(job.directory).diagnostics["residual"][-1] <= 1e-8


REFUSED = [
    ("symmetry = { x = 'odd' }", ["gpe.potential=x"], "not symmetric about the middle of the box"),
    ("symmetry = { x = 'odd' }", [*TRAP, "grid.x=[-8, 10]"], "middle of the box, x = 1"),
    ("symmetry = { x = 'even' }", ["gpe.frame_velocity=[1]"], "moves the frame along x"),
    ("symmetry = { y = 'odd' }", ROTATING, "gpe.rotation"),
    ("symmetry = { y = 'odd' }", [], "no such axis"),
    ("symmetry = { x = 1 }", [], '"even" or "odd"'),
    ("symmetry = { winding = 1 }", [], "both x and y"),
    ("symmetry = { winding = 1 }", [*PLANE, "gpe.potential=x^4 + y^4"], "is not round"),
    ("symmetry = { winding = 1 }", [*PLANE, "gpe.potential=0"], "filling the box"),
    ("symmetry = { winding = 0.5 }", PLANE, "whole number"),
    ("symmetry = { winding = 1, x = 'odd' }", PLANE, "not with one in x or y"),
    ("symmetry = 'odd'", [], 'expected "auto", "none", or a table'),
    ("starts = 0", [], "from 1 to 1000"),
    ("starts = 2", ["stage.1.kind=evolve"], "has no use for this key"),
]


@pytest.mark.parametrize(("line", "changes", "cause"), REFUSED)
def test_check_refuses_what_cannot_be_held(ring, line, changes, cause):
    ring.deck.write_text(RING + line)
    result = ring.call("check", ring.deck, *settings(*changes))
    (message,) = errors(result)
    assert result.returncode == 2
    assert "deck.toml:13: stage.1.s" in message
    assert cause in message
