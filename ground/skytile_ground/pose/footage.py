"""What a run's pictures know of their own time and place, to hold a flight log against."""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timezone
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np

from skytile_edge.frame import Frame
from skytile_edge.pose import Pose
from skytile_edge.sources.images import list_images
from skytile_edge.sources.photo_folder import PhotoFolder
from skytile_ground.pose.photos import PhotoPoses
from skytile_ground.pose_source import PoseSource
from skytile_ground.series import way_m

_Item = TypeVar("_Item")
_MOST, _LONGEST_VIDEO_S = 400, 7200
_AGREE_M = 12.0  # two ordinary receivers, and a fix that is a little old


class Footage:
    def __init__(
        self,
        source: Path | PhotoFolder | None,
        is_stills: bool,
        own: PoseSource | None,
        logged: Sequence[Frame],
        are_own: bool,
    ) -> None:
        """`own` reads the photos' tags, or the video's subtitles.

        `logged` stands in for a source that is gone. Its poses can contradict a log only if they `are_own`.
        """
        self._source, self._own, self._logged = source, own, logged
        self._tagged: dict[str, Pose | None] = {}
        if are_own:
            self.trust_logged()
        self.is_stills = is_stills or any(frame.taken for frame in logged)
        self.was_live = not self.is_stills and any(frame.utc for frame in logged)
        self.video = source if isinstance(source, Path) and not self.is_stills and source.is_file() else None

    def time_of(self, frame: Frame) -> float | None:
        """By the camera's clock, once `own_pose` has read it."""
        if not self.is_stills:
            return frame.t
        return unix_time(frame.taken or frame.utc)

    def own_pose(self, frame: Frame) -> Pose | None:
        if isinstance(self._own, PhotoPoses):
            return self._own.read(frame)
        if self._own:
            return self._own.pose_of(frame)
        return self._tagged.get(frame.name)

    def trust_logged(self) -> None:
        """Where the source is gone, each logged pose is then its frame's own."""
        if self._source is None:
            self._tagged = {frame.name: frame.pose for frame in self._logged}

    def is_namesake(self, frame: Frame) -> bool:
        """A photo in another folder has its name, as when a camera's count starts again."""
        return self.is_stills and self._name_counts[_last_part(frame.name)] > 1

    def photo_times(self) -> dict[str, float | None]:
        """By name, in the names' order."""
        if self._source is None:
            return {frame.name: self.time_of(frame) for frame in self._logged}
        frames = [Frame(0, name, 0, None) for name in self._names]
        for frame in frames:
            self.own_pose(frame)
        return {frame.name: self.time_of(frame) for frame in frames}

    def placed(self) -> list[tuple[float, Pose]]:
        """The times and poses of some frames that have both, from all through the source."""
        posed: Sequence[tuple[Frame, Pose | None]]
        if self._source is None:
            posed = [(frame, frame.pose) for frame in _spread([each for each in self._logged if each.pose])]
        elif self.is_stills:
            frames = [Frame(0, name, 0, None) for name in _spread(self._names)]
            posed = [(frame, self.own_pose(frame)) for frame in frames]
        elif not self._own:
            return []
        else:
            frames = [Frame(0, "", t, None) for t in np.arange(0, _LONGEST_VIDEO_S, 0.4).tolist()]
            posed = _spread([(frame, pose) for frame in frames if (pose := self.own_pose(frame))])
        timed = ((self.time_of(frame), pose) for frame, pose in posed)
        return [(t, pose) for t, pose in timed if t is not None and pose and pose.place]

    @cached_property
    def _names(self) -> list[str]:
        if self._source is None:
            return [frame.name for frame in self._logged]
        return list_images(self._source).photos

    @cached_property
    def _name_counts(self) -> Counter[str]:
        return Counter(map(_last_part, self._names))


def unix_time(date: datetime | None) -> float | None:
    """A date with no zone counts as UTC."""
    return date.replace(tzinfo=date.tzinfo or timezone.utc).timestamp() if date else None


def apart_m(one: Pose | None, other: Pose | None) -> float:
    """0 unless both have a place."""
    return abs(way_m(one.place, other.place)) if one and other and one.place and other.place else 0.0


def tolerance_m(own: Pose) -> float:
    """A log that is farther from a frame's own place disagrees with it."""
    return math.hypot(_AGREE_M, 3 * (own.position_error_m or 0))


def _last_part(name: str) -> str:
    return name.rpartition("/")[2].casefold()


def _spread(items: Sequence[_Item]) -> Sequence[_Item]:
    return items[:: len(items) // _MOST + 1]
