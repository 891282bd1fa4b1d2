"""Isosurfaces of a volume.

VTK finds them and matplotlib draws them. VTK's own renderer needs OpenGL, which login nodes lack.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from mpl_toolkits.mplot3d import Axes3D
from mpl_toolkits.mplot3d.art3d import Poly3DCollection
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D, vtkPolyDataConnectivityFilter

from quench.errors import QuenchError
from quench.frames import AXES, field_of, is_phase, spacing_of
from quench.lazy import Array
from quench.pictures import colours
from quench.pictures.canvas import new_figure, set_heading
from quench.pictures.cuts import inside, is_volume, part_of, sampled
from quench.pictures.fields import usual_fields
from quench.run import Run
from quench.vtk_files import as_image

MOST_TRIANGLES = 400_000


class NoSurfaceError(QuenchError):
    """The field never crosses the levels."""


@dataclass(frozen=True)
class Camera:
    azimuth: float = -60  # in degrees about z, from the x axis
    elevation: float = 25

    @property
    def direction(self) -> Array:
        """From the middle of the box to the camera."""
        around, up = np.radians([self.azimuth, self.elevation])
        return np.array([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)])


@dataclass(frozen=True)
class Mesh:
    """Each array has an entry for each triangle."""

    corners: Array
    normals: Array
    values: Array
    is_shell: Array  # whether it belongs to the largest connected surface
    thinning: int = 1  # it rests on one in so many of the volume's points


def find_surface(volume: xr.DataArray, level: float, paint: Array | None = None) -> Mesh:
    """The mesh's values are those of `paint` on it, or else the level."""
    arrays = {"field": volume.values} | ({} if paint is None else {"paint": paint})
    contour = vtkFlyingEdges3D()
    contour.SetInputData(as_image(volume, arrays))
    contour.SetValue(0, level)
    contour.InterpolateAttributesOn()
    contour.Update()
    count = contour.GetOutput().GetNumberOfPolys()
    if count == 0:
        return Mesh(np.empty((0, 3, 3)), np.empty((0, 3)), np.empty(0), np.empty(0, bool))
    if count > MOST_TRIANGLES:
        coarser = (slice(None, None, 2),) * len(AXES)
        mesh = find_surface(volume[coarser], level, None if paint is None else paint[coarser])
        return replace(mesh, thinning=8 * mesh.thinning)
    regions = vtkPolyDataConnectivityFilter()
    regions.SetInputData(contour.GetOutput())
    regions.SetExtractionModeToAllRegions()
    regions.ColorRegionsOn()
    regions.Update()
    surface = regions.GetOutput()
    triangles = vtk_to_numpy(surface.GetPolys().GetConnectivityArray()).reshape(-1, 3)

    def at_corners(name: str) -> Array:
        return np.asarray(vtk_to_numpy(surface.GetPointData().GetArray(name))[triangles])

    region = at_corners("RegionId")[:, 0]
    return Mesh(
        vtk_to_numpy(surface.GetPoints().GetData())[triangles],
        at_corners("Normals").mean(axis=1),
        np.full(len(triangles), level) if paint is None else at_corners("paint").mean(axis=1),
        region == np.bincount(region).argmax(),
    )


def draw_surfaces(
    run: Run,
    frame: xr.Dataset,
    name: str | None = None,
    levels: Sequence[float] = (),
    camera: Camera | None = None,
) -> Figure:
    """Without levels: a part's outside in the field's colours, or else levels that suit it."""
    if not is_volume(frame):
        raise QuenchError("isosurfaces need a 3D field; use plot")
    camera = camera or Camera()
    name = name or usual_fields(frame)[0]
    part, points = part_of(run, frame), field_of(frame, name).size
    if is_phase(name):
        raise QuenchError("a phase has no isosurfaces, because of its cut; render the density")
    volume = inside(sampled(field_of(frame, name)), part)
    if volume.dtype.kind == "c":
        volume, name = abs(volume), f"|{name}|"
    span = colours.Span()
    span.include(volume.values)
    scale = colours.scale_for(name, span, cmap="coolwarm")  # light enough to take shading
    if part is not None and not levels:
        meshes, opacities = [_outside_of(volume)], [1.0]
    else:
        levels = sorted(levels or _usual_levels(name, span))
        meshes = [_surface_within(volume, level, span.low) for level in levels]
        opacities = [0.3] * (len(levels) - 1) + [0.3 if name.startswith("density") else 1.0]
    if not any(len(mesh.values) for mesh in meshes):
        found = (
            f"runs from {span.low:g} to {span.high:g}"
            if span.low <= span.high
            else "is nowhere finite"
        )
        where = " at the points that were sampled" if volume.size < points else ""
        raise NoSurfaceError(f"{name} has no surface at those levels; it {found}{where}")

    figure = new_figure(6.6, 5.6)
    axes = figure.add_subplot(projection="3d", proj_type="ortho")
    axes.view_init(camera.elevation, camera.azimuth)
    lit = [
        _lit(mesh, np.asarray(scale.to_rgba(mesh.values)), opacity, camera)
        for mesh, opacity in zip(meshes, opacities, strict=True)
        if len(mesh.values)
    ]
    _place(axes, np.concatenate([mesh.corners for mesh in meshes]), np.concatenate(lit))
    bar = figure.colorbar(scale, ax=axes, label=name, shrink=0.6, pad=0.1)
    for level in levels:
        bar.ax.axhline(level, color="black", linewidth=2)
    share = max(mesh.thinning for mesh in meshes) * points / volume.size
    note = f" (from 1 point in {share:.3g})" if share > 1 else ""
    set_heading(figure, f"{run.title}, t = {float(frame.t):.6g}{note}")
    return figure


def _place(axes: Axes3D, corners: Array, colour: Array) -> None:
    """Fits the axes round the triangles, to scale and in a handy power of ten."""
    power = 3 * int(np.floor(np.log10(np.abs(corners).max()) / 3))
    power = 0 if power == -3 and np.abs(corners).max() > 0.2 else power
    corners = corners / 10.0**power
    low, high = corners.min(axis=(0, 1)), corners.max(axis=(0, 1))
    sides = np.maximum(1.1 * (high - low), 0.45 * (high - low).max())
    # An outline hides the seams between solid triangles, but would show through clear ones.
    outline = colour * [1, 1, 1, 0] + (colour[:, 3:] == 1) * [0, 0, 0, 1]
    axes.add_collection3d(
        Poly3DCollection(corners, facecolors=colour, edgecolors=outline, linewidths=0.5)
    )
    for axis, middle, side in zip(AXES, (low + high) / 2, sides, strict=True):
        label = f"{axis} / $10^{{{power}}}$" if power else axis
        axes.set(**{f"{axis}lim": (middle - side / 2, middle + side / 2), f"{axis}label": label})
        axes.locator_params(axis, nbins=max(2, round(6 * side / sides.max())))
        getattr(axes, f"{axis}axis").labelpad = 8
    axes.set_box_aspect(sides, zoom=0.85)


def _usual_levels(name: str, span: colours.Span) -> list[float]:
    # One low level of a density shows the cloud's edge, and the cores of its vortices.
    shares = [0.25] if name.startswith("density") else [0.25, 0.5, 0.75]
    return [span.low + share * (span.high - span.low) for share in shares]


def _surface_within(volume: xr.DataArray, level: float, filler: float) -> Mesh:
    """It ends where the values are NaN, and is not closed there."""
    known = volume.notnull().values
    if known.all():
        return find_surface(volume, level)
    mesh = find_surface(volume.fillna(filler), level, known.astype("float32"))
    kept = mesh.values > 1 - 1e-6
    levels = np.full(kept.sum(), level)
    return Mesh(mesh.corners[kept], mesh.normals[kept], levels, mesh.is_shell[kept], mesh.thinning)


def _outside_of(volume: xr.DataArray) -> Mesh:
    """Of the points that are not NaN. It lies half way to the next, where the paint is 0."""
    steps = {axis: spacing_of(volume[axis]) for axis in AXES}
    padded = volume.pad(dict.fromkeys(AXES, 1)).assign_coords(
        {
            axis: float(volume[axis][0]) + step * np.arange(-1, volume.sizes[axis] + 1)
            for axis, step in steps.items()
        }
    )
    return find_surface(padded.notnull().astype(float), 0.5, 2 * padded.fillna(0).values)


def _lit(mesh: Mesh, colour: Array, opacity: float, camera: Camera) -> Array:
    """A clear shell thickens towards its rim, like glass; what lies apart from it is solid."""
    lamp = Camera(camera.azimuth - 25, camera.elevation + 25).direction
    colour[:, :3] *= (0.45 + 0.55 * np.abs(mesh.normals @ lamp))[:, None]
    if opacity < 1:
        rim = 1 - np.abs(mesh.normals @ camera.direction)
        colour[:, 3] = np.where(mesh.is_shell, opacity * (0.4 + 1.6 * rim**2), 1)
    return np.asarray(np.clip(colour, 0, 1))
