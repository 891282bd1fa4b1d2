"""Names and writes the pictures and tables of quench-post's commands."""

from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from quench.errors import QuenchError
from quench.files import atomic_write
from quench.run import Run

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")
MAX_STEM = 200  # characters in a picture's name; file systems allow 255


@dataclass(frozen=True)
class Targets:
    """The paths of a command's results. A result without a path is not wanted."""

    table: Path | None
    picture: Path | None
    folder: Path | None  # for any further files

    @classmethod
    def of(cls, run: Run, options: Namespace, stem: str) -> "Targets":
        output: Path | None = options.output
        usual_picture, stem = picture_path(run, stem, ".png"), tagged(run, stem)
        if output is None:
            folder = run.directory / "analysis"
            return cls(folder / f"{stem}.csv", usual_picture, folder)
        if output.suffix.lower() in PICTURE_SUFFIXES:
            return cls(None, output, None)
        if output.suffix.lower() == ".csv":
            return cls(output, None, None)
        if output.is_file() or (output.suffix.lower() in (".vtp", ".pvd") and not output.exists()):
            raise QuenchError(f"{output}: name a directory, a .csv or a picture")
        return cls(output / f"{stem}.csv", output / f"{stem}.png", output)


def tagged(run: Run, stem: str) -> str:
    """The stem of a file's name, with what is selected of an ensemble."""
    return f"{stem}_{ensemble.tag}" if (ensemble := run.ensemble) and ensemble.tag else stem


def picture_path(run: Run, stem: str, suffix: str) -> Path:
    return run.directory / "pictures" / (tagged(run, stem)[-MAX_STEM:] + suffix)


def save_picture(figure: Figure, path: Path, options: Namespace) -> None:
    if path.suffix.lower() not in PICTURE_SUFFIXES:
        raise QuenchError(f"{path}: a picture's name ends in .png, .jpg, .svg or .pdf")
    with atomic_write(path) as temp_path:
        figure.savefig(temp_path, dpi=options.dpi)
    print(path)


def write_table(path: Path | None, table: pd.DataFrame) -> None:
    if path:
        with atomic_write(path) as temp_path:
            table.to_csv(temp_path, index=False)
        print(path)
