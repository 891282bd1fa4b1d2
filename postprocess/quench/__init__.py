"""Reads the run directories that Quench writes, and writes the arrays that its decks read.

run = quench.load("vortex_pair.out")
run.diagnostics.plot(x="t", y="energy")
run.snapshots.at(2.5).density.plot()
"""

from quench.axes import cell_volumes, cell_widths
from quench.balance import energy_balance
from quench.errors import QuenchError
from quench.inputs import write_arrays
from quench.run import Run, load
from quench.series import Series
from quench.stages import Stage

__all__ = [
    "QuenchError",
    "Run",
    "Series",
    "Stage",
    "cell_volumes",
    "cell_widths",
    "energy_balance",
    "load",
    "write_arrays",
]
__version__ = "0.1.0"
