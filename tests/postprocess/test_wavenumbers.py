"""Momentum distributions and kinetic-energy spectra."""

import numpy as np
import pandas as pd
import pytest
from made_runs import HBAR, RUBIDIUM, make_run, mesh, stage

import quench
from harness import ROOT, difference
from quench.analysis import kinetic_spectra, momentum_distribution, momentum_profiles

PARTS = ("incompressible", "compressible", "quantum_pressure")


def analysed(analysis, path, box, **fields):
    run = make_run(path, [box], [(0, 1, fields)])
    return analysis(run, run.snapshots[0])


def energies(spectra, suffix=""):
    return np.array([float(spectra[part + suffix].sum() * spectra.k[1]) for part in PARTS])


@pytest.mark.parametrize("periodic", [[True], [True, False], [False, True, True]], ids=str)
def test_a_moving_gaussian_has_a_gaussian_of_momenta(tmp_path, periodic):
    count, micron = len(periodic), 1e-6
    widths, kicks = micron * np.array([1, 0.8, 0.7]), np.array([1, -0.5, 0.3]) / micron
    box = stage([40, 35, 32][:count], micron * np.array([16, 13, 12][:count]), periodic)
    psi = np.sqrt(1e5)
    for at, width, kick in zip(mesh(box), widths, kicks, strict=False):
        psi = psi * np.exp(-((at / width) ** 2) / 2 + 1j * kick * at) / (np.pi * width**2) ** 0.25
    density, phase = np.abs(psi) ** 2, np.angle(psi)
    found = analysed(momentum_distribution, tmp_path, box, density=density, phase=phase)
    exact = 1e5
    for axis, width, kick in zip("xyz"[:count], widths, kicks, strict=False):
        exact = (
            np.exp(-((width * (found[f"k{axis}"] - kick)) ** 2)) * width / np.sqrt(np.pi) * exact
        )
    assert difference(found.density, exact) < 1e-9
    profiles = momentum_profiles(found).groupby("along")
    assert len(profiles) == count + 1
    for _, rows in profiles:
        assert rows["density"].sum() * np.diff(rows["k"])[0] == pytest.approx(1e5)


def test_a_box_mode_has_the_momenta_of_a_cosine_cut_off_at_the_walls(tmp_path):
    box = stage([200], [np.pi], periodic=False)
    psi = np.sqrt(2 / np.pi) * np.cos(mesh(box)[0]) + 0j
    found = analysed(momentum_distribution, tmp_path, box, psi=psi).density
    exact = [4 / np.pi**2, 1 / 4, 4 / (9 * np.pi**2), 0]
    assert found.sel(kx=[0, 1, 2, 3], method="nearest").values == pytest.approx(exact, abs=1e-4)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_a_sound_wave_is_compressible_at_its_wavenumber(tmp_path, dimensions):
    sides = 1e-6 * np.array([8, 4, 3][:dimensions])
    box = stage([48, 36, 4][:dimensions], sides, hbar=HBAR, mass=[RUBIDIUM, 2 * RUBIDIUM])
    x, y = mesh(box)[:2]
    k = 2 * np.pi / sides[0]
    wave = 1e10 * np.exp(0.1j * np.sin(3 * k * x + 4 * k * y))
    ripple = 1e10 * (1 + 0.1 * np.cos(2 * k * x))
    fields = {"psi1": wave.astype("complex64"), "psi2": ripple.astype("complex64")}
    found = analysed(kinetic_spectra, tmp_path, box, **fields)
    unit = HBAR**2 / (2 * RUBIDIUM) * 1e20 * (0.1 * k) ** 2 / 2 * sides.prod()
    assert energies(found, "1") / unit == pytest.approx([0, 25, 0], abs=1e-4)
    assert energies(found, "2") / unit == pytest.approx([0, 0, 2], abs=1e-4)
    assert energies(found) / unit == pytest.approx([0, 25, 2], abs=1e-4)
    assert float(found.compressible.idxmax()) == pytest.approx(5 * k)


def vortex_array(x, y):
    """Of alternating signs, at the zeros of both cosines."""
    unit = np.cos(x) + 1j * np.cos(y)
    return unit / np.sqrt(np.abs(unit) ** 2 + 0.15**2)


@pytest.mark.parametrize("points", [160, 162], ids=["cores between points", "cores on points"])
def test_an_array_of_vortices_is_incompressible_with_a_tail_from_their_cores(tmp_path, points):
    box = stage([points, points], [2 * np.pi] * 2)
    found = analysed(kinetic_spectra, tmp_path, box, psi=vortex_array(*mesh(box)))
    incompressible, compressible, _ = energies(found)
    assert compressible < 0.1 * incompressible
    tail = found.incompressible.sel(k=slice(25, 45))
    assert np.polyfit(np.log(tail.k), np.log(tail), 1)[0] == pytest.approx(-3, abs=0.3)


@pytest.mark.parametrize("periodic", [[False, False], [True, False], [False, True, False]], ids=str)
def test_walls_give_the_spectra_of_the_box_with_its_mirror_images(tmp_path, periodic):
    count = len(periodic)
    points, sides = np.array([30, 25, 24][:count]), np.array([4, 5, 3][:count])
    box = stage(points.tolist(), sides.tolist(), periodic)
    x, y, *z = (np.pi * at / side for at, side in zip(mesh(box), sides, strict=True))
    psi = 0.3 + np.sin(2 * x) + 1j * np.sin(2 * y + 0.4) + 0.5j * np.cos(2 * x + 2 * sum(z))
    for angle, is_periodic in zip((x, y, *z), periodic, strict=True):
        psi = psi * (1 if is_periodic else np.cos(angle))
    mirrored, copies = psi, np.where(periodic, 1, 2)
    for axis in count - 1 - np.flatnonzero(copies == 2):
        mirrored = np.concatenate([mirrored, -np.flip(mirrored, axis)], axis)
    large = stage((copies * points).tolist(), (copies * sides).tolist())
    found = analysed(kinetic_spectra, tmp_path / "walls", box, psi=psi)
    exact = analysed(kinetic_spectra, tmp_path / "images", large, psi=mirrored) / copies.prod()
    for part in PARTS:
        ours, theirs = (float(s.k.weighted(s[part]).mean()) for s in (found, exact))
        assert ours == pytest.approx(theirs, abs=float(found.k[1]) / 2)
    assert energies(found) == pytest.approx(energies(exact), rel=1e-3)


def test_the_files_integrate_to_the_solvers_norms_and_kinetic_energy(copy_of, post):
    run = copy_of("flight")
    first, last = (stage["final"] for stage in run.summary["stages"])
    table, _ = post("momentum", run.directory, "--state", 1, "--dpi", 30).out.splitlines()
    radial = pd.read_csv(table).query("along == 'radial'")
    norms = radial[["density", "density1", "density2"]].sum() * radial["k"].iloc[1]
    assert norms.tolist() == pytest.approx([first[name] for name in ("norm", "norm1", "norm2")])
    table, _ = post("spectrum", run.directory, "--dpi", 30).out.splitlines()
    spectra = pd.read_csv(table)
    energy = spectra[list(PARTS)].to_numpy().sum() * spectra["k"][1]
    assert energy / last["energy_kinetic"] == pytest.approx(1)


def test_what_cannot_be_transformed_says_why(runs, work, post, tmp_path):
    strided = work.run("output.stride=2").directory
    refusals = {
        "is strided": strided,
        "no setup.json": ROOT / "tests/formats/1/gpe",
        "neither psi nor": work.run("output.fields=['density']").directory,
    }
    for cause, directory in refusals.items():
        (line,) = post("spectrum", directory, "-o", tmp_path / "a.csv", status=2).err.splitlines()
        assert cause in line
    post("spectrum", strided, "--state", 1, "-o", tmp_path / "a.csv")
    with pytest.raises(quench.QuenchError, match="a view lacks"):
        momentum_distribution(runs("ball"), runs("ball").views["mid"][0])
