"""The poses of many frames as arrays, and the ray through each pixel."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skytile_edge.boxes import Floats, Ints
from skytile_edge.pose import Pose
from skytile_ground.geometry import errors, rotations

_NEWTON_STEPS, _CONVERGED = 8, 1e-3
_FARTHEST_LAT = 89.9


@dataclass(frozen=True, eq=False)
class Cameras:
    """One row a frame, with NaN for what is unknown."""

    lat: Floats
    lon: Floats
    height_m: Floats
    altitude_m: Floats
    lens: Floats
    """`fx, fy, cx, cy, k1, k2, p1, p2, k3`."""
    axes: Floats
    sigmas: Floats
    """Of each of `errors.PARAMETERS`."""

    @classmethod
    def of(cls, poses: Sequence[Pose | None]) -> "Cameras":
        table = np.full((len(poses), 13 + len(errors.PARAMETERS)), np.nan)
        axes = np.full((len(poses), 3, 3), np.nan)
        for at, pose in enumerate(poses):
            if pose and is_aimed(pose):
                assert pose.lens and pose.yaw_deg is not None and pose.pitch_deg is not None
                lens = pose.lens
                place = pose.lat, pose.lon, pose.height_m, pose.altitude_m
                bend = lens.distortion if len(lens.distortion) else (0,) * 5
                table[at] = [*place, lens.fx, lens.fy, lens.cx, lens.cy, *bend, *errors.sigmas(pose)]
                axes[at] = rotations.matrix(pose.yaw_deg, pose.pitch_deg, pose.roll_deg or 0)
        lat, lon, height_m, altitude_m = table[:, :4].T
        return cls(lat, lon, height_m, altitude_m, table[:, 4:13], axes, table[:, 13:])

    def rays(self, frame: Ints, pixels: Floats) -> Floats:
        """North, east and down, each one unit long on its optical axis."""
        lens = self.lens[frame]
        flat: Floats = (pixels - lens[:, 2:4]) / lens[:, :2]
        if (np.abs(self.lens[:, 4:]) > 0).any():
            flat = _undistorted(flat, lens[:, 4:])
        axes = self.axes[frame]
        return axes[:, :, 0] + axes[:, :, 1] * flat[:, :1] + axes[:, :, 2] * flat[:, 1:]


def is_aimed(pose: Pose) -> bool:
    """Its place, its direction and its lens are known. An unknown roll is taken as level."""
    if pose.lat is None or pose.lon is None or pose.yaw_deg is None or pose.pitch_deg is None:
        return False
    has_lens = pose.lens is not None and pose.lens.fx > 0 and pose.lens.fy > 0
    return has_lens and abs(pose.lat) <= _FARTHEST_LAT and math.isfinite(pose.yaw_deg + pose.pitch_deg)


@np.errstate(invalid="ignore")
def _undistorted(seen: Floats, coefficients: Floats) -> Floats:
    """NaN where the model has no answer. OpenCV's own inverse takes one lens, and is off at the corners."""
    k1, k2, p1, p2, k3 = coefficients.T
    point = target = seen[:, 0] + 1j * seen[:, 1]
    skew = p2 + 1j * p1
    for _ in range(_NEWTON_STEPS):
        square = point.real**2 + point.imag**2
        gain = 1 + square * (k1 + square * (k2 + square * k3))
        miss = point * gain + 2 * square * skew + skew.conj() * point**2 - target
        if not (np.abs(miss) > _CONVERGED / 10).any():
            break
        growth = 2 * (k1 + square * (2 * k2 + 3 * square * k3))
        outward = (point.conj() * miss).real * growth / np.maximum(gain + growth * square, 0.05)
        point = point - (miss - point * outward) / np.maximum(gain, 0.05)
        point = point / np.maximum(np.abs(point) / 10, 1)  # one that runs away must not overflow
    point = np.where(np.abs(miss) < _CONVERGED, point, np.nan)
    return np.column_stack([point.real, point.imag])
