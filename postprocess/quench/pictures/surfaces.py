"""Isosurfaces of a volume.

VTK finds them and matplotlib draws them. VTK's own renderer needs OpenGL, which login nodes lack.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from mpl_toolkits.mplot3d.art3d import Poly3DCollection
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D, vtkPolyDataConnectivityFilter

from quench.axes import AXES, edges_of
from quench.errors import QuenchError
from quench.frames import field_of, is_phase, require_single, suffixes
from quench.lazy import Array
from quench.pictures import colours
from quench.pictures.canvas import set_heading
from quench.pictures.cuts import inside, is_volume, sampled, solid_mask_of
from quench.pictures.fields import default_fields
from quench.pictures.scenes import Camera, new_scene
from quench.run import Run
from quench.units import Units
from quench.vtk_files import as_image

MAX_TRIANGLES = 400_000
EMPTY = 1e-9  # a component this far below the densest holds only noise


class NoSurfaceError(QuenchError):
    """The field never crosses the levels."""


@dataclass(frozen=True)
class Mesh:
    """The triangles of a surface. Each array has an entry for each triangle."""

    corners: Array
    normals: Array
    values: Array
    is_shell: Array  # whether the triangle belongs to the largest connected surface
    thinning: int = 1  # the surface comes from one in so many of the volume's points


def find_surface(volume: xr.DataArray, level: float, paint: Array | None = None) -> Mesh:
    """The isosurface at `level`. Its values are those of `paint` on it, or else the level."""
    # VTK's normals are in single precision, where the square of a gradient in SI overflows.
    excess = volume.values - np.float64(level)
    excess /= np.max(np.abs(excess), initial=0, where=np.isfinite(excess)) or 1
    mesh = _zero_surface(_by_index(volume.copy(data=excess)), paint)
    mesh = _placed(mesh, [volume[axis].values for axis in AXES], first=0)
    return replace(mesh, values=np.full(len(mesh.values), level)) if paint is None else mesh


def _zero_surface(volume: xr.DataArray, paint: Array | None) -> Mesh:
    """The surface on which a volume of equal cells is 0, thinned if it has too many triangles."""
    arrays = {"field": volume.values} | ({} if paint is None else {"paint": paint})
    contour = vtkFlyingEdges3D()
    contour.SetInputData(as_image(volume, arrays))
    contour.SetValue(0, 0)
    contour.InterpolateAttributesOn()
    contour.Update()
    count = contour.GetOutput().GetNumberOfPolys()
    if count == 0:
        return Mesh(np.empty((0, 3, 3)), np.empty((0, 3)), np.empty(0), np.empty(0, bool))
    if count > MAX_TRIANGLES:
        coarser = (slice(None, None, 2),) * len(AXES)
        mesh = _zero_surface(volume[coarser], None if paint is None else paint[coarser])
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
        np.zeros(len(triangles)) if paint is None else at_corners("paint").mean(axis=1),
        region == np.bincount(region).argmax(),
    )


def _by_index(volume: xr.DataArray) -> xr.DataArray:
    """The volume with its points' indices as coordinates, since VTK's contours need even ones."""
    return volume.assign_coords({axis: np.arange(float(volume.sizes[axis])) for axis in AXES})


def _placed(mesh: Mesh, places: Sequence[Array], first: float) -> Mesh:
    """Moves a mesh from indices to coordinates. Each axis's `places` lie at `first` and onwards."""
    corners, normals = mesh.corners.astype(float), mesh.normals.astype(float)
    for i, along in enumerate(places):
        indices = mesh.corners[..., i] - first
        corners[..., i] = np.interp(indices, np.arange(len(along)), along)
        if len(along) > 1:
            normals[:, i] /= np.diff(along)[
                np.clip(indices.mean(axis=1).astype(int), 0, len(along) - 2)
            ]
    lengths = np.linalg.norm(normals, axis=1, keepdims=True)
    return replace(mesh, corners=corners, normals=normals / np.where(lengths > 0, lengths, 1))


def draw_surfaces(
    run: Run,
    frame: xr.Dataset,
    name: str | None = None,
    levels: Sequence[float] = (),
    camera: Camera | None = None,
) -> Figure:
    """Draws isosurfaces. Without levels, it draws the solid's surface, or levels that suit.

    Without a name, each component of a mixture gets a surface of its own colour.
    """
    require_single(frame)
    if not is_volume(frame):
        raise QuenchError("isosurfaces need a 3D field; use plot")
    camera = camera or Camera()
    densities = [f"density{n}" for n in suffixes(run.components) if f"density{n}" in frame]
    if name is None and len(densities) > 1:
        return _draw_mixture(run, frame, densities, levels, camera)
    name = name or default_fields(run, frame)[0]
    mask, points = solid_mask_of(run, frame), field_of(frame, name).size
    if is_phase(frame, name):
        raise QuenchError("a phase has no isosurfaces, because of its cut; render the density")
    volume = inside(sampled(field_of(frame, name)), mask)
    unit = Units(run).of_field(name, frame=frame)
    if volume.dtype.kind == "c":
        volume, name = abs(volume), f"|{name}|"
    span = colours.Span()
    span.include(volume.values)
    shown = colours.Span(span.low / unit.size, span.high / unit.size)
    scale = colours.scale_for(name, shown, cmap="coolwarm")  # light enough to take shading
    if mask is not None and not levels:
        meshes, opacities = [_outside_of(volume)], [1.0]
    else:
        levels = sorted(levels or _default_levels(name, span))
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

    lit = [
        _lit(mesh, np.asarray(scale.to_rgba(mesh.values / unit.size)), opacity, camera)
        for mesh, opacity in zip(meshes, opacities, strict=True)
        if len(mesh.values)
    ]
    figure = _draw_meshes(run, frame, meshes, lit, camera, points / volume.size)
    bar = figure.colorbar(scale, ax=figure.axes[0], label=unit.label(name), shrink=0.6, pad=0.1)
    for level in levels:
        bar.ax.axhline(level / unit.size, color="black", linewidth=2)
    return figure


def _draw_mixture(
    run: Run, frame: xr.Dataset, names: Sequence[str], levels: Sequence[float], camera: Camera
) -> Figure:
    peaks = {name: float(sampled(frame[name]).max()) for name in names}
    unit = Units(run).of_field("density")
    meshes, lit, legend = [], [], []
    for name in names:
        if not levels and peaks[name] <= EMPTY * max(peaks.values()):
            continue
        volume = sampled(frame[name])
        colour = to_rgba(colours.of_component(int(name.removeprefix("density"))))
        for level in levels or [peaks[name] / 4]:
            if len((mesh := find_surface(volume, level)).values):
                meshes.append(mesh)
                lit.append(_lit(mesh, np.tile(colour, (len(mesh.values), 1)), 0.4, camera))
                legend.append(Patch(color=colour, label=f"{name} = {unit.text(level, 3)}"))
    if not meshes:
        raise NoSurfaceError(
            f"no component has a surface at those levels; they reach {max(peaks.values()):g}"
        )
    figure = _draw_meshes(run, frame, meshes, lit, camera, frame[names[0]].size / volume.size)
    figure.axes[0].legend(handles=legend, loc="upper left", fontsize="small")
    return figure


def _draw_meshes(
    run: Run,
    frame: xr.Dataset,
    meshes: Sequence[Mesh],
    lit: Sequence[Array],
    camera: Camera,
    sampling: float,
) -> Figure:
    """Draws lit meshes, which were found from one in `sampling` of the frame's points."""
    corners, colour = np.concatenate([mesh.corners for mesh in meshes]), np.concatenate(lit)
    units, low, high = Units(run), corners.min(axis=(0, 1)), corners.max(axis=(0, 1))
    figure, axes, unit = new_scene(low, high, camera, units.length)
    # An outline hides the seams between solid triangles, but would show through clear ones.
    outline = colour * [1, 1, 1, 0] + (colour[:, 3:] == 1) * [0, 0, 0, 1]
    axes.add_collection3d(
        Poly3DCollection(corners / unit, facecolors=colour, edgecolors=outline, linewidths=0.5)
    )
    share = max(mesh.thinning for mesh in meshes) * sampling
    note = f" (from 1 point in {share:.3g})" if share > 1 else ""
    set_heading(figure, f"{run.title}, {units.moment(float(frame.t))}{note}")
    return figure


def _default_levels(name: str, span: colours.Span) -> list[float]:
    # One low level of a density shows the cloud's edge, and the cores of its vortices.
    shares = [0.25] if name.startswith("density") else [0.25, 0.5, 0.75]
    return [span.low + share * (span.high - span.low) for share in shares]


def _surface_within(volume: xr.DataArray, level: float, filler: float) -> Mesh:
    """An isosurface that ends, open, where the values are NaN."""
    known = volume.notnull().values
    if known.all():
        return find_surface(volume, level)
    mesh = find_surface(volume.fillna(filler), level, known.astype("float32"))
    kept = mesh.values > 1 - 1e-6
    levels = np.full(kept.sum(), level)
    return Mesh(mesh.corners[kept], mesh.normals[kept], levels, mesh.is_shell[kept], mesh.thinning)


def _outside_of(volume: xr.DataArray) -> Mesh:
    """The surface around the points that are not NaN, painted with their values.

    It lies half way to the next point, where the paint is 0, so the values are doubled.
    """
    padded = _by_index(volume.pad(dict.fromkeys(AXES, 1)))
    mesh = _zero_surface(padded.notnull() - 0.5, 2 * padded.fillna(0).values)
    return _placed(mesh, [edges_of(volume[axis]) for axis in AXES], first=0.5)


def _lit(mesh: Mesh, colour: Array, opacity: float, camera: Camera) -> Array:
    """Shades a mesh. A clear shell thickens towards its rim, and other surfaces are opaque."""
    lamp = Camera(camera.azimuth - 25, camera.elevation + 25).direction
    colour[:, :3] *= (0.45 + 0.55 * np.abs(mesh.normals @ lamp))[:, None]
    if opacity < 1:
        rim = 1 - np.abs(mesh.normals @ camera.direction)
        colour[:, 3] = np.where(mesh.is_shell, opacity * (0.4 + 1.6 * rim**2), 1)
    return np.asarray(np.clip(colour, 0, 1))
