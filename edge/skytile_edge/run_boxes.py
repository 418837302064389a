"""The boxes of a whole run as arrays, and their overlaps, in time proportional to their number."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from skytile_edge.boxes import Floats, Ints, area
from skytile_edge.parallel_arrays import ParallelArrays
from skytile_edge.polygons import clip, polygon_area, polygons_of

MIN_IOU = 0.5 - 1e-9
"""A half counts, however the subtraction of two coordinates rounds."""
_PAIRS_AT_ONCE = 200_000
_MIN_CELL_PX, _SLACK_PX = 32, 0.01


@dataclass(frozen=True, eq=False)
class Boxes(ParallelArrays):
    """The boxes of many frames, as parallel arrays. Labels have a score of 1."""

    frame: Ints
    xyxy: Floats
    score: Floats
    class_id: Ints
    track_id: Ints | None = None
    corners: Floats | None = None
    """N × 8, where the boxes are oriented. `xyxy` is then their upright hull."""

    @property
    def rows(self) -> Floats:
        return np.column_stack([self.xyxy, self.score, self.class_id])

    @property
    def rows_with_corners(self) -> Floats:
        return self.rows if self.corners is None else np.hstack([self.rows, self.corners])


def _near(a: Boxes, b: Boxes) -> Iterator[tuple[Ints, Ints]]:
    """Indices of the pairs in which `b` may hold the centre of `a`, as it must if they share half of `a`.

    Each `b` is filed in the grid whose cells are just larger than it, so it lies in four at most.
    """
    centres, low, high = (
        (a.xyxy[:, :2] + a.xyxy[:, 2:]) / 2,
        b.xyxy[:, :2] - _SLACK_PX,
        b.xyxy[:, 2:] + _SLACK_PX,
    )
    levels = np.ceil(np.log2((high - low).max(axis=1).clip(_MIN_CELL_PX))).astype(int)
    for level in np.unique(levels).tolist():
        members = np.flatnonzero(levels == level)
        first, last = (np.floor(ends[members] / 2.0**level).astype(np.int64) for ends in (low, high))
        cells = first[:, None] + np.array([(0, 0), (0, 1), (1, 0), (1, 1)])
        row, corner = np.nonzero((cells <= last[:, None]).all(axis=2))
        keys = _cell_keys(b.frame[members[row]], cells[row, corner])
        order = np.argsort(keys, kind="stable")
        wanted = _cell_keys(a.frame, np.floor(centres / 2.0**level).astype(np.int64))
        for i, at in _equal(wanted, keys[order]):
            yield i, members[row[order[at]]]


def _cell_keys(frames: Ints, cells: Ints) -> Ints:
    """Far cells may share a key, which only adds pairs to be measured."""
    return frames.astype(np.int64) << 32 | (cells[:, 0] & 0xFFFF) << 16 | cells[:, 1] & 0xFFFF


def _equal(keys: Ints, ordered: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Indices of every pair of equal keys, a bounded number at a time."""
    first = np.searchsorted(ordered, keys)
    count = np.searchsorted(ordered, keys, side="right") - first
    before = np.cumsum(count) - count
    for rows in np.split(np.arange(len(keys)), np.flatnonzero(np.diff(before // _PAIRS_AT_ONCE)) + 1):
        i = np.repeat(rows, count[rows])
        if len(i):
            yield i, first[i] + np.arange(len(i)) - (before[i] - before[rows[0]])


def overlaps(a: Boxes, b: Boxes, *, inside: bool = False) -> tuple[Ints, Ints, Floats]:
    """Indices and IoU of the pairs that reach 0.5. With `inside`, the share of `a` in `b` replaces IoU.

    Where both are oriented, that is of the polygons.
    """
    kept: list[tuple[Ints, Ints, Floats]] = [(np.empty(0, int), np.empty(0, int), np.empty(0))]
    for i, j in _near(a, b):
        shared, ours, theirs = _areas(a, i, b, j)
        share = shared / np.maximum(ours if inside else ours + theirs - shared, 1e-12)
        close = share >= MIN_IOU
        kept.append((i[close], j[close], share[close]))
    rows, columns, shares = map(np.concatenate, zip(*kept, strict=True))
    order = np.lexsort((columns, rows))
    return rows[order], columns[order], shares[order]


def _areas(a: Boxes, i: Ints, b: Boxes, j: Ints) -> tuple[Floats, Floats, Floats]:
    """For each pair: what the two share, and each one's own. A label may be concave, so `a` clips."""
    if a.corners is not None and b.corners is not None:
        ours, theirs = polygons_of(a.corners[i]), polygons_of(b.corners[j])
        return polygon_area(clip(theirs, ours)), polygon_area(ours), polygon_area(theirs)
    p, q = a.xyxy[i], b.xyxy[j]
    sides = np.maximum(np.minimum(p[:, 2:], q[:, 2:]) - np.maximum(p[:, :2], q[:, :2]), 0)
    return sides[:, 0] * sides[:, 1], area(p), area(q)
