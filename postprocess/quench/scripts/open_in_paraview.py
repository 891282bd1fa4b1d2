"""Opens a Quench run in ParaView, at its last time, with a first view that suits the problem.

It needs nothing but ParaView's own Python:

    QUENCH_RUN=vortex_pair.out paraview --script=open_in_paraview.py
    pvbatch open_in_paraview.py vortex_pair.out first_view.png

Without QUENCH_RUN or an argument, it opens the run in the working directory. Of an ensemble's
arrays NAME.1, NAME.2 and so on, it shows those that QUENCH_NUMBER names, or the first.
"""

import json
import os
import re
import sys
from pathlib import Path
from typing import Any

from paraview import simple

Proxy = Any
SHADED = "Cool to Warm"  # light enough to show a surface's shape
COMPONENT_COLOURS = [(0.2, 0.6, 1.0), (1.0, 0.55, 0.1), (0.3, 0.8, 0.3), (0.9, 0.3, 0.7)]


def stages_of(directory: Path) -> list[dict[str, Any]]:
    setup = directory / "setup.json"
    return list(json.loads(setup.read_bytes())["stages"]) if setup.exists() else []


def title_of(axis: str, directory: Path) -> str:
    is_radius = axis == "x" and any("geometry" in stage for stage in stages_of(directory))
    return "x (radius)" if is_radius else axis


def grid_changes(directory: Path) -> bool:
    stages = stages_of(directory)
    return any(stage["points"] != stages[0]["points"] for stage in stages)


def open_series(directory: Path) -> Proxy:
    """Opens the snapshots, or else the first view."""
    patterns = ("snapshots.xmf", "snapshots.pvd", "views/*.xmf", "views/*.pvd")
    indices = [index for pattern in patterns for index in sorted(directory.glob(pattern))]
    if not indices:
        sys.exit(f"error: {directory} has no snapshots or views")
    index = indices[0].resolve()  # the XDMF readers lose their way on a relative path
    if index.suffix == ".pvd":
        reader = simple.PVDReader(registrationName=index.name, FileName=str(index))
    elif grid_changes(directory):  # which the older reader cannot follow
        reader = simple.Xdmf3ReaderS(registrationName=index.name, FileName=[str(index)])
    else:
        reader = simple.XDMFReader(registrationName=index.name, FileNames=[str(index)])
    # ParaView crops every image of a series to the shape of the first, but not a group.
    return simple.GroupDatasets(Input=[reader]) if grid_changes(directory) else reader


def colour(display: Proxy, view: Proxy, name: str, span: tuple[float, float], preset: str) -> None:
    simple.ColorBy(display, ("POINTS", name))
    table = simple.GetColorTransferFunction(name)
    table.ApplyPreset(preset, True)
    table.RescaleTransferFunction(*span)
    display.SetScalarBarVisibility(view, True)
    simple.GetScalarBar(table, view).RangeLabelFormat = "%.4g"


def show_line(reader: Proxy, view: Proxy, names: list[str], axis: str) -> None:
    if reader.GetDataInformation().IsCompositeDataSet():  # whose series have other names
        reader = simple.MergeBlocks(Input=reader, MergePoints=0)
    line = simple.Calculator(Input=reader, ResultArrayName=axis, Function="coords" + axis.upper())
    display = simple.Show(line, view)
    display.UseIndexForXAxis = 0
    display.XArrayName = view.BottomAxisTitle = axis
    display.SeriesVisibility = names
    view.LeftAxisTitle = ", ".join(names)


def show_plane(reader: Proxy, view: Proxy, name: str, normal: str) -> None:
    display = simple.Show(reader, view)
    display.Representation = "Surface"
    display.Ambient, display.Diffuse = 1, 0
    preset = "Inferno (matplotlib)" if name.partition(".")[0] == "T" else "Viridis (matplotlib)"
    colour(display, view, name, reader.PointData[name].GetRange(), preset)
    view.InteractionMode = "2D"
    view.CameraPosition = {"x": [1, 0, 0], "y": [0, -1, 0], "z": [0, 0, 1]}[normal]
    view.CameraViewUp = [0, 1, 0] if normal == "z" else [0, 0, 1]


def show_mixture(reader: Proxy, view: Proxy, names: list[str]) -> None:
    for number, name in enumerate(names):
        surface = simple.Contour(registrationName=name, Input=reader, ContourBy=["POINTS", name])
        surface.Isosurfaces = [reader.PointData[name].GetRange()[1] / 4]
        display = simple.Show(surface, view)
        display.ColorArrayName = ["POINTS", ""]
        display.DiffuseColor = COMPONENT_COLOURS[number % len(COMPONENT_COLOURS)]
        display.Opacity = 0.45


def show_volume(reader: Proxy, view: Proxy, name: str, suffix: str) -> None:
    """Shows a condensate as a clear shell, a solid by its surface, and the rest as contours."""
    if masks := {"solid", "part", "solid" + suffix, "part" + suffix} & {*reader.PointData.keys()}:
        solid = simple.Threshold(Input=reader, Scalars=["POINTS", masks.pop()])
        solid.ThresholdMethod, solid.UpperThreshold = "Above Upper Threshold", 0.5
        solid.UpdatePipeline(view.ViewTime)
        colour(simple.Show(solid, view), view, name, solid.PointData[name].GetRange(), SHADED)
        return
    low, high = reader.PointData[name].GetRange()
    shares = [0.25] if name.startswith("density") else [0.1, 0.3, 0.5, 0.7, 0.9]
    surfaces = simple.Contour(Input=reader, ContourBy=["POINTS", name], ComputeScalars=1)
    surfaces.Isosurfaces = [low + share * (high - low) for share in shares]
    display = simple.Show(surfaces, view)
    display.Opacity = 0.45
    colour(display, view, name, (low, high), SHADED)


def open_run(directory: Path) -> Proxy:
    """Opens and shows the run, and returns ParaView's view."""
    simple._DisableFirstRenderCameraReset()
    reader = open_series(directory)
    scene = simple.GetAnimationScene()
    scene.UpdateAnimationUsingDataTimeSteps()
    last = scene.TimeKeeper.TimestepValues[-1]
    reader.UpdatePipeline(last)
    names = list(reader.PointData.keys())
    if not names:
        sys.exit("error: XDMF cannot show complex fields; use quench-post export")
    is_numbered = any("." in name for name in names)
    suffix = "." + os.environ.get("QUENCH_NUMBER", "1") if is_numbered else ""
    names = [name for name in names if name.endswith(suffix)]
    if not names:
        sys.exit(f"error: no array's name ends in {suffix}")
    components = [name for name in names if re.fullmatch(r"density[0-9]+(\.[0-9]+)?", name)]
    densest = max(components, key=lambda n: reader.PointData[n].GetRange()[1], default=names[0])
    name = next((name for name in ("density" + suffix, "T" + suffix) if name in names), densest)
    bounds = reader.GetDataInformation().GetBounds()
    wide = [axis for i, axis in enumerate("xyz") if bounds[2 * i + 1] > bounds[2 * i]] or ["x"]

    if len(wide) == 1 and simple.GetActiveView():
        simple.Delete(simple.GetActiveView())  # so that the chart fills the window
    view = simple.GetActiveViewOrCreate("XYChartView" if len(wide) == 1 else "RenderView")
    scene.AnimationTime = view.ViewTime = last
    if len(wide) == 1:
        show_line(reader, view, components or [name], wide[0])
        view.BottomAxisTitle = title_of(wide[0], directory)
    else:
        view.CameraFocalPoint = [0, 0, 0]
        if flat := {*"xyz"} - {*wide}:
            show_plane(reader, view, name, flat.pop())
        else:
            simple.Show(reader, view).Representation = "Outline"
            view.CameraPosition, view.CameraViewUp = [1, -1.7, 0.9], [0, 0, 1]
            if len(components) > 1:
                show_mixture(reader, view, components)
            else:
                show_volume(reader, view, name, suffix)
        view.AxesGrid.Visibility = 1
        view.AxesGrid.XTitle = title_of("x", directory)
        view.AxesGrid.YTitle, view.AxesGrid.ZTitle = "yz"
        simple.Show(simple.AnnotateTimeFilter(Input=reader, Format="t = {time:g}"), view)
        simple.ResetCamera(view)
    scene.AnimationTime = view.ViewTime = last  # a new view or filter sets it back
    simple.SetActiveSource(reader)
    return view


def main() -> None:
    # The graphical ParaView passes a script no arguments.
    words = [word for word in getattr(sys, "argv", [])[1:] if not word.startswith("-")]
    view = open_run(Path(words[0] if words else os.environ.get("QUENCH_RUN", ".")))
    if len(words) > 1:
        view.ViewSize = [1000, 750]
        simple.SaveScreenshot(words[1], view)
    else:
        simple.Render(view)


main()
