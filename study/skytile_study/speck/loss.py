"""The loss: a cell near a target's middle gives its box, and a score by its fit."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional

from skytile_edge.boxes import Floats, Ints
from skytile_edge.run_boxes import Boxes
from skytile_export.models.families.speck import LONGEST_SIDE, STRIDE
from skytile_study.speck.crops import Batch

_REACH_SHARE, _REACH_CELLS = 0.3, (0.7, 2.5)
_NEARBY = np.array([(x, y) for y in range(-3, 4) for x in range(-3, 4)])
_BOX_WEIGHT, _TARGET_WEIGHT, _FEWEST = 3.0, 1.2, 8
_CELL_POWER = -0.6
_POOR_IOU, _IOU_SPAN = 0.15, 0.6
"""A speck's box seldom fits its label closely. If the score were the IoU itself, specks would rank last."""


class Assignment(NamedTuple):
    """The cells that stand for targets."""

    target: Ints
    x: Ints
    y: Ints
    distances: Floats
    """From the cell's middle to the target's left, top, right and bottom, in cells."""


def assign(targets: Boxes, cells: int) -> Assignment:
    """A cell that is near the middles of two targets goes to the nearer."""
    low, high = targets.xyxy[:, None, :2] / STRIDE, targets.xyxy[:, None, 2:] / STRIDE
    centre, reach = (low + high) / 2, (_REACH_SHARE * (high - low)).clip(*_REACH_CELLS)
    nearby = centre.astype(int) + _NEARBY
    away = np.abs(nearby + 0.5 - centre)
    target, slot = np.nonzero(((away <= reach) & (nearby >= 0) & (nearby < cells)).all(axis=2))
    order = np.argsort(away[target, slot].sum(axis=1), kind="stable")
    target, cell = target[order], nearby[target, slot][order]
    _, first = np.unique((targets.frame[target] * cells + cell[:, 1]) * cells + cell[:, 0], return_index=True)
    target, cell = target[first], cell[first]
    distances = np.hstack([cell + 0.5 - low[target, 0], high[target, 0] - cell - 0.5])
    return Assignment(target, cell[:, 0], cell[:, 1], distances.clip(0.05))


def loss_of(logits: Any, sides: Any, batch: Batch) -> Any:
    cells = assign(batch.targets, logits.shape[-1])
    frame, class_id = batch.targets.frame[cells.target], batch.targets.class_id[cells.target]

    def tensor(values: Any) -> Any:
        return torch.as_tensor(values, dtype=torch.float32, device=logits.device)

    given = sides[frame, :, cells.y, cells.x].clamp(max=LONGEST_SIDE).exp()
    iou, general_iou = _overlaps(given, tensor(cells.distances))
    # A large target has many more cells than a speck, and should not count for that much more.
    weight = tensor(np.bincount(cells.target)[cells.target] ** _CELL_POWER)
    box_loss = (weight * (1 - general_iou)).sum()

    wanted = torch.zeros_like(logits)
    wanted[frame, class_id, cells.y, cells.x] = ((iou.detach() - _POOR_IOU) / _IOU_SPAN).clamp(0.1, 1)
    # The ground's cells are thousands to one, and most are easy: each counts by how wrong it is.
    counted = tensor(batch.known)[:, None] * logits.detach().sigmoid().square()
    counted[frame, class_id, cells.y, cells.x] = _TARGET_WEIGHT * weight
    class_loss = functional.binary_cross_entropy_with_logits(logits, wanted, counted, reduction="sum")
    return (class_loss + _BOX_WEIGHT * box_loss) / (weight.sum() + _FEWEST)


def _overlaps(first: Any, second: Any) -> tuple[Any, Any]:
    """IoU and generalised IoU of boxes that are given as distances from one point."""

    def area(distances: Any) -> Any:
        return (distances[:, :2] + distances[:, 2:]).prod(dim=1)

    shared, hull = area(torch.minimum(first, second)), area(torch.maximum(first, second))
    union = area(first) + area(second) - shared
    return shared / union, shared / union - (hull - union) / hull
