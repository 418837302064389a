"""Tells a picture from another of the same name: every card has a DJI_0001.JPG."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

_BLOCKS = 4
_SAME = 4  # levels: another decoder, or saving again, moves a block's mean by less


def signature(pixels: NDArray[Any]) -> tuple[int, ...]:
    """The mean level of each block of a grid, row by row."""
    bands = pixels.shape[2] if pixels.ndim == 3 else 1
    rows = np.array_split(pixels, _BLOCKS)
    blocks = (block for row in rows for block in np.array_split(row, _BLOCKS, axis=1))
    return tuple(round(sum(cv2.mean(block)) / bands) if block.size else 0 for block in blocks)


def differs(logged: Any, found: tuple[int, ...] | None) -> bool:
    """False where there is no telling, as for a log that has no signatures."""
    try:
        return bool(np.abs(np.subtract(logged, found or ())).max() > _SAME)
    except (TypeError, ValueError):
        return False
