"""A flight's log, read at each frame's time on its clock. That time is found or given, never guessed."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timezone
from functools import cached_property
from pathlib import Path

import numpy as np

from skytile_edge.boxes import Floats
from skytile_edge.frame import Frame
from skytile_edge.pose import Pose
from skytile_ground.flight_log import FlightLog
from skytile_ground.geometry.cameras import is_aimed
from skytile_ground.geometry.earth import wrapped
from skytile_ground.geometry.errors import GPS_M
from skytile_ground.pose.corrections import Corrections
from skytile_ground.pose.footage import Footage, apart_m, tolerance_m, unix_time
from skytile_ground.pose.gps_offset import offsets_by_gps
from skytile_ground.pose.motion_offset import MotionMatch
from skytile_ground.pose.track import Offset, Track
from skytile_ground.pose.triggers import triggers_of
from skytile_ground.pose.video_motion import VideoMotion
from skytile_ground.pose_options import PoseOptions
from skytile_ground.pose_source import PoseSource

UNIX_FROM_S = 1e8
"""A later time is a date."""
_DATE_ERROR_S, _DATE_REACH_S, _ZONES_S = 1.0, 3.0, 1800 * np.arange(-28, 29)
_WITHIN_A_SECOND = sorted(np.linspace(-1, 1, 41).tolist(), key=abs)
_SLIDE_M_S, _NOTABLE_M, _HEADING_DEG = 1.0, 3.0, 2.0
_TRIGGER_ERROR_S, _FLAG_ERROR_S, _SAME_LENGTH_S = 0.1, 0.4, 2.0


class TimedPoses(PoseSource):
    def __init__(self, path: Path, log: FlightLog, options: PoseOptions, footage: Footage) -> None:
        super().__init__(log.warnings)
        self._path, self._log, self._options, self._footage = path, log, options, footage
        self._given_s, self._delay_s = options.pose_offset_s, (options.camera_delay_ms or 0) / 1000
        self._is_dated, self._is_first = log.span[0] > UNIX_FROM_S, True
        self._why_not = "the video is not at hand"
        self._live: tuple[float, float] | None = None
        """A live frame's own time, and the log's."""
        self._found: list[Offset] = []
        self._fitting: Floats | None = None
        """The offsets that the picture's motion allows, if it shows any."""
        self._began_together = log.starts_with_video and not self._is_dated
        self._fired: dict[str, float | None] = {}
        """By each photo's name."""
        # A live run's poses have its own delay in them, so another one is counted from its frames' dates.
        is_given = self._given_s is not None or (footage.was_live and options.camera_delay_ms is not None)
        if not is_given and footage.is_stills and log.triggers:
            self._fired = self._by_triggers()
        if not (is_given or self._fired) and (footage.is_stills or not self._began_together):
            self._found = self._find()
        elif not is_given and footage.video:
            self._check_start(footage.video)

    @property
    def has_found_its_time(self) -> bool:
        """Something in the pictures or their files ties them to this log."""
        return bool(self._found or self._fired)

    def pose_of(self, frame: Frame) -> Pose | None:
        own, times = self._footage.own_pose(frame), self._times(frame)
        if not times:
            return None
        t, error_s = times[0]
        if own and own.place and not self._fired:
            t, error_s = self._nearest(times, frame, own)
        pose = self._log.pose_at(t, frame.size)
        self._tell_of(t)
        if not pose:
            return None
        miss_m = apart_m(pose, own)
        if own and miss_m > tolerance_m(own):
            advice = "" if self._given_s is None else " Leave --pose-offset-s out, and it is found from them."
            self.warn(
                f"Some frames' own GPS is far from where {self._path} has the aircraft at their time. They "
                f"have no position.{advice}"
            )
            return None
        return self._widened(pose, t, error_s, miss_m).with_camera_of(own)

    def _times(self, frame: Frame) -> list[Offset]:
        """On the log's clock: one for each setting of the camera's. If there is none, a note says why."""
        if self._fired:
            if (fired := self._fired.get(frame.name)) is None:
                self.warn(f"Some photos have no trigger in {self._path}, and so no position.")
            return [] if fired is None else [Offset(fired, _TRIGGER_ERROR_S)]
        t, given_s, (start, end) = self._footage.time_of(frame), self._given_s, self._log.span
        if t is None or (self._footage.is_stills and given_s is not None and not self._is_dated):
            problem = "they have no time in their tags" if t is None else "its times are not dates"
            if self._log.triggers and given_s is None:
                problem += f", and are not as many as its {len(self._log.triggers)} triggers"
            self.warn(
                f"The photos cannot be found in {self._path}, since {problem}. Give a CSV with an `image` "
                "column that names each one."
            )
            return []
        if self._found:
            return [Offset(t + offset.s, offset.error_s) for offset in self._found]
        if self._footage.is_stills and given_s is None:
            self.warn(
                f"The photos have no position, since their clock cannot be set against {self._path}: "
                f"{self._why_not}. Give --pose-offset-s, which is added to each photo's time: 0 if the "
                "camera's clock was right and in UTC, or -7200 in the time zone UTC+2."
            )
            return []
        if frame.utc and self._is_dated and not self._footage.is_stills:
            return self._live_times(frame.t, frame.utc.timestamp())
        if given_s is not None or self._began_together:
            is_from_start = self._is_dated and not self._footage.is_stills and (given_s or 0) < UNIX_FROM_S
            return [Offset(t + (start if is_from_start else 0) + (given_s or 0) - self._delay_s)]
        began = _date(start) if self._is_dated else "its 0"
        self.warn(
            f"The frames have no position, since their time in {self._path} cannot be found: "
            f"{self._why_not}. Give --pose-offset-s, the seconds from its start, {began}, to the "
            f"first frame. It ends {end - start:.0f} s later."
        )
        return []

    def _live_times(self, t: float, utc: float) -> list[Offset]:
        """The first date within the log ties the clocks, so a later step of the computer's is harmless."""
        if not self._live or t <= self._live[0]:
            start, end = self._log.span
            dates = self._on_its_clock(utc) if self._given_s is None else [utc + self._given_s]
            if not (within := [each for each in dates if start <= each <= end]):
                return [Offset(dates[0] - self._delay_s)]
            if len(within) > 1:
                self.warn(
                    f"The frames have no position, since the dates of {self._path} are off its GPS's, and "
                    "the frames' may be by either clock. Give --pose-offset-s: 0 if one computer made both, "
                    f"or {dates[1] - dates[0]:.1f} if the camera's computer had the right time."
                )
                return []
            self._live = t, within[0]
        return [Offset(t - self._live[0] + self._live[1] - self._delay_s)]

    def _on_its_clock(self, utc: float) -> list[float]:
        """A date that is by the same computer's clock as the log; and one that is right, if they differ."""
        to_utc_s = self._log.to_utc_s or 0.0
        return [utc, utc - to_utc_s] if abs(to_utc_s) > _DATE_ERROR_S else [utc]

    def _check_start(self, path: Path) -> None:
        """Plain seconds count from the video's start, unless they outlast it and its motion disagrees."""
        with closing(VideoMotion(path)) as video:
            if self._log.span[1] < video.duration_s + _DATE_REACH_S or not self._track.poses:
                return
            found = self._by_video(video)
        if self._fitting is not None and len(self._fitting) and np.abs(self._fitting).min() > _DATE_ERROR_S:
            self._found, self._began_together = found, False

    def _find(self) -> list[Offset]:
        if not self._track.poses:
            self._why_not = "it holds no position"
            return []
        found = self._by_gps(self._footage.placed())
        if found:
            self._footage.trust_logged()
        elif self._footage.video:
            with closing(VideoMotion(self._footage.video)) as video:
                found = self._by_flag(video.duration_s) or self._by_video(video)
        return found

    def _by_triggers(self) -> dict[str, float | None]:
        times = self._footage.photo_times()
        fired = triggers_of(list(times.values()), self._log.triggers)
        return dict(zip(times, fired, strict=True)) if fired else {}

    def _by_flag(self, duration_s: float) -> list[Offset]:
        """The start of the one recording that is as long as the video."""
        starts = [
            start for start, end in self._log.recordings if abs(end - start - duration_s) < _SAME_LENGTH_S
        ]
        return [Offset(starts[0], _FLAG_ERROR_S)] if len(starts) == 1 else []

    def _by_gps(self, placed: Sequence[tuple[float, Pose]]) -> list[Offset]:
        if not placed:
            if self._footage.is_stills:
                self._why_not = "they have no GPS of their own"
                if self._log.triggers:
                    self._why_not += f", and fit its {len(self._log.triggers)} triggers in no one way"
            return []
        self._why_not = "their own GPS fits no part of it, or several"
        table = np.array([(t, pose.lat, pose.lon, pose.position_error_m or 0) for t, pose in placed])
        return offsets_by_gps(self._track, table[:, 0], table[:, 1:3], float(np.median(table[:, 3])))

    def _by_video(self, video: VideoMotion) -> list[Offset]:
        """By its motion. Its date chooses among the offsets that fit, or stands alone where none is known."""
        own = self._footage.own_pose(Frame(0, "", video.duration_s / 2, None, size=video.size))
        correct, match = Corrections(self._options), None
        poses = (self._log.pose_at(t, video.size) for t in self._log.times[:: len(self._log.times) // 20 + 1])
        whole = (correct(pose.with_camera_of(own), video.size) for pose in poses if pose)
        if lens := next((pose.lens for pose in whole if is_aimed(pose) and pose.height_m is not None), None):
            match = MotionMatch(self._track, video, lens)
        fitting = self._fitting = match.offsets if match else None
        if not match:
            self._why_not = (
                "the picture's motion needs the camera's lens (--fov-deg), pitch, heading and height"
            )
        elif fitting is None:
            self._why_not = "the picture shows too little of its motion"
        elif offset := match.settle(fitting):
            return [offset]
        else:
            parts = "no single part" if len(fitting) else "no part"
            self._why_not = f"the picture's motion fits {parts} of it"
        if (date := unix_time(video.date)) is None or not self._is_dated:
            return []
        # Many cameras write their local time as UTC, so a date counts only if no other zone fits.
        dates, (start, end) = self._on_its_clock(date)[-1] + _ZONES_S, self._log.span
        fits = (dates > start - _DATE_REACH_S) & (dates + video.duration_s < end + _DATE_REACH_S)
        if fitting is not None:
            fits &= [bool((np.abs(fitting - each) < _DATE_ERROR_S).any()) for each in dates]
        if _ZONES_S[fits].tolist() != [0]:
            return []
        date = float(dates[fits][0])
        if match and fitting is not None:
            near = fitting[np.abs(fitting - date) < _DATE_REACH_S]
            if offset := match.settle(near):
                return [offset]
        self.warn(
            f"The video is placed in {self._path} by its date alone, since {self._why_not}. Each radius "
            "allows for a camera's clock that is within 2 s."
        )
        return [Offset(date, _DATE_ERROR_S)]

    @cached_property
    def _track(self) -> Track:
        return Track(self._log.times, self._log.pose_at, Corrections(self._options))

    def _nearest(self, times: Sequence[Offset], frame: Frame, own: Pose) -> Offset:
        """To the frame's own place, which also gives the fraction of a second that a photo's time lacks."""

        def miss_m(t: float) -> float:
            pose = self._log.pose_at(t)
            return apart_m(pose, own) if pose and pose.place else math.inf

        best = min(times, key=lambda each: miss_m(each.s))
        if not self._footage.is_stills or (self._footage.time_of(frame) or 0) % 1:
            return best
        slide = min(_WITHIN_A_SECOND, key=lambda each: math.hypot(miss_m(best.s + each), _SLIDE_M_S * each))
        return Offset(best.s + slide)

    def _widened(self, pose: Pose, t: float, error_s: float, miss_m: float) -> Pose:
        """For the doubt of its time, and for how far it is from the frame's own place."""
        more_m = miss_m / 2 if miss_m > _NOTABLE_M else 0.0
        others = (self._log.pose_at(t + each) for each in (-error_s, error_s) if each)
        if near := list(filter(None, others)):
            more_m = max(more_m, *(apart_m(pose, each) for each in near))
            turn_deg = max(abs(wrapped((each.yaw_deg or 0) - (pose.yaw_deg or 0))) for each in near)
            if turn_deg > _HEADING_DEG / 2:
                pose = replace(pose, yaw_error_deg=math.hypot(pose.yaw_error_deg or _HEADING_DEG, turn_deg))
        if more_m > GPS_M / 3:
            pose = replace(pose, position_error_m=math.hypot(pose.position_error_m or GPS_M, more_m))
        return pose

    def _tell_of(self, t: float) -> None:
        start, end = self._log.span
        if self._is_first and not start - 2 <= t <= end:
            ours, first, last = (_date(each) if self._is_dated else f"{each:g} s" for each in (t, start, end))
            self.warn(
                f"The first frame is at {ours}, and {self._path} runs from {first} to {last}. Frames outside "
                "it have no position."
            )
        self._is_first = False


def _date(t: float) -> str:
    return f"{datetime.fromtimestamp(min(max(t, 0), 1e11), timezone.utc):%Y-%m-%d %H:%M:%S} UTC"
