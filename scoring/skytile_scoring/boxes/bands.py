"""The SOCC-Bench rules for size, as functions over arrays."""

import numpy as np

from skytile_edge.boxes import Bools, Floats, Ints, area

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


def size_slices(xyxy: Floats) -> dict[str, Bools]:
    """Which of the boxes are in `size:<12`, and in each other band."""
    bands = band_of(xyxy)
    return {f"size:{name}": bands == band for band, name in enumerate(BANDS)}
