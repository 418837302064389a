"""What one autopilot has said since it booted, as a pose at any time on the listener's clock."""

import math
from collections import deque
from types import ModuleType
from typing import Any

from skytile_edge.libraries import library
from skytile_edge.pose import Pose
from skytile_ground.geometry import rotations
from skytile_ground.geometry.earth import wrapped
from skytile_ground.geometry.errors import GPS_M
from skytile_ground.mavlink.gimbal import Gimbal
from skytile_ground.pose.series import Series, course_deg, is_place
from skytile_ground.pose.source import COURSE_ERROR_DEG

HEARTBEAT, GPS_RAW_INT, ATTITUDE, ATTITUDE_QUATERNION, GLOBAL_POSITION_INT, TIMESYNC = 0, 24, 30, 31, 33, 111
_TIMED = ATTITUDE, ATTITUDE_QUATERNION, GLOBAL_POSITION_INT
_NOT_AN_AUTOPILOT, _GROUND_STATION = 8, 6
_FIX_3D, _RTK_FIXED, _RTK_M = 3, 6, 0.3  # even RTK is read a little early or late
_SWERVE_M_S2, _SWERVE_DEG_S2, _NOTABLE_DEG = 2.0, 20.0, 3.0  # between two reports
_REBOOT_S, _SYNCS, _SYNC_DOUBT_S, _DRIFT = 2.0, 10, 1.0, 1e-4


def dialect() -> ModuleType:
    """MAVLink 2, which reads 1 too. pymavlink's own connections would change the whole process's version."""
    return library("pymavlink.dialects.v20.ardupilotmega")


def sender(message: Any) -> tuple[int, int]:
    return message.get_srcSystem(), message.get_srcComponent()


def is_autopilots_heartbeat(message: Any) -> bool:
    is_heartbeat = message.get_msgId() == HEARTBEAT
    return is_heartbeat and message.autopilot != _NOT_AN_AUTOPILOT and message.type != _GROUND_STATION


class AutopilotState:
    """Samples are kept by the autopilot's own clock, since a link delays each message differently."""

    def __init__(self, autopilot: tuple[int, int], follow_course: bool, reach_s: float = 0.0) -> None:
        self.autopilot, self._follows_course = autopilot, follow_course
        self._places, self._attitudes = Series({1}, reach_s=reach_s), Series({0, 2}, reach_s=reach_s)
        self._gimbal = Gimbal(reach_s)
        self._boot_s = self._heard = -math.inf
        self._least_lag = math.inf
        """The listener's clock less the autopilot's, by the message that came soonest."""
        self._syncs: deque[tuple[float, float]] = deque(maxlen=_SYNCS)
        self._has_fix, self._error_m = True, GPS_M

    @property
    def span(self) -> tuple[float, float] | None:
        times = self._places.times
        return (times[0] + self._lag, times[-1] + self._lag) if times else None

    def has_rebooted(self, message: Any, now: float = -math.inf) -> bool:
        """Its clock has gone back; or, on a live link, has fallen behind `now`."""
        if sender(message) != self.autopilot or message.get_msgId() not in _TIMED:
            return False
        return bool(message.time_boot_ms / 1000 < max(self._boot_s, now - self._least_lag) - _REBOOT_S)

    def take(self, message: Any, received: float) -> None:
        kind, is_own = message.get_msgId(), sender(message) == self.autopilot
        if is_own and kind in _TIMED:
            t = message.time_boot_ms / 1000
            # The two clocks drift, so an old best is let go slowly.
            aged = self._least_lag + _DRIFT * min(max(received - self._heard, 0), 60)
            self._boot_s, self._heard, self._least_lag = t, received, min(aged, received - t)
            (self._add_place if kind == GLOBAL_POSITION_INT else self._add_attitude)(message, t)
        elif is_own and kind == GPS_RAW_INT:
            self._has_fix, stated_m = message.fix_type >= _FIX_3D, message.h_acc / 1000
            self._error_m = max(stated_m, _RTK_M if message.fix_type == _RTK_FIXED else GPS_M)
        elif message.get_srcSystem() == self.autopilot[0] and math.isfinite(self._boot_s):
            own_ms = getattr(message, "time_boot_ms", 0) if is_own else 0  # a gimbal has a clock of its own
            self._gimbal.take(message, own_ms / 1000 or self._boot_s + received - self._heard)

    def synchronise(self, sent: float, boot_s: float, received: float) -> None:
        """From the answer to a TIMESYNC."""
        self._syncs.append((received - sent, (sent + received) / 2 - boot_s))

    def forget_before(self, t: float) -> None:
        for series in (self._places, self._attitudes, self._gimbal.series):
            series.forget_before(t - self._lag)

    def pose_at(self, t: float) -> Pose | None:
        t -= self._lag
        if not (place := self._places.at(t)):
            return None
        lat, lon, height, altitude, error_m = place
        attitude, angles = self._attitudes.at(t), dict[str, Any]()
        if (turn_deg := _SWERVE_DEG_S2 * self._attitudes.doubt_s2(t)) > _NOTABLE_DEG:
            angles["yaw_error_deg"] = turn_deg
        if attitude and self._follows_course:
            course = course_deg(self._places, t)
            attitude = None if course is None else (course, *attitude[1:])
            angles["yaw_error_deg"] = COURSE_ERROR_DEG
        if self._gimbal.is_present:
            axes = self._gimbal.axes_at(t, attitude[0] if attitude else None)
            if axes is None:  # then its last angles are as stale as any other pose
                return None
            angles |= zip(("yaw_deg", "pitch_deg", "roll_deg"), rotations.angles(axes), strict=True)
        elif attitude:
            angles |= {"yaw_deg": attitude[0] % 360, "airframe_deg": (attitude[0] % 360, *attitude[1:])}
        elif self._attitudes.times and not self._follows_course:
            return None
        return Pose(
            lat=lat,
            lon=wrapped(lon),
            height_m=height,
            altitude_m=altitude,
            position_error_m=math.hypot(max(error_m, _RTK_M), _SWERVE_M_S2 * self._places.doubt_s2(t)),
            **angles,
        )

    @property
    def _lag(self) -> float:
        """TIMESYNC also knows the link's least delay. Some autopilots answer it by another clock."""
        synced = min(self._syncs)[1] if self._syncs else math.inf
        return synced if 0 <= self._least_lag - synced < _SYNC_DOUBT_S else self._least_lag

    def _add_place(self, message: Any, t: float) -> None:
        lat, lon = message.lat / 1e7, message.lon / 1e7
        if self._has_fix and is_place(lat, lon):
            self._places.add(t, lat, lon, message.relative_alt / 1000, message.alt / 1000, self._error_m)

    def _add_attitude(self, message: Any, t: float) -> None:
        if message.get_msgId() == ATTITUDE:
            yaw, pitch, roll = map(math.degrees, (message.yaw, message.pitch, message.roll))
        elif math.hypot(*(quaternion := (message.q1, message.q2, message.q3, message.q4))) > 0.5:
            yaw, down, roll = rotations.angles(rotations.of_quaternion(quaternion))
            pitch = -down
        else:
            return
        if math.isfinite(yaw + pitch + roll):
            self._attitudes.add(t, yaw, pitch, roll)
