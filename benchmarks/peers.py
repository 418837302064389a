"""Times skytile beside its peers on the study's case, 960×720 in 2×2 tiles at 1280, and gives recall."""

import argparse
import tempfile
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import cv2
import numpy as np

from benchmarks import table
from benchmarks.contenders import PUBLISHED, Contender, ours, peers
from benchmarks.race import RECALL_TITLES, race, recall_cells
from benchmarks.untrained import untrained_checkpoint
from skytile_edge.boxes import Image
from skytile_edge.detectors.detector import Detector
from skytile_edge.percentiles import spread
from skytile_edge.sensors.device import describe_device
from skytile_edge.sources import sample_frames
from skytile_export.samples import read_sample
from skytile_export.verify.trial import as_predictions
from skytile_scoring.labels import read_labels

_FRAME, _IMGSZ = (960, 720), 1280
_STUDY = "yolov8n-p2.yaml"
_LIBRARIES = ("onnxruntime", "openvino", "torch", "ultralytics", "sahi", "supervision", "nncf")


def compare(entrants: Sequence[Contender], frames: Sequence[Image]) -> None:
    turns = race(entrants, frames)
    took = {entrant: spread(each.ms) for entrant, each in turns.items()}
    boxes = {entrant: sum(map(len, each.found)) for entrant, each in turns.items()}
    others = [entrant for entrant in entrants if entrant.is_peer]
    published = next(took[entrant]["p50"] for entrant in others if entrant.name == PUBLISHED)
    table.header("", "Precision", "p50 ms", "Max ms", "Boxes", "To the fastest peer", "To the recipe")
    for entrant in sorted(entrants, key=lambda entrant: (entrant.precision != "fp32", entrant.precision)):
        p50, slowest = took[entrant]["p50"], took[entrant]["max"]
        peer = min(took[other]["p50"] for other in others if other.precision == entrant.precision)
        ratios = ("", "") if entrant.is_peer else (f"{peer / p50:.2f}×", f"{published / p50:.1f}×")
        figures = f"{p50:.0f}", f"{slowest:.0f}", f"{boxes[entrant] / len(frames):.1f}"
        table.row(entrant.name, entrant.precision, *figures, *ratios)


def recall(entrants: Sequence[Contender], images: str, labels: Path) -> None:
    """Each variant once, on the images at their own size."""
    label_set = read_labels(labels)
    sample = read_sample(images, labels=label_set)
    detectors = {e.detect.settings.variant: e.detect for e in entrants if isinstance(e.detect, Detector)}
    table.header(f"Variant, on {len(sample.frames)} images", *RECALL_TITLES)
    for variant, detector in detectors.items():
        rows = [detector(image).rows_with_corners for image in sample.images]
        table.row(variant, *recall_cells(as_predictions(detector, sample, rows), label_set))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path, help="a YOLO .pt file")
    parser.add_argument("images", help="frames to time on; they are resized to 960x720")
    parser.add_argument("calibration", type=Path, help="a folder of other frames")
    parser.add_argument("--labels", type=Path, help="also measure each variant's recall on the images")
    parser.add_argument("--frames", type=int, default=9)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the exports for the next run")
    parser.add_argument("--no-study", action="store_true", help="leave out the study's own architecture")
    arguments = parser.parse_args()
    images = sample_frames(arguments.images, arguments.frames)
    frames = [np.asarray(cv2.resize(image, _FRAME), np.uint8) for image in images]
    print(describe_device(), {name: version(name) for name in _LIBRARIES})
    titles = [arguments.checkpoint.name]
    if not arguments.no_study:
        titles.append(_STUDY)
    with tempfile.TemporaryDirectory() as scratch:
        for title in titles:
            folder = (arguments.keep or Path(scratch)).absolute() / Path(title).stem
            folder.mkdir(parents=True, exist_ok=True)
            checkpoint = arguments.checkpoint
            if title == _STUDY:
                checkpoint = untrained_checkpoint(title, folder / "study.pt", classes=3, imgsz=_IMGSZ)
            entrants = [
                *peers(checkpoint, arguments.calibration, folder / "peers", _FRAME, _IMGSZ),
                *ours(checkpoint, arguments.calibration, folder / "bundle", imgsz=_IMGSZ),
            ]
            print(f"\n{title}, {len(frames)} frames")
            compare(entrants, frames)
            if arguments.labels and title != _STUDY:
                recall(entrants, arguments.images, arguments.labels)


if __name__ == "__main__":
    main()
