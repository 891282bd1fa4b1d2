"""Runs a deck from Python."""

import os
import re
import tempfile
import warnings
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from quench.deck_arrays import DeckArrays
from quench.decks import DeckSource, make_deck, write_deck
from quench.errors import QuenchError, SimulationError
from quench.program import REFUSED, Outcome, command_for, run_program
from quench.run import Run, load


def simulate(
    deck: DeckSource,
    set: Mapping[str, Any] | None = None,
    *,
    output: str | os.PathLike[str] | None = None,
    ranks: int = 1,
    device: str = "auto",
    overwrite: bool = False,
    resume: bool = False,
    progress: bool = True,
) -> Run:
    """Runs a deck, which is a path or a dictionary, and returns the finished run.

    `set` changes keys, as in `{"gpe.g": 100, "stage.2.dt": 1e-3}`; None removes one. An array may
    stand for a parameter or an initial field. Its axes are `a[z, y, x]`, unless xarray names them.

    Without `output`, each call makes a new directory in NAME.runs. An earlier run in `output` is
    refused, unless `overwrite` or `resume` is given.

    A run that does not finish raises SimulationError, with the program's message. Ctrl-C stops the
    run at a checkpoint, and then raises KeyboardInterrupt.
    """
    require_output_for(output, overwrite=overwrite, resume=resume)
    command = command_for(ranks)
    content = make_deck(deck, set) if set or isinstance(deck, Mapping) else None
    directory = new_directory(deck, ".out") if output is None else Path(output).absolute()
    is_new = output is None or not directory.exists()
    options = [f"--output={directory}", f"--device={device}"]
    flags = {"--overwrite": overwrite, "--resume": resume, "--quiet": not progress}
    options += [flag for flag, is_given in flags.items() if is_given]

    arrays = DeckArrays(directory)
    may_have_begun = False
    with tempfile.TemporaryDirectory(prefix="quench-") as scratch:
        source = None if isinstance(deck, Mapping) else Path(deck)
        written = Path(scratch, source.name if source else "deck.toml")
        try:
            if content is not None:
                arrays.store(content)
                write_deck(written, content)
            path = source if source and content is None else written
            command += ["run", *options, f"./{path}" if str(path).startswith("-") else str(path)]
            may_have_begun = True
            outcome = run_program(command, has_launcher=ranks > 1, progress=progress)
            may_have_begun = outcome.status != REFUSED and (directory / "diagnostics.csv").exists()
        finally:
            if not may_have_begun:
                arrays.remove_new()
                if is_new:
                    remove_if_empty(directory, with_parent=output is None)

    def as_the_user_knows_it(text: str) -> str:
        """Replaces the temporary deck's path and line numbers with the user's deck, if any."""
        return re.sub(rf"{re.escape(str(written))}(:\d+)*: ", f"{source}: " if source else "", text)

    _raise_if_interrupted(outcome, directory)
    if overwrite and outcome.status == 0 and content is not None:
        arrays.remove_unused()
    for warning in outcome.warnings:
        warnings.warn(as_the_user_knows_it(warning), stacklevel=2)
    if outcome.status != 0:
        message = as_the_user_knows_it(outcome.message)
        raise SimulationError(message, outcome.status, directory if may_have_begun else None)
    return load(directory)


def require_output_for(output: object, *, overwrite: bool, resume: bool) -> None:
    if overwrite and resume:
        raise QuenchError("give either overwrite or resume, not both")
    if output is None and (overwrite or resume):
        raise QuenchError(f"{'overwrite' if overwrite else 'resume'} needs the run's output")


def new_directory(deck: DeckSource, suffix: str) -> Path:
    """Makes the next numbered directory in NAME.runs. Calls at the same time get different ones."""
    name = "deck" if isinstance(deck, Mapping) else Path(deck).stem
    folder = Path(f"{name}.runs").absolute()
    while True:
        folder.mkdir(exist_ok=True)
        # Another call may take the number, or remove the folder while it is empty.
        with suppress(FileExistsError, FileNotFoundError):
            numbers = (int(path.stem) for path in folder.iterdir() if path.stem.isdecimal())
            (directory := folder / f"{max(numbers, default=0) + 1:04}{suffix}").mkdir()
            return directory


def remove_if_empty(directory: Path, with_parent: bool) -> None:
    with suppress(OSError):
        directory.rmdir()
        if with_parent:
            directory.parent.rmdir()


def _raise_if_interrupted(outcome: Outcome, directory: Path) -> None:
    if not outcome.was_interrupted:
        return
    advice = f"to go on, call again with output={str(directory)!r}, resume=True"
    raise KeyboardInterrupt(advice) if directory.exists() else KeyboardInterrupt
