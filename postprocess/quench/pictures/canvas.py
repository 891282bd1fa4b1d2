"""Makes and titles figures."""

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from quench.files import fit_for_xml

DOTS_PER_INCH = 100


def new_figure(width: float, height: float) -> Figure:
    figure = Figure(figsize=(width, height), dpi=DOTS_PER_INCH, layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def new_panels(count: int, heading: str) -> tuple[Figure, list[Axes]]:
    columns = min(count, 3)
    rows = -(-count // columns)
    figure = new_figure(max(3.9 * columns, 6), (2.6 if count > 1 else 3.4) * rows + 0.7)
    if heading:
        set_heading(figure, heading)
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def set_heading(figure: Figure, *lines: str) -> None:
    text = "\n".join(" ".join(fit_for_xml(line).split()) for line in lines if line)
    figure.suptitle(text, parse_math=False)
