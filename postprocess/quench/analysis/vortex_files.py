"""Writes vortex tracks and lines as CSV and VTK files."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from quench.analysis.lines import VortexLines
from quench.analysis.tracks import VortexTracks
from quench.files import atomic_write
from quench.vtk_files import write_index, write_vtp


def write_tracks(path: Path, found: VortexTracks) -> None:
    """Writes the tracks as a .vtp file, in the plane z = 0 and with the time on each point."""
    pieces = found.polylines
    tracks = found.points.drop_duplicates("track").iloc[pieces.owners]
    of_pieces = {name: tracks[name].to_numpy() for name in ("track", "component", "charge")}
    places = pieces.points * np.array([1, 1, 0])
    write_vtp(path, places, pieces.offsets, of_pieces, {"t": pieces.points[:, 2]})


def passing_to_table(path: Path, moments: Iterable[VortexLines]) -> Iterator[VortexLines]:
    """Yields each time's lines again, and meanwhile writes a CSV row for each line."""
    with atomic_write(path) as temp_path, temp_path.open("w", newline="") as file:
        for number, found in enumerate(moments):
            rows = found.lines.reset_index().astype({"closed": int, "winds": int})
            rows.insert(0, "t", found.time)
            rows.to_csv(file, header=number == 0, index=False)
            yield found


def passing_to_series(
    index: Path, title: str, moments: Iterable[VortexLines]
) -> Iterator[VortexLines]:
    """Yields each time's lines again, and meanwhile writes them as a .vtp, and last the index."""
    entries = []
    for number, found in enumerate(moments):
        pieces = found.polylines
        lines = found.lines.reset_index().iloc[pieces.owners]
        of_pieces = {str(name): values.to_numpy() for name, values in lines.items()}
        path = index.with_suffix("") / f"{number:06}.vtp"
        write_vtp(path, pieces.points, pieces.offsets, of_pieces, {}, found.time)
        entries.append((found.time, path))
        yield found
    if entries:
        write_index(index, title, entries)
