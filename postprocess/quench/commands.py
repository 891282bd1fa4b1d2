"""The commands of quench-post that serve any run. Their docstrings are their help.

A command returns its exit status, or None for 0.
"""

import os
import shutil
import subprocess
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import xarray as xr
from matplotlib.figure import Figure

from quench.columns import measured
from quench.command_output import picture_path, save_picture, tagged
from quench.compare import compare as compare_runs
from quench.ensemble import COMBINATION, MEMBER
from quench.errors import QuenchError, UnknownNameError
from quench.excitations import Excitation
from quench.files import require_not_of_a_run
from quench.fits import fit_power_law
from quench.frames import has_field
from quench.movie import write_movie
from quench.pictures.cuts import Cut, cropped
from quench.pictures.diagnostics import draw_diagnostics
from quench.pictures.excitations import shown_as_mode
from quench.pictures.fields import Style, draw_fields
from quench.pictures.history import draw_history
from quench.pictures.scans import MAX_PARAMETERS, draw_scan, scan_of
from quench.pictures.scenes import Camera
from quench.report import write_report
from quench.run import Run, load, require_series
from quench.selecting import selected
from quench.series import Series

MOMENT = ("time", "frame", "state")
PERIOD = ("start", "end")
FOR_FIELDS = (
    *MOMENT,
    *PERIOD,
    "view",
    "at",
    "sum",
    "crop",
    "range",
    "cmap",
    "history",
    "isotherms",
)


def report(run: Run, options: Namespace) -> None:
    """write one page with the checks, warnings, pictures, conservation, speed and deck"""
    path = options.output or run.directory / f"{tagged(run, 'report')}.html"
    for fault in write_report(run, path):
        print(f"warning: {fault}", file=sys.stderr)
    print(f"The report is {path}; open it in a browser.")


def plot(run: Run, options: Namespace) -> None:
    """draw fields or a mode as lines, maps or slices, and diagnostics against time or a scan"""
    excitation = _excitation(run, options)
    for figure, stem in (
        [_mode_plot(run, excitation, options)] if excitation else _plots(run, options)
    ):
        save_picture(figure, options.output or picture_path(run, stem, ".png"), options)


def movie(run: Run, options: Namespace) -> None:
    """animate the snapshots, a view or a mode"""
    if options.every < 1:
        raise QuenchError("--every: expected a whole number from 1")
    names, style = options.names, replace(_style(options), rescale=options.rescale)
    frames: Sequence[xr.Dataset]
    if excitation := _excitation(run, options):
        names, style = shown_as_mode(run, excitation, names, style)
        frames = excitation.period(options.phase or 0)
        stem = _stem(options, names, f"{_mode_tag(run, options)}_movie")
    else:
        run = run.averaged()
        frames, stem = _series(run, options), _stem(options, names, "movie")
    path = options.output or picture_path(run, stem, ".gif")
    write_movie(run, frames[:: options.every], path, names, style, fps=options.fps, dpi=options.dpi)
    print(path)


def render(run: Run, options: Namespace) -> None:
    """draw isosurfaces of a 3D field; it needs no display"""
    from quench.pictures.surfaces import draw_surfaces  # VTK is slow to import

    run = run.averaged()
    frame = cropped(snapshot_or_state(run, options), _by_axis(options, "crop"))
    camera = Camera(options.azimuth, options.elevation)
    figure = draw_surfaces(run, frame, options.name, options.level or (), camera)
    moment = Path(frame.attrs["path"]).stem
    stem = "_".join([options.name or "surfaces", *_crop_tags(options), "3d", moment])
    save_picture(figure, options.output or picture_path(run, stem, ".png"), options)


def export(run: Run, options: Namespace) -> None:
    """convert the snapshots and views to .vti or .vtr files with .pvd indices"""
    from quench.export import export as export_run  # VTK is slow to import

    folder = options.output or run.directory / tagged(run, "export")
    for index in export_run(run, folder, options.names):
        print(index)


def compare(run: Run, options: Namespace) -> int:
    """print the largest differences between two runs"""
    found = compare_runs(*selected(options, run, load(options.other)))
    table = found.table()
    formats = {"largest": "{:.3e}".format, "relative": "{:.3e}".format, "at t": "{:.6g}".format}
    print(table.to_string(index=False, formatters=formats))
    for note in found.left_out:
        print(f"Not compared: {note}")
    if options.tolerance is None:
        return 0
    beyond = table[(table["relative"] > options.tolerance) & (table["largest"] > options.floor)]
    if not beyond.empty:
        worst = beyond.sort_values("relative").iloc[-1]
        print(f"{worst['name']} in {worst['in']} differs by more than {options.tolerance:g}")
    elif found.is_partial:
        print("What was compared agrees, but the runs do not have the same ends and grids")
    return 1 if found.is_partial or not beyond.empty else 0


def paraview(run: Run, options: Namespace) -> None:
    """open the run in ParaView, with a first view that suits it"""
    require_series(run)
    script = Path(__file__).with_name("scripts") / "open_in_paraview.py"
    directory = str(run.directory.resolve())
    program, words = "paraview", [f"--script={script}"]
    if options.output:
        require_not_of_a_run(options.output)
        program, words = "pvbatch", [str(script), directory, str(options.output.resolve())]
    if not shutil.which(program):
        raise QuenchError(
            f"{program} is not on the PATH; install ParaView, with its Python support"
        )
    settings = {"QUENCH_RUN": directory}
    if ensemble := run.ensemble:
        what = MEMBER if ensemble.frames_hold_members else COMBINATION
        settings["QUENCH_NUMBER"] = str(ensemble.first(what))
        if ensemble.scan or ensemble.frames_hold_members:
            print(f"ParaView opens with {what} {ensemble.first(what)}.")
    if status := subprocess.call([program, *words], env=os.environ | settings):
        raise QuenchError(
            f"{program} failed with status {status}; it needs its Python support, and a display"
        )


def _plots(run: Run, options: Namespace) -> Iterator[tuple[Figure, str]]:
    """Yields the figures that `plot` should save, each with the stem of its file's name."""
    names, columns = options.names, measured(run.diagnostics.columns, run.ensemble)
    chosen = [] if names == ["diagnostics"] else names
    if options.scan or options.fit:
        yield _scan_plot(run, options, chosen)
        return
    varying = ensemble.varying if (ensemble := run.ensemble) else []
    has_fields = bool(dict(run.series()) or run.states)
    option = _first_given(options, FOR_FIELDS)
    are_columns = bool(names) and all(name in columns for name in names)
    is_overview = names == ["diagnostics"] or bool(varying and not names)
    if not option and (are_columns or is_overview or not has_fields):
        yield draw_diagnostics(run, chosen), "_".join(chosen) or "diagnostics"
        if 0 < len(varying) <= MAX_PARAMETERS and not options.output:
            yield _scan_plot(run, options, chosen)
        return
    for name in names:
        if name in (*columns, "diagnostics") and not _is_field(run, name):
            cause = f"{option} is only for fields" if option else "plot fields separately"
            raise QuenchError(f"{name} comes from diagnostics.csv; {cause}")
    if options.history and (option := _first_given(options, MOMENT)):
        raise QuenchError(f"a history is of many frames; leave out {option} or --history")

    shown = run.averaged()
    frame, style = _frame(shown, options), _style(options)
    for name in names:
        if not has_field(frame, name):
            others = [column for column in columns if column != name]
            raise UnknownNameError("field or column", name, [*frame.data_vars, *others])
    if options.history:
        figure = draw_history(shown, _series(shown, options), names, style)
        yield figure, _stem(options, names, "history")
        return
    moment = Path(frame.attrs["path"]).stem
    yield draw_fields(shown, frame, names, style), _stem(options, names, moment)
    if not names and not options.output and not options.view:
        yield draw_diagnostics(run), "diagnostics"


def _excitation(run: Run, options: Namespace) -> Excitation | None:
    """The Bogoliubov mode that the options choose, if they choose one."""
    if options.mode is None:
        if option := _first_given(options, ("stage", "phase")):
            raise QuenchError(f"{option} needs --mode")
        return None
    if option := _first_given(options, (*MOMENT, *PERIOD, "view", "scan", "fit")):
        raise QuenchError(f"a mode belongs to no series; leave out --mode or {option}")
    return Excitation(run.modes(options.stage), options.mode)


def _mode_plot(run: Run, excitation: Excitation, options: Namespace) -> tuple[Figure, str]:
    names, style = shown_as_mode(run, excitation, options.names, _style(options))
    phase, tag = options.phase or 0, _mode_tag(run, options)
    if options.history:
        figure = draw_history(run, excitation.period(phase), names, style)
        return figure, _stem(options, names, f"{tag}_history")
    return draw_fields(run, excitation.frame(0, phase), names, style), _stem(options, names, tag)


def _mode_tag(run: Run, options: Namespace) -> str:
    phase = f"_phase{options.phase:g}" if options.phase else ""
    return f"mode_{options.mode}_of_stage_{run.mode_stage(options.stage)}{phase}"


def _scan_plot(run: Run, options: Namespace, names: list[str]) -> tuple[Figure, str]:
    if option := _first_given(options, tuple(n for n in FOR_FIELDS if n not in ("time", "state"))):
        raise QuenchError(f"a scan is drawn from diagnostics.csv; {option} is only for fields")
    if options.fit and not names:
        raise QuenchError("name the columns to --fit")
    data = scan_of(run, names, options.time, options.state)
    fits = {name: fit_power_law(data, name) for name in names if options.fit}
    for name, fit in fits.items():
        print(f"{name}: {fit.describe()}")
    return draw_scan(run, data, fits), "_".join([*names, "fit" if fits else "scan"])


def _first_given(options: Namespace, names: tuple[str, ...]) -> str | None:
    return next((f"--{name}" for name in names if getattr(options, name, None) is not None), None)


def _is_field(run: Run, name: str) -> bool:
    frames = [series[-1] for _, series in run.series()] + ([run.state()] if run.states else [])
    return any(name in frame.data_vars for frame in frames)


def snapshot_or_state(run: Run, options: Namespace) -> xr.Dataset:
    """The snapshot or state that the options choose, for commands that a view cannot serve."""
    if (options.time is not None or options.frame is not None) and not run.snapshots:
        raise QuenchError(f"{run.directory} has no snapshots; take a state with --state")
    has_snapshots = run.has_own_frames and run.snapshots
    return _frame(run, options) if has_snapshots else run.state(options.state)


def _series(run: Run, options: Namespace) -> Series:
    """The view that was named; or the snapshots; or, without any, the first view."""
    is_view = options.view is not None
    series = run.views[options.view] if is_view else next(iter(require_series(run).values()))
    if options.start is None and options.end is None:
        return series
    series = series.between(options.start, options.end)
    if not series:
        raise QuenchError(f"{series.folder} has no frame between those times")
    return series


def _frame(run: Run, options: Namespace) -> xr.Dataset:
    asks_for_frame = _first_given(options, ("view", "time", "frame", *PERIOD))
    if options.state is not None and asks_for_frame:
        raise QuenchError(f"a state belongs to no series; leave out --state or {asks_for_frame}")
    if options.state is not None or not (asks_for_frame or dict(run.series())):
        return run.state(options.state)
    series = _series(run, options)
    if options.time is not None:
        return series.at(options.time)
    return series[-1 if options.frame is None else int(options.frame)]


def _style(options: Namespace) -> Style:
    if options.range and options.range[0] >= options.range[1]:
        raise QuenchError("--range: expected the lower end first")
    is_cut = options.at or options.sum
    cut = Cut(_by_axis(options, "at"), tuple(options.sum or ())) if is_cut else None
    return Style(
        cut=cut,
        crop=_by_axis(options, "crop"),
        limits=options.range and tuple(options.range),
        cmap=options.cmap,
        isotherms=options.isotherms,
    )


def _by_axis(options: Namespace, name: str) -> dict[str, Any]:
    """The values of an option that may be given once for each axis."""
    given = getattr(options, name) or ()
    if len(values := dict(given)) < len(given):
        raise QuenchError(f"--{name} names an axis twice")
    return values


def _crop_tags(options: Namespace) -> list[str]:
    return [f"{axis}{low:g}to{high:g}" for axis, (low, high) in options.crop or ()]


def _stem(options: Namespace, names: list[str], ending: str) -> str:
    cuts = [f"{axis}{place:g}" for axis, place in options.at or ()]
    sums = [f"sum{axis}" for axis in options.sum or ()]
    parts = [options.view, *(names or ["fields"]), *cuts, *sums, *_crop_tags(options), ending]
    return "_".join(filter(None, parts))
