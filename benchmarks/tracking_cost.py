"""What tracking a frame costs, camera motion included, in turns with one 640 px pass; and its memory."""

import argparse
import tempfile
import time
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from statistics import mean

import cv2
import numpy as np
import psutil

import skytile
from skytile_edge.boxes import Image
from skytile_edge.detections import Detections
from skytile_edge.frame import Frame
from skytile_edge.picture import Picture
from skytile_edge.sensors.device import describe_device
from skytile_edge.sizes import Size
from skytile_edge.sources import sample_frames
from skytile_edge.tracking.tracking import Tracking

_FPS, _CLASSES, _SWAY_PX = 30, 4, 96
_FRAMES, _WARM_UP, _HOUR = 160, 100, 3600 * 30


def video(ground: Image, size: Size, boxes: int) -> Iterator[tuple[Frame, Detections]]:
    """A swaying camera over targets of which half move. A tenth are missed, and false boxes come and go."""
    random, ground = np.random.default_rng(0), np.asarray(cv2.resize(ground, np.add(size, _SWAY_PX).tolist()))
    centres, halves = random.random((boxes, 2)) * size, random.uniform(5, 20, (boxes, 2))
    speeds = random.normal(0, 3, (boxes, 2)) * (random.random((boxes, 1)) < 0.5)
    kinds = random.integers(_CLASSES, size=boxes)
    for index in count():
        x, y = (_SWAY_PX / 2 * (1 + np.sin(index / np.array([9, 14])))).astype(int)
        seen = (centres + speeds * index) % size - (x, y) + _SWAY_PX / 2 + random.normal(0, 1, (boxes, 2))
        is_missed, scores = random.random(boxes) < 0.1, random.uniform(0.3, 0.9, boxes)
        seen[is_missed] = random.random((is_missed.sum(), 2)) * size
        scores[is_missed] = random.uniform(0.1, 0.3, is_missed.sum())
        rows = np.column_stack([seen - halves, seen + halves, scores, kinds])[np.argsort(-scores)]
        picture = Picture.of(np.ascontiguousarray(ground[y : y + size[1], x : x + size[0]], np.uint8))
        yield Frame(index, "", index / _FPS, picture), Detections.from_rows(rows, (), False, {})


def show_memory(ground: Image) -> None:
    stage = Tracking(_CLASSES, 0.25)
    for frame, found in islice(video(ground, (640, 512), 20), _HOUR + 1):
        stage.update(frame, found)
        if frame.index and frame.index % (_HOUR // 6) == 0:
            print(f"After {frame.t / 60:.0f} min: {psutil.Process().memory_info().rss >> 20} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("images")
    parser.add_argument("--hour", action="store_true", help="also follow the memory over an hour of frames")
    given = parser.parse_args()
    (ground,) = sample_frames(given.images, 1)
    print(describe_device())
    with tempfile.TemporaryDirectory() as scratch:
        detector = skytile.load(
            skytile.export(given.model, Path(scratch, "b"), frame="640x512", tiles="1x1", imgsz=640)
        )
    videos = {boxes: (video(ground, (3840, 2160), boxes), Tracking(_CLASSES, 0.25)) for boxes in (200, 2000)}
    took: dict[int, list[float]] = {boxes: [] for boxes in (0, *videos)}
    for _ in range(_FRAMES):
        took[0].append(detector(ground).ms["total"])
        for boxes, (frames, stage) in videos.items():
            frame, found = next(frames)
            start = time.perf_counter()
            stage.update(frame, found)
            took[boxes].append((time.perf_counter() - start) * 1000)
    one_pass, few, many = (mean(ms[_WARM_UP:]) for ms in took.values())
    print(f"One pass on {detector.settings.backend}: {one_pass:.1f} ms")
    print(f"200 boxes at 4K: {few:.1f} ms, {few / one_pass:.3f} of a pass")
    print(f"2,000: {many:.1f} ms, {many / few:.1f} times that")
    if given.hour:
        show_memory(ground)


if __name__ == "__main__":
    main()
