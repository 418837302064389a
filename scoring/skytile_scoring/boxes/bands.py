"""The SOCC-Bench rules for size and recall, as functions over arrays."""

import numpy as np

from skytile_edge.boxes import Bools, Floats, Ints, area, class_iou, iou
from skytile_edge.run_boxes import MIN_IOU

BANDS = ("<12", "12-20", "20-32", "32+")
EDGES_PX = (12.0, 20.0, 32.0)
# An edge is inclusive, and a subtraction such as 22.3 - 10.3 must not decide the side.
_NOISE = 1e-9


def size_px(xyxy: Floats) -> Floats:
    """√(w·h) of each box."""
    return np.sqrt(area(xyxy))


def band_of(xyxy: Floats) -> Ints:
    """Each box's index into `BANDS`. A band includes its lower bound."""
    return np.searchsorted(EDGES_PX, size_px(xyxy) + _NOISE, side="right")


def found(labels: Floats, predictions: Floats, *, any_class: bool = False) -> Bools:
    """Which of one frame's label rows have a prediction at IoU ≥ 0.5. One prediction may find several."""
    overlap = iou(labels, predictions) if any_class else class_iou(labels, predictions)
    return np.asarray((overlap >= MIN_IOU).any(axis=1))


def count_by_band(xyxy: Floats) -> Ints:
    """How many of the boxes fall in each of `BANDS`."""
    return np.bincount(band_of(xyxy), minlength=len(BANDS))
