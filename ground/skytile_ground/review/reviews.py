"""`reviews.jsonl`: what people said of each object, added as a line beside the run log, which never changes.

Ids change when a run is counted again, and lines when it is run again. So a review names its object by
boxes, each with its picture.
"""

from contextlib import closing
from datetime import datetime, timezone
from itertools import chain, repeat
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from skytile_edge.boxes import Floats, iou
from skytile_edge.errors import InputError
from skytile_edge.formats.files import append_lines
from skytile_edge.formats.log_index import LogIndex
from skytile_edge.formats.runlog import RunLog
from skytile_edge.sizes import MAX_FRAME_PX
from skytile_ground.objects.sightings import Sighting, sighting_of
from skytile_ground.review.pictures import LoggedPictures, Picture

REVIEWS, FORMAT, MAX_BYTES, MAX_NOTE = "reviews.jsonl", 2, 256 << 20, 1000
MARK, MARK_CLASS = -1, "person"
"""The class id of a box that somebody drew, and its name until it is given another."""

_MAX_BESIDE = 8
Verdict = Literal["accepted", "rejected"]
ClassName = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=100, pattern=r"^[^\x00-\x1f\x7f]*$"),
]


Note = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=MAX_NOTE, pattern=r"^[^\x00-\x1f\x7f]*$")
]
Place = tuple[Annotated[float, Field(ge=-90, le=90)], Annotated[float, Field(ge=-180, le=180)]]
_Pixel = Annotated[float, Field(ge=0, le=MAX_FRAME_PX)]
Box = tuple[_Pixel, _Pixel, _Pixel, _Pixel]


class Change(BaseModel):
    """What a reviewer says of an object. Whatever is not set stays as it was."""

    model_config = ConfigDict(populate_by_name=True)

    verdict: Verdict | None = None
    """None, if it is set, takes back the verdict and the class."""
    class_name: ClassName | None = Field(None, alias="class")
    note: Note | None = None
    place: Place | None = None
    box: Box | None = None
    """In place of the sighting that names the object."""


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
    note: Note | None = None
    place: Place | None = None
    """Its latitude and longitude, where its pin was moved."""
    boxes: list[tuple[Sighting, Box]] = []
    """Those of its sightings that were drawn again."""

    @property
    def says_something(self) -> bool:
        return bool(self.verdict or self.note or self.place or self.boxes)


def anchor_reviews(folder: Path) -> None:
    """Before a log is replaced: give each of its reviews in format 1 the picture that it is of."""
    last = standing(read_lines(folder / REVIEWS)[0])
    with closing(LogIndex(RunLog(folder))) as index:
        pictures = LoggedPictures(folder, index)
        for review, sighting, anchor in last:
            line = sighting[0]
            if not anchor and review.run == pictures.run and (record := index.record(line)):
                anchors = [Anchor.of(sighting, pictures.read({line})[line], record.boxes)]
                changes = {"format": FORMAT, "sightings": [sighting], "anchors": anchors}
                append_reviews(folder, review.model_copy(update=changes))


def append_reviews(folder: Path, *reviews: Review) -> None:
    append_lines(folder / REVIEWS, (review.model_dump_json(by_alias=True) for review in reviews))


def read_lines(path: Path) -> tuple[list[Review], list[int]]:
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


def standing(reviews: list[Review]) -> list[tuple[Review, Sighting, Anchor | None]]:
    """The last of each run's each sighting that was not undone, in the order in which they were given."""
    undone = {review.undoes for review in reviews if review.undoes}
    last: dict[tuple[str, Sighting], tuple[Review, Sighting, Anchor | None]] = {}
    for review in (each for each in reviews if each.id not in undone):
        for sighting, anchor in zip(review.sightings, chain(review.anchors, repeat(None)), strict=False):
            last.pop((review.run, sighting), None)
            last[review.run, sighting] = review, sighting, anchor
    return list(last.values())
