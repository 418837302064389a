"""What a live page should know of the time before it was opened: the path, the objects and the finds."""

import math
from collections import Counter, deque
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np

from skytile_edge.boxes import Image, at_edge
from skytile_edge.detections import Detections
from skytile_edge.frame import Frame
from skytile_edge.pose import Pose
from skytile_edge.sinks.sink import Finished
from skytile_ground.alerts.finds import CONFIRMED, Finds, Seen
from skytile_ground.outputs.crops import around
from skytile_ground.viewer.payloads import data_url, fitted, jpeg

MAX_CROPS, MAX_OBJECTS, MAX_PATH = 24, 5000, 2000
_CROP_PX, _STEP_DEG, _UNTRACKED_EVERY_S = 128, 1e-5, 1.0


@dataclass(eq=False)
class _Crop:
    facts: dict[str, Any]
    image: Image

    @cached_property
    def payload(self) -> dict[str, Any]:
        return self.facts | {"crop": data_url("jpeg", jpeg(self.image, 90))}


class Progress:
    """Each part is bounded, and is numbered as it changes, so that a page asks only for what is new."""

    def __init__(self) -> None:
        self._finds, self._numbers = Finds(), count(1)
        self._sightings: Counter[int] = Counter()
        self._cut: set[int] = set()
        """Tracks whose crop was taken at the frame's edge, and is taken again when they have come in."""
        self._crops: deque[tuple[int, _Crop]] = deque(maxlen=MAX_CROPS)
        self._objects: dict[int, tuple[int, dict[str, Any]]] = {}
        self._path: list[tuple[int, float, float]] = []
        self._step_deg, self._cropped_t = _STEP_DEG, -math.inf

    def add(self, finished: Finished) -> None:
        frame, found, _ = finished
        self._follow(frame.pose)
        if not isinstance(found, Detections):
            return
        if seen := Seen.of(finished):
            self._crop_new_tracks(frame, found)
            for find in self._finds.update(seen) if found.ground is not None else ():
                if find.ground:
                    self._put(_facts(find.id, find.class_name, find.score, find.ground))
        elif len(found) and (not frame.is_timed or frame.t - self._cropped_t >= _UNTRACKED_EVERY_S):
            self._cropped_t = frame.t
            self._crop(frame, found, int(found.score.argmax()), None)

    def since(self, number: int) -> dict[str, Any]:
        objects = []
        for at, facts in reversed(self._objects.values()):
            if at <= number:
                break
            objects.append(facts)
        return {
            "objects": objects,
            "finds": [crop.payload for at, crop in self._crops if at > number],
            "path": [point[1:] for point in self._path if point[0] > number],
            "since": next(self._numbers),
        }

    def _put(self, facts: dict[str, Any]) -> None:
        self._objects.pop(facts["id"], None)
        self._objects[facts["id"]] = next(self._numbers), facts
        if len(self._objects) > MAX_OBJECTS:
            del self._objects[next(iter(self._objects))]

    def _follow(self, pose: Pose | None) -> None:
        if not pose or pose.lat is None or pose.lon is None:
            return
        if not self._path or math.dist(self._path[-1][1:], (pose.lat, pose.lon)) >= self._step_deg:
            self._path.append((next(self._numbers), round(pose.lat, 6), round(pose.lon, 6)))
        if len(self._path) > MAX_PATH:
            self._path, self._step_deg = self._path[::2], self._step_deg * 2

    def _crop_new_tracks(self, frame: Frame, found: Detections) -> None:
        ids = np.asarray(found.track_id).tolist()
        rows = range(len(ids)) if found.carried is None else np.flatnonzero(~found.carried).tolist()
        self._sightings.update(ids[row] for row in rows)
        is_whole = ~at_edge(found.xyxy, np.array(frame.size))
        due = [
            row
            for row in rows
            if self._sightings[ids[row]] == CONFIRMED or (ids[row] in self._cut and is_whole[row])
        ]
        for row in reversed(due[:MAX_CROPS]):
            self._crop(frame, found, row, ids[row])
            (self._cut.discard if is_whole[row] else self._cut.add)(ids[row])
        if len(self._sightings) > MAX_OBJECTS + len(ids):
            self._sightings = Counter({each: self._sightings[each] for each in ids})
            self._cut.intersection_update(ids)

    def _crop(self, frame: Frame, found: Detections, row: int, track_id: int | None) -> None:
        assert frame.picture
        if window := around(found.xyxy[row], frame.picture.size):
            ground = None if found.ground is None or np.isnan(found.ground[row, 0]) else found.ground[row]
            facts = _facts(track_id, found.labels[row], float(found.score[row]), ground)
            size = fitted((window[2] - window[0], window[3] - window[1]), _CROP_PX)
            self._crops.append((next(self._numbers), _Crop(facts, frame.picture.excerpt(window, size))))


def _facts(object_id: int | None, name: str, score: float, ground: Any) -> dict[str, Any]:
    place = {} if ground is None else dict(zip(("lat", "lon", "radius_m"), map(float, ground), strict=True))
    return {"id": object_id, "class": name, "score": round(score, 5)} | place
