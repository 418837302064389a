"""Suppression inside a tile, and the two ways to merge tiles. Rows are in frame pixels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from skytile_edge.boxes import Floats, class_iou, overlapping_pairs
from skytile_edge.polygons import CORNERS, ROW, is_oriented, meeting_pairs, own_area, polygons_of, probiou
from skytile_edge.tiling.plan import Window
from skytile_edge.tiling.seams import merge_seams

PUBLISHED_IOU = 0.5
TILE_PROBIOU = 0.7
"""Ultralytics' own for oriented boxes. For cars it is an IoU of about 0.55."""
_BLOCK = 256


def suppress(rows: Floats, threshold: float) -> Floats:
    """Greedy suppression within each class at IoU ≥ `threshold`. Returns the survivors, best first.

    Oriented boxes get their makers' rule: by probiou, and a box that was dropped still drops others.
    """
    rest = rows[np.argsort(-rows[:, 4], kind="stable")]
    if is_oriented(rows):
        better, worse, _ = overlapping_pairs(rest[:, :ROW])
        polygons = polygons_of(rest[:, CORNERS])
        return np.delete(rest, worse[probiou(polygons[better], polygons[worse]) >= threshold], axis=0)
    kept = [rest[:0]]
    # A block at a time: one IoU matrix serves many boxes, and memory stays linear in a crowd.
    while len(rest):
        block, rest = rest[:_BLOCK], rest[_BLOCK:]
        spares, alive, survivors = ~(class_iou(block, block) >= threshold), np.ones(len(block), bool), []
        for index in range(len(block)):
            if alive[index]:
                survivors.append(index)
                alive &= spares[index]
        kept.append(block[survivors])
        if len(rest):
            rest = rest[~(class_iou(kept[-1], rest) >= threshold).any(axis=0)]
    return np.concatenate(kept)


def suppress_sparse(rows: Floats) -> Floats:
    """Greedy suppression by exact IoU, of rows of which few overlap. Returns the survivors, best first."""
    rows = rows[np.argsort(-rows[:, 4], kind="stable")]
    better, worse, shared = meeting_pairs(rows)
    areas, alive = own_area(rows), np.ones(len(rows), bool)
    is_copy = shared >= PUBLISHED_IOU * (areas[better] + areas[worse] - shared)
    better, worse = better[is_copy], worse[is_copy]
    while len(better):
        is_sure = ~np.isin(better, worse)
        alive[worse[is_sure]] = False
        is_open = alive[better] & alive[worse]
        better, worse = better[is_open], worse[is_open]
    return rows[alive]


def merge_nms(tiles: Sequence[Floats], windows: Sequence[Window]) -> Floats:
    """SOCC-Bench's merge: plain suppression, blind to where the seams are."""
    rows = np.concatenate(tiles)
    return suppress_sparse(rows) if is_oriented(rows) else suppress(rows, PUBLISHED_IOU)


@dataclass(frozen=True)
class Merge:
    tile_iou: float
    """The suppression inside each tile, before `across` sees the boxes."""
    across: Callable[[Sequence[Floats], Sequence[Window]], Floats]


MERGES = {
    "seam": Merge(PUBLISHED_IOU, merge_seams),
    "nms": Merge(0.7, merge_nms),  # 0.7 is Ultralytics' own suppression
}
