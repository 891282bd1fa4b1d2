"""Follows the vortices of a 2D run through time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from quench.analysis.faces import Faces, dimensions_of, read_faces
from quench.analysis.matching import NO_MATCH, match_places, shortest
from quench.analysis.polylines import Polylines, wrap_into_box
from quench.errors import QuenchError
from quench.files import with_progress
from quench.lazy import Array
from quench.run import Run
from quench.stages import Stage

Event = tuple[float, str, int, int, float, float]
EVENT_COLUMNS = ["t", "event", "track", "partner", "x", "y"]


@dataclass(frozen=True)
class VortexTracks:
    """The tracks of a 2D run's vortices, numbered from 0 as they appear.

    An event's `t` is the first time that shows it. A "birth" or an "annihilation" has the positive
    vortex as its `track` and the negative as its `partner`; an "entry" or an "exit" has no partner.
    """

    points: pd.DataFrame  # track, t, component, charge, x, y, x_unwrapped, y_unwrapped
    events: pd.DataFrame
    polylines: Polylines  # of x, y and t, within the box
    stages: list[Stage]  # the stages that the tracks cover


@dataclass(frozen=True)
class _Moment:
    """The vortices of one time, with each one's track and its step from the time before."""

    faces: Faces
    tracks: Array
    unwrapped: Array
    steps: Array  # in x, y and t; 0 where a track begins
    periods: Array  # of the box in which the steps were taken


def vortex_tracks(
    run: Run, start: float | None = None, end: float | None = None, reach: float | None = None
) -> VortexTracks:
    """Links the vortices into tracks. A vortex moves at most `reach` from one time to the next.

    By default `reach` is 4 sqrt(hbar dt / mass) in a condensate, and otherwise half the mean
    distance between the vortices. It is at least two cells.
    """
    if dimensions_of(run) != 2:
        raise QuenchError("vortices have tracks only in 2D; in 3D they form lines")
    moments: list[_Moment] = []
    events: list[Event] = []
    count = 0
    for now in with_progress(read_faces(run, start, end), "Tracking"):
        tracks = np.full(len(now.charges), NO_MATCH)
        moment = _Moment(now, tracks, now.places.copy(), np.zeros((len(tracks), 3)), np.zeros(2))
        if moments:
            _continue_tracks(moments[-1], moment, reach)
        is_new = moment.tracks == NO_MATCH
        moment.tracks[is_new] = count + np.arange(is_new.sum())
        count += int(is_new.sum())
        if moments:
            events += _events(moments[-1], moment, is_new, reach)
        moments.append(moment)
    if not moments:
        raise QuenchError(f"{run.directory} has no list of vortices at those times")
    table = pd.DataFrame(events, columns=EVENT_COLUMNS)
    table["partner"] = table["partner"].astype("Int64").mask(table["partner"] == NO_MATCH)
    stages = list(dict.fromkeys(moment.faces.stage for moment in moments))
    points = _points(moments)
    by_track = points.sort_values("track", kind="stable", ignore_index=True)
    return VortexTracks(by_track, table, _polylines(moments, points), stages)


def _default_reach(before: Faces, now: Faces, component: int) -> float:
    """The furthest that a vortex is taken to move between two times."""
    stage = now.stage
    if stage.mass:  # a pair that annihilates within dt starts sqrt(hbar dt / mass) apart
        reach = 4 * np.sqrt(stage.hbar * (now.time - before.time) / stage.mass[component - 1])
    else:  # no speed is known, but a longer move could not be told from a neighbour's
        count = max(np.count_nonzero(faces.components == component) for faces in (before, now))
        reach = np.sqrt(stage.sides.prod() / count) / 2
    return float(max(reach, 2 * before.stage.spacing.max(), 2 * now.stage.spacing.max()))


def _continue_tracks(before: _Moment, moment: _Moment, reach: float | None) -> None:
    """Matches the vortices to those of the time before. A new one keeps the track NO_MATCH."""
    old, now, periods = before.faces, moment.faces, moment.periods
    is_same = np.equal(old.stage.lower, now.stage.lower) & (old.stage.periods == now.stage.periods)
    periods[is_same] = now.stage.periods[is_same]
    for component in np.unique(now.components):
        limit = reach or _default_reach(old, now, component)
        for charge in (1, -1):
            were, are = (_of_kind(faces, component, charge) for faces in (old, now))
            partners = match_places(old.places[were], now.places[are], periods, limit)
            were, are = were[partners != NO_MATCH], are[partners[partners != NO_MATCH]]
            steps = shortest(now.places[are] - old.places[were], periods)
            moment.tracks[are] = before.tracks[were]
            moment.unwrapped[are] = before.unwrapped[were] + steps
            moment.steps[are, :2], moment.steps[are, 2] = steps, now.time - old.time


def _of_kind(faces: Faces, component: int, charge: int, among: Array | bool = True) -> Array:
    return np.flatnonzero((faces.components == component) & (faces.charges == charge) & among)


def _events(before: _Moment, now: _Moment, is_new: Array, reach: float | None) -> Iterator[Event]:
    """Yields the events between two times.

    Opposite vortices that appear or vanish together, within twice the reach, are a pair.
    """
    is_gone = ~np.isin(before.tracks, now.tracks)
    changes = ((before, is_gone, "annihilation", "exit"), (now, is_new, "birth", "entry"))
    for moment, is_changed, of_pair, of_one in changes:
        faces, is_alone = moment.faces, is_changed.copy()
        places, stage, tracks = faces.places, faces.stage, moment.tracks
        for component in np.unique(faces.components[is_changed]):
            limit = 2 * (reach or _default_reach(before.faces, now.faces, component))
            plus, minus = (_of_kind(faces, component, charge, is_changed) for charge in (1, -1))
            partners = match_places(places[plus], places[minus], stage.periods, limit)
            plus, minus = plus[partners != NO_MATCH], minus[partners[partners != NO_MATCH]]
            is_alone[plus] = is_alone[minus] = False
            middles = places[plus] + shortest(places[minus] - places[plus], stage.periods) / 2
            centre = np.add(stage.lower, stage.upper) / 2
            middles = centre + shortest(middles - centre, stage.periods)
            for track, partner, (x, y) in zip(tracks[plus], tracks[minus], middles, strict=True):
                yield now.faces.time, of_pair, track, partner, x, y
        for track, (x, y) in zip(tracks[is_alone], places[is_alone], strict=True):
            yield now.faces.time, of_one, track, NO_MATCH, x, y


def _points(moments: list[_Moment]) -> pd.DataFrame:
    counts = [len(moment.tracks) for moment in moments]
    table = pd.DataFrame(
        {
            "track": np.concatenate([moment.tracks for moment in moments]),
            "t": np.repeat([moment.faces.time for moment in moments], counts),
            "component": np.concatenate([moment.faces.components for moment in moments]),
            "charge": np.concatenate([moment.faces.charges for moment in moments]),
        }
    )
    table["x"], table["y"] = np.concatenate([moment.faces.places for moment in moments]).T
    table["x_unwrapped"], table["y_unwrapped"] = np.concatenate([m.unwrapped for m in moments]).T
    return table


def _polylines(moments: list[_Moment], points: pd.DataFrame) -> Polylines:
    """The tracks as lines in x, y and t. `points` has the moments' vortices, in order of time."""
    tracks = points["track"].to_numpy()
    steps = np.concatenate([moment.steps for moment in moments])
    # A track's first row is no step, but it is all there is to draw of one that is seen once.
    drawn = np.flatnonzero((steps[:, 2] > 0) | (np.bincount(tracks)[tracks] == 1))
    drawn = drawn[np.argsort(tracks[drawn], kind="stable")]
    when = np.repeat(np.arange(len(moments)), [len(moment.tracks) for moment in moments])[drawn]
    ends = points[["x", "y", "t"]].to_numpy()[drawn]
    lower = np.array([(*moment.faces.stage.lower, 0) for moment in moments])[when]
    periods = np.array([(*moment.periods, 0) for moment in moments])[when]
    return wrap_into_box(ends - steps[drawn], steps[drawn], tracks[drawn], lower, periods)
