"""Bogoliubov modes: their files, pictures, structure factor and excited states."""

import h5py
import numpy as np
import pandas as pd
import pytest
from made_modes import ideal_mixture, make_modes, uniform_gas
from made_runs import HBAR, RUBIDIUM, mesh, stage
from PIL import Image
from scipy.stats import poisson

import quench
from harness import difference
from quench.analysis import dynamic_structure_factor
from quench.pictures.excitations import draw_mode, draw_mode_spectrum, draw_response

RING = stage([32], [2 * np.pi])
WAVES = [1, -1, 2, -2, 3, -3]
TUBE = stage([24, 4, 3], [20e-6, 2e-6, 2e-6], hbar=HBAR, mass=[RUBIDIUM])
MU = 2 * np.pi * HBAR * 100


@pytest.fixture
def ring(tmp_path):
    return make_modes(tmp_path / "ring", RING, *uniform_gas(RING, 1, WAVES))


@pytest.fixture
def tube(tmp_path):
    return make_modes(tmp_path / "tube", TUBE, *uniform_gas(TUBE, MU, WAVES))


@pytest.fixture
def mixture(tmp_path):
    box = stage([48, 24], [16, 10], mass=[1, 2])
    return make_modes(tmp_path / "mixture", box, *ideal_mixture(box, [30, 10], 4))


def test_modes_have_their_table_and_their_fields(mixture):
    modes = mixture.modes()
    assert (modes.u2.dims, modes.psi1.dims) == (("mode", "y", "x"), ("y", "x"))
    assert modes.frequency.sel(mode=[2, 3]).values.tolist() == [1, 2]
    assert float((modes.density * quench.cell_volumes(modes)).sum()) == pytest.approx(40)


def test_an_unconverged_solve_keeps_its_modes_numbers(ring):
    table = pd.read_csv(path := ring.directory / "modes_1.csv")
    table.assign(mode=[1, 2, 4, 5, 6, 9]).to_csv(path, index=False)
    assert quench.Excitation(ring.modes(), 4).frequency == pytest.approx(8**0.5)
    with pytest.raises(quench.QuenchError, match="no mode 3; there are 1, 2, 4, 5, 6, 9"):
        quench.Excitation(ring.modes(), 3)


@pytest.mark.parametrize(("box", "mu", "flow"), [(RING, 1, 0), (RING, 1, 2), (TUBE, MU, 0)])
def test_a_uniform_gas_has_feynmans_structure_factor(tmp_path, box, mu, flow):
    run = make_modes(tmp_path, box, *uniform_gas(box, mu, WAVES, flow))
    found = dynamic_structure_factor(run, run.modes())
    waves = np.rint(found.k / found.k.attrs["spacing"]).values
    assert waves.tolist() == list(range(-4, 5))
    is_covered, free = np.isin(waves, WAVES), (box["hbar"] * found.k) ** 2 / (2 * box["mass"][0])
    exact = np.sqrt(free / (free + 2 * mu)).values * is_covered
    assert difference(found.structure_factor.values, exact) < 1e-12
    assert waves[found.weight.argmax("k")].tolist() == WAVES
    assert found.f_sum_share.values[waves != 0] == pytest.approx(1.0 * is_covered[waves != 0])
    assert difference(found.broadened.integrate("omega").values, exact) < 1e-5
    centres = (found.broadened * found.omega).integrate("omega") - found.frequency @ found.weight
    assert abs(centres).max() < 1e-5 * abs(found.frequency).max()


def test_trapped_components_absorb_poissons_numbers_of_quanta(mixture):
    found = dynamic_structure_factor(mixture, mixture.modes()).sel(k=slice(0.01, 3))
    assert found.sizes["k"] > 25  # finer than the box's wavenumbers
    recoils, shares = np.outer([1, 1 / 2], found.k**2 / 2), np.array([[0.75], [0.25]])
    exact = np.concatenate([shares * poisson.pmf(n, recoils) for n in range(1, 5)])
    assert difference(found.weight.values, exact) < 1e-7
    covered = np.average(poisson.cdf(3, recoils), axis=0, weights=shares * recoils)
    assert found.f_sum_share.values == pytest.approx(covered, rel=1e-6)


def test_response_says_how_much_of_the_sum_rule_is_covered(tube, mixture, post, tmp_path):
    printed = post("response", tube.directory, "-o", tmp_path / "s.csv").out
    assert "to within 5% up to |k| = 0.942 1/µm" in printed
    table = pd.read_csv(tmp_path / "s.csv")
    assert abs(table["k"][table["weight"].idxmax()]) == pytest.approx(3 * np.pi / 10e-6)
    printed = post("response", mixture.directory, "--along", "y", "-o", tmp_path / "s.csv").out
    assert "8 modes cover 0% of the f-sum rule" in printed


def test_spectra_in_si_are_in_hertz(tube):
    hertz = tube.modes().frequency.values / (2 * np.pi)
    (axes,) = draw_mode_spectrum(tube).axes
    assert axes.get_ylabel() == "frequency (2π·Hz)"
    assert axes.lines[0].get_ydata() == pytest.approx(hertz)
    found = dynamic_structure_factor(tube, tube.modes(), width=2 * np.pi * 2)
    (image,) = draw_response(tube, found).axes[0].images
    column, (_, _, low, high) = image.get_array()[:, 5], image.get_extent()
    step = (high - low) / len(column)
    assert low + step * (column.argmax() + 0.5) == pytest.approx(hertz[0], abs=step)
    assert column.sum() * 2 * np.pi * step / 1e3 == pytest.approx(float(found.weight[0, 5]), 1e-4)


def test_a_sound_wave_travels_one_wavelength_in_a_period(ring):
    frames, x = quench.Excitation(ring.modes(), 3).period(phase=0.4), mesh(RING)[0]
    height = 2 * np.sqrt(50 * 2 / 8**0.5) / (2 * np.pi)  # 2 sqrt(N S(k)) / L
    for number in (0, 7, 29):
        exact = height * np.cos(2 * (x - x[0]) - 2 * np.pi * number / len(frames) - 0.4)
        assert difference(frames[number].delta_density.values, exact) < 1e-12


def test_a_growing_mode_is_shown_for_three_e_foldings(tmp_path, post):
    run = make_modes(tmp_path, RING, *uniform_gas(RING, -0.75, [1, 2]))
    first, *_, last = quench.Excitation(run.modes(), 1).period()
    assert float(last.t) == pytest.approx(2.9 * 2**0.5)
    assert difference(last.delta_density.values, np.exp(2.9) * first.delta_density.values) < 1e-12
    assert draw_mode_spectrum(run).axes[1].lines[1].get_ydata() == pytest.approx([0.5**0.5])
    assert "mode 1 grows" in post("response", tmp_path, status=2).err


def test_growth_beyond_the_listed_modes_is_not_hidden(ring, post):
    (ring.directory / "diagnostics.csv").write_text("stage,step,t,growth_max\n1,0,0,\n1,1,0,0.25\n")
    assert "unstable: growth_max = 0.25" in post("modes", ring.directory, "--dpi", 20).out
    assert "a mode beyond these grows" in post("response", ring.directory, status=2).err


def test_components_share_a_scale_round_zero(mixture):
    first, second, *bars = draw_mode(mixture, mixture.modes(), 2).axes
    assert [bar.get_ylabel() for bar in bars] == ["delta_density1", "delta_density2"]
    peak = float(quench.Excitation(mixture.modes(), 2).frame().delta_density.max())
    assert [bar.get_ylim() for bar in bars] == [pytest.approx((-peak, peak))] * 2
    assert [np.ptp(a.images[0].get_array()[..., 0]) > 0 for a in (first, second)] == [False, True]


def test_a_volume_is_cut_through_the_crest_in_micrometres(tube):
    figure = draw_mode(tube, tube.modes(), 1)
    assert [axes.get_title() for axes in figure.axes[1:3]] == ["y = -0.75 µm", "x = -9.583 µm"]
    assert figure.axes[-1].get_ylabel() == "delta_density (1/µm³)"


def test_a_mode_of_an_empty_component_has_no_density_to_draw(tmp_path, post):
    box = stage([32], [12], mass=[1, 1])
    make_modes(tmp_path, box, *ideal_mixture(box, [1, 0], 1))
    assert "changes no density" in post("plot", tmp_path, "--mode", 2, status=2).err
    post("plot", tmp_path, "abs(u2)", "--mode", 2, "--dpi", 20)


def test_commands_draw_a_mode(ring, post):
    printed = post("movie", ring.directory, "--mode", 2, "--every", 10, "--dpi", 30).out
    assert Image.open(printed.strip()).n_frames == 3
    printed = post("plot", ring.directory, "--mode", 2, "--history", "--dpi", 30).out
    assert printed.endswith("delta_density_mode_2_of_stage_1_history.png\n")


def test_an_excited_state_has_the_density_of_the_picture(ring, post, tmp_path):
    words = "--mode", 4, "--amplitude", 1e-4, "--phase", 1, "-o", tmp_path / "start.h5"
    printed = post("excite", ring.directory, *words).out
    with h5py.File(tmp_path / "start.h5") as file:
        change = np.abs(file["psi"][:]) ** 2 - 50 / (2 * np.pi)
    frame = quench.Excitation(ring.modes(), 4).frame(phase=1)
    assert difference(change, 1e-4 * frame.delta_density.values) < 1e-4
    assert f"{100 * 2e-4 * (2 / 8**0.5 / 50) ** 0.5:.3g}% of its peak" in printed


def test_no_mode_may_have_converged(tmp_path, post):
    run = make_modes(tmp_path, RING, uniform_gas(RING, 1, [])[0], [])
    assert run.modes().u.shape == (0, 32)
    assert "no mode of stage 1 converged" in post("modes", tmp_path, status=2).err
    assert "needs modes" in post("response", tmp_path, status=2).err


def without_last_line(path):
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))


def without_v(path):
    with h5py.File(path, "r+") as file:
        del file["v"]


def with_nan(path):
    with h5py.File(path, "r+") as file:
        file["u"][0, 3] = np.nan


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("modes_1.csv", lambda path: path.unlink(), "it is gone"),
        ("modes_1.csv", lambda path: path.write_text(""), "cannot read"),
        ("modes_1.csv", lambda path: path.write_text(path.read_text()[:-2]), "incomplete"),
        ("modes_1.csv", lambda path: path.write_text("mode,growth\n"), "no column frequency"),
        ("modes_1.csv", without_last_line, "lists 5"),
        ("modes_1.h5", lambda path: path.unlink(), "it is gone"),
        ("modes_1.h5", lambda path: path.write_bytes(path.read_bytes()[:999]), "cannot read"),
        ("modes_1.h5", without_v, "lacks v"),
        ("modes_1.h5", with_nan, "not finite"),
    ],
)
def test_a_damaged_file_is_named(ring, post, name, damage, message):
    damage(ring.directory / name)
    printed = post("plot", ring.directory, "--mode", 1, status=2).err
    assert name in printed
    assert message in printed


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("modes -o {}/modes_1.csv", "the run's own files"),
        ("excite --mode 1 --amplitude 1 -o {}/modes_1.h5", "the run's own files"),
        ("modes --stage 2", "no modes stage 2; there are 1"),
        ("plot --mode 1 --time 0", "leave out --mode or --time"),
        ("movie --phase 1", "--phase needs --mode"),
        ("response --along z", "no axis 'z'"),
        ("response --width 1e-9", "widen them"),
    ],
)
def test_a_bad_request_is_refused(ring, post, words, message):
    command, *options = (word.format(ring.directory) for word in words.split())
    assert message in post(command, ring.directory, *options, status=2).err


def test_a_run_without_modes_says_so(runs):
    with pytest.raises(quench.QuenchError, match='no stage with kind = "modes"'):
        runs("cloud").modes()
