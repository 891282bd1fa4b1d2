"""Pictures of Bogoliubov modes: their spectrum, one mode's fields, and the structure factor."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from quench.errors import QuenchError
from quench.excitations import PERTURBATION, Excitation
from quench.mode_files import largest_growth
from quench.pictures.canvas import new_figure, new_panels, set_heading
from quench.pictures.cuts import MAX_POINTS_ACROSS_MAP, faces
from quench.pictures.fields import Style, draw_fields
from quench.run import Run
from quench.units import Units

NO_ROTATION = 1e-3  # in hbar; modes with less angular momentum are not drawn against it
KINDS = {False: ("C0", "stable"), True: ("C3", "growing")}


def shown_as_mode(
    run: Run, excitation: Excitation, names: Sequence[str], style: Style
) -> tuple[list[str], Style]:
    """The fields to draw of a mode's frames, by default its density perturbations, and how."""
    names = list(names or excitation.perturbations)
    are_perturbations = [name.startswith(PERTURBATION) for name in names]
    if any(are_perturbations) and not excitation.changes_density:
        u = "u" if run.components == 1 else f"u{run.components}"
        raise QuenchError(
            f"mode {excitation.number} changes no density to first order; "
            f'name a part of it to draw, such as "abs({u})"'
        )
    units = Units(run)
    subject = f"mode {excitation.number}, {units.oscillation(excitation.frequency)}"
    if excitation.growth:
        subject += f", growth {units.rate.text(excitation.growth, 4)}"
    centred = all(are_perturbations)
    return names, replace(style, subject=subject, focus=excitation.crest, centred=centred)


def draw_mode(
    run: Run,
    modes: xr.Dataset,
    number: int,
    names: Sequence[str] = (),
    style: Style | None = None,
    phase: float = 0,
) -> Figure:
    """One mode's density perturbation, or other fields of it."""
    excitation = Excitation(modes, number)
    names, style = shown_as_mode(run, excitation, names, style or Style())
    return draw_fields(run, excitation.frame(0, phase), names, style)


def draw_mode_spectrum(run: Run, stage: int | None = None) -> Figure:
    """The modes' frequencies and growth. An ensemble shows them against its scanned parameter."""
    stage = run.mode_stage(stage)
    if run.ensemble:
        return _draw_scanned_spectrum(run, stage)
    table, units = run.mode_table(stage).reset_index(), Units(run)
    if table.empty:
        raise QuenchError(f"no mode of stage {stage} converged")
    pairs = [("mode", "frequency")]
    if (
        "angular_momentum" in table
        and table["angular_momentum"].abs().max() > NO_ROTATION * run.hbar
    ):
        pairs.append(("angular_momentum", "frequency"))
    if table["growth"].any():
        pairs.append(("mode", "growth"))
    figure, panels = _new_spectrum(run, stage, len(pairs), unlisted_growth(run, stage))
    for (across, upwards), axes in zip(pairs, panels, strict=True):
        _draw_levels(axes, table, across, upwards, units)
    if table["growth"].any():
        panels[0].legend(fontsize="small")
    return figure


def unlisted_growth(run: Run, stage: int) -> str:
    """A sentence on the fastest growth, if the table of modes does not show it."""
    fastest, table = largest_growth(run.diagnostics, stage), run.mode_table(stage)
    listed = max(table["growth"], default=0) if "growth" in table else 0
    if fastest > listed * (1 + 1e-9):
        return f"The state is unstable: growth_max = {Units(run).rate.text(fastest, 4)}."
    return ""


def _new_spectrum(run: Run, stage: int, count: int, note: str) -> tuple[Figure, list[Axes]]:
    figure, panels = new_panels(count, "")
    set_heading(figure, f"{run.title}, the modes of stage {stage}", note)
    return figure, panels


def _draw_levels(axes: Axes, table: pd.DataFrame, across: str, upwards: str, units: Units) -> None:
    of_x, of_y = units.of_mode_column(across), units.of_mode_column(upwards)
    for grows, (colour, label) in KINDS.items():
        if len(rows := table[(table["growth"] > 0) == grows]):
            x, y = rows[across].to_numpy() / of_x.size, rows[upwards].to_numpy() / of_y.size
            axes.plot(x, y, "o", color=colour, markersize=4, label=label)
    axes.axhline(0, color="0.5", linewidth=0.8)
    axes.set(xlabel=of_x.label(across.replace("_", " ")), ylabel=of_y.label(upwards))
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    axes.grid(alpha=0.3)


def _draw_scanned_spectrum(run: Run, stage: int) -> Figure:
    """An ensemble's frequencies as dots, because the modes' order changes where branches cross."""
    scanned = ensemble.varying if (ensemble := run.ensemble) else []
    if len(scanned) > 1:
        raise QuenchError(
            f"a spectrum shows one scanned parameter, and this has {', '.join(scanned)}; "
            "fix the others with --where"
        )
    table, units = run.mode_table(stage), Units(run)
    across = scanned[0] if scanned else "mode"
    growth = run.diagnostics.query(f"stage == {stage}").dropna(subset="growth_max")
    grows = bool(scanned and growth["growth_max"].any())
    figure, panels = _new_spectrum(
        run, stage, 1 + grows, "" if grows else unlisted_growth(run, stage)
    )
    series = [(table["frequency"], units.frequency, "o")]
    if grows:
        series.append((growth.set_index(across)["growth_max"].sort_index(), units.rate, "o-"))
    for (values, unit, marks), axes in zip(series, panels, strict=True):
        x, y = values.index.get_level_values(0).to_numpy(), values.to_numpy() / unit.size
        axes.plot(x, y, marks, markersize=3)
        axes.axhline(0, color="0.5", linewidth=0.8)
        axes.set(xlabel=across, ylabel=unit.label(str(values.name)))
        axes.grid(alpha=0.3)
    return figure


def draw_response(run: Run, response: xr.Dataset) -> Figure:
    """S(k, omega) as a map, and beneath it S(k) and the share of the f-sum rule."""
    units = Units(run)
    figure = new_figure(7.4, 6.4)
    upper, lower = figure.subplots(2, sharex=True, height_ratios=[3, 1])
    k, omega = response["k"] / units.wavenumber.size, response["omega"] / units.frequency.size
    # A block's largest value keeps a line that is thinner than a pixel.
    blocks = {axis: -(-response.sizes[axis] // MAX_POINTS_ACROSS_MAP) for axis in ("omega", "k")}
    values = response["broadened"].coarsen(blocks, boundary="pad").reduce(np.nanmax).values
    values = values / units.time.size
    image = upper.imshow(
        values,
        origin="lower",
        extent=(*faces(k), *faces(omega)),
        aspect="auto",
        interpolation="nearest",
        norm=PowerNorm(0.5, 0, values.max() or 1),
        cmap="magma",
    )
    upper.set_ylabel(units.frequency.label("ω"))
    figure.colorbar(image, ax=upper, label=units.time.label("S(k, ω)"))
    labels = {"structure_factor": "S(k) of these modes", "f_sum_share": "share of the f-sum rule"}
    for name, label in labels.items():
        lower.plot(k.values, response[name].values, ".-", markersize=3, label=label)
    lower.axhline(1, color="0.5", linewidth=0.8)
    lower.set_xlabel(units.wavenumber.label(f"k{response.attrs['axis']}"))
    lower.legend(fontsize="small", ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    lower.grid(alpha=0.3)
    about = f"{response.sizes['mode']} modes of stage {response.attrs['stage']}"
    set_heading(figure, f"{run.title}, {about}")
    return figure
