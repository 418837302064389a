"""COCO mean average precision. Overlaps are found once for a whole run, and serve all ten thresholds."""

import numpy as np

from skytile_edge.boxes import Bools, Floats, Ints
from skytile_edge.run_boxes import MIN_IOU, Boxes
from skytile_scoring.boxes.matching import Matcher

RECALLS = np.linspace(0, 1, 101)
_IOUS = MIN_IOU, *np.linspace(0.5, 0.95, 10)[1:].tolist()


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


def precisions_at(recalls: Floats, correct: Bools, labels: int) -> Floats:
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
        class_id: precisions_at(RECALLS, correct[own][~left_out[own]], count)
        for class_id, (own, count) in ranked.items()
    }
