"""Suppression inside a tile, and the two ways to merge tiles. Rows are in frame pixels."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

import numpy as np

from skytile_edge.boxes import Floats, area, class_iou
from skytile_edge.tiling.plan import Window

PUBLISHED_IOU = 0.5
SAME_OBJECT_IOU = 0.4
"""Two tiles saw one object if their boxes agree this well inside the area that both saw."""
TOUCH_PX = 2.0
"""Where tiles share less than this, boxes that come this near the seam are compared along it."""
_BLOCK = 256


def suppress(rows: Floats, threshold: float) -> Floats:
    """Greedy suppression within each class at IoU ≥ `threshold`. Returns the survivors, best first."""
    rest = rows[np.argsort(-rows[:, 4], kind="stable")]
    kept = [rest[:0]]
    # A block at a time: one IoU matrix serves many boxes, and memory stays linear in a crowd.
    while len(rest):
        block, rest = rest[:_BLOCK], rest[_BLOCK:]
        covers = np.triu(class_iou(block, block) >= threshold, 1)
        alive = np.ones(len(block), dtype=bool)
        for index in np.flatnonzero(covers.any(axis=1)).tolist():
            if alive[index]:
                alive[covers[index]] = False
        kept.append(block[alive])
        rest = rest[~(class_iou(kept[-1], rest) >= threshold).any(axis=0)]
    return np.concatenate(kept)


def merge_nms(tiles: Sequence[Floats], windows: Sequence[Window]) -> Floats:
    """SOCC-Bench's merge: plain suppression, blind to where the seams are."""
    return suppress(np.concatenate(tiles), PUBLISHED_IOU)


def merge_seams(tiles: Sequence[Floats], windows: Sequence[Window]) -> Floats:
    """Join the boxes that different tiles gave for one object. Two boxes of one tile are never joined."""
    rows = np.concatenate(tiles)
    tile_of = np.repeat(np.arange(len(tiles)), [len(tile) for tile in tiles])
    group_of: dict[int, dict[int, int]] = {}  # row -> its object, as {tile: row}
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


def _join(members: list[list[float]], windows: list[Window]) -> list[float]:
    """The best box among the tiles that held the whole object; if it was cut in all, the pieces' hull."""
    x1s, y1s, x2s, y2s, scores, classes = zip(*members, strict=True)
    x1, y1, x2, y2 = min(x1s), min(y1s), max(x2s), max(y2s)
    whole = [
        member
        for member, window in zip(members, windows, strict=True)
        if window.x1 <= x1 and window.y1 <= y1 and x2 <= window.x2 and y2 <= window.y2
    ]
    xyxy = max(whole, key=lambda member: member[4])[:4] if whole else [x1, y1, x2, y2]
    return [*xyxy, max(scores), classes[0]]


def _links(tiles: Sequence[Floats], windows: tuple[Window, ...]) -> Iterator[tuple[bool, float, int, int]]:
    """Pairs of rows that may be one object, keyed so that the surest sort first.

    Tiles that meet only at a corner come last: in so small an area different objects can look alike.
    """
    first_row = np.cumsum([0, *(len(tile) for tile in tiles)]).tolist()
    for a, b, shared, at_corner in _seams(windows):
        if len(tiles[a]) and len(tiles[b]):
            (ours, our_rows), (theirs, their_rows) = _seen_in(tiles[a], shared), _seen_in(tiles[b], shared)
            agreement = class_iou(ours, theirs)
            for i, j in np.argwhere(agreement >= SAME_OBJECT_IOU).tolist():
                yield at_corner, -agreement[i, j], first_row[a] + our_rows[i], first_row[b] + their_rows[j]


def _seen_in(rows: Floats, shared: Window) -> tuple[Floats, list[int]]:
    """The parts of `rows` inside the shared area, and which rows have one."""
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
def _seams(windows: tuple[Window, ...]) -> list[tuple[int, int, Window, bool]]:
    seams = []
    for (a, ours), (b, theirs) in combinations(enumerate(windows), 2):
        shared = Window(*map(max, ours[:2], theirs[:2]), *map(min, ours[2:], theirs[2:]))
        if min(shared.size) >= 0 and max(shared.size) >= TOUCH_PX:
            seams.append((a, b, shared, ours.x1 != theirs.x1 and ours.y1 != theirs.y1))
    return seams


@dataclass(frozen=True)
class Merge:
    tile_iou: float
    """The suppression inside each tile, before `across` sees the boxes."""
    across: Callable[[Sequence[Floats], Sequence[Window]], Floats]


MERGES = {
    "seam": Merge(PUBLISHED_IOU, merge_seams),
    "nms": Merge(0.7, merge_nms),  # 0.7 is Ultralytics' own suppression
}
