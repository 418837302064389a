"""Holds a variant against the exact model, on frames that its calibration did not see."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from skytile_edge.boxes import Floats, class_iou
from skytile_edge.detections import Mask
from skytile_edge.detectors.segmenter import Segmenter
from skytile_edge.formats.manifest import EXACT, Gate
from skytile_edge.formats.predictions import Predictions
from skytile_edge.options import USUAL_CONF
from skytile_export.draft import Draft, Report
from skytile_export.samples import Sample
from skytile_export.verify.trial import as_predictions, open_detector, open_graph
from skytile_scoring.boxes.gate import judge, judge_masks
from skytile_scoring.labels.labelset import LabelSet

FEWEST_BOXES = 10
_SENSITIVITY_FRAMES = 3
_EVERY_PX = 4


@dataclass
class AccuracyGate(ABC):
    base: Draft
    """It has the exact variant, and no zoom."""
    frames: Sample
    tolerance: float
    report: Report

    @abstractmethod
    def judge(self, draft: Draft, name: str) -> Gate: ...

    @abstractmethod
    def sensitivity(self, draft: Draft, name: str) -> float:
        """A quick measure of how far the variant is from the exact model, for ranking layers."""


@dataclass
class BoxGate(AccuracyGate):
    labels: LabelSet | None

    def judge(self, draft: Draft, name: str) -> Gate:
        gate = judge(self.exact, self.predict(draft, name), self.labels, self.tolerance)
        return on_its_evidence(gate, self.tolerance)

    def sensitivity(self, draft: Draft, name: str) -> float:
        busiest = np.argsort(-np.bincount(self.exact.boxes.frame, minlength=len(self.frames.frames)))
        with open_detector(draft, name) as detector:
            frames = busiest[:_SENSITIVITY_FRAMES].tolist()
            return sum(self._drift(frame, detector(self.frames.images[frame]).rows) for frame in frames)

    def _drift(self, frame: int, rows: Floats) -> float:
        boxes = self.exact.boxes[self.exact.boxes.frame == frame]
        scores = boxes.score * (self.base.manifest.default_conf / USUAL_CONF)
        exact = np.column_stack([boxes.xyxy, scores, boxes.class_id])
        likeness = class_iou(exact, rows) - np.abs(exact[:, 4, None] - rows[:, 4])
        return float(sum((1 - likeness.max(axis=axis, initial=0)).sum() for axis in (0, 1)))

    @cached_property
    def exact(self) -> Predictions:
        return self.predict(self.base, EXACT)

    def predict(self, draft: Draft, name: str) -> Predictions:
        zoom, images, rows = draft.manifest.zoom, self.frames.images, []
        title = f"{name}, zoomed at {zoom.scale}" if zoom else name
        with open_detector(draft, name) as detector:
            for number, image in enumerate(images, 1):
                rows.append(detector(image).rows_with_corners)
                self.report(f"Gate: {title}, frame {number} of {len(images)}")
        found = as_predictions(detector, self.frames, rows)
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


class MaskGate(AccuracyGate):
    def judge(self, draft: Draft, name: str) -> Gate:
        self.report(f"Gate: {name}")
        return judge_masks(self._exact, self._masks(draft, name), draft.manifest.classes, self.tolerance)

    def sensitivity(self, draft: Draft, name: str) -> float:
        masks = self._masks(draft, name, _SENSITIVITY_FRAMES)
        return sum(float(np.mean(ours != theirs)) for ours, theirs in zip(masks, self._exact, strict=False))

    @cached_property
    def _exact(self) -> list[Mask]:
        return self._masks(self.base, EXACT)

    def _masks(self, draft: Draft, name: str, max_frames: int | None = None) -> list[Mask]:
        with open_graph(draft, name) as backend, Segmenter(draft, backend) as segmenter:
            images = self.frames.images[:max_frames]
            return [segmenter(image).mask[::_EVERY_PX, ::_EVERY_PX].copy() for image in images]
