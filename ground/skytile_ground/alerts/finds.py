"""Which tracks are new objects, decided as the frames come. `objects` does better after the flight."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from itertools import product
from typing import NamedTuple

import numpy as np

from skytile_edge.boxes import Floats, area, overlapping_pairs
from skytile_edge.detections import Detections
from skytile_edge.frame import Frame
from skytile_edge.pose import Pose
from skytile_edge.sinks.sink import Finished
from skytile_ground.geometry.cameras import Cameras
from skytile_ground.geometry.casting import cast
from skytile_ground.geometry.earth import Plane
from skytile_ground.options import CONFIRMED

_LOST_S, _UPDATE_S, _CELL_M, _TWIN_SHARE = 3.5, 1.0, 100.0, 0.5
_SAME_RADII = 1.25
MAX_OBJECTS = 5000
"""Past these, the one that was placed longest ago is forgotten, and would be told of again."""


class Seen(NamedTuple):
    """A frame without its pixels."""

    t: float
    utc: datetime
    has_fix: bool
    found: Detections
    needed: int = CONFIRMED
    """The sightings that make a find. A photo may be the only one of its ground."""
    pose: Pose | None = None

    @classmethod
    def of(cls, finished: Finished) -> "Seen | None":
        frame, found = finished.frame, finished.found
        if not isinstance(found, Detections) or found.track_id is None:
            return None
        has_fix = frame.pose is not None and frame.pose.lat is not None
        utc = frame.utc or datetime.now(timezone.utc)
        return cls(frame.tracking_t, utc, has_fix, found, 1 if is_photo(frame) else CONFIRMED, frame.pose)


def is_photo(frame: Frame) -> bool:
    return bool(frame.signature) and not frame.is_timed


@dataclass(frozen=True)
class Find:
    id: int
    """That of its first track."""
    class_name: str
    score: float
    ground: tuple[float, float, float] | None
    """Latitude, longitude and radius."""
    utc: datetime
    is_new: bool = True
    scatter_m: float = math.inf
    """Its radius if the ground were level. By the whole radius, a second person would pass for the first."""

    @property
    def near_m(self) -> float:
        return min(self.scatter_m, self.ground[2] if self.ground else math.inf)


@dataclass(eq=False)
class _Object:
    find: Find
    xy: Floats
    seen_t: float
    told_t: float


@dataclass
class _Track:
    first_t: float
    seen_t: float = 0.0
    sightings: int = 0
    located: int = 0
    is_confirmed: bool = False
    unlocated: Find | None = None
    owner: _Object | None = None
    twin: int | None = None
    """The track whose box it began in. Until the two part, it is that object boxed twice."""


class Finds:
    def __init__(self) -> None:
        self._tracks: dict[int, _Track] = {}
        self._cells: dict[tuple[int, int], list[_Object]] = defaultdict(list)
        self._kept: dict[_Object, None] = {}
        self._plane: Plane | None = None

    def update(self, seen: Seen) -> Iterator[Find]:
        """Each new object once; and then, at most once a second, where it now seems to be."""
        found, waiting = seen.found, []
        assert found.track_id is not None
        ground = np.full((len(found), 3), np.nan) if found.ground is None else found.ground
        carried = np.zeros(len(found), bool) if found.carried is None else found.carried
        rows = zip(
            found.track_id.tolist(), found.labels, found.score.tolist(), ground.tolist(), carried, strict=True
        )
        self._begin_tracks(found, seen.t)
        borne_out = {each.track_id for each in found.evidence or () if each.stands and each.looks > 1}
        for at, (track_id, name, score, (lat, lon, radius_m), is_carried) in enumerate(rows):
            track = self._tracks[track_id]
            if is_carried:
                track.seen_t = track.seen_t if found.evidence is None else seen.t
                continue
            track.seen_t, track.sightings = seen.t, track.sightings + 1
            if track.twin is not None:
                continue
            track.is_confirmed = track.sightings >= seen.needed
            if found.evidence is not None:
                track.is_confirmed = track_id in borne_out
            if track.owner:
                track.owner.seen_t = seen.t
            if math.isnan(lat):
                if seen.has_fix and track.is_confirmed:
                    track.unlocated = Find(track_id, name, score, None, seen.utc)
                continue
            track.located += 1
            is_placed = track.located >= seen.needed if found.evidence is None else track.is_confirmed
            if is_placed and (not track.owner or seen.t - track.owner.told_t >= _UPDATE_S):
                find = Find(track_id, name, score, (lat, lon, radius_m), seen.utc)
                waiting.append((track, replace(find, scatter_m=_scatter_m(seen.pose, found.xyxy[at]))))
        for track, find in waiting:  # only now is it known which objects this frame shows already
            yield from self._place(track, find, seen.t)
        yield from self.lost(seen.t - _LOST_S)

    def id_of(self, track_id: int) -> int | None:
        """That of the track's object, placed or not. None until it has been seen often enough."""
        if not (track := self._tracks.get(track_id)):
            return None
        if track.twin is not None:
            return self.id_of(track.twin)
        if track.owner:
            return track.owner.find.id
        return track_id if track.is_confirmed else None

    def lost(self, before_t: float = math.inf) -> Iterator[Find]:
        """Ends the old tracks. One that never had a position is told of now, since the crew must know."""
        for track_id in [each for each, track in self._tracks.items() if track.seen_t < before_t]:
            track = self._tracks.pop(track_id)
            if track.unlocated and not track.owner:
                yield track.unlocated
            for heir in (each for each in self._tracks.values() if each.twin == track_id):
                heir.owner, heir.twin = track.owner, None

    def _begin_tracks(self, found: Detections, t: float) -> None:
        ids, rows, touching = np.asarray(found.track_id).tolist(), found.rows, set()
        first, second, shared = overlapping_pairs(rows)
        is_inside = shared >= _TWIN_SHARE * np.minimum(area(rows[first]), area(rows[second]))
        for a, b, is_twin in zip(first.tolist(), second.tolist(), is_inside.tolist(), strict=True):
            older, newer = sorted((ids[a], ids[b]))
            touching.add((older, newer))
            if is_twin and newer not in self._tracks:
                self._tracks[newer] = _Track(t, t, twin=older)
        shown = set(ids)
        for each in ids:
            track = self._tracks.setdefault(each, _Track(t, t))
            if track.twin in shown and (track.twin, each) not in touching:
                track.twin = None

    def _place(self, track: _Track, find: Find, t: float) -> Iterator[Find]:
        assert find.ground
        self._plane = self._plane or Plane(*find.ground[:2])
        xy = self._plane.to_xy(*find.ground[:2])
        if owner := track.owner or self._earlier(track, find, xy):
            assert owner.find.ground
            has_moved = math.dist(xy, owner.xy) > find.near_m + owner.find.near_m
            owner.seen_t = owner.told_t = t
            track.owner = owner
            if not has_moved and find.ground[2] > owner.find.ground[2]:
                return
            self._forget(owner)
            score = max(find.score, owner.find.score)
            owner.find, owner.xy = replace(find, id=owner.find.id, score=score, is_new=False), xy
        else:
            owner = track.owner = _Object(find, xy, t, t)
        self._cells[_cell(xy)].append(owner)
        self._kept[owner] = None
        if len(self._kept) > MAX_OBJECTS:
            self._forget(next(iter(self._kept)))
        yield owner.find

    def _forget(self, each: _Object) -> None:
        if each in self._kept:
            del self._kept[each]
            self._cells[cell := _cell(each.xy)].remove(each)
            if not self._cells[cell]:
                del self._cells[cell]

    def _earlier(self, track: _Track, find: Find, xy: Floats) -> _Object | None:
        """The nearest of its class within the radii, of those not seen beside this track."""
        column, row = _cell(xy)
        best, nearest = None, _SAME_RADII
        for cell in product(range(column - 1, column + 2), range(row - 1, row + 2)):
            for each in self._cells.get(cell, ()):
                if each.find.class_name == find.class_name and each.seen_t < track.first_t:
                    apart = math.dist(xy, each.xy) / math.hypot(find.near_m, each.find.near_m)
                    if apart < nearest:
                        best, nearest = each, apart
        return best


def _scatter_m(pose: Pose | None, xyxy: Floats) -> float:
    hits = cast(Cameras.of([pose]), np.zeros(1, int), (xyxy[None, :2] + xyxy[None, 2:]) / 2, None)
    return float(np.nan_to_num(replace(hits, doubt_m=np.zeros(1)).radius_m[0], nan=math.inf))


def _cell(xy: Floats) -> tuple[int, int]:
    return int(xy[0] // _CELL_M), int(xy[1] // _CELL_M)
