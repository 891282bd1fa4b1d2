"""Starts the program as a user would."""

import itertools
import os
import subprocess
from pathlib import Path

import numpy as np

import plain_reader

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("QUENCH", ROOT / "build/quench")).resolve()
MPIEXEC = os.environ.get("MPIEXEC", "mpirun")

# Small, quick, and with every term of the equation at work.
CLOUD = """\
title = "A cloud"

[parameters]
r2 = "x^2 + y^2"
g0 = 20

[grid]
points = [32, 24]
x = [-6, 6]
y = [-5, 5.5]

[gpe]
potential = "r2/2 - x*sin(t)"
g = "g0"
rotation = 0.3

[initial]
psi = "exp(-r2/2 + i*y)"

[[stage]]
duration = 0.1
dt = 0.01
"""

# The simplest of heat problems, for tests to build on.
PLATE = """\
[parameters]
a = 1

[grid]
points = [16, 12]
x = [0, 1]
y = [0, 1]

[heat]
conductivity = 1

[initial]
T = "cos(pi*x)"

[[stage]]
duration = 0.05
"""

# The same for a deck's own equations.
SPREAD = """\
[parameters]
a = 1

[grid]
points = [16, 12]
x = [0, "2*pi"]
y = [0, "2*pi"]

[equations]
u = "a*laplacian(u)"

[initial]
u = "sin(x)"

[[stage]]
duration = 0.1
dt = 0.01
"""


def command(*arguments, ranks=1):
    launcher = [MPIEXEC, "-n", str(ranks)] if ranks > 1 else []
    return [*launcher, str(PROGRAM), *map(str, arguments)]


def settings(*assignments):
    return [word for assignment in assignments for word in ("--set", assignment)]


def errors(result):
    return [line for line in result.stderr.splitlines() if line.startswith("error: ")]


def final(run):
    return run.summary["stages"][-1]["final"]


def difference(actual, expected):
    return np.abs(actual - expected).max() / np.abs(expected).max()


class Workspace:
    """A working directory with deck.toml in it."""

    def __init__(self, path, deck):
        self.path = path
        self.deck = path / "deck.toml"
        self.deck.write_text(deck)
        self._numbers = itertools.count(1)

    def call(self, *arguments, ranks=1, env=None):
        return subprocess.run(
            command(*arguments, ranks=ranks),
            cwd=self.path,
            env=os.environ | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )

    def run(self, *assignments, device="cpu", fft="auto", ranks=1, env=None, options=()):
        """Runs the deck with these overrides into a new directory, and loads that."""
        output = self.path / f"run{next(self._numbers)}"
        options = ["--device", device, "--fft", fft, "--output", output, *options]
        result = self.call(self.deck, *settings(*assignments), *options, ranks=ranks, env=env)
        assert result.returncode == 0, result.stderr
        return plain_reader.load(output)

    def contents(self):
        return {path: path.is_file() and path.read_bytes() for path in self.path.rglob("*")}
