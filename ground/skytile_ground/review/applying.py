"""Applies a run's reviews to its count: verdicts, names and notes; and what was marked, redrawn or moved."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np

from skytile_edge.boxes import iou
from skytile_edge.errors import SkytileError
from skytile_edge.phrases import counted, some
from skytile_ground.geometry.earth import wrapped
from skytile_ground.objects.count import Count
from skytile_ground.objects.sightings import Sighting, Sightings, sighting_of
from skytile_ground.objects.summary import TrackedObject, time_text
from skytile_ground.review.pictures import LoggedPictures
from skytile_ground.review.reviews import MARK, MARK_CLASS, REVIEWS, Anchor, Box, Review, read_lines, standing

CLEARLY_BETTER = 0.25
"""Another run scores the same view a little differently."""

_SAME_BOX_IOU, _SAME_CLASS = 0.3, 0.01  # the class only tells apart two boxes in one place


@dataclass(frozen=True)
class Reviews:
    """A run's reviews, by the ids of one count."""

    count: Count
    """As they leave it, and with their warnings before its own. Its sightings are the labels."""
    by_id: dict[int, Review]
    named_by: dict[int, list[Sighting]]
    marks: dict[Sighting, int]
    boxes: dict[Sighting, Box]
    given: set[str]
    """The `id` of every line."""


def read_reviews(folder: Path, count: Count, pictures: LoggedPictures) -> Reviews:
    """A box's last review counts. Where a count or a run has joined two objects, an acceptance wins."""
    path = folder / REVIEWS
    written, damaged = read_lines(path)
    latest, boxes, of_others, lost = _latest(written, count.sightings, pictures)
    # A mark that was undone keeps its id, so that no later one changes.
    ever = chain(*(review.sightings for review in written), latest)
    drawn = enumerate(
        dict.fromkeys(each for each in ever if each[5] == MARK), max(count.by_id, default=0) + 1
    )
    marks = {each: object_id for object_id, each in drawn if each in latest}

    held, named_by = defaultdict[int, list[Review]](list), defaultdict[int, list[Sighting]](list)
    in_line = cache(count.sightings.in_line)
    for sighting, review in latest.items():
        object_id = marks.get(sighting) or in_line(sighting[0])[sighting]
        named_by[object_id].append(sighting)
        held[object_id] += [review] if review.says_something else []
    reviews = {object_id: _joined(own) for object_id, own in held.items() if own}

    passed_over = [
        (len(damaged), "damaged line", f"of {path} (line {some(damaged)})"),
        (of_others, "review", f"in {path} of a picture that is not in this run"),
        (lost, "review", f"in {path} of a box that is no object's in this count"),
    ]
    warnings = [f"Passed over {counted(number, what)} {why}." for number, what, why in passed_over if number]
    views = count.views | {object_id: view for view, object_id in marks.items()}
    objects = [*count.objects, *(_marked(count, pictures, *each) for each in marks.items())]
    objects = [
        _judged(_redrawn(count, each, views[each.id], boxes), reviews[each.id])
        if each.id in reviews
        else each
        for each in objects
    ]
    sightings = count.sightings.edited(marks, boxes)
    reviewed = replace(
        count, objects=objects, views=views, sightings=sightings, warnings=warnings + count.warnings
    )
    return Reviews(reviewed, reviews, dict(named_by), marks, boxes, {each.id for each in written if each.id})


def joined_notes(notes: Iterable[str | None]) -> str | None:
    return " / ".join(dict.fromkeys(filter(None, notes))) or None


def place_of(count: Count, line: int, box: Box) -> tuple[float, float, float] | None:
    """Of its middle: the latitude, longitude and radius."""
    with suppress(SkytileError, OSError):  # the terrain may have gone
        if count.projection:
            middle = np.reshape(box, (1, 2, 2)).mean(axis=1)
            lat, lon, radius_m = count.projection.place(np.array([line]), middle)[0].tolist()
            return (round(lat, 8), round(lon, 8), round(radius_m, 2)) if np.isfinite(lat + radius_m) else None
    return None


def _latest(
    written: list[Review], sightings: Sightings, pictures: LoggedPictures
) -> tuple[dict[Sighting, Review], dict[Sighting, Box], int, int]:
    """By this run's sightings. And the numbers that are of other pictures, and of boxes that are gone."""
    latest, boxes, last = dict[Sighting, Review](), dict[Sighting, Box](), standing(written)
    of_others = lost = 0
    pictures.read({sighting[0] for review, sighting, _ in last if review.run == pictures.run})
    for review, sighting, anchor in last:
        if anchor:
            lines = pictures.lines_of(anchor.picture, review.run, sighting[0])
        else:
            lines = [sighting[0]] if review.run == pictures.run else []
        found = list(filter(None, (_find(review, sighting, anchor, at, sightings, pictures) for at in lines)))
        if review.says_something and not lines:
            of_others += 1
        elif review.says_something and not found:
            lost += 1
        for now, held in found:
            rival = latest.get(now)
            is_joined = rival is not None and rival.run == review.run and held is not review
            if not (rival and is_joined and rival.verdict == "accepted" != held.verdict):
                latest[now] = held
                if box := dict(review.boxes).get(sighting):
                    boxes[now] = box
    return latest, boxes, of_others, lost


def _find(
    review: Review,
    sighting: Sighting,
    anchor: Anchor | None,
    line: int,
    sightings: Sightings,
    pictures: LoggedPictures,
) -> tuple[Sighting, Review] | None:
    """The box of `line` that was reviewed, and the review with the score that it covers in this run."""
    if sighting[5] == MARK:
        return ((line, *sighting[1:]), review) if pictures.read({line})[line] else None
    if review.run == pictures.run and line == sighting[0] and sighting in sightings.in_line(line):
        return sighting, review
    rows = sightings.rows_in(line)
    if not anchor or not len(rows):
        return None
    then = np.array([sighting[1:], *anchor.beside])
    shared = iou(then, rows)
    likeness = shared + _SAME_CLASS * (then[:, 4:] == rows[:, 5])
    is_own = (shared[0] >= _SAME_BOX_IOU) & (likeness.argmax(axis=0) == 0)
    if not is_own.any():
        return None
    row = rows[np.argmax(likeness[0] * is_own)].tolist()
    covered = max(review.score, row[4]) + CLEARLY_BETTER
    return sighting_of(line, row), review.model_copy(update={"score": covered})


def _joined(reviews: list[Review]) -> Review:
    """Those of one object, which may have been several when they were given."""
    accepted = [each for each in reviews if each.verdict == "accepted"]
    judged = accepted[-1:] or [each for each in reviews if each.verdict] or reviews
    place = next((each.place for each in reversed(reviews) if each.place), None)
    return judged[0].model_copy(update={"note": joined_notes(each.note for each in reviews), "place": place})


def _marked(count: Count, pictures: LoggedPictures, view: Sighting, object_id: int) -> TrackedObject:
    record, box = pictures.record(view[0]), view[1:5]
    assert record
    lat, lon, radius_m = place_of(count, view[0], box) or (None,) * 3
    found = TrackedObject(object_id, MARK_CLASS, record.t, record.t, 1, 1.0, record.frame, record.index, box)
    taken = time_text(record.utc or record.taken)
    return replace(found, lat=lat, lon=lon, radius_m=radius_m, taken=taken, marked=True)


def _redrawn(count: Count, each: TrackedObject, view: Sighting, boxes: dict[Sighting, Box]) -> TrackedObject:
    """It moves as far as the box of its best view did."""
    if not (box := boxes.get(view)):
        return each
    before, after = place_of(count, view[0], view[1:5]), place_of(count, view[0], box)
    if before and after and each.lat is not None and each.lon is not None and not each.path:
        lat, lon = each.lat + after[0] - before[0], wrapped(each.lon + after[1] - before[1])
        each = replace(each, lat=round(lat, 8), lon=round(lon, 8))
    return replace(each, box=box, length_m=None, width_m=None)


def _judged(each: TrackedObject, review: Review) -> TrackedObject:
    """A rejection does not cover a better view that was found since."""
    each = replace(each, note=review.note)
    if review.place and each.radius_m is not None:
        each = replace(each, lat=review.place[0], lon=review.place[1], path=(), pinned=True)
    if not review.verdict or (review.verdict == "rejected" and each.score > review.score):
        return each
    name = review.class_name or each.class_name
    is_confirmed = each.confirmed or review.verdict == "accepted"
    return replace(each, review=review.verdict, class_name=name, confirmed=is_confirmed)
