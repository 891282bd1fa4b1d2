"""Notices that a job has replaced a file which is still being read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from quench.errors import QuenchError, reading


class OpenedFile:
    """A file whose values are read later, as long as it is still the file that was opened."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._version = version_of(path)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Guards a read. The file is checked before and after, as a job may replace it any time."""
        self._require_unchanged()
        with reading(self.path):
            yield
        self._require_unchanged()

    def _require_unchanged(self) -> None:
        if version_of(self.path) != self._version:
            raise QuenchError(
                f"{self.path} has been replaced since it was opened; open it again, "
                "and next time keep its values with load()"
            )


def version_of(path: Path) -> tuple[int, ...]:
    """A signature that changes when the file is replaced or written to."""
    with reading(path):
        found = path.stat()
    return found.st_ino, found.st_mtime_ns, found.st_size
