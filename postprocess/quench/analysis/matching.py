"""Pairs things up, the nearest first."""

import numpy as np
from scipy.spatial import KDTree  # type: ignore[import-untyped, unused-ignore]

from quench.lazy import Array

NOBODY = -1
NEIGHBOURS = 4  # so that the work is linear, however far the reach


def nearest_first(ours: Array, theirs: Array, distances: Array, count: int) -> Array:
    """Takes possible pairs of indices. Gives the partner of each of our `count`, or NOBODY."""
    order = np.argsort(distances, kind="stable")
    partners, taken = [NOBODY] * count, set()
    for our, their in zip(ours[order].tolist(), theirs[order].tolist(), strict=True):
        if partners[our] == NOBODY and their not in taken:
            partners[our] = their
            taken.add(their)
    return np.array(partners, int)


def match_places(ours: Array, theirs: Array, periods: Array, reach: float) -> Array:
    """Gives the partner of each of ours. A period of 0 means that an axis has none."""
    if len(ours) == 0 or len(theirs) == 0:
        return np.full(len(ours), NOBODY)
    tree = KDTree(_wrapped(theirs, periods), boxsize=periods)
    distances, found = tree.query(_wrapped(ours, periods), NEIGHBOURS, distance_upper_bound=reach)
    near = np.isfinite(distances)
    return nearest_first(np.nonzero(near)[0], found[near], distances[near], len(ours))


def shortest(steps: Array, periods: Array) -> Array:
    """The steps to the nearest periodic images."""
    return np.asarray(steps - periods * np.round(steps / np.where(periods, periods, np.inf)))


def _wrapped(places: Array, periods: Array) -> Array:
    remainders = places % np.where(periods, periods, 1)
    # The remainder of a tiny negative number rounds to the period itself.
    return np.where(periods, np.where(remainders < periods, remainders, 0), places)
