"""Matching predictions to labels over a whole run at once, in time proportional to its boxes."""

from array import array
from functools import cached_property

import numpy as np

from skytile_edge.boxes import Bools, Floats, Ints
from skytile_edge.run_boxes import MIN_IOU, Boxes, overlaps
from skytile_scoring.labels.labelset import EVERY_CLASS

UNSCORED = -2
"""The class of a box that has no counterpart on the other side."""


class Matcher:
    """Finds the overlaps of a whole run once. Recall, precision and every threshold of mAP share them."""

    def __init__(self, predictions: Boxes, labels: Boxes, regions: Boxes | None = None) -> None:
        self.predictions, self.labels = predictions, labels
        i, j, share = overlaps(predictions, labels)
        self.found_any_class = np.bincount(j, minlength=len(labels)) > 0
        agrees = predictions.class_id[i] == labels.class_id[j]
        i, j, share = i[agrees], j[agrees], share[agrees]
        self.found = np.bincount(j, minlength=len(labels)) > 0
        """For each label: some prediction of its class covers it. One prediction may find several."""
        order = np.lexsort((-j, -share, i, -predictions.score[i]))  # COCO's, ties included
        self._i, self._j, self._share = i[order], j[order], share[order]
        self._taken: dict[float, Ints] = {}
        """At the last IoU that was asked for."""

        self._ignored_share = np.zeros(len(predictions))
        if regions is not None:
            inner, outer, share = overlaps(predictions, regions, inside=True)
            covers = regions.class_id[outer]
            applies = (covers == EVERY_CLASS) | (covers == predictions.class_id[inner])
            np.maximum.at(self._ignored_share, inner[applies], share[applies])

    @cached_property
    def correct(self) -> Bools:
        """For each prediction: it took a label that no better-scored prediction had taken."""
        return self.taken_labels(MIN_IOU) >= 0

    @cached_property
    def false(self) -> Bools:
        """For each prediction: it is neither correct nor excused, and its class is scored."""
        correct, excused = self.assign(MIN_IOU)
        return ~correct & ~excused & (self.predictions.class_id != UNSCORED)

    def taken_labels(self, least_iou: float) -> Ints:
        """One to one, best score first: the label that each prediction takes, or -1."""
        if least_iou not in self._taken:
            close = self._share >= least_iou
            labels = array("q", [-1]) * len(self.predictions)
            is_taken = bytearray(len(self.labels))
            for prediction, label in zip(self._i[close].tolist(), self._j[close].tolist(), strict=True):
                if labels[prediction] < 0 and not is_taken[label]:
                    labels[prediction], is_taken[label] = label, 1
            self._taken = {least_iou: np.array(labels, int)}
        return self._taken[least_iou]

    def assign(self, least_iou: float) -> tuple[Bools, Bools]:
        """Which predictions are correct, and which are excused by an ignored region that they lie in.

        As in COCO, the share that must lie inside rises with the IoU.
        """
        correct = self.taken_labels(least_iou) >= 0
        return correct, (self._ignored_share >= least_iou) & ~correct

    def best_scores(self) -> Floats:
        """For each label: the highest threshold at which it is found, or -1."""
        best = np.full(len(self.labels), -1.0)
        np.maximum.at(best, self._j, self.predictions.score[self._i])
        return best
