"""Matching predictions to labels over a whole run at once, in time proportional to its boxes."""

from array import array
from dataclasses import dataclass

import numpy as np

from skytile_edge.boxes import Bools, Floats, Ints
from skytile_edge.run_boxes import MIN_IOU, Boxes, overlaps

EVERY_CLASS = -1
"""The class of an ignored region that covers all classes."""
UNSCORED = -2
"""The class of a box that has no counterpart on the other side."""


@dataclass(frozen=True, eq=False)
class Matches:
    found: Bools
    """For each label: some prediction of its class covers it."""
    found_any_class: Bools
    correct: Bools
    """For each prediction: it took a label that no better-scored prediction had taken."""
    excused: Bools
    """For each prediction: it took no label, and lies mostly inside an ignored region."""
    false: Bools
    """For each prediction: it is neither of those, and its class is scored."""


def _marked(indices: Ints, length: int) -> Bools:
    return np.bincount(indices, minlength=length) > 0


class Matcher:
    """Finds the overlaps of a whole run once. Recall, precision and every threshold of mAP share them."""

    def __init__(self, predictions: Boxes, labels: Boxes, regions: Boxes) -> None:
        self.predictions, self.labels = predictions, labels
        pairs = overlaps(predictions, labels)
        self._found_any_class = _marked(pairs[1], len(labels))
        i, j, share = (each[predictions.class_id[pairs[0]] == labels.class_id[pairs[1]]] for each in pairs)
        order = np.lexsort((-j, -share, i, -predictions.score[i]))  # COCO's, ties included
        self._i, self._j, self._share = i[order], j[order], share[order]
        self._found = _marked(j, len(labels))
        self._taken: dict[float, Ints] = {}
        """At the last IoU that was asked for."""

        inner, outer, share = overlaps(predictions, regions, inside=True)
        covers = regions.class_id[outer]
        applies = (covers == EVERY_CLASS) | (covers == predictions.class_id[inner])
        self._ignored_share = np.zeros(len(predictions))
        np.maximum.at(self._ignored_share, inner[applies], share[applies])

    def taken_labels(self, least_iou: float) -> Ints:
        """One to one, best score first: the label that each prediction takes, or -1."""
        if least_iou not in self._taken:
            close = self._share >= least_iou
            labels, is_taken = array("q", [-1]) * len(self.predictions), bytearray(len(self.labels))
            for prediction, label in zip(self._i[close].tolist(), self._j[close].tolist(), strict=True):
                if labels[prediction] < 0 and not is_taken[label]:
                    labels[prediction], is_taken[label] = label, 1
            self._taken = {least_iou: np.array(labels, int)}
        return self._taken[least_iou]

    def assign(self, least_iou: float) -> tuple[Bools, Bools]:
        """Which predictions are correct, and which are excused."""
        correct = self.taken_labels(least_iou) >= 0
        return correct, (self._ignored_share >= least_iou) & ~correct

    def best_scores(self) -> Floats:
        """For each label: the highest threshold at which it is found, or -1."""
        best = np.full(len(self.labels), -1.0)
        np.maximum.at(best, self._j, self.predictions.score[self._i])
        return best

    def matches(self) -> Matches:
        """Recall's any-to-any matching and precision's one-to-one matching, both at IoU 0.5."""
        correct, excused = self.assign(MIN_IOU)
        false = ~correct & ~excused & (self.predictions.class_id != UNSCORED)
        return Matches(self._found, self._found_any_class, correct, excused, false)


def match(predictions: Boxes, labels: Boxes, regions: Boxes) -> Matches:
    return Matcher(predictions, labels, regions).matches()
