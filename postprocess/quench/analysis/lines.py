"""Joins the pierced faces of a 3D run into vortex lines.

A face leads from one cube of eight grid points into the next, and its line goes on through a face
that leads out of that cube.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from quench.analysis.faces import Faces, dimensions_of, in_cells, read_faces
from quench.analysis.matching import NO_MATCH, nearest_first
from quench.analysis.polylines import Polylines, wrap_into_box
from quench.axes import AXES
from quench.errors import QuenchError
from quench.lazy import Array
from quench.run import Run
from quench.stages import Stage


@dataclass(frozen=True)
class VortexLines:
    """The lines at one time. They are numbered from 0, and run along the vorticity."""

    time: float
    stage: Stage
    lines: pd.DataFrame  # by line: component, length, closed, and winds (round a periodic box)
    points: pd.DataFrame  # line, x, y, z: unbroken, so they may leave the box; loops repeat a point
    polylines: Polylines  # wrapped into the box


def vortex_lines(
    run: Run, start: float | None = None, end: float | None = None
) -> Iterator[VortexLines]:
    """Yields the vortex lines of each time from `start` to `end`."""
    if dimensions_of(run) != len(AXES):
        raise QuenchError("vortices form lines only in 3D; in 2D they have tracks")
    return map(join_faces, read_faces(run, start, end))


def join_faces(faces: Faces) -> VortexLines:
    stage = faces.stage
    following, steps = _link(faces)
    order, sizes = _walk(following)
    line = np.repeat(np.arange(len(sizes)), sizes)
    lasts = np.cumsum(sizes) - 1
    firsts = lasts + 1 - sizes
    places, steps, goes_on = faces.places[order], steps[order], following[order] != NO_MATCH

    travelled = np.cumsum(steps, axis=0) - steps
    unbroken = (places[firsts] - travelled[firsts])[line] + travelled
    closed, returns = goes_on[lasts], unbroken[lasts] + steps[lasts]
    lines = pd.DataFrame(
        {
            "component": faces.components[order[firsts]],
            "length": np.bincount(line, np.linalg.norm(steps, axis=1)),
            "closed": closed,
            "winds": closed & (np.abs(returns - places[firsts]) > stage.sides / 2).any(axis=1),
        }
    ).rename_axis("line")
    after = lasts[closed] + 1
    points = pd.DataFrame(np.insert(unbroken, after, returns[closed], axis=0), columns=list(AXES))
    points.insert(0, "line", np.insert(line, after, np.flatnonzero(closed)))
    drawn = goes_on | (sizes == 1)[line]
    polylines = wrap_into_box(
        places[drawn], steps[drawn], line[drawn], np.array(stage.lower), stage.periods
    )
    return VortexLines(faces.time, stage, lines, points, polylines)


def _link(faces: Faces) -> tuple[Array, Array]:
    """The face that follows each face, and the step to it.

    Where several lines share a cube, the nearest faces are joined.
    """
    cells = in_cells(faces.places, faces.stage)
    is_normal = np.abs(cells - np.round(cells)).argmin(axis=1)[:, None] == np.arange(len(AXES))
    cells = np.where(is_normal, np.round(cells), cells)
    # A cube is identified by its lowest corner.
    entered = np.floor(cells) - (is_normal & (faces.charges < 0)[:, None])
    left = np.floor(cells) - (is_normal & (faces.charges > 0)[:, None])
    entries = pd.DataFrame({"cube": _numbered(entered, faces), "entry": np.arange(len(cells))})
    exits = pd.DataFrame({"cube": _numbered(left, faces), "exit": np.arange(len(cells))})
    ways_in, ways_out = entries.merge(exits, on="cube")[["entry", "exit"]].to_numpy().T

    entry_at, exit_at = ((cells - cube) * faces.stage.spacing for cube in (entered, left))
    lengths = np.linalg.norm(exit_at[ways_out] - entry_at[ways_in], axis=1)
    following = nearest_first(ways_in, ways_out, lengths, len(cells))
    return following, np.where((following == NO_MATCH)[:, None], 0, exit_at[following] - entry_at)


def _numbered(cubes: Array, faces: Faces) -> Array:
    """Numbers the cubes, separately for each component. Cubes -1 and n - 1 touch the walls."""
    points = np.array(faces.stage.points)
    x, y, z = (cubes.astype(np.int64) % np.where(faces.stage.periodic, points, points + 1)).T
    nx, ny, nz = points + 1
    return np.asarray(((faces.components * nz + z) * ny + y) * nx + x)


def _walk(following: Array) -> tuple[Array, Array]:
    """Orders the faces line by line, and counts each line's. Open lines come first, then loops."""
    is_first = np.ones(len(following), bool)
    is_first[following[following != NO_MATCH]] = False
    after, seen = following.tolist(), [False] * len(following)
    order: list[int] = []
    ends = [0]
    for face in [*np.flatnonzero(is_first).tolist(), *range(len(after))]:
        while face != NO_MATCH and not seen[face]:
            seen[face] = True
            order.append(face)
            face = after[face]
        if len(order) > ends[-1]:
            ends.append(len(order))
    return np.array(order, int), np.diff(ends)
