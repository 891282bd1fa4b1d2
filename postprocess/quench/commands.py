"""The commands of quench-post that serve any run. Their docstrings are their help."""

import os
import shutil
import subprocess
import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import xarray as xr
from matplotlib.figure import Figure

from quench.compare import compare as compare_runs
from quench.errors import QuenchError, UnknownNameError
from quench.movie import write_movie
from quench.pictures.canvas import save
from quench.pictures.cuts import Cut
from quench.pictures.diagnostics import draw_diagnostics
from quench.pictures.fields import Style, draw_fields
from quench.pictures.history import draw_history
from quench.pictures.scenes import Camera
from quench.report import write_report
from quench.run import Run, load
from quench.series import Series


def report(options: Namespace) -> int:
    """write one page with the deck, warnings, pictures, conservation and speed"""
    run = load(options.run)
    path = options.output or run.directory / "report.html"
    for fault in write_report(run, path):
        print(f"warning: {fault}", file=sys.stderr)
    print(f"The report is {path}; open it in a browser.")
    return 0


def plot(options: Namespace) -> int:
    """draw fields as lines, maps or slices, and diagnostics against time"""
    run, names = load(options.run), options.names
    columns = list(run.diagnostics.columns[3:])
    has_fields = bool(dict(run.series()) or run.stages_with_states())
    choices = (
        "view",
        "time",
        "frame",
        "state",
        "at",
        "sum",
        "range",
        "cmap",
        "history",
        "start",
        "end",
    )
    wants_fields = any(getattr(options, choice) is not None for choice in choices)
    if not wants_fields and (names == ["diagnostics"] or not (names or has_fields)):
        return _save(draw_diagnostics(run), options, run, "diagnostics")
    if not wants_fields and names and (not has_fields or all(name in columns for name in names)):
        return _save(draw_diagnostics(run, names), options, run, "_".join(names))

    frame, style = _frame(run, options), _style(options)
    for name in names:
        if name in columns and name not in frame.data_vars:
            raise QuenchError(f"{name} is a column; plot it in a separate command, without a frame")
        if name not in frame.data_vars:
            raise UnknownNameError("field or column", name, [*frame.data_vars, *columns])
    if options.history:
        figure = draw_history(run, _series(run, options), names, style)
        return _save(figure, options, run, _stem(options, names, "history"))
    moment = Path(frame.attrs["path"]).stem
    _save(draw_fields(run, frame, names, style), options, run, _stem(options, names, moment))
    if not names and not options.output and not options.view:
        _save(draw_diagnostics(run), options, run, "diagnostics")
    return 0


def movie(options: Namespace) -> int:
    """animate the snapshots or a view"""
    if options.every < 1:
        raise QuenchError("--every: expected a whole number from 1")
    run = load(options.run)
    path = options.output or picture_path(run, _stem(options, options.names, "movie"), ".gif")
    series = _series(run, options)[:: options.every]
    style = replace(_style(options), rescale=options.rescale)
    write_movie(run, series, path, options.names, style, fps=options.fps, dpi=options.dpi)
    print(path)
    return 0


def render(options: Namespace) -> int:
    """draw isosurfaces of a 3D field; it needs no display"""
    from quench.pictures.surfaces import draw_surfaces  # VTK is slow to import

    run = load(options.run)
    frame = snapshot_or_state(run, options)
    camera = Camera(options.azimuth, options.elevation)
    figure = draw_surfaces(run, frame, options.name, options.level or (), camera)
    stem = f"{options.name or 'surfaces'}_3d_{Path(frame.attrs['path']).stem}"
    return _save(figure, options, run, stem)


def export(options: Namespace) -> int:
    """convert the snapshots and views to .vti files with .pvd indices"""
    from quench.export import export as export_run  # VTK is slow to import

    run = load(options.run)
    for index in export_run(run, options.output or run.directory / "export", options.names):
        print(index)
    return 0


def compare(options: Namespace) -> int:
    """print the largest differences between two runs"""
    found = compare_runs(load(options.run), load(options.other))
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


def paraview(options: Namespace) -> int:
    """open the run in ParaView, with a first view that suits it"""
    run = load(options.run)
    if not dict(run.series()):
        raise QuenchError(f"{run.directory} has no snapshots or views")
    program = "pvbatch" if options.output else "paraview"
    if not shutil.which(program):
        raise QuenchError(
            f"{program} is not on the PATH; install ParaView, with its Python support"
        )
    script = Path(__file__).with_name("scripts") / "open_in_paraview.py"
    directory = str(run.directory.resolve())
    words = (
        [str(script), directory, str(options.output.resolve())]
        if options.output
        else [f"--script={script}"]
    )
    status = subprocess.run(
        [program, *words], env=os.environ | {"QUENCH_RUN": directory}
    ).returncode
    if status != 0:
        raise QuenchError(
            f"{program} failed with status {status}; it needs its Python support, and a display"
        )
    return 0


def snapshot_or_state(run: Run, options: Namespace) -> xr.Dataset:
    """For commands that a view cannot serve."""
    if not run.snapshots and (options.time is not None or options.frame is not None):
        raise QuenchError(f"{run.directory} has no snapshots; take a state with --state")
    return _frame(run, options) if run.snapshots else run.state(options.state)


def _series(run: Run, options: Namespace) -> Series:
    """The view that was named; or the snapshots; or, without any, the first view."""
    everything = (
        [run.views[options.view]] if options.view is not None else [s for _, s in run.series()]
    )
    if not everything:
        raise QuenchError(f"{run.directory} has no snapshots or views")
    if options.start is None and options.end is None:
        return everything[0]
    series = everything[0].between(options.start, options.end)
    if not series:
        raise QuenchError(f"{series.folder} has no frame between those times")
    return series


def _frame(run: Run, options: Namespace) -> xr.Dataset:
    if options.state is not None and options.view is not None:
        raise QuenchError("a state belongs to no view; leave out --state or --view")
    asks_for_frame = any(o is not None for o in (options.view, options.time, options.frame))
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
    cut = Cut(dict(options.at or ()), tuple(options.sum or ())) if is_cut else None
    return Style(cut, options.range and tuple(options.range), options.cmap)


def _stem(options: Namespace, names: list[str], ending: str) -> str:
    cuts = [f"{axis}{place:g}" for axis, place in options.at or ()]
    sums = [f"sum{axis}" for axis in options.sum or ()]
    return "_".join(filter(None, [options.view, *(names or ["fields"]), *cuts, *sums, ending]))


def picture_path(run: Run, stem: str, suffix: str) -> Path:
    return run.directory / "pictures" / (stem[-200:] + suffix)


def _save(figure: Figure, options: Namespace, run: Run, stem: str) -> int:
    path = options.output or picture_path(run, stem, ".png")
    save(figure, path, options.dpi)
    print(path)
    return 0
