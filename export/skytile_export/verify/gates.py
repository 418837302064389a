"""Holds a variant against the exact model, on frames that its calibration did not see."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Protocol

import numpy as np

from skytile_edge.boxes import Floats, class_iou
from skytile_edge.detections import Mask
from skytile_edge.detectors.detector import Detector
from skytile_edge.detectors.segmenter import Segmenter
from skytile_edge.formats.manifest import EXACT, Gate, Manifest, Variant
from skytile_edge.formats.predictions import Predictions
from skytile_edge.options import USUAL_CONF
from skytile_export.samples import Sample
from skytile_export.verify.trial import Files, open_variant, predict
from skytile_scoring.boxes.gate import judge, judge_masks
from skytile_scoring.labels.labelset import LabelSet

FEWEST_BOXES = 10
_SENSITIVITY_FRAMES = 3
_EVERY_PX = 4
_ANY_SHARE = 100


class AccuracyGate(Protocol):
    def judge(self, name: str, variant: Variant, files: Files) -> Gate: ...

    def sensitivity(self, variant: Variant, files: Files) -> float:
        """A quick measure of how far the variant is from the exact model, for ranking layers."""


@dataclass
class BoxGate:
    manifest: Manifest
    files: Files
    frames: Sample
    tolerance: float
    report: Callable[[str], None]
    labels: LabelSet | None

    def judge(self, name: str, variant: Variant, files: Files) -> Gate:
        gate = judge(self.exact, self.predict(name, variant, files), self.labels, self.tolerance)
        return on_its_evidence(gate, self.tolerance)

    def sensitivity(self, variant: Variant, files: Files) -> float:
        busiest = np.argsort(-np.bincount(self.exact.boxes.frame, minlength=len(self.frames.frames)))
        with open_variant(Detector, self.manifest, variant, files) as detector, detector.single_passes():
            frames = busiest[:_SENSITIVITY_FRAMES].tolist()
            return sum(self._drift(frame, detector(self.frames.images[frame]).rows) for frame in frames)

    def _drift(self, frame: int, rows: Floats) -> float:
        boxes = self.exact.boxes[self.exact.boxes.frame == frame]
        scores = boxes.score * (self.manifest.default_conf / USUAL_CONF)
        exact = np.column_stack([boxes.xyxy, scores, boxes.class_id])
        likeness = class_iou(exact, rows) - np.abs(exact[:, 4, None] - rows[:, 4])
        return float(sum((1 - likeness.max(axis=axis, initial=0)).sum() for axis in (0, 1)))

    @cached_property
    def exact(self) -> Predictions:
        return self.predict(EXACT, self.manifest.variants[EXACT], self.files)

    def predict(self, name: str, variant: Variant, files: Files) -> Predictions:
        done, total = count(1), len(self.frames.frames)
        with open_variant(Detector, self.manifest, variant, files) as detector, detector.single_passes():
            detector.max_sheets_share = _ANY_SHARE  # a frame that got its tiles would say nothing of zoom
            found = predict(
                detector, self.frames, lambda: self.report(f"Gate: {name}, frame {next(done)} of {total}")
            )
        return replace(found, boxes=replace(found.boxes, score=as_usual(found.boxes.score, detector.conf)))


def as_usual(scores: Floats, conf: float) -> Floats:
    """A model whose threshold is low is confident at a low score too."""
    return scores * (USUAL_CONF / conf)


def is_blind(gate: Gate) -> bool:
    return gate.slices["all"].reference < FEWEST_BOXES


def on_its_evidence(gate: Gate, tolerance: float) -> Gate:
    """It does not pass for want of boxes. One box may go, since a score at the threshold falls either way."""
    row = gate.slices["all"]
    if is_blind(gate):
        problem = f"the frames gave {row.reference} boxes to judge it on, and {FEWEST_BOXES} are needed"
    elif gate.passed and row.reference - row.found > max(1, tolerance * row.n):
        problem = f"it found {row.found} where FP32 found {row.reference}"
    else:
        return gate
    return gate.model_copy(update={"problems": [problem]})


@dataclass
class MaskGate:
    manifest: Manifest
    files: Files
    frames: Sample
    tolerance: float
    report: Callable[[str], None]

    def judge(self, name: str, variant: Variant, files: Files) -> Gate:
        self.report(f"Gate: {name}")
        return judge_masks(self._exact, self._masks(variant, files), self.manifest.classes, self.tolerance)

    def sensitivity(self, variant: Variant, files: Files) -> float:
        masks = self._masks(variant, files, _SENSITIVITY_FRAMES)
        return sum(float(np.mean(ours != theirs)) for ours, theirs in zip(masks, self._exact, strict=False))

    @cached_property
    def _exact(self) -> list[Mask]:
        return self._masks(self.manifest.variants[EXACT], self.files)

    def _masks(self, variant: Variant, files: Files, max_frames: int | None = None) -> list[Mask]:
        with open_variant(Segmenter, self.manifest, variant, files) as segmenter:
            return [
                segmenter(image).mask[::_EVERY_PX, ::_EVERY_PX].copy()
                for image in self.frames.images[:max_frames]
            ]
