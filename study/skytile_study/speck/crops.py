"""Batches to train on: crops at many scales, as other cameras would show them, laid four to a canvas."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from skytile_edge.boxes import Bools, Floats, Image, area
from skytile_edge.run_boxes import Boxes
from skytile_export.models.families.speck import STRIDE
from skytile_study.speck.examples import Example

CROP_PX = 128
CANVAS_PX = 2 * CROP_PX  # in a lone crop every cell would see the padding, which few do in a frame
_CORNERS = (0, 0), (CROP_PX, 0), (0, CROP_PX), (CROP_PX, CROP_PX)
_AT_TARGETS, _AT_REJECTED, _AT_MISTAKES = 0.5, 0.15, 0.25
_MISTAKES_KEPT = 3000
_LEAST_PX, _LEAST_SHOWN = 3.5, 0.5


@dataclass(frozen=True)
class Augmentation:
    scales: tuple[float, float] = 0.6, 1.6
    strong: float = 0.25
    """The share of crops that get the whole range of scales, and each fault of a camera."""
    inverted: float = 0.0
    """The share that is shown black-hot."""
    has_other_cameras: bool = True
    """False leaves the pixels' values as they are."""


THERMAL = Augmentation(scales=(0.4, 3.0), strong=0.3, inverted=0.4)
"""For cameras that the frames do not show."""


@dataclass(frozen=True)
class Batch:
    images: Image
    """B × H × W × 3."""
    targets: Boxes
    known: Bools
    """B × cells down × cells across: False where a cell is left out of the loss."""


class CropSampler:
    def __init__(self, examples: Sequence[Example], augmentation: Augmentation, seed: int) -> None:
        self._examples, self._augmentation = examples, augmentation
        self._random = np.random.default_rng(seed)
        self._targets = _centres([each.xyxy for each in examples])
        self._rejected = _centres([each.rejected for each in examples])
        self.mistakes: deque[tuple[int, float, float]] = deque(maxlen=_MISTAKES_KEPT)
        """The example, x and y of the network's latest false boxes."""
        self._noise = self._random.normal(size=(CANVAS_PX, CANVAS_PX, 1)).astype(np.float32)

    def batch(self, canvases: int) -> Batch:
        images = np.empty((canvases, CANVAS_PX, CANVAS_PX, 3), np.uint8)
        known = np.ones((canvases, CANVAS_PX // STRIDE, CANVAS_PX // STRIDE), bool)
        rows = []
        for canvas in range(canvases):
            for x, y in _CORNERS:
                crop = self._crop()
                images[canvas, y : y + CROP_PX, x : x + CROP_PX] = np.atleast_3d(self._retaken(crop.image))
                shift = np.array([x, y, x, y])
                rows.append(
                    np.column_stack([np.full(len(crop.xyxy), canvas), crop.xyxy + shift, crop.class_id])
                )
                for x1, y1, x2, y2 in (crop.ignored + shift) / STRIDE:
                    known[canvas, int(y1) : int(np.ceil(y2)), int(x1) : int(np.ceil(x2))] = False
        table = np.concatenate(rows)
        targets = Boxes(table[:, 0].astype(int), table[:, 1:5], np.ones(len(table)), table[:, 5].astype(int))
        return Batch(images, targets, known)

    def _place(self) -> tuple[Example, Floats]:
        """Targets are rare, and so is ground that looks like one. So most crops are taken at those."""
        random, draw = self._random, self._random.random()
        if draw < _AT_TARGETS:
            index, *centre = self._targets[random.integers(len(self._targets))]
        elif draw < _AT_TARGETS + _AT_MISTAKES and self.mistakes:
            index, *centre = self.mistakes[random.integers(len(self.mistakes))]
        elif draw > 1 - _AT_REJECTED and len(self._rejected):
            index, *centre = self._rejected[random.integers(len(self._rejected))]
        else:
            index = random.integers(len(self._examples))
            centre = list(random.random(2) * self._examples[int(index)].image.shape[1::-1])
        return self._examples[int(index)], np.array(centre)

    def _crop(self) -> Example:
        random, (example, centre) = self._random, self._place()
        scales = self._augmentation.scales if self._happens() else (0.8, 1.25)
        scale = np.exp(random.uniform(*np.log(scales)) + random.uniform(-0.08, 0.08, 2))
        frame, span = np.array(example.image.shape[1::-1]), np.round(CROP_PX / scale).astype(int)
        start = (centre - random.uniform(0.1, 0.9, 2) * span).astype(int).clip(0, np.maximum(frame - span, 0))
        part: NDArray[Any] = example.image[start[1] : start[1] + span[1], start[0] : start[0] + span[0]]
        if (lacking := span - part.shape[1::-1]).any():
            part = cv2.copyMakeBorder(
                part, 0, lacking[1], 0, lacking[0], cv2.BORDER_CONSTANT, value=(114,) * 3
            )
        method = cv2.INTER_AREA if scale.max() < 0.75 else cv2.INTER_LINEAR
        image = cv2.resize(part, (CROP_PX, CROP_PX), interpolation=method)

        whole = (np.vstack([example.xyxy, example.ignored]) - np.tile(start, 2)) * np.tile(CROP_PX / span, 2)
        if random.random() < 0.5:
            image, whole = image[:, ::-1], whole[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (CROP_PX, 0, CROP_PX, 0)
        for _ in range(random.integers(4) if self._happens() else 0):
            image, whole = np.rot90(image), whole[:, [1, 2, 3, 0]] * (1, -1, 1, -1) + (0, CROP_PX, 0, CROP_PX)
        shown = whole.clip(0, CROP_PX)
        is_target = area(shown) >= np.maximum(_LEAST_SHOWN * area(whole), _LEAST_PX**2)
        is_target[len(example.xyxy) :] = False
        class_id = example.class_id[is_target[: len(example.xyxy)]]
        return Example(
            np.ascontiguousarray(image), shown[is_target], class_id, shown[~is_target & (area(shown) > 0)]
        )

    def _retaken(self, image: Image) -> Image:
        """With another gain, lens, sensor and encoder."""
        if not self._augmentation.has_other_cameras:
            return image
        random = self._random
        values: NDArray[Any] = np.atleast_3d(image).astype(np.float32)
        if self._happens():
            blurred = np.atleast_3d(cv2.GaussianBlur(values, (0, 0), random.uniform(0.5, 1.5)))
            values = blurred if random.random() < 0.7 else 2 * values - blurred
        reach = 0.9 if self._happens() else 0.25
        gain = np.exp(random.uniform(-reach, reach))
        if values.shape[2] > 1:
            gain = gain * random.uniform(0.92, 1.08, 3)
        mean = values.mean(axis=(0, 1))
        level = mean * np.exp(random.uniform(-reach, reach) / 2)
        values = (values - mean) * np.float32(gain) + np.minimum(level, 220)
        if self._happens():
            x, y = random.integers(CROP_PX, size=2)
            noise = self._noise[y : y + CROP_PX, x : x + CROP_PX]
            values += random.uniform(1, 7) * (noise + random.random() * noise[0])  # sensors have stripes too
        if random.random() < self._augmentation.inverted:
            values = 255 - values
        taken = values.clip(0, 255).astype(np.uint8)
        if self._happens():
            encoded = cv2.imencode(".jpg", taken, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(25, 80))])[1]
            return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_UNCHANGED), np.uint8)
        return taken

    def _happens(self) -> bool:
        return self._random.random() < self._augmentation.strong


def _centres(frames: Sequence[Floats]) -> Floats:
    """Rows of a frame's index, x and y."""
    index = np.repeat(np.arange(len(frames)), list(map(len, frames)))
    xyxy = np.concatenate(frames)
    return np.column_stack([index, (xyxy[:, :2] + xyxy[:, 2:]) / 2])
