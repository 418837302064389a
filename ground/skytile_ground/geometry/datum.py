"""Ties an aircraft's altitudes to a terrain file. Sea level, the ellipsoid and a barometer differ by tens of
metres, and neither file says which it uses. The take-off point is on the ground in both."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skytile_edge.boxes import Floats
from skytile_edge.pose import Pose
from skytile_ground.geometry.earth import Plane
from skytile_ground.geometry.terrain import Terrain
from skytile_ground.pose_options import PoseOptions

SAME_TAKEOFF_M = 4.0
_LANDED_M, _PAD_M = 0.5, 0.5
_RINGS = np.geomspace(10, 600, 24)[:, None] * np.exp(2j * np.pi * np.arange(32) / 32)
_AROUND = np.column_stack([_RINGS.real.ravel(), _RINGS.imag.ravel()])
_ONE_DATUM_M, _ANOTHER_DATUM_M = 3.0, 50.0


class Anchor(NamedTuple):
    altitude_m: float
    """Of the take-off point, as the terrain has it."""
    error_m: float


class Anchors:
    """One for each take-off, found from the first pose of that flight."""

    def __init__(self, terrain: Terrain, options: PoseOptions) -> None:
        self._is_given = options.altitude_offset_m is not None or options.takeoff_altitude_m is not None
        self._terrain, self._anchors = terrain, list[tuple[float | None, Anchor]]()

    def tied(self, pose: Pose) -> tuple[Pose, float]:
        """With its altitude in the terrain's datum; and the standard deviation of that."""
        if pose.lat is None or pose.lon is None or (self._is_given and pose.altitude_m is not None):
            return pose, 0.0
        if pose.height_m is None:
            return pose, _ANOTHER_DATUM_M / 2
        level_m = takeoff_level(pose)
        anchor = next((each for level, each in self._anchors if _is_same(level, level_m)), None)
        if not anchor and (anchor := _anchor(self._terrain, pose.lat, pose.lon, pose.height_m, level_m)):
            self._anchors.append((level_m, anchor))
        if not anchor:
            return replace(pose, altitude_m=math.nan), 0.0
        return replace(pose, altitude_m=anchor.altitude_m + pose.height_m), anchor.error_m


def takeoff_level(pose: Pose) -> float | None:
    """In the aircraft's own datum."""
    return None if pose.altitude_m is None or pose.height_m is None else pose.altitude_m - pose.height_m


def weighted_quantile(values: Floats, weights: Floats, share: float) -> float:
    order = np.argsort(values)
    total = weights[order].cumsum()
    return float(values[order][np.searchsorted(total, share * total[-1])])


def _is_same(a: float | None, b: float | None) -> bool:
    return a is b if a is None or b is None else abs(a - b) <= SAME_TAKEOFF_M


def _anchor(
    terrain: Terrain, lat: float, lon: float, height_m: float, level_m: float | None
) -> Anchor | None:
    """An aircraft that is in the air took off somewhere near, and likelier where the two datums agree."""
    below_m = terrain.height_at(lat, lon)
    if abs(height_m) < _LANDED_M and math.isfinite(below_m):
        return Anchor(below_m, _PAD_M)
    places = terrain.heights_at(*Plane(lat, lon).to_lat_lon(_AROUND).T)
    places = places[np.isfinite(places) & ~(places + height_m < below_m)]
    if not len(places):
        return None
    weights = np.ones(len(places))
    if level_m is not None:
        gap_m = places - level_m
        weights = np.exp(-((gap_m / _ONE_DATUM_M) ** 2) / 2) / _ONE_DATUM_M
        weights += 1 / (1 + (gap_m / _ANOTHER_DATUM_M) ** 2) / _ANOTHER_DATUM_M / 2
    middle_m = weighted_quantile(places, weights, 0.5)
    error_m = weighted_quantile(np.abs(places - middle_m), weights, 0.97) / 1.96
    if level_m is not None and abs(level_m - middle_m) < min(error_m, 2 * _ONE_DATUM_M):
        middle_m = level_m
    return Anchor(middle_m, max(error_m, _PAD_M))
