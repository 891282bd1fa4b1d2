"""The options of quench-post that select a part of an ensemble."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import suppress

from quench.ensemble import MEMBER
from quench.errors import QuenchError
from quench.run import Run


def add_selection(parser: ArgumentParser) -> None:
    parser.add_argument("--member", type=int, metavar="N", help="of an ensemble, from 1")
    about = "a value of a scanned parameter; may repeat"
    parser.add_argument("--where", type=_value, action="append", metavar="NAME=VALUE", help=about)


def _value(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    with suppress(ValueError):
        return name.strip(), float(value)
    raise ArgumentTypeError("expected a scanned parameter and one of its values, as in g=100")


def selected(options: Namespace, *runs: Run) -> list[Run]:
    """The runs, with the options applied to each that is an ensemble."""
    values = dict(options.where or ())
    if len(values) < len(options.where or ()):
        raise QuenchError("--where takes one value for each parameter")
    if (values or options.member is not None) and not any(run.ensemble for run in runs):
        raise QuenchError(f"--member and --where need an ensemble, and {runs[0].directory} is none")
    if MEMBER in values:
        raise QuenchError("select a member with --member")
    return [run.select(options.member, **values) if run.ensemble else run for run in runs]
