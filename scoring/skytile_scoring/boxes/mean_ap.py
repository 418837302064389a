"""Average precision: by COCO's rule, and for oriented boxes by DOTA's too."""

from collections.abc import Sequence

import numpy as np

from skytile_edge.boxes import Bools, Floats, Ints
from skytile_edge.run_boxes import MIN_IOU, Boxes, overlaps
from skytile_scoring.boxes.matching import Matcher
from skytile_scoring.boxes.result import OrientedScore

RECALLS = np.linspace(0, 1, 101)
_IOUS = MIN_IOU, *np.linspace(0.5, 0.95, 10)[1:].tolist()
_DOTA_RECALLS = np.arange(0, 1.1, 0.1)  # with its rounding errors, as in the published figures
_DOTA_IOU = 0.5


def mean_ap(matcher: Matcher) -> tuple[float | None, float | None]:
    """mAP at IoU 0.5 and over 0.5 to 0.95, across the classes that have labels."""
    if not len(matcher.labels):
        return None, None
    ranked = _ranked(matcher.predictions, matcher.labels.class_id)
    by_iou = [np.mean(list(_curves(ranked, *matcher.assign(least)).values())) for least in _IOUS]
    return float(by_iou[0]), float(np.mean(by_iou))


def precision_curves(
    predictions: Boxes, labelled: Ints, correct: Bools, left_out: Bools
) -> dict[int, Floats]:
    """Precision at each of `RECALLS`, for each class in `labelled`, which holds the labels' classes."""
    return _curves(_ranked(predictions, labelled), correct, left_out)


def dota_ap(predictions: Boxes, truth: Boxes, difficult: Boxes, names: Sequence[str]) -> OrientedScore:
    """A box claims the label of its class that it fits best. A second claim on a label is false, and one on a
    difficult label counts neither way.
    """
    best_iou, claimed = np.full(len(predictions), _DOTA_IOU), np.full(len(predictions), -1)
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
    by_class = {}
    for class_id, count in zip(*np.unique(truth.class_id, return_counts=True), strict=True):
        own = correct[predictions.class_id[ranked] == class_id]
        by_class[names[class_id]] = float(_precisions_at(_DOTA_RECALLS, own, count).mean())
    return OrientedScore(float(np.mean(list(by_class.values()))) if by_class else None, by_class)


def _precisions_at(recalls: Floats, correct: Bools, labels: int) -> Floats:
    """At each recall, the best precision from there on. `correct` is in order of score."""
    found = np.cumsum(correct)
    best = np.maximum.accumulate((found / np.arange(1, len(found) + 1))[::-1])[::-1]
    return np.append(best, 0)[np.searchsorted(found / labels, recalls)]


def _ranked(predictions: Boxes, labelled: Ints) -> dict[int, tuple[Ints, int]]:
    """For each class: its predictions, best first, and the number of its labels."""
    order = np.lexsort((predictions.frame, -predictions.score))
    return {
        int(class_id): (order[predictions.class_id[order] == class_id], int(count))
        for class_id, count in zip(*np.unique(labelled, return_counts=True), strict=True)
    }


def _curves(ranked: dict[int, tuple[Ints, int]], correct: Bools, left_out: Bools) -> dict[int, Floats]:
    return {
        class_id: _precisions_at(RECALLS, correct[own][~left_out[own]], count)
        for class_id, (own, count) in ranked.items()
    }
