"""Oriented boxes in plain shapely, to hold skytile's own geometry against."""

import numpy as np
import shapely
from shapely import affinity


def rectangle(x, y, length, width, radians):
    level = shapely.box(x - length / 2, y - width / 2, x + length / 2, y + width / 2)
    return affinity.rotate(level, radians, use_radians=True)


def corners(polygon):
    return np.ravel(polygon.exterior.coords[:4])


def polygons(eights):
    return shapely.polygons(np.reshape(eights, (-1, 4, 2)))


def polygon_iou(a, b):
    """Each of `a` with each of `b`."""
    a, b = np.array(a, object)[:, None], np.array(b, object)[None]
    shared = shapely.area(shapely.intersection(a, b))
    return shared / np.maximum(shapely.area(a) + shapely.area(b) - shared, 1e-30)


def row_iou(a, b):
    """Of rows with their corners, and 0 between classes."""
    return polygon_iou(polygons(a[:, 6:]), polygons(b[:, 6:])) * (a[:, None, 5] == b[:, 5])
