"""A count with its reviews as they are on the disk now, whoever wrote them."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from skytile_edge.errors import InputError
from skytile_edge.formats.log_index import LogIndex, fingerprint
from skytile_ground.objects.count import Count
from skytile_ground.objects.sightings import Sighting
from skytile_ground.review.pictures import LoggedPictures
from skytile_ground.review.reviews import (
    REVIEWS,
    Anchor,
    Review,
    Reviews,
    Verdict,
    append_review,
    read_reviews,
)


class Reviewer:
    def __init__(self, folder: Path, count: Count, index: LogIndex | None = None) -> None:
        """`index` is the log's, if one is open already."""
        self.count, self._folder = count, folder
        self._pictures = LoggedPictures(folder, index)
        self._lock = threading.RLock()
        self._read = self.version, read_reviews(folder, count, self._pictures)

    @property
    def version(self) -> int:
        """The file only grows."""
        with suppress(FileNotFoundError):
            return (self._folder / REVIEWS).stat().st_size
        return 0

    @property
    def reviewed(self) -> Count:
        return self._reviews().count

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
        sightings = self.count.sightings
        object_id = sightings.id_of(view)
        if object_id is None or self._pictures.run != fingerprint(self._folder):
            raise InputError("The run has changed, and has no such object.")
        with self._lock:
            reviews = self._reviews()
            if not class_name and object_id in reviews.by_id:
                class_name = reviews.by_id[object_id].class_name
            named = list(dict.fromkeys([view, *reviews.named_by.get(object_id, ())]))
            pictures = self._pictures.read({each[0] for each in named})
            self._append(
                id=review_id,
                verdict=verdict,
                class_name=class_name if verdict else None,
                score=self.count.by_id[object_id].score,
                sightings=named,
                anchors=[Anchor.of(each, pictures[each[0]], sightings.rows_in(each[0])) for each in named],
            )

    def undo(self, review_id: str) -> None:
        """What held before that review holds again, unless somebody has given a later one."""
        self._append(id=f"not {review_id}", undoes=review_id, verdict=None, score=0, sightings=[])

    def _reviews(self) -> Reviews:
        with self._lock:
            if (version := self.version) != self._read[0]:
                self._read = version, read_reviews(self._folder, self.count, self._pictures)
            return self._read[1]

    def _append(self, **review: Any) -> None:
        with self._lock:
            if review["id"] not in self._reviews().given:
                append_review(self._folder, Review(run=self._pictures.run, **review))
