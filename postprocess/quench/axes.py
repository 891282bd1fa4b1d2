"""The names of a grid's axes, and the spacing along one."""

import xarray as xr

AXES = ("x", "y", "z")


def spacing_of(centres: xr.DataArray) -> float:
    """The distance between cell centres. An axis of one point has it as an attribute."""
    if centres.size == 1:
        return float(centres.attrs.get("spacing", 1))
    return float(centres[-1] - centres[0]) / (centres.size - 1)
