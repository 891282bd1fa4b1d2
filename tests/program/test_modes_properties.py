"""Modes under random combinations of terms, against an H that is written out again in NumPy."""

import json
import os

import h5py
import numpy as np
import pytest

from harness import difference

SPIN_1 = np.array(
    [
        np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]]) / np.sqrt(2),
        np.array([[0, -1j, 0], [1j, 0, -1j], [0, 1j, 0]]) / np.sqrt(2),
        np.diag([1, 0, -1]),
    ]
)
COUNT = 5
SEEDS = int(os.environ.get("QUENCH_SEEDS", "12"))


class RandomGas:
    """Its grid is coarse, which does not matter: both sides have the same discrete equation."""

    def __init__(self, seed):
        random = np.random.default_rng(seed)
        self.dimensions = d = 1 + seed % 3
        self.components = n = int(random.integers(1, [4, 3, 2][d - 1]))
        self.points = [[20], [10, 9], [6, 5, 6]][d - 1]
        self.length = [8, 6, 4.5][d - 1]

        def sometimes(low, high, chance=0.5):
            return random.uniform(low, high) if random.random() < chance else 0

        self.mass = random.uniform(0.7, 1.5, n)
        self.stiffness = random.uniform(0.6, 1.6, d)
        cross = random.uniform(0, 2, (n, n))
        self.g = (cross + cross.T + np.diag(random.uniform(3, 8, n))) * d
        self.lhy = sometimes(0.5, 3)
        self.soft_core = sometimes(1, 5)
        self.dipoles = sometimes(1, 4, 0.8) if d == 3 else 0
        self.rotation = sometimes(0.1, 0.4) if d > 1 else 0
        self.velocity = sometimes(0.1, 0.5, 0.3)
        self.spin_exchange = sometimes(0.2, 1, 0.8) if n == 3 else 0
        self.rabi = sometimes(0.2, 1) if n > 1 else 0
        self.is_excited = not (self.rotation or self.velocity) and random.random() < 0.4

    def deck(self):
        axes = "xyz"[: self.dimensions]
        n = self.components
        trap = " + ".join(f"{k}*{axis}^2" for k, axis in zip(self.stiffness, axes, strict=True))
        terms = {
            "components": n,
            "mass": list(self.mass),
            "potential": f"({trap})/2",
            "g": self.g.tolist(),
            "extra_energy": f"{self.lhy}*density^2.5",
            "nonlocal": f"{self.soft_core}*exp(-k2/2)",
            "rotation": self.rotation,
            "frame_velocity": [self.velocity] + [0] * (self.dimensions - 1),
            "spin_exchange": self.spin_exchange,
            "coupling": self.coupling().tolist(),
            "norm": 1 if self.rabi else list(np.linspace(1, 0.5, n)),
        }
        if self.spin_exchange and not self.rabi:
            terms |= {"norm": 1, "magnetization": 0.3}
        lines = ["checks = false", "[grid]", f"points = {self.points}"]
        lines += [f"{axis} = [{-self.length / 2}, {self.length / 2}]" for axis in axes]
        lines += ["[gpe]", *(f"{key} = {json.dumps(value)}" for key, value in terms.items())]
        if self.dipoles:
            lines.append(f"dipolar = {{strength = {self.dipoles}, kernel = 'periodic'}}")
        symmetry = "{x = 'odd'}" if self.is_excited else "'none'"
        lines += ["[[stage]]", "kind = 'ground_state'", "starts = 1", "tolerance = 1e-10"]
        lines += [f"symmetry = {symmetry}", "[[stage]]", "kind = 'modes'", f"count = {COUNT}"]
        return "\n".join(lines)

    def coupling(self):
        n = self.components
        return self.rabi * (np.eye(n, k=1) + np.eye(n, k=-1))

    def hamiltonian(self, state):
        """Gives the function H psi, for arrays that end in the components and the grid."""
        d = self.dimensions
        space = tuple(range(-d, 0))

        def along(values, axis):
            return np.reshape(values, (-1,) + (1,) * axis)

        x = [along(state["xyz"[i]], i) for i in range(d)]
        waves = [np.fft.fftfreq(count, 1 / count) for count in self.points]
        k = [along(2 * np.pi / self.length * w, i) for i, w in enumerate(waves)]
        odd = [k[i] * along(2 * waves[i] != -self.points[i], i) for i in range(d)]
        k2 = sum(part**2 for part in k)
        kernel = self.soft_core * np.exp(-k2 / 2)
        if self.dipoles:
            kernel = kernel + self.dipoles * (3 * k[2] ** 2 - k2) / np.where(k2 > 0, k2, 1)
        trap = sum(stiffness * part**2 for stiffness, part in zip(self.stiffness, x, strict=True))

        def filtered(symbol, field):
            return np.fft.ifftn(symbol * np.fft.fftn(field, axes=space), axes=space)

        def mixed(matrix, field):
            return np.moveaxis(np.moveaxis(field, -d - 1, -1) @ matrix.T, -1, -d - 1)

        def total(field):
            return field.sum(axis=-d - 1, keepdims=True)

        def apply(psi):
            n = np.abs(psi) ** 2
            felt = trap / 2 + mixed(self.g, n) + 2.5 * self.lhy * total(n) ** 1.5
            image = filtered(k2 / (2 * along(self.mass, d)) - self.velocity * odd[0], psi)
            image += (felt + filtered(kernel, total(n)).real) * psi + mixed(self.coupling(), psi)
            if self.rotation:
                turned = x[0] * filtered(odd[1], psi) - x[1] * filtered(odd[0], psi)
                image -= self.rotation * turned
            for spin in SPIN_1 if self.spin_exchange else []:
                flipped = mixed(spin, psi)
                image += self.spin_exchange * total(psi.conj() * flipped).real * flipped
            return image

        return apply

    def names(self, field):
        return (
            [field] if self.components == 1 else [f"{field}{a + 1}" for a in range(self.components)]
        )


def dense_spectrum(residual, psi):
    """Every w of i d/dt = the derivative of `residual`, by central differences."""
    units = np.eye(psi.size).reshape(psi.size, *psi.shape)
    step = 1e-5 * np.concatenate([units, 1j * units])
    rates = -1j * (residual(psi + step) - residual(psi - step)).reshape(len(step), -1) / 2e-5
    return 1j * np.linalg.eigvals(np.hstack([rates.real, rates.imag]))


def check_gas(work, device, seed, ranks):
    gas = RandomGas(seed)
    work.deck.write_text(gas.deck())
    run = work.run(device=device, ranks=ranks)
    table, stored = run.modes(2)
    psi, u, v = (np.array([stored[name] for name in gas.names(f)]) for f in ("psi", "u", "v"))
    w = table["frequency"] + 1j * table["growth"]

    apply = gas.hamiltonian(stored)
    space = tuple(range(1, psi.ndim))
    norms = (np.abs(psi) ** 2).sum(space, keepdims=True)
    energies = (psi.conj() * apply(psi)).real.sum(space, keepdims=True)
    is_filled = norms > 1e-12 * norms.sum()
    mu = np.where(is_filled, energies / np.where(is_filled, norms, 1), energies.sum() / norms.sum())
    if gas.spin_exchange and not gas.rabi and not is_filled[1].all():
        mu[1] = (mu[0] + mu[2]) / 2
    exact = dense_spectrum(lambda state: apply(state) - mu * state, psi)
    exact = exact[np.abs(exact) > 2e-3]
    assert np.abs(w) == pytest.approx(np.sort(np.abs(exact))[: 2 * COUNT : 2], rel=1e-6)
    assert np.abs(w[:, None] - exact).min(axis=1).max() < 1e-6

    volume = gas.length**gas.dimensions / psi[0].size
    sign = np.where(table["growth"] > 0, 1, -1)
    squares = [(np.abs(part) ** 2).sum((0, *range(2, u.ndim))) * volume for part in (u, v)]
    assert squares[0] + sign * squares[1] == pytest.approx(1, rel=1e-9)

    # A state that is kicked by a mode oscillates, or grows, as the mode says.
    mode, size, time = seed % COUNT, 1e-4, 1
    u, v, w = u[:, mode], v[:, mode], w[mode]

    def change(t):
        return u * np.exp(-1j * w * t) + np.conj(v * np.exp(-1j * w * t))

    with h5py.File(work.path / "kicked.h5", "w") as file:
        for name, values in zip(gas.names("psi"), psi + size * change(0), strict=True):
            file[name] = values
    evolved = work.run(
        "initial={file='kicked.h5', normalize=false}",
        f"stage=[{{duration={time}, dt=0.005, method='split_step4'}}]",
        device=device,
    ).state(1)
    later = np.array([evolved[name] for name in gas.names("psi")]) * np.exp(1j * mu * time)
    assert difference((later - psi) / size, change(time)) < 0.01


@pytest.mark.parametrize("seed", range(SEEDS))
def test_modes_equal_a_dense_solve_and_oscillate_at_their_frequencies(work, device, seed):
    check_gas(work, device, seed, ranks=3 if seed == 1 else 1)
