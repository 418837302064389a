"""A flight's log, read at each frame's time on the log's clock."""

from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path
from typing import Protocol

from skytile_edge.frame import Frame
from skytile_edge.pose import Pose
from skytile_ground.pose.photos import PhotoPoses
from skytile_ground.pose.source import PoseSource

UNIX_FROM_S = 1e8
"""A later time is a date."""


class FlightLog(Protocol):
    span: tuple[float, float]

    def pose_at(self, t: float, frame: Frame) -> Pose | None: ...


class TimedPoses(PoseSource):
    """A frame that has a date is looked up by it. Otherwise its time counts from the log's start."""

    def __init__(
        self, path: Path, log: FlightLog, offset_s: float | None, delay_s: float, photos: PhotoPoses | None
    ) -> None:
        super().__init__()
        self._path, self._log, self._offset_s, self._delay_s, self._photos = (
            path,
            log,
            offset_s,
            delay_s,
            photos,
        )
        self._is_first = True

    def pose_of(self, frame: Frame) -> Pose | None:
        tagged, taken = self._photos.read(frame) if self._photos else (None, None)
        taken, (start, end) = taken or frame.utc, self._log.span
        is_dated, offset_s = start > UNIX_FROM_S, self._offset_s or 0.0
        if taken and is_dated:
            t = taken.replace(tzinfo=taken.tzinfo or timezone.utc).timestamp()
        elif self._photos:
            problem = "its times are not dates" if taken else "they have no time in their tags"
            self.note(
                f"The photos cannot be found in {self._path}, since {problem}. Give a CSV with an `image` "
                "column that names each one."
            )
            return None
        else:
            t = frame.t + start * (is_dated and offset_s < UNIX_FROM_S)
            if is_dated and self._offset_s is None:
                self.note(
                    f"The first frame is taken to be at the start of {self._path}, {_date(start)}. If it was "
                    "later, the positions are wrong: give --pose-offset-s, the seconds from that start to it."
                )
        t += offset_s - self._delay_s
        if self._is_first and not start - 2 <= t <= end:
            ours, first, last = (_date(each) if is_dated else f"{each:g} s" for each in (t, start, end))
            self.note(
                f"The first frame is at {ours}, and {self._path} runs from {first} to {last}. If the clocks "
                "differ, as by a time zone, give --pose-offset-s, which is added to each frame's time."
            )
        self._is_first, pose = False, self._log.pose_at(t, frame)
        return replace(pose, lens=pose.lens or tagged.lens) if pose and tagged else pose


def _date(t: float) -> str:
    return f"{datetime.fromtimestamp(min(max(t, 0), 1e11), timezone.utc):%Y-%m-%d %H:%M:%S} UTC"
