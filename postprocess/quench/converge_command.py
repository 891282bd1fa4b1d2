"""`quench-post converge`, the command that takes a deck and not a run."""

import argparse
import sys
import tomllib
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from quench.convergence import converge

ABOUT = "rerun a deck with half the step, a finer grid and a wider box, and print what moves"


def _assignment(text: str) -> tuple[str, Any]:
    """Parses KEY=VALUE as the program's --set does: the value is TOML, or else text."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise argparse.ArgumentTypeError("expected KEY=VALUE")
    with suppress(tomllib.TOMLDecodeError):
        if len(parsed := tomllib.loads(f"value = {value}")) == 1:
            return key, parsed["value"]
    return key, value


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(action=_run)
    add = parser.add_argument
    add("deck", metavar="DECK", type=Path, help="the input deck")
    change = "replace a key of the deck; may repeat"
    add("--set", type=_assignment, action="append", default=[], metavar="KEY=VALUE", help=change)
    faces = "move this face, as x or y_max, even if it is a wall; may repeat"
    add("--widen", action="append", default=[], metavar="FACE", help=faces)
    add("-o", "--output", type=Path, metavar="PATH", help="default: a new folder in NAME.runs")
    add("--ranks", type=int, default=1, metavar="N", help="default: 1")
    add("--device", choices=("auto", "gpu", "cpu"), default="auto")
    add("--overwrite", action="store_true", help="replace an earlier study in PATH")
    add("--resume", action="store_true", help="go on with the study in PATH")


def _run(options: argparse.Namespace) -> None:
    shared = {name: getattr(options, name) for name in ("ranks", "device", "overwrite", "resume")}
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: print(f"warning: {message}", file=sys.stderr)
        study = converge(
            options.deck, dict(options.set), widen=options.widen, output=options.output, **shared
        )
    print(study)
