"""COCO mean average precision. Overlaps are found once for a whole run, and serve all ten thresholds."""

import numpy as np

from skytile_edge.boxes import Floats
from skytile_scoring.boxes.bands import Bools
from skytile_scoring.boxes.matching import Matcher

_IOUS, _RECALLS = np.linspace(0.5, 0.95, 10), np.linspace(0, 1, 101)


def mean_ap(matcher: Matcher) -> tuple[float | None, float | None]:
    """mAP at IoU 0.5 and over 0.5 to 0.95, across the classes that have labels."""
    predictions, labels = matcher.predictions, matcher.labels
    if not len(labels):
        return None, None
    ranked = np.lexsort((predictions.frame, -predictions.score))
    classes = [
        (ranked[predictions.class_id[ranked] == class_id], count)
        for class_id, count in zip(*np.unique(labels.class_id, return_counts=True), strict=True)
    ]
    by_iou = []
    for least in _IOUS.tolist():
        correct, excused = matcher.assign(least)
        curves = [precisions_at(_RECALLS, correct[own][~excused[own]], count) for own, count in classes]
        by_iou.append(np.mean(curves))
    return float(by_iou[0]), float(np.mean(by_iou))


def precisions_at(recalls: Floats, correct: Bools, labels: int) -> Floats:
    """At each recall, the best precision from there on. `correct` is in order of score."""
    found = np.cumsum(correct)
    best = np.maximum.accumulate((found / np.arange(1, len(found) + 1))[::-1])[::-1]
    return np.append(best, 0)[np.searchsorted(found / labels, recalls)]
