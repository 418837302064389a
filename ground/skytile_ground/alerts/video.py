"""`--video-out` in one run: gives the broadcast its boxes, under the numbers that the crew is told."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from skytile_edge.broadcast.broadcast import Broadcast, time_of
from skytile_edge.broadcast.following import Marks
from skytile_edge.detections import Detections
from skytile_edge.formats.runlog import RunInfo
from skytile_edge.frame import Frame
from skytile_edge.sinks.sink import BaseSink, Finished
from skytile_edge.sources.source import FrameSource
from skytile_ground.alerts.finds import Finds, Seen

_RATE_S = 3.0


class _Shown(NamedTuple):
    t: float
    found: Detections
    seen: Seen | None
    frame: Frame | None
    """A file's. A camera's has gone ahead of the detector."""


class VideoOut(BaseSink[_Shown]):
    name, policy = "video-out", "newest-wins"
    draws = tells_the_crew = True

    def __init__(self, video: Broadcast, source: FrameSource, feeds_it: bool, numbers: bool) -> None:
        """A broadcast that outlasts the run is fed its frames by whoever has the camera."""
        self._video, self._is_live, self._feeds_it = video, source.is_live, feeds_it
        self._finds, self._count, self._looked = Finds() if numbers else None, 0, deque[float](maxlen=1000)
        self._has_fix, self._expects_poses = False, source.has_pose
        self._began, self.backlog = time.monotonic(), 1000 if source.is_live else 8
        if feeds_it and source.fps:
            video.fps = source.fps

    def show_status(self, title: str, alarms: Callable[[], Sequence[str]]) -> None:
        def status() -> str:
            now = time.monotonic()
            rate = sum(each > now - _RATE_S for each in list(self._looked)) / min(
                _RATE_S, now - self._began + 1
            )
            parts = [title, f"{rate:.{int(rate < 1)}f} looks/s"]
            if self._expects_poses and self._finds:  # only objects on the map are counted
                parts.append(f"{self._count} found")
            if self._expects_poses and not self._has_fix:
                parts.append("NO POSITION")
            return "   ".join([*parts, *map(str.upper, alarms())])

        self._video.status = status

    def select_read(self, frame: Frame) -> None:
        if self._feeds_it and self._is_live:
            self._video.see(frame)

    def select(self, finished: Finished) -> _Shown | None:
        frame, found = finished.frame, finished.carried if finished.found is None else finished.found
        self._has_fix = bool(frame.pose and frame.pose.place)
        if finished.found is not None:
            self._looked.append(time.monotonic())
        if found is None:
            return None
        boxes = (
            found if isinstance(found, Detections) else Detections.from_rows(np.zeros((0, 6)), (), False, {})
        )
        return _Shown(time_of(frame), boxes, Seen.of(finished), None if self._is_live else frame)

    def consume(self, item: _Shown) -> None:
        found, labels = item.found, [""] * len(item.found)
        ids = np.zeros(0, int) if found.track_id is None else found.track_id
        if self._finds and item.seen:
            self._count += sum(each.is_new for each in self._finds.update(item.seen))
        if self._finds and len(ids):
            labels = ["" if each is None else str(each) for each in map(self._finds.id_of, ids.tolist())]
        carried = np.zeros(len(found), bool) if found.carried is None else found.carried
        marks = Marks(item.t, found.rows, ids, labels, carried)
        if item.frame:
            self._video.see(item.frame, marks)
        else:
            self._video.mark(marks)

    def report(self, info: RunInfo) -> list[str]:
        receiver = self._video.receiver
        problem, receiver.outlet.problem = receiver.outlet.problem, None
        return [f"{receiver.url} missed some or all of the video ({problem})."] if problem else []
