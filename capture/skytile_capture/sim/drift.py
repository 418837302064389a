"""What the simulated survey's aircraft has wrong about its own pose."""

from typing import NamedTuple

import numpy as np

from skytile_capture.sim import lawnmower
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


class ReportedPose(NamedTuple):
    lat: float
    lon: float
    height_m: float
    yaw_deg: float
    pitch_deg: float
    roll_deg: float


class Drift:
    def __init__(self) -> None:
        random = np.random.default_rng(0)
        sigma, memory_s = np.array(_ERRORS).T
        self._errors, kept = [random.normal(0, sigma)], np.exp(-1 / memory_s)
        for _ in range(int(lawnmower.DURATION_S) + 2):
            self._errors.append(kept * self._errors[-1] + random.normal(0, sigma * np.sqrt(1 - kept**2)))

    def reported(self, t: float) -> ReportedPose:
        second, share = divmod(min(max(t, 0), lawnmower.DURATION_S), 1)
        either_side = self._errors[int(second) : int(second) + 2]
        north, east, up, yaw, pitch, roll = np.dot((1 - share, share), either_side).tolist()
        true = lawnmower.true_pose(t)
        lat, lon = lawnmower.degrees(true.north_m + north, true.east_m + east)
        yaw_deg = (true.heading_deg + yaw) % 360
        return ReportedPose(lat, lon, lawnmower.HEIGHT_M + up, yaw_deg, lawnmower.PITCH_DEG - pitch, roll)


def poses_csv() -> bytes:
    """What the autopilot would report at each frame, for a machine without pymavlink."""
    drift, rows = Drift(), []
    for t in (index / lawnmower.FPS for index in range(lawnmower.FRAMES)):
        row = {"t": t, **drift.reported(t)._asdict(), "fov_deg": lawnmower.FOV_DEG}
        rows.append({name: round(value, 7) for name, value in row.items()})
    return to_csv(list(rows[0]), rows)
