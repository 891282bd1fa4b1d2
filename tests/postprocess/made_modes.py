"""The files of a modes stage, made from exact modes: a uniform gas's and an ideal oscillator's."""

import h5py
import numpy as np
import pandas as pd
from made_runs import centres, make_run, mesh
from scipy.special import eval_hermite, factorial

ONE_ROW = "stage,step,t,norm\n1,0,0,1\n"


def make_modes(directory, box, psi, modes):
    """`psi` has an array for each component, and a mode is w, and such lists for u and v.

    Each mode gets a phase of its own, since the solver's is arbitrary.
    """
    run = make_run(directory, [box | {"kind": "modes", "duration": 0}], diagnostics=ONE_ROW)
    w = np.array([mode[0] for mode in modes], complex)
    numbers = np.arange(1, len(w) + 1)
    table = {"mode": numbers, "frequency": w.real, "growth": w.imag, "residual": 1e-9 + 0 * w.real}
    pd.DataFrame(table).to_csv(directory / "modes_1.csv", index=False)
    with h5py.File(directory / "modes_1.h5", "w") as file:
        file.attrs.update(format=2, time=0.0, step=0, stage=1)
        file.update(dict(zip("xyz", centres(box), strict=False)))
        for a, own in enumerate(psi):
            suffix = str(a + 1) if len(psi) > 1 else ""
            file[f"psi{suffix}"] = own.astype(complex)
            for name, part in (("u", 1), ("v", 2)) if modes else ():
                values = [np.exp(1j * n) * modes[n - 1][part][a] for n in numbers]
                file[name + suffix] = np.array(values, complex)
    return run


def uniform_gas(box, mu, waves, flow=0, atoms=50):
    """The state and the modes of a gas with g n = mu. Wavenumbers count the waves along x."""
    x, hbar, mass = mesh(box)[0], box["hbar"], box["mass"][0]
    sides = np.subtract(box["upper"], box["lower"])
    step = 2 * np.pi / sides[0]
    carrier = np.exp(1j * flow * step * x) / np.sqrt(sides.prod())
    modes = []
    for k in step * np.array(waves):
        free = (hbar * k) ** 2 / (2 * mass)
        energy = np.sqrt(complex(free * (free + 2 * mu)))
        ratio = (energy - free - mu) / mu  # v / u
        u = np.exp(1j * k * x) / np.sqrt(1 + (1 if energy.imag else -1) * abs(ratio) ** 2)
        w = energy / hbar + hbar * k * flow * step / mass
        modes.append((w, [u * carrier], [ratio * u * carrier.conj()]))
    return [np.sqrt(atoms) * carrier], modes


def level(n, x, mass=1):
    """An eigenfunction of the oscillator with hbar = omega = 1."""
    x = x * np.sqrt(mass)
    scale = (mass / np.pi) ** 0.25 / np.sqrt(2.0**n * factorial(n))
    return scale * eval_hermite(n, x) * np.exp(-(x**2) / 2)


def ideal_mixture(box, atoms, count):
    """Components without interactions in a round trap, and the first modes of each along x."""
    x, *others = mesh(box)

    def excited(n, mass):
        return level(n, x, mass) * np.prod([level(0, at, mass) for at in others], axis=0)

    psi = [np.sqrt(own) * excited(0, mass) for own, mass in zip(atoms, box["mass"], strict=True)]
    modes = [
        (n, [(a == b) * excited(n, mass) for b in range(len(psi))], [0 * x] * len(psi))
        for n in range(1, count + 1)
        for a, mass in enumerate(box["mass"])
    ]
    return psi, modes
