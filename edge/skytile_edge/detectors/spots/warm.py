"""`builtin:warm`: things of about a person's size that stand out from the ground on every side.

A picture does not say whether it is white-hot, and by day a person may be cooler than the ground. So both
ways are searched, and the one with the weaker spots counts for less. The constants were chosen on HIT-UAV's
validation split.
"""

from typing import NamedTuple

import cv2
import numpy as np

from skytile_edge.boxes import Floats, Image, Ints
from skytile_edge.builtin import WARM
from skytile_edge.detectors.spots.base import SpotDetector, resized
from skytile_edge.detectors.spots.peaks import best_peaks, region_at, ring_around
from skytile_edge.picture import Picture

_WORKING_PX = 12
"""A target's size where its box is taken. The peaks are sought at half of that."""
_SQUARE, _RINGS, _CLUTTER_PX = np.ones((7, 7), np.uint8), (4, 7), 31
_NOISE_LEVELS, _PEAKS_A_PIXEL = 12, 1.5e-3
_HOTTEST_SHARE, _HOTTEST_POWER = 0.001, 0.35
_JUDGES, _OTHER_WAY = 5, 0.7
_USUAL_CONTRAST = 1.2
"""It has a strength of 1. Nearly four people in five have more."""
_BOX_LEVEL, _BOX_REACH_PX, _BOX_MARGIN_PX = 0.55, 20, 2.5


class _Spots(NamedTuple):
    y: Ints
    x: Ints
    strength: Floats
    edge: Floats
    """The level at which each one's outline is drawn."""


class WarmSpots(SpotDetector):
    name, class_names = WARM, ("warm spot",)
    TARGET_M, TARGETS_ACROSS = 0.9, 640 / _WORKING_PX

    def _search(self, picture: Picture, target_px: float, least: float) -> tuple[Floats, float]:
        heat, shrink = resized(self._heat_of(picture), target_px / _WORKING_PX)
        half, halved = resized(heat, 2)
        ways = [(heat, _bright_spots(half)), (~heat, _bright_spots(~half))]
        ways.sort(key=lambda way: -np.sort(way[1].strength)[-_JUDGES:].sum())
        boxes: list[tuple[int, int, int, int, float]] = []
        for (values, spots), weight in zip(
            ways, (1 / _USUAL_CONTRAST, _OTHER_WAY / _USUAL_CONTRAST), strict=True
        ):
            table = np.column_stack(
                [(spots.y + 0.5) * halved, (spots.x + 0.5) * halved, spots.strength * weight, spots.edge]
            )
            for y, x, strength, edge in sorted(table[table[:, 2] > least].tolist(), key=lambda row: -row[2]):
                if not any(x1 <= x <= x2 and y1 <= y <= y2 for x1, y1, x2, y2, _ in boxes):
                    boxes.append((*region_at(values, int(y), int(x), _BOX_REACH_PX, edge, 255), strength))
        rows = np.array(boxes).reshape(-1, 5)
        rows[:, :4] = (rows[:, :4] + np.array([-1, -1, 1, 1]) * _BOX_MARGIN_PX) * shrink
        return rows, 1 / shrink


def _bright_spots(values: Image) -> _Spots:
    """A strength is the contrast with a ring around the spot, over the clutter there. An edge has none."""
    raised = cv2.morphologyEx(values, cv2.MORPH_TOPHAT, _SQUARE)
    clutter = cv2.blur(raised, (_CLUTTER_PX, _CLUTTER_PX))
    standing_out = cv2.divide(raised, cv2.add(clutter, 4), scale=12)
    y, x = best_peaks(standing_out, 2, 18, max(40, int(values.size * _PEAKS_A_PIXEL)))
    peak = values[y, x]
    rings = np.sort(ring_around(values, y, x, _RINGS)).astype(np.float32)
    height = (peak - rings[-1, :, rings.shape[2] // 2]).clip(0)
    # One point of a ring may be another person, and in a group several are.
    contrast = 0.8 * (peak - rings[..., -2]).max(axis=0).clip(0) + 0.2 * height
    counts = cv2.calcHist([values[::3]], [0], None, [256], [0, 256]).ravel()
    hotter = 1 - counts.cumsum()[peak] / counts.sum()
    rarity = (_HOTTEST_SHARE / (hotter + _HOTTEST_SHARE)) ** _HOTTEST_POWER
    return _Spots(
        y, x, contrast / (clutter[y, x] + np.float32(_NOISE_LEVELS)) * rarity, peak - _BOX_LEVEL * height
    )
