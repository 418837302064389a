"""How wrong a pose may be, and the radius that follows. The figures were set on real photos from DJI."""

import math

import numpy as np

from skytile_edge.boxes import Floats
from skytile_edge.pose import Pose

PARAMETERS = EAST, NORTH, HEIGHT, YAW, PITCH, ROLL, FOCAL, EAST_BIAS, NORTH_BIAS = range(9)
SHARED = np.array([0, 0, 0.5, 0.25, 0.25, 0.25, 1, 1, 1])
"""Of each parameter's variance, the part that all frames of a flight have in common."""

GPS_M = 1.5
"""The steady error of a receiver without RTK, along each axis."""
_SCATTER_M, _SCATTER_SHARE = 0.6, 0.6  # of a GPS's error, what changes from frame to frame
_HEIGHT_M, _YAW_DEG, _TILT_DEG, _FOCAL = 0.8, 2.0, 0.8, 0.015
_RTK_M, _RTK_ANGLES = 0.25, 0.8
_ON_THE_AIRFRAME = 1.5  # it shakes, and turns between the autopilot's reports


def sigmas(pose: Pose) -> list[float]:
    """Standard deviations, in metres, radians, and a share of the focal length."""
    scatter_m, bias_m, stated_m = _SCATTER_M, GPS_M, pose.position_error_m or 0.0
    if stated_m:
        scatter_m, bias_m = _SCATTER_SHARE * stated_m, math.sqrt(1 - _SCATTER_SHARE**2) * stated_m
    angles = math.radians(1)
    if pose.airframe_deg:
        angles = math.radians(_ON_THE_AIRFRAME)
    elif 0 < stated_m < _RTK_M:
        angles = math.radians(_RTK_ANGLES)
    yaw = math.radians(pose.yaw_error_deg) if pose.yaw_error_deg else angles * _YAW_DEG
    tilt = math.radians(pose.tilt_error_deg) if pose.tilt_error_deg else angles * _TILT_DEG
    focal = pose.lens.focal_error if pose.lens and pose.lens.focal_error else _FOCAL
    return [scatter_m, scatter_m, _HEIGHT_M, yaw, tilt, tilt, focal, bias_m, bias_m]


def relief_m(drop_m: Floats, cell_m: float | None) -> Floats:
    """How far a target may be above or below smooth ground, or terrain with cells of this size."""
    return 0.8 + 0.02 * drop_m if cell_m is None else np.full_like(drop_m, 1.0 + 0.1 * cell_m)


def unseen_ground_m(drop_m: Floats, slope: Floats) -> Floats:
    """How far from the take-off point's level the ground may lie, where nothing shows it.

    Pilots fly higher over rougher country, and ground differs more the farther off it is.
    """
    range_m = drop_m * np.hypot(slope[:, 0], slope[:, 1])
    return np.sqrt(10.0**2 + (0.3 * drop_m) ** 2 + (0.05 * range_m) ** 2)


def radius_m(covariance: Floats) -> Floats:
    """Of the circle that holds 95% of a two-dimensional Gaussian. The fit is within 2% for any shape."""
    a, b, c = covariance[:, 0, 0], covariance[:, 0, 1], covariance[:, 1, 1]
    mean, spread = (a + c) / 2, np.hypot((a - c) / 2, b)
    long = mean + spread
    return np.sqrt(long) * (1.96 + 0.488 * ((mean - spread).clip(0) / long) ** 1.5)
