"""A few runs that all tests share. A test that changes one takes a copy."""

import re
import shutil
from types import SimpleNamespace

import pytest

import quench
from harness import CLOUD, PLATE, SPREAD, Workspace
from quench.cli import main
from ramps import TITLE

BALL = [
    "grid={points=[28,24,20], x=[-4,4], y=[-3.5,4], z=[-3,3]}",
    "parameters.r2=x^2 + y^2 + z^2",
    "output.views={mid={y=0.25}, column={sum='z'}, axis={x=0, y=0}}",
    "output.snapshot_every=0.05",
]
# Two species leave their traps, one with a vortex. The second stage has a larger, coarser grid.
FLIGHT = """\
[parameters]
a = 1e-6
r2 = "(x^2 + y^2)/a^2"

[grid]
points = [48, 40]
x = [-8e-6, 8e-6]
y = [-7e-6, 7e-6]

[boundary]
y = "wall"

[gpe]
units = "si"
components = 2
mass = ["87*amu", "133*amu"]
norm = [3e4, 1e4]

[initial]
psi1 = "(x + i*y)/a * exp(-r2/2)"
psi2 = "exp(-r2/2 + i*x/a)"

[[stage]]
duration = 1e-3
dt = 5e-4

[[stage]]
grid = { points = [64, 60], x = [-16e-6, 16e-6], y = [-15e-6, 15e-6] }
duration = 2e-3
dt = 5e-4

[output]
snapshot_every = 1e-3
vortices = true
"""
DECKS = {
    "flight": (FLIGHT, []),
    "cloud": (CLOUD, ["output.snapshot_every=0.02", f"title={TITLE}", "grid.points=[20,24]"]),
    "ball": (
        CLOUD,
        [*BALL, "stage=[{kind='ground_state', tolerance=1e-3}, {duration=0.1, dt=0.01}]"],
    ),
    "ball_in_vtk": (CLOUD, [*BALL, "output.format=['vtk', 'hdf5']", "output.fields=['psi', 'r2']"]),
    "rod": (PLATE, ["grid={points=[40], x=[0,1]}", "output.snapshot_every=0.01"]),
    # A deck's own names, which elsewhere have a meaning.
    "own_names": (
        SPREAD,
        [
            "equations={phase=0, density='-density', psi=0, A='i*A'}",
            "initial={phase='9*sin(x)', density=1, psi='cos(y)', A='exp(i*x)'}",
            "output={snapshot_every=0.05, integrals={residual='density', energy='density^2'}}",
        ],
    ),
    "own_line": (
        SPREAD,
        [
            "grid={points=[16], x=[0, '2*pi']}",
            "equations.A=i*laplacian(A)",
            "initial.A=exp(i*x)",
            "output.snapshot_every=0.02",
        ],
    ),
    "stencil_cloud": (CLOUD, ["stage.1.method=stencil", "output.snapshot_every=0.05"]),
    "part": (
        PLATE,
        [
            "grid={points=[12,10,8], x=[0,1], y=[0,1], z=[0,1]}",
            "heat={conductivity=1, source=1, solid='x + y < 1.3'}",
            "boundary.x_min={temperature=5}",
            "stage=[{kind='steady_state'}]",
        ],
    ),
}


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    made = {}

    def run_named(name):
        if name not in made:
            deck, settings = DECKS[name]
            work = Workspace(tmp_path_factory.mktemp(name), deck)
            made[name] = quench.load(work.run(*settings, ranks=3).directory)
        return made[name]

    return run_named


@pytest.fixture
def copy_of(runs, tmp_path):
    return lambda name: quench.load(shutil.copytree(runs(name).directory, tmp_path / name))


@pytest.fixture
def post(capfd):
    """Runs quench-post, checks its status, and gives what it printed."""

    def call(*words, status=0):
        capfd.readouterr()
        found = main(list(map(str, words)))
        printed = capfd.readouterr()
        assert found == status, printed.err
        # On a slow machine a progress bar comes and goes.
        return SimpleNamespace(out=printed.out, err=re.sub(r"\r.*\r", "", printed.err))

    return call
