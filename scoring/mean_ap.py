"""COCO mean average precision, from faster-coco-eval."""

from typing import Any

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster

from edge.boxes import Floats, Ints
from scoring.matching import EVERY_CLASS, Boxes

# The library takes over a kilobyte for each box that it is matching.
_BOXES_AT_ONCE = 100_000


def mean_ap(predictions: Boxes, labels: Boxes, regions: Boxes) -> tuple[float | None, float | None]:
    """mAP at IoU 0.5 and over 0.5 to 0.95, across the classes that have labels."""
    # The library holds a slot for every image and class, so it gets one class a call.
    by_class = [
        _ap_by_iou(
            predictions[predictions.class_id == class_id],
            labels[labels.class_id == class_id],
            regions[np.isin(regions.class_id, (class_id, EVERY_CLASS))],
        )
        for class_id in np.unique(labels.class_id)
    ]
    if not by_class:
        return None, None
    by_iou = np.mean(by_class, axis=0)
    return float(by_iou[0]), float(by_iou.mean())


def _ap_by_iou(predictions: Boxes, labels: Boxes, regions: Boxes) -> Floats:
    if not len(predictions):
        return np.zeros(10)
    most = int(np.bincount(predictions.frame).max())
    frames, counts = np.unique(np.concatenate([predictions.frame, labels.frame]), return_counts=True)
    parts = np.split(frames, np.flatnonzero(np.diff(np.cumsum(counts) // _BOXES_AT_ONCE)) + 1)
    matched = []
    for part in parts:
        evaluation = _evaluate(part, predictions, labels, regions, most)
        if len(parts) > 1:
            # The library has no public way to join evaluations, so only a long log relies on these names.
            matched += evaluation._evalImgs_cpp
            evaluation._evalImgs_cpp = matched
    if len(parts) > 1:
        evaluation._paramsEval.imgIds = frames.tolist()
    evaluation.accumulate()
    return np.asarray(evaluation.eval["precision"])[:, :, 0, 0, 0].mean(axis=1)


def _evaluate(frames: Ints, predictions: Boxes, labels: Boxes, regions: Boxes, most: int) -> Any:
    predictions, labels, regions = (b[np.isin(b.frame, frames)] for b in (predictions, labels, regions))
    truth = _annotations(labels) + _annotations(regions, first_id=len(labels) + 1, crowd=1)
    evaluation = COCOeval_faster(
        _dataset(frames.tolist(), truth),
        _dataset(frames.tolist(), _annotations(predictions)),
        "bbox",
        print_function=lambda *_: None,
        separate_eval=True,
    )
    evaluation.params.maxDets = [most]  # the default drops all boxes past 100
    evaluation.params.areaRng, evaluation.params.areaRngLbl = [[0, 1e10]], ["all"]
    evaluation.evaluate()
    return evaluation


def _annotations(boxes: Boxes, first_id: int = 1, crowd: int = 0) -> list[dict[str, Any]]:
    xywh = np.hstack([boxes.xyxy[:, :2], boxes.xyxy[:, 2:] - boxes.xyxy[:, :2]])
    rows = zip(boxes.frame.tolist(), xywh.tolist(), boxes.score.tolist(), strict=True)
    # `area` only chooses among area ranges, and there is one.
    return [
        {
            "id": n,
            "image_id": frame,
            "category_id": 1,
            "bbox": box,
            "area": 1,
            "score": score,
            "iscrowd": crowd,
        }
        for n, (frame, box, score) in enumerate(rows, start=first_id)
    ]


def _dataset(frames: list[int], annotations: list[dict[str, Any]]) -> Any:
    dataset = COCO()
    images = [{"id": frame} for frame in frames]
    dataset.dataset = {"images": images, "annotations": annotations, "categories": [{"id": 1}]}
    dataset.createIndex()
    return dataset
