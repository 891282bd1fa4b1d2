"""Run directories made from formulas, whose analysis has an exact answer."""

import json

import h5py
import numpy as np

import quench

HBAR, RUBIDIUM = 1.054571817e-34, 1.443e-25


def stage(points, sides, periodic=True, **others):
    """Its box lies round the origin."""
    return {
        "kind": "evolve",
        "start": 0,
        "duration": 10,
        "points": list(points),
        "lower": [-side / 2 for side in sides],
        "upper": [side / 2 for side in sides],
        "periodic": np.broadcast_to(periodic, len(points)).tolist(),
        "hbar": 1,
        "mass": [1],
    } | others


def centres(stage):
    axes = zip(stage["points"], stage["lower"], stage["upper"], strict=True)
    return [low + (np.arange(n) + 0.5) * (high - low) / n for n, low, high in axes]


def mesh(stage):
    """x, y and z, each shaped as the solver stores a field."""
    return np.meshgrid(*centres(stage)[::-1], indexing="ij")[::-1]


def make_run(directory, stages, frames=(), vortices=None, diagnostics="stage,step,t\n"):
    """A frame is a time, a stage's number and the fields. Vortices are rows of the file."""
    (directory / "snapshots").mkdir(parents=True)
    (directory / "deck.toml").write_text("[gpe]\n")
    (directory / "diagnostics.csv").write_text(diagnostics)
    (directory / "summary.json").write_text('{"format": 1, "status": "finished"}')
    (directory / "setup.json").write_text(json.dumps({"format": 1, "stages": stages}))
    for count, (time, number, fields) in enumerate(frames):
        with h5py.File(directory / f"snapshots/{count:06}.h5", "w") as file:
            file.attrs.update(format=1, time=float(time), step=0, stage=number)
            file.update(dict(zip("xyz", centres(stages[number - 1]), strict=False)) | fields)
    if vortices is not None:
        rows, header = np.reshape(vortices, (-1, 6)), "t,component,x,y,z,charge"
        np.savetxt(directory / "vortices.csv", rows, "%.17g", ",", header=header, comments="")
    return quench.load(directory)


def faces_of(curve, stage, time=0, component=1):
    """The rows of a vortex along these closely spaced points, which may leave a periodic box."""
    lower, sides = np.array(stage["lower"]), np.subtract(stage["upper"], stage["lower"])
    spacing = sides / stage["points"]
    cells = (curve - lower) / spacing - 0.5
    rows = []
    for step, axis in np.argwhere(np.diff(np.floor(cells), axis=0)):
        a, b = cells[step : step + 2]
        plane = np.floor(max(a[axis], b[axis]))
        place = a + (b - a) * (plane - a[axis]) / (b - a)[axis]
        place = np.floor(place) + np.clip(place % 1, 0.001, 0.999)
        place[axis] = plane
        where = lower + (place + 0.5) * spacing % sides
        rows.append([time, component, *where, np.sign((b - a)[axis])])
    return np.random.default_rng(1).permutation(rows)


def ring(radius, centre):
    """Tilted, and anticlockwise as seen from above."""
    angle = np.linspace(0, 2 * np.pi, 2000)[:, None]
    across, up = np.array([[0.8, 0, 0.6], [0, 1, 0]])
    return centre + radius * (np.cos(angle) * across + np.sin(angle) * up)
