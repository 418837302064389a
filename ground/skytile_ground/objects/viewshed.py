"""The ground within a frame's outline that the terrain hides from the camera."""

from typing import Any

import numpy as np
import shapely

from skytile_edge.boxes import Floats, Ints
from skytile_ground.alignment.survey import Survey

_CELLS, _FEWEST_CELLS = 64, 16
_CLEAR_M = 0.5


def hidden_ground(survey: Survey, frames: Ints, outlines: Floats) -> Any:
    """An array of shapes, in metres: one for each window, given by its frame and by points all over it.

    None with no terrain.
    """
    if not survey.terrain:
        return None
    distinct, which = np.unique(frames, return_inverse=True)
    shapes = np.empty(len(distinct), object)
    shapes[:] = [_hidden(survey, frame, outlines[frames == frame].reshape(-1, 2)) for frame in distinct]
    return shapes[which]


def _hidden(survey: Survey, frame: int, points: Floats) -> Any:
    """A cell is hidden if the ray to its middle meets the ground sooner."""
    terrain, cameras, points = survey.terrain, survey.cameras, points[np.isfinite(points[:, 0])]
    if not terrain or len(points) < 3:
        return shapely.Polygon()
    low, span = points.min(axis=0), np.ptp(points, axis=0).clip(1)
    counts = (2 * span / terrain.cell_m).clip(_FEWEST_CELLS, _CELLS).astype(int)
    step = span / counts
    xy = low + (np.indices(counts).reshape(2, -1).T + 0.5) * step
    heights_m = terrain.heights_at(*survey.plane.to_lat_lon(xy).T)
    drop_m = cameras.altitude_m[frame] - heights_m
    slope = (xy - survey.plane.to_xy(cameras.lat[frame], cameras.lon[frame])) / drop_m.clip(0.1)[:, None]

    # Ground can hide only where it falls away more steeply than some ray does, as it seldom does from above.
    rises = np.hypot(*np.gradient(heights_m.reshape(counts), *step)).ravel()
    if np.nanmax(rises * np.hypot(*slope.T), initial=0) < 0.5 and not np.isnan(heights_m).any():
        return shapely.Polygon()
    lat, lon, altitude_m = (
        np.full(len(xy), each[frame]) for each in (cameras.lat, cameras.lon, cameras.altitude_m)
    )
    is_hidden = ~(terrain.meet(lat, lon, altitude_m, slope)[0] > drop_m * 0.99 - _CLEAR_M)

    # Each stretch of a column is one box.
    edges = np.diff(np.pad(is_hidden.reshape(counts), [(0, 0), (1, 1)]).astype(int))
    starts, ends = np.argwhere(edges > 0), np.argwhere(edges < 0) + np.array([1, 0])
    return shapely.union_all(shapely.box(*np.hstack([low + starts * step, low + ends * step]).T))
