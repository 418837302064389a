"""What a live page should know of the time before it was opened: the path, the objects and the finds."""

import math
from collections import deque
from dataclasses import dataclass, replace
from itertools import count, takewhile
from typing import Any, TypeVar

import numpy as np

from skytile_edge.boxes import Floats, Image, at_edge
from skytile_edge.detections import Detections
from skytile_edge.frame import Frame
from skytile_edge.pose import Pose
from skytile_edge.sinks.finds import around
from skytile_edge.sinks.sink import Finished
from skytile_edge.sizes import fitted
from skytile_edge.tracking.tracker import Tracker
from skytile_ground.alerts.finds import MAX_OBJECTS, Finds, Seen, is_photo
from skytile_viewer.payloads import data_url, jpeg

T = TypeVar("T")
MAX_PATH, CROPS_AN_ANSWER = 2000, 200
_CROP_PX, _STEP_DEG, _MAX_RAW_BYTES = 128, 1e-5, 16 << 20


@dataclass(eq=False)
class _Crop:
    content: Image | str
    is_cut: bool
    """It was taken at the frame's edge, and is taken again when its object has come in."""

    def url(self) -> str:
        if not isinstance(self.content, str):
            self.content = data_url("jpeg", jpeg(self.content, 90))
        return self.content


class Progress:
    """Each part is bounded, and is numbered as it changes, so that a page asks only for what is new."""

    def __init__(self) -> None:
        self._finds, self._numbers, self._photo_ids = Finds(), count(1), count(1)
        self._tracker: Tracker | None = None
        self._objects: dict[int, tuple[int, dict[str, Any]]] = {}
        self._crops: dict[int, tuple[int, _Crop]] = {}
        self._raw_crops: deque[tuple[_Crop, int]] = deque()
        self._raw_bytes = 0
        self._path: list[tuple[int, float, float]] = []
        self._step_deg = _STEP_DEG

    def add(self, finished: Finished) -> None:
        frame, found = finished.frame, finished.found
        self._follow(frame.pose)
        if not isinstance(found, Detections):
            return
        seen = Seen.of(finished._replace(found=self._tracked(frame, found)))
        assert seen
        for find in self._finds.update(seen):
            if find.ground:
                self._put(_facts(find.id, find.class_name, find.score, find.ground))
        self._note(frame, seen.found if seen.found.carried is None else seen.found[~seen.found.carried])

    def ids_of(self, track_ids: list[int]) -> list[int | None]:
        return list(map(self._finds.id_of, track_ids))

    def since(self, number: int, cropped: int) -> dict[str, Any]:
        """A page that opens late gets the crops in parts, so it has a second number for those."""
        crops, now = _newer(self._crops, cropped)[:CROPS_AN_ANSWER], next(self._numbers)
        return {
            "objects": [facts for _, _, facts in _newer(self._objects, number)],
            "finds": [{"id": object_id, "crop": crop.url()} for object_id, _, crop in crops],
            "path": [point[1:] for point in self._path if point[0] > number],
            "since": now,
            "cropped": crops[-1][1] if crops else now,
        }

    def _tracked(self, frame: Frame, found: Detections) -> Detections:
        """Watching a run must not change its log, so one that does not track is tracked here."""
        if found.track_id is not None:
            return found
        if is_photo(frame):
            return replace(found, track_id=np.fromiter(self._photo_ids, int, len(found)))
        assert frame.size
        self._tracker = self._tracker or Tracker(len(found.class_names))
        ids = self._tracker.follow(found.rows, frame.tracking_t, frame.size)
        return replace(found, track_id=ids)[ids >= 0]

    def _note(self, frame: Frame, found: Detections) -> None:
        """Each object that the frame shows has a card and a crop, with a position or without."""
        track_ids, is_cut = np.asarray(found.track_id).tolist(), at_edge(found.xyxy, np.array(frame.size))
        for row, (track_id, object_id) in enumerate(zip(track_ids, self.ids_of(track_ids), strict=True)):
            if object_id is None:
                continue
            if object_id != track_id and self._crops.pop(track_id, None):
                self._put({"id": track_id, "joined": object_id})
            if object_id not in self._objects:
                self._put(_facts(object_id, found.labels[row], float(found.score[row]), None))
            if object_id not in self._crops or (self._crops[object_id][1].is_cut and not is_cut[row]):
                self._crop(frame, found.xyxy[row], object_id, bool(is_cut[row]))

    def _put(self, facts: dict[str, Any]) -> None:
        self._objects.pop(facts["id"], None)
        self._objects[facts["id"]] = next(self._numbers), facts
        if len(self._objects) > MAX_OBJECTS:
            oldest = next(iter(self._objects))
            del self._objects[oldest]
            self._crops.pop(oldest, None)

    def _follow(self, pose: Pose | None) -> None:
        if not pose or not (place := pose.place):
            return
        if not self._path or math.dist(self._path[-1][1:], place) >= self._step_deg:
            self._path.append((next(self._numbers), round(place[0], 6), round(place[1], 6)))
        if len(self._path) > MAX_PATH:
            self._path, self._step_deg = self._path[::2], self._step_deg * 2

    def _crop(self, frame: Frame, xyxy: Floats, object_id: int, is_cut: bool) -> None:
        """It is encoded when a page asks for it, or when too many wait."""
        assert frame.picture
        if window := around(xyxy, frame.picture.size):
            size = fitted((window[2] - window[0], window[3] - window[1]), _CROP_PX)
            image = frame.picture.excerpt(window, size)
            self._crops.pop(object_id, None)
            crop = _Crop(image, is_cut)
            self._crops[object_id] = next(self._numbers), crop
            self._raw_crops.append((crop, image.nbytes))
            self._raw_bytes += image.nbytes
        while self._raw_bytes > _MAX_RAW_BYTES:
            oldest, freed = self._raw_crops.popleft()
            oldest.url()
            self._raw_bytes -= freed


def _newer(numbered: dict[int, tuple[int, T]], number: int) -> list[tuple[int, int, T]]:
    """The id, the number and the value of each that changed after `number`, the oldest first."""
    newest_first = ((object_id, *entry) for object_id, entry in reversed(numbered.items()))
    return list(takewhile(lambda each: each[1] > number, newest_first))[::-1]


def _facts(object_id: int, name: str, score: float, ground: Any) -> dict[str, Any]:
    place = {} if ground is None else dict(zip(("lat", "lon", "radius_m"), map(float, ground), strict=True))
    return {"id": object_id, "class": name, "score": round(score, 5)} | place
