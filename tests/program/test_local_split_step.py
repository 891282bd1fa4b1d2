"""The split step with halos: its accuracy, its sameness on any ranks, and the bytes it sends."""

import re

import numpy as np
import pytest

from harness import Workspace, difference, errors, final, settings
from restarts import Job, assert_close, assert_identical

# The cloud fills the box, so that every seam between slabs carries weight.
FLOW = """\
[parameters]
ripple = "cos(pi*x/4) + sin(pi*y/13)"

[grid]
points = [40, 104]
x = [-4, 4]
y = [-13, 13]

[gpe]
potential = "ripple + sin(t)*cos(pi*y/13)"
g = 100

[initial]
psi = "(2 + cos(pi*x/4 + pi*y/13)) * exp(i*pi*y/13)"

[[stage]]
method = "local_split_step"
duration = 0.1
dt = 0.005

[output]
diagnostics_every = 0.035
"""

BETWEEN_WALLS = "initial.psi=cos(pi*x/8) * (cos(pi*y/26) + i*sin(pi*x/8)*sin(pi*y/13))"
IN_A_TRAP = [
    "gpe.potential=x^2 + y^2/8",
    "initial.psi=exp(-x^2 - (y - 3)^2/8) * (x + i*y)",
    "gpe.g=5",
]
ALONG_X = ["grid={points=[104,12], x=[-13,13], y=[-13,13]}", "parameters.ripple=sin(pi*x/13)"]
ALONG_X += ["initial.psi=2 + exp(i*pi*(x + y)/13)"]
ALONG_Z = ["grid.points=[16,16,100]", "grid.z=[0,25]", "gpe.potential=ripple + cos(2*pi*z/25)"]
ALONG_Z += ["initial.psi=2 + exp(i*pi*(x/4 + 2*z/25))"]
MIXTURE = [
    "gpe.components=2",
    "gpe.coupling=[[0, 'exp(i*pi*y/13)'], ['exp(-i*pi*y/13)', 't']]",
    "gpe.mass=[1, 2]",
    "initial={psi1='2 + sin(pi*y/13)', psi2='exp(i*pi*x/4)'}",
]

CASES = {
    "plain": [],
    "along z": ALONG_Z,
    "rotation": [*IN_A_TRAP, "gpe.rotation=0.1 + t", "output.vortices=true"],
    "walls": ["boundary={x='wall', y='wall'}", BETWEEN_WALLS, "gpe.potential=sin(pi*y/26)"],
    "mixture": MIXTURE,
    "along x": ALONG_X,
    "walls along x": [
        *ALONG_X,
        "boundary.x=wall",
        "gpe.potential=sin(pi*x/26)",
        "initial.psi=cos(pi*x/26) + i*sin(pi*x/13)*cos(pi*y/13)",
    ],
    "along the middle axis": ["grid.points=[16,104,4]", "grid.z=[0,4]", "output.vortices=true"],
    "moving frame": ["gpe.frame_velocity=[0.5, -2]"],
    "loss": ["gpe.loss=9*density", "gpe.extra_energy=50*density^2.5"],
    "held norm": ["gpe.damping=0.1", "gpe.chemical_potential=hold_norm"],
    "integral": ["gpe.potential=ripple*(1 + integral(density*cos(pi*y/13)))"],
    "drawn potential": ["gpe.potential=uniform()/1000"],
    "adaptive": ["stage=[{method='local_split_step', duration=0.1}]"],
    "spectral outputs": ["output.integrals={slope='abs(dy(psi))^2'}", "output.vortices=true"],
}
QUICK = ["along z", "rotation", "walls", "mixture"]


@pytest.fixture
def flow(tmp_path):
    return Workspace(tmp_path, FLOW)


def psi_of(run):
    state = run.state(len(run.summary["stages"]))
    return state["psi2" if "norm2" in final(run) else "psi"]


def bytes_sent(run):
    return run.summary["stages"][-1]["bytes_sent"]


def traffic(result):
    """The bytes of each method that `quench check` prints."""
    lines = [line for line in result.stdout.splitlines() if " send" in line]
    units = {"B": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
    sizes = [re.search(r"sends? ([\d.]+) (\w+)", line).groups() for line in lines]
    methods = [re.search(r'"(\w+)"', line)[1] for line in lines]
    return {
        name: float(size) * units[unit] for name, (size, unit) in zip(methods, sizes, strict=True)
    }


@pytest.mark.parametrize(
    "case", [pytest.param(name, marks=[] if name in QUICK else pytest.mark.long) for name in CASES]
)
def test_three_ranks_agree_with_one_and_both_with_the_split_step(flow, device, case):
    alone = flow.run(*CASES[case], device=device)
    shared = flow.run(*CASES[case], device=device, ranks=3)
    assert shared.summary["ranks"] == 3
    assert difference(psi_of(shared), psi_of(alone)) < 1e-11
    for column, values in alone.diagnostics.items():
        assert shared.diagnostics[column] == pytest.approx(values, 1e-10, 1e-11, nan_ok=True), (
            column
        )
    plain = flow.run(*CASES[case], "stage.1.method=split_step")
    assert difference(psi_of(alone), psi_of(plain)) < 1e-5
    for column in ("energy", "energy_kinetic", "angular_momentum"):
        assert final(alone)[column] == pytest.approx(final(plain)[column], 1e-5, 1e-6), column


def test_a_soliton_on_a_line_converges_at_second_order(flow):
    line = ["grid={points=[256], x=[-20,20]}", "parameters.ripple=0", "gpe={g=-1, norm=2}"]
    line += ["initial.psi=exp(i*x)/cosh(x)", "stage.1.duration=1"]
    x = (np.arange(256) - 127.5) * 40 / 256
    exact = np.exp(1j * x) / np.cosh(x - 1)
    coarse, fine = (
        difference(psi_of(flow.run(*line, f"stage.1.dt={dt}")).ravel(), exact)
        for dt in (0.01, 0.005)
    )
    assert np.log2(coarse / fine) == pytest.approx(2, abs=0.05)


@pytest.mark.long
def test_a_long_run_stays_with_one_rank_and_keeps_its_norm(flow, device):
    gentle = [
        "gpe.g=10",
        "gpe.potential=ripple/4",
        "stage.1.dt=0.01",
        "output.diagnostics_every=10",
    ]
    alone, shared = (
        flow.run(*gentle, "stage.1.duration=10", device=device, ranks=ranks) for ranks in (1, 3)
    )
    assert difference(psi_of(shared), psi_of(alone)) < 1e-11
    longer = flow.run(*gentle, "stage.1.duration=100", device=device, ranks=2)
    assert longer.summary["stages"][0]["steps"] == 10_000
    assert longer.diagnostics["norm"] == pytest.approx(1, abs=1e-9)


@pytest.mark.long
def test_single_precision_takes_a_thinner_halo(flow, device):
    single = ["precision=single", "grid.points=[40,80]"]
    shared = flow.run(*single, device=device, ranks=4)
    assert shared.summary["ranks"] == 4
    assert difference(psi_of(shared), psi_of(flow.run(*single, "precision=double"))) < 1e-5


@pytest.mark.long
@pytest.mark.parametrize("steps", [7, 10])
def test_a_restart_is_exact_and_may_change_the_ranks(flow, device, steps):
    unbroken = flow.run(device=device, ranks=2)
    same, other = Job(flow, device=device), Job(flow, device=device, name="other")
    same.stop_after(steps, ranks=2)
    assert_identical(same.finish(ranks=2), unbroken)
    other.stop_after(steps, ranks=3)
    assert_close(other.finish(), unbroken, 1e-11)


def test_a_step_that_would_reach_beyond_any_halo_is_divided(flow):
    free = ["gpe={}", "initial.psi=exp(-y^2/2)", "stage.1.duration=1", "stage.1.dt=1"]
    run = flow.run(*free, "grid.points=[1,208]", "stage.1.method=split_step")
    local = flow.run(*free, "grid.points=[1,208]")
    assert local.summary["stages"][0]["steps"] > run.summary["stages"][0]["steps"] == 1
    assert difference(psi_of(local), psi_of(run)) < 1e-7


def test_waves_that_it_would_move_wrongly_stop_the_run(flow):
    fast = settings("gpe={}", "initial.psi=exp(i*pi*y*44/13)")
    assert (
        flow.call("check", flow.deck, *fast, "--set", "stage.1.method=split_step").returncode == 0
    )
    result = flow.call(flow.deck, *fast)
    assert result.returncode == 2
    assert "more points along y" in errors(result)[0]


NOISY_STARTS = {
    "loud": (["initial.psi=1 + noise()/2"], 2),
    "faint": (["initial.psi=1 + noise()/1000"], 0),
    "without short waves": (["initial.psi=1 + noise(6)/2"], 0),
    "damped away": (["initial.psi=1 + noise()/2", "gpe.damping=0.5"], 0),
    "hardly damped": (["initial.psi=1 + noise()/2", "gpe.damping=1e-3"], 3),
    "scattered by disorder": (["initial.psi=1", "gpe.potential=10*noise()"], 3),
}


@pytest.mark.parametrize("case", NOISY_STARTS)
def test_noise_is_moved_rightly_or_stops_the_run(flow, case):
    changes, status = NOISY_STARTS[case]
    changes = ["grid.points=[1,104]", "gpe={}", "stage.1.duration=1", *changes]
    exact = psi_of(flow.run(*changes, "stage.1.method=split_step"))
    error = difference(psi_of(flow.run(*changes, "checks=false")), exact)
    assert error > 0.03 if status else error < 0.003
    result = flow.call(flow.deck, *settings(*changes), "--device", "cpu")
    assert result.returncode == status, result.stderr
    assert ("moves wrongly" in result.stderr) == (status != 0)


@pytest.mark.parametrize(
    ("changes", "name"),
    [
        ([*ALONG_Z, "gpe.dipolar.strength=1"], "gpe.dipolar"),
        (["gpe.cutoff=4"], "gpe.cutoff"),
        (["gpe.cutoff=4", "gpe.damping=0.1", "gpe.temperature=1"], "gpe.temperature"),
        (["gpe.frame_velocity=[0, '1/(t - 0.0501)']"], "gpe.frame_velocity"),
    ],
)
def test_terms_that_are_not_local_are_refused_by_name(flow, changes, name):
    result = flow.call("check", flow.deck, *settings(*changes))
    assert result.returncode == 2
    assert name in errors(result)[0]
    assert '"split_step"' in errors(result)[0]


def test_slabs_thinner_than_the_halo_leave_ranks_idle(flow):
    result = flow.call("check", flow.deck, "--ranks", 8)
    assert re.search(
        r"can use 3 of the 8 ranks, as no slab may be thinner than its halo", result.stderr
    )


def test_a_large_grid_sends_a_third_of_the_bytes_or_less_however_it_grows(flow):
    def planned(ranks, planes):
        box = f"grid={{points=[1024,1024,{planes}], x=[0,512], y=[0,512], z=[0,{planes / 2}]}}"
        changes = [box, "gpe={g=1}", "initial.psi=1", "stage.1.duration=5", "stage.1.dt=0.05"]
        changes += ["stage.1.method=split_step"]
        return flow.call("check", flow.deck, *settings(*changes), "--ranks", ranks)

    for ranks in (2, 4, 8):
        result = planned(ranks, 1024)
        assert traffic(result)["local_split_step"] <= traffic(result)["split_step"] / 3
        assert "far fewer" in result.stdout
    assert traffic(planned(8, 8192))["local_split_step"] == traffic(result)["local_split_step"]


@pytest.mark.long
@pytest.mark.parametrize(
    "changes",
    [
        [],
        CASES["along the middle axis"][:2],
        CASES["integral"],
        ["stage.1.method=split_step4", *MIXTURE],
        ["stage.1.method=split_step", "gpe.cutoff=5"],
        ["stage.1.method=split_step", *ALONG_Z, "gpe.dipolar={strength=1, kernel='periodic'}"],
    ],
)
def test_the_bytes_that_check_counts_are_those_that_a_run_sends(flow, changes):
    changes = [*changes, "stage.1.duration=1", "output.diagnostics_every=1", "checks=false"]
    planned = traffic(flow.call("check", flow.deck, *settings(*changes), "--ranks", 2))
    measured = bytes_sent(flow.run(*changes, ranks=2)) / 200
    assert measured == pytest.approx(next(iter(planned.values())), rel=0.1)


def test_a_row_of_diagnostics_costs_halos_and_no_transpose(flow):
    long = ["grid.points=[40,1040]", "grid.y=[-130,130]", "output.diagnostics_every=0.005"]
    long += ["output.vortices=true"]
    local, plain = (
        flow.run(*long, f"stage.1.method={method}", ranks=2)
        for method in ("local_split_step", "split_step")
    )
    assert 0 < bytes_sent(local) < bytes_sent(plain) / 4
