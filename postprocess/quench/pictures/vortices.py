"""Pictures of vortex tracks and lines."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from mpl_toolkits.mplot3d.art3d import Line3DCollection

from quench.analysis import VortexLines, VortexTracks
from quench.analysis.faces import component_names
from quench.pictures.canvas import new_figure, set_heading
from quench.pictures.colours import of_component
from quench.pictures.scenes import Camera, new_scene
from quench.run import Run
from quench.units import Units

CHARGES = {1: ("tab:red", "charge +1"), -1: ("tab:blue", "charge \N{MINUS SIGN}1")}
EVENTS = {"birth": "*", "annihilation": "x"}


def _shown_components(run: Run, with_vortices: Iterable[int]) -> dict[int, str]:
    """A condensate's components, or those fields of [equations] that have vortices, by number."""
    names = component_names(run)
    if run.components == 1:
        return {1: ""}
    return names if run.components else {n: names[n] for n in sorted(set(with_vortices))}


def draw_tracks(run: Run, found: VortexTracks) -> Figure:
    """A map for each component. A dot marks where a vortex was last seen."""
    units = Units(run)
    length = units.length
    low = np.min([stage.lower for stage in found.stages], axis=0) / length.size
    high = np.max([stage.upper for stage in found.stages], axis=0) / length.size
    shape = (high - low)[1] / (high - low)[0]
    titles = _shown_components(run, found.points["component"]) or {1: ""}
    count = len(titles)
    columns = min(count, 3)
    rows, width = -(-count // columns), 5.5 if count == 1 else 4
    height = width * float(np.clip(shape, 0.3, 1.4))
    figure = new_figure(columns * (width + 0.7) + 1.4, rows * (height + 0.7) + 0.8)
    for place, (number, title) in enumerate(titles.items(), start=1):
        axes = figure.add_subplot(rows, columns, place)
        _draw_tracks_of(axes, found, number, length.size)
        for stage in found.stages:
            (x, y), (across, up) = np.array([stage.lower, stage.sides]) / length.size
            axes.add_patch(Rectangle((x, y), across, up, fill=False, edgecolor="0.7"))
        axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
        axes.set(xlabel=length.label("x"), ylabel=length.label("y"))
        axes.set_aspect("equal" if 1 / 8 <= shape <= 8 else "auto")
        axes.set_title(title, fontsize="medium")
    keys = [Line2D([], [], color=colour, label=label) for colour, label in CHARGES.values()]
    for event, marker in EVENTS.items():
        if (found.events["event"] == event).any():
            keys.append(Line2D([], [], color="black", marker=marker, linestyle="", label=event))
    beside = figure.axes[columns - 1]
    beside.legend(handles=keys, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    times = found.points["t"]
    when = f"vortices from {units.moment(times.min())} to {units.time.text(times.max())}"
    set_heading(figure, f"{run.title}, {when if len(times) else 'no vortices'}")
    return figure


def _draw_tracks_of(axes: Axes, found: VortexTracks, component: int, unit: float) -> None:
    lasts = found.points.drop_duplicates("track", keep="last")
    lasts = lasts[lasts["component"] == component]
    size = float(np.clip(30 / np.sqrt(len(lasts) + 1), 0.3, 4))
    pieces = found.polylines.pieces()
    for charge, (colour, _) in CHARGES.items():
        alike = lasts[lasts["charge"] == charge]
        chosen = np.flatnonzero(np.isin(found.polylines.owners, alike["track"]))
        paths = [pieces[i][:, :2] / unit for i in chosen]
        axes.add_collection(LineCollection(paths, colors=colour, linewidths=size / 3))
        x, y = alike[["x", "y"]].to_numpy(float).T / unit
        axes.plot(x, y, "o", color=colour, markersize=size)
    events = found.events[found.events["track"].isin(lasts["track"])]
    for event, marker in EVENTS.items():
        x, y = events[events["event"] == event][["x", "y"]].to_numpy(float).T / unit
        axes.plot(x, y, marker, color="black", markersize=1.5 * size, markeredgewidth=size / 4)


def draw_lines(run: Run, found: VortexLines, camera: Camera) -> Figure:
    """Draws the vortex lines in 3D, coloured by component, or by line if there is only one."""
    low, high = np.array(found.stage.lower), np.array(found.stage.upper)
    points = found.polylines.points
    if len(points) and np.ptp(points, axis=0).any():
        low, high = points.min(axis=0), points.max(axis=0)
    units = Units(run)
    figure, axes, unit = new_scene(low, high, camera, units.length)
    lines, owners = found.lines, found.polylines.owners
    labels = _shown_components(run, lines["component"])
    if len(lines):
        hues = lines["component"].to_numpy()[owners] if len(labels) > 1 else owners + 1
        paths = [piece / unit for piece in found.polylines.pieces()]
        width = float(np.clip(10 / np.sqrt(len(lines)), 0.4, 2))
        colours = list(map(of_component, hues))
        axes.add_collection(
            Line3DCollection(paths, colors=colours, linewidths=width), autolim=False
        )
    if len(labels) > 1:
        keys = [Line2D([], [], color=of_component(n), label=labels[n]) for n in labels]
        axes.legend(handles=keys, fontsize="small", loc="upper left")
    about = f"lines: {len(lines)}, closed: {lines['closed'].sum()}"
    length = units.length.text(lines["length"].sum(), 4)
    axes.set_title(f"{about}, total length: {length}", fontsize="medium")
    set_heading(figure, f"{run.title}, {units.moment(found.time)}")
    return figure
