"""Decks for every stepper, and ways to compare a broken run with an unbroken one."""

import os
import subprocess
import time
import xml.etree.ElementTree as ET

import h5py
import numpy as np

import plain_reader
from harness import CLOUD, PLATE, SPREAD, command, settings

STOPPED = 75

OUTPUT = ["output.snapshot_every=0.013", "output.diagnostics_every=0.007"]
CUBE = ["grid.z=[-4,4]", "grid.points=[36,16,18]", "parameters.r2=x^2 + y^2 + z^2"]
PART = [
    "grid.points=[20,17]",
    "heat.conductivity=1 + T^2/2",
    "heat.solid=(x - 0.4)^2 + (y - 0.5)^2 < 0.3",
    "heat.source=5*sin(30*t)",
    "boundary={x_min={temperature='1 + t'}, surface={convection=2, ambient=-1}}",
]
MELT = ["heat.latent_heat=0.5", "heat.melting_range=[0.1,0.1]", "output.fields=['T', 'T_peak']"]
MIXTURE = [
    *CUBE,
    "gpe.components=2",
    "gpe.coupling=[[0, 'exp(i*x)'], ['exp(-i*x)', 't']]",
    "gpe.dipolar={strength=5, direction=['t', 0.5, 1]}",
    "initial={psi1='exp(-r2/2) * (x + i*y)', psi2='exp(-r2/3)'}",
    "output.vortices=true",
]
THERMAL = [
    "gpe.components=2",
    "gpe.damping=0.2",
    "gpe.temperature=0.01",
    "gpe.cutoff=4",
    "gpe.chemical_potential=hold_norm",
    "gpe.loss=density",
    "initial={psi2='exp(-r2/2)'}",
]
REACTING = [
    "equations={u='diffuse(1 + u^2, u)/2 - abs(A)^2*sin(9*t)', A='i*laplacian(A) - u*dx(A)'}",
    "initial.A=exp(i*y) + noise()/9",
    "output.integrals={steepness='dy(u)^2'}",
]
TIGHTENING = ["equations.u=(2 + 60*t)*laplacian(u)"]
HELD = ["gpe.damping=0.1", "gpe.chemical_potential=hold_norm", "boundary.x=wall"]
NEW_GRID = "{duration=0.03, dt=0.004, grid={points=[36,27], y=[-7,7]}}"

# A deck and its overrides.
CASES = {
    "split step 2D": (CLOUD, ["stage.1.dt=0.004"]),
    "split step 3D": (CLOUD, [*CUBE, "stage.1.dt=0.004"]),
    "local split step": (
        CLOUD,
        ["grid={points=[24,120], x=[-6,6], y=[-14,14]}", "stage.1.method=local_split_step"],
    ),
    "ground state": (
        CLOUD,
        [*CUBE, "gpe.rotation=0", "stage=[{kind='ground_state'}, {duration=0.02, dt=0.01}]"],
    ),
    "fourth order": (CLOUD, ["stage.1.method=split_step4", "gpe.loss=density"]),
    "stochastic": (CLOUD, THERMAL),
    "dipolar mixture": (CLOUD, [*MIXTURE, "grid.points=[24,8,7]", "output={vortices=true}"]),
    "mixture's ground state": (
        CLOUD,
        [
            *MIXTURE,
            "grid.points=[12,8,7]",
            "gpe.norm=[1,2]",
            "checks.spectral_tail=0.1",
            "stage=[{kind='ground_state', tolerance=1e-3}]",
        ],
    ),
    "new grid": (
        CLOUD,
        ["output.vortices=true", f"stage=[{{duration=0.02, dt=0.01}}, {NEW_GRID}]"],
    ),
    "fixed euler": (PLATE, [*MELT, "stage=[{method='euler', duration=0.03, dt=0.0007}]"]),
    "free euler": (PLATE, ["stage.1.method=euler", "boundary.y=periodic"]),
    "euler under a moving limit": (PLATE, [*PART, "stage=[{method='euler', duration=0.015}]"]),
    "fixed rkl2": (PLATE, [*PART, "stage.1.dt=0.002"]),
    "adaptive rkl2": (PLATE, [*PART, *MELT, "stage.1.tolerance=1e-4"]),
    "single rkl2": (PLATE, ["precision=single", "initial.T=300 + cos(pi*x) + uniform()"]),
    "steady state": (PLATE, [*PART, "stage=[{kind='steady_state'}, {duration=0.002}]"]),
    "floating steady state": (
        PLATE,
        [
            "heat.conductivity=(x < 0.4 or x > 0.6)*(2 + T)",
            "stage=[{kind='steady_state'}]",
            "heat.capacity=1 + T^2",
            "grid.points=[32,24]",
        ],
    ),
    "stencil": (SPREAD, [*REACTING, "boundary.x={u={value='t*y'}, A={gradient=1}}"]),
    "spectral": (SPREAD, [*REACTING, "stage.1.method=spectral"]),
    "single stencil": (SPREAD, [*REACTING, "precision=single"]),
    "single spectral": (SPREAD, [*REACTING, "precision=single", "stage.1.method=spectral"]),
    "stencil GPE": (CLOUD, [*HELD, "stage.1.method=stencil"]),
    "divided split step": (CLOUD, ["gpe.rotation=0", "stage=[{duration=0.8, dt=0.2}]"]),
    "divided stencil": (SPREAD, [*TIGHTENING, "stage.1.dt=0.05"]),
    "adaptive split step": (CLOUD, ["stage=[{duration=0.05}]"]),
    "adaptive single split step": (CLOUD, ["precision=single", "stage=[{duration=0.05}]"]),
    "adaptive stencil GPE": (CLOUD, [*HELD, "stage=[{duration=0.05, method='stencil'}]"]),
    "adaptive stencil": (SPREAD, [*REACTING, "stage=[{duration=0.05}]"]),
    "adaptive spectral": (SPREAD, [*REACTING, "stage=[{duration=0.05, method='spectral'}]"]),
}


class Job:
    """A run directory that one job after another works in."""

    def __init__(self, work, *assignments, device="cpu", name="job"):
        self.work = work
        self.directory = work.path / name
        self.assignments = list(assignments)
        self.device = device

    def arguments(self, *options, changes=(), device=None):
        overrides = settings(*self.assignments, *changes)
        place = ["--output", self.directory, "--device", device or self.device]
        return [self.work.deck, *overrides, *place, "--resume", *options]

    def call(self, *options, changes=(), device=None, ranks=1):
        arguments = self.arguments(*options, changes=changes, device=device)
        return self.work.call(*arguments, ranks=ranks)

    def stop_after(self, steps, **how):
        result = self.call("--stop-after", steps, **how)
        assert result.returncode == STOPPED, result.stderr
        return result

    def finish(self, **how):
        result = self.call(**how)
        assert result.returncode == 0, result.stderr
        return plain_reader.load(self.directory)

    def start(self, *options, ranks=1):
        return subprocess.Popen(
            command(*self.arguments(*options), ranks=ranks),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            # An OpenCL driver that hwloc loads can take SIGUSR1 away from mpirun.
            env=os.environ | {"HWLOC_COMPONENTS": "-opencl"},
        )

    def checkpoints(self):
        return sorted(self.directory.glob("checkpoints/*.h5"))

    def log_size(self):
        log = self.directory / "log.txt"
        return log.stat().st_size if log.exists() else 0


def wait_for(condition, process):
    deadline = time.monotonic() + 120
    while not condition() and process.poll() is None:
        assert time.monotonic() < deadline
        time.sleep(0.002)


def results(run):
    """The bytes of all that does not depend on the clock."""
    names = ["diagnostics.csv", "snapshots.*", "deck.toml", "state_*.h5", "snapshots/*"]
    names += ["views/*.*", "views/*/*", "vortices.csv", "setup.json"]
    paths = [path for name in names for path in run.directory.glob(name)]
    found = {str(path.relative_to(run.directory)): path.read_bytes() for path in paths}
    costs = {"seconds": 0, "bytes_sent": 0}
    return found | {"stages": [stage | costs for stage in run.summary["stages"]]}


def assert_identical(run, unbroken):
    actual, expected = results(run), results(unbroken)
    assert actual.keys() == expected.keys()
    assert [name for name in expected if actual[name] != expected[name]] == []


def assert_close(run, unbroken, tolerance=1e-12):
    last = len(unbroken.summary["stages"])
    pairs = zip(
        [run.state(last), *run.snapshots], [unbroken.state(last), *unbroken.snapshots], strict=True
    )
    for ours, theirs in pairs:
        with h5py.File(theirs.path) as file:
            for name in set(file) - {"phase", "ensemble", "layers"}:
                scale = max(np.abs(file[name]).max(), 1e-300)
                assert np.abs(ours[name] - file[name]).max() <= tolerance * scale, (ours.path, name)


def open_everything(directory):
    """Reads every file that has its final name."""
    for path in directory.rglob("*.h5"):
        with h5py.File(path) as file:
            group = file.get("restart", file)
            assert all(np.isfinite(group[name]).all() for name in group), path
    if (directory / "snapshots.xmf").exists():
        for item in ET.parse(directory / "snapshots.xmf").iterfind(".//Attribute/DataItem"):
            assert (directory / item.text.split(":")[0]).exists()
