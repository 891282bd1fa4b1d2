"""Turns chains of steps into polylines that stay within a periodic box."""

from dataclasses import dataclass

import numpy as np

from quench.lazy import Array


@dataclass(frozen=True)
class Polylines:
    """Piece i runs through `points[offsets[i] : offsets[i + 1]]`, in chain `owners[i]`."""

    points: Array
    offsets: Array
    owners: Array

    def pieces(self) -> list[Array]:
        return np.split(self.points, self.offsets[1:-1]) if len(self.owners) else []


def wrap_into_box(
    starts: Array, steps: Array, owners: Array, lower: Array, periods: Array
) -> Polylines:
    """Cuts each step that crosses a periodic face, and continues it from the opposite face.

    Each row is a step, and those of a chain follow one another. `lower` and `periods` describe
    the box, for all steps or for each. A period of 0 means that an axis has none.
    """
    if len(starts) == 0:
        return Polylines(starts, np.zeros(1, int), owners)
    lower, periods = np.broadcast_to(lower, starts.shape), np.broadcast_to(periods, starts.shape)
    ends, source = starts + steps, np.arange(len(starts))
    for axis in np.flatnonzero(periods.any(axis=0)).tolist():
        starts, ends, kept = _cut_along(
            axis, starts, ends, lower[source, axis], periods[source, axis]
        )
        source = source[kept]

    half = np.where(periods[source], periods[source] / 2, np.inf)
    opens = np.ones(len(starts), bool)
    opens[1:] = (np.diff(owners[source]) != 0) | (np.abs(starts[1:] - ends[:-1]) > half[1:]).any(1)
    wanted = np.stack([opens, np.ones_like(opens)], axis=1)
    points = np.stack([starts, ends], axis=1)[wanted]
    offsets = np.flatnonzero(opens) + np.arange(opens.sum())
    return Polylines(points, np.append(offsets, len(points)), owners[source[opens]])


def _cut_along(
    axis: int, starts: Array, ends: Array, lower: Array, periods: Array
) -> tuple[Array, Array, Array]:
    """Cuts along one axis. Returns the new starts and ends, and the row from which each came."""
    lengths = np.where(periods, periods, np.inf)
    first, last = (np.floor((at[:, axis] - lower) / lengths) for at in (starts, ends))
    crossing = first != last
    a, b = starts[crossing], ends[crossing]
    face = (lower + np.maximum(first, last) * periods)[crossing]
    on_face = a + (b - a) * ((face - a[:, axis]) / (b[:, axis] - a[:, axis]))[:, None]

    rows = np.repeat(np.arange(len(starts)), 1 + crossing)
    second = np.flatnonzero(np.diff(rows) == 0) + 1
    starts, ends, image = starts[rows], ends[rows], first[rows]
    starts[second] = ends[second - 1] = on_face
    image[second] = last[crossing]
    for at in (starts, ends):
        at[:, axis] -= image * periods[rows]
    return starts, ends, rows
