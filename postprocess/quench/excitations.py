"""A state with one of its Bogoliubov modes excited.

To first order in the amplitude A, and with e = exp(-i (w t + phase)) and w = frequency + i growth,

    psi(t) = psi + A (u e + conj(v e))
    density(t) = density + 2 A Re((conj(psi) u + psi v) e)

The solver leaves the common phase of u and v arbitrary. Here it is chosen so that, at t = 0 and the
phase 0, the density has a crest at the point where it swings most.
"""

import math
import os
from functools import partial

import numpy as np
import xarray as xr

from quench.axes import AXES
from quench.errors import QuenchError, UnknownNameError
from quench.frames import suffixes
from quench.inputs import write_arrays
from quench.lazy import Array, derived, total_of
from quench.mode_files import MODE

PERTURBATION = "delta_density"
FRAMES_OF_PERIOD = 30
MAX_E_FOLDINGS = 3  # a movie shows this much growth; more would hide its beginning
NO_CHANGE = 1e-6  # a density perturbation this far below |psi u| is the solver's error


def read_finite(data: xr.Dataset, name: str) -> Array:
    """A field's values in the double precision that products in SI need."""
    values = np.asarray(data[name].values, complex)
    if not np.isfinite(values).all():
        raise QuenchError(f"{name} in {data.attrs['path']} is not finite")
    return values


def transition_density(psi: Array, u: Array, v: Array) -> Array:
    return np.asarray(psi.conj() * u + psi * v)


class Excitation:
    """One mode of those that `Run.modes` gives."""

    def __init__(self, modes: xr.Dataset, number: int) -> None:
        if number not in modes[MODE].values:
            raise UnknownNameError(MODE, number, modes[MODE].values)
        self._axes = [axis for axis in reversed(AXES) if axis in modes.dims]
        mode = modes.sel({MODE: number}).transpose(*self._axes)
        self.number = number
        self.frequency, self.growth = float(mode["frequency"]), float(mode["growth"])
        self._suffixes = suffixes(mode.attrs["components"])
        self._state = mode[[f"psi{suffix}" for suffix in self._suffixes]].drop_vars(MODE)
        # Each array has a first axis over the components.
        self._psi, self._u, self._v = (
            np.array([read_finite(mode, name + suffix) for suffix in self._suffixes])
            for name in ("psi", "u", "v")
        )
        self._density = transition_density(self._psi, self._u, self._v)
        swing = np.abs(self._density)
        # Symmetry often makes several points swing alike, and rounding must not choose among them.
        crest = np.unravel_index(np.argmax(swing >= 0.999 * swing.max()), swing.shape)
        turn = np.exp(-1j * np.angle(self._density[crest]))
        for values in (self._u, self._v, self._density):
            values *= turn
        self._swing = float(swing.max())
        self.crest = {a: float(mode[a][i]) for a, i in zip(self._axes, crest[1:], strict=True)}

    @property
    def contrast(self) -> float:
        """The largest change of a component's density at the amplitude 1, over the peak density."""
        return 2 * self._swing / float((np.abs(self._psi) ** 2).sum(axis=0).max())

    @property
    def changes_density(self) -> bool:
        return bool(self._swing > NO_CHANGE * np.abs(self._psi).max() * np.abs(self._u).max())

    @property
    def perturbations(self) -> list[str]:
        """The names of the components' density perturbations in a frame."""
        return [PERTURBATION + suffix for suffix in self._suffixes]

    def frame(self, time: float = 0, phase: float = 0) -> xr.Dataset:
        """`delta_density` for the amplitude 1, and u and v, at that time after the state."""
        factor = np.exp(-1j * (complex(self.frequency, self.growth) * time + phase))
        fields = {}
        for place, suffix in enumerate(self._suffixes):
            own = (xr.Variable(self._axes, a[place]) for a in (self._density, self._u, self._v))
            fields[PERTURBATION + suffix] = derived(partial(_twice_real, factor), next(own))
            for name, values in zip("uv", own, strict=True):
                fields[name + suffix] = derived(partial(np.multiply, factor), values)
        if len(self._suffixes) > 1:
            fields[PERTURBATION] = total_of(*(fields[name] for name in self.perturbations))
        about = {
            "stored": " ".join(fields),
            "like_density": " ".join(name for name in fields if name.startswith(PERTURBATION)),
            "like_psi": " ".join(name for name in fields if not name.startswith(PERTURBATION)),
        }
        coordinates = {axis: self._state.variables[axis] for axis in self._axes}
        return xr.Dataset(fields, {**coordinates, "t": time}, self._state.attrs | about)

    def period(self, phase: float = 0) -> list[xr.Dataset]:
        """Frames over one period, or over three e-foldings of a mode that grows faster."""
        rate = max(abs(self.frequency) / (2 * np.pi), self.growth / MAX_E_FOLDINGS)
        if rate == 0:
            raise QuenchError(f"mode {self.number} neither oscillates nor grows")
        times = np.linspace(0, 1 / rate, FRAMES_OF_PERIOD, endpoint=False)
        return [self.frame(time, phase) for time in times]

    def state(self, amplitude: float, phase: float = 0) -> xr.Dataset:
        """`psi`, or `psi1` and so on, with the mode added. It is not normalized again."""
        if not (math.isfinite(amplitude) and math.isfinite(phase)):
            raise QuenchError("a mode's amplitude and phase must be finite")
        factor = amplitude * np.exp(-1j * phase)
        excited = self._psi + factor * self._u + (factor * self._v).conj()
        return self._state.copy(data=dict(zip(self._state.data_vars, excited, strict=True)))


def write_excited_state(
    path: str | os.PathLike[str], modes: xr.Dataset, mode: int, amplitude: float, phase: float = 0
) -> None:
    """Writes an `[initial]` file with the state plus one of the modes that `Run.modes` gives."""
    write_arrays(path, Excitation(modes, mode).state(amplitude, phase))


def _twice_real(factor: complex, values: Array) -> Array:
    return np.asarray(2 * (factor * values).real)
