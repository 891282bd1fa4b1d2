"""The colour maps and scales of fields."""

from dataclasses import dataclass

import matplotlib
import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, ListedColormap, Normalize, to_hex

from quench.errors import QuenchError
from quench.lazy import Array

# Hues of one lightness, so that darkness is left to mean that there is no density.
_ANGLES = np.linspace(0, 2 * np.pi, 256)[:, None]
CYCLIC = ListedColormap(
    np.array([0.62, 0.62, 0.62]) + np.array([0.38, 0.24, 0.38]) * np.cos(_ANGLES - [0, 2.9, 4.4]),
    "phase",
)


@dataclass
class Span:
    """The least and the greatest finite value seen."""

    low: float = np.inf
    high: float = -np.inf

    def include(self, values: Array) -> None:
        finite = np.isfinite(values)
        self.low = float(np.min(values, initial=self.low, where=finite))
        self.high = float(np.max(values, initial=self.high, where=finite))

    def ends(self) -> tuple[float, float]:
        """The limits of a scale, kept apart even if the values differ only by rounding."""
        if self.low > self.high:
            return 0, 1
        size = max(abs(self.low), abs(self.high))
        if self.high - self.low > 1e-12 * size:
            return self.low, self.high
        return self.low - 1e-3 * size, self.high + (1e-3 * size or 1)


def colour_map(name: str) -> Colormap:
    if name not in matplotlib.colormaps:
        raise QuenchError(f"matplotlib has no colour map {name!r}; try viridis, inferno or RdBu_r")
    return matplotlib.colormaps[name]


def scale_for(
    name: str, span: Span, limits: tuple[float, float] | None = None, cmap: str | None = None
) -> ScalarMappable:
    low, high = span.ends()
    usual = "viridis"
    if name in ("T", "T_peak"):
        usual = "inferno"
    elif name.startswith("density") and low >= 0:
        usual, low = "magma", 0
    elif min(-low, high) > 0.1 * max(-low, high):
        usual, high = "RdBu_r", max(-low, high)
        low = -high
    return ScalarMappable(Normalize(*(limits or (low, high))), colour_map(cmap or usual))


def of_component(number: int) -> str:
    return f"C{(number - 1) % 10}"


def of_series(place: int, count: int) -> str:
    """The colour of one of several lines that have an order."""
    return (
        "C0" if count == 1 else to_hex(matplotlib.colormaps["viridis"](0.9 * place / (count - 1)))
    )


def phase_scale() -> ScalarMappable:
    return ScalarMappable(Normalize(-np.pi, np.pi), CYCLIC)


def brightness(density: Array, peak: float) -> Array:
    """The brightness of a phase's colour, from 0 to 1. It is full from half the peak density."""
    return np.asarray(np.sqrt(np.clip(np.nan_to_num(2 * density / peak), 0, 1)))
