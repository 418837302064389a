"""Suppression inside a tile, and the two ways to merge tiles. Rows are in frame pixels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from skytile_edge.boxes import Floats, class_iou
from skytile_edge.tiling.plan import Window
from skytile_edge.tiling.seams import merge_seams

PUBLISHED_IOU = 0.5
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


@dataclass(frozen=True)
class Merge:
    tile_iou: float
    """The suppression inside each tile, before `across` sees the boxes."""
    across: Callable[[Sequence[Floats], Sequence[Window]], Floats]


MERGES = {
    "seam": Merge(PUBLISHED_IOU, merge_seams),
    "nms": Merge(0.7, merge_nms),  # 0.7 is Ultralytics' own suppression
}
