"""Frames that another model labels. Its faint boxes may be targets or not, so the loss leaves them out."""

import time
from collections.abc import Collection, Iterator

import cv2
import numpy as np

from skytile_edge.boxes import Image
from skytile_edge.detections import Detections
from skytile_edge.detectors.model import Model
from skytile_edge.errors import PROGRESS, InputError
from skytile_study.learning.flights import Flight, LabelledFrame
from skytile_study.learning.footage import Footage

_UNSURE_SHARE = 0.6
_APART_S, _FEWEST_FRAMES = 0.3, 8
_MOST_BYTES = 1 << 30


def taught_flights(
    footage: Footage, teacher: Model[Detections], seconds: float, ms: list[float]
) -> list[Flight]:
    """As many frames as there is time for, spread over the footage. Each one's time is added to `ms`.

    A video's are kept as JPEG, since to decode it again would take as long as the first time.
    """
    searching, conf = teacher.with_faint(_UNSURE_SHARE), teacher.settings.conf
    frames, jpegs, held = list[LabelledFrame](), dict[str, np.ndarray](), 0
    start, last_t = time.monotonic(), -np.inf
    for frame in footage.frames():
        reached = frame.index / footage.count
        spent = max((time.monotonic() - start) / seconds, held / _MOST_BYTES)
        is_behind = spent > reached and len(frames) > _FEWEST_FRAMES * reached
        if is_behind or (frame.is_timed and 0 <= frame.t - last_t < _APART_S):
            continue
        frame.decode()
        if not frame.picture or frame.damaged:
            continue
        PROGRESS.info(f"Teaching: frame {frame.index + 1} of {footage.count}.")
        frame.pose, last_t = footage.pose_of(frame), frame.t
        searching.expect(frame)
        found = searching(frame.picture)
        ms.append(found.ms.get("total", 0.0))
        sure = found[found.score > conf]
        frames.append(
            footage.unlabelled(frame)(
                xyxy=sure.xyxy, classes=sure.labels, ignored=found.xyxy[found.score <= conf]
            )
        )
        if not footage.is_stills:
            jpegs[frame.name] = cv2.imencode(".jpg", frame.picture.bgr(), [cv2.IMWRITE_JPEG_QUALITY, 95])[1]
            held += len(jpegs[frame.name])
    if not frames:
        raise InputError(f"No frame could be read from {footage.path}.")

    def pictures(names: Collection[str]) -> Iterator[tuple[str, Image]]:
        return ((name, np.asarray(cv2.imdecode(jpegs[name], cv2.IMREAD_COLOR), np.uint8)) for name in names)

    return footage.flights(frames, pictures if jpegs else None)
