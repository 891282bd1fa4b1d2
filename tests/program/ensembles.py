"""Decks for ensembles, each with the parameter `a` to scan and with noise for its seeds."""

import numpy as np

import plain_reader
from harness import settings

LINE = """\
seed = 7
[parameters]
a = 1
[grid]
points = [32]
x = [-8, 8]
[gpe]
potential = "x^2/2"
g = "a"
frame_velocity = ["a/10"]
[initial]
psi = "exp(-x^2/2) * (1 + 0.01*noise())"
[[stage]]
duration = 0.2
dt = 0.01
[output]
snapshot_every = 0.1
diagnostics_every = 0.05
integrals = { centre = "a*x*density" }
probes = { middle = [0.1] }
"""

THERMAL = """\
[parameters]
a = 1
[grid]
points = [16, 12]
x = [0, 8]
y = [0, 6]
[gpe]
g = 1
damping = 0.1
chemical_potential = "1 + a*t"
temperature = "0.01*a"
cutoff = 2.5
[initial]
psi = "1 + vacuum_noise()/10"
normalize = false
[[stage]]
duration = 0.2
dt = 0.01
[output]
diagnostics_every = 0.1
vortices = true
views = { cut = { y = 1, every = 0.1 }, column = { sum = "y" } }
"""

REACTION = """\
[parameters]
a = 1
[grid]
points = [16, 8]
x = [0, 16]
y = [0, 8]
[equations]
u = "laplacian(u) + a*(u - u^3) + 0.01*white_noise()"
[initial]
u = "0.1*noise()"
[[stage]]
duration = 0.2
dt = 0.02
[[stage]]
method = "spectral"
apply = { u = "u - mean(u)" }
duration = 0.1
dt = 0.02
[output]
diagnostics_every = 0.1
stride = 2
"""

PART = """\
[parameters]
a = 1
[grid]
points = [12, 10]
x = [0, 1.2]
y = [0, 1]
[heat]
conductivity = 1
source = "a"
solid = "x < 1"
[boundary]
x_min = { temperature = 0 }
[initial]
T = "uniform()"
[[stage]]
method = "euler"
duration = 0.02
dt = 0.001
[output]
diagnostics_every = 0.01
views = { cut = { y = 0.5 } }
"""

# The scan and the seeds give the members different numbers of RKL2's stages.
SLAB = """\
[parameters]
a = 1
[grid]
points = [24]
x = [0, 1]
[heat]
conductivity = "a*(1 + T^2)"
[boundary]
x_min = { temperature = "sin(10*t)" }
x_max = { convection = "a", ambient = 0 }
[initial]
T = "uniform()"
[[stage]]
duration = 0.2
dt = 0.01
[output]
diagnostics_every = 0.1
probes = { middle = [0.5] }
"""

# A ground state that only `a` changes, a kick with noise and adaptive steps, and then a finer grid.
CHAIN = """\
[parameters]
a = 1
[grid]
points = [32]
x = [-8, 8]
[gpe]
potential = "x^2/2"
g = "a"
[[stage]]
kind = "ground_state"
tolerance = 1e-11
[[stage]]
apply = { psi = "psi*exp(i*x/2)*(1 + 0.01*noise(2))" }
duration = 0.2
[[stage]]
grid = { points = [48] }
duration = 0.1
dt = 0.01
[output]
diagnostics_every = 0.1
"""

DECKS = {
    "line": LINE,
    "thermal": THERMAL,
    "reaction": REACTION,
    "part": PART,
    "slab": SLAB,
    "chain": CHAIN,
}
VALUES = (1, 2.5)
COUNT = 2
ENSEMBLE = (f"ensemble.count={COUNT}", f"ensemble.scan.a={list(VALUES)}")


def own_run(work, member, *assignments, device="cpu"):
    """The run of one member of ENSEMBLE, which counts from 0, as a deck of its own."""
    seed = 7 if "seed = 7" in work.deck.read_text() else 1
    own = f"seed={seed + member}", f"parameters.a={VALUES[member // COUNT]}"
    return work.run(*own, *assignments, device=device)


def attempt(work, *assignments, options=(), ranks=1, device="cpu"):
    """The program's result, and whatever it left in the directory `out`."""
    arguments = *settings(*assignments), "--device", device, "--output", "out", *options
    return work.call(work.deck, *arguments, ranks=ranks), plain_reader.Run(work.path / "out")


def rows_of(table, chosen):
    return {name: values[chosen] for name, values in table.items()}


def assert_near(actual, expected, tolerance, name=""):
    scale = max(np.nanmax(np.abs(expected), initial=0), 1)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * scale, err_msg=name)
