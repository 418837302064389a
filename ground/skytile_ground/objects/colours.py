"""A find's colour: to sort the gallery by, and to tell neighbours apart."""

import cv2
import numpy as np

from skytile_edge.boxes import Floats
from skytile_edge.formats.excerpts import decoded

_SIDE = 32
_AWAY = (np.indices((_SIDE, _SIDE)) - (_SIDE - 1) / 2) / _SIDE
_MIDDLE = np.exp(-(_AWAY**2).sum(axis=0) / (2 * 0.15**2))


def colour_of(crop: bytes) -> Floats:
    """In CIE Lab: of what stands out from the ground, in the middle of a JPEG."""
    small = cv2.resize(decoded(crop), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    lab = cv2.cvtColor(small, cv2.COLOR_BGR2Lab) * (100 / 255, 1, 1) - (0, 128, 128)
    apart = ((lab - np.median(lab, axis=(0, 1))) * (0.5, 1, 1)) ** 2
    weights = _MIDDLE * (apart.sum(axis=2) ** 2 + 1e-6)
    return np.average(lab.reshape(-1, 3), axis=0, weights=weights.ravel())
