"""The ground that the detector saw, and how finely."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context
from itertools import groupby
from typing import Any

import numpy as np
import shapely
from shapely.affinity import translate

from skytile_edge.boxes import Floats
from skytile_ground.alignment.survey import Survey
from skytile_ground.geometry.earth import Plane
from skytile_ground.objects.viewshed import hidden_ground

PERSON_CM = 16
"""The coarsest pixel that shows a person. `builtin:colour` works at about 13, whatever the photo has."""

_BANDS_CM = 0.2, 0.5, 1, 2, 5, 10, PERSON_CM, 30, 50, 100
_COLUMNS, _ROWS, _STEP_WIDTHS, _SMOOTH_PX, _PATH_M = 9, 13, 0.1, 4.0, 0.5
_WINDOWS_AT_ONCE, _PLACES = 2000, 16
_ELSEWHERE_M = 500.0  # so long a step was not flown: it leads to another flight
_MARGIN, _WIDEST_MARGIN = 0.015, 0.3  # of the camera's height
_GRID = np.array([(x, y) for y in np.linspace(0, 1, _ROWS) for x in np.linspace(0, 1, _COLUMNS)])
_NODES = np.arange(len(_GRID)).reshape(_ROWS, _COLUMNS)
_BORDER = np.concatenate([_NODES[0], _NODES[1:, -1], _NODES[-1, -2::-1], _NODES[-2::-1, 0]])


@dataclass(frozen=True, eq=False)
class Coverage:
    """The ground whose finest view had pixels of at most `cm_per_px`, and that is in no finer band."""

    cm_per_px: float
    area_m2: float
    outline: Any
    """A shapely geometry, in longitude and latitude."""

    @property
    def rounded_cm(self) -> float:
        """To two digits, and never finer than it is."""
        return float(Context(prec=2, rounding=ROUND_CEILING).create_decimal(str(self.cm_per_px)))


def coverage(survey: Survey, windows: Floats) -> list[Coverage]:
    """Of these windows, finest first. It does not know of trees; nor, with no terrain, of hidden slopes.

    Each row is a frame, the corners of a part of it that the network saw, and that part's magnification.
    """
    windows = _distinct(survey, windows[survey.shows_ground[windows[:, 0].astype(int)]])
    if not len(windows):
        return []
    parts = np.array_split(windows, -(-len(windows) // _WINDOWS_AT_ONCE))
    xy, pixel_m = map(np.concatenate, zip(*(_on_the_ground(survey, part) for part in parts), strict=True))
    cm = np.nan_to_num(pixel_m * 100, nan=np.inf)
    hidden = hidden_ground(survey, windows[:, 0].astype(int), xy)
    bands, covered, finer_cm = [], shapely.Polygon(), 0.0
    for limit_cm in _BANDS_CM:
        is_fine = cm <= limit_cm
        (adds,) = np.nonzero((is_fine & (cm > finer_cm)).any(axis=1) & (is_fine.sum(axis=1) >= 3))
        if not len(adds):
            continue
        whole, part = adds[is_fine[adds].all(axis=1)], adds[~is_fine[adds].all(axis=1)]
        shapes = list(shapely.make_valid(shapely.polygons(xy[whole][:, _BORDER])))
        if len(part):
            points = shapely.multipoints(xy[part][is_fine[part]], indices=np.nonzero(is_fine[part])[0])
            shapes += list(shapely.convex_hull(points))
        if hidden is not None:
            shapes = list(shapely.difference(shapes, hidden[np.concatenate([whole, part])]))
        coarsest_cm, finer_cm = float(cm[adds][is_fine[adds]].max()), limit_cm
        shapes = shapely.simplify(shapes, _SMOOTH_PX * cm[adds].min() / 100)
        band = areas_of(shapely.difference(areas_of(shapely.union_all(shapes)), covered))
        if not band.is_empty:
            covered = shapely.union(covered, band)
            bands.append(
                Coverage(round(coarsest_cm, 2), round(band.area), areas_of(on_earth(band, survey.plane)))
            )
    return bands


def _distinct(survey: Survey, windows: Floats) -> Floats:
    """A video shows the same ground many times. Of each moment, each window is kept once."""
    frame = windows[:, 0].astype(int)
    frames, which = np.unique(frame, return_inverse=True)
    if len(frames) < 2:
        return windows
    moment = survey.moments(frames, np.zeros(len(survey.poses)), _STEP_WIDTHS, 1)
    ends = np.append(survey.steps(frames) > _STEP_WIDTHS, True)
    places = (windows[:, 1:5] / np.tile(survey.sizes[frame], 2) * _PLACES).round()
    keys = np.column_stack([(2 * moment + ends)[which], places, windows[:, 5]])
    return windows[np.unique(keys, axis=0, return_index=True)[1]]


def _on_the_ground(survey: Survey, windows: Floats) -> tuple[Floats, Floats]:
    """A grid over each window, and the size of the network's pixel at each node.

    Higher ground would be less ground, so it is taken to be as much higher as it well may be.
    """
    pixels = windows[:, None, 1:3] + (windows[:, 3:5] - windows[:, 1:3])[:, None] * _GRID
    hits = survey.cast(windows[:, 0].astype(int).repeat(len(_GRID)), pixels.reshape(-1, 2))
    higher_m = _MARGIN * hits.drop_m
    if survey.terrain or survey.surface:
        higher_m = np.clip(hits.doubt_m, higher_m, _WIDEST_MARGIN * hits.drop_m)
    xy = survey.plane.to_xy(hits.lat, hits.lon) - hits.slope * higher_m[:, None]
    return xy.reshape(pixels.shape), hits.pixel_m.reshape(len(windows), -1) / np.minimum(windows[:, 5:], 1)


def flight_path(survey: Survey) -> Any:
    """A shapely geometry, in longitude and latitude."""
    lat_lon = np.array([pose.place for pose in survey.poses if pose and pose.place], float).reshape(-1, 2)
    steps_m = np.hypot(*np.diff(survey.plane.to_xy(*lat_lon.T), axis=0).T)
    sorties = np.split(lat_lon, np.flatnonzero(steps_m > _ELSEWHERE_M) + 1)
    return shapely.MultiLineString([part for each in sorties for part in line_through(each).geoms])


def line_through(lat_lon: Floats) -> Any:
    if len(lat_lon) < 2:
        return shapely.MultiLineString()
    plane = Plane(*lat_lon[len(lat_lon) // 2].tolist())
    line = shapely.LineString(plane.to_xy(*lat_lon.T)).simplify(_PATH_M, preserve_topology=False)
    parts = shapely.get_parts(on_earth(line, plane)) if line.length else []
    return shapely.MultiLineString([part for part in parts if part.geom_type == "LineString"])


def on_earth(shape: Any, plane: Plane) -> Any:
    """One that crosses 180° is cut there, or a map would draw it around the world."""
    shape = shapely.transform(shape, plane.to_lon_lat)
    if shape.bounds[0] >= -180 and shape.bounds[2] <= 180:
        return shape
    shape = shapely.make_valid(shape)
    moved = (translate(shape, turn) for turn in (-360, 0, 360))
    parts = (shapely.intersection(each, shapely.box(-180, -90, 180, 90)) for each in moved)
    return shapely.GeometryCollection(
        [part for each in parts for part in shapely.get_parts(each) if not part.is_empty]
    )


def on_plane(shape: Any, plane: Plane) -> Any:
    """Its areas, in metres."""
    flat = shapely.transform(areas_of(shape), lambda points: plane.to_xy(*points.T[::-1]))
    return areas_of(shapely.union_all(shapely.make_valid(shapely.get_parts(flat))))


def joined_coverage(bands: Sequence[Coverage]) -> list[Coverage]:
    """Of several runs."""
    if not (bands := [band for band in bands if not band.outline.is_empty]):
        return []
    plane = Plane(*shapely.get_coordinates(bands[0].outline)[0, ::-1].tolist())
    joined, covered = [], shapely.Polygon()
    for _, group in groupby(
        sorted(bands, key=lambda at: at.cm_per_px), lambda at: bisect_left(_BANDS_CM, at.cm_per_px)
    ):
        own = list(group)
        seen = shapely.union_all([on_plane(band.outline, plane) for band in own])
        if (new := areas_of(shapely.difference(seen, covered))).area >= 1:
            covered = shapely.union(covered, seen)
            joined.append(Coverage(own[-1].cm_per_px, round(new.area), areas_of(on_earth(new, plane))))
    return joined


def areas_of(shape: Any) -> Any:
    parts = shapely.get_parts(shapely.get_parts(shape))
    return shapely.MultiPolygon([part for part in parts if part.geom_type == "Polygon" and not part.is_empty])
