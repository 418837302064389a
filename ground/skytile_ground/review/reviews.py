"""`reviews.jsonl`: each verdict on an object, added as a line beside the run log, which never changes.

Ids change when a run is counted again, and lines when it is run again. So a review names its object by
boxes, each with its picture.
"""

import os
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from functools import cache
from itertools import chain, repeat
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from skytile_edge.boxes import Floats, iou
from skytile_edge.errors import InputError
from skytile_edge.formats.log_index import LogIndex
from skytile_edge.formats.runlog import RunLog
from skytile_edge.phrases import counted, some
from skytile_ground.objects.count import Count
from skytile_ground.objects.sightings import Sighting, Sightings, sighting_of
from skytile_ground.objects.summary import TrackedObject
from skytile_ground.review.pictures import LoggedPictures, Picture

REVIEWS, FORMAT, MAX_BYTES = "reviews.jsonl", 2, 256 << 20
_SAME_BOX_IOU, _SAME_CLASS = 0.3, 0.01  # the class only tells apart two boxes in one place
_CLEARLY_BETTER = 0.25  # another run scores the same view a little differently
_MAX_BESIDE = 8
Verdict = Literal["accepted", "rejected"]
ClassName = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=100, pattern=r"^[^\x00-\x1f\x7f]*$"),
]


class Anchor(BaseModel):
    """What finds a sighting again in another run."""

    picture: Picture
    beside: list[tuple[float, float, float, float, int]] = []
    """The corners and class ids of the boxes that overlapped it. Its review must never pass to them."""

    @classmethod
    def of(cls, sighting: Sighting, picture: Picture | None, rows: Floats) -> "Anchor | None":
        """`rows` are the picture's boxes."""
        shared = iou(np.array([sighting[1:]]), rows)[0]
        near = (sighting_of(sighting[0], rows[at].tolist()) for at in np.argsort(-shared) if shared[at] > 0)
        beside = [each[1:] for each in near if each != sighting][:_MAX_BESIDE]
        return cls(picture=picture, beside=beside) if picture else None


class Review(BaseModel):
    """The whole of what is now held of one object; or, with `undoes`, that a review was never given."""

    model_config = ConfigDict(populate_by_name=True)

    format: int = FORMAT
    id: str | None = None
    undoes: str | None = None
    run: str
    """The log's fingerprint."""
    utc: str = Field(default_factory=lambda: datetime.now(timezone.utc).isoformat(timespec="seconds"))
    verdict: Verdict | None
    class_name: ClassName | None = Field(None, alias="class")
    score: float
    """The object's best, when it was reviewed."""
    sightings: list[Sighting]
    anchors: list[Anchor | None] = []
    """One for each sighting. Format 1 has none."""


@dataclass(frozen=True)
class Reviews:
    """A run's reviews, by the ids of one count."""

    count: Count
    """With their verdicts and classes, and their warnings before its own."""
    by_id: dict[int, Review]
    named_by: dict[int, list[Sighting]]
    given: set[str]
    """The `id` of every line."""


def read_reviews(folder: Path, count: Count, pictures: LoggedPictures) -> Reviews:
    """A box's last review counts. Where a count or a run has joined two objects, an acceptance wins."""
    path, sightings = folder / REVIEWS, count.sightings
    written, damaged = _read(path)
    latest: dict[Sighting, Review] = {}
    of_others = lost = 0
    standing = _standing(written)
    pictures.read({sighting[0] for review, sighting, _ in standing if review.run == pictures.run})
    for review, sighting, anchor in standing:
        if anchor:
            lines = pictures.lines_of(anchor.picture, review.run, sighting[0])
        else:
            lines = [sighting[0]] if review.run == pictures.run else []
        found = list(filter(None, (_find(review, sighting, anchor, at, sightings, pictures) for at in lines)))
        if review.verdict and not lines:
            of_others += 1
        elif review.verdict and not found:
            lost += 1
        for now, held in found:
            rival = latest.get(now)
            is_joined = rival is not None and rival.run == review.run and held is not review
            if not (rival and is_joined and rival.verdict == "accepted" != held.verdict):
                latest[now] = held
    reviews, named_by = dict[int, Review](), defaultdict(list)
    in_line = cache(sightings.in_line)
    for sighting, review in latest.items():
        object_id = in_line(sighting[0])[sighting]
        named_by[object_id].append(sighting)
        if review.verdict and (object_id not in reviews or review.verdict == "accepted"):
            reviews[object_id] = review
    passed_over = [
        (len(damaged), "damaged line", f"of {path} (line {some(damaged)})"),
        (of_others, "review", f"in {path} of a picture that is not in this run, or has no box in it"),
        (lost, "review", f"in {path} of a box that is no object's in this count"),
    ]
    warnings = [f"Passed over {counted(number, what)} {why}." for number, what, why in passed_over if number]
    objects = [_judged(each, reviews.get(each.id)) for each in count.objects]
    reviewed = replace(count, objects=objects, warnings=warnings + count.warnings)
    return Reviews(reviewed, reviews, dict(named_by), {review.id for review in written if review.id})


def _judged(each: TrackedObject, review: Review | None) -> TrackedObject:
    """A rejection does not cover a better view that was found since."""
    if not review or (review.verdict == "rejected" and each.score > review.score):
        return each
    name = review.class_name or each.class_name
    is_confirmed = each.confirmed or review.verdict == "accepted"
    return replace(each, review=review.verdict, class_name=name, confirmed=is_confirmed)


def anchor_reviews(folder: Path) -> None:
    """Before a log is replaced: give each of its reviews in format 1 the picture that it is of."""
    standing = _standing(_read(folder / REVIEWS)[0])
    with closing(LogIndex(RunLog(folder))) as index:
        pictures = LoggedPictures(folder, index)
        for review, sighting, anchor in standing:
            line = sighting[0]
            if not anchor and review.run == pictures.run and (record := index.record(line)):
                anchors = [Anchor.of(sighting, pictures.read({line})[line], record.boxes)]
                changes = {"format": FORMAT, "sightings": [sighting], "anchors": anchors}
                append_review(folder, review.model_copy(update=changes))


def append_review(folder: Path, review: Review) -> None:
    """In one write, so that two servers cannot mix their lines; and it is on the disk on return."""
    with (folder / REVIEWS).open("a+b", buffering=0) as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 1))
        line = review.model_dump_json(by_alias=True).encode() + b"\n"
        if file.read(1) not in (b"", b"\n"):  # the last line was torn
            line = b"\n" + line
        while line:
            line = line[file.write(line) :]
        os.fsync(file.fileno())


def _read(path: Path) -> tuple[list[Review], list[int]]:
    """And the numbers of the damaged lines."""
    if not path.exists():
        return [], []
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES >> 20} MiB, the limit for reviews.")
    reviews, damaged = [], []
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").split("\n"), start=1):
        try:
            if line.strip():
                reviews.append(Review.model_validate_json(line))
        except ValidationError:
            damaged.append(number)
    if (newest := max((review.format for review in reviews), default=0)) > FORMAT:
        raise InputError(f"{path} has format {newest}, which is a later release's. Upgrade skytile.")
    return reviews, damaged


def _standing(reviews: list[Review]) -> list[tuple[Review, Sighting, Anchor | None]]:
    """The last of each run's each sighting that was not undone, in the order in which they were given."""
    undone = {review.undoes for review in reviews if review.undoes}
    last: dict[tuple[str, Sighting], tuple[Review, Sighting, Anchor | None]] = {}
    for review in (each for each in reviews if each.id not in undone):
        for sighting, anchor in zip(review.sightings, chain(review.anchors, repeat(None)), strict=False):
            last.pop((review.run, sighting), None)
            last[review.run, sighting] = review, sighting, anchor
    return list(last.values())


def _find(
    review: Review,
    sighting: Sighting,
    anchor: Anchor | None,
    line: int,
    sightings: Sightings,
    pictures: LoggedPictures,
) -> tuple[Sighting, Review] | None:
    """The box of `line` that was reviewed, and the review with the score that it covers in this run."""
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
    covered = max(review.score, row[4]) + _CLEARLY_BETTER
    return sighting_of(line, row), review.model_copy(update={"score": covered})
