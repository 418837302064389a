"""A gimbal's attitude, from whichever of MAVLink's three messages it sends."""

import math
from collections.abc import Sequence
from typing import Any

from skytile_edge.boxes import Floats
from skytile_ground.geometry import rotations
from skytile_ground.pose.series import Series

MOUNT_STATUS, MOUNT_ORIENTATION, GIMBAL_DEVICE_ATTITUDE_STATUS = MESSAGES = 158, 265, 285
"""From the oldest to the best."""
_YAW_LOCK, _FROM_NOSE, _FROM_NORTH = 16, 32, 64
_FAILED = 0b1_1111_1000  # the three lowest bits only say that it is at a limit


class Gimbal:
    """Its pitch and roll are to the horizon. Of several gimbals, the first that is heard counts."""

    def __init__(self, reach_s: float) -> None:
        self.series = Series(reach_s=reach_s)
        """A quaternion, since yaw and roll jump about near straight down; and 1 if its yaw is from north."""
        self._chosen: tuple[int, int, int] | None = None

    @property
    def is_present(self) -> bool:
        return self._chosen is not None

    def take(self, message: Any, t: float) -> None:
        if (kind := message.get_msgId()) not in MESSAGES:
            return
        who = kind, message.get_srcComponent(), getattr(message, "gimbal_device_id", 0)
        if self._chosen is None or kind > self._chosen[0]:
            self._chosen = who
        quaternion, is_from_north = _attitude(message)
        if who == self._chosen and 0.5 < math.hypot(*quaternion) < 2:
            last = self.series.rows[-1] if self.series.rows else quaternion
            side = math.copysign(1, sum(a * b for a, b in zip(quaternion, last, strict=False)))
            self.series.add(t, *(side * part for part in quaternion), float(is_from_north))

    def axes_at(self, t: float, heading_deg: float | None) -> Floats | None:
        row = self.series.at(t)
        if not row or row[4] not in (0, 1):  # it changed its frame just then
            return None
        own = rotations.of_quaternion(row[:4])
        return own if row[4] else None if heading_deg is None else rotations.matrix(heading_deg, 0, 0) @ own


def _attitude(message: Any) -> tuple[Sequence[float], bool]:
    if message.get_msgId() == MOUNT_STATUS:
        return _quaternion(
            message.pointing_c / 100, message.pointing_a / 100, message.pointing_b / 100
        ), False
    if message.get_msgId() == MOUNT_ORIENTATION:
        # An absent yaw_absolute reads as 0, so it counts only where the other is missing.
        is_from_north = math.isnan(message.yaw)
        yaw = message.yaw_absolute if is_from_north else message.yaw
        return _quaternion(yaw, message.pitch, message.roll), is_from_north
    flags = message.flags
    is_from_north = flags & _FROM_NORTH if flags & (_FROM_NOSE | _FROM_NORTH) else flags & _YAW_LOCK
    return (math.nan,) * 4 if message.failure_flags & _FAILED else message.q, bool(is_from_north)


def _quaternion(yaw_deg: float, up_deg: float, roll_deg: float) -> Sequence[float]:
    halves = [
        math.radians(angle / 2) if math.isfinite(angle) else math.nan for angle in (yaw_deg, up_deg, roll_deg)
    ]
    (cy, cp, cr), (sy, sp, sr) = map(math.cos, halves), map(math.sin, halves)
    return (
        cr * cp * cy + sr * sp * sy,
        sr * cp * cy - cr * sp * sy,
        cr * sp * cy + sr * cp * sy,
        cr * cp * sy - sr * sp * cy,
    )
