"""The seam merge's two steps that differ for oriented boxes: how pieces agree, and the box around them."""

import cv2
import numpy as np

from skytile_edge.boxes import Floats
from skytile_edge.polygons import Polygons, clip, clip_to_boxes, corners_of, polygon_area

_MAJOR_SHARE = 0.5


def shares(parts_a: Polygons, parts_b: Polygons, wholes_b: Polygons) -> tuple[Floats, Floats]:
    """Of two boxes' parts in the area that both tiles saw: their IoU, and the share of the smaller."""
    shared, a, b = map(polygon_area, (clip(parts_a, wholes_b), parts_a, parts_b))
    return shared / np.maximum(a + b - shared, 1e-30), shared / np.maximum(np.minimum(a, b), 1e-30)


def enclose(pieces: Polygons, windows: Floats) -> Floats:
    """The corners of the rectangle around one object's pieces, each as far as its own tile saw.

    The angle of a small piece says little. So the large ones set the angle, and a small one moves only the
    side that it lies furthest beyond.
    """
    pieces = clip_to_boxes(pieces, windows)
    areas = polygon_area(pieces)
    is_major = areas >= _MAJOR_SHARE * areas.max()
    degrees = cv2.minAreaRect(corners_of(pieces[is_major]).reshape(-1, 2).astype(np.float32))[2]
    turn = np.exp(1j * np.radians(degrees))
    level = pieces / turn
    reaches = np.column_stack(
        [side.max(axis=1) for side in (-level.real, -level.imag, level.real, level.imag)]
    )
    sides = reaches[is_major].max(axis=0)
    furthest = (reaches - sides).argmax(axis=1)
    np.maximum.at(sides, furthest, reaches[np.arange(len(pieces)), furthest])
    x1, y1, x2, y2 = sides * (-1, -1, 1, 1)
    return corners_of(np.array([x1 + 1j * y1, x2 + 1j * y1, x2 + 1j * y2, x1 + 1j * y2]) * turn)
