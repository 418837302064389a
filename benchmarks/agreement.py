"""A transformers folder's boxes against transformers' own, where each side resizes the frame itself."""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

import skytile
from skytile_edge.boxes import Bools, Floats, Image, area, class_iou
from skytile_edge.libraries import offline_ultralytics
from skytile_edge.sizes import format_size
from skytile_edge.sources import sample_frames

_FRAME, _CROP, _IMAGES = (640, 512), 0.75, 20


def as_rows(frame: Image, xyxy: Any, score: Any, class_id: Any) -> Floats:
    """Clipped to the frame, as skytile's are, with none that lay outside it, and best first."""
    rows = np.column_stack([np.clip(xyxy, 0, frame.shape[1::-1] * 2), score, class_id])
    rows = rows[area(rows) > 0]
    return rows[np.argsort(-rows[:, 4], kind="stable")]


def twins(
    ours: Floats,
    theirs: Floats,
    conf: float | None = None,
    overlap: Callable[[Floats, Floats], Floats] = class_iou,
    least: float = 0.9,
) -> Bools:
    """For each side's confident boxes, or else its 50 best: whether the other side has that box."""
    best = (rows[:50] if conf is None else rows[rows[:, 4] > conf] for rows in (ours, theirs))
    pairs = zip(best, (theirs, ours), strict=True)
    return np.concatenate([(overlap(these, among) >= least).any(axis=1) for these, among in pairs])


def views() -> Iterator[Image]:
    """Of Ultralytics' two colour photos: the whole and each corner, also mirrored."""
    for path in sorted(offline_ultralytics().ASSETS.glob("*.jpg")):
        (photo,) = sample_frames(path, 1)
        height, width = (round(side * _CROP) for side in photo.shape[:2])
        corners = (photo[y, x] for y in np.s_[:height, -height:] for x in np.s_[:width, -width:])
        for part in (photo, *corners):
            view = np.asarray(cv2.resize(part, _FRAME, interpolation=cv2.INTER_AREA), np.uint8)
            yield from (view, view[:, ::-1].copy())


def their_detector(folder: Path, prompts: list[str]) -> Callable[[Image], Floats]:
    import torch
    import transformers as tf

    kind = tf.AutoModelForZeroShotObjectDetection if prompts else tf.AutoModelForObjectDetection
    network = kind.from_pretrained(folder)
    processor = (tf.AutoProcessor if prompts else tf.AutoImageProcessor).from_pretrained(folder)
    if prompts:
        decode = processor.post_process_grounded_object_detection
    else:
        decode = processor.post_process_object_detection

    def detect(frame: Image) -> Floats:
        texts = {"text": [prompts]} if prompts else {}
        with torch.no_grad():
            outputs = network(**processor(images=frame[:, :, ::-1].copy(), return_tensors="pt", **texts))
        (found,) = decode(outputs, threshold=0, target_sizes=[frame.shape[:2]])
        return as_rows(frame, *(found[key].numpy() for key in ("boxes", "scores", "labels")))

    return detect


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("images", help="640x512 frames")
    parser.add_argument("--prompts", help="for OWL-ViT")
    parser.add_argument("--conf", type=float, default=0.5)
    given = parser.parse_args()
    frames = [*views(), *sample_frames(given.images, _IMAGES)]
    theirs = their_detector(given.folder, given.prompts.split(",") if given.prompts else [])
    with tempfile.TemporaryDirectory() as scratch:
        shape: dict[str, Any] = {"frame": format_size(_FRAME), "tiles": "1x1", "prompts": given.prompts}
        with skytile.Detector(skytile.export(given.folder, scratch, **shape), conf=1e-3) as ours:
            pairs = [(ours(frame).rows, theirs(frame)) for frame in frames]
    for least in (0.9, 0.5):
        agreed = np.concatenate([twins(*pair, given.conf, least=least) for pair in pairs])
        print(f"{len(frames)} frames, at an IoU of {least}: {agreed.sum()} of {len(agreed)} boxes agree")


if __name__ == "__main__":
    main()
