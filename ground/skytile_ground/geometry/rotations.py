"""A camera's attitude. Its axes are forward, right and down, and the world's are north, east and down."""

import math
from collections.abc import Sequence

import numpy as np

from skytile_edge.boxes import Floats

_STRAIGHT_DOWN = 1e-4


def matrix(yaw_deg: float, down_deg: float, roll_deg: float) -> Floats:
    """Its columns are the camera's axes in the world."""
    angles = math.radians(yaw_deg), math.radians(-down_deg), math.radians(roll_deg)
    (cy, cp, cr), (sy, sp, sr) = map(math.cos, angles), map(math.sin, angles)
    return np.array(
        [
            [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
            [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
            [-sp, cp * sr, cp * cr],
        ]
    )


def of_quaternion(quaternion: Sequence[float]) -> Floats:
    """From `w, x, y, z`, of any length."""
    w, x, y, z = np.divide(quaternion, math.hypot(*quaternion)).tolist()
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
            [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
            [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
        ]
    )


def angles(axes: Floats) -> tuple[float, float, float]:
    """The inverse of `matrix`. A camera that has swung past straight down has a pitch over 90."""
    (a, b, _), (d, e, _), (g, h, i) = axes.tolist()
    level = math.hypot(a, d)
    if level < _STRAIGHT_DOWN:
        yaw, down, roll = math.atan2(-b, e), math.atan2(g, level), 0.0
    else:
        side = -1 if i < 0 and g > level else 1
        yaw, down = math.atan2(side * d, side * a), math.atan2(g, side * level)
        roll = math.atan2(side * h, side * i)
    return math.degrees(yaw) % 360, math.degrees(down), math.degrees(roll)
