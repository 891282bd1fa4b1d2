"""Writing that leaves no half-written file, and that shows its progress."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

from quench.errors import QuenchError

Item = TypeVar("Item")


@contextmanager
def whole(path: Path) -> Iterator[Path]:
    """Gives a draft to write, which then replaces the file."""
    if path.is_dir():
        raise QuenchError(f"{path} is a directory; name a file")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.absolute().with_name(f".{os.getpid()}.{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def tracked(items: Iterable[Item], doing: str) -> Iterable[Item]:
    """Shows a bar on the standard error once the items have taken a second."""
    pause = 0.1 if sys.stderr.isatty() else 5
    return tqdm(items, desc=doing, delay=1, mininterval=pause, leave=False)
