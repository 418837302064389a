"""What the simulated survey's aircraft has wrong about its own pose."""

import numpy as np

from skytile_capture.sim.lawnmower import (
    DURATION_S,
    FOV_DEG,
    FPS,
    FRAMES,
    HEIGHT_M,
    PITCH_DEG,
    degrees,
    true_pose,
)
from skytile_edge.formats.spreadsheets import to_csv

_ERRORS = (
    # The standard deviation of each, and the seconds in which it forgets itself.
    (1.2, 60),  # north, in metres
    (1.2, 60),  # east
    (0.6, 30),  # height
    (1.5, 30),  # heading, in degrees
    (0.5, 10),  # the gimbal's pitch
    (0.4, 10),  # and its roll
)
_COLUMNS = "t", "lat", "lon", "height_m", "yaw_deg", "pitch_deg", "roll_deg", "fov_deg"


class Drift:
    def __init__(self, seed: int = 0) -> None:
        random, (sigma, memory_s) = np.random.default_rng(seed), np.array(_ERRORS).T
        self._errors, kept = [random.normal(0, sigma)], np.exp(-1 / memory_s)
        for _ in range(int(DURATION_S) + 2):
            self._errors.append(kept * self._errors[-1] + random.normal(0, sigma * np.sqrt(1 - kept**2)))

    def __call__(self, t: float) -> list[float]:
        """North, east and up; yaw, pitch and roll."""
        second, share = divmod(min(max(t, 0), DURATION_S), 1)
        return np.dot((1 - share, share), self._errors[int(second) : int(second) + 2]).tolist()


def poses_csv() -> bytes:
    """What the autopilot would report at each frame, for a machine without pymavlink."""
    drift, rows = Drift(), []
    for t in (index / FPS for index in range(FRAMES)):
        pose, (north, east, up, yaw, pitch, roll) = true_pose(t), drift(t)
        place = degrees(pose.north_m + north, pose.east_m + east)
        values = t, *place, HEIGHT_M + up, (pose.heading_deg + yaw) % 360, PITCH_DEG - pitch, roll, FOV_DEG
        rows.append({name: round(value, 7) for name, value in zip(_COLUMNS, values, strict=True)})
    return to_csv(_COLUMNS, rows)
