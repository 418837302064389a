"""A flight log as arrays, so that every offset of a camera's clock can be tried at once."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from skytile_edge.boxes import Floats
from skytile_edge.pose import Pose
from skytile_ground.geometry import rotations
from skytile_ground.geometry.earth import Plane
from skytile_ground.pose.corrections import Corrections

TICK_S = 0.1
"""Between the offsets that are tried."""
_EVERY_S, _MAY_BE_GAP_S, _APART_S = 0.19, 1.5, 60.0
_LEVER_M = 25.0  # so that 10° counts as about 6 m
_RIVALS, _NEAR_S = 200, 1.0


class Offset(NamedTuple):
    s: float
    """Added to a frame's time, it gives the log's."""
    error_s: float = 0.0


class Track:
    """A row is metres north, east and up, and then the camera's axes. What is unknown is NaN."""

    def __init__(
        self, times: Sequence[float], pose_at: Callable[[float], Pose | None], correct: Corrections
    ) -> None:
        kept = [times[0]]
        for t in times:
            if t - kept[-1] > _MAY_BE_GAP_S:
                kept.append((kept[-1] + t) / 2)
            if t - kept[-1] > _EVERY_S:
                kept.append(t)
        kept.append(max(times[-1], kept[-1] + 0.001))
        poses = [
            correct(pose, None) if pose and pose.lat is not None else None for pose in map(pose_at, kept)
        ]
        self.poses = list(filter(None, poses))
        first = self.poses[0] if self.poses else Pose()
        self._plane, self.times = Plane(first.lat or 0, first.lon or 0), np.array(kept)
        self._rows = np.array([_row(pose) if pose else [math.nan] * 12 for pose in poses])
        self._rows[:, :2] = self.north_east(self._rows[:, :2])

    def north_east(self, lat_lon: Floats) -> Floats:
        return self._plane.to_xy(lat_lon[:, 0], lat_lon[:, 1])[:, ::-1]

    def at(self, times: Floats, columns: slice = slice(None)) -> Floats:
        after = np.searchsorted(self.times, times).clip(1, len(self.times) - 1)
        share = (times - self.times[after - 1]) / (self.times[after] - self.times[after - 1])
        share = np.where((share < 0) | (share > 1), np.nan, share)[..., None]
        return self._rows[after - 1, columns] * (1 - share) + self._rows[after, columns] * share

    def places(self, times: Floats) -> Floats:
        return self.at(times, slice(2))

    def ticks(self, margin_s: float = 0.0) -> Floats:
        """Evenly through each of its sorties."""
        known = self.times[np.isfinite(self._rows[:, 0])]
        sorties = np.split(known, np.flatnonzero(np.diff(known) > _APART_S + 2 * margin_s) + 1)
        ticks = [np.arange(each[0] - margin_s, each[-1] + margin_s, TICK_S) for each in sorties]
        return np.concatenate(ticks)

    def settle(self, times: Floats, offsets: Floats, tolerance_m: float) -> Offset | None:
        """The first of `offsets`, if every other gives frames at these times much the same poses."""
        if not len(offsets):
            return None
        best, apart_s = self.at(times + offsets[0]), np.abs(offsets - offsets[0])
        is_known = np.isfinite(best[:, 0])
        for rival in offsets[np.argsort(-apart_s)][:: len(offsets) // _RIVALS + 1]:
            changes = (self.at(times + rival) - best)[is_known]
            changes = changes[np.isfinite(changes[:, 0])]
            changes[:, 3:] *= _LEVER_M
            if 2 * len(changes) <= is_known.sum() or np.sqrt(np.nansum(changes**2, 1)).mean() > tolerance_m:
                return None
        return Offset(float(offsets[0]), float(apart_s[apart_s <= _NEAR_S].max()) / 2.5)


def _row(pose: Pose) -> list[float | None]:
    pitch_deg = 90 if pose.pitch_deg is None else pose.pitch_deg
    axes = rotations.matrix(pose.yaw_deg or 0, pitch_deg, pose.roll_deg or 0)
    return [pose.lat, pose.lon, math.nan if pose.height_m is None else pose.height_m, *axes.ravel()]
