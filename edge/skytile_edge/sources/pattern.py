"""A drawn frame, for checks and timings when the user gives no images."""

import cv2
import numpy as np

from skytile_edge.boxes import Image
from skytile_edge.sizes import Size


def pattern_frame(size: Size) -> Image:
    """Coloured blocks of many sizes on mottled ground; the same every time."""
    random = np.random.default_rng(0)
    ground = random.integers(40, 160, (24, 32, 3), dtype=np.uint8)
    frame = np.asarray(cv2.resize(ground, size, interpolation=cv2.INTER_CUBIC), np.uint8)
    frame += random.integers(0, 16, frame.shape, dtype=np.uint8)
    for _ in range(80):
        x, y = (random.random(2) * size).astype(int)
        width, height = (max(size) * 2 ** random.uniform(-7, -3) * random.uniform(0.5, 1, 2)).astype(int) + 1
        frame[y : y + height, x : x + width] = random.integers(0, 256, 3)
    return frame
