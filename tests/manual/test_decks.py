"""The decks of inputs/: valid as they are, and in miniature doing what their comments say."""

import re
import shlex
import tomllib

import numpy as np
import pytest
from miniatures import DECKS, OVERRIDES, miniature

import plain_reader
import quench
from harness import final
from quench import analysis


@pytest.fixture
def small(tmp_path_factory):
    return lambda name: miniature(name, tmp_path_factory)


def in_stage(run, stage, column):
    return run.diagnostics[column][run.diagnostics["stage"] == stage]


def test_every_deck_has_a_miniature():
    assert set(OVERRIDES) == set(DECKS)


@pytest.mark.parametrize("name", DECKS)
def test_a_deck_is_valid_and_so_are_the_changes_that_it_suggests(work, name):
    suggested = re.findall(r"^#.*?((?:--set \S*\w ?)+)", DECKS[name].read_text(), flags=re.M)
    for options in ["", *suggested]:
        result = work.call("check", DECKS[name], *shlex.split(options))
        assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("name", DECKS)
def test_a_deck_runs_through_its_stages_and_writes_its_output(small, name):
    deck, run = tomllib.loads(DECKS[name].read_text()), small(name)
    assert run.summary["status"] == "finished"
    assert [stage["steps"] > 0 for stage in run.summary["stages"]] == [True] * len(deck["stage"])
    output = deck["output"]
    for kind in ("integrals", "maxima", "minima", "probes"):
        for column in output.get(kind, {}):
            assert np.isfinite(final(run)[column])
    assert bool(run.snapshots) == (output.get("fields") != [])
    for view in output.get("views", {}):
        assert len(run.view(view)) > 1


@pytest.mark.parametrize("name", ["vortex_lattice", "vortex_pair", "vortex_ring", "vortex_tangle"])
def test_vortices_move_at_a_constant_energy(small, name):
    energy = in_stage(small(name), 2, "energy")
    assert energy == pytest.approx(energy[0], rel=1e-4)


def test_the_vortex_pair_runs_on_two_ranks(work):
    result = work.call(DECKS["vortex_pair"], "--set", "stage.2.duration=0.5", ranks=2)
    assert result.returncode == 0, result.stderr
    run = plain_reader.load(work.path / "vortex_pair.out")
    energy = in_stage(run, 2, "energy")
    assert energy == pytest.approx(energy[0], rel=1e-5)
    assert len(run.snapshots) == 3


def test_the_lattice_holds_vortices_and_stands_still(small):
    run = small("vortex_lattice")
    assert final(run)["angular_momentum"] > 3
    before, after = (np.abs(run.state(stage)["psi"]) ** 2 for stage in (1, 2))
    assert np.abs(after - before).max() < 0.01 * before.max()


def test_the_solitons_pass_through_each_other(small):
    on_the_left = small("soliton_collision").diagnostics["norm_on_the_left"]
    assert on_the_left[[0, -1]] == pytest.approx([2, 3], abs=1e-3)


def test_the_cigar_turns_its_shape_in_flight(small):
    x2, y2 = (in_stage(small("time_of_flight"), 2, column) for column in ("x2", "y2"))
    assert x2[0] > y2[0]
    assert x2[-1] < y2[-1]


def test_stirring_spins_the_cloud_up_at_a_held_norm(small):
    run = small("stirred_lattice")
    norm = in_stage(run, 2, "norm")
    assert norm == pytest.approx(norm[0], rel=1e-9)
    assert final(run)["angular_momentum"] > 0.01


def test_the_dipolar_gas_loses_atoms(small):
    assert np.diff(in_stage(small("dysprosium_droplets"), 2, "norm")).max() < 0


def test_the_gravitating_soliton_has_the_values_in_its_comment(small):
    ground = small("gravitating_soliton").summary["stages"][0]["final"]
    assert ground["energy"] == pytest.approx(-0.05426, abs=1e-5)
    assert ground["chemical_potential"] == pytest.approx(-0.16277, abs=2e-5)


def test_the_trapped_cloud_sloshes_and_breathes_as_its_comment_says(small):
    table, _ = small("trap_modes").modes(2)
    assert table["frequency"][[0, 1, 6]] == pytest.approx([1, 1, 2], rel=1e-3)
    assert table["frequency"][2:6] ** 2 == pytest.approx([2, 2, 3, 3], rel=0.1)


def test_the_roton_softens_and_the_tube_breaks_into_droplets(small):
    run = small("dysprosium_roton")
    assert run.modes(4)[0]["frequency"] < 0.8 * run.modes(2)[0]["frequency"]
    uniform, broken = ((np.abs(run.state(n)["psi"]) ** 2).sum((0, 1)) for n in (3, 5))
    assert np.ptp(uniform) < 0.01 * uniform.max()
    assert np.ptp(broken) > 0.5 * broken.max()


def test_the_response_is_along_the_clouds_longest_axis(small):
    run = quench.load(small("dysprosium_roton").directory)
    modes = run.modes(2)
    stretched = modes.assign_coords(x=3 * modes["x"])
    assert analysis.dynamic_structure_factor(run, modes).attrs["axis"] == "z"
    assert analysis.dynamic_structure_factor(run, stretched).attrs["axis"] == "x"


def test_the_quenched_gas_fills_and_sheds_vortices(small):
    norm, count = (in_stage(small("kibble_zurek"), 2, name) for name in ("norm", "vortex_count"))
    assert norm[-1] > 10 * norm[0]
    assert 0 < count[-1] < count[0] / 3


def test_a_slower_quench_leaves_fewer_vortices(small):
    last = quench.load(small("kibble_zurek_scan").directory).columns().isel(t=-1)
    assert -1 < quench.fit_power_law(last, "vortex_count").exponent < -0.2


def test_the_wigner_run_follows_bogoliubov(small):
    run = quench.load(small("wigner_quench").directory)
    found = analysis.structure_factor(run, run.state()).sel(k=slice(0.1, 4))
    energy = found.k**2 / 2
    frequency = np.sqrt(energy * (energy + 2))
    atoms = (np.sin(frequency) / frequency) ** 2  # at t = 1
    for name, exact in {"occupation": atoms, "structure_factor": 1 - 2 * energy * atoms}.items():
        assert (abs(found[name] - exact) < 4.5 * found[name + "_error"]).all()
        assert found[name + "_error"].max() < 0.1


def test_spin_exchange_makes_pairs(small):
    last = final(small("spin_domains"))
    assert last["norm1"] > 0.05 * last["norm"]
    assert last["norm1"] == pytest.approx(last["norm3"], rel=0.05)


def test_the_heat_sink_sheds_the_chips_power(work, device):
    work.deck = DECKS["heat_sink"]
    last = final(work.run(device=device, ranks=2))
    assert last["flow_surface"] == pytest.approx(-25, rel=1e-6)
    assert last["junction"] == pytest.approx(72.40, abs=0.01)


def test_the_chip_takes_the_heat_of_its_trace(small):
    run = small("chip_stack")
    t, flow, stored = (in_stage(run, 2, name) for name in ("t", "flow_z_max", "stored_heat"))
    cooled = -np.diff(t) @ (flow[1:] + flow[:-1]) / 2
    assert stored[-1] - stored[0] + cooled == pytest.approx(2.862, rel=1e-3)


def test_iso_10211_gives_the_values_in_its_comment(small):
    given = dict(
        re.findall(r"(\w+) = (\d+\.\d)", DECKS["iso10211_case2"].read_text().split("title")[0])
    )
    assert len(given) == 10
    last = final(small("iso10211_case2"))
    assert [last[name] for name in given] == pytest.approx(
        list(map(float, given.values())), abs=0.1
    )


def test_the_laser_leaves_a_track_that_freezes(small):
    run = small("laser_track")
    assert in_stage(run, 1, "pool_volume")[-1] > 0
    assert final(run)["pool_volume"] == 0
    assert final(run)["track_depth"] > 0


def test_the_bar_cools_fastest_while_the_oil_boils(small):
    skin, flow = (in_stage(small("oil_quench"), 1, name) for name in ("skin", "flow_surface"))
    assert 400 < skin[flow.argmin()] < 640


def test_nafems_t3_gives_the_published_answer(small):
    assert final(small("nafems_t3"))["inside"] == pytest.approx(36.6, abs=0.05)


def test_the_mixture_separates_downhill_and_keeps_its_amount(small):
    columns = small("cahn_hilliard").diagnostics
    assert np.diff(columns["free_energy"]).max() < 0
    assert columns["amount"] == pytest.approx(columns["amount"][0], abs=1e-9)
    assert [columns["c_min"][-1], columns["c_max"][-1]] == pytest.approx([-1, 1], abs=0.05)


def test_turbulence_loses_its_energy_to_viscosity_alone(small):
    columns = small("turbulence").diagnostics
    lost = (
        2
        * 5e-3
        * np.diff(columns["t"])
        @ (columns["enstrophy"][1:] + columns["enstrophy"][:-1])
        / 2
    )
    assert columns["energy"][0] == pytest.approx(np.pi**2 / 2)
    assert columns["energy"][0] - columns["energy"][-1] == pytest.approx(lost, rel=1e-3)


def test_the_interface_roughens_as_the_cube_root_of_time(small):
    columns = small("kpz_growth").diagnostics
    late = columns["t"] >= 2
    slope = np.polyfit(np.log(columns["t"][late]), np.log(columns["width"][late]), 1)[0]
    assert slope == pytest.approx(1 / 3, abs=0.04)


def test_the_droplet_spreads_and_keeps_its_amount(small):
    columns = small("wetting_droplet").diagnostics
    assert columns["height"][-1] < 0.99 * columns["height"][0]
    assert columns["amount"] == pytest.approx(columns["amount"][0], abs=1e-9)


@pytest.mark.parametrize(
    ("name", "column", "factor"),
    [
        ("ginzburg_landau", "A_mean", 50),
        ("gray_scott", "v_mean", 2),
        ("kuramoto_sivashinsky", "u_max", 2),
    ],
)
def test_a_pattern_grows(small, name, column, factor):
    values = small(name).diagnostics[column]
    assert values[-1] > factor * values[0]
