"""What one autopilot has said, as a pose at any time on the listener's clock."""

import math
from types import ModuleType
from typing import Any, NamedTuple

from skytile_edge.libraries import library
from skytile_edge.pose import Pose
from skytile_ground.geometry import rotations
from skytile_ground.geometry.earth import wrapped
from skytile_ground.geometry.errors import GPS_M
from skytile_ground.mavlink import gimbal
from skytile_ground.mavlink.clock import Clock
from skytile_ground.mavlink.gimbal import Gimbal
from skytile_ground.pose_options import PoseOptions
from skytile_ground.pose_source import COURSE_ERROR_DEG
from skytile_ground.series import Series, course_deg, is_place

HEARTBEAT, SYSTEM_TIME, TIMESYNC = 0, 2, 111
GPS_RAW_INT, GPS2_RAW = _GPS = 24, 124
ATTITUDE, ATTITUDE_QUATERNION, GLOBAL_POSITION_INT = _TIMED = 30, 31, 33
MESSAGES = frozenset({HEARTBEAT, SYSTEM_TIME, *_GPS, *_TIMED, *gimbal.MESSAGES})
"""Those that tell of a pose."""
_NOT_AN_AUTOPILOT, _GROUND_STATION = 8, 6
_FIX_3D, _RTK_FIXED, _RTK_M = 3, 6, 0.3  # even RTK is read a little early or late
_SWERVE_M_S2, _SWERVE_DEG_S2, _NOTABLE_DEG = 2.0, 20.0, 3.0  # between two reports
_STALE_S, _UNTIMED_S, _GPS_SILENT_S = 0.6, 0.5, 5.0


class _Receiver(NamedTuple):
    t: float
    has_fix: bool
    error_m: float


def dialect() -> ModuleType:
    """MAVLink 2, which reads 1 too. pymavlink's own connections would change the whole process's version."""
    return library("pymavlink.dialects.v20.ardupilotmega")


def sender(message: Any) -> tuple[int, int]:
    return message.get_srcSystem(), message.get_srcComponent()


def is_autopilots_heartbeat(message: Any) -> bool:
    is_heartbeat = message.get_msgId() == HEARTBEAT
    return is_heartbeat and message.autopilot != _NOT_AN_AUTOPILOT and message.type != _GROUND_STATION


class AutopilotState:
    def __init__(self, heartbeat: Any, options: PoseOptions, is_live: bool, warnings: list[str]) -> None:
        """It adds to `warnings`, which are its pose source's."""
        self.autopilot, self.clock, self._options = sender(heartbeat), Clock(is_live), options
        reach_s = _STALE_S if is_live else 0.0
        self._places, self._attitudes = Series({1}, reach_s=reach_s), Series({0, 2}, reach_s=reach_s)
        self.gimbal = Gimbal(heartbeat.autopilot, reach_s, options.stabilised)
        self._timed = self._heard = -math.inf
        self._receivers: dict[int, _Receiver] = {}
        self._warnings = warnings

    @property
    def times(self) -> list[float]:
        """Of its positions, on the listener's clock."""
        return list(map(self.clock.to_listener, self._places.times))

    def take(self, message: Any, received: float) -> bool:
        """True if the autopilot's clock has stepped, as in a reboot."""
        kind, is_own = message.get_msgId(), sender(message) == self.autopilot
        has_stepped = False
        if is_own and kind == GLOBAL_POSITION_INT:
            has_stepped = self._add_place(message, received)
        if is_own and kind in _TIMED:
            self._timed, self._heard = self.clock.of_boot(message.time_boot_ms / 1000), received
            if kind != GLOBAL_POSITION_INT:
                self._add_attitude(message, self._timed)
        elif is_own and kind in _GPS:
            error_m = max(message.h_acc / 1000, _RTK_M if message.fix_type == _RTK_FIXED else GPS_M)
            self._receivers[kind] = _Receiver(self.clock.now, message.fix_type >= _FIX_3D, error_m)
        elif is_own and kind == SYSTEM_TIME:
            self.clock.date(message.time_unix_usec / 1e6, message.time_boot_ms / 1000, received)
        elif kind in gimbal.MESSAGES and message.get_srcSystem() == self.autopilot[0]:
            self._add_gimbal(message, received, is_own)
        return has_stepped

    def forget_before(self, t: float) -> None:
        for series in (self._places, self._attitudes, self.gimbal.series):
            series.forget_before(self.clock.of_listener(t))

    def pose_at(self, t: float) -> Pose | None:
        """`t` is on the listener's clock."""
        t = self.clock.of_listener(t)
        if not (place := self._places.at(t)):
            return None
        lat, lon, height, altitude, error_m = place
        if (angles := self._angles(t)) is None:
            return None
        return Pose(
            lat=lat,
            lon=wrapped(lon),
            height_m=height,
            altitude_m=altitude,
            position_error_m=math.hypot(max(error_m, _RTK_M), _SWERVE_M_S2 * self._places.doubt_s2(t)),
            **angles,
        )

    def _angles(self, t: float) -> dict[str, Any] | None:
        """None where they are as stale as any other pose."""
        attitude, angles = self._attitudes.at(t), dict[str, Any]()
        if (turn_deg := _SWERVE_DEG_S2 * self._attitudes.doubt_s2(t)) > _NOTABLE_DEG:
            angles["yaw_error_deg"] = turn_deg
        if attitude and self._options.follow_course:
            course = course_deg(self._places, t)
            attitude = None if course is None else (course, *attitude[1:])
            angles["yaw_error_deg"] = COURSE_ERROR_DEG
        if self.gimbal.is_present and self._options.pitch_deg is None:
            if not (readings := self.gimbal.axes_at(t, attitude)):
                return None
            if gimbal.agree(readings):
                names = "yaw_deg", "pitch_deg", "roll_deg"
                return angles | dict(zip(names, rotations.angles(readings[0]), strict=True))
            if gimbal.UNTOLD not in self._warnings:
                self._warnings.append(gimbal.UNTOLD)
        if attitude:
            return angles | {"yaw_deg": attitude[0] % 360, "airframe_deg": (attitude[0] % 360, *attitude[1:])}
        return None if self._attitudes.times and not self._options.follow_course else angles

    def _add_place(self, message: Any, received: float) -> bool:
        lat, lon = message.lat / 1e7, message.lon / 1e7
        error_m, last = self._gps_error_m(), self.clock.now
        place = (lat, lon) if error_m and is_place(lat, lon) else None
        if has_stepped := self.clock.tick(message.time_boot_ms / 1000, received, place):
            self._attitudes.forget_after(last)  # they may have been timed by the clock after its step
            self.gimbal.series.forget_after(last)
        if place and error_m and self.clock.now > last:
            self._places.add(self.clock.now, *place, message.relative_alt / 1000, message.alt / 1000, error_m)
        return has_stepped

    def _gps_error_m(self) -> float | None:
        """Of the first receiver that has a fix, and has not gone silent beside another. None with no fix."""
        if not self._receivers:
            return GPS_M
        since = max(each.t for each in self._receivers.values()) - _GPS_SILENT_S
        heard = (each for _, each in sorted(self._receivers.items()) if each.t >= since)
        return next((each.error_m for each in heard if each.has_fix), None)

    def _add_gimbal(self, message: Any, received: float, is_own: bool) -> None:
        if is_own and (own_ms := getattr(message, "time_boot_ms", 0)):
            t = self.clock.of_boot(own_ms / 1000)
        else:  # a gimbal has a clock of its own, and the listener's may step
            t = self._timed + min(max(received - self._heard, 0), _UNTIMED_S)
        if math.isfinite(t):
            self.gimbal.take(message, t, is_own, self._attitudes.rows[-1] if self._attitudes.rows else None)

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
