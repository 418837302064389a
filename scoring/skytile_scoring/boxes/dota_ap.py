"""Average precision of oriented boxes, by the rule of DOTA's evaluation."""

from collections.abc import Sequence

import numpy as np

from skytile_edge.run_boxes import Boxes, overlaps
from skytile_scoring.boxes.mean_ap import precisions_at
from skytile_scoring.boxes.result import OrientedScore

_RECALLS = np.arange(0, 1.1, 0.1)  # with its rounding errors, as in the published figures
_HIT_IOU = 0.5


def dota_ap(predictions: Boxes, truth: Boxes, difficult: Boxes, names: Sequence[str]) -> OrientedScore:
    """A box claims the label of its class that it fits best. A second claim on a label is false, and one on a
    difficult label counts neither way.
    """
    best_iou, claimed = np.full(len(predictions), _HIT_IOU), np.full(len(predictions), -1)
    for labels, first in ((truth, 0), (difficult, len(truth))):
        i, j, iou = overlaps(predictions, labels)
        better = np.flatnonzero((predictions.class_id[i] == labels.class_id[j]) & (iou > best_iou[i]))
        better = better[np.lexsort((-iou[better], i[better]))]
        better = better[np.unique(i[better], return_index=True)[1]]
        best_iou[i[better]], claimed[i[better]] = iou[better], first + j[better]

    ranked = np.argsort(-predictions.score, kind="stable")
    ranked = ranked[claimed[ranked] < len(truth)]
    correct = np.zeros(len(ranked), bool)
    correct[np.unique(claimed[ranked], return_index=True)[1]] = True
    correct &= claimed[ranked] >= 0
    by_class = {
        names[class_id]: float(
            precisions_at(_RECALLS, correct[predictions.class_id[ranked] == class_id], count).mean()
        )
        for class_id, count in zip(*np.unique(truth.class_id, return_counts=True), strict=True)
    }
    return OrientedScore(float(np.mean(list(by_class.values()))) if by_class else None, by_class)
