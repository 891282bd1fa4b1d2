"""Vortices, momenta and spectra of the fields of [equations]."""

import numpy as np
import pandas as pd
import pytest

import quench
from harness import SPREAD, Workspace
from quench import analysis
from quench.pictures.vortices import draw_tracks

WALLS = "boundary={x='insulated', y='insulated'}"


def start(directory, *changes, **options):
    work = Workspace(directory, SPREAD)
    return quench.load(work.run("stage.1.duration=0", *changes, **options).directory)


def peaks(values):
    """The values that are more than rounding, by their wavenumber."""
    kept = values[values > 1e-12]
    return dict(zip(kept.k.values.round(9), kept.values, strict=True))


@pytest.fixture(scope="module")
def waves(tmp_path_factory):
    fields = "initial={w='2 + 3*cos(3*x + 4*y) + sin(2*y)', A='2*exp(i*(3*x - 4*y))', B='i'}"
    return start(tmp_path_factory.mktemp("waves"), "equations={w=0, A=0, B=0}", fields, ranks=3)


def test_a_power_spectrum_has_each_wave_in_its_shell(waves):
    real = analysis.power_spectrum(waves, waves.state(), "w")
    assert peaks(real.power) == pytest.approx({0: 4, 2: 0.5, 5: 4.5})
    assert real.power.total == pytest.approx(9)
    assert real.structure_factor[2] == pytest.approx(0.5 * (2 * np.pi) ** 2 / 12)  # of 12 modes
    assert peaks(analysis.power_spectrum(waves, waves.state(), "A").power) == pytest.approx({5: 4})


def test_a_vorticity_gives_the_energy_of_its_flow(waves):
    found = analysis.energy_spectrum(waves, waves.state(), "w")
    assert peaks(found.energy) == pytest.approx({2: 0.25 / 4, 5: 2.25 / 25})
    assert found.enstrophy.total == pytest.approx(4.5)


def test_a_complex_field_has_momenta_and_a_kinetic_energy(waves):
    density = analysis.momentum_distribution(waves, waves.state(), "A").density
    assert density.sel(kx=3, ky=-4, method="nearest") == pytest.approx(4 * (2 * np.pi) ** 2)
    spectra = analysis.kinetic_spectra(waves, waves.state(), "A")
    assert spectra.incompressible.energy == pytest.approx(4 * 25 / 2 * (2 * np.pi) ** 2)


def test_between_walls_the_modes_are_standing_waves(tmp_path):
    fields = "initial={u='cos(1.5*x)*cos(2*y)', w='sin(1.5*x)*sin(2*y)', A='i*(2 + cos(x/2))'}"
    run = start(tmp_path, "equations={u=0, w=0, A=0}", fields, WALLS)
    state = run.state()
    assert peaks(analysis.power_spectrum(run, state, "u").power) == pytest.approx({3: 1 / 4})
    energy = analysis.energy_spectrum(run, state, "w").energy
    assert peaks(energy) == pytest.approx({3: 1 / 8 / 2.5**2})
    pressure = analysis.kinetic_spectra(run, state).quantum_pressure
    assert pressure.energy == pytest.approx((2 * np.pi) ** 2 / 16)


def test_the_commands_write_each_kind(waves, post, tmp_path):
    for words, stem, column in [
        (["spectrum", "w"], "power_spectrum_w", "structure_factor"),
        (["spectrum", "w", "--kind", "energy"], "energy_spectrum_w", "enstrophy"),
        (["spectrum", "A"], "spectrum_A", "compressible"),
        (["momentum", "A"], "momentum_A", "density"),
    ]:
        post(words[0], waves.directory, *words[1:], "-o", tmp_path, "--dpi", 30)
        assert column in pd.read_csv(tmp_path / f"{stem}_000000.csv")
        assert (tmp_path / f"{stem}_000000.png").exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["momentum"], "complex fields A, B; name one"),
        (["momentum", "w"], "w is real"),
        (["spectrum", "--kind", "power"], "fields A, B, w; name one"),
        (["spectrum", "A", "--kind", "energy"], "not a vorticity"),
        (["spectrum", "psi"], "there is no field 'psi'"),
    ],
)
def test_a_request_that_means_nothing_says_why(waves, post, words, cause):
    assert cause in post(words[0], waves.directory, *words[1:], status=2).err


def test_a_lone_real_field_has_only_a_power_spectrum(runs, post, tmp_path):
    directory = runs("rod").directory
    post("spectrum", directory, "-o", tmp_path / "rod.csv")
    assert "no complex field" in post("momentum", directory, status=2).err
    assert "needs a 2D run" in post("spectrum", directory, "--kind", "energy", status=2).err


def test_the_vortices_of_a_drifting_field_are_tracked(tmp_path):
    changes = ["equations={n=0, A='-dx(A)'}", "initial={A='sin(x - 1) + i*sin(y - 2)'}"]
    changes += ["stage.1.duration=3", "output={vortices=true, snapshot_every=0.5}"]
    run = start(tmp_path, *changes)
    found = analysis.vortex_tracks(run)
    ways = found.points.groupby("track")["x_unwrapped"].agg(lambda x: x.iloc[-1] - x.iloc[0])
    assert ways.tolist() == pytest.approx([3] * 4, abs=0.02)
    assert found.events.empty
    assert [axes.get_title() for axes in draw_tracks(run, found).axes] == ["A"]
