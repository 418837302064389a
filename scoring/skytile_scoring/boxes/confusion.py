"""The confusion matrix of boxes."""

from dataclasses import replace

import numpy as np

from skytile_edge.boxes import Ints
from skytile_edge.run_boxes import MIN_IOU, Boxes
from skytile_scoring.boxes.matching import Matcher


def confusion_matrix(matcher: Matcher, classes: int) -> Ints:
    """Labels' classes down, and predicted ones across. The last row is no label, and the last column no box.

    The diagonal holds the true positives. The false boxes then take the labels that are left, of any class.
    """
    predictions, labels = matcher.predictions, matcher.labels
    is_taken = np.isin(np.arange(len(labels)), matcher.taken_labels(MIN_IOU))
    false, left = predictions[matcher.false], labels[~is_taken]
    taken = Matcher(_classless(false), _classless(left)).taken_labels(MIN_IOU)
    matrix = np.diag(np.bincount(predictions.class_id[matcher.correct], minlength=classes + 1))
    np.add.at(matrix, (np.append(left.class_id, classes)[taken], false.class_id), 1)
    matrix[:, classes] += np.bincount(np.delete(left.class_id, taken[taken >= 0]), minlength=classes + 1)
    return matrix


def _classless(boxes: Boxes) -> Boxes:
    return replace(boxes, class_id=np.zeros(len(boxes), int))
