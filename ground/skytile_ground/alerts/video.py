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


class VideoOut(BaseSink[_Shown]):
    name, policy, backlog = "video-out", "newest-wins", 1000
    draws = tells_the_crew = True

    def __init__(self, video: Broadcast, source: FrameSource, feeds_it: bool, expects_poses: bool) -> None:
        """A broadcast that outlasts the run is fed its frames by whoever has the camera."""
        self._video, self._is_live, self._feeds_it = video, source.is_live, feeds_it
        self._finds, self._count, self._looked = Finds(), 0, deque[float](maxlen=1000)
        self._has_fix, self._expects_poses = False, expects_poses
        self._began = time.monotonic()
        if feeds_it and source.fps:
            video.fps = source.fps

    def show_status(self, title: str, alarms: Callable[[], Sequence[str]]) -> None:
        def status() -> str:
            now = time.monotonic()
            rate = sum(each > now - _RATE_S for each in list(self._looked)) / min(
                _RATE_S, now - self._began + 1
            )
            lacks = ["no position"] if self._expects_poses and not self._has_fix else []
            parts = [
                title,
                f"{rate:.0f} looks/s" if rate >= 1 else f"{rate:.1f} looks/s",
                f"{self._count} found",
            ]
            parts = parts if self._expects_poses else parts[:-1]  # only objects on the map are counted
            return "   ".join([*parts, *(each.upper() for each in (*lacks, *alarms()))])

        self._video.status = status

    def select_read(self, frame: Frame) -> None:
        if self._feeds_it and self._is_live:
            self._video.see(frame)

    def select(self, finished: Finished) -> _Shown | None:
        frame, found = finished.frame, finished.carried if finished.found is None else finished.found
        self._has_fix = bool(frame.pose and frame.pose.place)
        if not self._is_live:  # a file is read ahead
            self._video.see(frame)
        if finished.found is not None:
            self._looked.append(time.monotonic())
        return _Shown(time_of(frame), found, Seen.of(finished)) if isinstance(found, Detections) else None

    def consume(self, item: _Shown) -> None:
        found = item.found
        self._count += sum(each.is_new for each in self._finds.update(item.seen)) if item.seen else 0
        ids = np.zeros(0, int) if found.track_id is None else found.track_id
        numbers = list(map(self._finds.id_of, ids.tolist())) or [None] * len(found)
        carried = np.zeros(len(found), bool) if found.carried is None else found.carried
        labels = ["" if each is None else str(each) for each in numbers]
        self._video.mark(Marks(item.t, found.rows, ids, labels, carried))

    def report(self, info: RunInfo) -> list[str]:
        receiver = self._video.receiver
        problem, receiver.problem = receiver.problem, None
        return [f"{receiver.url} missed some or all of the video ({problem})."] if problem else []
