"""Holds a variant against the exact model, on frames that its calibration did not see."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Protocol

import numpy as np

from edge.boxes import Floats, class_iou
from edge.bundle import EXACT, Gate, Manifest, Variant
from edge.detector import Detector
from edge.segmenter import Mask, Segmenter
from export.samples import Sample
from export.trial import on_trial, predict
from scoring.gate import judge, judge_masks
from scoring.labels.labelset import LabelSet
from scoring.predictions import Predictions

_SENSITIVITY_FRAMES = 3
_EVERY_PX = 4


class Referee(Protocol):
    def judge(self, name: str, variant: Variant, content: bytes) -> Gate: ...

    def harm(self, variant: Variant, content: bytes) -> float:
        """A quick measure of how far it is from the exact model, for ranking."""


@dataclass
class BoxReferee:
    manifest: Manifest
    exact: bytes
    frames: Sample
    tolerance: float
    report: Callable[[str], None]
    labels: LabelSet | None

    def judge(self, name: str, variant: Variant, content: bytes) -> Gate:
        return judge(self._exact, self._predict(name, variant, content), self.labels, self.tolerance)

    def harm(self, variant: Variant, content: bytes) -> float:
        busiest = np.argsort(-np.bincount(self._exact.boxes.frame, minlength=len(self.frames.frames)))
        with on_trial(Detector, self.manifest, variant, content) as detector:
            frames = busiest[:_SENSITIVITY_FRAMES].tolist()
            return sum(self._drift(frame, detector(self.frames.images[frame]).rows) for frame in frames)

    def _drift(self, frame: int, rows: Floats) -> float:
        boxes = self._exact.boxes[self._exact.boxes.frame == frame]
        exact = np.column_stack([boxes.xyxy, boxes.score, boxes.class_id])
        likeness = class_iou(exact, rows) - np.abs(exact[:, 4, None] - rows[:, 4])
        return float(sum((1 - likeness.max(axis=axis, initial=0)).sum() for axis in (0, 1)))

    @cached_property
    def _exact(self) -> Predictions:
        return self._predict(EXACT, self.manifest.variants[EXACT], self.exact)

    def _predict(self, name: str, variant: Variant, content: bytes) -> Predictions:
        done, total = count(1), len(self.frames.frames)
        with on_trial(Detector, self.manifest, variant, content) as detector:
            return predict(
                detector, self.frames, lambda: self.report(f"Gate: {name}, frame {next(done)} of {total}")
            )


@dataclass
class MaskReferee:
    manifest: Manifest
    exact: bytes
    frames: Sample
    tolerance: float
    report: Callable[[str], None]

    def judge(self, name: str, variant: Variant, content: bytes) -> Gate:
        self.report(f"Gate: {name}")
        return judge_masks(self._exact, self._masks(variant, content), self.manifest.classes, self.tolerance)

    def harm(self, variant: Variant, content: bytes) -> float:
        masks = self._masks(variant, content, _SENSITIVITY_FRAMES)
        return sum(float(np.mean(ours != theirs)) for ours, theirs in zip(masks, self._exact, strict=False))

    @cached_property
    def _exact(self) -> list[Mask]:
        return self._masks(self.manifest.variants[EXACT], self.exact)

    def _masks(self, variant: Variant, content: bytes, most: int | None = None) -> list[Mask]:
        with on_trial(Segmenter, self.manifest, variant, content) as segmenter:
            return [
                segmenter(image).mask[::_EVERY_PX, ::_EVERY_PX].copy() for image in self.frames.images[:most]
            ]
