"""Times `dataset split`, `score` and `report` on large data sets, and `score` on one crowded frame."""

import argparse
import os
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

import skytile
from benchmarks import table
from benchmarks.command import measure
from skytile_edge.formats.frame_record import FrameRecord
from skytile_edge.formats.runlog import RunInfo, RunWriter
from skytile_edge.formats.spreadsheets import write_sheet
from skytile_edge.sinks.destination import run_output
from skytile_edge.sources.pattern import pattern_frame
from skytile_scoring.boxes.exports import write_coco_labels
from skytile_study.dataset.frames_folder import IMAGES, MANIFEST, TRUE_LABELS
from skytile_study.dataset.yolo_folder import label_text

SIZE, CLASSES = (960, 720), ["person", "car", "bicycle"]
_FLIGHT_FRAMES = 500
_ORTHOPHOTO, _CROWDS = (16000, 16000), (2000, 16_000, 128_000)


def write_study(folder: Path, frames: int, boxes: int) -> None:
    """A data set in which every frame is labelled, and a run on it. A flight's images are links to one."""
    random = np.random.default_rng(0)
    info = RunInfo(classes=CLASSES, source=str(folder / IMAGES))
    manifest = []
    for name in (IMAGES, TRUE_LABELS):
        (folder / name).mkdir()
    (folder / TRUE_LABELS / "classes.txt").write_text("\n".join(CLASSES))
    picture = cv2.imencode(".jpg", pattern_frame(SIZE))[1].tobytes()
    with run_output(folder / "run") as output, RunWriter(output, info) as writer:
        for index in range(frames):
            flight = f"flight{index // _FLIGHT_FRAMES}"
            image = folder / IMAGES / f"{flight}_f{index % _FLIGHT_FRAMES:06d}.jpg"
            if index % _FLIGHT_FRAMES:
                os.link(image.with_name(f"{flight}_f000000.jpg"), image)
            else:
                image.write_bytes(picture)
            xy, wh = random.integers(0, SIZE[1] - 50, (boxes, 2)), random.integers(6, 50, (boxes, 2))
            classes, seen = random.integers(0, len(CLASSES), boxes), xy + random.normal(0, 2, xy.shape)
            rows = np.column_stack([seen, seen + wh, random.uniform(0.25, 1, boxes), classes])
            ms = {"infer": 50.0, "total": 52.0}
            writer.write(FrameRecord(index, image.name, index / 30, "ok", SIZE, rows, ms).to_line())
            text = label_text(np.hstack([xy, xy + wh]) / (SIZE * 2), classes.tolist())
            (folder / TRUE_LABELS / f"{image.stem}.txt").write_text(text)
            manifest.append({"image": image.name, "flight_key": flight, "tof_cm": 200})
    write_sheet(folder / MANIFEST, list(manifest[0]), manifest)


def time_crowds() -> None:
    """One orthophoto of a colony, ever more crowded. In this process, since starting one takes longer."""
    random, took = np.random.default_rng(0), dict[int, list[float]]()
    with tempfile.TemporaryDirectory() as scratch:
        for count in _CROWDS:
            xy, wh = random.uniform(0, _ORTHOPHOTO[0] - 60, (count, 2)), random.uniform(8, 60, (count, 2))
            seen, ones = xy + random.normal(0, 2, xy.shape), np.ones(count)
            rows = np.column_stack([seen, seen + wh, random.uniform(0.25, 1, count), ones])
            folder, labels = Path(scratch, str(count)), np.column_stack([xy, xy + wh, ones, ones]).tolist()
            with run_output(folder) as output, RunWriter(output, RunInfo(classes=CLASSES)) as writer:
                writer.write(FrameRecord(0, "a.tif", 0, "ok", _ORTHOPHOTO, rows).to_line())
            write_coco_labels(folder / "labels.json", [("a.tif", labels)], _ORTHOPHOTO, CLASSES)
        for count in _CROWDS * 9:
            folder, start = Path(scratch, str(count)), time.perf_counter()
            skytile.score(folder, folder / "labels.json")
            took.setdefault(count, []).append(time.perf_counter() - start)
    table.header("Boxes in a frame", "`score`", "To an eighth of them")
    for count in _CROWDS:
        ratio = f"{np.median(took[count]) / np.median(took[count // 8]):.1f}×" if count // 8 in took else ""
        table.row(f"{count:,}", f"{np.median(took[count]) * 1000:.0f} ms", ratio)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=150_000, help="the larger size; the other is a tenth")
    parser.add_argument("--boxes", type=int, default=3, help="labels, and predictions, in each frame")
    options = parser.parse_args()
    time_crowds()
    table.header("Frames", "`dataset split`", "`score`", "`report`")
    for frames in (options.frames // 10, options.frames):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            write_study(folder, frames, options.boxes)
            scored = folder / "run", "--labels", folder / TRUE_LABELS
            split = measure("dataset", "split", folder, "--out", folder / "split")
            score = measure("score", *scored)
            report = measure("report", *scored, "--out", folder / "r.html")
            table.row(f"{frames:,}", split, score, report)


if __name__ == "__main__":
    main()
