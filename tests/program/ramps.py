"""Runs whose snapshots hold x + 10 y + 100 z and the time, on a grid with no two axes alike."""

import numpy as np

POINTS = [14, 11, 9]
BOX = [(1, 8), (-2, 0.2), (3, 5.7)]
TITLE = "a <b> & \"c\" 'd' ]]> --> </script> $x^$ é"
# The nearest steps to 0.034 apart, from 1/3.
TIMES = [1 / 3 + step / 100 for step in (0, 3, 7, 10)]


def set_up_ramp(work, dimensions):
    """Replaces the workspace's deck by one for the same equation."""
    faces = "\n".join(f"{axis} = {list(BOX[i])}" for i, axis in enumerate("xyz"[:dimensions]))
    is_heat = "[heat]" in work.deck.read_text()
    work.deck.write_text(f"""\
title = '''{TITLE}'''
checks = false
parameters = {{ ramp = "{" + ".join(["x", "10*y", "100*z"][:dimensions])}", clock = "t" }}
initial = {{ {'T = "x"' if is_heat else 'psi = "1 + i*x"'}, time = "1/3" }}
stage = [{{ duration = 0.1, dt = 0.01 }}]
output = {{ fields = ["ramp", "clock"], format = ["hdf5", "vtk"], snapshot_every = 0.034 }}
[grid]
points = {POINTS[:dimensions]}
{faces}
{"[heat]" if is_heat else "[gpe]"}
{"conductivity = 1" if is_heat else ""}
""")
    return work


def centres(dimensions):
    """Along x, y and z."""
    return [
        low + (np.arange(count) + 0.5) * (high - low) / count if axis < dimensions else np.zeros(1)
        for axis, (count, (low, high)) in enumerate(zip(POINTS, BOX, strict=True))
    ]
