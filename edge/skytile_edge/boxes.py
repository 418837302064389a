"""Boxes as arrays. A *row* is `x1, y1, x2, y2, score, class_id`, here and in every file."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Image = NDArray[np.uint8]
"""Height × width × 3, BGR: the one colour order inside skytile."""


def area(xyxy: Floats) -> Floats:
    return (xyxy[..., 2] - xyxy[..., 0]) * (xyxy[..., 3] - xyxy[..., 1])


def intersection(a: Floats, b: Floats) -> Floats:
    """The area that each box of `a` shares with each box of `b`. Columns past the fourth are ignored."""
    width = np.minimum(a[:, None, 2], b[None, :, 2]) - np.maximum(a[:, None, 0], b[None, :, 0])
    height = np.minimum(a[:, None, 3], b[None, :, 3]) - np.maximum(a[:, None, 1], b[None, :, 1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def iou(a: Floats, b: Floats) -> Floats:
    """The IoU of each box of `a` with each box of `b`; 0 between empty boxes."""
    shared = intersection(a, b)
    return shared / np.maximum(area(a)[:, None] + area(b)[None, :] - shared, 1e-30)


def class_iou(a: Floats, b: Floats) -> Floats:
    """As `iou` for two sets of rows, and 0 wherever the classes differ."""
    return iou(a, b) * (a[:, None, 5] == b[None, :, 5])
