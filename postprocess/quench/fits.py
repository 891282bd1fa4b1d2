"""Fits a power law to a column of a scan."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from quench.columns import error_of
from quench.errors import QuenchError, require_known
from quench.lazy import Array


@dataclass(frozen=True)
class PowerLaw:
    factor: float
    exponent: float
    exponent_error: float

    def __call__(self, x: Array) -> Array:
        return np.asarray(self.factor * x**self.exponent)

    def describe(self) -> str:
        return f"exponent {self.exponent:.3f} ± {self.exponent_error:.3f}"


def fit_power_law(data: xr.Dataset, name: str) -> PowerLaw:
    """A straight line through the logarithms of a variable and of its one dimension.

    The points are weighted by NAME_error, if all have one. The exponent's error follows from those,
    or from the scatter about the line if that is larger.
    """
    require_known("column", [name], data.data_vars)
    if data[name].ndim != 1:
        dims = ", ".join(map(str, data[name].dims)) or "nothing"
        raise QuenchError(f"a fit needs one parameter, and {name} varies with {dims}")
    (along,) = data[name].dims
    data = data.isel({along: data[name].notnull().values})
    x, y = data[along].values, data[name].values
    if len(x) < 3 or not ((x > 0) & (y > 0)).all():
        raise QuenchError(
            f"a power law needs three or more points, with {along} and {name} above 0"
        )
    error = error_of(name, data)
    errors = data[error].values if error in data else np.zeros(len(x))
    is_weighted = bool((errors > 1e-12 * y).all())
    weights = y / errors if is_weighted else np.ones(len(x))
    line, covariance = np.polyfit(np.log(x), np.log(y), 1, w=weights, cov="unscaled")
    scatter = np.sum((weights * (np.polyval(line, np.log(x)) - np.log(y))) ** 2) / (len(x) - 2)
    variance = covariance[0, 0] * (max(scatter, 1) if is_weighted else scatter)
    return PowerLaw(float(np.exp(line[1])), float(line[0]), float(np.sqrt(variance)))
