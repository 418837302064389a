"""Boxes as arrays. A *row* is `x1, y1, x2, y2, score, class_id`; `polygons` adds an oriented box's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Image = NDArray[np.uint8]
"""Height × width × 3, BGR: the one colour order inside skytile."""


def area(xyxy: Floats) -> Floats:
    return (xyxy[..., 2] - xyxy[..., 0]) * (xyxy[..., 3] - xyxy[..., 1])


def at_edge(xyxy: Floats, sizes: Ints) -> NDArray[np.bool_]:
    """Whether each box touches its frame's edge, which may have cut it."""
    return np.asarray(((xyxy[:, :2] < 1) | (xyxy[:, 2:] > sizes - 1)).any(axis=1))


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


def overlapping_spans(starts: Floats, ends: Floats) -> tuple[Ints, Ints]:
    """The pairs of intervals that overlap, each once, by one sort and not by comparing all with all."""
    order = np.argsort(starts, kind="stable")
    after = np.arange(1, len(order) + 1)
    counts = np.maximum(np.searchsorted(starts[order], ends[order]) - after, 0)
    later = np.arange(counts.sum()) + np.repeat(after - np.cumsum(counts) + counts, counts)
    return np.repeat(order, counts), order[later]


def overlapping_pairs(rows: Floats) -> tuple[Ints, Ints, Floats]:
    """The pairs of rows of one class that overlap, the earlier row first, and the area that each shares."""
    x1, y1, x2, y2, _, class_id = np.ascontiguousarray(rows.T)
    a, b = overlapping_spans(x1, x2)
    height = np.minimum(y2[a], y2[b]) - np.maximum(y1[a], y1[b])
    meet = (height > 0) & (class_id[a] == class_id[b])
    a, b = np.minimum(a, b)[meet], np.maximum(a, b)[meet]
    return a, b, height[meet] * (np.minimum(x2[a], x2[b]) - np.maximum(x1[a], x1[b]))
