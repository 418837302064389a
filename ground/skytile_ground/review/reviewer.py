"""A count with its reviews as they are on the disk now, whoever wrote them."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from skytile_edge.errors import InputError
from skytile_edge.formats.log_index import LogIndex, fingerprint
from skytile_edge.sizes import Size
from skytile_ground.objects.count import Count
from skytile_ground.objects.sightings import Sighting
from skytile_ground.review.applying import Reviews, place_of, read_reviews
from skytile_ground.review.pictures import LoggedPictures
from skytile_ground.review.reviews import MARK, MAX_NOTE, REVIEWS, Anchor, Box, Change, Review, append_reviews
from skytile_ground.series import way_m

_PERSON_M, _SMALLEST_PX, _STEP_PX = 1.0, 6.0, 20.0
_PERSONS_ACROSS = 80  # a frame, where nothing tells its scale


class Reviewer:
    def __init__(self, folder: Path, count: Count, index: LogIndex | None = None) -> None:
        """`index` is the log's, if one is open already."""
        self.count, self._folder = count, folder
        self.pictures = LoggedPictures(folder, index)
        self._lock = threading.RLock()
        self._read = self.version, read_reviews(folder, count, self.pictures)

    @property
    def version(self) -> int:
        """The file only grows."""
        with suppress(FileNotFoundError):
            return (self._folder / REVIEWS).stat().st_size
        return 0

    @property
    def reviewed(self) -> Count:
        return self._reviews().count

    def id_of(self, view: Sighting) -> int | None:
        """Of the object that has this sighting, as the log has it or as it was marked."""
        return self._reviews().marks.get(view) if view[5] == MARK else self.count.sightings.id_of(view)

    def boxes_in(self, line: int) -> tuple[list[Sighting], dict[Sighting, Box]]:
        """The marks in this frame, and the sightings that were drawn again."""
        reviews = self._reviews()
        redrawn = {view: box for view, box in reviews.boxes.items() if view[0] == line}
        return [view for view in reviews.marks if view[0] == line], redrawn

    def drawn(self, object_id: int) -> list[Box]:
        """Those of its boxes that somebody drew."""
        reviews = self._reviews()
        named = reviews.named_by.get(object_id, ())
        return [
            reviews.boxes.get(each, each[1:5]) for each in named if each in reviews.boxes or each[5] == MARK
        ]

    def change(self, views: Sequence[Sighting], change: Change, review_id: str | None = None) -> None:
        """Of each object that has one of these sightings.

        A review that has a `review_id` can be undone, and is written once however often it is sent.
        """
        with self._lock:
            self._append(review_id, *(self._changed(view, change) for view in views))

    def mark(self, line: int, box: Box, class_name: str | None, review_id: str | None = None) -> Sighting:
        """A target that the detector missed. A box with no size is a tap, and gets a person's."""
        record = self.pictures.record(line)
        if not record or not record.size:
            raise InputError("That frame has no picture to mark.")
        if box[:2] == box[2:]:
            half = max(_PERSON_M * self._px_a_m(line, box, record.size), _SMALLEST_PX) / 2
            box = box[0] - half, box[1] - half, box[2] + half, box[3] + half
        view: Sighting = (line, *_within(box, record.size), MARK)
        said = {"verdict": "accepted", "class_name": class_name, "score": 1.0}
        self._append(review_id, said | self._named([view]))
        return view

    def undo(self, review_id: str) -> None:
        """What held before that review holds again, unless somebody has given a later one."""
        self._append(f"not {review_id}", {"undoes": review_id, "verdict": None, "score": 0, "sightings": []})

    def has(self, review_id: str) -> bool:
        return review_id in self._reviews().given

    def _changed(self, view: Sighting, change: Change) -> dict[str, Any]:
        reviews, object_id = self._reviews(), self.id_of(view)
        if object_id is None:
            raise InputError("The run has changed, and has no such object.")
        each, held = reviews.count.by_id[object_id], reviews.by_id.get(object_id)
        said: dict[str, Any] = {"verdict": each.review, "class_name": None}
        if held:
            said |= {"class_name": held.class_name, "note": held.note, "place": held.place}
        said |= change.model_dump(include={"verdict", "note", "place"}, exclude_unset=True)
        said["class_name"] = (change.class_name or said["class_name"]) if said["verdict"] else None
        said["note"] = (said.get("note") or "")[:MAX_NOTE] or None

        named = list(dict.fromkeys([view, *reviews.named_by.get(object_id, ())]))
        boxes = {own: reviews.boxes[own] for own in named if own in reviews.boxes}
        if change.box and (record := self.pictures.record(view[0])) and record.size:
            boxes[view] = _within(change.box, record.size)
        return said | {"score": each.score, "boxes": list(boxes.items())} | self._named(named)

    def _named(self, views: list[Sighting]) -> dict[str, Any]:
        pictures, sightings = self.pictures.read({each[0] for each in views}), self.count.sightings
        anchors = [Anchor.of(each, pictures[each[0]], sightings.rows_in(each[0])) for each in views]
        return {"sightings": views, "anchors": anchors}

    def _px_a_m(self, line: int, point: Box, size: Size) -> float:
        x, y = point[:2]
        here, beside = (place_of(self.count, line, (x + by, y) * 2) for by in (0, _STEP_PX))
        apart_m = abs(way_m(here[:2], beside[:2])) if here and beside else 0
        return _STEP_PX / apart_m if apart_m else max(size) / _PERSONS_ACROSS

    def _reviews(self) -> Reviews:
        with self._lock:
            if (version := self.version) != self._read[0]:
                self._read = version, read_reviews(self._folder, self.count, self.pictures)
            return self._read[1]

    def _append(self, review_id: str | None, *said: dict[str, Any]) -> None:
        with self._lock:
            if self.pictures.run != fingerprint(self._folder):
                raise InputError("The run has changed, and has no such object.")
            if review_id not in self._reviews().given:
                append_reviews(
                    self._folder, *(Review(run=self.pictures.run, id=review_id, **each) for each in said)
                )


def _within(box: Box, size: Size) -> Box:
    x1, y1, x2, y2 = np.clip(box, 0, size * 2).round(2).tolist()
    if x2 - x1 < 1 or y2 - y1 < 1:
        raise InputError("That box holds none of the picture.")
    return x1, y1, x2, y2
