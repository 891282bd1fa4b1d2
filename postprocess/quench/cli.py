"""The command line of quench-post, and its exit statuses."""

import argparse
import math
import re
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from quench import __version__, analysis_commands, commands, converge_command, mode_commands
from quench.axes import AXES
from quench.errors import QuenchError
from quench.pictures.canvas import DOTS_PER_INCH
from quench.pictures.diagnostics import MAX_COLUMNS
from quench.pictures.fields import MAX_FIELDS
from quench.pictures.scenes import Camera
from quench.run import load
from quench.selecting import add_selection, selected

BAD_REQUEST = 2
SYSTEM_FAILURE = 1
INTERRUPTED = 130


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._negative_number_matcher = re.compile(r"-\.?[0-9]")  # argparse's own misses -1e-3

    def error(self, message: str) -> NoReturn:
        raise QuenchError(f"{message}; see {self.prog} --help")


def _number_in(least: float, most: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not (math.isfinite(value := float(text)) and least <= value <= most):
            limits = f" from {least:g} to {most:g}" if math.isfinite(least) else ""
            raise argparse.ArgumentTypeError(f"expected a finite number{limits}")
        return value

    return number


_number = _number_in(-math.inf, math.inf)


def _positive(text: str) -> float:
    with suppress(ValueError):
        if 0 < (value := float(text)) < math.inf:
            return value
    raise argparse.ArgumentTypeError("expected a number above 0")


def _place(text: str) -> tuple[str, float]:
    axis, _, value = (part.strip() for part in text.lower().partition("="))
    with suppress(ValueError):
        if axis in AXES:
            return axis, _number(value)
    raise argparse.ArgumentTypeError("expected an axis and a place on it, as in z=0")


def _interval(text: str) -> tuple[str, tuple[float, float]]:
    axis, _, ends = (part.strip() for part in text.lower().partition("="))
    with suppress(ValueError):
        low, high = map(_number, ends.split(":"))
        if axis in AXES and low < high:
            return axis, (low, high)
    raise argparse.ArgumentTypeError("expected an axis and its lower and upper end, as in x=-5:5")


def _add_crop(parser: argparse.ArgumentParser) -> None:
    about = "show only this part of the axis; may repeat"
    parser.add_argument(
        "--crop", type=_interval, action="append", metavar="AXIS=LOW:HIGH", help=about
    )


def _add_moment(parser: argparse.ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--time", type=_number, metavar="T", help="the nearest frame, not the last")
    group.add_argument("--frame", type=int, metavar="N", help="from 0, or back from -1")
    group.add_argument("--state", type=int, metavar="STAGE", help="state_STAGE.h5")
    parser.set_defaults(view=None, start=None, end=None)  # for the commands without these options


def _add_period(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--start", type=_number, metavar="T", help="leave out earlier frames")
    parser.add_argument("--end", type=_number, metavar="T", help="leave out later frames")


def _add_mode_stage(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stage", type=int, metavar="N", help="of the modes; default: the last")


def _add_mode(parser: argparse.ArgumentParser, required: bool = False) -> None:
    add = parser.add_argument
    add("--mode", type=int, required=required, metavar="N", help="a Bogoliubov mode, from 1")
    _add_mode_stage(parser)
    add("--phase", type=_number, help="of the mode, in radians after the density's crest")


def _add_camera(parser: argparse.ArgumentParser) -> None:
    about = "degrees; default: %(default)s"
    parser.add_argument("--azimuth", type=_number, default=Camera.azimuth, help=about)
    parser.add_argument("--elevation", type=_number, default=Camera.elevation, help=about)


def _add_style(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--view", metavar="NAME", help="one of the deck's views, not the snapshots")
    add_repeating = partial(add, action="append")
    add_repeating("--at", type=_place, metavar="AXIS=PLACE", help="slice there; may repeat")
    add_repeating("--sum", type=str.lower, choices=AXES, help="integrate along it; may repeat")
    _add_crop(parser)
    add("--range", type=_number, nargs=2, metavar=("LOW", "HIGH"), help="of the colours")
    _add_period(parser)
    add("--cmap", metavar="NAME", help="one of matplotlib's colour maps")
    levels = "draw lines of equal T at these temperatures; without any, at round ones"
    add("--isotherms", type=_number, nargs="*", metavar="T", help=levels)


def _make_parsers() -> tuple[_Parser, dict[str, _Parser]]:
    top = _Parser(prog="quench-post", description="Pictures and analysis of a Quench run.")
    top.add_argument("--version", action="store_true", help="print the version")
    choices = top.add_subparsers(title="commands", metavar="COMMAND")

    def command(action: Callable[..., int | None], output: str | None) -> argparse.ArgumentParser:
        about = action.__doc__
        parser = choices.add_parser(action.__name__, help=about, description=about)
        parser.set_defaults(action=action)
        parser.add_argument("run", metavar="DIR", help="the run directory")
        add_selection(parser)
        if output:
            parser.add_argument("-o", "--output", type=Path, metavar="PATH", help=output)
        return parser

    command(commands.report, "default: DIR/report.html")

    plot = command(commands.plot, ".png, .jpg, .svg or .pdf; default: in DIR/pictures")
    fields = f"the first {MAX_FIELDS} fields"
    columns = f"the first {MAX_COLUMNS} columns that are not all 0"
    names = f"fields, or columns, or `diagnostics` for {columns}; default: those, and {fields}"
    plot.add_argument("names", nargs="*", metavar="NAME", help=names)
    _add_moment(plot)
    _add_style(plot)
    plot.add_argument(
        "--history", action="store_const", const=True, help="a line at all times, as one map"
    )
    against = "columns against an ensemble's scanned parameters, at the end or at --time or --state"
    plot.add_argument("--scan", action="store_const", const=True, help=against)
    plot.add_argument(
        "--fit", action="store_const", const=True, help="the same, with a power law for each"
    )
    _add_mode(plot)

    movie = command(commands.movie, ".gif, or .mp4 with ffmpeg; default: in DIR/pictures")
    movie.add_argument("names", nargs="*", metavar="FIELD", help=f"default: {fields}")
    _add_style(movie)
    movie.add_argument("--fps", type=_number_in(0.1, 240), default=15, help="default: 15")
    movie.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth frame")
    movie.add_argument("--rescale", action="store_true", help="fit scales and box to each frame")
    _add_mode(movie)

    render = command(commands.render, "default: in DIR/pictures")
    render.add_argument("name", nargs="?", metavar="FIELD", help="default: each density, or T")
    _add_moment(render)
    render.add_argument("--level", type=_number, action="append", help="of a surface; may repeat")
    _add_crop(render)
    _add_camera(render)

    results = "a directory, or one .csv or picture; default: in DIR/analysis and DIR/pictures"
    vortices = command(analysis_commands.vortices, results)
    _add_period(vortices)
    reach = (
        "2D: the furthest that a vortex moves between two times; default: 4 sqrt(hbar dt/mass) "
        "in a condensate, and otherwise half the mean distance between vortices"
    )
    vortices.add_argument("--reach", type=_positive, metavar="LENGTH", help=reach)
    time = "3D: draw the lines nearest to it, not the last"
    vortices.add_argument("--time", type=_number, metavar="T", help=time)
    _add_camera(vortices)

    momentum = command(analysis_commands.momentum, results)
    waves = "default: a condensate's components, or the only complex field"
    momentum.add_argument("name", nargs="?", metavar="FIELD", help=waves)
    _add_moment(momentum)
    spectrum = command(analysis_commands.spectrum, results)
    spectrum.add_argument("name", nargs="?", metavar="FIELD", help=f"{waves}, or the only field")
    kinds = (
        "kinetic: of sound, vortices and quantum pressure, the default for a complex field in 2D "
        "or 3D; power: of any field, the default for others; energy: E(k), if FIELD is a vorticity"
    )
    spectrum.add_argument("--kind", choices=analysis_commands.SPECTRA, help=kinds)
    _add_moment(spectrum)

    actions = (
        analysis_commands.correlations,
        analysis_commands.structure,
        analysis_commands.condensate,
    )
    statistics = [command(action, results) for action in actions]
    for parser in statistics:
        parser.add_argument(
            "name", nargs="?", metavar="FIELD", help="default: the only complex one"
        )
        _add_moment(parser)
    for parser in (momentum, *statistics):
        vacuum = "subtract half a particle from each mode; default: if the deck added vacuum noise"
        parser.add_argument("--wigner", action=argparse.BooleanOptionalAction, help=vacuum)

    modes = command(
        mode_commands.modes, "a directory, a .csv or a picture; default: in DIR/pictures"
    )
    _add_mode_stage(modes)
    response = command(mode_commands.response, results)
    _add_mode_stage(response)
    along = "the direction of k; default: the cloud's longest axis"
    response.add_argument("--along", type=str.lower, choices=AXES, help=along)
    width = "of the lines, as an angular frequency; default: 1/80 of the largest"
    response.add_argument("--width", type=_positive, help=width)
    excite = command(mode_commands.excite, "an HDF5 file; default: in DIR/analysis")
    _add_mode(excite, required=True)
    amplitude = "the factor of u and conj(v), whose square is the number of quanta"
    excite.add_argument("--amplitude", type=_number, required=True, metavar="A", help=amplitude)
    excite.set_defaults(phase=0)

    for parser in (plot, movie, render, vortices, momentum, spectrum, *statistics, modes, response):
        dots = _number_in(20, 1200)
        parser.add_argument("--dpi", type=dots, default=DOTS_PER_INCH, help="default: %(default)s")

    export = command(commands.export, "a directory; default: DIR/export")
    export.add_argument("names", nargs="*", metavar="FIELD", help="default: all that are stored")

    compare = command(commands.compare, None)
    compare.add_argument("other", metavar="OTHER", help="a second run directory")
    limit = "exit with 1 if a relative difference is larger, or the runs' ends or grids differ"
    compare.add_argument("--tolerance", type=_number_in(0, math.inf), help=limit)
    compare.add_argument("--floor", type=_number, default=0, help="tolerate differences up to this")

    about = converge_command.ABOUT
    converge_command.add_options(choices.add_parser("converge", help=about, description=about))

    command(commands.paraview, "save the first view as a picture, with pvbatch, and open no window")
    return top, choices.choices


def _run(words: Sequence[str]) -> int:
    top, parsers = _make_parsers()
    if words and words[0] in parsers:  # so that names may follow options
        options = parsers[words[0]].parse_intermixed_args(words[1:])
        if "deck" in options:
            return options.action(options) or 0
        run = load(options.run)
        if options.action is not commands.compare:  # for which either run may be the ensemble
            (run,) = selected(options, run)
        return options.action(run, options) or 0
    if top.parse_args(words).version:
        print(f"quench-post {__version__}")
        return 0
    top.print_help()
    return BAD_REQUEST


def main(words: Sequence[str] | None = None) -> int:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # of a title that the font lacks
            return _run(sys.argv[1:] if words is None else words)
    except (QuenchError, OSError, ImportError, MemoryError) as error:
        print(f"error: {str(error) or 'out of memory'}", file=sys.stderr)
        return BAD_REQUEST if isinstance(error, QuenchError) else SYSTEM_FAILURE
    except KeyboardInterrupt:
        return INTERRUPTED
