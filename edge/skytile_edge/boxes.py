"""Boxes as arrays. A *row* is `x1, y1, x2, y2, score, class_id`, here and in every file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Image = NDArray[np.uint8]
"""Height × width × 3, BGR: the one colour order inside skytile."""


def area(xyxy: Floats) -> Floats:
    return (xyxy[..., 2] - xyxy[..., 0]) * (xyxy[..., 3] - xyxy[..., 1])


def intersection(a: Floats, b: Floats) -> Floats:
    """The area that each box of `a` shares with each box of `b`. Columns past the fourth are ignored."""
    width = np.minimum(a[:, None, 2], b[None, :, 2]) - np.maximum(a[:, None, 0], b[None, :, 0])
    height = np.minimum(a[:, None, 3], b[None, :, 3]) - np.maximum(a[:, None, 1], b[None, :, 1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def iou(a: Floats, b: Floats) -> Floats:
    """The IoU of each box of `a` with each box of `b`; 0 between empty boxes."""
    shared = intersection(a, b)
    return shared / np.maximum(area(a)[:, None] + area(b)[None, :] - shared, 1e-30)


def class_iou(a: Floats, b: Floats) -> Floats:
    """As `iou` for two sets of rows, and 0 wherever the classes differ."""
    return iou(a, b) * (a[:, None, 5] == b[None, :, 5])


@dataclass(frozen=True, eq=False)
class Detections:
    """One frame's boxes as parallel arrays, best score first, in the frame's pixels."""

    xyxy: Floats
    score: Floats
    class_id: Ints
    class_names: tuple[str, ...] = ()
    """The model's classes, indexed by `class_id`."""
    saturated: bool = False
    """A tile had more cells above the threshold than the bundle has candidates: boxes may be missing."""
    ms: Mapping[str, float] = field(default_factory=dict)
    """The time that each stage took, and the `total`."""
    track_id: Ints | None = None
    """This and the next two come from a `Scheduler` alone."""
    carried: NDArray[np.bool_] | None = None
    """The box was moved here from an earlier frame, and not seen in this one."""
    tiles: tuple[tuple[int, int, int, int], ...] | None = None
    """The windows that were run, as `xyxy`."""

    @classmethod
    def from_rows(
        cls, rows: Floats, class_names: tuple[str, ...], saturated: bool, ms: Mapping[str, float]
    ) -> "Detections":
        xyxy, score = rows[:, :4].astype(np.float32), rows[:, 4].astype(np.float32)
        return cls(xyxy, score, rows[:, 5].astype(int), class_names, saturated, ms)

    def __len__(self) -> int:
        return len(self.score)

    @property
    def labels(self) -> list[str]:
        """The class name of each box."""
        return [self.class_names[class_id] for class_id in self.class_id]

    @property
    def rows(self) -> Floats:
        """N × 6: `x1, y1, x2, y2, score, class_id`."""
        return np.column_stack([self.xyxy, self.score, self.class_id]).astype(np.float64)
