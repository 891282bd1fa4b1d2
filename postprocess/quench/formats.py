"""The versions of the file format that this package writes and reads."""

from pathlib import Path

from quench.errors import QuenchError

FORMAT = 2  # the version that this package writes
NEWEST_FORMAT = 3  # the newest version that it reads; only ensembles have it


def require_known_format(path: Path, number: int) -> None:
    if number > NEWEST_FORMAT:
        raise QuenchError(
            f"{path} has format {number}, and this package reads up to {NEWEST_FORMAT}; "
            "use a newer one"
        )
