"""`run --track`: the pipeline's stage that gives each box its object's id."""

import time
from dataclasses import replace

from skytile_edge.detections import Detections
from skytile_edge.frame import Frame
from skytile_edge.tracking.motion import CameraMotion
from skytile_edge.tracking.tracker import Tracker


class TrackingStage:
    def __init__(self, classes: int, conf: float) -> None:
        """Boxes that score `conf` or less are kept only where they continue a track."""
        self._motion, self._tracker = CameraMotion(), Tracker(classes, conf)

    def __call__(self, frame: Frame, found: Detections) -> Detections:
        assert frame.picture
        start = time.perf_counter()
        self._tracker.predict(frame.tracking_t, frame.picture.size, self._motion.since_last(frame.picture))
        track_of = self._tracker.update(found.rows)
        tracks, took = self._tracker.tracks.take(track_of[track_of >= 0]), dict(found.ms)
        tracked = replace(
            found[track_of >= 0], class_id=tracks["votes"].argmax(axis=1), track_id=tracks["id"].copy()
        )
        took["track"] = (time.perf_counter() - start) * 1000
        took["total"] = took.pop("total", 0.0) + took["track"]
        return replace(tracked, ms=took)
