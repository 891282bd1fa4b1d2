"""A condensate in SI units gives the same results in single precision as in double."""

import re

import h5py
import numpy as np
import pytest

from harness import Workspace, difference, errors, final, settings
from restarts import Job, assert_identical

# Every term is of the size of the trap's quantum E, whatever the mass m and the trap's length l.
TRAP = """\
[parameters]
m = "86.909 * amu"
l = 1.5e-6
N = 2e4
d = 1
a = 1
bump = 0
ramp = 0
r2 = "x^2"
E = "hbar^2 / (m * l^2)"
tau = "hbar / E"
n0 = "N / l^d"
g0 = "E / n0"
trap = "m * r2 / (2 * tau^2)"
tiny = "1e-20 * g0 * E * density"
huge = "density^3"

[grid]
points = [64]
x = ["-8*l", "8*l"]

[gpe]
units = "si"
mass = "m"
norm = "N"
potential = "trap"
g = "3 * g0"

[initial]
psi = "exp(-r2 / (2 * l^2)) * (1 + (0.3 + 0.2*i) * x / l)"

[[stage]]
duration = "0.2 * tau"
dt = "0.01 * tau"

[output]
diagnostics_every = "0.1 * tau"
fields = ["density", "tiny", "huge"]
integrals = { mean_x = "x * density / N", three_body = "density^3", steep = "dx(g0 * density^2)^2" }
maxima = { share = "tiny / integral(tiny)", bent = "abs(laplacian(huge))" }
probes = { inside = { at = ["0.3*l"], of = "E * density + g0 * re(psi)^4" } }
"""


def grid(*points):
    """The trap on a grid of that many points, with a view."""
    axes = "xyz"[: len(points)]
    sides = ", ".join(f"{axis}=['-6*l', '6*l']" for axis in axes)
    return [
        f"grid={{points={list(points)}, {sides}}}",
        f"parameters.d={len(points)}",
        f"parameters.r2={' + '.join(f'{axis}^2' for axis in axes)}",
        f"output.probes.inside.at={['0.3*l'] * len(points)}",
        "output.views={line={sum='y'}, cut={y='0.2*l'}}",
    ]


def atoms(mass, length, number):
    return [f"parameters.m={mass} * amu", f"parameters.l={length}", f"parameters.N={number}"]


def table(rows):
    return "{table=" + str([[float(x), float(y)] for x, y in rows]) + "}"


PLANE = grid(32, 32)
SOLID = grid(24, 24, 24)
HYDROGEN = atoms(1, 2e-7, 1e8)
HEAVY_AND_WIDE = atoms(174, 1e-3, 1)
STEPS = "duration='0.2*tau', dt='0.01*tau'"
KICK = "apply={psi='psi * exp(i * m * (l / tau) * x / hbar) + l * dx(psi) / 9'}"
RELAXED = ["initial={}", f"stage=[{{kind='ground_state', starts=1}}, {{{STEPS}, {KICK}}}]"]
LHY = "gpe.extra_energy=E / n0^1.5 * density^2.5"
LOSS = "gpe.loss=3 / (tau * n0^2) * density^2"
THERMAL = [
    "gpe.damping=0.1",
    "gpe.temperature=N * E / 500",
    "gpe.cutoff=5 / l",
    "gpe.chemical_potential=2 * E",
]
SPINOR = [
    "gpe.components=3",
    "gpe.spin_exchange=-g0",
    "output={}",
    "initial={psi1='exp(-r2/l^2)', psi2='exp(-r2/l^2 + i*x/l)', psi3='x/l * exp(-r2/l^2)'}",
]
CASES = {
    "one heavy atom in millimetres": [*HEAVY_AND_WIDE, *RELAXED, LHY, LOSS],
    "dense dipolar hydrogen": [
        *HYDROGEN,
        *SOLID,
        *RELAXED,
        LHY,
        LOSS,
        "gpe.dipolar={strength='g0', direction=[0.6, 0, 0.8]}",
    ],
    "a soft core and dipoles on a line": [
        *RELAXED,
        "gpe.dipolar={strength='g0 * l^2 * (1 + t / tau)', width='l / 2'}",
        "gpe.nonlocal=g0 * exp(-t / tau) / (1 + k2^3 * l^6)",
    ],
    "a vortex in a rotating frame": [
        *PLANE,
        "gpe.rotation=0.4 / tau",
        "gpe.frame_velocity=['0.2 * l / tau', 0]",
        "initial.psi=(x - 0.1*l + i*y) * (l^2 + r2)^3 * exp(-r2 / l^2)",
        "output.vortices={where='im(conj(psi) * dx(psi))^2 + (density / l)^2 > (1e-3 * n0 / l)^2'}",
    ],
    "adaptive steps through a ramp": [
        *HEAVY_AND_WIDE,
        "gpe.g=g0 * 10^(t / tau)",
        "gpe.extra_energy=E * density * log(density / n0)",
        "stage=[{duration='0.2*tau', method='split_step4', tolerance=1e-5}]",
    ],
    "a damped stencil": [
        *atoms(7, 1e-5, 1e6),
        *PLANE,
        LHY,
        LOSS,
        "gpe.damping=0.1",
        "gpe.chemical_potential=hold_norm",
        "stage.1.method=stencil",
    ],
    "local split step": ["grid.points=[128]", "stage.1.method=local_split_step", LOSS],
    "a coupled mixture": [
        *HEAVY_AND_WIDE,
        *SPINOR,
        "gpe.mass=['m', '2*m', 'm/2']",
        "parameters.a=E * exp(i * x / l) * t / tau",
        "gpe.coupling=[['E', 'a', 0], ['conj(a)', 0, 'E'], [0, 'E', 0]]",
    ],
    "a magnetized spinor": [*SPINOR, "gpe.magnetization=N/3", "stage=[{kind='ground_state'}]"],
    "a reservoir": [*THERMAL, "initial={psi=0, normalize=false}", "output.maxima={}"],
    "a trap that follows": ["gpe.potential=trap + E * x * integral(x * density) / (N * l^2)"],
    "tables": [
        f"parameters.bump={table((x * 1e-6, 1e-32 * np.cos(x / 3)) for x in range(-15, 16))}",
        f"parameters.ramp={table([(0, 1e-42), (2e-4, 3e-42), (4e-4, 1e-42)])}",
        "gpe.potential=trap + bump(x - l * t / tau)",
        "gpe.g=ramp(t)",
    ],
    "a new grid": [
        f"stage=[{{{STEPS}}}, {{{STEPS}, grid={{points=[96], x=['-9*l', '9*l']}}}}]",
        "stage.2.apply={psi='psi + vacuum_noise() / 9'}",
    ],
}


@pytest.fixture
def trap(tmp_path):
    return Workspace(tmp_path, TRAP)


def assert_same_columns(single, double):
    for name in set(double) - {"step", "residual", "spectral_tail", "angular_momentum"}:
        scale = np.nanmax(np.abs(double[name]), initial=0)
        if name == "mean_x":  # it may vanish by symmetry
            scale = max(scale, 1e-7)
        assert single[name] == pytest.approx(double[name], abs=1e-3 * scale, nan_ok=True), name


def both(trap, *changes, device):
    return (trap.run(*changes, f"precision={p}", device=device) for p in ("single", "double"))


@pytest.mark.parametrize("case", CASES)
def test_single_precision_agrees_with_double(trap, device, case):
    single, double = both(trap, *CASES[case], device=device)
    assert_same_columns(final(single), final(double))
    last = len(double.summary["stages"])
    files = [(single.state(last), double.state(last)), (single.snapshots[-1], double.snapshots[-1])]
    for view in ("line", "cut"):
        files += zip(single.view(view), double.view(view), strict=True)
    for ours, theirs in files:
        with h5py.File(theirs.path) as file:
            names = [name for name in file if re.match("psi|density|tiny|huge", name)]
        assert names
        for name in names:  # a ground state's phase is free
            assert difference(np.abs(ours[name]), np.abs(theirs[name])) < 1e-3, name
    stored = next(name for name in h5py.File(single.state(last).path) if name.startswith("psi"))
    assert single.state(last)[stored].dtype == np.complex64


def test_the_angular_momentum_of_a_vortex_is_hbar_for_each_atom(trap, device):
    vortex = [*PLANE, "precision=single", "initial.psi=(x + i*y)^7 * exp(-r2 / l^2)"]
    run = trap.run(*vortex, device=device)
    assert final(run)["angular_momentum"] == pytest.approx(7 * 2e4 * 1.054571817e-34, 1e-4, 0)


def test_a_file_starts_a_run_in_si_units(trap, device):
    first = trap.run("stage.1.duration=0")
    start = f"initial={{file='{first.state(1).path}', normalize=false}}"
    single, double = both(trap, start, "gpe.norm=1", device=device)
    assert final(single)["norm"] == pytest.approx(2e4, 1e-5)
    assert difference(single.state(1)["psi"], double.state(1)["psi"]) < 1e-5
    rescaled = trap.run(start, "initial.normalize=true", "gpe.norm=N/2", "precision=single")
    assert "from a norm of 20000 to 10000" in (rescaled.directory / "log.txt").read_text()


def test_each_member_of_a_scan_agrees_with_double_precision(trap, device):
    scan = [
        "gpe.g=a * g0",
        "gpe.extra_energy=E * n0^-a * density^(1 + a)",
        "stage.1.apply={psi='psi * (1 + noise(2 / l) / 9)'}",
        "ensemble={count=2, scan={a=[1, 1.5], N=[1e2, 1e7]}}",
    ]
    single, double = both(trap, *scan, device=device)
    for name in ("norm", "energy", "chemical_potential", "three_body", "inside"):
        assert single.members[name] == pytest.approx(double.members[name], 1e-4, 0), name


@pytest.mark.parametrize("method", ["split_step", "stencil"])
def test_a_resumed_run_keeps_every_bit(trap, device, method):
    changes = [*HYDROGEN, *RELAXED, LOSS, f"stage.2.method={method}", "precision=single"]
    unbroken = Job(trap, *changes, device=device, name="unbroken").finish()
    job = Job(trap, *changes, device=device)
    job.stop_after(3)
    job.stop_after(unbroken.summary["stages"][0]["steps"] + 4)
    assert_identical(job.finish(), unbroken)


def test_the_log_gives_energies_in_joules(trap, device):
    search = ["initial={}", "stage=[{kind='ground_state', starts=2}]", "precision=single"]
    run = trap.run(*search, device=device)
    logged = re.search(r"Start 1 of 2: energy (\S+)", (run.directory / "log.txt").read_text())
    assert logged is not None
    assert float(logged[1]) == pytest.approx(final(run)["energy"], 1e-5, 0)


BEYOND_RANGE = {
    "gpe.potential: its values, of about 1e+00, are too large": ["gpe.potential=x > 5*l"],
    "a cell's side must lie between": ["parameters.l=1e19"],
    "gpe.mass x cell x box / hbar must lie between": ["gpe.mass=1e3"],
    "initial.psi has a mean density of": ["initial.psi=1e-9", "initial.normalize=false"],
    "apply.psi has a mean density of": ["stage.1.apply={psi='1e9 * psi'}"],
    "or too small for single precision": ["stage.1.apply={psi='1e-60 * psi'}"],
}


@pytest.mark.parametrize("message", BEYOND_RANGE)
def test_what_single_precision_cannot_hold_is_named(trap, device, message):
    changes = settings("precision=single", *BEYOND_RANGE[message])
    result = trap.call(trap.deck, *changes, "--device", device, "--output", "out")
    assert result.returncode == 2
    (error,) = errors(result)
    assert message in error
