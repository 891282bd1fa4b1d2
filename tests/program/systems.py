"""Decks written as dictionaries, for tests that make many fields or stages."""

import json

import h5py
import numpy as np

AXES = "xyz"
ONE_STEP = {"duration": 1, "dt": 1, "method": "spectral"}
NO_TIME = {"duration": 0, "dt": 1, "method": "spectral"}


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml, value)) + "]"
    return json.dumps(value)


def write(work, **sections):
    work.deck.write_text("".join(f"{name} = {toml(body)}\n" for name, body in sections.items()))


def solve(work, device="cpu", ranks=1, **sections):
    write(work, **{"output": {"fields": [], "diagnostics_every": 1e9}} | sections)
    return work.run(device=device, ranks=ranks)


def spectral(duration, dt):
    return {"duration": duration, "dt": dt, "method": "spectral"}


def box(*points, ends=(0, 2 * np.pi)):
    return {"points": list(points)} | {axis: list(ends) for axis in AXES[: len(points)]}


def mesh(frame):
    """The coordinates, x first, each shaped as a field."""
    with h5py.File(frame.path) as file:
        axes = [file[axis][:] for axis in reversed(AXES) if axis in file]
    return np.meshgrid(*axes, indexing="ij")[::-1]


def order_of(coarse, fine, ratio=2):
    return np.log(coarse / fine) / np.log(ratio)


def slope_symbol(order, k, h):
    """The centred first difference multiplies exp(ikx) by i times this."""
    weights = {2: [1 / 2], 4: [2 / 3, -1 / 12], 6: [3 / 4, -3 / 20, 1 / 60]}[order]
    return sum(2 * w * np.sin(j * k * h) for j, w in enumerate(weights, 1)) / h


def curvature_symbol(order, k, h):
    """The centred second difference multiplies exp(ikx) by this."""
    weights = {2: [1], 4: [4 / 3, -1 / 12], 6: [3 / 2, -3 / 20, 1 / 90]}[order]
    return sum(2 * w * (np.cos(j * k * h) - 1) for j, w in enumerate(weights, 1)) / h**2
