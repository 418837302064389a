"""A count with its reviews as they are on the disk now, whoever wrote them."""

import threading
from contextlib import suppress
from pathlib import Path

from skytile_edge.errors import InputError
from skytile_edge.formats.log_index import fingerprint
from skytile_ground.objects.census import Census
from skytile_ground.objects.sightings import Sighting
from skytile_ground.review.reviews import REVIEWS, Review, Reviewed, Verdict, append_review, read_reviews


class Reviewer:
    def __init__(self, folder: Path, census: Census) -> None:
        self.census, self._folder, self._run = census, folder, fingerprint(folder)
        self._lock = threading.RLock()
        self._read = self.version, read_reviews(folder, census.sightings)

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
                self._read = version, read_reviews(self._folder, self.census.sightings)
            return self._read[1]

    def judge(self, view: Sighting, verdict: Verdict | None, class_name: str | None = None) -> None:
        """Of the object that has this sighting. A new class stays until the verdict is taken back."""
        (object_id,) = self.census.sightings.ids_of([view])
        if object_id is None or self._run != fingerprint(self._folder):
            raise InputError("The run has changed, and has no such object. Reload the page.")
        with self._lock:
            reviewed = self.reviewed
            earlier = reviewed.reviews.get(object_id)
            review = {
                "run": self._run,
                "verdict": verdict,
                "class": verdict and (class_name or (earlier and earlier.class_name)),
                "score": self.census.objects[self.census.positions[object_id]].score,
                "sightings": list(dict.fromkeys([view, *reviewed.named_by.get(object_id, ())])),
            }
            append_review(self._folder, Review.model_validate(review))
