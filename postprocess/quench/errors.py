"""The errors that a user can correct, each with a message of one line."""

from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


class QuenchError(Exception):
    """What was asked for is missing, damaged, or makes no sense."""


class SimulationError(QuenchError):
    """The program did not finish a run. `directory` holds its output so far, if it began."""

    def __init__(self, message: str, status: int = 1, directory: Path | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.directory = directory


class UnknownNameError(QuenchError, KeyError):
    """No field, column, view or stage has that name."""

    def __init__(self, what: str, name: object, known: Iterable[Hashable]) -> None:
        listed = ", ".join(map(str, known))
        super().__init__(
            f"there is no {what} {name!r}" + (f"; there are {listed}" if listed else "")
        )

    def __str__(self) -> str:
        return str(self.args[0])


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns any failure within the block into a QuenchError that names the file."""
    try:
        yield
    except QuenchError:
        raise
    except (OSError, KeyError, ValueError, SyntaxError, RuntimeError) as error:
        cause = "it is gone" if isinstance(error, FileNotFoundError) else str(error)
        raise QuenchError(f"cannot read {path}: {' '.join(cause.split())}") from error


def require_known(what: str, names: Iterable[str], known: Collection[Hashable]) -> None:
    for name in names:
        if name not in known:
            raise UnknownNameError(what, name, known)
