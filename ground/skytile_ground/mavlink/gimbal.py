"""A gimbal's attitude, from whichever of MAVLink's three messages it sends."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from skytile_edge.boxes import Floats
from skytile_ground.geometry import rotations
from skytile_ground.series import Series

MOUNT_STATUS, MOUNT_ORIENTATION, GIMBAL_DEVICE_ATTITUDE_STATUS = MESSAGES = 158, 265, 285
"""From the oldest to the best."""
UNTOLD = (
    "The autopilot reports its gimbal's angles, and has not shown whether they are to the horizon or to the "
    "airframe. Until it does, a frame has no position while the aircraft is tilted. --stabilised says "
    "that they are to the horizon."
)
_PITCH_LOCK, _YAW_LOCK, _FROM_NOSE, _FROM_NORTH = 8, 16, 32, 64
_FAILED = 0b1_1111_1000  # the three lowest bits only say that it is at a limit
_PX4, _PX4_SERVOS = 12, 30
_TILT, _VOTES = math.radians(3), 5


class Gimbal:
    """Of several gimbals, the first that is heard counts.

    One that speaks for itself gives pitch and roll to the horizon. An autopilot that drives a mount's servos
    may give their angles instead, which are to the airframe, and no flag says so. Then it shows when the
    aircraft tilts: the camera keeps still, so only the right reading of its angles does.
    """

    def __init__(self, autopilot: int, reach_s: float, is_stabilised: bool) -> None:
        self.series = Series(reach_s=reach_s)
        """A quaternion, since yaw and roll jump about near straight down; and 1 if its yaw is from north."""
        self._autopilot, self._is_stabilised = autopilot, is_stabilised
        self._chosen: tuple[int, int, int] | None = None
        self._votes = 0
        """Above 0 for the horizon, and below it for the airframe."""
        self._downs: Floats | None = None

    @property
    def is_present(self) -> bool:
        return self._chosen is not None

    def take(self, message: Any, t: float, is_autopilots: bool, attitude: Sequence[float] | None) -> None:
        who = message.get_msgId(), message.get_srcComponent(), getattr(message, "gimbal_device_id", 0)
        if self._chosen is None or who[0] > self._chosen[0]:
            self._chosen, self._votes, self._downs = who, 0, None
            self.series.forget_after(-math.inf)
        quaternion, is_from_north = _attitude(message)
        if who != self._chosen or not 0.5 < math.hypot(*quaternion) < 2:
            return
        if is_autopilots and self._autopilot == _PX4 and _is_px4s_servo_angles(getattr(message, "flags", 0)):
            self._votes, is_from_north = -_VOTES, False
        elif not is_autopilots or is_from_north or self._is_stabilised:
            self._votes = _VOTES
        elif attitude and abs(self._votes) < _VOTES:
            self._vote(rotations.of_quaternion(quaternion), _airframe(attitude))
        last = self.series.rows[-1] if self.series.rows else quaternion
        side = math.copysign(1, sum(a * b for a, b in zip(quaternion, last, strict=False)))
        self.series.add(t, *(side * part for part in quaternion), float(is_from_north))

    def axes_at(self, t: float, attitude: Sequence[float] | None) -> list[Floats]:
        """By each reading of its angles that may be right. Empty where they are not known."""
        row = self.series.at(t)
        if not row or row[4] not in (0, 1):  # it changed its frame just then
            return []
        own = rotations.of_quaternion(row[:4])
        if row[4]:
            return [own]
        if not attitude:
            return []
        readings = list[Floats]()
        if self._votes >= 0:
            readings.append(rotations.matrix(attitude[0], 0, 0) @ own)
        if self._votes <= 0:
            readings.append(_airframe(attitude) @ own)
        return readings

    def _vote(self, own: Floats, airframe: Floats) -> None:
        """A matrix's last row is the way down in its own axes, which no pan changes."""
        downs = np.array([airframe[2], own[2], (airframe @ own)[2]])
        if self._downs is None:
            self._downs = downs
        tilted, to_horizon, to_airframe = np.linalg.norm(downs - self._downs, axis=1)
        if tilted > _TILT:
            self._votes += int(to_horizon < tilted / 3) - int(to_airframe < tilted / 3)
            self._downs = downs


def agree(readings: Sequence[Floats]) -> bool:
    return bool(np.linalg.norm(readings[0] - readings[-1]) < math.sqrt(2) * _TILT)


def _is_px4s_servo_angles(flags: int) -> bool:
    """Older firmware calls them neutral and locked, whatever they do. Newer leaves them unlocked."""
    return flags == _PX4_SERVOS or flags & (_PITCH_LOCK | _FROM_NOSE) == _FROM_NOSE


def _airframe(attitude: Sequence[float]) -> Floats:
    return rotations.matrix(attitude[0], -attitude[1], attitude[2])


def _attitude(message: Any) -> tuple[Sequence[float], bool]:
    if message.get_msgId() == MOUNT_STATUS:
        centidegrees = message.pointing_c, message.pointing_a, message.pointing_b
        return _quaternion(*(each / 100 for each in centidegrees)), False
    if message.get_msgId() == MOUNT_ORIENTATION:
        # An absent yaw_absolute reads as 0, so it counts only where the other is missing.
        is_from_north = math.isnan(message.yaw)
        yaw = message.yaw_absolute if is_from_north else message.yaw
        return _quaternion(yaw, message.pitch, message.roll), is_from_north
    flags = message.flags
    is_from_north = flags & _FROM_NORTH if flags & (_FROM_NOSE | _FROM_NORTH) else flags & _YAW_LOCK
    return (math.nan,) * 4 if message.failure_flags & _FAILED else message.q, bool(is_from_north)


def _quaternion(yaw_deg: float, up_deg: float, roll_deg: float) -> Sequence[float]:
    angles = yaw_deg, up_deg, roll_deg
    halves = [math.radians(angle / 2) if math.isfinite(angle) else math.nan for angle in angles]
    (cy, cp, cr), (sy, sp, sr) = map(math.cos, halves), map(math.sin, halves)
    return (
        cr * cp * cy + sr * sp * sy,
        sr * cp * cy - cr * sp * sy,
        cr * sp * cy + sr * cp * sy,
        cr * cp * sy - sr * sp * cy,
    )
