"""Puts the flights of one run on one level, and finds how high the ground under them lies."""

from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from skytile_edge.boxes import Floats, Ints
from skytile_edge.pose import Pose
from skytile_ground.alignment.survey import USUAL_HEIGHT_M, Survey
from skytile_ground.geometry.datum import SAME_TAKEOFF_M, takeoff_level, weighted_quantile
from skytile_ground.geometry.surface import Heights, Surface

_CELL_DROPS, _MIN_CELL_M = 0.5, 5.0
_WEATHER_SHARE = 0.7  # of two take-offs' difference, what may be only a barometer's drift
_FRAMES_A_FLIGHT, _SIGNIFICANT, _MIN_ERROR_M = 8, 3.0, 0.5


def flights_of(poses: list[Pose | None]) -> tuple[Ints, Floats]:
    """Each frame's flight, by its altitude less its height; and the flights' take-off levels, rising."""
    levels = np.array([takeoff_level(pose) if pose else None for pose in poses], float)
    known = np.sort(levels[np.isfinite(levels)])
    groups = np.split(known, np.flatnonzero(np.diff(known) > SAME_TAKEOFF_M) + 1)
    # Heights that follow the ground make many levels, or broad ones, and none is a take-off.
    is_few = 1 < len(groups) <= max(2, len(known) // _FRAMES_A_FLIGHT)
    if not is_few or max(map(np.std, groups)) > SAME_TAKEOFF_M:
        return np.zeros(len(poses), int), np.zeros(1)
    flight = np.searchsorted([group[0] for group in groups[1:]], np.nan_to_num(levels, nan=-np.inf), "right")
    return flight, np.array([np.median(group) for group in groups])


def on_one_level(survey: Survey, flight: Ints, levels_m: Floats) -> Survey:
    """Flights over the same ground get their heights above the lowest of their take-off points."""
    if len(levels_m) < 2 or survey.terrain:
        return survey
    cameras = survey.cameras  # one that is below its own take-off point has no footprint yet
    under = np.column_stack(
        [survey.plane.to_xy(cameras.lat, cameras.lon), np.full(len(flight), USUAL_HEIGHT_M)]
    )
    every = np.where(np.isfinite(survey.footprints), survey.footprints, under)
    circles = [every[(flight == each) & np.isfinite(every[:, 0])] for each in range(len(levels_m))]
    site = connected_components(np.array([[_overlap(a, b) for a in circles] for b in circles]))[1]
    lowest_m = levels_m[np.unique(site, return_index=True)[1]]
    lift_m = (levels_m - lowest_m[site])[flight]
    return replace(survey.raised(lift_m), datum_m=_WEATHER_SHARE * lift_m)


def with_ground(survey: Survey, flight: Ints, heights: Heights, frame: Ints) -> Survey:
    """With what these heights show: the ground's shape, or a terrain file's datum. `frame` measured each."""
    if not len(heights):
        return survey
    by_flight = {each: heights[flight[frame] == each] for each in np.unique(flight[frame]).tolist()}
    if survey.terrain:
        return _tied_to_terrain(survey, flight, by_flight)
    cell_m = max(_CELL_DROPS * float(np.median(survey.cameras.height_m[frame] - heights.z_m)), _MIN_CELL_M)
    joined, lift_m = list[Heights](), np.zeros(len(flight))
    # The first flight that shows the ground sets the level. One that shows none is in doubt against it.
    datum_m = np.full(len(flight), np.max(survey.datum_m))
    for each, own in by_flight.items():
        gap_m, error_m = 0.0, 0.0
        if joined:
            ground_m, ground_error_m = Surface(Heights.joined(joined), survey.plane, cell_m).at(own.xy)
            gap_m, error_m = _gap(ground_m - own.z_m, own.variance + ground_error_m**2)
            before_m = float(np.max(survey.datum_m))
            gap_m, error_m = _weighed(gap_m, np.hypot(error_m, ground_error_m.min()), before_m)
        lift_m[flight == each], datum_m[flight == each] = gap_m, error_m
        joined.append(replace(own, z_m=own.z_m + gap_m))
    surface = Surface(Heights.joined(joined), survey.plane, cell_m)
    return replace(survey.raised(lift_m), surface=surface, datum_m=datum_m)


def _tied_to_terrain(survey: Survey, flight: Ints, by_flight: dict[int, Heights]) -> Survey:
    assert survey.terrain
    lift_m, datum_m = np.zeros(len(flight)), survey.datum_m + np.zeros(len(flight))
    for each, own in by_flight.items():
        gaps = survey.terrain.heights_at(*survey.plane.to_lat_lon(own.xy).T) - own.z_m
        if (is_known := np.isfinite(gaps)).any():
            gap = _gap(gaps[is_known], own.variance[is_known])
            lift_m[flight == each], datum_m[flight == each] = _weighed(*gap, datum_m[flight == each].max())
    return replace(survey.raised(lift_m), datum_m=datum_m)


def _weighed(gap_m: float, error_m: float, before_m: float) -> tuple[float, float]:
    """How far to move a flight whose level had the error `before_m`, and its error then."""
    is_refuted = abs(gap_m) > _SIGNIFICANT * np.hypot(error_m, max(before_m, SAME_TAKEOFF_M / 2))
    share = 1.0 if is_refuted else before_m**2 / (before_m**2 + error_m**2)
    return share * gap_m, np.sqrt(share) * error_m


def _gap(gaps: Floats, variance: Floats) -> tuple[float, float]:
    """What they have in common, and its standard deviation."""
    error_m = 1.25 / np.sqrt((1 / variance).sum())
    return weighted_quantile(gaps, 1 / variance, 0.5), max(float(error_m), _MIN_ERROR_M)


def _overlap(a: Floats, b: Floats) -> bool:
    if not len(a) or not len(b):
        return False
    distance, nearest = KDTree(a[:, :2]).query(b[:, :2])
    return bool((distance < a[nearest, 2] + b[:, 2]).any())
