"""Exports a run's series as .vti or .vtr files, each series with a .pvd index."""

from collections.abc import Sequence
from pathlib import Path

import xarray as xr

from quench.axes import has_graded_axis
from quench.ensemble import COMBINATION, MEMBER, MEMBER_NUMBER
from quench.errors import require_known
from quench.files import with_progress
from quench.frames import ensemble_dims, stored_in
from quench.lazy import Array
from quench.run import Run, require_series
from quench.vtk_files import as_block, write_frame, write_index


def export(run: Run, folder: Path, names: Sequence[str] = ()) -> list[Path]:
    """Returns the indices. `names` limits it to those fields, and to the series that have any."""
    everything = require_series(run)
    known = {name: None for series in everything.values() for name in series[-1].data_vars}
    require_known("field", names, known)

    # ParaView cannot follow a change of the kind of mesh, so one graded stage decides for all.
    is_graded = run.has_setup and any(stage.graded for stage in run.stages.values())
    indices = []
    for place, series in everything.items():
        entries, shapes = [], set()
        for frame in with_progress(series, f"Exporting {place}"):
            if fields := [n for n in names or stored_in(frame) if n in frame.data_vars]:
                suffix = ".vtr" if is_graded or has_graded_axis(frame) else ".vti"
                path = folder / place / f"{Path(frame.attrs['path']).stem}{suffix}"
                write_frame(path, frame, _arrays_of(frame, fields))
                entries.append((float(frame.t), path))
                shapes.add(frame[fields[0]].shape)
        if len(shapes) > 1:
            entries = [(time, as_block(path)) for time, path in entries]
        if entries:
            indices.append(folder / f"{place}.pvd")
            write_index(indices[-1], run.title, entries)
    return indices


def _arrays_of(frame: xr.Dataset, names: Sequence[str]) -> dict[str, Array]:
    """The fields. Those of several members or combinations become NAME.1, NAME.2 and so on."""
    arrays = {}
    for name in names:
        field = frame[name]
        if not {*field.dims} & {*ensemble_dims(frame)}:
            arrays[name] = field.values
            continue
        numbers = field[MEMBER_NUMBER if MEMBER in field.dims else COMBINATION].values.ravel()
        parts = field.values.reshape(len(numbers), -1)
        arrays |= {f"{name}.{n}": part for n, part in zip(numbers, parts, strict=True)}
    return arrays
