"""The units in which pictures and the report show a condensate in SI: micrometres and milliseconds.

Data and options stay in SI. In any other run, each unit is 1 and has no name.
"""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from quench.axes import AXES
from quench.columns import REDUCTIONS, kind_of, mode_of
from quench.frames import suffixes, whole_of
from quench.run import Run

MICROMETRE = "\N{MICRO SIGN}m"
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_POSITION = re.compile(rf"\b([{''.join(AXES)}] [=≈]) ([-+.e0-9]+)")


@dataclass(frozen=True)
class Unit:
    """A value is shown divided by `size`."""

    size: float = 1
    name: str = ""

    def label(self, quantity: str) -> str:
        return f"{quantity} ({self.name})" if self.name else quantity

    def text(self, value: float, digits: int = 6) -> str:
        return f"{value / self.size:.{digits}g} {self.name}".rstrip()


class Units:
    def __init__(self, run: Run) -> None:
        self._run = run
        self.is_si = run.hbar != 1  # setup.json does not record `units`
        self.dimensions = len(run.stages[1].points) if self.is_si else 0
        self.length = self.length_to(1)
        self.wavenumber = self.length_to(-1)
        self.time = self._unit(1e-3, "ms")
        self.rate = self._unit(1e3, "1/ms")
        self.frequency = self._unit(2 * np.pi, "2π·Hz")  # of an angular frequency
        self.energy = self._unit(2 * np.pi * run.hbar * 1e3, "h·kHz")
        self.angular_momentum = self._unit(run.hbar, "ħ")

    def _unit(self, size: float, name: str) -> Unit:
        return Unit(size, name) if self.is_si else Unit()

    def length_to(self, power: float) -> Unit:
        """A whole or half power of the length."""
        if power == 0:
            return Unit()
        root, whole = ("", abs(power)) if power == int(power) else ("√", 2 * abs(power))
        exponent = "" if whole == 1 else f"{whole:.0f}".translate(_SUPERSCRIPTS)
        return self._unit(1e-6**power, f"{'1/' * (power < 0)}{root}{MICROMETRE}{exponent}")

    def product(self, a: Unit, b: Unit) -> Unit:
        return self._unit(a.size * b.size, f"{a.name} {b.name}")

    def of_axis(self, axis: str) -> Unit:
        """The unit of `t`, a position, a distance `r` or a wavenumber."""
        if axis == "t":
            return self.time
        return self.wavenumber if axis.startswith("k") else self.length

    def of_field(
        self, name: str, power: int = 1, lengths: int = 0, frame: xr.Dataset | None = None
    ) -> Unit:
        """The unit of field^power times length^lengths. A deck's own fields are not converted.

        The frame's attributes `like_density` and `like_psi` may list further fields.
        """
        name, about = whole_of(name), {} if frame is None else frame.attrs
        components = suffixes(self._run.components)
        for family, share in (("density", 1), ("psi", 1 / 2)):
            alike = str(about.get(f"like_{family}", "")).split()
            if name in (*(family + suffix for suffix in ("", *components)), *alike):
                return self.length_to(lengths - power * share * self.dimensions)
        return self._unit(1, "lengths in m") if lengths else Unit()

    def of_column(self, name: str) -> Unit:
        """The unit of a column of diagnostics. The deck's own columns are not converted."""
        ensemble = self._run.ensemble
        if not self.is_si or (ensemble and name in ensemble.scan):
            return Unit()
        output = self._run.deck.get("output", {})
        if (probe := output.get("probes", {}).get(name)) is not None:
            formula = probe.get("of", "density") if isinstance(probe, dict) else "density"
            return self.of_field(str(formula))
        if any(name in output.get(kind, {}) for kind in REDUCTIONS):
            return Unit()
        if kind_of("gpe", name) == "energy":
            return self.energy
        if mode_of("gpe", name):
            return self.frequency
        known = {
            "t": self.time,
            "chemical_potential": self.energy,
            "angular_momentum": self.angular_momentum,
            "density_max": self.of_field("density"),
            "vortex_length": self.length,
            "growth_max": self.rate,
        }
        return known.get(name, Unit())

    def of_mode_column(self, name: str) -> Unit:
        """The unit of a column in a table of Bogoliubov modes."""
        known = {
            "frequency": self.frequency,
            "growth": self.rate,
            "angular_momentum": self.angular_momentum,
        }
        return known.get(name, Unit())

    def moment(self, time: float) -> str:
        return f"t = {self.time.text(time)}"

    def oscillation(self, frequency: float) -> str:
        if self.is_si:
            return f"ω = 2π \N{MULTIPLICATION SIGN} {frequency / self.frequency.size:.5g} Hz"
        return f"ω = {frequency:.5g}"

    def place(self, description: str) -> str:
        """The description of a cut or a view, such as "z = 1e-06", with its positions converted."""
        if not self.is_si:
            return description
        return _POSITION.sub(lambda at: f"{at[1]} {self.length.text(float(at[2]), 4)}", description)

    def with_mode_columns(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table of modes with its columns converted, and their units in their names."""
        units = {str(name): self.of_mode_column(str(name)) for name in table.columns}
        return pd.DataFrame({unit.label(n): table[n] / unit.size for n, unit in units.items()})

    def with_axes(self, values: xr.DataArray) -> xr.DataArray:
        """The array with the coordinates of its dimensions converted."""
        if not self.is_si:
            return values
        for axis in map(str, values.dims):
            size, old = self.of_axis(axis).size, values[axis]
            about = {n: old.attrs[n] / size for n in ("spacing", "faces") if n in old.attrs}
            values = values.assign_coords({axis: (axis, old.values / size, old.attrs | about)})
        return values
