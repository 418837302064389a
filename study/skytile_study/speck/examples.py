"""A frame to learn from."""

from dataclasses import dataclass, field

import numpy as np

from skytile_edge.boxes import Floats, Image, Ints


def no_boxes() -> Floats:
    return np.zeros((0, 4))


@dataclass(frozen=True, eq=False)
class Example:
    image: Image
    """BGR, or one plane where it is grey."""
    xyxy: Floats
    class_id: Ints
    ignored: Floats = field(default_factory=no_boxes)
    """Boxes in which nothing is known, so that they are left out of the loss."""
    rejected: Floats = field(default_factory=no_boxes)
    """Boxes that were taken for targets, and are none."""
