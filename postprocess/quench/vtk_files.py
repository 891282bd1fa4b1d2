"""Reads the solver's VTK files, and writes .vti, .vtr and .vtp files and their indices."""

import xml.etree.ElementTree as ET
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import (
    VTK_ID_TYPE,
    vtkLogger,
    vtkOutputWindow,
    vtkPoints,
    vtkStringOutputWindow,
)
from vtkmodules.vtkCommonDataModel import (
    vtkCellArray,
    vtkImageData,
    vtkPolyData,
    vtkRectilinearGrid,
)
from vtkmodules.vtkIOXML import (
    vtkXMLImageDataWriter,
    vtkXMLPImageDataReader,
    vtkXMLPolyDataWriter,
    vtkXMLPRectilinearGridReader,
    vtkXMLRectilinearGridWriter,
)

from quench.axes import AXES, FACES_SUFFIX, spacing_of
from quench.file_versions import OpenedFile
from quench.files import atomic_write, fit_for_xml
from quench.formats import FORMAT, require_known_format
from quench.lazy import Array, Key, on_demand


@contextmanager
def _raising(cause: str) -> Iterator[None]:
    """Raises OSError if VTK reports an error within the block, which it would only print."""
    usual, complaints = vtkOutputWindow.GetInstance(), vtkStringOutputWindow()
    vtkOutputWindow.SetInstance(complaints)
    vtkLogger.SetStderrVerbosity(vtkLogger.VERBOSITY_OFF)
    try:
        yield
    finally:
        vtkLogger.SetStderrVerbosity(vtkLogger.VERBOSITY_INFO)
        vtkOutputWindow.SetInstance(usual)
    if "ERROR" in complaints.GetOutput():
        raise OSError(cause)


def _read(source: OpenedFile, name: str, axes: str, shape: list[int], key: Key) -> Array:
    """Reads a slice of a field from only the pieces that it touches."""
    spans = [range(count)[entry] for count, entry in zip(shape, key, strict=True)]
    if any(span == range(0) for span in spans):
        return np.empty([len(span) for span in spans if isinstance(span, range)])
    ends = dict.fromkeys(AXES, (0, 0))
    for axis, count, span in zip(axes, shape, spans, strict=True):
        first, last = (span, span) if isinstance(span, int) else (span[0], span[-1])
        ends[axis] = (max(first - 1, 0), min(last + 1, count - 1))  # VTK wants whole cells
    is_image = source.path.suffix == ".pvti"
    reader = vtkXMLPImageDataReader() if is_image else vtkXMLPRectilinearGridReader()
    with source.reading():
        with _raising("one of its pieces is missing or damaged"):
            reader.SetFileName(str(source.path))
            reader.UpdateInformation()
            reader.GetPointDataArraySelection().DisableAllArrays()
            reader.GetPointDataArraySelection().EnableArray(name)
            reader.UpdateExtent([end for axis in AXES for end in ends[axis]])
        values = vtk_to_numpy(reader.GetOutput().GetPointData().GetArray(name))
    if values.ndim == 2:
        values = values.view(np.result_type(values, np.complex64))
    local = [
        span - ends[axis][0]
        if isinstance(span, int)
        else slice(span[0] - ends[axis][0], span[-1] - ends[axis][0] + 1, span.step)
        for axis, span in zip(axes, spans, strict=True)
    ]
    box = [ends[axis][1] - ends[axis][0] + 1 for axis in axes]
    return np.asarray(values.reshape(box)[tuple(local)])


def open_pieces(source: OpenedFile) -> xr.Dataset:
    root = ET.parse(source.path).getroot()
    metadata, image = root.attrib, root[0]
    require_known_format(source.path, int(metadata["format"]))
    extent, origin, spacing = (
        np.array(image.attrib[key].split(), float) for key in ("WholeExtent", "Origin", "Spacing")
    )
    axes = metadata["axes"][::-1]
    lists = {
        array.attrib["Name"]: np.array((array.text or "").split(), float)
        for array in image.iterfind("FieldData/DataArray")
    }
    coordinates: dict[str, Any] = {"t": np.float64(lists["TimeValue"].item())}
    for i, axis in enumerate(AXES):
        if axis in lists:
            coordinates[axis] = xr.Variable(
                axis, lists[axis], {"faces": lists[axis + FACES_SUFFIX]}
            )
        elif axis in axes:
            places = origin[i] + spacing[i] * np.arange(extent[2 * i + 1] + 1)
            coordinates[axis] = xr.Variable(axis, places, {"spacing": spacing[i]})
        elif axis in metadata["view"].replace(",", " ").split():
            coordinates[axis] = origin[i]
    shape = [coordinates[axis].size for axis in axes]
    fields = {}
    for array in image.iterfind("PPointData/PDataArray"):
        name, dtype = array.attrib["Name"], np.dtype(array.attrib["type"].lower())
        if array.attrib["NumberOfComponents"] == "2":
            dtype = np.result_type(dtype, np.complex64)
        fields[name] = on_demand(
            list(axes), shape, dtype, partial(_read, source, name, axes, shape)
        )
    return xr.Dataset(fields, coordinates, metadata)


def as_image(like: xr.Dataset | xr.DataArray, arrays: Mapping[str, Array]) -> vtkImageData:
    """Wraps arrays on the grid of `like` without copying. The first becomes the active scalars."""
    places = [like.coords.get(axis, xr.DataArray(0.0)) for axis in AXES]
    image = vtkImageData()
    image.SetDimensions(*(along.size for along in places))
    image.SetOrigin(*(along.values.flat[0] for along in places))
    image.SetSpacing(*map(spacing_of, places))
    _add_fields(image, arrays)
    return image


def _as_rectilinear_grid(like: xr.Dataset, arrays: Mapping[str, Array]) -> vtkRectilinearGrid:
    places = [np.atleast_1d(like.coords.get(axis, xr.DataArray(0.0)).values) for axis in AXES]
    grid = vtkRectilinearGrid()
    grid.SetDimensions(*map(len, places))
    setters = (grid.SetXCoordinates, grid.SetYCoordinates, grid.SetZCoordinates)
    for set_along, along in zip(setters, places, strict=True):
        set_along(numpy_to_vtk(along, deep=True))
    _add_fields(grid, arrays)
    return grid


def _add_fields(mesh: Any, arrays: Mapping[str, Array]) -> None:
    for name, values in arrays.items():
        flat = np.ascontiguousarray(values).reshape(-1)
        array = numpy_to_vtk(flat.view(flat.real.dtype).reshape(len(flat), -1))
        array.SetName(name)
        mesh.GetPointData().AddArray(array)
    mesh.GetPointData().SetActiveScalars(next(iter(arrays)))


def write_frame(path: Path, frame: xr.Dataset, arrays: Mapping[str, Array]) -> None:
    """Writes arrays on the frame's grid, as an image (.vti) or a rectilinear grid (.vtr)."""
    if path.suffix == ".vti":
        _write(path, vtkXMLImageDataWriter(), as_image(frame, arrays), float(frame.t))
    else:
        grid = _as_rectilinear_grid(frame, arrays)
        _write(path, vtkXMLRectilinearGridWriter(), grid, float(frame.t))


def write_vtp(
    path: Path,
    points: Array,
    offsets: Array,
    of_lines: Mapping[str, Array],
    of_points: Mapping[str, Array],
    time: float | None = None,
) -> None:
    """Writes polylines. Line i runs through `points[offsets[i] : offsets[i + 1]]`."""
    places, lines, data = vtkPoints(), vtkCellArray(), vtkPolyData()
    places.SetData(numpy_to_vtk(points, deep=True))
    indices = (offsets, np.arange(len(points)))
    lines.SetData(*(numpy_to_vtk(i, deep=True, array_type=VTK_ID_TYPE) for i in indices))
    data.SetPoints(places)
    data.SetLines(lines)
    _attach(data.GetCellData(), of_lines)
    _attach(data.GetPointData(), of_points)
    _write(path, vtkXMLPolyDataWriter(), data, time)


def _attach(holder: Any, arrays: Mapping[str, Array]) -> None:
    for name, values in arrays.items():
        array = numpy_to_vtk(values.astype("uint8") if values.dtype == bool else values, deep=True)
        array.SetName(name)
        holder.AddArray(array)


def _write(path: Path, writer: Any, data: Any, time: float | None) -> None:
    metadata = {"format": FORMAT} if time is None else {"TimeValue": time, "format": FORMAT}
    _attach(data.GetFieldData(), {name: np.array([n], float) for name, n in metadata.items()})
    writer.SetInputData(data)
    writer.EncodeAppendedDataOff()
    writer.SetHeaderTypeToUInt64()
    writer.SetCompressorTypeToLZ4()
    with atomic_write(path) as temp_path, _raising(f"cannot write {path}; is the disk full?"):
        writer.SetFileName(str(temp_path))
        writer.Write()


def as_block(image: Path) -> Path:
    """Wraps an image in a .vtm, since ParaView crops bare images to the first one's shape."""
    root = ET.Element("VTKFile", type="vtkMultiBlockDataSet", version="1.0")
    blocks = ET.SubElement(root, "vtkMultiBlockDataSet")
    ET.SubElement(blocks, "DataSet", index="0", file=image.name)
    _write_xml(image.with_suffix(".vtm"), root)
    return image.with_suffix(".vtm")


def write_index(path: Path, title: str, entries: Sequence[tuple[float, Path]]) -> None:
    """Writes a .pvd of times and files, and deletes the frames in their folder that it omits."""
    title = fit_for_xml(title)
    root = ET.Element("VTKFile", type="Collection", version="1.0", format=str(FORMAT), title=title)
    collection = ET.SubElement(root, "Collection")
    for time, file in entries:
        name = f"{file.parent.name}/{file.name}"
        ET.SubElement(collection, "DataSet", timestep=repr(time), file=name)
    listed = {file.stem for _, file in entries}
    for file in entries[0][1].parent.glob("[0-9]" * 6 + ".vt[imrp]"):
        if file.stem not in listed:
            file.unlink()
    _write_xml(path, root)


def _write_xml(path: Path, root: ET.Element) -> None:
    ET.indent(root)
    with atomic_write(path) as temp_path:
        ET.ElementTree(root).write(temp_path, encoding="UTF-8", xml_declaration=True)
