"""Which of a run's finds are objects that other runs have found: by their boxes, or else by their places.

No run's positions are moved. A find that joins nothing is one more to look at, but one that joins the wrong
object may be rejected with it. So where there is doubt, it stays apart.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

import numpy as np
import shapely
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from skytile_edge.boxes import Floats
from skytile_edge.run_boxes import Boxes, overlaps
from skytile_ground.geometry import errors
from skytile_ground.geometry.earth import Plane
from skytile_ground.joined.part import Part
from skytile_ground.objects.summary import TrackedObject
from skytile_ground.review.applying import CLEARLY_BETTER

_NEAREST_M, _FARTHEST_M = 2.0, 10.0
"""The limits of the distance within which two finds may be one."""
_SHARED_M2 = 1.5 * (2.45 * errors.GPS_M) ** 2  # of two squared radii: most of the GPS's part in both
_SAME_FLIGHT_DEG = 2e-5
_FEWEST_TIES, _TIE_M = 3, 1.5
_OTHER_COLOUR, _SAME_COLOUR, _GREY = 35.0, 15.0, 8.0  # in Lab's a and b
_SAME_SCENE = timedelta(hours=1)


class _Link(NamedTuple):
    ours: TrackedObject
    theirs: TrackedObject
    cost: float
    """From 0, for two boxes on the same pixels, to 1."""
    is_same_flight: bool = True


def matched(
    part: Part,
    finds: Sequence[TrackedObject],
    others: Sequence[tuple[Part, Mapping[int, int]]],
    taken: Collection[int],
) -> dict[int, int]:
    """From a find's id to the number of its object. `others` have their numbers by id. None is `taken`."""
    verdicts = {
        numbers[each.id]: verdict
        for verdict in ("rejected", "accepted")
        for other, numbers in others
        for each in other.reviewer.reviewed.objects
        if each.review == verdict and each.id in numbers
    }
    costs: dict[tuple[int, int], float] = {}
    for other, numbers in others:
        known = [each for each in other.reviewer.reviewed.objects if each.id in numbers]
        for link in _links(part, finds, other, [each for each in known if numbers[each.id] not in taken]):
            pair = link.ours.id, numbers[link.theirs.id]
            if not link.cost or _may_share_a_verdict(part, other, link, verdicts.get(pair[1])):
                costs[pair] = min(link.cost, costs.get(pair, 1))
    return dict(_assigned(costs))


def _links(
    part: Part, ours: Sequence[TrackedObject], other: Part, theirs: list[TrackedObject]
) -> Iterator[_Link]:
    links = _by_place(part, ours, other, theirs)
    if not part.pictures or part.pictures != other.pictures:
        yield from links
        return
    boxes = [_boxes(each) for each in (part, other)]
    a, b, _ = overlaps(boxes[0], boxes[1], inside=True)
    d, c, _ = overlaps(boxes[1], boxes[0], inside=True)
    ids = [np.asarray(each.track_id) for each in boxes]
    by_id = [{each.id: each for each in side} for side in (ours, theirs)]
    for our_id, their_id in dict.fromkeys(
        zip(ids[0][np.append(a, c)].tolist(), ids[1][np.append(b, d)].tolist(), strict=True)
    ):
        if our_id in by_id[0] and their_id in by_id[1]:
            yield _Link(by_id[0][our_id], by_id[1][their_id], 0)
    for link in links:  # two boxes that lie apart in one picture are two things
        lines = (each.frame[own == found.id] for each, own, found in zip(boxes, ids, link[:2], strict=True))
        if not len(np.intersect1d(*lines)):
            yield link


def _boxes(part: Part) -> Boxes:
    seen = part.reviewer.count.sightings
    return Boxes(seen.line, seen.rows[:, :4], seen.rows[:, 4], seen.rows[:, 5].astype(int), seen.object_id)


def _by_place(
    part: Part, ours: Sequence[TrackedObject], other: Part, theirs: Sequence[TrackedObject]
) -> list[_Link]:
    flights = part.reviewer.count.flight, other.reviewer.count.flight
    is_same_flight = _are_one(*flights)
    # Where something moved, its last place says nothing of where another flight saw it.
    ours, theirs = (
        [
            each
            for each in side
            if each.confirmed and each.lat is not None and (is_same_flight or not each.path)
        ]
        for side in (ours, theirs)
    )
    if not ours or not theirs:
        return []
    places = [np.array([(each.lat, each.lon, each.radius_m) for each in side]) for side in (ours, theirs)]
    plane = Plane(*places[0][0, :2].tolist())
    xy = [plane.to_xy(*each[:, :2].T) for each in places]
    near = KDTree(xy[0]).sparse_distance_matrix(KDTree(xy[1]), _FARTHEST_M, output_type="ndarray")
    a, b = near["i"], near["j"]
    radii_m2 = places[0][a, 2] ** 2 + places[1][b, 2] ** 2
    offsets = xy[0][a] - xy[1][b]

    def costs(shift: Floats | float, is_tied: bool) -> dict[tuple[int, int], float]:
        reach_m2 = (radii_m2 - is_tied * _SHARED_M2).clip(_NEAREST_M**2, _FARTHEST_M**2)
        cost = ((offsets - shift) ** 2).sum(axis=1) / reach_m2
        pairs = zip(a[cost < 1].tolist(), b[cost < 1].tolist(), cost[cost < 1].tolist(), strict=True)
        return {(i, j): max(own, 1e-6) for i, j, own in pairs if _are_alike(part, ours[i], other, theirs[j])}

    # Two flights' GPS errors differ, and the finds that both have show by how much.
    found, has_pattern = costs(0.0, is_same_flight), False
    if len(ties := _assigned(found)) >= _FEWEST_TIES:
        apart = np.array([xy[0][i] - xy[1][j] for i, j in ties])
        shift = np.median(apart, axis=0)
        if (np.hypot(*(apart - shift).T) < _TIE_M).sum() >= max(_FEWEST_TIES, len(ties) / 2):
            found, has_pattern = costs(shift, True), True
    links = []
    for (i, j), cost in found.items():
        our_time, their_time = part.time_of(ours[i]), other.time_of(theirs[j])
        is_later = bool(our_time and their_time and abs(our_time - their_time) > _SAME_SCENE)
        link = _Link(ours[i], theirs[j], cost, is_same_flight and not is_later)
        # Hours later, somebody may stand where a stone or some litter was seen.
        if not is_later or (
            part.detector == other.detector and (has_pattern or _are_same_colour(part, other, link))
        ):
            links.append(link)
    return links


def _are_one(ours: shapely.MultiLineString, theirs: shapely.MultiLineString) -> bool:
    """Two cameras on one aircraft share its errors."""
    if (
        ours.is_empty
        or theirs.is_empty
        or np.abs(np.subtract(ours.bounds, theirs.bounds)).max() > _SAME_FLIGHT_DEG
    ):
        return False
    return bool(shapely.hausdorff_distance(ours, theirs) <= _SAME_FLIGHT_DEG / 2)


def _are_alike(part: Part, ours: TrackedObject, other: Part, theirs: TrackedObject) -> bool:
    if part.detector != other.detector:
        return True
    classes = (
        each.reviewer.count.by_id.get(one.id, one).class_name for each, one in ((part, ours), (other, theirs))
    )
    return len(set(classes)) == 1 and _colours_apart(part, ours, other, theirs) < _OTHER_COLOUR


def _colours_apart(part: Part, ours: TrackedObject, other: Part, theirs: TrackedObject) -> float:
    """0 where there is no telling. A thermal picture's colours are its palette's."""
    if "thermal" in (part.camera, other.camera):
        return 0.0
    a, b = part.colour(ours.id), other.colour(theirs.id)
    return 0.0 if a is None or b is None else float(np.hypot(*(a - b)[1:]))


def _may_share_a_verdict(part: Part, other: Part, link: _Link, verdict: str | None) -> bool:
    """A rejection covers another run's find only if that is the same thing, seen no better."""
    if (link.ours.review == "rejected") == (verdict == "rejected"):
        return True
    if "accepted" in (link.ours.review, verdict) or part.detector != other.detector:
        return False
    rejected, new = link[:2] if link.ours.review else link[1::-1]
    is_better = new.score > rejected.score + CLEARLY_BETTER
    return not is_better and (link.is_same_flight or _are_same_colour(part, other, link))


def _are_same_colour(part: Part, other: Part, link: _Link) -> bool:
    """One warm spot is like another, and so is one grey thing."""
    if "thermal" in (part.camera, other.camera):
        return False
    a, b = part.colour(link.ours.id), other.colour(link.theirs.id)
    if a is None or b is None or min(np.hypot(*a[1:]), np.hypot(*b[1:])) < _GREY:
        return False
    return bool(np.hypot(*(a - b)[1:]) < _SAME_COLOUR)


def _assigned(costs: Mapping[tuple[int, int], float]) -> list[tuple[int, int]]:
    """The cheapest pairs in which nothing comes twice. Staying apart costs 1."""
    if not costs:
        return []
    (ours, rows), (theirs, columns) = (
        np.unique(side, return_inverse=True) for side in zip(*costs, strict=True)
    )
    own = np.arange(len(ours))
    cells = np.append(rows, own), np.append(columns, len(theirs) + own)
    graph = csr_matrix((1 + np.append([*costs.values()], np.ones(len(ours))), cells))
    pairs = zip(*min_weight_full_bipartite_matching(graph), strict=True)
    return [(int(ours[row]), int(theirs[column])) for row, column in pairs if column < len(theirs)]
