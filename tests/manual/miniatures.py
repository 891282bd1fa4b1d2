"""The decks of inputs/, made small enough to run in about a second."""

import shutil

from harness import ROOT, Workspace

DECKS = {path.stem: path for path in sorted(ROOT.glob("inputs/*.toml"))}
TABLES = sorted(ROOT.glob("inputs/*.csv"))

# Each keeps all its stages, and the times at which the manual looks at it.
OVERRIDES = {
    "cahn_hilliard": ["grid={points=[48,48], x=[0,32], y=[0,32]}", "stage.1.duration=100"],
    "chip_stack": [
        "grid.x.cells=[2,5,2]",
        "grid.y.cells=[2,5,2]",
        "grid.z.cells=[1,2,3]",
        "stage.2.duration=0.2",
    ],
    "dysprosium_droplets": [
        "grid.points=[32,32,48]",
        "stage.1.tolerance=1e-4",
        "stage.2.duration=2e-4",
        "stage.2.dt=1e-5",
    ],
    "dysprosium_roton": [
        "parameters.rotons=1",
        "grid.points=[10,16,20]",
        "grid.y=[-2.4e-6,2.4e-6]",
        "grid.z=[-8e-6,8e-6]",
        "checks=false",
        *(f"stage.{number}.tolerance=1e-6" for number in (1, 3, 5)),
        *(f"stage.{number}.{key}" for number in (2, 4, 6) for key in ("count=1", "tolerance=1e-2")),
        "stage.3.set.a_s=96*a_0",
    ],
    "ginzburg_landau": ["grid={points=[48,48], x=[0,48], y=[0,48]}", "stage.1.duration=40"],
    "gravitating_soliton": ["grid.points=[32,32,32]", "stage.1.starts=1", "stage.2.duration=15"],
    "gray_scott": [
        "grid={points=[40,40], x=[-0.15,0.15], y=[-0.15,0.15]}",
        "stage.1.duration=500",
    ],
    "heat_sink": ["grid.points=[40,21,27]"],
    "iso10211_case2": [],
    "kibble_zurek": [
        "grid={points=[64,64], x=[0,40], y=[0,40]}",
        "stage.1.duration=5",
        "stage.2.duration=60",
        "stage.2.dt=0.04",
    ],
    "kibble_zurek_scan": [
        "grid={points=[40,40], x=[0,40], y=[0,40]}",
        "parameters.t_end=100",
        "ensemble={count=3, scan={tau=[32,64,128]}}",
    ],
    "kpz_growth": ["grid={points=[4096], x=[0,2048]}", "stage.1.duration=20", "stage.1.dt=0.02"],
    "kuramoto_sivashinsky": ["grid.points=[384]", "stage.1.duration=60"],
    "large_tangle": ["parameters.side=20", "parameters.cubes=2", "stage.2.duration=1"],
    "laser_track": ["grid.points=[40,8,8]"],
    "nafems_t3": [],
    "oil_quench": ["grid.points=[6,6,10]"],
    "soliton_collision": ["grid.points=[512]", "stage.1.dt=5e-3"],
    "spin_domains": [
        "grid={points=[32,32], x=[0,20], y=[0,20]}",
        "gpe.norm=20^2",
        "stage.1.duration=100",
    ],
    "stirred_lattice": ["grid.points=[64,64]", "stage.2.duration=6", "stage.2.dt=0.02"],
    "time_of_flight": [
        "grid.points=[32,20,20]",
        "stage.2.grid={points=[48,72,72], x=[-12,12], y=[-11,11], z=[-11,11]}",
        "stage.2.duration=1.5",
        "stage.2.dt=0.025",
    ],
    "trap_modes": ["grid.points=[48,48]", "stage.2.count=7", "stage.2.tolerance=1e-4"],
    "turbulence": ["grid.points=[96,96]", "parameters.nu=5e-3", "stage.1.duration=1"],
    "vortex_lattice": [
        "grid.points=[64,64]",
        "gpe.g=200",
        "stage.1.tolerance=1e-4",
        "stage.2.duration=0.5",
        "stage.2.dt=5e-3",
    ],
    "vortex_pair": ["grid.points=[80,80]", "stage.2.duration=5", "stage.2.dt=5e-3"],
    "vortex_ring": ["grid.points=[32,32,32]", "stage.2.duration=2.5", "stage.2.dt=0.0125"],
    "vortex_tangle": [
        "grid={points=[32,32,32], x=[0,24], y=[0,24], z=[0,24]}",
        "stage.1.duration=2",
        "stage.1.dt=0.04",
        "stage.2.duration=4",
        "stage.2.dt=0.04",
    ],
    "wetting_droplet": [
        "grid={points=[32,16], x=[-12,12], y=[0,12]}",
        "parameters.radius=7",
        "stage.1.duration=20",
    ],
    "wigner_quench": ["ensemble.count=300", "stage.1.duration=1", "stage.1.dt=0.02"],
}
_runs = {}


def miniature(name, tmp_path_factory):
    """Its run, which tests share. One that writes there takes a copy."""
    assert name in OVERRIDES, f"say in {__file__} how to make {name}.toml small"
    if name not in _runs:
        work = Workspace(tmp_path_factory.mktemp(name), DECKS[name].read_text())
        for table in TABLES:
            shutil.copy(table, work.path)
        _runs[name] = work.run(*OVERRIDES[name])
    return _runs[name]
