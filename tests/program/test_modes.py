"""Bogoliubov modes against exact spectra, their files, and the decks that have none."""

import shutil

import numpy as np
import pytest

import plain_reader
from harness import ROOT, errors, final, settings
from restarts import STOPPED

RING = """
    [grid]
    points = [32]
    x = [0, "2*pi"]
    [gpe]
    g = "2*pi"
    [initial]
    psi = 1
    [[stage]]
    kind = "modes"
    count = 4
"""
TRAP = """
    [grid]
    points = [36, 36]
    x = [-6.5, 6.5]
    y = [-6.5, 6.5]
    [gpe]
    potential = "(x^2 + y^2)/2"
    g = 30
    [[stage]]
    kind = "ground_state"
    [[stage]]
    kind = "modes"
    count = 4
"""
LINE = ["grid={points=[64], x=[-8,8]}", "gpe.potential=x^2/2"]


def table_of(work, deck, *changes, **options):
    work.deck.write_text(deck)
    run = work.run(*changes, **options)
    return run.modes(len(run.summary["stages"]))[0]


def phonons(k, interaction):
    return np.sqrt(k**2 / 2 * (k**2 / 2 + 2 * interaction) + 0j)


def test_a_uniform_gas_has_bogoliubovs_amplitudes(work, device):
    work.deck.write_text(RING)
    run = work.run(device=device)
    table, stored = run.modes(1)
    k = np.array([1, 1, 2, 2])
    frequency = phonons(k, 1).real
    assert list(table) == ["mode", "frequency", "growth", "residual"]
    assert table["frequency"] == pytest.approx(frequency, rel=1e-10)
    assert table["residual"].max() < 1e-6
    assert list(stored["mode"]) == [1, 2, 3, 4]
    assert stored["v"] == pytest.approx((frequency - k**2 / 2 - 1)[:, None] * stored["u"], abs=1e-6)
    overlaps = stored["u"].conj() @ stored["u"].T - stored["v"].conj() @ stored["v"].T
    assert overlaps * 2 * np.pi / 32 == pytest.approx(np.eye(4), abs=1e-9)
    assert final(run)["frequency_4"] == table["frequency"][3]
    assert final(run)["growth_max"] == 0


def test_an_unstable_flow_grows_at_both_signs_of_frequency(work, device):
    table = table_of(
        work, RING, "gpe.g=-1.5*pi", "gpe.frame_velocity=[0.05]", "stage.1.count=2", device=device
    )
    assert sorted(table["frequency"]) == pytest.approx([-0.05, 0.05])
    assert table["growth"] == pytest.approx(np.sqrt(0.5))


@pytest.mark.long
def test_a_supersonic_flow_in_the_plane_loses_no_negative_mode(work):
    """On this grid, aliasing doubles its levels to eight directions, and adds a zero."""
    box = ["grid={points=[16,16], x=[0,'4*pi'], y=[0,11]}", "gpe.g=44*pi", "initial.psi=exp(2*i*x)"]
    table = table_of(work, RING, *box, "checks=false")
    qx, qy = np.meshgrid([-1.5, -1, -0.5], 2 * np.pi / 11 * np.arange(8))
    exact = (2 * qx + phonons(np.hypot(qx, qy), 1).real).ravel()
    lowest = exact[np.argmin(np.abs(exact))]
    assert table["frequency"] == pytest.approx([0, lowest, lowest, lowest])


def test_every_mode_of_a_degenerate_level_appears(work, device):
    """In the plane, four waves share each of these growth rates and frequencies."""
    square = ["grid={points=[10,10], x=[0,'2*pi'], y=[0,'2*pi']}", "gpe.g=-0.4*4*pi^2"]
    table = table_of(work, RING, *square, "stage.1.count=8", device=device)
    exact = phonons(np.sqrt([1] * 4 + [2] * 4), -0.4)
    assert table["frequency"] + 1j * table["growth"] == pytest.approx(exact, abs=1e-9)


@pytest.mark.parametrize("precision", ["double", "single"])
def test_a_round_traps_modes_have_whole_angular_momenta(work, device, precision):
    table = table_of(work, TRAP, f"precision={precision}", "stage.2.count=7", device=device)
    breathing = np.argmin(np.abs(table["angular_momentum"]))
    assert table["frequency"][[0, 1, breathing]] == pytest.approx([1, 1, 2], rel=2e-4)
    assert table["angular_momentum"][:4] == pytest.approx([1, -1, 2, -2], abs=1e-2)


def test_a_vortex_precesses_with_a_negative_frequency(work, device):
    changes = ["stage.1.symmetry={winding=1}", "stage.2.count=4", "grid.points=[44,44]"]
    table = table_of(work, TRAP, *changes, device=device)
    assert -1 < table["frequency"][0] < 0
    assert table["frequency"][2:] == pytest.approx([1, 1], rel=1e-4)
    assert table["angular_momentum"][:2] == pytest.approx([-1, -2], abs=1e-2)


@pytest.mark.parametrize("points", [64, 128])
def test_a_solitons_translation_is_left_out_even_if_the_grid_pins_it(work, points):
    changes = [f"grid={{points=[{points}], x=[-16,16]}}", "gpe={g=-2}", "initial.psi=1/cosh(x)"]
    table = table_of(work, TRAP, *changes, "stage.2.count=2")
    assert table["frequency"][0] == pytest.approx(0.5, abs=0.01)
    assert not table["growth"].any()


def test_a_droplets_translation_is_left_out(work):
    droplet = "gpe={g=1, extra_energy='-2/3*density^1.5', norm=2}"
    changes = ["grid={points=[56], x=[-25,25]}", droplet, "initial.psi=exp(-(x - 0.3)^2/9)"]
    table = table_of(work, TRAP, *changes, "stage.2.count=1")
    assert 0.1 < table["frequency"][0] < 0.23  # The breathing mode lies just below -mu.


def test_a_stripes_translation_is_left_out_although_the_coupling_turns(work):
    raman = "gpe.coupling=[[0, '0.4*exp(2*i*x)'], ['0.4*exp(-2*i*x)', 0]]"
    mixture = ["gpe.components=2", "gpe.g=[[6,2],[2,6]]", raman, "grid={points=[32], x=[0,'2*pi']}"]
    table = table_of(work, TRAP, "gpe={}", *mixture, "stage.2.count=2")
    assert table["frequency"].min() > 0.1


def test_a_symmetric_mixture_has_free_spin_waves(work):
    table = table_of(work, RING, "gpe.components=2", "initial={psi1=1, psi2='2*i'}")
    assert table["frequency"] == pytest.approx([0.5, 0.5, *phonons(np.ones(2), 1).real])


def test_a_zero_that_no_symmetry_gives_is_listed(work, device):
    table = table_of(work, RING, "gpe.g=-pi/2", "stage.1.count=3", device=device)
    assert table["frequency"] == pytest.approx([0, 0, phonons(2, -0.25).real])


def test_an_empty_component_has_the_levels_of_one_atom(work):
    mixture = ["gpe.components=2", "gpe.norm=[1,0]", "gpe.g=[[5,0],[0,0]]", "stage.2.count=6"]
    work.deck.write_text(TRAP)
    run = work.run(*LINE, *mixture)
    found = run.modes(2)[0]["frequency"] + final(run)["chemical_potential"]
    assert all(np.abs(found - level).min() < 1e-6 for level in (0.5, 1.5, 2.5))


@pytest.mark.parametrize("precision", ["double", "single"])
def test_a_supersolid_keeps_its_slow_branch_of_sound(work, precision):
    """The branch is that of a ring of Josephson junctions, and so goes as |sin(k a / 2)|."""
    soft_core = "gpe={norm=5.8, nonlocal='160*if(k2 > 0, sin(sqrt(k2))/sqrt(k2), 1)'}"
    changes = [f"precision={precision}", "grid={points=[96], x=[0,5.8]}", soft_core]
    table = table_of(work, TRAP, *changes, "stage.2.count=3")
    assert table["frequency"][0] > 0.1
    assert table["frequency"] / table["frequency"][2] == pytest.approx(
        np.sqrt([0.5, 0.5, 1]), rel=0.05
    )


def test_a_long_box_keeps_its_softest_phonons(work):
    table = table_of(work, RING, "grid.x=[0,2e3]", "gpe.g=2e3", "stage.1.count=2")
    assert table["frequency"] == pytest.approx(phonons(2 * np.pi / 2e3, 1).real, rel=1e-6)


def test_a_large_cloud_does_not_amplify_the_states_residual(work):
    changes = ["grid={points=[384], x=[-24,24]}", "gpe.g=4000", "stage.1.tolerance=1e-5"]
    table = table_of(work, TRAP, *LINE, *changes, "stage.2.count=1")
    assert table["frequency"] == pytest.approx(1, rel=1e-4)


def test_a_polar_spinor_has_two_branches_of_spin_waves(work, device):
    spinor = ["gpe.components=3", "gpe.spin_exchange=0.2*pi", "initial={psi2=1}"]
    table = table_of(work, RING, *spinor, "stage.1.count=6", device=device)
    exact = [phonons(1, 0.1).real] * 4 + [phonons(1, 1).real] * 2
    assert table["frequency"] == pytest.approx(exact, rel=1e-9)


def test_walls_give_the_levels_of_a_box(work):
    changes = ["grid={points=[24], x=[0,'pi']}", "boundary.x=wall", "gpe={}"]
    table = table_of(work, TRAP, *changes)
    assert table["frequency"] == pytest.approx((np.arange(2, 6) ** 2 - 1) / 2, rel=1e-7)


@pytest.mark.parametrize("precision", ["double", "single"])
def test_si_units_give_angular_frequencies(work, device, precision):
    changes = [
        f"precision={precision}",
        "grid={points=[28,28], x=['-6*l','6*l'], y=['-6*l','6*l']}",
        "gpe={units='si', mass='m', norm=1e4, potential='m*w^2*(x^2+y^2)/2', g='1e-3*hbar^2/m'}",
        "stage.2.count=2",
    ]
    work.deck.write_text("parameters = {m='87*amu', w='2*pi*50', l='sqrt(hbar/(m*w))'}" + TRAP)
    run = work.run(*changes, device=device)
    table, stored = run.modes(2)
    assert table["frequency"] == pytest.approx(100 * np.pi, rel=1e-4)
    assert table["angular_momentum"] / 1.054571817e-34 == pytest.approx([1, -1], abs=1e-2)
    volume = np.diff(stored["x"])[0] ** 2
    norms = (np.abs(stored["u"]) ** 2 - np.abs(stored["v"]) ** 2).sum((1, 2), dtype=float) * volume
    assert norms == pytest.approx(1, rel=1e-4)
    assert np.array_equal(stored["psi"], run.state(1)["psi"])


def test_the_state_is_left_as_it_is(work):
    work.deck.write_text(TRAP + "[[stage]]\nduration = 0\n")
    run = work.run(*LINE, "stage.1.apply={psi='3*psi'}")
    assert np.array_equal(run.state(2)["psi"], run.state(1)["psi"])
    assert np.array_equal(run.state(3)["psi"], run.state(1)["psi"])


def test_a_scan_gives_each_members_frequencies(work):
    work.deck.write_text("parameters.a = 1" + RING)
    scan = ["gpe.g=2*pi*a", "ensemble.scan.a=[1,2,3]", "stage.1.count=1"]
    members = work.run(*scan, ranks=2).members
    found = np.isfinite(members["frequency_1"])
    assert members["frequency_1"][found] == pytest.approx(phonons(1, members["a"][found]).real)
    assert found.sum() == 3


def test_a_stopped_solve_begins_again(work):
    work.deck.write_text(RING)
    assert work.call(work.deck, "--output", "out", "--stop-after", 3).returncode == STOPPED
    assert work.call(work.deck, "--output", "out", "--resume").returncode == 0
    table, _ = plain_reader.load(work.path / "out").modes(1)
    assert table["frequency"] == pytest.approx(phonons(np.array([1, 1, 2, 2]), 1).real)


def test_a_solve_that_ends_early_writes_the_modes_that_converged(work):
    work.deck.write_text(TRAP)
    changes = [*LINE, "stage.2.count=8"]
    whole = work.run(*changes)
    limit = f"stage.2.max_iterations={whole.summary['stages'][1]['steps'] - 3}"
    result = work.call(work.deck, *settings(*changes, limit), "--output", "out")
    assert result.returncode == 3
    table, stored = plain_reader.load(work.path / "out").modes(2)
    assert 0 < len(table["mode"]) == len(stored["u"]) < 8
    assert f"only {len(table['mode'])} of the 8 modes converged" in errors(result)[0]
    exact = whole.modes(2)[0]["frequency"][stored["mode"] - 1]
    assert table["frequency"] == pytest.approx(exact, rel=1e-9)

    assert (
        work.call(
            work.deck,
            "--output",
            "out",
            "--overwrite",
            *settings(*LINE, "stage=[{kind='ground_state'}]"),
        ).returncode
        == 0
    )
    assert not list((work.path / "out").glob("modes_*"))


def test_the_fastest_growth_counts_even_if_its_mode_is_not_listed(work):
    work.deck.write_text(RING)
    run = work.run("gpe.g=-3.9*pi", "stage.1.count=1")
    assert run.modes(1)[0]["growth"] == pytest.approx(phonons(1, -1.95).imag)
    assert final(run)["growth_max"] == pytest.approx(phonons(2, -1.95).imag)


def test_a_fastest_growth_that_is_out_of_reach_is_not_given(work):
    """Seventy modes grow."""
    work.deck.write_text(RING)
    run = work.run("grid.points=[112]", "gpe.g=-2*pi*315", "stage.1.count=1")
    assert run.modes(1)[0]["growth"] == pytest.approx(phonons(1, -315).imag)
    assert "growth_max" not in final(run)
    assert "growth_max is not known" in (run.directory / "log.txt").read_text()


@pytest.mark.parametrize(
    ("name", "changes", "status", "words"),
    [
        ("ring", ["initial.psi=1 + cos(x)/2"], 2, "has a residual of 0."),
        ("trap", [*LINE, "stage.2.apply={psi='psi*(1 + x/9)'}"], 3, "needs a stationary state"),
        ("ring", ["gpe.loss=density"], 2, "gpe.loss"),
        ("ring", ["gpe.damping=0.1"], 2, "gpe.damping"),
        ("ring", ["gpe.potential=integral(density)"], 2, "gpe.potential"),
        ("ring", ["stage.1.count=32"], 2, "at most 31 modes"),
        ("ring", ["stage.1.count=0"], 2, "count"),
        ("ring", ["stage.1.count=201"], 2, "count"),
        ("ring", ["stage.1.starts=2"], 2, "no use for this key"),
        ("trap", ["stage.1.count=2"], 2, "no use for this key"),
        ("ring", ["initial={}"], 2, "does not begin with a ground state"),
        (
            "ring",
            ["grid={points=[40000,40000], x=[0,1], y=[0,1]}"],
            2,
            "count: a search for 4 modes",
        ),
        ("trap", [*LINE, "grid.points=[76]", "stage.1.symmetry={x='odd'}"], 3, "resolve mode 1"),
        ("ring", ["gpe.g=-pi/2", "precision=single"], 3, "cannot tell its frequency from 0"),
        ("ring", ["grid.points=[8]", "stage.1.count=6"], 3, "does not resolve mode"),
        (
            "trap",
            [*LINE, "grid.x=[-5,5]", "gpe.g=5", "stage.2.count=12"],
            3,
            "too small along x for mode",
        ),
    ],
)
def test_a_deck_without_true_modes_is_stopped(work, name, changes, status, words):
    work.deck.write_text({"ring": RING, "trap": TRAP}[name])
    result = work.call(work.deck, *settings(*changes))
    assert result.returncode == status
    (message,) = errors(result)
    assert words in message


def test_stored_modes_still_open_and_their_run_goes_on(work):
    stored = plain_reader.load(ROOT / "tests/formats/2/modes/trap")
    work.deck.write_text((stored.directory / "deck.toml").read_text() + "[[stage]]\nduration = 0\n")
    (old_table, old), (table, new) = stored.modes(2), work.run().modes(2)
    assert table["frequency"] == pytest.approx(old_table["frequency"], rel=1e-7)
    for name in "psi", "u", "v":
        assert np.abs(new[name]) == pytest.approx(np.abs(old[name]), abs=1e-5)
    shutil.copytree(stored.directory, work.path / "out")
    assert work.call(work.deck, "--output", "out", "--resume").returncode == 0
    assert np.array_equal(plain_reader.load(work.path / "out").modes(2)[1]["u"], old["u"])
