"""Makes, titles and saves figures."""

from pathlib import Path

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from quench.errors import QuenchError
from quench.files import atomic_write, fit_for_xml

DOTS_PER_INCH = 100
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")


def new_figure(width: float, height: float) -> Figure:
    figure = Figure(figsize=(width, height), dpi=DOTS_PER_INCH, layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def set_heading(figure: Figure, text: str) -> None:
    figure.suptitle(" ".join(fit_for_xml(text).split()), parse_math=False)


def save(figure: Figure, path: Path, dpi: float = DOTS_PER_INCH) -> None:
    if path.suffix.lower() not in PICTURE_SUFFIXES:
        raise QuenchError(f"{path}: a picture's name ends in .png, .jpg, .svg or .pdf")
    with atomic_write(path) as temp_path:
        figure.savefig(temp_path, dpi=dpi)
