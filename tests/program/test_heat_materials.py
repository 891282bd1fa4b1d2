"""Named materials, contacts, the fields of the flux, and the balance of energy."""

import math

import h5py
import numpy as np
import pytest

from harness import errors, final, settings

STEADY = "stage=[{kind='steady_state', tolerance=1e-11}]"
HELD = "boundary={x_min={temperature=1}, x_max={temperature=0}}"


def pair(where, second="2", contact=0.25):
    return (
        f"heat={{materials=[{{name='a', where='1', conductivity=1}}, {{name='b', where='{where}', "
        f"conductivity='{second}'}}], contacts=[{{between=['b', 'a'], resistance={contact}}}]}}"
    )


@pytest.mark.parametrize("place", [0.5, 0.43, 0.01, 0.53125])
@pytest.mark.parametrize("second", ["2", "2 + 1e-12*T"])
def test_a_contact_adds_its_resistance(heat, device, place, second):
    probes = f"output.probes={{before=[{place - 0.005}, 0.5], after=[{place + 0.005}, 0.5]}}"
    row = final(heat.run(pair(f"x > {place}", second), HELD, STEADY, probes, device=device))
    flow = 1 / (place + 0.25 + (1 - place) / 2)
    assert row["flow_x_min"] == pytest.approx(flow, rel=1e-8)
    assert row["before"] - row["after"] == pytest.approx(flow * (0.25 + 0.0075), rel=1e-6)


def test_a_contact_between_the_labels_of_an_array(heat, device):
    with h5py.File(heat.path / "labels.h5", "w") as file:
        file["a"] = np.tile(np.arange(16) >= 8, (12, 1)).astype(np.int8)
    deck = ["parameters.a={file='labels.h5'}", pair("a == 1"), HELD, STEADY]
    assert final(heat.run(*deck, device=device))["flow_x_min"] == pytest.approx(1, rel=1e-8)


def test_a_round_contact_has_its_true_area(heat):
    deck = ["grid.points=[48,48]", pair("(x - 0.5)^2 + (y - 0.5)^2 < 0.09", "1", 1000), STEADY]
    deck += ["heat.source=(x - 0.5)^2 + (y - 0.5)^2 < 0.04", "boundary.x={temperature=0}"]
    row = final(heat.run(*deck))
    assert row["T_max"] == pytest.approx(1000 * 0.04 / 0.6, rel=0.01)


def test_later_materials_win_and_a_power_is_a_total(heat, device):
    materials = (
        "heat.materials=[{name='die', where='x < 0.47', power='6*t', capacity=3}, "
        "{name='via', where='x < 0.47 and 0.3 < y < 0.61', source=2}]"
    )
    run = heat.run(materials, "heat.capacity=1", "stage.1.duration=1", device=device)
    via = 2 * 0.47 * 0.31
    assert run.diagnostics["source_power"] == pytest.approx(6 * run.diagnostics["t"] + via)
    assert final(run)["stored_heat"] == pytest.approx(3 + via, rel=1e-6)


def test_only_the_material_with_latent_heat_melts(heat, device):
    materials = (
        "heat={materials=[{name='shell', where='x < 0.9', conductivity=100}, {name='wax', "
        "where='0.2 < x < 0.51', conductivity=100, latent_heat=10, melting_range=[1,1]}], source=1}"
    )
    deck = [materials, "grid={points=[9], x=[0,1]}", "initial.T=0", "stage.1.duration=6"]
    deck += ["stage.1.tolerance=1e-4", "output.integrals={melt='liquid_fraction'}"]
    row = final(heat.run(*deck, device=device))
    assert row["melt"] == pytest.approx(0.31)
    assert (row["stored_heat"], row["T_mean"]) == pytest.approx((5.4, 2.3 / 0.9), rel=1e-6)


def test_stored_heat_goes_on_through_stages_changes_and_restarts(heat, device):
    deck = ["heat={conductivity=1, source=2, capacity='3 + T/2'}", "initial.T=1"]
    deck += [
        "stage=[{duration=1}, {duration=1, grid={points=[5,4]}}, {duration=0, apply={T=1}}, "
        "{duration=1}]"
    ]
    whole = heat.run(*deck, device=device)
    stored = [stage["final"]["stored_heat"] for stage in whole.summary["stages"]]
    assert stored == pytest.approx([2, 4, 0, 2], abs=1e-4)
    options = [heat.deck, *settings(*deck), "--device", device, "--output", "parts"]
    assert heat.call(*options, "--stop-after", 150).returncode != 2
    assert heat.call(*options, "--resume").returncode == 0
    table = (heat.path / "parts/diagnostics.csv").read_text()
    assert table == (heat.path / "run1/diagnostics.csv").read_text()


def test_the_flux_and_the_rate_are_fields(heat, device):
    deck = ["grid.points=[64,2]", "heat.conductivity=2", "stage.1.duration=0"]
    deck += ["output.fields=['flux_x', 'dT_dt']", "output.views={cut={y=0.3}}"]
    run = heat.run(*deck, device=device)
    x = (np.arange(64) + 0.5) / 64
    frame = run.snapshots[0]
    assert frame["flux_x"][0] == pytest.approx(2 * math.pi * np.sin(math.pi * x), abs=5e-3)
    assert frame["dT_dt"][0] == pytest.approx(-2 * math.pi**2 * np.cos(math.pi * x), abs=5e-3)


def test_a_jump_drives_a_periodic_composite(heat, device):
    deck = ["boundary.x={periodic=true, jump=-3}", "heat.conductivity=if(x < 0.3, 1, 7)", STEADY]
    deck += ["output.probes={first=[0, 0.5], last=[1, 0.5]}", "output.minima={slope='dx(T)'}"]
    row = final(heat.run(*deck, device=device, ranks=2))
    assert (row["flow_x_min"], row["flow_x_max"], row["slope"]) == pytest.approx((7.5, -7.5, -7.5))
    assert row["last"] - row["first"] == pytest.approx(-3)


def test_new_names_give_way_to_a_decks_own(heat):
    heat.deck.write_text(heat.deck.read_text().replace("a = 1", "flux_x = 3\nnormal_y = 2", 1))
    row = final(heat.run("heat.source=flux_x*normal_y", "output.integrals={stored_heat='7'}"))
    assert (row["source_power"], row["stored_heat"]) == pytest.approx((6, 7))


@pytest.mark.parametrize("solid", [False, True])
def test_a_face_remembers_its_own_peak(heat, device, solid):
    deck = ["grid={points=[10], x=[0,1]}", "initial.T=0", "parameters.a=10"]
    deck += ["heat.solid=x > 0.22", "boundary.surface={flux='a'}"] if solid else []
    deck += [] if solid else ["boundary.x_min={flux='a'}"]
    at = 0.22 * solid
    deck += [f"output.probes={{face=[{at}], peak={{at=[{at}], of='T_peak'}}}}"]
    deck += ["stage=[{duration=0.02}, {duration=0.1, set={a=0}}]"]
    hot, cooled = (stage["final"] for stage in heat.run(*deck, device=device).summary["stages"])
    assert cooled["peak"] == pytest.approx(hot["face"], rel=1e-9)
    assert cooled["face"] < 0.5 * cooled["peak"]


def test_a_cold_ambient_draws_a_warning_unless_the_scale_is_given(heat):
    deck = ["initial.T=80", "boundary.x={emissivity=0.9, ambient=20}"]
    assert "Celsius" in heat.call(heat.deck, *settings(*deck)).stderr
    given = heat.call(heat.deck, *settings(*deck, "heat.absolute_zero=0"), "--overwrite")
    assert (given.returncode, given.stderr) == (0, "")


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        ("materials=[{name='a', where='x < 1'}]", "needs a 'conductivity'"),
        ("conductivity=1, materials=[{name='a', where='x > 2', power=1}]", "no volume"),
        ("conductivity=1, materials=[{name='a', where=1, power=1, source=1}]", "not both"),
        ("conductivity=1, materials=[{name='a', where=1}, {name='a', where=1}]", "this name"),
        (
            "conductivity=1, materials=[{name='a', where=1, capacity=4e6}, {name='b', where=1}]",
            "needs a 'capacity'",
        ),
        (
            "conductivity=1, materials=[{name='die', where=1}], "
            "contacts=[{between=['die', 'lid'], resistance=1}]",
            "no material is called 'lid'",
        ),
    ],
)
def test_refusals(heat, section, cause):
    result = heat.call(heat.deck, *settings(f"heat={{{section}}}"))
    assert result.returncode == 2
    assert cause in errors(result)[0]


def test_a_probe_follows_the_flux_across_a_jump_on_a_periodic_seam(heat):
    run = heat.run(
        "grid={points=[20], x=[0,1]}",
        "heat.conductivity=if(x < 0.3, 10, 1)",
        "boundary.x={periodic=true, jump=1}",
        "stage=[{kind='steady_state'}]",
        "output.probes={start=[0], centre=[0.025], near_end=[0.99], end=[1]}",
    )
    row, flux = final(run), 1 / (0.03 + 0.7)
    assert row["centre"] - row["start"] == pytest.approx(0.025 * flux / 10, rel=1e-5)
    assert row["end"] - row["near_end"] == pytest.approx(0.01 * flux, rel=1e-5)
    assert row["end"] - row["start"] == pytest.approx(1)
