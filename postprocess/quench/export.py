"""Exports a run's series as .vti files, each series with a .pvd index."""

from collections.abc import Sequence
from pathlib import Path

from quench.errors import require_known
from quench.files import with_progress
from quench.frames import stored_in
from quench.run import Run, require_series
from quench.vtk_files import as_block, write_index, write_vti


def export(run: Run, folder: Path, names: Sequence[str] = ()) -> list[Path]:
    """Returns the indices. `names` limits it to those fields, and to the series that have any."""
    everything = require_series(run)
    known = {name: None for series in everything.values() for name in series[-1].data_vars}
    require_known("field", names, known)

    indices = []
    for place, series in everything.items():
        entries, shapes = [], set()
        for frame in with_progress(series, f"Exporting {place}"):
            if fields := [n for n in names or stored_in(frame) if n in frame.data_vars]:
                path = folder / place / f"{Path(frame.attrs['path']).stem}.vti"
                write_vti(path, frame, fields)
                entries.append((float(frame.t), path))
                shapes.add(frame[fields[0]].shape)
        if len(shapes) > 1:
            entries = [(time, as_block(path)) for time, path in entries]
        if entries:
            indices.append(folder / f"{place}.pvd")
            write_index(indices[-1], run.title, entries)
    return indices
