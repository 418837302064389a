"""Tells a picture from another of the same name: every card has a DJI_0001.JPG."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

_BLOCKS, _SAMPLES = 4, 96
_SAME = 4  # levels: another decoder, or saving again, moves a block's mean by less


def signature(pixels: NDArray[Any]) -> tuple[int, ...]:
    """The mean level of each block of a grid, row by row."""
    samples = cv2.resize(pixels, (_SAMPLES, _SAMPLES), interpolation=cv2.INTER_NEAREST_EXACT)
    blocks = samples.reshape(_BLOCKS, _SAMPLES // _BLOCKS, _BLOCKS, -1).mean(axis=(1, 3))
    return tuple(blocks.round().astype(int).ravel().tolist())


def differs(logged: Any, found: tuple[int, ...] | None) -> bool:
    """False where there is no telling, as for a log that has no signatures."""
    try:
        return bool(np.abs(np.subtract(logged, found)).max() > _SAME)
    except (TypeError, ValueError):
        return False
