"""g1, g2, the structure factor and the condensate fraction, on states with exact moments."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from made_ensembles import WIGNER_DECK, gaussian_field, make_ensemble, vacuum, wavenumbers
from made_runs import mesh, stage

import quench
from quench import analysis

# Each holds about a particle for each mode, so that every Wigner correction is large.
BOXES = {
    "line": stage([16], [5]),
    "cutoff": stage([12, 8], [5, 3], cutoff=4.0),
    "on the cutoff": stage([16], [2 * np.pi], cutoff=3.0),
    "volume": stage([4, 3, 5], [2, 1, 3]),
}


def assert_within_errors(found, name, exact, largest_error):
    errors = found[name + "_error"].values
    assert errors.max() < largest_error
    assert (np.abs(found[name].values - exact) <= 4.5 * errors + 1e-9).all()


def volume_of(box):
    return np.prod(np.subtract(box["upper"], box["lower"]))


def thermal_occupations(box):
    """They are lopsided in kx, so that g1 is complex."""
    kx, *others = wavenumbers(box)
    return 2 * vacuum(box) * 3 / (1 + (kx - 1) ** 2 + sum(k**2 for k in others))


@pytest.mark.parametrize("box", BOXES.values(), ids=BOXES)
def test_a_coherent_state_is_coherent_and_has_shot_noise(tmp_path, box):
    atoms = 2 * vacuum(box).sum()
    psi = np.sqrt(atoms / volume_of(box)) + gaussian_field(box, vacuum(box), 4000)
    run = make_ensemble(tmp_path, [box], psi, deck=WIGNER_DECK)
    found = analysis.correlations(run, run.state())
    assert_within_errors(found, "g1", 1, 0.01)
    assert_within_errors(found, "g2", 1, 0.02)
    found = analysis.structure_factor(run, run.state())
    assert_within_errors(found, "structure_factor", 1, 0.05)
    assert_within_errors(found, "occupation", atoms * (found.k.values == 0), 0.2)
    assert_within_errors(analysis.condensate_fraction(run, run.state()), "fraction", 1, 0.01)
    assert analysis.correlations(run, run.state(), wigner=False).g2[0] > 1.5


@pytest.mark.parametrize("is_wigner", [True, False])
@pytest.mark.parametrize("box", BOXES.values(), ids=BOXES)
def test_a_thermal_state_bunches(tmp_path, box, is_wigner):
    n = thermal_occupations(box)
    psi = gaussian_field(box, n + is_wigner * vacuum(box), 6000)
    run = make_ensemble(tmp_path, [box], psi, deck=WIGNER_DECK if is_wigner else "[gpe]\n")
    g1 = np.fft.ifftn(n, norm="forward") / n.sum()
    found = analysis.correlations(run, run.state(), radial=False)
    assert_within_errors(found, "g1", np.fft.fftshift(g1), 0.03)
    assert_within_errors(found, "g2", np.fft.fftshift(1 + np.abs(g1) ** 2), 0.15)
    pairs = n.sum() * np.fft.fftn(np.abs(g1) ** 2, norm="forward").real
    found = analysis.structure_factor(run, run.state(), radial=False)
    assert_within_errors(found, "structure_factor", np.fft.fftshift(is_wigner + pairs), 0.15)
    assert_within_errors(found, "occupation", np.fft.fftshift(n), 0.1)
    found = analysis.condensate_fraction(run, run.state())
    assert_within_errors(found, "fraction", n.max() / n.sum(), 0.02)
    assert_within_errors(found, "particles", n.sum(), 0.2)


def test_the_vacuum_is_empty(tmp_path):
    box = BOXES["cutoff"]
    run = make_ensemble(tmp_path, [box], gaussian_field(box, vacuum(box), 200), deck=WIGNER_DECK)
    assert_within_errors(analysis.structure_factor(run, run.state()), "occupation", 0, 0.06)
    assert_within_errors(analysis.condensate_fraction(run, run.state()), "particles", 0, 0.3)
    per_mode = (2 * np.pi) ** 2 / volume_of(box)
    left = analysis.momentum_distribution(run, run.state()).density * per_mode
    assert np.abs(left).max() < 4.5 * 0.5 / np.sqrt(200)
    whole = analysis.momentum_distribution(run, run.state(), wigner=False).density * per_mode
    assert (whole - left).values == pytest.approx(np.fft.fftshift(vacuum(box)))


def test_a_cloud_between_walls_is_coherent_wherever_it_overlaps_itself(tmp_path):
    box = stage([12], [4], periodic=False)
    mode = 4 * np.cos(np.pi * mesh(box)[0] / 4)
    run = make_ensemble(
        tmp_path, [box], mode + gaussian_field(box, vacuum(box), 3000), deck=WIGNER_DECK
    )
    found = analysis.correlations(run, run.state())
    assert found.r.values == pytest.approx(np.arange(12) / 3)
    assert_within_errors(found, "g1", np.correlate(mode, mode, "full")[11:] / (mode @ mode), 0.01)
    assert_within_errors(found.isel(r=slice(9)), "g2", 1, 0.03)
    assert_within_errors(analysis.structure_factor(run, run.state()), "structure_factor", 1, 0.05)


def test_a_cutoff_between_walls_keeps_sines(tmp_path):
    box = stage([16], [np.pi], periodic=False, cutoff=5.5)
    run = make_ensemble(tmp_path, [box], np.ones((3, 16), complex), deck=WIGNER_DECK)
    assert analysis.condensate_fraction(run, run.state()).particles == pytest.approx(np.pi - 5 / 2)
    with pytest.raises(quench.QuenchError, match="not uniform"):
        analysis.correlations(run, run.state())


def test_few_members_bias_nothing_and_their_errors_are_their_scatter(tmp_path):
    box, trials = stage([64], [8]), 40
    n = 4 * vacuum(box)
    n[0] = 0
    phases = np.exp(2j * np.pi * np.random.default_rng(2).random((trials * 8, 1)))
    psi = np.sqrt(126 / 8) * phases + gaussian_field(box, n + vacuum(box), trials * 8)
    run = make_ensemble(tmp_path, [box], psi, {"trial": list(range(trials))}, WIGNER_DECK)
    condensate = analysis.condensate_fraction(run, run.state())
    on_site = analysis.correlations(run, run.state()).isel(r=0)
    assert condensate.sample_fraction.mean() > 0.56
    for found, name, exact in ((condensate, "fraction", 0.5), (on_site, "g2", 2 - 0.5**2)):
        scatter = float(found[name].std())
        assert float(found[name].mean()) == pytest.approx(exact, abs=3.5 * scatter / trials**0.5)
        assert float(found[name + "_error"].mean()) == pytest.approx(scatter, rel=0.35)


@pytest.mark.parametrize("members", [70, 100])  # on both sides of the number of points
def test_the_condensate_is_the_density_matrix_s_first_eigenvector(tmp_path, monkeypatch, members):
    monkeypatch.setattr("quench.analysis.samples.VALUES_AT_ONCE", 2000)
    box = stage([10, 8], [5, 2])
    x, y = mesh(box)
    psi = np.exp(-(x**2) - y**2 + 1j * x) + gaussian_field(box, 0.01, members)
    psi[[0, 17]] = np.nan  # failed
    run = make_ensemble(tmp_path, [box], psi)
    found = analysis.condensate_fraction(run, run.state())
    rows = np.delete(psi, [0, 17], 0).reshape(members - 2, -1)
    values, vectors = np.linalg.eigh(rows.T @ rows.conj())
    assert found.members == members - 2
    assert found.sample_fraction == pytest.approx(values[-1] / values.sum(), rel=1e-10)
    overlap = np.vdot(vectors[:, -1], found["mode"].values.ravel()) * np.sqrt(0.125)
    assert abs(overlap) == pytest.approx(1, abs=1e-10)


def test_only_the_stages_with_noise_are_corrected(tmp_path):
    deck = """[gpe]
        [parameters]
        seed = "vacuum_noise()"
        [[stage]]
        kind = "ground_state"
        [[stage]]
        apply = { psi = "psi + seed" }
        [[stage]]
        apply = { psi = "psi * exp(i*x)" }
        [[stage]]
        [[stage]]
        kind = "Ground_State"
    """
    box, wider = stage([8], [4]), stage([8], [8])
    run = make_ensemble(tmp_path, [box] * 3 + [wider] * 2, np.ones((3, 8), complex), deck=deck)

    def particles(number, **options):
        return float(analysis.condensate_fraction(run, run.state(number), **options).particles)

    assert [particles(n) for n in (1, 2, 3, 5)] == pytest.approx([4, 0, 0, 8])
    with pytest.raises(quench.QuenchError, match="fills the modes of stage 2"):
        particles(4)
    assert particles(4, wigner=True) == pytest.approx(4)


def test_each_combination_has_its_own_cutoff_and_may_lack_members(tmp_path):
    psi = np.full((9, 16), 2 + 0j)
    psi[:2] = np.nan
    box, cutoffs = stage([16], [2 * np.pi], cutoff=1.0), [1.0, 2.0, 4.0]
    run = make_ensemble(tmp_path, [box], psi, {"c": cutoffs}, WIGNER_DECK, [{"cutoff": cutoffs}])
    found = analysis.condensate_fraction(run, run.state()).particles
    assert found.values == pytest.approx(8 * np.pi - np.array([np.nan, 2.5, 4.5]), nan_ok=True)
    assert [run.select(c=c).stages[1].cutoff for c in cutoffs] == cutoffs
    with pytest.raises(quench.QuenchError, match="fewer than two members"):
        analysis.correlations(run, run.state().sel(c=1))


def test_spectra_are_the_means_of_the_members_spectra(tmp_path):
    box = stage([8, 6], [4, 3])
    psi = gaussian_field(box, 1, 4)
    psi[0] = np.nan
    run = make_ensemble(tmp_path, [box], psi)
    for analyse, name, integral in (
        (analysis.kinetic_spectra, "compressible", "energy"),
        (analysis.power_spectrum, "power", "total"),
    ):
        each = [analyse(run, run.select(member).state())[name] for member in (2, 3, 4)]
        mean = analyse(run, run.state())[name]
        xr.testing.assert_allclose(mean, sum(each) / 3)
        assert mean.attrs[integral] == pytest.approx(np.mean([e.attrs[integral] for e in each]))


def test_the_commands_write_what_the_functions_give(tmp_path, post):
    box = BOXES["line"]
    psi = 2 + gaussian_field(box, vacuum(box), 12)
    run = make_ensemble(tmp_path, [box], psi, {"g": [1, 3]}, WIGNER_DECK)
    for command, analyse, name in (
        ("correlations", analysis.correlations, "g2"),
        ("structure", analysis.structure_factor, "structure_factor"),
        ("condensate", analysis.condensate_fraction, "fraction"),
    ):
        table, picture = post(command, tmp_path, "--dpi", 20).out.splitlines()[-2:]
        assert picture.endswith("_state_1.png")
        expected = analyse(run, run.state())[name].values.ravel()
        assert pd.read_csv(table)[name].to_numpy() == pytest.approx(expected)
    printed = post("condensate", tmp_path, "--where", "g=3", "--no-wigner", "--dpi", 20).out
    table = pd.read_csv(printed.splitlines()[-2])
    assert table["particles"][0] == pytest.approx(5 * np.mean(np.abs(psi[6:]) ** 2))
    assert "needs several" in post("structure", tmp_path, "--member", 2, status=2).err
    assert "--where g=1" in post("momentum", tmp_path, status=2).err


def test_the_order_of_a_frames_axes_does_not_matter(tmp_path):
    psi = np.random.default_rng(2).normal(size=(4, 5, 6)) + 1j
    run = make_ensemble(tmp_path, [stage([6, 5], [2, 7])], psi)
    turned = run.state().transpose("x", "member", "y")
    for analyse in (analysis.correlations, analysis.condensate_fraction):
        assert analyse(run, turned).equals(analyse(run, run.state()))
    with pytest.raises(quench.QuenchError, match="a whole frame"):
        analysis.correlations(run, run.state().mean("member", keep_attrs=False))
