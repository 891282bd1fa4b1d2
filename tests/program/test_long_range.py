"""Dipoles in tubes, slabs and fewer dimensions, and gpe.nonlocal, against exact answers."""

import re

import numpy as np
import pytest
from scipy import special

from harness import Workspace, difference, errors, final, settings

DECK = """\
[parameters]
u = 1

[grid]
points = [64]
x = [-8, 8]

[gpe]

[initial]
psi = "exp(-x^2/2)"

[[stage]]
duration = 0
dt = 0.01
"""
TILT = np.array([0.48, -0.64, 0.6])
TILTED = f"strength=2, direction={TILT.tolist()}"
ROOT_2PI = np.sqrt(2 * np.pi)


@pytest.fixture
def gas(tmp_path):
    return Workspace(tmp_path, DECK)


def box(points, *half_lengths):
    sides = (f"{axis}=[{-half},{half}]" for axis, half in zip("xyz", half_lengths, strict=False))
    return f"grid={{points={points}, {', '.join(sides)}}}"


def spheroid_energy(across, along, cosine):
    """The energy of a Gaussian of unit norm at strength 2, with its axis tilted to the dipoles."""
    ratio = across / along
    root = np.sqrt(complex(1 - ratio**2))
    shape = (1 + 2 * ratio**2 - 3 * ratio**2 * (np.arctanh(root) / root).real) / (1 - ratio**2)
    return -shape * (3 * cosine**2 - 1) / 2 / (ROOT_2PI**3 * across**2 * along)


def test_a_cigar_on_a_plane_has_its_energy_in_3d(gas, device):
    run = gas.run(
        box([50, 57], 9, 11),
        f"gpe.dipolar={{{TILTED}, width=0.8}}",
        "initial.psi=exp(-(0.6*x + 0.8*y)^2/8 - (0.8*x - 0.6*y)^2/1.28)",
        device=device,
        ranks=3,
    )
    exact = spheroid_energy(0.8, 2, TILT @ [0.6, 0.8, 0])
    assert final(run)["energy_dipolar"] == pytest.approx(exact, rel=1e-8)


@pytest.mark.parametrize(
    ("width", "exact"),
    [
        (1e-3, spheroid_energy(1e-3, 1, TILT[0])),
        (30, spheroid_energy(30, 1, TILT[0])),
        ([0.3, 1], spheroid_energy(1, 0.3, TILT[1])),
    ],
)
def test_a_cloud_on_a_line_has_its_energy_in_3d(gas, device, width, exact):
    run = gas.run(f"gpe.dipolar={{{TILTED}, width={width}}}", device=device)
    assert final(run)["energy_dipolar"] == pytest.approx(exact, rel=1e-8)


@pytest.mark.parametrize(
    ("grid", "across", "keys"),
    [
        (box([8, 32, 39], 2, 5, 6), "y^2 + z^2", "periodic=['x']"),
        (box([8, 30], 2, 5), "y^2", "periodic=['x'], width=0.7"),
        (box([8], 2), "0", "kernel='periodic', width=0.7"),
    ],
)
def test_a_rippled_tube_has_no_images_across_it(gas, device, grid, across, keys):
    psi = f"initial.psi=sqrt(1 + 0.5*cos(pi/2*x)) * exp(-({across})/0.98)"
    run = gas.run(grid, psi, f"gpe.dipolar={{{TILTED}, {keys}}}", device=device)
    q = (np.pi / 2 * 0.7) ** 2 / 2
    uniform, ripple = (
        (3 * TILT[0] ** 2 - 1) / 2 * (3 * along - 1) / (2 * np.pi * 0.7**2)
        for along in (0, q * np.exp(q) * special.exp1(q))
    )
    assert final(run)["energy_dipolar"] == pytest.approx((uniform + ripple / 8) / 4, rel=1e-8)


@pytest.mark.parametrize(
    ("grid", "across", "keys"),
    [
        (box([8, 9, 32], 2, 3, 5), "z^2", "periodic=['x', 'y']"),
        (box([8, 9], 2, 3), "0", "periodic=['x', 'y'], width=0.7"),
    ],
)
def test_a_rippled_slab_has_no_images_across_it(gas, device, grid, across, keys):
    psi = f"initial.psi=sqrt(1 + 0.5*cos(pi/2*x + pi/3*y)) * exp(-({across})/0.98)"
    run = gas.run(grid, psi, f"gpe.dipolar={{{TILTED}, {keys}}}", device=device)
    k = np.array([np.pi / 2, np.pi / 3, 0])
    q = np.linalg.norm(k) * 0.7 / np.sqrt(2)
    uniform, ripple = (
        (3 * (in_plane * (TILT @ k) ** 2 / (k @ k) + (1 - in_plane) * TILT[2] ** 2) - 1)
        / (ROOT_2PI * 0.7)
        for in_plane in (0, np.sqrt(np.pi) * q * special.erfcx(q))
    )
    assert final(run)["energy_dipolar"] == pytest.approx((uniform + ripple / 8) / 24, rel=1e-8)


# The steps reverse along x and z in turn, so each order of the axes takes other sweeps.
@pytest.mark.parametrize("periodic", ["a", "ab"])
def test_tubes_and_slabs_move_alike_along_any_axis_on_any_ranks(gas, device, periodic):
    states = []
    for turn, ranks in enumerate([1, 3, 1]):
        names = dict(zip("abc", np.roll(list("xyz"), -turn).tolist(), strict=True))
        run = gas.run(
            box(np.roll([12, 15, 16], turn).tolist(), *np.roll([np.pi, 5, 5], turn)),
            f"gpe.dipolar={{strength=20, direction={np.roll(TILT, turn).tolist()}}}",
            f"gpe.dipolar.periodic={[names[axis] for axis in periodic]}",
            "initial.psi=(2 + sin({a})) * exp(-({b} + sin({a})/3)^2/2 - {c}^2/2)".format(**names),
            "stage.1.duration=0.04",
            "checks=false",
            device=device,
            ranks=ranks,
        )
        states.append(run.state(1)["psi"].transpose(np.roll([0, 1, 2], turn)))
    assert difference(states[1], states[0]) < 1e-12
    assert difference(states[2], states[0]) < 1e-12


@pytest.mark.parametrize(
    "matrix",
    [
        [[4, -2, 6], [-2, 1, -3], [6, -3, 9]],
        [[0, 1, 0], [1, 0, 0], [0, 0, 0]],
        [[1, 0.3, -2], [0.3, -0.5, 0.2], [-2, 0.2, 1.5]],
    ],
)
def test_each_pair_of_components_has_its_own_strength(gas, device, matrix):
    widths = np.array([0.8, 1, 1.3])
    run = gas.run(
        "gpe={components=3, norm=[1,1,1], nonlocal='3*exp(-k2)'}",
        f"gpe.dipolar={{strength={matrix}, width=0.4, direction=[1,0,0]}}",
        "initial={psi1='exp(-x^2/1.28)', psi2='exp(-x^2/2)', psi3='exp(-x^2/3.38)'}",
        box([96], 12),
        device=device,
    )
    squares = (widths[:, None] ** 2 + widths**2) / 2
    pairs = np.vectorize(spheroid_energy)(0.4, np.sqrt(squares), 1) / 2
    assert final(run)["energy_dipolar"] == pytest.approx((matrix * pairs).sum(), rel=1e-8)
    soft = 3 / 2 / np.sqrt(2 * np.pi * (squares + 2))
    assert final(run)["energy_nonlocal"] == pytest.approx(soft.sum(), rel=1e-8)


def test_a_mixture_relaxes_to_a_state_that_stays(gas, device):
    run = gas.run(
        "gpe={components=2, norm=[1,2], g=[[4,1],[1,3]], potential='x^2/2', nonlocal='-exp(-k2)'}",
        "gpe.dipolar={strength=[[2,-1],[-1,0.2]], width=0.5}",
        "initial={}",
        "stage=[{kind='ground_state', starts=1}, {duration=1}]",
        device=device,
    )
    for name in ("psi1", "psi2"):
        assert difference(abs(run.state(2)[name]), abs(run.state(1)[name])) < 1e-4


def test_a_soft_core_gives_bogoliubovs_frequency(gas, device):
    run = gas.run(
        box([16], np.pi),
        "gpe={norm='2*pi', nonlocal='3 * if(k2 > 0, sin(2*kx)/(2*kx), 1)'}",
        "initial.psi=1 + 1e-5*cos(2*x)",
        "stage.1={duration=3, dt=0.002}",
        "output.integrals={ripple='density * cos(2*x) / (2e-5*pi)'}",
        device=device,
    )
    frequency = np.sqrt(2 * (2 + 2 * 3 * np.sin(4) / 4))
    t, ripple = run.diagnostics["t"], run.diagnostics["ripple"]
    assert ripple == pytest.approx(np.cos(frequency * t), abs=1e-4)


@pytest.mark.parametrize(("method", "order"), [("split_step", 2), ("split_step4", 4)])
def test_terms_that_change_in_time_keep_the_order(gas, device, method, order):
    coarse, middle, fine = (
        gas.run(
            box([32], 8),
            "gpe={components=2, nonlocal='(3 + 4*t) * exp(-k2 * (1 + t))'}",
            "gpe.dipolar={strength=[['1 + 9*t', 1], [1, '-5*t']], width=1}",
            "gpe.dipolar.direction=['sin(4*t)', 0, 'cos(4*t)']",
            "initial={psi1='exp(-x^2/2)', psi2='exp(-(x - 1)^2/2)'}",
            f"stage.1={{duration=0.4, dt={dt}, method='{method}'}}",
            device=device,
        ).state(1)["psi1"]
        for dt in (0.04, 0.02, 0.01)
    )
    measured = np.log2(difference(coarse, middle) / difference(middle, fine))
    assert measured == pytest.approx(order, abs=0.15)


def test_a_step_does_not_miss_a_pulse_of_the_symbol(gas, device):
    pulse = "gpe.nonlocal=200 * exp(-k2 - ((t - 0.055) / 0.002)^2)"
    long, short = (
        gas.run(pulse, f"stage.1={{duration=0.1, dt={dt}}}", device=device).state(1)["psi"]
        for dt in (0.02, 0.001)
    )
    assert difference(long, short) < 1e-3


@pytest.mark.parametrize(("boundary", "ranks"), [("{x='wall', y='wall', z='wall'}", 3), ("{}", 1)])
def test_atoms_do_not_feel_each_other_through_a_wall(gas, device, boundary, ranks):
    spread = np.array([[4, 1.5, -1], [1.5, 3, 0.5], [-1, 0.5, 5]])
    run = gas.run(
        box([24, 25, 27], 5, 5, 5),
        f"boundary={boundary}",
        "gpe.nonlocal=exp(-(4*kx^2 + 3*ky^2 + 5*kz^2)/2 - 1.5*kx*ky + kx*kz - 0.5*ky*kz)",
        "initial.psi=exp(-((x + y/2)^2 + (y - z/2)^2 + z^2)/1.5)",
        "checks=false",
        device=device,
        ranks=ranks,
    )
    shear = np.array([[1, 0.5, 0], [0, 1, -0.5], [0, 0, 1]])
    spread += 0.75 * np.linalg.inv(shear.T @ shear)
    # The images of a Gaussian pair potential add Gaussians of their distances.
    images = 10 * (np.indices([5] * 3).reshape(3, -1) - 2) if boundary == "{}" else np.zeros((3, 1))
    overlap = np.exp(-(images * np.linalg.solve(spread, images)).sum(axis=0) / 2).sum()
    exact = overlap / 2 / np.sqrt(np.linalg.det(2 * np.pi * spread))
    assert final(run)["energy_nonlocal"] == pytest.approx(exact, rel=1e-7)


@pytest.mark.parametrize(("beyond", "is_uniform"), [(0.98, True), (1.02, False)])
def test_gravity_gathers_a_gas_just_past_jeanss_instability(gas, device, beyond, is_uniform):
    # The longest wave, with k = 1, is unstable once k^2/4 + n U(k) < 0.
    run = gas.run(
        box([32], np.pi),
        f"gpe={{norm='2*pi', nonlocal='-{beyond} / (4*k2)'}}",
        "initial.psi=1",
        "stage=[{kind='ground_state'}]",
        device=device,
    )
    assert (final(run)["density_max"] < 1 + 1e-5) == is_uniform
    assert (final(run)["energy_nonlocal"] > -1e-9) == is_uniform


def test_the_starts_find_a_supersolid_while_the_uniform_gas_is_still_stable(gas, device):
    # Soft disks crystallize at a strength of about 39.5, and their roton softens only at 46.3.
    run = gas.run(
        box([24, 20], 1.5, 0.75 * np.sqrt(3)),
        "gpe={norm='4.5*sqrt(3)', nonlocal='42 * if(k2 > 0, 2*j1(sqrt(k2))/sqrt(k2), 1)'}",
        "initial={}",
        "stage=[{kind='ground_state'}]",
        device=device,
    )
    assert final(run)["energy"] / final(run)["norm"] < 42 / 2 - 0.05
    assert final(run)["density_max"] > 3


def test_the_column_comes_with_the_key_and_gives_way(gas):
    assert "energy_nonlocal" not in final(gas.run())
    assert final(gas.run("gpe.nonlocal=0"))["energy_nonlocal"] == 0
    plain = final(gas.run("gpe.nonlocal=2"))
    own = final(gas.run("gpe.nonlocal=2", "output.integrals={energy_nonlocal='7*density'}"))
    assert plain["energy_nonlocal"] == pytest.approx(1 / ROOT_2PI)
    assert own == plain | {"energy_nonlocal": pytest.approx(7)}


def test_a_scan_may_pass_through_no_interaction(gas, device):
    scan = ["gpe.nonlocal=u*exp(-k2/2)", "ensemble={scan={u=[0, 2]}}"]
    energies = gas.run(*scan, device=device).diagnostics["energy_nonlocal"]
    assert energies == pytest.approx([0, 1 / np.sqrt(4 * np.pi)])


def test_check_predicts_the_memory(gas, device):
    deck = [
        box([40, 40, 40], 6, 6, 6),
        "boundary={y='wall', z='wall'}",
        "gpe={components=2, nonlocal='exp(-k2) * cos(kx + ky)'}",
        "gpe.dipolar={strength=[[1,0],[0,2]], periodic=['x']}",
        "initial={psi1='exp(-y^2 - z^2)'}",
        "stage.1.duration=0.01",
    ]
    plan = gas.call("check", gas.deck, *settings(*deck), "--device", device).stdout
    peak = gas.run(*deck, device=device).summary["peak_bytes_per_rank"]
    assert float(re.search(r"Memory: +(\S+) MiB", plan)[1]) * 2**20 == pytest.approx(peak, rel=0.1)


SOLID = box([16, 16, 16], 5, 5, 5)
PLANE = [box([24, 24], 6, 6), "gpe.potential=x^2 + y^2", "initial={}"]
BAD = {
    "gpe.dipolar.width: this is the cloud's width": [SOLID, "gpe.dipolar={strength=1, width=1}"],
    "gpe.dipolar.width: must be positive": ["gpe.dipolar={strength=1, width=0}"],
    "gpe.dipolar.width: expected two widths": ["gpe.dipolar={strength=1, width=[1]}"],
    'gpe.dipolar.kernel: "sphere" needs': ["gpe.dipolar={strength=1, width=1, kernel='sphere'}"],
    'gpe.dipolar.periodic.1: expected "x"': ["gpe.dipolar={strength=1, width=1, periodic=['y']}"],
    "gpe.dipolar.periodic: expected the axes": ["gpe.dipolar={strength=1, width=1, periodic=true}"],
    "gpe.dipolar.periodic: only kernel": [
        SOLID,
        "gpe.dipolar={strength=1, kernel='sphere', periodic=['x']}",
    ],
    "gpe.dipolar.periodic.1: x has walls": [
        "boundary.x=wall",
        "gpe.dipolar={strength=1, width=1, periodic=['x']}",
    ],
    "gpe.dipolar.strength.2.1: the matrix is not symmetric": [
        "gpe={components=2, dipolar={strength=[[1,2],[3,1]], width=1}}",
        "initial={psi1='exp(-x^2)'}",
    ],
    'add "y" to gpe.dipolar.periodic': [
        SOLID,
        "gpe.dipolar={strength=1, periodic=['x']}",
        "initial.psi=exp(-z^2/2)",
    ],
    "gpe.dipolar.width: 1e-300 is out of": ["gpe.dipolar={strength=1, width=1e-300}"],
    'add "z" to gpe.dipolar.periodic': [
        box([16, 16, 1], 5, 5, 5),
        "gpe.dipolar={strength=1}",
        "initial.psi=exp(-(x^2 + y^2)/2)",
    ],
    "gpe.nonlocal: this must be real": ["gpe.nonlocal=i*kx"],
    "gpe.nonlocal: the symbol is not even": ["gpe.nonlocal=exp(-(kx - 1)^2)"],
    "gpe.nonlocal: the symbol is not even at t": ["gpe.nonlocal=1 + t*kx", "stage.1.duration=1"],
    "gpe.nonlocal: the symbol is not finite at a mode": ["gpe.nonlocal=sqrt(4 - k2)"],
    "gpe.nonlocal: this may not depend on position": ["gpe.nonlocal=exp(-x^2)"],
    "gpe.nonlocal: the symbol grows without bound": ["gpe.nonlocal=-1/k2", "boundary.x=wall"],
    "gpe.nonlocal needs an FFT": ["gpe.nonlocal=1", "stage.1.method=stencil"],
    "gpe.nonlocal acts across the whole": ["gpe.nonlocal=1", "stage.1.method=local_split_step"],
    "gpe.nonlocal is not round": [
        *PLANE,
        "gpe.nonlocal=exp(-kx^2)",
        "stage=[{kind='ground_state', symmetry={winding=1}}]",
    ],
    "gpe.nonlocal is not symmetric about the mirror": [
        *PLANE,
        "gpe.nonlocal=exp(-(kx + ky)^2)",
        "stage=[{kind='ground_state', symmetry={x='odd'}}]",
    ],
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input_is_named(gas, message):
    result = gas.call(gas.deck, *settings(*BAD[message]), "--output", "out")
    assert result.returncode == 2
    (error,) = errors(result)
    assert message in error
