"""Shows that scoring takes time in proportion to the log's length: `python -m benchmarks.score_scaling`."""

import argparse
import json
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from edge.runlog import FrameRecord, RunInfo, RunWriter
from scoring.score import score_run

WIDTH, HEIGHT = 960, 720
CLASSES = ["person", "car", "bicycle"]


def write_scene(folder: Path, frames: int, boxes: int, form: str) -> Path:
    """Write a run in which every frame is labelled, and return the path of its labels."""
    random = np.random.default_rng(0)
    labels = folder / "labels"
    labels.mkdir()
    images, annotations = [], []
    with RunWriter(folder / "run", RunInfo(classes=CLASSES)) as writer:
        for index in range(frames):
            name = f"flight_f{index:06d}"
            xy, wh = random.integers(0, HEIGHT - 50, (boxes, 2)), random.integers(6, 50, (boxes, 2))
            classes = random.integers(0, len(CLASSES), boxes)
            seen = xy + random.normal(0, 2, xy.shape)
            rows = np.column_stack([seen, seen + wh, random.uniform(0.25, 1, boxes), classes])
            writer.write(FrameRecord(index, f"{name}.jpg", index / 30, "ok", (WIDTH, HEIGHT), rows).to_line())
            if form == "yolo":
                fractions = np.hstack([xy + wh / 2, wh]) / (WIDTH, HEIGHT, WIDTH, HEIGHT)
                np.savetxt(labels / f"{name}.txt", np.column_stack([classes, fractions]), "%d" + " %.6f" * 4)
            else:
                images.append({"id": index, "file_name": f"{name}.jpg", "width": WIDTH, "height": HEIGHT})
                for bbox, class_id in zip(np.hstack([xy, wh]).tolist(), classes.tolist(), strict=True):
                    annotations.append({"image_id": index, "category_id": class_id, "bbox": bbox})
    if form == "yolo":
        return labels
    categories = [{"id": class_id, "name": name} for class_id, name in enumerate(CLASSES)]
    content = {"images": images, "annotations": annotations, "categories": categories}
    (labels / "coco.json").write_text(json.dumps(content))
    return labels / "coco.json"


def measure(run: Path, labels: Path) -> tuple[float, float]:
    """Seconds, and the process's peak memory in MB."""
    start = time.perf_counter()
    score_run(run, labels)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=150_000, help="the longer log; the other is a tenth")
    parser.add_argument("--boxes", type=int, default=5, help="labels, and predictions, in each frame")
    parser.add_argument("--format", choices=["yolo", "coco"], default="yolo")
    options = parser.parse_args()
    spawn = multiprocessing.get_context("spawn")
    times = []
    for frames in (options.frames // 10, options.frames):
        with tempfile.TemporaryDirectory() as scratch:
            # A process for each step, so that the peak is that of scoring alone.
            with ProcessPoolExecutor(1, spawn) as pool:
                labels = pool.submit(
                    write_scene, Path(scratch), frames, options.boxes, options.format
                ).result()
            with ProcessPoolExecutor(1, spawn) as pool:
                seconds, peak_mb = pool.submit(measure, Path(scratch) / "run", labels).result()
        times.append(seconds)
        print(f"{frames:>9,} frames  {seconds:6.2f} s  {peak_mb:6.0f} MB")
    print(f"Ten times the frames took {times[1] / times[0]:.1f} times as long.")


if __name__ == "__main__":
    main()
