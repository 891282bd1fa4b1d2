"""Greedy matching of two sets of points, the nearest pairs first."""

import numpy as np
from scipy.spatial import KDTree  # type: ignore[import-untyped, unused-ignore]

from quench.lazy import Array

NO_MATCH = -1
NEIGHBOURS = 4  # the candidates for each point; a fixed number keeps the work linear


def nearest_first(ours: Array, theirs: Array, distances: Array, count: int) -> Array:
    """Picks from candidate pairs of indices. Returns the partner of each of ours, or NO_MATCH."""
    order = np.argsort(distances, kind="stable")
    partners, taken = [NO_MATCH] * count, set()
    for our, their in zip(ours[order].tolist(), theirs[order].tolist(), strict=True):
        if partners[our] == NO_MATCH and their not in taken:
            partners[our] = their
            taken.add(their)
    return np.array(partners, int)


def match_places(ours: Array, theirs: Array, periods: Array, reach: float) -> Array:
    """The partner of each of our points within `reach`. A period of 0 means not periodic."""
    if len(ours) == 0 or len(theirs) == 0:
        return np.full(len(ours), NO_MATCH)
    tree = KDTree(_wrapped(theirs, periods), boxsize=periods)
    distances, found = tree.query(_wrapped(ours, periods), NEIGHBOURS, distance_upper_bound=reach)
    near = np.isfinite(distances)
    return nearest_first(np.nonzero(near)[0], found[near], distances[near], len(ours))


def shortest(steps: Array, periods: Array) -> Array:
    """Shortens each step to the nearest periodic image (the minimum-image convention)."""
    return np.asarray(steps - periods * np.round(steps / np.where(periods, periods, np.inf)))


def _wrapped(places: Array, periods: Array) -> Array:
    remainders = places % np.where(periods, periods, 1)
    # The remainder of a tiny negative number rounds to the period itself.
    return np.where(periods, np.where(remainders < periods, remainders, 0), places)
