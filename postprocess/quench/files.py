"""Helpers for output: atomic writes that spare a run's own files, and progress bars."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

from quench.errors import QuenchError

Item = TypeVar("Item")

# What the solver writes, relative to a run directory.
RUN_FILES = re.compile(
    r"deck\.toml|log\.txt|(diagnostics|members|vortices)\.csv|(setup|summary)\.json"
    r"|(state_[0-9]+|solid_[0-9]+|handover)\.h5|modes_[0-9]+\.(csv|h5)"
    r"|snapshots\.(xmf|pvd)|(snapshots|views|checkpoints)(/.*)?"
)
NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yields a temporary path to write, which then replaces the file."""
    if path.is_dir():
        raise QuenchError(f"{path} is a directory; name a file")
    if path.exists() and not path.is_file():  # the rename would destroy a pipe or a device
        raise QuenchError(f"{path} is not a regular file; name one")
    require_not_of_a_run(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    temp_path = path.absolute().with_name(f".{os.getpid()}.{path.name}")
    try:
        yield temp_path
        temp_path.replace(path)
    finally:
        temp_path.unlink(missing_ok=True)


def require_not_of_a_run(path: Path) -> None:
    """Raises QuenchError if the path is among the solver's files in any run directory."""
    # The run's folders may be links, and so may the way to it.
    for place in (Path(os.path.normpath(path.absolute())), path.resolve()):
        for folder in place.parents:
            is_own = RUN_FILES.fullmatch(place.relative_to(folder).as_posix())
            if is_own and all((folder / n).is_file() for n in ("deck.toml", "diagnostics.csv")):
                raise QuenchError(f"{path} lies among the run's own files; choose another place")


def fit_for_xml(text: str) -> str:
    return NOT_XML.sub(" ", text)


def with_progress(items: Iterable[Item], doing: str) -> Iterable[Item]:
    """Yields the items, and shows a bar on the standard error once they have taken a second."""
    pause = 0.1 if sys.stderr.isatty() else 5
    return tqdm(items, desc=doing, delay=1, mininterval=pause, leave=False)
