"""The seam merge. Only boxes that reach a seam are compared, and every seam at once.

Boxes are held by column here, as 6 × N, since numpy is slow along a short last axis.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from skytile_edge.boxes import Bools, Floats, Ints, overlapping_spans
from skytile_edge.polygons import (
    CORNERS,
    ROW,
    Polygons,
    clip_to_boxes,
    corners_of,
    hulls,
    is_oriented,
    polygons_of,
)
from skytile_edge.tiling import oriented_seams
from skytile_edge.tiling.plan import Window

SAME_OBJECT_IOU = 0.4
"""Two tiles saw one object if their boxes agree this well inside the area that both saw."""
TOUCH_PX = 2.0
"""Where tiles share less than this, boxes that come this near the seam are compared along it."""
CUT_PX = 3.0
"""A box that ends this near its tile's edge may go on beyond it."""
_CLEAR = 0.15
"""Of its own size: a box that ends further than this from the edge was not cut."""
_SAME_DEPTH, _WITHIN, _BOTH_CUT = 0.5, 0.8, 0.1
_BY_SCORE = 0.25
"""Where two boxes fit a piece about as well, the surer one takes it."""
_TILES_TOLD_APART, _TILES_AT_ONCE = 1024, 256  # a mosaic has thousands, and no object touches far ones


class _Seams(NamedTuple):
    windows: Floats
    """4 × tiles."""
    of_tile: Ints
    """Tiles × K: each tile's seams, filled up with a last seam that no box reaches."""
    reach: Floats
    """4 × tiles × K: the area in which a box is on that seam."""
    shared: Floats
    """4 × seams: the area that both tiles saw."""
    is_thin: Bools
    """2 × seams: by axis, the tiles only touch."""
    at_corner: Bools
    is_level: Bools
    """The seam is wider than it is high."""


def merge_seams(tiles: Sequence[Floats], windows: Sequence[Window]) -> Floats:
    """Join the boxes that different tiles gave for one object. Two boxes of one tile are never joined."""
    if len(tiles) == 1:
        return tiles[0][np.argsort(-tiles[0][:, 4], kind="stable")]
    rows, first = join_at_seams(tiles, windows)
    rows = rows.compress(first == np.arange(len(first)), axis=0)
    return rows.take(np.argsort(-rows[:, 4], kind="stable"), axis=0)


def join_at_seams(tiles: Sequence[Floats], windows: Sequence[Window]) -> tuple[Floats, Ints]:
    """All the rows in order, and for each the first of its object's. That one has become the object's box."""
    rows, seams = np.concatenate(tiles), _seams(tuple(windows))
    tile_of = np.repeat(np.arange(len(tiles)), list(map(len, tiles)))
    boxes = np.ascontiguousarray(rows[:, :ROW].T)
    polygons = polygons_of(rows[:, CORNERS]) if is_oriented(rows) else None
    ours, theirs = _links(boxes, polygons, tile_of, seams)
    first: Ints = np.arange(len(rows))
    if len(ours):
        first = _group(ours, theirs, tile_of % _TILES_TOLD_APART)
        members = np.flatnonzero(np.bincount(first)[first] > 1)
        members = members[np.argsort(first[members], kind="stable")]
        is_first = first[members] == members
        views = seams.windows.take(tile_of[members], axis=1)
        joined, best, is_pieced = _join(boxes.take(members, axis=1), views, is_first)
        merged = rows.take(members[best], axis=0)
        merged[is_pieced, :ROW] = joined.T[is_pieced]
        if polygons is not None and is_pieced.any():
            own = is_pieced[np.cumsum(is_first) - 1]
            pieces = polygons[members[own]], views.T[own], np.cumsum(is_first[own]) - 1
            merged[is_pieced, CORNERS] = oriented_seams.fit_rectangles(*pieces)
        rows[members[is_first]] = merged
    return rows, first


def _links(boxes: Floats, polygons: Polygons | None, tile_of: Ints, seams: _Seams) -> tuple[Ints, Ints]:
    """Pairs of rows that may be one object, surest first.

    Tiles that meet only at a corner come last: in so small an area different objects can look alike.
    """
    row, seam, parts, pieces = _parts(boxes, polygons, tile_of, seams)
    is_level, apart = seams.is_level[seam], seam * (2.0 * seams.windows.max())
    i, j = overlapping_spans(
        np.where(is_level, parts[0], parts[1]) + apart, np.where(is_level, parts[2], parts[3]) + apart
    )
    i, j = np.minimum(i, j), np.maximum(i, j)
    a, b, ours, theirs = row[i], row[j], parts.take(i, axis=1), parts.take(j, axis=1)
    width, height = np.minimum(ours[2:], theirs[2:]) - np.maximum(ours[:2], theirs[:2])
    meet = (width > 0) & (height > 0) & (tile_of[a] != tile_of[b]) & (boxes[5][a] == boxes[5][b])
    a, b, i, j, shared = a[meet], b[meet], i[meet], j[meet], (width * height)[meet]
    areas, at_corner = (parts[2] - parts[0]) * (parts[3] - parts[1]), seams.at_corner[seam[i]]
    agreement = shared / (areas[i] + areas[j] - shared)
    if polygons is not None and pieces is not None:
        only_touch = seams.is_thin[:, seam[i]].any(axis=0)
        hulls_agree, within = agreement, shared / np.minimum(areas[i], areas[j])
        agreement, within = np.where(
            only_touch, (hulls_agree, within), oriented_seams.shares(pieces[i], pieces[j], polygons[b])
        )
        is_cut = np.abs(boxes[:4] - seams.windows[:, tile_of]).min(axis=0) <= CUT_PX
        is_linked = (agreement >= SAME_OBJECT_IOU) | ((within >= _WITHIN) & (is_cut[a] | is_cut[b]))
    else:
        is_linked = agreement >= SAME_OBJECT_IOU
        if len(doubtful := np.flatnonzero(~(is_linked | at_corner))):
            pairs = np.stack([a[doubtful], b[doubtful]])
            is_linked[doubtful] = _is_narrow_piece(boxes[:4, pairs], seams.windows[:, tile_of[pairs]])
    sureness = agreement * (1 + ~at_corner * _BY_SCORE * np.minimum(boxes[4][a], boxes[4][b]))
    order = np.lexsort((a * len(tile_of) + b, -sureness, at_corner))
    order = order[is_linked[order]]
    return a[order], b[order]


def _parts(
    boxes: Floats, polygons: Polygons | None, tile_of: Ints, seams: _Seams
) -> tuple[Ints, Ints, Floats, Polygons | None]:
    """For each box on each seam, in the rows' order: its row, the seam, and its part in the shared area.

    An oriented box's part is given as its hull, and as a polygon.
    """
    reach, xyxy = seams.reach.take(tile_of, axis=1), boxes[:4, :, None]
    is_near = (xyxy[:2] <= reach[2:]) & (xyxy[2:] >= reach[:2])
    row, nth = np.nonzero(is_near[0] & is_near[1])
    seam = seams.of_tile[tile_of[row], nth]
    parts = boxes[:4].take(row, axis=1)
    shared, is_thin = seams.shared.take(seam, axis=1), seams.is_thin.take(seam, axis=1)
    pieces = None if polygons is None else clip_to_boxes(polygons[row], reach[:, row, nth].T)
    if pieces is not None:
        parts = hulls(corners_of(pieces)).T
    parts[:2] = np.where(is_thin, 0, np.maximum(parts[:2], shared[:2]))
    parts[2:] = np.where(is_thin, 1, np.minimum(parts[2:], shared[2:]))
    return row, seam, parts, pieces


def _is_narrow_piece(boxes: Floats, windows: Floats) -> Bools:
    """The tip of a round or slanted object, cut off by its tile's edge, is far narrower than the rest.

    Across the seam the two boxes agree. Along it, a cut one lies within the other; two cut ones overlap.
    Both arguments are 4 × 2 × pairs.
    """
    both = np.concatenate([boxes, windows])
    both = np.where(windows[0, 0] == windows[0, 1], both[[1, 0, 3, 2, 5, 4, 7, 6]], both)  # x runs across
    a, b = np.where(both[4, 0] > both[4, 1], both[:, ::-1], both).swapaxes(0, 1)
    low, high = b[4], a[6]
    a_start, b_end = np.maximum(a[0], low), np.minimum(b[2], high)
    depth = np.minimum(a[2], b_end) - np.maximum(a_start, b[0])
    agree = (high - low < TOUCH_PX) | (
        depth >= _SAME_DEPTH * (np.maximum(a[2], b_end) - np.minimum(a_start, b[0]))
    )
    a_is_cut, b_is_cut = np.minimum(a[2], b[2]) >= high - CUT_PX, np.maximum(a[0], b[0]) <= low + CUT_PX
    width = np.minimum(np.where(a_is_cut, a[3] - a[1], np.inf), np.where(b_is_cut, b[3] - b[1], np.inf))
    shared = np.minimum(a[3], b[3]) - np.maximum(a[1], b[1])
    return agree & (shared >= np.where(a_is_cut & b_is_cut, _BOTH_CUT, _WITHIN) * width)


def _group(a: Ints, b: Ints, tile_of: Ints) -> Ints:
    """Each row's object, named by its first row. A link that would put two boxes of a tile in one is refused.

    A round takes every link that is the surest left at both of its ends, which gives what taking them one
    by one would. An object on a corner needs three.
    """
    rows = np.arange(len(tile_of))
    first, tiles = rows, np.zeros((tile_of.max() // 64 + 1, len(rows)), np.int64)  # a bit for each tile
    tiles[tile_of // 64, rows] = 1 << (tile_of % 64)
    while len(a):
        rank, surest = np.arange(len(a)), np.full(len(rows), len(a))
        np.minimum.at(surest, a, rank)
        np.minimum.at(surest, b, rank)
        is_taken = (surest[a] == rank) & (surest[b] == rank)
        low, high, renamed = np.minimum(a, b)[is_taken], np.maximum(a, b)[is_taken], rows.copy()
        renamed[high] = low
        tiles[:, low] |= tiles.take(high, axis=1)
        first, a, b = renamed[first], renamed[a], renamed[b]
        is_open = ~(tiles.take(a, axis=1) & tiles.take(b, axis=1)).any(axis=0)
        a, b = a[is_open], b[is_open]
    return first


def _join(boxes: Floats, windows: Floats, is_first: Bools) -> tuple[Floats, Ints, Bools]:
    """For each run of boxes: their hull with its score by area, the best, and whether all of them were cut.

    The best is one that no tile's edge cut, if there is one.
    """
    starts, group = np.flatnonzero(is_first), np.cumsum(is_first) - 1
    joined = np.maximum.reduceat(boxes, starts, axis=1)
    joined[:2] = np.minimum.reduceat(boxes[:2], starts, axis=1)
    hull, size = joined.take(group, axis=1), boxes[2:4] - boxes[:2]
    areas, clear = size[0] * size[1], np.maximum(CUT_PX, _CLEAR * size)
    joined[4] -= np.add.reduceat((hull[4] - boxes[4]) * areas, starts) / np.add.reduceat(areas, starts)
    # A side is whole if its tile saw as far as any piece reaches, or if it ends well short of the edge.
    is_cut = (hull[:2] < windows[:2]) & (boxes[:2] - windows[:2] <= clear)
    is_cut |= (hull[2:4] > windows[2:]) & (windows[2:] - boxes[2:4] <= clear)
    is_cut = is_cut[0] | is_cut[1]
    best = np.lexsort((np.where(is_cut, 1, -boxes[4]), group))[starts]
    return joined, best, is_cut[best]


def _meeting(xyxy: Floats) -> Ints:
    """2 × pairs of tiles."""
    pairs = []
    for first in range(0, xyxy.shape[1], _TILES_AT_ONCE):
        ours, theirs = xyxy[:, first : first + _TILES_AT_ONCE, None], xyxy[:, None, first:]
        meet = ((ours[:2] <= theirs[2:]) & (theirs[:2] <= ours[2:])).all(axis=0)
        pairs.append(first + np.array(np.nonzero(np.triu(meet, 1))))
    return np.hstack(pairs)


@lru_cache(maxsize=64)
def _seams(windows: tuple[Window, ...]) -> _Seams:
    xyxy = np.array(windows, float).T
    a, b = _meeting(xyxy)
    shared = np.vstack([np.maximum(xyxy[:2, a], xyxy[:2, b]), np.minimum(xyxy[2:, a], xyxy[2:, b])])
    size = shared[2:] - shared[:2]
    is_seam = size.max(axis=0) >= TOUCH_PX
    a, b, shared, size = a[is_seam], b[is_seam], shared[:, is_seam], size[:, is_seam]
    ends = np.column_stack([a, b]).ravel()
    counts = np.bincount(ends, minlength=len(windows))
    of_tile = np.full((len(windows), counts.max()), len(a))
    of_tile[np.arange(counts.max()) < counts[:, None]] = np.argsort(ends, kind="stable") // 2
    is_thin = size < TOUCH_PX
    reach = np.column_stack([shared + TOUCH_PX * np.vstack([-1 * is_thin, is_thin]), np.full(4, np.inf)])
    at_corner = (xyxy[:2, a] != xyxy[:2, b]).all(axis=0)
    return _Seams(xyxy, of_tile, reach[:, of_tile], shared, is_thin, at_corner, size[0] > size[1])
