"""Keeps a few crops of each find of a live run, whose frames cannot be read again."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from skytile_edge.boxes import Image
from skytile_edge.detections import Detections
from skytile_edge.formats.excerpts import Excerpt, part_of, size_of
from skytile_edge.formats.output import Output
from skytile_edge.sinks.pictures import PictureSink
from skytile_edge.sinks.room import CROPS_BYTES
from skytile_edge.sinks.sink import Finished

FINDS = "finds"
_AROUND, _MIN_PX = 0.5, 24  # ground on each side: a share of the box, and pixels
_BETTER, _FORGOTTEN_S = 1.2, 15.0


class _Track(NamedTuple):
    sightings: int
    kept_score: float
    t: float


def crop_key(line: int, xyxy: Sequence[float]) -> str:
    """Names a box of the log, by its line from 0 and its corners."""
    return "_".join(str(round(each)) for each in (line, *xyxy[:4]))


def around(xyxy: ArrayLike, size: Sequence[int]) -> list[int] | None:
    """The corners of a box's crop. None for one that lies outside the frame."""
    box = np.array(xyxy)
    margin = max(_MIN_PX, _AROUND * (box[2:] - box[:2]).max())
    window = (box + margin * np.array([-1, -1, 1, 1])).round().clip(0, [*size, *size]).astype(int)
    return window.tolist() if (window[:2] < window[2:]).all() else None


def crop_jpeg(picture: Excerpt | Image, xyxy: ArrayLike) -> bytes | None:
    window = around(xyxy, size_of(picture))
    return cv2.imencode(".jpg", part_of(picture, window))[1].tobytes() if window else None


class FindCrops(PictureSink):
    """A track is cut out at its 1st, 2nd, 4th, 8th... sighting, and whenever it scores clearly better."""

    activity, stop_alarm, reserve_bytes = "Keeping crops", "crops stopped", CROPS_BYTES

    def __init__(self, output: Output, conf: float, classes: int) -> None:
        from skytile_edge.tracking.tracker import Tracker  # it loads scipy

        super().__init__(output, None)
        self._tracker, self._tracks, self._line = Tracker(classes, conf), dict[int, _Track](), -1
        self._due = deque[tuple[int, dict[str, list[float]]]]()

    def select(self, finished: Finished) -> Finished | None:
        frame, found = finished.frame, finished.found
        self._line += 1
        if not isinstance(found, Detections) or not frame.size or self.stopped:
            return None
        if found.carried is not None:
            found = found[~found.carried]
        rows, ids = found.rows, found.track_id
        if ids is None:  # then they are those that a count will give it
            ids = self._tracker.follow(rows, frame.tracking_t, frame.size)
        due = {}
        boxes, scores = rows[:, :4].round(2).tolist(), rows[:, 4].tolist()
        for track_id, box, score in zip(ids.tolist(), boxes, scores, strict=True):
            count, kept_score, _ = self._tracks.get(track_id, (0, 0.0, 0.0))
            if track_id >= 0 and (count & (count + 1) == 0 or score > _BETTER * kept_score):
                due[crop_key(self._line, box)], kept_score = box, max(score, kept_score)
            self._tracks[track_id] = _Track(count + 1, kept_score, frame.t)
        self._tracks = {key: each for key, each in self._tracks.items() if each.t > frame.t - _FORGOTTEN_S}
        if not due:
            return None
        self._due.append((frame.index, due))
        return finished

    def save(self, item: Finished, image: Image) -> None:
        while self._due[0][0] < item.frame.index:  # those frames were dropped
            self._due.popleft()
        for key, box in self._due.popleft()[1].items():
            if jpeg := crop_jpeg(image, box):
                self._output.append(f"{FINDS}/{key}.jpg", jpeg, sync=False)
