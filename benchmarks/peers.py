"""Times skytile beside its peers at each precision, and gives each variant's recall beside its time.

All take turns on each frame, in a rotating order, so that a busy spell of the machine falls on all alike.
"""

import argparse
import tempfile
import time
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import cv2
import numpy as np

from benchmarks.contenders import FRAME, PUBLISHED, Contender, ours, peers
from benchmarks.untrained import untrained_checkpoint
from skytile_edge.boxes import Image
from skytile_edge.sensors.device import describe_device
from skytile_edge.sources import sample_frames
from skytile_edge.tiling.detector import Detector
from skytile_edge.timing import spread
from skytile_export.samples import read_sample
from skytile_export.verify.trial import predict
from skytile_scoring.boxes.alignment import align
from skytile_scoring.boxes.score import score_aligned
from skytile_scoring.labels import read_labels

_WARM_UP = 1
_SETTLE_S = 0.25  # lets the last contender's threads stop spinning
_LIBRARIES = ("onnxruntime", "openvino", "torch", "ultralytics", "sahi", "supervision", "nncf")


def race(entrants: Sequence[Contender], frames: Sequence[Image]) -> None:
    ms: dict[Contender, list[float]] = {entrant: [] for entrant in entrants}
    boxes = dict.fromkeys(entrants, 0)
    for turn, frame in enumerate([*[frames[0]] * _WARM_UP, *frames]):
        for index in np.roll(range(len(entrants)), turn).tolist():
            time.sleep(_SETTLE_S)
            start = time.perf_counter()
            found = entrants[index].detect(frame)
            if turn >= _WARM_UP:
                ms[entrants[index]].append((time.perf_counter() - start) * 1000)
                boxes[entrants[index]] += len(found)
    took = {entrant: spread(samples) for entrant, samples in ms.items()}
    others = [entrant for entrant in entrants if not isinstance(entrant.detect, Detector)]
    published = next(took[entrant]["p50"] for entrant in others if entrant.name == PUBLISHED)
    print(
        "| | Precision | p50 ms | Max ms | Boxes | To the fastest peer | To the recipe |\n" + "|---" * 7 + "|"
    )
    for entrant in sorted(entrants, key=lambda entrant: (entrant.precision != "fp32", entrant.precision)):
        p50, slowest = took[entrant]["p50"], took[entrant]["max"]
        peer = min(took[other]["p50"] for other in others if other.precision == entrant.precision)
        ratios = " | " if entrant in others else f"{peer / p50:.2f}× | {published / p50:.1f}×"
        figures = f"{p50:.0f} | {slowest:.0f} | {boxes[entrant] / len(frames):.1f} | {ratios}"
        print(f"| {entrant.name} | {entrant.precision} | {figures} |", flush=True)


def recall(entrants: Sequence[Contender], images: str, labels: Path) -> None:
    """Each variant once, on the images at their own size."""
    label_set = read_labels(labels)
    sample = read_sample(images, labels=label_set)
    detectors = {e.detect.settings.variant: e.detect for e in entrants if isinstance(e.detect, Detector)}
    print(f"\n{len(sample.frames)} images\n\n| Variant | <12 | 12-20 | 20-32 | 32+ | All | Precision |")
    print("|---" * 7 + "|")
    for variant, detector in detectors.items():
        score = score_aligned(align(predict(detector, sample), label_set))
        rates = [row.recall for name, row in score.slices.items() if not name.startswith("class:")]
        print(f"| {variant} |", *(f"{rate or 0:.3f} |" for rate in (*rates, score.precision)), flush=True)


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
    frames = [np.asarray(cv2.resize(image, FRAME), np.uint8) for image in images]
    print(describe_device(), {name: version(name) for name in _LIBRARIES})
    with tempfile.TemporaryDirectory() as scratch:
        for title in (arguments.checkpoint.name, "yolov8n-p2.yaml")[: 2 - arguments.no_study]:
            folder, checkpoint = (
                (arguments.keep or Path(scratch)).absolute() / Path(title).stem,
                arguments.checkpoint,
            )
            folder.mkdir(parents=True, exist_ok=True)
            if is_untrained := title.endswith(".yaml"):
                checkpoint = untrained_checkpoint(title, folder / "study.pt", classes=3, imgsz=1280)
            entrants = [
                *peers(checkpoint, arguments.calibration, folder / "peers"),
                *ours(checkpoint, arguments.calibration, folder / "bundle"),
            ]
            print(f"\n{title}, {len(frames)} frames\n")
            race(entrants, frames)
            if arguments.labels and not is_untrained:
                recall(entrants, arguments.images, arguments.labels)


if __name__ == "__main__":
    main()
