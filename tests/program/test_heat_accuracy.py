"""Heat against exact solutions, and its orders of convergence."""

import itertools
import math

import numpy as np
import pytest

from harness import final

STEADY = "stage=[{kind='steady_state', tolerance=1e-12}]"
SIGMA = 5.670374419e-8


def orders(errors):
    return np.log2(np.divide(errors[:-1], errors[1:]))


# Boundary conditions that the exact field `a` satisfies, given its `inflow` through the face.
FACES = {
    "temperature": "{{temperature='a'}}",
    "flux": "{{flux='{inflow}'}}",
    "convection": "{{convection='2 + y', ambient='a + ({inflow})/(2 + y)'}}",
    "radiation": f"{{{{emissivity=0.5, ambient='(a^4 + ({{inflow}})/(0.5*{SIGMA}))^0.25'}}}}",
    "all three": "{{flux='{inflow} - (T/300)*(1 - T) - " + f"{SIGMA}*(1 - T^4) + 5*(a - T)',"
    " convection='T/300', emissivity=1, ambient=1}}",
}


@pytest.mark.parametrize("kind", FACES)
def test_each_boundary_is_of_second_order(heat, device, kind):
    errors = []
    for n in (16, 32, 64):
        run = heat.run(
            f"grid.points=[{n},{n}]",
            "parameters.a=500 + 10*exp(x)*cos(y)",
            f"boundary.x_max={FACES[kind].format(inflow='10*exp(x)*cos(y)')}",
            "boundary.x_min={temperature='a'}",
            "boundary.y_max={temperature='a'}",
            "initial.T=400",
            STEADY,
            "output.maxima={error='abs(T - a)'}",
            "output.probes={face={at=[1, 0.5], of='T - a'}}",
            device=device,
        )
        errors.append([final(run)["error"], abs(final(run)["face"])])
    assert orders(errors).min() > 1.8


def test_a_seam_and_a_conductivity_that_varies_are_of_second_order(heat, device):
    errors = [
        final(
            heat.run(
                f"grid.points=[{n},1]",
                "parameters.a=2 + sin(2*pi*x)",
                "heat.conductivity=T * a",
                "heat.source=4*pi^2*a*(a*(a - 2) - 2*cos(2*pi*x)^2) + a - T",
                "boundary.x=periodic",
                "initial.T=2",
                STEADY,
                "output.maxima={error='abs(T - a)'}",
                device=device,
            )
        )["error"]
        for n in (32, 64, 128)
    ]
    assert orders(errors) == pytest.approx(2, abs=0.1)


NONLINEAR = [
    "heat={conductivity='1 + T^2/4 + t', capacity='2 + T/2', source='sin(20*t) * x'}",
    "boundary.y_min={convection='1 + t', ambient='cos(pi*x) + t'}",
]


@pytest.mark.parametrize(
    ("method", "order", "steps", "deck"),
    [("rkl2", 2, 8, []), ("rkl2", 2, 8, NONLINEAR), ("euler", 1, 128, NONLINEAR)],
)
def test_order_in_time(heat, device, method, order, steps, deck):
    # On this grid, none of these steps takes more than the three stages of the shortest.
    deck = [*deck, "grid.points=[5,4]"]

    def state(count):
        stage = [f"stage.1.method={method}", f"stage.1.dt=0.05/{count}"]
        return heat.run(*deck, *stage, device=device).state(1)["T"]

    states = [state(steps * 2**i) for i in range(4)]
    changes = [np.abs(a - b).max() for a, b in itertools.pairwise(states)]
    assert orders(changes) == pytest.approx(order, abs=0.15)


def test_rkl2_is_of_second_order_far_beyond_eulers_limit(heat, device):
    rate = (2 * 200 * math.sin(math.pi / 400)) ** 2
    errors = [
        final(
            heat.run(
                "grid.points=[200,1]",
                f"stage.1.dt={dt}",
                f"output.maxima={{error='abs(T - cos(pi*x) * exp(-{rate}*t))'}}",
                device=device,
            )
        )["error"]
        for dt in (0.01, 0.005, 0.0025)
    ]
    assert orders(errors) == pytest.approx(2, abs=0.15)


def test_a_step_past_the_most_stages_is_split(heat):
    run = heat.run("grid.points=[400,1]", "stage.1={duration=2, dt=2}")
    assert final(run)["step"] == 1
    assert abs(final(run)["T_max"]) < 1e-6
    assert (run.directory / "log.txt").read_text().count("dt = 2 is divided, because RKL2") == 1


def test_a_tighter_tolerance_gives_a_smaller_error(heat, device):
    deck = [*NONLINEAR, "output.diagnostics_every=1"]
    exact = heat.run(*deck, "stage.1.dt=2e-5").state(1)["T"]
    errors = [
        np.abs(
            heat.run(*deck, f"stage.1.tolerance={tolerance}", device=device).state(1)["T"] - exact
        ).max()
        for tolerance in (1e-4, 1e-7)
    ]
    assert errors[1] < min(errors[0] / 30, 2e-5)


@pytest.mark.parametrize("method", ["rkl2", "euler"])
def test_free_steps_land_on_outputs_and_max_dt_finds_a_pulse(heat, method):
    run = heat.run(
        "grid.points=[2,2]",
        "heat={conductivity=1e-3, source='exp(-((t - 0.53)/0.004)^2) / (0.004*sqrt(pi))'}",
        "initial.T=0",
        f"stage.1={{duration=1, max_dt=0.002, method='{method}'}}",
        "output={diagnostics_every=0.3, snapshot_every=0.1}",
    )
    assert run.diagnostics["t"] == pytest.approx([0, 0.3, 0.6, 0.9, 1], abs=1e-15)
    assert [file.time for file in run.snapshots] == pytest.approx(np.arange(11) / 10, abs=1e-15)
    assert final(run)["T_mean"] == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("source", ["t^3", "t > 0.5"])
def test_adaptive_steps_get_away_from_a_state_of_zeros(heat, source):
    run = heat.run(f"heat.source={source}", "initial.T=0", "stage.1.duration=1")
    assert final(run)["T_mean"] == pytest.approx(0.25 if source == "t^3" else 0.5, abs=1e-4)
    assert final(run)["step"] < 2000


def test_fixed_steps_survive_a_material_that_stiffens(heat):
    run = heat.run(
        "grid.points=[100,1]",
        "heat={conductivity='max(T, 0)^2', source='100 * (x < 0.3)'}",
        "initial.T=0",
        "stage.1={duration=0.1, dt=0.01}",
    )
    assert final(run)["T_mean"] == pytest.approx(3, rel=1e-12)
    assert final(run)["T_min"] >= 0


@pytest.mark.parametrize("method", ["rkl2", "euler"])
def test_single_precision_follows_a_small_change_at_room_temperature(heat, device, method):
    deck = ["precision=single", f"stage.1={{duration=0.05, dt=5e-5, method='{method}'}}"]
    uniform = heat.run(*deck, "initial.T=293.15", "boundary.x={temperature=293.15}", device=device)
    assert np.ptp(uniform.state(1)["T"]) == 0
    warmed = heat.run(*deck, "initial.T=300", "heat.source=0.1", device=device)
    assert final(warmed)["T_mean"] - 300 == pytest.approx(0.005, rel=1e-3)


@pytest.mark.parametrize(
    ("solid", "area", "tolerance"),
    [
        ("x^2 + y^2 + z^2 < 0.8^2", 4 * math.pi * 0.64, 0.01),
        ("x^2 + y^2 < 0.7^2 and abs(z) < 0.5", 2 * math.pi * 0.7 * 1.7, 0.01),
        ("abs(x + 0.3*y - 0.2*z) < 0.3", 8 * math.sqrt(1.13), 0.01),
        ("abs(x) < 0.5 and abs(y) < 0.25 and abs(z) < 0.1", 1.6, 1e-6),
    ],
    ids=["sphere", "cylinder", "slanted slab", "brick"],
)
def test_a_surface_has_its_true_area(heat, device, solid, area, tolerance):
    run = heat.run(
        "grid={points=[48,56,40], x=[-1,1], y=[-1,1], z=[-1,1]}",
        f"heat.solid={solid}",
        "boundary.surface={flux=1}",
        "stage.1.duration=0",
        device=device,
    )
    assert final(run)["flow_surface"] == pytest.approx(area, rel=tolerance)


@pytest.mark.parametrize("face", ["{temperature='x*y'}", "{convection='T^2 + y', ambient=2}"])
def test_a_brick_cut_from_the_grid_is_like_a_box_of_its_size(heat, device, face):
    common = ["output.probes={side=[1, 0.4]}", "output.integrals={heat='T'}", "stage.1.dt=0.002"]
    box = heat.run(*common, f"boundary.x={face}")
    cut = heat.run(
        *common,
        "grid={points=[24,12], x=[-0.25,1.25], y=[0,1]}",
        "heat.solid=0 < x < 1",
        "initial.T=if(0 < x < 1, cos(pi*x), 77)",
        f"boundary.surface={face}",
        device=device,
    )
    assert cut.state(1)["T"][:, 4:-4] == pytest.approx(box.state(1)["T"], abs=1e-11)
    assert (cut.state(1)["T"][:, :4] == 77).all()
    for column in ("T_min", "T_max", "T_mean", "heat", "side"):
        assert final(cut)[column] == pytest.approx(final(box)[column], abs=1e-11), column
    flows = final(box)["flow_x_min"] + final(box)["flow_x_max"]
    assert final(cut)["flow_surface"] == pytest.approx(flows, abs=1e-9)


def test_a_face_that_radiates_far_better_than_it_conducts(heat):
    rod = ["grid.points=[2,1]", "heat.conductivity=0.5", STEADY, "output.probes={face=[1, 0.5]}"]
    for wall, ambient in ((300, 1500), (2000, 3)):
        faces = [f"boundary.x_min={{temperature={wall}}}"]
        faces += [f"boundary.x_max={{emissivity=1, ambient={ambient}}}"]
        face = final(heat.run(*rod, *faces, f"initial.T={wall}"))["face"]
        assert 0.5 * (face - wall) == pytest.approx(SIGMA * (ambient**4 - face**4), rel=1e-6)


@pytest.mark.parametrize("liquidus", [1, 1.5])
def test_melting_takes_its_latent_heat_and_freezing_gives_it_back(heat, device, liquidus):
    run = heat.run(
        "grid.points=[3,2]",
        "heat={conductivity=1, capacity='1 + T', source='a', latent_heat=4}",
        f"heat.melting_range=[1, {liquidus}]",
        "initial.T=0",
        "stage=[{duration=3.5}, {duration=4.5}, {duration=8, set={a=-1}}]",
        "output.maxima={liquid='liquid_fraction', peak='T_peak'}",
        device=device,
    )
    half, hot, cold = (stage["final"] for stage in run.summary["stages"])
    sensible = half["T_mean"] + half["T_mean"] ** 2 / 2
    assert sensible + 4 * half["liquid"] == pytest.approx(3.5, abs=1e-4)
    assert half["T_mean"] == pytest.approx(1 + (liquidus - 1) * half["liquid"], abs=1e-12)
    assert (hot["T_mean"], hot["liquid"]) == pytest.approx((2, 1), abs=1e-4)
    assert (cold["T_mean"], cold["liquid"], cold["peak"]) == pytest.approx((0, 0, 2), abs=2e-4)


def test_a_cell_at_its_melting_point_starts_solid_and_a_state_keeps_its_melt(heat):
    deck = ["heat={conductivity=1, source=1, latent_heat=0.2, melting_range=[5, 5]}"]
    deck += ["output.integrals={liquid='liquid_fraction'}"]
    first = heat.run(*deck, "initial.T=5")
    assert first.diagnostics["liquid"][[0, -1]] == pytest.approx([0, 0.25], abs=1e-12)
    second = heat.run(*deck, f"initial={{file='{first.state(1).path}'}}")
    assert second.diagnostics["liquid"][[0, -1]] == pytest.approx([0.25, 0.5], abs=1e-12)


def test_the_peak_sees_every_step_and_can_change_the_material(heat, device):
    run = heat.run(
        "heat={conductivity=1, source='cos(t)', capacity='if(T_peak > T + 1e-9, 2, 1)'}",
        "initial.T=0",
        "stage=[{duration='pi', dt=1e-2, method='euler'}]",
        "grid.points=[2,2]",
        "output={diagnostics_every=10, maxima={peak='T_peak'}}",
        device=device,
    )
    assert (final(run)["peak"], final(run)["T_mean"]) == pytest.approx((1, 0.5), abs=0.011)


def test_a_stage_changes_its_boundaries_and_keeps_the_others(heat):
    run = heat.run(
        "boundary={x='periodic', y_min={temperature='a'}}",
        "stage=[{kind='steady_state'}, {kind='steady_state', set={a=3}, "
        "boundary={x='insulated', y_max={temperature=1}}}]",
    )
    first, second = (stage["final"] for stage in run.summary["stages"])
    assert "flow_x_min" not in first
    assert (first["T_mean"], second["T_mean"]) == pytest.approx((1, 2), abs=1e-7)
    assert (second["flow_x_min"], second["flow_y_min"]) == pytest.approx((0, 2), abs=1e-6)


def test_a_face_keeps_to_a_boiling_curve_on_a_coarse_grid(heat, device):
    curve = [[20, 300], [100, 800], [130, 20000], [160, 15000], [300, 600], [900, 300]]
    run = heat.run(
        "grid={points=[10], x=[0,0.02]}",
        f"parameters.a={{table={curve}}}",
        "heat={conductivity=25, capacity=4e6}",
        "boundary.x_max={convection='a(T)', ambient=20}",
        "initial.T=850",
        "stage.1.duration=220",
        "output={diagnostics_every=0.5, probes={law={at=[0.02], of='a(T) * (20 - T)'}}}",
        device=device,
    )
    assert run.diagnostics["flow_x_max"] == pytest.approx(run.diagnostics["law"], rel=1e-6)
    assert final(run)["T_min"] < 110
    assert final(run)["step"] < 5000


def test_a_fierce_flux_on_a_poor_conductor_is_radiated_back(heat):
    run = heat.run(
        "heat.conductivity=0.004",
        "boundary.x_min={flux=1e5, emissivity=0.9, ambient=300}",
        "initial.T=300",
        "stage.1.duration=0",
        "output.probes={face=[0, 0.5]}",
    )
    law = 1e5 + 0.9 * SIGMA * (300**4 - final(run)["face"] ** 4)
    assert final(run)["flow_x_min"] == pytest.approx(law, abs=1e-3)


def test_a_probe_in_a_corner_stays_in_range(heat):
    deck = ["initial.T=850", "stage.1.duration=0", "output.probes={corner=[0, 0], side=[0, 0.5]}"]
    deck += ["grid.points=[8,8]", "boundary.y={convection=48, ambient=50}"]
    cooled = final(heat.run(*deck, "boundary.x={convection=48, ambient=50}"))
    assert (cooled["side"], cooled["corner"]) == pytest.approx((50 + 800 / 4, 50 + 800 / 16))
    assert final(heat.run(*deck, "boundary.x={temperature=20}"))["corner"] == pytest.approx(20)


def test_euler_shortens_a_step_that_ends_beyond_its_limit(heat):
    deck = ["heat.conductivity=t", "stage.1={duration=0.4, method='euler'}"]
    run = heat.run(*deck, "output={diagnostics_every=1, integrals={mode='2 * T * cos(pi*x)'}}")
    assert final(run)["mode"] == pytest.approx(math.exp(-0.08 * math.pi**2), rel=0.03)
