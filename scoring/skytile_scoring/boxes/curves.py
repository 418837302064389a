"""How a run's figures move with the threshold. All are at IoU 0.5, and start at the run's own threshold."""

import math
from collections.abc import Sequence

import numpy as np

from skytile_edge.boxes import Floats
from skytile_edge.run_boxes import MIN_IOU
from skytile_scoring.boxes.alignment import Alignment
from skytile_scoring.boxes.bands import BANDS, band_of, size_slices
from skytile_scoring.boxes.matching import Matcher
from skytile_scoring.boxes.mean_ap import precision_curves
from skytile_scoring.boxes.result import OperatingPoint

_CONF_STEPS, _CURVE_STEPS = 10_000, 100


def precision_by_class(matcher: Matcher, names: Sequence[str]) -> dict[str, Floats]:
    """At each of `RECALLS`. A curve's mean is its class's AP."""
    curves = precision_curves(matcher.predictions, matcher.labels.class_id, *matcher.assign(MIN_IOU))
    return {names[class_id]: curve for class_id, curve in curves.items()}


def precision_by_band(matcher: Matcher) -> dict[str, Floats]:
    """The mean curve of the classes. A right box is in its label's band, and a false one in its own."""
    predictions, labels = matcher.predictions, matcher.labels
    correct, excused = matcher.assign(MIN_IOU)
    of_labels, of_predictions = band_of(labels.xyxy), band_of(predictions.xyxy)
    of_predictions[correct] = of_labels[matcher.taken_labels(MIN_IOU)[correct]]
    curves = {}
    for band, name in enumerate(BANDS):
        left_out = excused | (of_predictions != band)
        if by_class := precision_curves(predictions, labels.class_id[of_labels == band], correct, left_out):
            curves[f"size:{name}"] = np.mean(list(by_class.values()), axis=0)
    return curves


def by_confidence(aligned: Alignment) -> tuple[Floats, dict[str, Floats], Floats]:
    """Thresholds; and at each, as `score --conf` gives them, recall by size and false boxes a frame."""
    matcher = aligned.matcher
    steps = np.arange(_CURVE_STEPS + 1) / _CURVE_STEPS
    thresholds = np.append(aligned.run.conf, steps[steps > aligned.run.conf])
    best = matcher.best_scores()
    members = size_slices(matcher.labels.xyxy) | {"all": np.ones(len(best), bool)}
    recalls = {name: _reaching(best[at], thresholds) / at.sum() for name, at in members.items() if at.any()}
    false = _reaching(matcher.predictions.score[matcher.false], thresholds)
    return thresholds, recalls, false / aligned.coverage.frames_scored


def operating_point(aligned: Alignment, budget: float) -> OperatingPoint:
    """At the lowest threshold that gives at most `budget` false boxes a frame."""
    matcher = aligned.matcher
    false = np.sort(matcher.predictions.score[matcher.false])[::-1]
    frames, conf = aligned.coverage.frames_scored, aligned.run.conf
    if (allowed := math.floor(budget * frames + 1e-9)) < len(false):
        conf = (math.floor(false[allowed] * _CONF_STEPS + 1e-6) + 1) / _CONF_STEPS
    found = matcher.best_scores() >= conf
    recall = float(found.mean()) if len(found) else None
    return OperatingPoint(budget, conf if conf <= 1 else None, int((false >= conf).sum()) / frames, recall)


def _reaching(scores: Floats, thresholds: Floats) -> Floats:
    return (len(scores) - np.searchsorted(np.sort(scores), thresholds)).astype(float)
