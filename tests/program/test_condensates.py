"""The terms of [gpe] against an independent integrator and exact answers, and their bad input."""

import numpy as np
import pytest

from harness import difference, errors, final, settings
from restarts import MIXTURE, THERMAL

SPINOR = """\
[grid]
points = [8, 6, 5]
x = ["-pi", "pi"]
y = ["-pi", "pi"]
z = ["-pi", "pi"]

[gpe]
components = 3
mass = [1, 2, 0.7]
potential = ["cos(x - t)", "sin(y + z)", 0]
g = [[1, 0.3, 0], [0.3, 0.5, 0.2], [0, 0.2, 1.5]]
extra_energy = "density^2.5 / 10"
loss = ["density^2 / 5", "1 + cos(x)", 0]
dipolar = { strength = [[0.7, "t", 0], ["t", -0.4, 0.2], [0, 0.2, 0]], kernel = "periodic" }
nonlocal = "(1 + t) * exp(-k2/2) - 0.3 / k2"
coupling = [[0.5, "exp(i*x)", 0], ["exp(-i*x)", 0, "i*t"], [0, "-i*t", 0]]
spin_exchange = -0.6
rotation = 0.4
frame_velocity = [0.2, 0, "t"]
damping = "0.1 + t/2"
chemical_potential = 1.5

[initial]
normalize = false
psi1 = "0.7 + 0.3*exp(i*x) + 0.2*sin(y)"
psi2 = "0.4*exp(i*(y - 1)) + 0.5*cos(z)"
psi3 = "0.5*i + 0.2*cos(x + y)"

[[stage]]
duration = 0.2
dt = 0.001
"""


def spinor_rate(state, mu, cutoff):
    """dpsi/dt of that deck, straight from the equation."""
    z, y, x = np.meshgrid(state["z"], state["y"], state["x"], indexing="ij")
    kz, ky, kx = np.meshgrid(*(np.fft.fftfreq(n, 1 / n) for n in x.shape), indexing="ij")
    k2 = kx**2 + ky**2 + kz**2
    px, py = np.where(kx == -4, 0, kx), np.where(ky == -3, 0, ky)
    column = (3, 1, 1, 1)
    ladder = np.diag([2**0.5] * 2, 1)
    spins = np.array([ladder + ladder.T, (ladder - ladder.T) / 1j, np.diag([2, 0, -2])]) / 2
    g = np.array([[1, 0.3, 0], [0.3, 0.5, 0.2], [0, 0.2, 1.5]])

    def filtered(factor, values):
        return np.fft.ifftn(factor * np.fft.fftn(values, axes=(-3, -2, -1)), axes=(-3, -2, -1))

    def rate(t, psi):
        n = np.abs(psi) ** 2
        total = n.sum(axis=0)
        h = filtered(k2 / (2 * np.reshape([1, 2, 0.7], column)) - 0.2 * px - t * kz, psi)
        h -= 0.4 * (x * filtered(py, psi) - y * filtered(px, psi))
        h += psi * np.array([np.cos(x - t), np.sin(y + z), 0 * x])
        h += psi * (np.tensordot(g, n, 1) + total**1.5 / 4)
        sources = np.tensordot([[0.7, t, 0], [t, -0.4, 0.2], [0, 0.2, 0]], n, 1)
        h += psi * filtered((3 * kz**2 - k2) / np.maximum(k2, 1), sources).real
        symbol = (k2 > 0) * ((1 + t) * np.exp(-k2 / 2) - 0.3 / np.maximum(k2, 1))
        h += psi * filtered(symbol, total).real
        h[0] += 0.5 * psi[0] + np.exp(1j * x) * psi[1]
        h[1] += np.exp(-1j * x) * psi[0] + 1j * t * psi[2]
        h[2] -= 1j * t * psi[1]
        turned = np.tensordot(spins, psi, 1)
        h -= 0.6 * ((psi.conj() * turned).sum(axis=1, keepdims=True) * turned).sum(axis=0)
        h -= psi * (np.vdot(psi, h).real / n.sum() if mu == "hold_norm" else mu)
        loss = np.array([total**2 / 5, 1 + np.cos(x), 0 * x])
        return filtered(k2 <= cutoff**2, -(1j + 0.1 + t / 2) * h - loss / 2 * psi)

    return rate


def components(state, count):
    return np.array([state[f"psi{a + 1}"] for a in range(count)])


@pytest.mark.parametrize(("mu", "cutoff"), [(1.5, None), ("hold_norm", 2.1)])
def test_all_terms_at_once_follow_runge_and_kutta(work, device, mu, cutoff):
    work.deck.write_text(SPINOR)
    changes = [f"gpe.chemical_potential={mu}", *([f"gpe.cutoff={cutoff}"] if cutoff else [])]
    changes += ["output.fields=['psi1','psi2','psi3']", "checks.spectral_tail=false"]
    run = work.run(*changes, device=device, ranks=3)
    rate, psi, dt = (
        spinor_rate(run.state(1), mu, cutoff or 99),
        components(run.snapshots[0], 3),
        0.01,
    )
    for t in dt * np.arange(20):
        k1 = rate(t, psi)
        k2 = rate(t + dt / 2, psi + dt / 2 * k1)
        k3 = rate(t + dt / 2, psi + dt / 2 * k2)
        psi = psi + dt / 6 * (k1 + 2 * k2 + 2 * k3 + rate(t + dt, psi + dt * k3))
    assert difference(components(run.state(1), 3), psi) < 1e-5


@pytest.mark.parametrize(("across", "along", "ranks"), [(1, 1e-3, 1), (1, 300, 3), (2e-6, 1e-6, 2)])
def test_isolated_dipoles_are_spectrally_accurate_in_any_box(work, device, across, along, ranks):
    box = f"x=[{-7 * across},{7 * across}], y=[{-7 * across},{8 * across}]"
    run = work.run(
        f"grid={{points=[36,39,35], {box}, z=[{-7 * along},{7 * along}]}}",
        "gpe={dipolar={strength=2, direction=[0.48,-0.64,0.6]}}",
        f"initial.psi=exp(-(x^2 + y^2)/{2 * across**2} - z^2/{2 * along**2})",
        "stage.1.duration=0",
        device=device,
        ranks=ranks,
    )
    ratio = across / along
    root = np.sqrt(complex(1 - ratio**2))
    shape = (1 + 2 * ratio**2 - 3 * ratio**2 * (np.arctanh(root) / root).real) / (1 - ratio**2)
    exact = -shape * (3 * 0.6**2 - 1) / 2 / ((2 * np.pi) ** 1.5 * across**2 * along)
    assert final(run)["energy_dipolar"] == pytest.approx(exact, rel=1e-8)


def test_si_units_only_rescale_a_run(work):
    deck = """
        [parameters]
        l = 1
        m = 1
        e = "hbar^2 / (m * l^2)"
        [grid]
        points = [16, 18, 15]
        x = ["-5*l", "5*l"]
        y = ["-5*l", "5*l"]
        z = ["-5*l", "5*l"]
        [gpe]
        components = 2
        mass = ["m", "2*m"]
        potential = "e * (x^2 + 2*y^2 + z^2) / (2*l^2)"
        g = "30 * e * l^3"
        extra_energy = "e * l^4.5 * density^2.5"
        dipolar = { strength = "10 * e * l^3" }
        coupling = [[0, "e"], ["e", 0]]
        rotation = "0.2 * e / hbar"
        frame_velocity = ["0.1 * hbar / (m*l)", 0, 0]
        loss = "e / hbar * l^3 * density"
        damping = 0.1
        chemical_potential = "hold_norm"
        temperature = "1e-3 * e"
        cutoff = "3 / l"
        [[stage]]
        kind = "ground_state"
        [[stage]]
        duration = "0.1 * hbar / e"
        dt = "0.01 * hbar / e"
    """
    work.deck.write_text(deck)
    natural = work.run()
    si = work.run("gpe.units=SI", "parameters.l=1e-6", "parameters.m=1e-25")
    hbar = 6.62607015e-34 / (2 * np.pi)
    assert difference(components(si.state(2), 2) * 1e-9, components(natural.state(2), 2)) < 1e-7
    units = {"energy": hbar**2 / 1e-37, "angular_momentum": hbar, "density_max": 1e18, "norm2": 1}
    for column, unit in units.items():
        assert final(si)[column] / unit == pytest.approx(final(natural)[column], rel=1e-6), column


def test_held_damping_keeps_each_listed_norm_and_finds_the_ground_state(work):
    mixture = [
        "grid={points=[48], x=[-9,9]}",
        "parameters.r2=x^2",
        "gpe={components=2, potential='r2/2', g=[[30,10],[10,20]], norm=[0.8,0.2]}",
        "initial={psi1='exp(-(x-1)^2)', psi2='exp(-x^2/9)'}",
    ]
    damping = ["gpe.damping=0.5", "gpe.chemical_potential=Hold_Norm"]
    run = work.run(*mixture, *damping, "stage=[{duration=20, dt=0.005}, {kind='ground_state'}]")
    assert run.diagnostics["norm2"] == pytest.approx(0.2, rel=1e-13)
    damped, ground = (stage["final"]["energy"] for stage in run.summary["stages"])
    assert damped == pytest.approx(ground, rel=1e-7)


def test_a_held_norm_bears_a_vanishing_damping_and_a_hard_absorber(work):
    held = ["gpe.rotation=0", "gpe.potential=r2/2", "gpe.chemical_potential=hold_norm"]
    held += ["stage.1.duration=1", "checks.spectral_tail=false"]
    pulse, cut = "gpe.damping=0.1*exp(-900*(t - 0.5)^2)", " * (abs(t - 0.5) < 0.15)"
    assert final(work.run(*held, pulse)) == pytest.approx(final(work.run(*held, pulse + cut)))
    hard, harder = (
        final(work.run(*held, "gpe.damping=0.03", f"gpe.loss={rate}*(r2 > 6)"))["norm"]
        for rate in (3e3, 1e7)
    )
    assert harder == pytest.approx(hard, rel=1e-6)
    assert hard < 0.99


def test_the_solvers_own_guess_keeps_a_dipolar_droplet_whole(work):
    droplet = "gpe={norm=400, g=1, extra_energy='0.1 * density^2.5', dipolar={strength=2}}"
    grid = "grid={points=[24,24,30], x=[-6,6], y=[-6,6], z=[-24,24]}"
    run = work.run(grid, droplet, "initial={}", "stage=[{kind='ground_state', tolerance=1e-4}]")
    density = run.snapshots[0]["density"]
    assert final(run)["energy"] < 0
    assert density[:, 0].max() < 1e-4 * density.max()


def test_the_solvers_own_guess_finds_a_droplet_without_a_trap(work):
    droplet = "gpe={norm=1.15968421491, g=1, extra_energy='-2/3 * density^1.5'}"
    grid = ["grid={points=[1024], x=[-200,200]}", "parameters.r2=0"]
    run = work.run(*grid, droplet, "initial={}", "stage=[{kind='ground_state'}]")
    assert final(run)["chemical_potential"] == pytest.approx(-0.2, abs=1e-6)


@pytest.mark.parametrize(("held", "norms"), [(-0.4, [0.09, 0.42, 0.49]), (1, [1, 0, 0])])
def test_the_solvers_own_guess_finds_a_ferromagnet(work, held, norms):
    spinor = f"gpe={{components=3, potential='r2/2', g=50, spin_exchange=-5, magnetization={held}}}"
    last = final(work.run(spinor, "initial={}", "stage=[{kind='ground_state'}]"))
    assert [last["norm1"], last["norm2"], last["norm3"]] == pytest.approx(norms, abs=1e-6)


@pytest.mark.parametrize("terms", [MIXTURE, THERMAL], ids=["mixture", "thermal"])
def test_ranks_and_devices_agree_to_rounding(work, device, terms):
    alone, split = work.run(*terms), work.run(*terms, device=device, ranks=3)
    assert difference(components(split.state(1), 2), components(alone.state(1), 2)) < 1e-12
    assert final(split) == pytest.approx(final(alone), rel=1e-10, abs=1e-13)


def test_noise_differs_by_seed_stage_step_and_component(work):
    gas = "gpe={components=2, mass=1e12, damping=1, temperature=1, cutoff=99}"
    kicks = [
        "initial={psi1=0, normalize=false}",
        "stage=[{duration=2, dt=1}, {duration=1, dt=1}]",
        "output={snapshot_every=1, fields=['psi1','psi2']}",
    ]
    runs = [work.run(gas, *kicks, "boundary.x=wall", f"seed={seed}") for seed in (1, 2)]
    series = [[components(frame, 2) for frame in run.snapshots] for run in runs]
    draws = np.diff(series, axis=1).reshape(12, -1) * np.sqrt(12 / 32 * 10.5 / 24 / 2)
    assert draws @ draws.conj().T / draws.shape[1] == pytest.approx(np.eye(12), abs=0.15)


def test_smooth_noise_is_that_noise_without_its_short_waves(work, device):
    def drawn(formula, **how):
        changes = [f"initial.psi={formula}", "initial.normalize=false", "stage.1.duration=0"]
        return work.run(*changes, **how).state(1)["psi"]

    white, smooth = (
        drawn("noise() + i*noise()"),
        drawn("noise(3) + i*noise(2)", device=device, ranks=3),
    )
    k = 2 * np.pi * np.hypot(np.fft.fftfreq(32, 12 / 32), np.fft.fftfreq(24, 10.5 / 24)[:, None])
    for part, k_max in ((np.real, 3), (np.imag, 2)):
        expected = np.fft.ifft2(np.fft.fft2(part(white)) * (k <= k_max)).real
        assert part(smooth) == pytest.approx(expected, abs=1e-13)


TWO = ["gpe.components=2", "initial={psi1='exp(-r2)'}"]
THREE = ["gpe.components=3", "initial={psi2='exp(-r2)'}"]
SOLID = ["grid.z=[-4,4]", "grid.points=[16,12,10]"]
BAD = {
    "gpe.g.2.1: the matrix is not symmetric": [*TWO, "gpe.g=[[1,2],[3,4]]"],
    "not symmetric: this entry does not match that in row 1, column 2 at x": [
        *TWO,
        "gpe.g=[[1,'x*t'],['y*t',4]]",
    ],
    "gpe.coupling.2.1: the matrix is not Hermitian": [*TWO, "gpe.coupling=[[0,'i'],['i',0]]"],
    "gpe.coupling.1.1: the matrix is not Hermitian": [*TWO, "gpe.coupling=[['i',0],[0,0]]"],
    "gpe.coupling: expected the 2 rows": [*TWO, "gpe.coupling=1"],
    "gpe.g.2: expected 2 entries": [*TWO, "gpe.g=[[1,2],[3]]"],
    "gpe.mass: expected one value, or a list of 2": [*TWO, "gpe.mass=[1,2,3]"],
    "gpe.norm: the state cannot be scaled to this, as it has no atoms in psi2": [
        *TWO,
        "gpe.norm=[1,1]",
    ],
    "gpe.frame_velocity: expected a list of 2": ["gpe.frame_velocity=[1]"],
    "gpe.frame_velocity: this needs a periodic y": [
        "gpe={frame_velocity=[0,1]}",
        "boundary.y=wall",
    ],
    "gpe.components: must be a whole number from 1 to 8": ["gpe.components=9"],
    "gpe.dipolar: dipoles need a 3D grid": ["gpe.dipolar.strength=1"],
    "gpe.dipolar.direction: a direction": [*SOLID, "gpe.dipolar={strength=1, direction=[0,0,0]}"],
    "gpe.spin_exchange: this is for spin 1": [*TWO, "gpe.spin_exchange=1"],
    "gpe.magnetization: 1.5 is impossible": [*THREE, "gpe.magnetization=1.5"],
    "gpe.magnetization: the state cannot": [
        *THREE,
        "gpe.magnetization=0.5",
        "stage=[{kind='ground_state'}]",
    ],
    "gpe.temperature: a temperature needs gpe.cutoff": ["gpe.temperature=1", "gpe.damping=1"],
    "gpe.temperature: a temperature needs gpe.damping": ["gpe.temperature=1", "gpe.cutoff=1"],
    "gpe.damping is negative at t": ["gpe.damping=0.05 - t"],
    "gpe.extra_energy: this may depend on the densities": ["gpe.extra_energy=re(psi)"],
    'stage.1.method: "split_step4"': ["stage.1.method=split_step4", "gpe.damping=0.1"],
    "stage.1.grid.points: expected one count": ["stage.1.grid.points=[8]"],
    "initial.psi: the k_max": ["initial.psi=noise(x)"],
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input_is_named_before_any_work(work, message):
    result = work.call(work.deck, *settings(*BAD[message]), "--output", "out")
    assert result.returncode == 2
    (error,) = errors(result)
    assert message in error
    assert not (work.path / "out").exists()


@pytest.mark.parametrize(
    ("dipolar", "psi", "cause"),
    [
        ("kernel='sphere', radius=4.1", "exp(-r2)", "too long along z for the dipolar kernel"),
        ("kernel='isolated'", "exp(-r2)", "box is too small along z"),
        ("kernel='isolated'", "exp(-r2 - z^2)", None),
    ],
)
def test_dipoles_that_do_not_fit_the_box_are_refused(work, dipolar, psi, cause):
    deck = [f"gpe.dipolar={{strength=1, {dipolar}}}", f"initial.psi={psi}"]
    result = work.call("deck.toml", *settings(*SOLID, *deck, "checks.spectral_tail=false"))
    assert result.returncode == (2 if cause else 0)
    assert cause in result.stderr if cause else "dipolar" not in result.stderr


def test_an_extra_energy_is_the_same_however_its_power_is_written(work):
    start = "initial.psi=max(4 - r2, 0)"
    plain = work.run(start, "gpe.extra_energy=density^2.5").state(1)["psi"]
    rooted = work.run(start, "gpe.extra_energy=sqrt(density^5)").state(1)["psi"]
    assert np.abs(rooted - plain).max() < 1e-14


def test_a_mixture_too_large_for_a_fused_sweep_says_so(work, device):
    changes = ["grid={points=[4096], x=[-6,6]}", "parameters.r2=x^2", "gpe={components=8, g=1}"]
    changes += ["initial={psi1='exp(-r2)'}", "stage=[{duration=2e-6, dt=1e-6}]"]
    log = (work.run(*changes, device=device).directory / "log.txt").read_text()
    assert ("lines of 4096 points of all the components" in log) == (device == "gpu")
    fused = work.call(work.deck, *settings(*changes), "--device", device, "--fft", "fused")
    assert fused.returncode == (2 if device == "gpu" else 0)
