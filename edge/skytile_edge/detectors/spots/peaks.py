"""From a map of how much each pixel stands out to a few places, and from a place to its box."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from skytile_edge.boxes import Image, Ints


def best_peaks(values: NDArray[Any], apart_px: int, floor: int, count: int) -> tuple[Ints, Ints]:
    """The y and x of the highest local maxima above `floor` in a map of bytes, best first."""
    around = cv2.dilate(values, np.ones((2 * apart_px + 1,) * 2, np.uint8))
    at = np.flatnonzero((values == around) & (values > floor))
    at = at[np.argsort(~values.flat[at], kind="stable")[: 4 * count]]
    y, x = np.divmod(at, values.shape[1])
    _, first = np.unique(y // apart_px * values.shape[1] + x // apart_px, return_index=True)
    best = np.sort(first)[:count]
    return y[best], x[best]


def ring_around(image: Image, y: Ints, x: Ints, radii_px: tuple[int, ...], points: int = 16) -> NDArray[Any]:
    """Radii × peaks × points: the pixels on circles. One beyond the edge is taken from the other side."""
    offsets = (np.exp(2j * np.pi * np.arange(points) / points) * np.array(radii_px)[:, None, None]).round()

    def inside(centre: Ints, offset: Ints, side: int) -> Ints:
        ahead = centre[:, None] + offset
        return np.where((ahead >= 0) & (ahead < side), ahead, ahead - 2 * offset).clip(0, side - 1)

    height, width = image.shape[:2]
    return image[inside(y, offsets.imag.astype(int), height), inside(x, offsets.real.astype(int), width)]


def region_at(image: Image, y: int, x: int, reach_px: int, low: Any, high: Any) -> tuple[int, int, int, int]:
    """The box of the pixels from `low` to `high` that hang together with this one, within reach of it."""
    top, left = max(y - reach_px, 0), max(x - reach_px, 0)
    alike = cv2.inRange(image[top : y + reach_px, left : x + reach_px], low, high)
    alike[y - top, x - left] = 255
    x1, y1, width, height = cv2.floodFill(alike, None, (x - left, y - top), (1,), flags=8)[3]
    return left + x1, top + y1, left + x1 + width, top + y1 + height
