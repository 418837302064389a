"""The seam merge as plain loops: what the array code must equal."""

from functools import lru_cache
from itertools import combinations

import numpy as np

from skytile_edge.boxes import area, class_iou
from skytile_edge.tiling.plan import Window

SAME_OBJECT_IOU, TOUCH_PX, _CUT_PX, _CLEAR = 0.4, 2.0, 3.0, 0.15
_SAME_DEPTH, _WITHIN, _BOTH_CUT, _BY_SCORE = 0.5, 0.8, 0.1, 0.25


def merge_seams(tiles, windows):
    rows = np.concatenate(tiles)
    tile_of = np.repeat(np.arange(len(tiles)), [len(tile) for tile in tiles])
    group_of = {}  # row -> its object, as {tile: row}
    for *_, a, b in sorted(_links(tiles, tuple(windows))):
        ours = group_of.get(a) or {int(tile_of[a]): a}
        theirs = group_of.get(b) or {int(tile_of[b]): b}
        if ours.keys().isdisjoint(theirs):
            ours.update(theirs)
            group_of.update(dict.fromkeys(ours.values(), ours))
    alive = np.ones(len(rows), dtype=bool)
    for first, group in group_of.items():
        if first == min(group.values()):
            members = list(group.values())
            alive[members] = False
            alive[first] = True
            rows[first] = _join(rows[members].tolist(), [windows[tile] for tile in group])
    rows = rows[alive]
    return rows[np.argsort(-rows[:, 4], kind="stable")]


def _join(members, windows):
    x1s, y1s, x2s, y2s, scores, classes = zip(*members, strict=True)
    hull = [min(x1s), min(y1s), max(x2s), max(y2s)]
    if whole := [
        each for each, window in zip(members, windows, strict=True) if _is_whole(each, window, hull)
    ]:
        return max(whole, key=lambda member: member[4])
    areas = [(x2 - x1) * (y2 - y1) for x1, y1, x2, y2, *_ in members]
    shortfall = sum((max(scores) - score) * size for score, size in zip(scores, areas, strict=True))
    return [*hull, max(scores) - shortfall / sum(areas), classes[0]]


def _is_whole(box, window, hull):
    for axis in (0, 1):
        clear = max(_CUT_PX, _CLEAR * (box[axis + 2] - box[axis]))
        if hull[axis] < window[axis] and box[axis] - window[axis] <= clear:
            return False
        if hull[axis + 2] > window[axis + 2] and window[axis + 2] - box[axis + 2] <= clear:
            return False
    return True


def _links(tiles, windows):
    first_row = np.cumsum([0, *(len(tile) for tile in tiles)]).tolist()
    for a, b, shared, at_corner in _seams(windows):
        if len(tiles[a]) and len(tiles[b]):
            (ours, our_rows), (theirs, their_rows) = _seen_in(tiles[a], shared), _seen_in(tiles[b], shared)
            agreement = class_iou(ours, theirs)
            for i, j in np.argwhere(agreement > 0).tolist():
                one, other = tiles[a][our_rows[i]].tolist(), tiles[b][their_rows[j]].tolist()
                if agreement[i, j] >= SAME_OBJECT_IOU or (
                    not at_corner and _is_narrow_piece(one, other, windows[a], windows[b])
                ):
                    sureness = agreement[i, j] * (1 + (0 if at_corner else _BY_SCORE * min(one[4], other[4])))
                    yield at_corner, -sureness, first_row[a] + our_rows[i], first_row[b] + their_rows[j]


def _is_narrow_piece(a, b, a_window, b_window):
    across = int(a_window.x1 == b_window.x1)
    if a_window[across] > b_window[across]:
        a, b, a_window, b_window = b, a, b_window, a_window
    low, high = b_window[across], a_window[across + 2]
    starts, ends = (max(a[across], low), b[across]), (a[across + 2], min(b[across + 2], high))
    if high - low >= TOUCH_PX and min(ends) - max(starts) < _SAME_DEPTH * (max(ends) - min(starts)):
        return False
    along = 1 - across
    shared = min(a[along + 2], b[along + 2]) - max(a[along], b[along])
    cut_widths = [
        box[along + 2] - box[along]
        for box, is_cut in (
            (a, min(a[across + 2], b[across + 2]) >= high - _CUT_PX),
            (b, max(a[across], b[across]) <= low + _CUT_PX),
        )
        if is_cut
    ]
    return bool(cut_widths) and shared >= (_WITHIN if len(cut_widths) == 1 else _BOTH_CUT) * min(cut_widths)


def _seen_in(rows, shared):
    parts = rows.copy()
    for sides, low, high in (
        (parts[:, 0:4:2], shared.x1, shared.x2),
        (parts[:, 1:4:2], shared.y1, shared.y2),
    ):
        if high - low >= TOUCH_PX:
            np.clip(sides, low, high, out=sides)
        else:
            touching = (sides[:, 0] <= high + TOUCH_PX) & (sides[:, 1] >= low - TOUCH_PX)
            sides[:, 0], sides[:, 1] = 0, touching
    inside = np.flatnonzero(area(parts) > 0)
    return parts[inside], inside.tolist()


@lru_cache(maxsize=64)
def _seams(windows):
    seams = []
    for (a, ours), (b, theirs) in combinations(enumerate(windows), 2):
        shared = Window(*map(max, ours[:2], theirs[:2]), *map(min, ours[2:], theirs[2:]))
        if min(shared.size) >= 0 and max(shared.size) >= TOUCH_PX:
            seams.append((a, b, shared, ours.x1 != theirs.x1 and ours.y1 != theirs.y1))
    return seams
