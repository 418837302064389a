"""A Tello's camera."""

import math

from skytile_flightcards.sticks import LocalPose, rotated

FRAME_SIZE = (960, 720)
FOCAL_PX = 930.0
PITCH_DOWN_DEG = 11.0
LENS_HEIGHT_CM = 3.0


def project(pose: LocalPose, x_cm: float, y_cm: float, z_cm: float) -> tuple[float, float] | None:
    """A point's pixel, which may lie outside the frame. None behind the camera."""
    ahead, right = rotated(x_cm - pose.x_cm, y_cm - pose.y_cm, -pose.heading_deg)
    depth, down = rotated(ahead, pose.height_cm + LENS_HEIGHT_CM - z_cm, -PITCH_DOWN_DEG)
    if depth <= 0:
        return None
    return FRAME_SIZE[0] / 2 + FOCAL_PX * right / depth, FRAME_SIZE[1] / 2 + FOCAL_PX * down / depth


def nearest_ground_cm(height_cm: float) -> float:
    """How far ahead the bottom of the frame meets level ground."""
    lowest = math.radians(PITCH_DOWN_DEG) + math.atan(FRAME_SIZE[1] / 2 / FOCAL_PX)
    return (height_cm + LENS_HEIGHT_CM) / math.tan(lowest)
