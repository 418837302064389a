"""A count with its reviews as they are on the disk now, whoever wrote them."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from skytile_edge.errors import InputError
from skytile_edge.formats.log_index import LogIndex, fingerprint
from skytile_ground.objects.census import Census
from skytile_ground.objects.sightings import Sighting
from skytile_ground.review.pictures import LoggedPictures
from skytile_ground.review.reviews import (
    REVIEWS,
    Anchor,
    Review,
    Reviewed,
    Verdict,
    append_review,
    read_reviews,
)


class Reviewer:
    def __init__(self, folder: Path, census: Census, index: LogIndex | None = None) -> None:
        """`index` is the log's, if one is open already."""
        self.census, self._folder, self._pictures = census, folder, LoggedPictures(folder, index)
        self._lock = threading.RLock()
        self._read = self.version, read_reviews(folder, census.sightings, self._pictures)

    @property
    def version(self) -> int:
        """The file only grows."""
        with suppress(FileNotFoundError):
            return (self._folder / REVIEWS).stat().st_size
        return 0

    @property
    def reviewed(self) -> Reviewed:
        with self._lock:
            if (version := self.version) != self._read[0]:
                self._read = version, read_reviews(self._folder, self.census.sightings, self._pictures)
            return self._read[1]

    def judge(
        self,
        view: Sighting,
        verdict: Verdict | None,
        class_name: str | None = None,
        review_id: str | None = None,
    ) -> None:
        """Of the object that has this sighting. A new class stays until the verdict is taken back.

        A review that has a `review_id` can be undone, and is written once however often it is sent.
        """
        sightings = self.census.sightings
        (object_id,) = sightings.ids_of([view])
        if object_id is None or self._pictures.run != fingerprint(self._folder):
            raise InputError("The run has changed, and has no such object.")
        with self._lock:
            reviewed = self.reviewed
            earlier = reviewed.reviews.get(object_id)
            named = list(dict.fromkeys([view, *reviewed.named_by.get(object_id, ())]))
            pictures = self._pictures.read({each[0] for each in named})
            review = {
                "id": review_id,
                "verdict": verdict,
                "class": verdict and (class_name or (earlier and earlier.class_name)),
                "score": self.census.objects[self.census.positions[object_id]].score,
                "sightings": named,
                "anchors": [Anchor.of(each, pictures[each[0]], sightings.rows_in(each[0])) for each in named],
            }
            self._append(review)

    def undo(self, review_id: str) -> None:
        """What held before that review holds again, unless somebody has given a later one."""
        with self._lock:
            nothing: dict[str, Any] = {"verdict": None, "score": 0, "sightings": []}
            self._append({"id": f"not {review_id}", "undoes": review_id} | nothing)

    def _append(self, review: dict[str, Any]) -> None:
        if review["id"] not in self.reviewed.given:
            append_review(self._folder, Review.model_validate(review | {"run": self._pictures.run}))
