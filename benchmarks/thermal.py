"""builtin:thermal beside a YOLO in tiles and on the whole frame, and on flights and cameras it never saw."""

import argparse
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import mean
from typing import Any

import cv2
import numpy as np

import skytile
from benchmarks import table
from benchmarks.contenders import Contender, peers
from benchmarks.hit_uav import is_unseen
from benchmarks.race import RECALL_TITLES, race, recall_cells
from skytile_edge.boxes import Floats, Image
from skytile_edge.builtin import THERMAL
from skytile_edge.formats.predictions import Predictions, predictions_of
from skytile_edge.formats.runlog import RunInfo
from skytile_edge.sensors.device import describe_device
from skytile_edge.sources.image_files import read_image
from skytile_scoring.boxes.alignment import align
from skytile_scoring.labels import read_labels
from skytile_scoring.labels.labelset import LabelSet

_SIZE, _IMGSZ, _PEER_STEP = (640, 512), 640, 12


def _noisy(image: Image) -> Image:
    return (
        (image + np.random.default_rng(0).normal(0, 6, (*image.shape[:2], 1))).clip(0, 255).astype(np.uint8)
    )


CAMERAS: dict[str, Callable[[Image], Any]] = {
    "As they are": lambda image: image,
    "Black-hot": lambda image: 255 - image,
    "A third of the contrast": lambda image: image // 3 + 80,
    "Blurred by 1.5 px": lambda image: cv2.GaussianBlur(image, (0, 0), 1.5),
    "Noise of 6 levels": _noisy,
    "A rainbow palette, as JPEG": lambda image: cv2.imdecode(
        cv2.imencode(".jpg", cv2.applyColorMap(image, cv2.COLORMAP_JET), [cv2.IMWRITE_JPEG_QUALITY, 90])[1], 1
    ),
    "Half the size": lambda image: cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
    "Twice the size": lambda image: cv2.resize(image, None, fx=2, fy=2),
}


def as_run(detector: Any, names: Sequence[str], rows: Sequence[Floats]) -> Predictions:
    """Of people and cars alone."""
    settings = detector.settings.model_copy(update={"classes": ["person", "car"]})
    info = RunInfo(classes=list(detector.class_names), settings=settings)
    return predictions_of(info, [(name, _SIZE) for name in names], rows)


def show_race(checkpoint: Path, images: Path, calibration: Path, labels: LabelSet, folder: Path) -> None:
    bundle = skytile.export(checkpoint, folder / "yolo", frame="640x512", imgsz=_IMGSZ, force=True)
    load: Any = skytile.load
    ours = [
        Contender(f"{THERMAL}, {backend}", "fp32", load(THERMAL, frame="640x512", backend=backend))
        for backend in ("onnxruntime", "openvino")
    ]
    lowered = skytile.export(
        THERMAL, folder / "int8", frame="640x512", precision="int8", calib=calibration, force=True
    )
    ours.append(Contender(f"{THERMAL}, openvino, exported", "int8", load(lowered, backend="openvino")))
    whole = skytile.export(
        checkpoint, folder / "whole", frame="640x512", imgsz=_IMGSZ, tiles="1x1", force=True
    )
    ours += [
        Contender(f"The YOLO, {way}", "fp32", load(each)) for way, each in (("2×2", bundle), ("whole", whole))
    ]
    others = list(peers(checkpoint, calibration, folder / "peers", _SIZE, _IMGSZ))
    turns = race([*others, *ours], (read_image(images / name) for name in labels.frames), _PEER_STEP)
    fastest = min(mean(turns[each].ms) for each in others)
    table.header("", "Precision", "Mean ms", "To the fastest peer", *RECALL_TITLES)
    for entrant, each in turns.items():
        cells = [f"{mean(each.ms):.1f}", f"{fastest / mean(each.ms):.1f}×"]
        if not entrant.is_peer:
            cells += recall_cells(as_run(entrant.detect, labels.frames, [f.rows for f in each.found]), labels)
        table.row(entrant.name, entrant.precision, *cells)


def show_cameras(images: Path, labels: LabelSet) -> None:
    """Each is scored in the pixels of the pictures as they are."""
    table.header("", *RECALL_TITLES)
    for title, retake in CAMERAS.items():
        width, height = retake(np.zeros((*_SIZE[::-1], 3), np.uint8)).shape[1::-1]
        detector: Any = skytile.load(THERMAL, frame=f"{width}x{height}")
        back = [_SIZE[0] / width] * 4 + [1, 1]
        rows = [detector(retake(read_image(images / name))).rows * back for name in labels.frames]
        table.row(title, *recall_cells(as_run(detector, labels.frames, rows), labels))


def show_unseen(splits: Iterable[tuple[Path, LabelSet]]) -> None:
    detector: Any = skytile.load(THERMAL, frame="640x512")
    found, classes, true, false, frames = [], [], 0, 0, 0
    for images, labels in splits:
        names = list(filter(is_unseen, labels.frames))
        rows = [detector(read_image(images / name)).rows for name in names]
        matcher = align(as_run(detector, names, rows), labels).matcher
        found.append(matcher.found)
        classes.append(matcher.labels.class_id)
        true, false, frames = true + matcher.correct.sum(), false + matcher.false.sum(), frames + len(names)
    is_found, class_id = np.concatenate(found), np.concatenate(classes)
    people, cars = (f"{is_found[class_id == n].mean():.3f} of {(class_id == n).sum()}" for n in (0, 1))
    print(f"\nOn {frames} frames of flights that it never saw: recall {is_found.mean():.3f}, ", end="")
    print(f"precision {true / (true + false):.3f}; people {people}, cars {cars}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("checkpoint", "images", "calibration", "labels", "training"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the peers' exports for the next run")
    given = parser.parse_args()
    labels = read_labels(given.labels)
    print(describe_device())
    with tempfile.TemporaryDirectory() as scratch:
        show_race(
            given.checkpoint,
            given.images,
            given.calibration,
            labels,
            (given.keep or Path(scratch)).absolute(),
        )
    show_cameras(given.images, labels)
    others = (
        (given.training / name, read_labels(given.training / f"{name}.json")) for name in ("train", "val")
    )
    show_unseen([(given.images, labels), *others])


if __name__ == "__main__":
    main()
