"""Lines and maps of a frame's fields."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.image import PcolorImage

from quench.axes import AXES, CARTESIAN, edges_of, has_graded_axis
from quench.errors import QuenchError
from quench.frames import (
    density_for,
    family_of,
    field_of,
    has_field,
    is_mean,
    is_phase,
    is_sum,
    require_single,
    stored_in,
)
from quench.lazy import Array
from quench.pictures import colours
from quench.pictures.canvas import new_figure, set_heading
from quench.pictures.cuts import (
    Crop,
    Cut,
    box_of,
    cropped,
    default_cuts,
    faces,
    solid_mask_of,
    widen,
)
from quench.pictures.isotherms import TEMPERATURE, draw_isotherms, round_levels
from quench.pictures.proportions import Proportions
from quench.run import Run
from quench.units import Unit, Units

PHASE_TICKS = {-np.pi: "\N{MINUS SIGN}π", 0.0: "0", np.pi: "π"}
MAX_FIELDS = 12
OWN_FIELDS = ("density", "phase", "T")
MASKS = ("solid", "part")  # not drawn by default, since the other fields show their shape
METRICS = {"cylindrical": "2πx ", "spherical": "4πx² "}
FLAT = 0.25  # a map with less height over width has its colour bar beneath it


@dataclass(frozen=True)
class Style:
    cut: Cut | None = None  # by default, three planes of a volume
    crop: Crop = field(default_factory=dict)
    limits: tuple[float, float] | None = None  # in the data's units; by default the values' own
    cmap: str | None = None
    rescale: bool = False  # each frame sets its own scales and box
    isotherms: Sequence[float] | None = None  # their temperatures; if empty, round ones
    focus: Mapping[str, float] | None = None  # the point where a volume's three planes meet
    centred: bool = False  # all fields share one scale, with 0 in its middle
    subject: str = ""  # a second line of the heading


@dataclass
class _Quantity:
    """A field, with one scale for all its panels and frames."""

    name: str
    is_angle: bool
    unit: Unit
    span: colours.Span = field(default_factory=colours.Span)  # for an angle, its density's

    def read(
        self, frame: xr.Dataset, cut: Cut, mask: xr.DataArray | None
    ) -> tuple[xr.DataArray, Array]:
        """The values to draw, and those that set the scale."""
        if cut.sums and is_phase(frame, self.name):
            raise QuenchError("the sum of a phase means nothing; sum the density")
        values = cut.of(field_of(frame, self.name), mask)
        if (values.dtype.kind == "c") != (self.is_angle and not is_phase(frame, self.name)):
            raise QuenchError(
                f"{self.name} is complex in only some frames; choose others with --start and --end"
            )
        if values.dtype.kind == "c":
            return values.copy(data=np.angle(values.values)), np.abs(values.values) ** 2
        if not self.is_angle:
            values = values.copy(data=values.values / self.unit.size)
            return values, values.values
        density = density_for(frame, self.name)
        return values, cut.of(frame[density]).values if density else np.ones(values.shape)


class FieldPicture:
    """A figure with a panel for each field and cut, which can show frame after frame."""

    def __init__(self, run: Run, frame: xr.Dataset, names: Sequence[str], style: Style) -> None:
        """`frame` sets the layout. Without names, the fields that the frame stores are drawn."""
        require_single(frame)
        self._run, self._title, self._units = run, run.title, Units(run)
        self._style = style
        self._example = frame = cropped(frame, style.crop)
        self._cuts = [style.cut] if style.cut else default_cuts(run, frame, style.focus)
        self._cuts[0].check(frame)
        self._summed = _summed_axes(self._cuts[0].describe(frame))
        self._quantities = [
            self._quantity_for(name)
            for name in names or default_fields(run, frame, summed=bool(self._cuts[0].sums))
        ]
        self._temperature = (
            None if style.isotherms is None else _Quantity(TEMPERATURE, False, Unit())
        )
        if self._temperature and (
            TEMPERATURE not in frame.data_vars or is_sum(frame) or self._cuts[0].sums
        ):
            raise QuenchError(f"isotherms need the field {TEMPERATURE}, and not a sum of it")
        self._fitted = [*self._quantities, *filter(None, [self._temperature])]
        self._box = box_of(frame)
        self.fit([frame])
        self._panels: list[tuple[_Quantity, Cut, Axes, ScalarMappable]] = []

    def _quantity_for(self, name: str) -> _Quantity:
        frame = self._example
        if is_phase(frame, name) or field_of(frame, name).dtype.kind == "c":
            return _Quantity(name, True, Unit())
        return _Quantity(name, False, self._units.of_field(name, 1, len(self._summed), frame))

    def fit(self, frames: Iterable[xr.Dataset]) -> None:
        """Widens the scales and the box to these frames. Call it before `lay_out`."""
        for whole in frames:
            require_alike(whole, self._example, [quantity.name for quantity in self._fitted])
            frame = cropped(whole, self._style.crop)
            widen(self._box, frame)
            mask = solid_mask_of(self._run, frame)
            for quantity in self._fitted:
                for cut in self._cuts:
                    quantity.span.include(quantity.read(frame, cut, mask)[1])

    def lay_out(self) -> Figure:
        self._cuts[0].require_within(self._box, self._style.crop)
        samples = [self._quantities[0].read(self._example, cut, None)[0] for cut in self._cuts]
        if self._temperature and samples[0].ndim == 1:
            raise QuenchError("isotherms need a map, and this is a line; a --history has them")
        shapes = [self._proportions(sample) for sample in samples]
        is_flat = len(shapes) == 1 and shapes[0] is not None and shapes[0].shape < FLAT
        geometry = str(self._example.attrs.get("geometry", CARTESIAN))
        figure, grid = _make_grid(len(self._quantities), shapes, samples[0].ndim == 1, is_flat)
        for quantity, row in zip(self._quantities, grid, strict=True):
            scale = self._scale_of(quantity)
            is_complex = field_of(self._example, quantity.name).dtype.kind == "c"
            label = quantity.unit.label(
                _label_of(quantity.name, is_complex, self._summed, geometry)
            )
            for cut, sample, shape, axes in zip(self._cuts, samples, shapes, row, strict=True):
                self._panels.append((quantity, cut, axes, scale))
                names = [
                    self._units.of_axis(axis).label(_name_of(axis, geometry))
                    for axis in map(str, reversed(sample.dims))
                ]
                axes.ticklabel_format(scilimits=(-3, 5))
                if sample.ndim == 1:
                    axes.set(xlabel=names[0], ylabel=label)
                    _frame_line(axes, quantity)
                else:
                    _frame_map(axes, names, shape)
            if samples[0].ndim == 2:
                side = "bottom" if is_flat else "right"
                bar = figure.colorbar(
                    scale,
                    ax=row,
                    label=label,
                    shrink=0.85,
                    location=side,
                    aspect=40 if is_flat else 20,
                )
                if quantity.is_angle:
                    bar.set_ticks(list(PHASE_TICKS), labels=list(PHASE_TICKS.values()))
        self._figure = figure
        self.show(self._example)
        return figure

    def show(self, frame: xr.Dataset) -> None:
        frame = cropped(frame, self._style.crop)
        when = f", {self._units.moment(float(frame.t))}" if frame.t.ndim == 0 else ""
        subject = self._style.subject
        set_heading(
            self._figure, *([self._title, subject + when] if subject else [self._title + when])
        )
        if self._style.rescale:
            self._rescale_to(frame)
        mask = solid_mask_of(self._run, frame)
        for quantity, cut, axes, scale in self._panels:
            axes.set_title(self._units.place(cut.describe(frame)), fontsize="medium")
            for artist in [*axes.images, *axes.lines, *axes.collections]:
                artist.remove()
            for text in list(axes.texts):  # some versions of matplotlib keep a contour's labels
                text.remove()
            values, weights = quantity.read(frame, cut, mask)
            light = (
                colours.brightness(weights, quantity.span.high or 1) if quantity.is_angle else None
            )
            axes.set_xlim(self._ends_of(str(values.dims[-1])))
            if values.ndim == 2:
                axes.set_ylim(self._ends_of(str(values.dims[0])))
            values = self._units.with_axes(values)
            (_draw_line if values.ndim == 1 else _draw_map)(axes, values, scale, light)
            if self._temperature:
                levels = self._style.isotherms or round_levels(self._temperature.span)
                temperature = self._units.with_axes(self._temperature.read(frame, cut, mask)[0])
                draw_isotherms(axes, temperature, levels)

    def _ends_of(self, axis: str) -> tuple[float, float]:
        (low, high), size = self._box[axis].ends(), self._units.of_axis(axis).size
        return low / size, high / size

    def _rescale_to(self, frame: xr.Dataset) -> None:
        self._box = box_of(frame)
        for quantity in self._fitted:
            quantity.span = colours.Span()
        self.fit([frame])
        for quantity, _, _, scale in self._panels:
            if not quantity.is_angle:
                wanted = self._scale_of(quantity)
                scale.set_cmap(wanted.get_cmap())
                scale.set_norm(wanted.norm)  # a colour bar would widen ends that are set one by one

    def _proportions(self, sample: xr.DataArray) -> Proportions | None:
        """The proportions of a map whose axes are both lengths, or None for any other picture."""
        if sample.ndim == 1 or "t" in sample.dims:
            return None
        height, width = (self._box[axis].high - self._box[axis].low for axis in sample.dims)
        return Proportions.of_box(width, height)

    def _scale_of(self, quantity: _Quantity) -> ScalarMappable:
        if quantity.is_angle:
            return colours.phase_scale()
        limits, size = self._style.limits, quantity.unit.size
        limits = (limits[0] / size, limits[1] / size) if limits else None
        span = quantity.span
        if self._style.centred:
            reach = max(max(-own.span.low, own.span.high) for own in self._quantities)
            span = colours.Span(-reach, reach)
        return colours.scale_for(quantity.name, span, limits, self._style.cmap)


def default_fields(run: Run, frame: xr.Dataset, summed: bool = False) -> list[str]:
    """The fields to draw, the problem's own first. A wave function shows as density and phase."""
    names = [str(name) for name in frame.data_vars]
    names = [n for n in names if not (n.startswith("psi") and density_for(frame, n))]
    masks = () if solid_mask_of(run, frame) is None else MASKS
    has_phase = not (summed or is_mean(frame))
    names = [n for n in names if (has_phase or not is_phase(frame, n)) and n not in masks] or names
    if run.components > 1 and "density" not in stored_in(frame):
        names = [name for name in names if name != "density"]
    own = [name for name in names if family_of(name) in OWN_FIELDS]
    own.sort(key=lambda name: (OWN_FIELDS.index(family_of(name)), len(name), name))
    return [*own, *(name for name in names if name not in own)][:MAX_FIELDS]


def draw_fields(
    run: Run, frame: xr.Dataset, names: Sequence[str] = (), style: Style | None = None
) -> Figure:
    return FieldPicture(run, frame, names, style or Style()).lay_out()


def require_alike(frame: xr.Dataset, example: xr.Dataset, names: Sequence[str]) -> None:
    """Raises QuenchError if a frame lacks the example's fields or axes, as after a resume."""
    lacking = [f"no field {name}" for name in names if not has_field(frame, name)]
    if lacking or set(frame.dims) != set(example.dims):
        raise QuenchError(
            f"{frame.attrs['path']}, at t = {float(frame.t):g}, has "
            f"{(lacking or ['other axes'])[0]}; choose frames that are alike with --start and --end"
        )


def _name_of(axis: str, geometry: str) -> str:
    return "x (radius)" if axis == "x" and geometry != CARTESIAN else axis


def _summed_axes(place: str) -> list[str]:
    """The axes that a view and a cut integrate along, from their description."""
    return [part for part in re.split(", |sum over ", place) if part in AXES]


def _label_of(name: str, is_complex: bool, summed: Sequence[str], geometry: str) -> str:
    """The label of a field's axis or colour bar."""
    if summed:
        metric = METRICS.get(geometry, "") if "x" in summed else ""
        name = f"∫ {name} {metric}" + " ".join(f"d{axis}" for axis in summed)
    return f"phase of {name}" if is_complex else name


def _make_grid(
    fields: int, proportions: Sequence[Proportions | None], is_line: bool, is_flat: bool
) -> tuple[Figure, list[list[Axes]]]:
    """Returns a figure and its axes, by field and then by cut."""
    shapes = [own.shape if own else (0.35 if is_line else 0.75) for own in proportions]
    if len(shapes) > 1:
        widths = [min(max(1 / shape, 0.4), 3) for shape in shapes]
        height = min(3.2, 9 / sum(widths))
        figure = new_figure(height * sum(widths) + 3, fields * (height + 0.9) + 0.4)
        grid = figure.subplots(fields, len(shapes), squeeze=False, width_ratios=widths)
        return figure, grid.tolist()
    is_wide = shapes[0] < 0.55
    columns = 1 if is_wide else min(fields, 2 if fields == 4 else 3)
    rows = -(-fields // columns)
    width = 6.6 if is_wide else min(3.7, 4.5 / shapes[0])
    height = width * shapes[0] + (1.7 if is_flat else 0.8)
    figure = new_figure(max(columns * (width + 1.6), 5), rows * height + 0.4)
    return figure, [[figure.add_subplot(rows, columns, i + 1)] for i in range(fields)]


def _frame_line(axes: Axes, quantity: _Quantity) -> None:
    axes.grid(alpha=0.3)
    if quantity.is_angle:
        axes.set_yticks(list(PHASE_TICKS), list(PHASE_TICKS.values()))


def _frame_map(axes: Axes, names: Sequence[str], proportions: Proportions | None) -> None:
    across, upwards = proportions.labels(*names) if proportions else names
    axes.set(xlabel=across, ylabel=upwards, aspect=proportions.aspect if proportions else "auto")
    shape = proportions.shape if proportions else 1
    axes.locator_params("x", nbins=2 if shape > 2 else 5)
    axes.tick_params("x", labelrotation=90 if shape > 4 else 0)
    axes.locator_params("y", nbins=2 if shape < 0.3 else 5)
    axes.set_facecolor("0.88")  # outside the solid, or this frame's box


def _draw_line(
    axes: Axes, values: xr.DataArray, scale: ScalarMappable, light: Array | None
) -> None:
    low, high = scale.get_clim()
    axes.set_ylim(low - 0.04 * (high - low), high + 0.04 * (high - low))
    along = values[values.dims[0]].values
    if light is None:
        axes.plot(along, values.values, color="C0")
        return
    dots = np.asarray(scale.to_rgba(values.values))
    dots[:, 3] = light
    axes.scatter(along, values.values, s=6, c=dots, linewidths=0)


def _draw_map(axes: Axes, values: xr.DataArray, scale: ScalarMappable, light: Array | None) -> None:
    # Colours are resampled, not values, so that a phase's branch cut leaves no seam.
    pixels = np.asarray(scale.to_rgba(values.values, bytes=True))
    if light is not None:
        pixels[..., :3] = pixels[..., :3] * light[..., None]
    rows, columns = (values[axis] for axis in values.dims)
    if rows.name == "t":  # whose steps may differ
        times = np.linspace(float(rows[0]), float(rows[-1]), 1000)
        pixels = pixels[np.abs(rows.values - times[:, None]).argmin(axis=1)]
        axes.set_ylim(times[0], times[-1])
    bottom, top = axes.get_ylim() if rows.name == "t" else faces(rows)
    if has_graded_axis(values):
        heights = np.linspace(bottom, top, len(pixels) + 1) if rows.name == "t" else edges_of(rows)
        image = PcolorImage(axes, edges_of(columns), heights, pixels)
        axes.add_image(image).set(extent=(*faces(columns), bottom, top), in_layout=False)
        return
    extent = (*faces(columns), bottom, top)
    axes.imshow(pixels, origin="lower", extent=extent, aspect=axes.get_aspect())
