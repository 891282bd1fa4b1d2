"""Pictures of momentum distributions and spectra."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from quench.axes import spacing_of
from quench.frames import family_of
from quench.lazy import Array
from quench.pictures.canvas import new_figure, set_heading
from quench.pictures.cuts import MAX_POINTS_ACROSS_MAP, faces, thinned
from quench.run import Run
from quench.units import Units

# How far below its peak a logarithmic scale goes. Further down lies mostly rounding.
DEPTH_OF_MOMENTA = 1e-6
DEPTH_OF_SPECTRA = 1e-10
DEPTH_OF_FIELD_SPECTRA = 1e-14


def draw_momentum(run: Run, distribution: xr.Dataset, profiles: pd.DataFrame) -> Figure:
    """For each component, its profile along each axis, and a map as a camera on z would see it."""
    names = _of_components(distribution)
    units = Units(run)
    has_map = len(distribution.dims) > 1
    figure = new_figure(10 if has_map else 6.6, 3.6 * len(names) + 0.4)
    grid = figure.subplots(len(names), 1 + has_map, squeeze=False)
    for name, row in zip(names, grid, strict=True):
        _draw_profiles(row[-1], profiles[profiles["along"] != "radial"], name, units)
        if has_map:
            _draw_map(figure, row[0], distribution[name], units)
    _set_heading(figure, run, distribution)
    return figure


def draw_spectra(run: Run, spectra: xr.Dataset) -> Figure:
    """A panel for each component. The legend gives the energies."""
    numbers = list(dict.fromkeys(n.removeprefix(family_of(n)) for n in _of_components(spectra)))
    columns = min(len(numbers), 2)
    rows = -(-len(numbers) // columns)
    figure = new_figure(max(5.2 * columns, 6.6), 4 * rows + 0.4)
    shown, units = spectra.isel(k=slice(1, None)), Units(run)
    unit = units.product(units.energy, units.length)
    for place, number in enumerate(numbers, start=1):
        axes = figure.add_subplot(rows, columns, place)
        parts = {family_of(str(n)): v for n, v in shown.items() if n == family_of(str(n)) + number}
        for part, values in parts.items():
            label = f"{part.replace('_', ' ')}: {units.energy.text(values.attrs['energy'], 4)}"
            axes.plot(
                shown.k.values / units.wavenumber.size, values.values / unit.size, label=label
            )
        _set_log_scale(axes, np.array(list(parts.values())) / unit.size, DEPTH_OF_SPECTRA)
        axes.set(xscale="log", xlabel=units.wavenumber.label("k"))
        axes.set_ylabel(unit.label("kinetic energy per unit of k"))
        axes.set_title(f"component {number}" if number else "", fontsize="medium")
        axes.legend(fontsize="small", loc="lower left")
    _set_heading(figure, run, spectra)
    return figure


def draw_field_spectra(run: Run, spectra: xr.Dataset) -> Figure:
    """A panel for each variable of a power spectrum or an energy spectrum, with its integral."""
    figure = new_figure(5.2 * len(spectra), 4.4)
    units, field = Units(run), spectra.attrs["field"]
    # Each spectrum is the field's square times a power of the length.
    lengths = {"power": 1, "structure_factor": units.dimensions, "energy": 3, "enstrophy": 1}
    for place, (name, values) in enumerate(spectra.isel(k=slice(1, None)).items(), start=1):
        axes = figure.add_subplot(1, len(spectra), place)
        unit = units.of_field(field, 2, lengths[str(name)])
        shown = units.with_axes(values.dropna("k") / unit.size)  # an empty shell has no mean
        axes.plot(shown.k.values, shown.values, ".-", markersize=3)
        _set_log_scale(axes, shown.values, DEPTH_OF_FIELD_SPECTRA)
        label = str(name).replace("_", " ")
        if "total" in values.attrs:
            of_mean = units.of_field(field, 2, lengths[str(name)] - 1)
            total = values.attrs["total"] / of_mean.size
            axes.set_title(f"{of_mean.label(f'mean {label}')}: {total:.4g}", fontsize="medium")
            label += " per unit of k"
        axes.set(xscale="log", xlabel=units.wavenumber.label("k"), ylabel=unit.label(label))
    _set_heading(figure, run, spectra)
    return figure


def _set_heading(figure: Figure, run: Run, data: xr.Dataset) -> None:
    parts = (run.title, data.attrs.get("field"), Units(run).moment(float(data.t)))
    set_heading(figure, ", ".join(filter(None, parts)))


def _of_components(data: xr.Dataset) -> list[str]:
    """The variables' names, without the totals over several components."""
    names = list(map(str, data.data_vars))
    return [name for name in names if name != family_of(name)] or names


def _set_log_scale(axes: Axes, values: Array, depth: float) -> None:
    axes.grid(alpha=0.3)
    if (peak := values.max(initial=0)) > 0:  # or the component is empty
        axes.set_yscale("log")
        axes.set_ylim(max(values.min() / 3, depth * peak), 3 * peak)


def _draw_profiles(axes: Axes, profiles: pd.DataFrame, name: str, units: Units) -> None:
    profiles = profiles.assign(
        k=profiles["k"] / units.wavenumber.size, **{name: profiles[name] / units.length.size}
    )
    for along, rows in profiles.groupby("along"):
        axes.plot(rows["k"].to_numpy(), rows[name].to_numpy(), label=along)
    values = profiles[name].to_numpy()
    _set_log_scale(axes, values, DEPTH_OF_MOMENTA)
    if reach := np.abs(profiles["k"][values >= DEPTH_OF_MOMENTA * values.max()]).max():
        axes.set_xlim(-1.15 * reach, 1.15 * reach)
    axes.set(xlabel=units.wavenumber.label("k"), ylabel=units.length.label(f"{name} per unit of k"))
    axes.legend(fontsize="small", loc="upper right")


def _draw_map(figure: Figure, axes: Axes, density: xr.DataArray, units: Units) -> None:
    label = f"{density.name} in k"
    if "kz" in density.dims:
        density, label = density.sum("kz") * spacing_of(density.kz), f"∫ {density.name} dkz"
    unit = units.length_to(2)
    density = units.with_axes(density / unit.size)
    peak = float(density.max()) or 1
    floor = DEPTH_OF_MOMENTA * peak
    for axis, other in (("kx", "ky"), ("ky", "kx")):
        k = density[axis].values
        reach = np.abs(k[density.max(other).values >= floor]).max(initial=0)
        density = density.isel({axis: np.abs(k) <= 1.15 * reach + 3 * spacing_of(density[axis])})
    density = thinned(density, MAX_POINTS_ACROSS_MAP, ["kx", "ky"])
    left, right, bottom, top = *faces(density.kx), *faces(density.ky)
    image = axes.imshow(
        np.maximum(density.values, floor),
        origin="lower",
        extent=(left, right, bottom, top),
        norm=LogNorm(floor, peak),
        cmap="magma",
        aspect="equal" if 1 / 4 <= (top - bottom) / (right - left) <= 4 else "auto",
    )
    axes.set(xlabel=units.wavenumber.label("kx"), ylabel=units.wavenumber.label("ky"))
    figure.colorbar(image, ax=axes, label=unit.label(label), shrink=0.85)
