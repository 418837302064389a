"""How a network does on the frames that were held out, and the threshold that suits it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from skytile_edge.boxes import Floats, Image
from skytile_edge.run_boxes import Boxes
from skytile_scoring.boxes.bands import BANDS, band_of
from skytile_scoring.boxes.matching import Matcher
from skytile_scoring.boxes.mean_ap import mean_ap
from skytile_scoring.labels.labelset import EVERY_CLASS
from skytile_study.speck.examples import Example

MISS_COST = 3.0
"""In a search, a miss is worse than a false find."""
_FAINTEST = 0.15
_THRESHOLDS = np.arange(20, 91) / 100
_AS_GOOD = 0.005


@dataclass(frozen=True)
class Validation:
    threshold: float
    recall: float
    precision: float
    by_size: dict[str, tuple[int, int]]
    """For each band, in the frames' own pixels: the targets, and those that were found."""
    map50: float
    map50_95: float


def validate(
    detect: Callable[[Image, float], Floats], examples: Sequence[Example], scale: float, miss_cost: float
) -> Validation:
    """The threshold has the best F-score, in which a miss weighs as much as `miss_cost` false finds."""
    found = [detect(each.image, _FAINTEST) for each in examples]
    rows = np.concatenate(found)
    predictions = Boxes(_frames(found), rows[:, :4], rows[:, 4], rows[:, 5].astype(int))
    truth = _boxes([each.xyxy for each in examples], np.concatenate([each.class_id for each in examples]))
    matcher = Matcher(predictions, truth, _boxes([each.ignored for each in examples], EVERY_CLASS))

    def above(scores: Floats) -> Floats:
        return (scores > _THRESHOLDS[:, None]).sum(axis=1)

    best = matcher.best_scores()
    true, false = above(predictions.score[matcher.correct]), above(predictions.score[matcher.false])
    recall, precision = above(best) / max(len(truth), 1), true / np.maximum(true + false, 1)
    f_score = (1 + miss_cost) * precision * recall / (miss_cost * precision + recall + 1e-12)
    # Where several do as well, as on easy frames, the middle one has the most room on both sides.
    level = np.flatnonzero(f_score >= f_score.max() - _AS_GOOD)
    at = level[len(level) // 2]
    bands, is_found = band_of(truth.xyxy / scale), best > _THRESHOLDS[at]
    by_size = {
        name: (int((bands == n).sum()), int(is_found[bands == n].sum())) for n, name in enumerate(BANDS)
    }
    map50, map50_95 = mean_ap(matcher)
    return Validation(
        float(_THRESHOLDS[at]),
        float(recall[at]),
        float(precision[at]),
        by_size,
        map50 or 0.0,
        map50_95 or 0.0,
    )


def _frames(parts: Sequence[Floats]) -> np.ndarray:
    return np.repeat(np.arange(len(parts)), list(map(len, parts)))


def _boxes(parts: Sequence[Floats], class_id: np.ndarray | int) -> Boxes:
    xyxy = np.concatenate(parts)
    return Boxes(_frames(parts), xyxy, np.ones(len(xyxy)), np.broadcast_to(class_id, len(xyxy)))
