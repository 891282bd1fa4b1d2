"""A run's series as .vti files, each with a .pvd index."""

import re
import xml.etree.ElementTree as ET
from collections.abc import Sequence
from pathlib import Path

from quench.errors import FORMAT, QuenchError, UnknownNameError
from quench.files import tracked, whole
from quench.run import Run
from quench.vtk_files import write_vti

NOT_XML = "[\x00-\x1f\ufffe\uffff]"


def export(run: Run, folder: Path, names: Sequence[str] = ()) -> list[Path]:
    """Gives the indices. With names, it leaves out other fields, and series that have none."""
    everything = dict(run.series())
    if not everything:
        raise QuenchError(f"{run.directory} has no snapshots or views")
    if folder.resolve() == run.directory.resolve():
        raise QuenchError("the run's own files lie in that directory; choose another")
    known = {name: None for series in everything.values() for name in series[-1].data_vars}
    for name in names:
        if name not in known:
            raise UnknownNameError("field", name, known)

    indices = []
    for place, series in everything.items():
        entries, shapes = [], set()
        for frame in tracked(series, f"Exporting {place}"):
            if fields := [n for n in names or frame.attrs["stored"] if n in frame.data_vars]:
                path = folder / place / f"{Path(frame.attrs['path']).stem}.vti"
                write_vti(path, frame, fields)
                entries.append((float(frame.t), path))
                shapes.add(frame[fields[0]].shape)
        if len(shapes) > 1:
            entries = [(time, _as_block(path)) for time, path in entries]
        if entries:
            indices.append(folder / f"{place}.pvd")
            write_index(indices[-1], run.title, entries)
    return indices


def _as_block(image: Path) -> Path:
    """ParaView would crop every image of a series to the shape of the first, but not a block."""
    root = ET.Element("VTKFile", type="vtkMultiBlockDataSet", version="1.0")
    ET.SubElement(
        ET.SubElement(root, "vtkMultiBlockDataSet"), "DataSet", index="0", file=image.name
    )
    _write_xml(image.with_suffix(".vtm"), root)
    return image.with_suffix(".vtm")


def write_index(path: Path, title: str, entries: Sequence[tuple[float, Path]]) -> None:
    """A .pvd of times and files, which share a folder beside it. It deletes stale ones there."""
    title = re.sub(NOT_XML, " ", title)
    root = ET.Element("VTKFile", type="Collection", version="1.0", format=str(FORMAT), title=title)
    collection = ET.SubElement(root, "Collection")
    for time, file in entries:
        name = f"{file.parent.name}/{file.name}"
        ET.SubElement(collection, "DataSet", timestep=repr(time), file=name)
    listed = {file.stem for _, file in entries}
    for file in entries[0][1].parent.glob("[0-9]" * 6 + ".vt[imp]"):
        if file.stem not in listed:
            file.unlink()
    _write_xml(path, root)


def _write_xml(path: Path, root: ET.Element) -> None:
    ET.indent(root)
    with whole(path) as draft:
        ET.ElementTree(root).write(draft, encoding="UTF-8", xml_declaration=True)
