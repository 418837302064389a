"""From tracks to objects. It aligns the views, joins what then coincides, and does both again."""

from dataclasses import replace

import numpy as np

from skytile_edge.boxes import Floats, Ints
from skytile_edge.garbage import gc_paused
from skytile_ground.alignment.adjustment import Adjustment, adjust
from skytile_ground.alignment.marks import Marks, Ties, members, numbered, sums
from skytile_ground.alignment.patterns import pattern_ties
from skytile_ground.geometry.earth import Plane
from skytile_ground.objects import places
from skytile_ground.objects.clusters import Clusters
from skytile_ground.objects.movers import Ends, are_moving, mended, spans

_SPELL_S = 15.0  # for about this long, a GPS and a compass keep their errors
_ALIGNED = 0.25  # of a pose's error, what is left between aligned views


class Tracks:
    """The located sightings. Those of one track in one view make one mark. Photos have no times."""

    def __init__(
        self, sightings: Marks, track: Ints, class_id: Ints, t: Floats | None, frames: list[set[int]]
    ) -> None:
        """`frames` has all those that show each track."""
        self._sightings, self._track, self._t, self._frames = sightings, track, t, frames
        mark = numbered(track, sightings.view)
        self._marks = sightings.means(mark)
        self._track_of_mark = np.zeros(mark.max() + 1, int)
        self._track_of_mark[mark] = track
        self._class_id = np.zeros(len(frames), int)
        self._class_id[track] = class_id
        if t is None:
            self._spell, self._is_moving = self._marks.view, np.zeros(len(frames), bool)
        else:
            self._spell = (sums(mark, t) / np.bincount(mark) // _SPELL_S).astype(int)
            self._is_moving = are_moving(sightings, track, t)

    @gc_paused()
    def joined(
        self, image_ties: Ties, pairs: Ints, views: int, plane: Plane
    ) -> tuple[Ints, dict[int, places.Place], Adjustment]:
        """Each track's object, and each object's place. `pairs` of views overlap, and have no image ties."""
        still = self._still()
        tracks = self._track_of_mark[still]
        couples = np.vstack(
            [pattern_ties(self._marks[still], self._class_id[tracks], pairs), _chained(tracks)]
        )
        first = self._adjusted(image_ties, still[couples], views)
        self._find_slow_movers(first)
        still = self._still()
        label = self._clustered(still, first).label
        adjustment = self._adjusted(image_ties, still[_chained(label)], views)
        adjustment = replace(adjustment, links=np.vstack([adjustment.links, first.links]))
        clusters = self._clustered(still, adjustment)

        owner: Ints = len(self._marks) + np.arange(len(self._frames))
        owner[self._track_of_mark[still]] = clusters.label
        standing = places.standing(
            clusters, self._spell[still], adjustment.excess, plane, self._t is not None
        )
        found = dict(enumerate(standing))
        if self._t is None or not self._is_moving.any():
            return owner, found, adjustment
        sightings, t = adjustment.applied(self._sightings), self._t
        starts, ends = (Ends.of(sightings, self._track, t, at) for at in spans(self._track, t))
        owner = mended(starts, ends, self._is_moving, self._class_id, owner)
        rows = members(owner[self._track], owner.max() + 1)
        for each in np.unique(owner[self._is_moving]).tolist():
            own = rows[each]
            last_xy = ends.xy[self._track[own[t[own].argmax()]]]
            found[each] = places.moving(sightings[own], t[own], last_xy, adjustment.excess, plane)
        return owner, {each: found[each] for each in np.unique(owner).tolist()}, adjustment

    def _still(self) -> Ints:
        return np.flatnonzero(~self._is_moving[self._track_of_mark])

    def _find_slow_movers(self, adjustment: Adjustment) -> None:
        if self._t is not None and len(adjustment.links):
            sightings = adjustment.applied(self._sightings)
            doubt = np.where(np.isin(sightings.view, adjustment.links), _ALIGNED, 1)[:, None, None]
            sightings = replace(sightings, effects=sightings.effects * doubt)
            self._is_moving |= are_moving(sightings, self._track, self._t)

    def _adjusted(self, image_ties: Ties, couples: Ints, views: int) -> Adjustment:
        a, b = (
            Marks.joined([ties, self._marks[side]]) for ties, side in zip(image_ties, couples.T, strict=True)
        )
        return adjust((a[a.view != b.view], b[a.view != b.view]), views)

    def _clustered(self, still: Ints, adjustment: Adjustment) -> Clusters:
        tracks, start = np.unique(self._track_of_mark[still], return_inverse=True)
        marks = adjustment.applied(self._marks[still])
        frames = [self._frames[each] for each in tracks.tolist()]
        clusters = Clusters(marks, adjustment, start, frames, self._class_id[tracks[start]])
        clusters.join()
        return clusters


def _chained(group: Ints) -> Ints:
    """Couples of rows: each with the next of its group."""
    order = np.argsort(group, kind="stable")
    return np.column_stack([order[:-1], order[1:]])[np.diff(group[order]) == 0]
