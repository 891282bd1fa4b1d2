"""Ensembles' run directories made with numpy, whose statistics have an exact answer."""

import json

import h5py
import numpy as np
from made_runs import centres

import quench

WIGNER_DECK = '[gpe]\n[initial]\npsi = "1 + vacuum_noise()"\n[[stage]]\n'


def make_ensemble(directory, stages, psi, scan=None, deck="[gpe]\n[[stage]]\n", constants=None):
    """A run with only its states, which are all alike. `psi` has a first axis over all members."""
    scan = scan or {}
    count = len(psi) // int(np.prod([len(values) for values in scan.values()]))
    ensemble = {
        "count": count,
        "scan": [{"name": name, "values": values} for name, values in scan.items()],
        "frames_hold_members": False,
    } | ({"constants": constants} if constants else {})
    setup = {"format": 3, "stages": stages, "ensemble": ensemble}
    directory.mkdir(exist_ok=True)
    (directory / "deck.toml").write_text(deck)
    (directory / "diagnostics.csv").write_text(",".join(["stage,step,t", *scan, "members\n"]))
    (directory / "setup.json").write_text(json.dumps(setup | {"vacuum_noise": "vacuum" in deck}))
    for number, stage in enumerate(stages, start=1):
        with h5py.File(directory / f"state_{number}.h5", "w") as file:
            file.attrs.update(format=3, time=1.0, step=0, stage=number, first_axis="member")
            file.update(dict(zip("xyz", centres(stage), strict=False)))
            file.update(psi=psi, member=np.arange(len(psi)) + 1)
    return quench.load(directory)


def wavenumbers(stage):
    """kx, ky and kz, each shaped as a field's transform."""
    axes = zip(stage["points"], stage["lower"], stage["upper"], strict=True)
    along = [2 * np.pi * np.fft.fftfreq(n, (high - low) / n) for n, low, high in axes]
    return np.meshgrid(*along[::-1], indexing="ij")[::-1]


def gaussian_field(stage, occupations, members, seed=1):
    """Samples in which each plane wave has a random amplitude, with that mean square."""
    shape = stage["points"][::-1]
    volume = np.prod(np.subtract(stage["upper"], stage["lower"]))
    normal = np.random.default_rng(seed).normal(size=(2, members, *shape))
    amplitudes = (normal[0] + 1j * normal[1]) * np.sqrt(occupations / 2 / volume)
    return np.fft.ifftn(amplitudes, shape, range(1, len(shape) + 1), norm="forward")


def vacuum(stage):
    """Half a particle in each mode within the stage's cutoff."""
    return 0.5 * (sum(k**2 for k in wavenumbers(stage)) <= stage.get("cutoff", np.inf) ** 2)
