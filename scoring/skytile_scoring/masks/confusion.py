"""One confusion matrix, and the IoU that follows from it."""

from dataclasses import dataclass

import numpy as np

from skytile_edge.boxes import Ints
from skytile_scoring.masks.decoding import STRIP_ROWS, Mask


@dataclass(frozen=True)
class IouScore:
    frames: int
    miou: float
    """SkyScenes' recipe: a class that neither side has counts as 0."""
    miou_present: float
    """As most tools give it: such a class is left out."""
    iou: dict[str, float]
    absent: list[str]
    pixel_accuracy: float


def count_pairs(truth: Mask, predicted: Mask) -> Ints:
    """256 × 256: the pixels of each true value and predicted value."""
    counts = np.zeros(1 << 16, np.int64)
    for top in range(0, len(truth), STRIP_ROWS):
        pairs = truth[top : top + STRIP_ROWS].astype(np.uint16) << 8 | predicted[top : top + STRIP_ROWS]
        counts += np.bincount(pairs.ravel(), minlength=1 << 16)
    return counts.reshape(256, 256)


def confusion(counts: Ints, of_truth: list[int], of_predicted: list[int], classes: int) -> Ints:
    """classes × (classes + 1). The last column holds predictions of no scored class."""
    rows = np.pad(of_truth, (0, 256 - len(of_truth)), constant_values=classes).clip(0, classes)
    columns = np.pad(of_predicted, (0, 256 - len(of_predicted)), constant_values=classes).clip(0, classes)
    matrix = np.zeros((classes + 1, classes + 1), np.int64)
    truth, predicted = counts.nonzero()
    np.add.at(matrix, (rows[truth], columns[predicted]), counts[truth, predicted])
    return matrix[:classes]


def iou_score(matrix: Ints, names: list[str], frames: int) -> IouScore:
    both = matrix.diagonal()
    union = matrix.sum(axis=1) + matrix.sum(axis=0)[:-1] - both
    iou = both / np.maximum(union, 1)
    return IouScore(
        frames=frames,
        miou=float(iou.mean()),
        miou_present=float(iou.sum() / max(1, np.count_nonzero(union))),
        iou=dict(zip(names, iou.tolist(), strict=True)),
        absent=[name for name, pixels in zip(names, union, strict=True) if not pixels],
        pixel_accuracy=float(both.sum() / max(1, matrix.sum())),
    )
