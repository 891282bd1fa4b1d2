"""The commands of quench-post that analyse fields. Their docstrings are their help.

Each command imports what it needs itself, since SciPy and VTK are slow to import.
"""

from argparse import Namespace
from collections.abc import Callable
from itertools import chain
from pathlib import Path

import pandas as pd
import xarray as xr

from quench.axes import AXES
from quench.command_output import Targets, save_picture, write_table
from quench.commands import snapshot_or_state
from quench.ensemble import COMBINATION
from quench.errors import QuenchError
from quench.files import with_progress
from quench.pictures.scenes import Camera
from quench.run import Run

SPECTRA = ("kinetic", "power", "energy")


def vortices(run: Run, options: Namespace) -> None:
    """follow the vortices of a 2D run through time, or join those of a 3D run into lines"""
    from quench.analysis.faces import dimensions_of

    (_tracks if dimensions_of(run) == 2 else _lines)(run, options)


def momentum(run: Run, options: Namespace) -> None:
    """write and draw the momentum distribution of each component, or of a complex field"""
    from quench.analysis import momentum_distribution, momentum_profiles
    from quench.pictures.wavenumbers import draw_momentum

    frame = _members_frame(run, options)
    targets = _targets_for(run, options, frame, "momentum")
    distribution = momentum_distribution(run, frame, options.name, wigner=options.wigner)
    profiles = momentum_profiles(distribution)
    write_table(targets.table, profiles)
    if targets.picture:
        save_picture(draw_momentum(run, distribution, profiles), targets.picture, options)


def spectrum(run: Run, options: Namespace) -> None:
    """write and draw a field's power spectrum, a 2D flow's E(k), or a wave's kinetic spectra"""
    from quench.analysis import energy_spectrum, kinetic_spectra, power_spectrum
    from quench.pictures.wavenumbers import draw_field_spectra, draw_spectra

    frame = _members_frame(run, options)
    kind = options.kind or _usual_spectrum(run, frame, options.name)
    analyse, draw, stem = {
        "kinetic": (kinetic_spectra, draw_spectra, "spectrum"),
        "power": (power_spectrum, draw_field_spectra, "power_spectrum"),
        "energy": (energy_spectrum, draw_field_spectra, "energy_spectrum"),
    }[kind]
    targets = _targets_for(run, options, frame, stem)
    spectra = analyse(run, frame, options.name)
    write_table(targets.table, spectra.drop_vars("t").to_dataframe().reset_index())
    if targets.picture:
        save_picture(draw(run, spectra), targets.picture, options)


def correlations(run: Run, options: Namespace) -> None:
    """write and draw g1 and g2 against distance, from an ensemble's members"""
    from quench import analysis

    _correlate(run, options, analysis.correlations)


def structure(run: Run, options: Namespace) -> None:
    """write and draw the structure factor and the modes' occupations, from an ensemble's members"""
    from quench import analysis

    _correlate(run, options, analysis.structure_factor)


def condensate(run: Run, options: Namespace) -> None:
    """write the condensate fraction of an ensemble, and draw its mode or its scan"""
    from quench.analysis import condensate_fraction
    from quench.pictures.fields import draw_fields
    from quench.pictures.scans import MAX_PARAMETERS, draw_scan

    frame = _members_frame(run, options, may_scan=True)
    targets = _targets_for(run, options, frame, "condensate")
    found = condensate_fraction(run, frame, options.name, wigner=options.wigner)
    table = _as_table(found.drop_vars(["mode", *AXES], errors="ignore"))
    print(table.to_string(index=False))
    write_table(targets.table, table)
    if not targets.picture or (found["fraction"].ndim > MAX_PARAMETERS and targets.table):
        return
    if "mode" in found.data_vars:
        mode = found[["mode"]].assign_attrs(frame.attrs, stored="mode", like_psi="mode")
        figure = draw_fields(run, mode, ["abs(mode)", "mode"])
    else:
        figure = draw_scan(run, found)
    save_picture(figure, targets.picture, options)


def _correlate(run: Run, options: Namespace, analyse: Callable[..., xr.Dataset]) -> None:
    from quench.pictures.correlations import draw_correlations

    frame = _members_frame(run, options, may_scan=True)
    targets = _targets_for(run, options, frame, analyse.__name__)
    found = analyse(run, frame, options.name, wigner=options.wigner)
    write_table(targets.table, _as_table(found))
    if targets.picture:
        save_picture(draw_correlations(run, found), targets.picture, options)


def _as_table(data: xr.Dataset) -> pd.DataFrame:
    data = data.drop_vars(["t", COMBINATION], errors="ignore")
    if not data.dims:
        return pd.DataFrame({name: [values.item()] for name, values in data.items()})
    return data.to_dataframe(next(iter(data.data_vars.values())).dims).reset_index()


def _members_frame(run: Run, options: Namespace, may_scan: bool = False) -> xr.Dataset:
    """The frame that the options choose. Where snapshots hold means, the default is a state."""
    ensemble = run.ensemble
    if ensemble and not may_scan:
        ensemble.require_one_combination()
    if ensemble and ensemble.frames_hold_means and options.time is None and options.frame is None:
        return run.state(options.state)
    return snapshot_or_state(run, options)


def _usual_spectrum(run: Run, frame: xr.Dataset, name: str | None) -> str:
    from quench.analysis.waves import complex_fields, is_complex

    if run.components and name is None:
        return "kinetic"
    has_phase = is_complex(frame, name) if name else bool(complex_fields(frame))
    return "kinetic" if has_phase and len({*frame.dims} & {*AXES}) > 1 else "power"


def _targets_for(run: Run, options: Namespace, frame: xr.Dataset, what: str) -> Targets:
    parts = (what, options.name, Path(frame.attrs["path"]).stem)
    return Targets.of(run, options, "_".join(filter(None, parts)))


def _tracks(run: Run, options: Namespace) -> None:
    from quench.analysis import vortex_tracks
    from quench.analysis.vortex_files import write_tracks
    from quench.pictures.vortices import draw_tracks

    if options.time is not None:
        raise QuenchError("--time picks the lines of a 3D run; for tracks, give --start and --end")
    targets = Targets.of(run, options, "vortex_tracks")
    found = vortex_tracks(run, options.start, options.end, options.reach)
    write_table(targets.table, found.points)
    if targets.folder:
        write_table(targets.folder / "vortex_events.csv", found.events)
        write_tracks(path := targets.folder / "vortex_tracks.vtp", found)
        print(path)
    if targets.picture:
        save_picture(draw_tracks(run, found), targets.picture, options)


def _lines(run: Run, options: Namespace) -> None:
    from quench.analysis import vortex_lines
    from quench.analysis.vortex_files import passing_to_series, passing_to_table
    from quench.pictures.vortices import draw_lines

    if options.reach is not None:
        raise QuenchError("--reach is for the tracks of a 2D run")
    targets = Targets.of(run, options, "vortex_lines")
    moments = vortex_lines(run, options.start, options.end)
    if (shown := next(moments, None)) is None:
        raise QuenchError(f"{run.directory} has no list of vortices at those times")
    moments = chain([shown], moments)
    if targets.table:
        moments = passing_to_table(targets.table, moments)
    if index := targets.folder and targets.folder / "vortex_lines.pvd":
        moments = passing_to_series(index, run.title, moments)
    for found in with_progress(moments, "Joining"):
        if options.time is None:
            shown = found if len(found.lines) else shown
        elif abs(found.time - options.time) < abs(shown.time - options.time):
            shown = found
    for path in filter(None, (targets.table, index)):
        print(path)
    if targets.picture:
        camera = Camera(options.azimuth, options.elevation)
        save_picture(draw_lines(run, shown, camera), targets.picture, options)
