"""`reviews.jsonl`: each verdict on an object, added as a line beside the run log, which never changes.

Ids change when a run is counted again, so a review names its object by sightings: a line, and a box in it.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from skytile_edge.errors import InputError
from skytile_edge.formats.log_index import fingerprint
from skytile_ground.objects.sightings import Sighting, Sightings
from skytile_ground.objects.summary import TrackedObject
from skytile_scoring.phrases import counted, some

REVIEWS, FORMAT, MAX_BYTES = "reviews.jsonl", 1, 256 << 20
Verdict = Literal["accepted", "rejected"]
ClassName = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=100, pattern=r"^[^\x00-\x1f\x7f]*$"),
]


class Review(BaseModel):
    """The whole of what is now held of one object."""

    model_config = ConfigDict(populate_by_name=True)

    format: int = FORMAT
    run: str
    """The log's fingerprint."""
    utc: str = Field(default_factory=lambda: datetime.now(timezone.utc).isoformat(timespec="seconds"))
    verdict: Verdict | None
    class_name: ClassName | None = Field(None, alias="class")
    score: float
    """The object's best, when it was reviewed."""
    sightings: list[Sighting]


@dataclass(frozen=True)
class Reviewed:
    """A run's reviews, by the ids of one count."""

    reviews: dict[int, Review]
    named_by: dict[int, list[Sighting]]
    warnings: list[str]

    def __call__(self, objects: Iterable[TrackedObject]) -> Iterator[TrackedObject]:
        """With their verdicts and their new classes. A rejection does not cover a better view found since."""
        for each in objects:
            review = self.reviews.get(each.id)
            if not review or (review.verdict == "rejected" and each.score > review.score):
                yield each
            else:
                yield replace(each, review=review.verdict, class_name=review.class_name or each.class_name)


def read_reviews(folder: Path, sightings: Sightings) -> Reviewed:
    """A sighting's last review counts. Where a count has joined two objects, an acceptance wins."""
    path, run, latest, damaged, of_others = folder / REVIEWS, fingerprint(folder), {}, [], 0
    for number, line in enumerate(_lines(path), start=1):
        try:
            review = Review.model_validate_json(line) if line.strip() else None
        except ValidationError:
            damaged.append(number)
            continue
        if review and review.format > FORMAT:
            raise InputError(
                f"{path} has format {review.format}, which is a later release's. Upgrade skytile."
            )
        if review and review.run == run:
            latest.update(dict.fromkeys(review.sightings, review))
        else:
            of_others += bool(review)
    reviews, named_by, lost = dict[int, Review](), defaultdict(list), 0
    for (sighting, review), object_id in zip(latest.items(), sightings.ids_of(list(latest)), strict=True):
        lost += object_id is None and review.verdict is not None
        if object_id is not None:
            named_by[object_id].append(sighting)
            if review.verdict and (object_id not in reviews or review.verdict == "accepted"):
                reviews[object_id] = review
    warnings = [
        f"Passed over {counted(len(damaged), 'damaged line')} of {path} (line {some(damaged)}).",
        f"Passed over {counted(of_others, 'review')} in {path} of another run that had this folder.",
        f"Passed over {counted(lost, 'review')} in {path} of a box that is no object's in this count.",
    ]
    counts: Sequence[object] = damaged, of_others, lost
    return Reviewed(reviews, dict(named_by), [text for text, n in zip(warnings, counts, strict=True) if n])


def append_review(folder: Path, review: Review) -> None:
    """In one write, so that two servers cannot mix their lines; and it is on the disk on return."""
    with (folder / REVIEWS).open("a+b", buffering=0) as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 1))
        line = (
            b"\n" * (file.read(1) not in (b"", b"\n"))
            + review.model_dump_json(by_alias=True).encode()
            + b"\n"
        )
        while line:
            line = line[file.write(line) :]
        os.fsync(file.fileno())


def _lines(path: Path) -> list[str]:
    with suppress(FileNotFoundError):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES >> 20} MiB, the limit for reviews.")
        return path.read_text("utf-8-sig", "replace").split("\n")
    return []
