"""Runs Quench's decks, writes the arrays that they read, and reads their run directories.

run = quench.load("vortex_pair.out")
run.diagnostics.plot(x="t", y="energy")
run.snapshots.at(2.5).density.plot()
"""

from quench.axes import cell_volumes, cell_widths
from quench.balance import energy_balance
from quench.convergence import Convergence, converge
from quench.ensemble import Ensemble
from quench.errors import QuenchError, SimulationError
from quench.excitations import Excitation, write_excited_state
from quench.fits import fit_power_law
from quench.inputs import write_arrays
from quench.run import Run, load
from quench.series import Series
from quench.simulation import simulate
from quench.stages import Stage

__all__ = [
    "Convergence",
    "Ensemble",
    "Excitation",
    "QuenchError",
    "Run",
    "Series",
    "SimulationError",
    "Stage",
    "cell_volumes",
    "cell_widths",
    "converge",
    "energy_balance",
    "fit_power_law",
    "load",
    "simulate",
    "write_arrays",
    "write_excited_state",
]
__version__ = "0.1.0"
