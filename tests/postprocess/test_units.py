"""Pictures of a condensate in SI show micrometres and milliseconds; data and options stay in SI."""

import numpy as np
import pytest
import xarray as xr
from made_ensembles import make_ensemble
from made_runs import HBAR, RUBIDIUM, make_run, mesh, stage

from quench import analysis, fit_power_law
from quench.pictures.correlations import draw_correlations
from quench.pictures.cuts import Cut
from quench.pictures.diagnostics import draw_diagnostics
from quench.pictures.fields import Style, draw_fields
from quench.pictures.history import draw_history
from quench.pictures.scans import draw_scan
from quench.pictures.scenes import Camera, new_scene
from quench.pictures.surfaces import draw_surfaces
from quench.pictures.vortices import draw_tracks
from quench.pictures.wavenumbers import draw_field_spectra, draw_momentum, draw_spectra
from quench.units import Units

KILOHERTZ = 2 * np.pi * HBAR * 1e3
BOX = stage([16, 12, 10], [8e-6, 6e-6, 5e-6], hbar=HBAR, mass=[RUBIDIUM])


def heading(figure):
    return figure.texts[0].get_text()


def integral(line):
    x, y = line.get_data()
    return y.sum() * (x[1] - x[0])


@pytest.fixture
def gas(tmp_path):
    """Three atoms in each cubic micrometre, which move with one wave across the box."""
    x = mesh(BOX)[0]
    fields = {"psi": np.sqrt(3e18) * np.exp(2j * np.pi * x / 8e-6), "V": 1e-30 + 0 * x}
    return make_run(tmp_path, [BOX], [(0, 1, fields), (2.5e-3, 1, fields)])


@pytest.mark.parametrize(
    ("name", "cut", "label", "value"),
    [
        ("density", Cut({"y": 0, "z": 0}), "density (1/µm³)", 3),
        ("density", Cut({"y": 0}, ("z",)), "∫ density dz (1/µm²)", 15),
        ("density", Cut({}, ("y", "z")), "∫ density dy dz (1/µm)", 90),
        ("abs(psi)", Cut({"y": 0, "z": 0}), "abs(psi) (1/√µm³)", 3**0.5),
        ("V", Cut({"y": 0, "z": 0}), "V", 1e-30),
        ("V", Cut({"y": 0}, ("z",)), "∫ V dz (lengths in m)", 5e-36),
    ],
)
def test_a_field_has_the_unit_that_its_cut_leaves(gas, name, cut, label, value):
    figure = draw_fields(gas, gas.snapshots[-1], [name], Style(cut))
    (axes,) = figure.axes
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("x (µm)", label)
    assert axes.lines[0].get_xdata()[0] == pytest.approx(-3.75)
    assert axes.lines[0].get_ydata() / value == pytest.approx(1)
    assert heading(figure).endswith("t = 2.5 ms")


def test_a_history_of_a_summed_view_counts_both_sums(gas):
    column = (gas.snapshots[0].density.sum("z") * 0.5e-6).to_dataset()
    about = gas.snapshots[0].attrs | {"view": "sum over z"}
    frames = [column.assign_coords(t=t).assign_attrs(about) for t in (0, 4e-3)]
    axes, bar = draw_history(gas, frames, ["density"], Style(Cut(sums=("y",)))).axes
    assert (axes.get_ylabel(), bar.get_ylabel()) == ("t (ms)", "∫ density dz dy (1/µm)")
    assert axes.images[0].get_extent() == pytest.approx([-4, 4, 0, 4])
    assert bar.get_ylim()[1] == pytest.approx(90, rel=2e-3)


def test_places_and_limits_are_given_in_si(gas):
    style = Style(Cut({"z": 1.3e-6}), limits=(1e18, 5e18))
    axes, bar = draw_fields(gas, gas.snapshots.at(2e-3), ["density"], style).axes
    assert axes.get_title() == "z = 1.25 µm"
    assert bar.get_ylim() == pytest.approx((1, 5))


def test_a_scene_is_in_micrometres(gas):
    _, axes, unit = new_scene(np.full(3, -4e-7), np.full(3, 4e-7), Camera(), Units(gas).length)
    assert (axes.get_zlabel(), unit) == ("z (µm)", 1e-6)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_cloud_in_si_has_the_surface_of_its_twin_in_natural_units(tmp_path, dtype):
    def surface(name, box, length, peak):
        density = peak * np.exp(-sum((x / length) ** 2 for x in mesh(box)))
        run = make_run(tmp_path / name, [box], [(0, 1, {"density": density.astype(dtype)})])
        (axes, _) = draw_surfaces(run, run.snapshots[0]).axes
        return np.sort(axes.collections[0].get_facecolor(), axis=0), axes.get_xlim()

    colours, ends = surface("si", BOX, 1e-6, 3e21)
    expected_colours, expected_ends = surface("natural", stage([16, 12, 10], [8, 6, 5]), 1, 1)
    assert colours == pytest.approx(expected_colours, abs=0.02)
    assert ends == pytest.approx(expected_ends, rel=1e-5)


def test_a_cropped_sum_states_its_range(gas):
    style = Style(Cut({"y": 0.2e-6}, ("z",)), crop={"z": (0, 1.1e-6)})
    (axes,) = draw_fields(gas, gas.snapshots[0], ["density"], style).axes
    assert axes.get_title() == "y = 0.25 µm, sum over z, from z = 0 µm to z = 1 µm"
    assert axes.lines[0].get_ydata() == pytest.approx(3)


def test_only_the_solvers_columns_are_converted(tmp_path):
    table = "stage,step,t,norm,energy,angular_momentum,centre,vortex_length\n"
    table += f"1,0,0.002,50,{7 * KILOHERTZ},{4 * HBAR},2e18,1e-6\n"
    run = make_run(tmp_path, [BOX], diagnostics=table)
    deck = "[gpe]\n[output]\nprobes = {centre = [0, 0, 0]}\nintegrals = {vortex_length = 'x'}\n"
    (tmp_path / "deck.toml").write_text(deck)
    shown = {a.get_title(): a.lines[0].get_xydata()[0] for a in draw_diagnostics(run).axes}
    assert {title: y for title, (_, y) in shown.items()} == pytest.approx(
        {
            "norm": 50,
            "energy (h·kHz)": 7,
            "angular_momentum (ħ)": 4,
            "centre (1/µm³)": 2,
            "vortex_length": 1e-6,
        }
    )
    assert shown["norm"][0] == pytest.approx(2)


def test_spectra_integrate_to_their_totals_in_the_shown_units(gas):
    frame, atoms, k = gas.snapshots[0], 3 * 8 * 6 * 5, 2 * np.pi / 8
    momenta = analysis.momentum_distribution(gas, frame)
    plane, profiles, _ = draw_momentum(gas, momenta, analysis.momentum_profiles(momenta)).axes
    assert (plane.get_xlabel(), integral(profiles.lines[0])) == ("kx (1/µm)", pytest.approx(atoms))
    assert plane.images[0].get_array().max() * k * (2 * np.pi / 6) == pytest.approx(atoms)

    wave = frame.assign(psi=frame.psi.real + 0j)  # a standing wave has energy away from k = 0
    spectra = analysis.kinetic_spectra(gas, wave)
    lines = draw_spectra(gas, spectra).axes[0].lines
    energy = sum(float(values[1:].sum()) for values in spectra.values()) * k * 1e6
    assert sum(map(integral, lines)) == pytest.approx(energy / KILOHERTZ)

    power, structure = draw_field_spectra(gas, analysis.power_spectrum(gas, frame, "psi")).axes
    assert (power.get_title(), integral(power.lines[0])) == (
        "mean power (1/µm³): 3",
        pytest.approx(3),
    )
    assert structure.get_ylabel() == "structure factor"


def test_tracks_are_in_micrometres(runs):
    run = runs("flight")
    figure = draw_tracks(run, analysis.vortex_tracks(run))
    assert figure.axes[0].get_xlim() == pytest.approx((-16, 16))
    assert heading(figure).endswith("from t = 0 ms to 3 ms")


def test_a_scan_its_fit_and_correlations_are_converted(tmp_path):
    line = stage([8], [4e-6], hbar=HBAR, mass=[RUBIDIUM])
    run = make_ensemble(tmp_path, [line], np.full((3, 8), 1e3 + 0j))
    a = np.array([1.0, 2, 3])
    columns = {"energy": ("a", KILOHERTZ * a**2), "energy_error": ("a", 0 * a)}
    data = xr.Dataset(columns, {"a": a, "t": 1e-3})
    (axes,) = draw_scan(run, data, {"energy": fit_power_law(data, "energy")}).axes
    assert axes.get_title() == "energy (h·kHz)"
    assert [own.get_ydata() for own in axes.lines] == [pytest.approx(a**2)] * 2

    axes = draw_correlations(run, analysis.correlations(run, run.state())).axes[0]
    assert (axes.get_xlabel(), axes.lines[0].get_xdata()[1]) == ("r (µm)", pytest.approx(0.5))
