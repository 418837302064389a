"""Oriented boxes. Their rows have eight more columns, the corners, and begin with the upright hull.

Polygons are held as N × vertices complex numbers, x + iy. shapely takes several times as long a pair, and
OpenCV's intersection goes wrong on collinear edges.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from skytile_edge.boxes import Floats, Ints, area, overlapping_pairs

Polygons = NDArray[np.complexfloating[Any, Any]]
ROW, ORIENTED_ROW = 6, 14
"""Columns."""
CORNERS = slice(ROW, ORIENTED_ROW)
_EPSILON = 1e-7


def is_oriented(rows: Floats) -> bool:
    return rows.shape[-1] >= ORIENTED_ROW


def polygons_of(corners: Floats) -> Polygons:
    """From N × 8."""
    return corners[:, 0::2].astype(float) + 1j * corners[:, 1::2]


def corners_of(polygons: Polygons) -> Floats:
    return np.ascontiguousarray(polygons, complex).view(float)


def hulls(corners: Floats) -> Floats:
    xs, ys = corners[:, 0::2], corners[:, 1::2]
    return np.column_stack([xs.min(axis=1), ys.min(axis=1), xs.max(axis=1), ys.max(axis=1)])


def upright_corners(xyxy: Floats) -> Floats:
    return xyxy[:, [0, 1, 2, 1, 2, 3, 0, 3]]


def polygon_area(polygons: Polygons) -> Floats:
    return np.abs(_signed_area(polygons))


def clip(polygons: Polygons, convex: Polygons) -> Polygons:
    """The part of each polygon that lies in its partner. A part repeats a vertex where it has few."""
    turning = np.sign(_signed_area(convex))
    sides = (np.roll(convex, -1, axis=1) - convex).conj() * turning[:, None]
    polygons = np.where(turning[:, None] == 0, polygons[:, :1], polygons)
    for start, side in zip(convex.T, sides.T, strict=True):
        depth = ((polygons - start[:, None]) * side[:, None]).imag
        if len(which := np.unique(np.flatnonzero(depth < 0) // depth.shape[1])):
            cut = _cut(polygons[which], depth[which])
            polygons = np.hstack([polygons, *[polygons[:, :1]] * (cut.shape[1] - polygons.shape[1])])
            polygons[which] = cut
    return polygons


def clip_to_boxes(polygons: Polygons, xyxy: Floats) -> Polygons:
    return clip(polygons, polygons_of(upright_corners(xyxy)))


def own_area(rows: Floats) -> Floats:
    """Of an oriented box itself, not of its hull."""
    return polygon_area(polygons_of(rows[:, CORNERS])) if is_oriented(rows) else area(rows)


def meeting_pairs(rows: Floats) -> tuple[Ints, Ints, Floats]:
    """As `overlapping_pairs`, with the area that the boxes themselves share."""
    a, b, shared = overlapping_pairs(rows[:, :ROW])
    if is_oriented(rows):
        shared = polygon_area(clip(polygons_of(rows[a, CORNERS]), polygons_of(rows[b, CORNERS])))
    return a, b, shared


def probiou(a: Polygons, b: Polygons) -> Floats:
    """For each pair of rectangles, one less the Hellinger distance of Gaussians with their moments."""
    (spread_a, slant_a, area_a), (spread_b, slant_b, area_b) = _moments(a), _moments(b)
    spread, slant, apart = spread_a + spread_b, slant_a + slant_b, a.mean(axis=1) - b.mean(axis=1)
    determinant = np.maximum(spread**2 - np.abs(slant) ** 2, _EPSILON) / 4
    distance = (spread * np.abs(apart) ** 2 - (slant.conj() * apart**2).real) / (8 * determinant)
    likeness = np.exp(-distance) * np.sqrt(area_a * area_b / (36 * determinant))
    return 1 - np.sqrt(np.maximum(1 - likeness, 0))


def _moments(rectangles: Polygons) -> tuple[Floats, Polygons, Floats]:
    """The covariance as xx + yy and xx - yy + 2i·xy, and the area."""
    u, v = rectangles[:, 1] - rectangles[:, 0], rectangles[:, 3] - rectangles[:, 0]
    return (np.abs(u) ** 2 + np.abs(v) ** 2) / 12, (u**2 + v**2) / 12, np.abs((u.conj() * v).imag)


def _signed_area(polygons: Polygons) -> Floats:
    spokes = polygons[:, 1:] - polygons[:, :1]
    return (spokes[:, :-1].conj() * spokes[:, 1:]).imag.sum(axis=1) / 2


def _cut(polygons: Polygons, depth: Floats) -> Polygons:
    """What lies at a depth of 0 or more: one step of Sutherland and Hodgman's clipping."""
    ahead, depth_ahead = np.roll(polygons, -1, axis=1), np.roll(depth, -1, axis=1)
    crosses = (depth >= 0) != (depth_ahead >= 0)
    crossings = polygons + depth / np.where(crosses, depth - depth_ahead, 1) * (ahead - polygons)
    kept = np.stack([depth >= 0, crosses], axis=2).reshape(len(depth), -1)
    place = kept.cumsum(axis=1) - 1
    points = np.stack([polygons, crossings], axis=2).reshape(kept.shape)
    first = points[np.arange(len(kept)), kept.argmax(axis=1)]
    cut = np.repeat(first[:, None], max(depth.shape[1], place[:, -1].max() + 1), axis=1)
    cut[np.nonzero(kept)[0], place[kept]] = points[kept]
    return cut
