"""The scheduler at one tile a frame, beside full tiling and plain round-robin. Every frame counts."""

import argparse
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import cycle
from pathlib import Path

import numpy as np

import skytile
from benchmarks.sequences import WINDOW, Shot, moving_windows, simulated_flights
from skytile.demo import MODEL
from skytile_edge.boxes import Floats, Image
from skytile_edge.detections import Detections
from skytile_edge.sensors.device import describe_device
from skytile_edge.tiling.detector import Detector
from skytile_edge.tiling.plan import format_size
from skytile_edge.tracking.scheduler import Scheduler
from skytile_scoring.boxes.matching import EVERY_CLASS, Boxes, match

_DEADLINE_IN_TILES = 1.5


def ways(detector: Detector, shots: list[Shot]) -> tuple[dict[str, Callable[[Image], Detections]], float]:
    """And the deadline, from one tile's median time on the sequence's own frames."""
    windows = detector.plan((shots[0].image.shape[1], shots[0].image.shape[0])).windows
    tile_ms = np.median([detector.in_windows(shot.image, windows[:1]).ms["total"] for shot in shots[:15]])
    turns, deadline_ms = cycle(windows), float(_DEADLINE_IN_TILES * tile_ms)
    return {
        "Scheduler": Scheduler(detector, deadline_ms),
        "Round-robin, no tracking": lambda image: detector.in_windows(image, [next(turns)]),
        "Full tiling": detector,
    }, deadline_ms


def compare(detector: Detector, sequences: Iterable[list[Shot]]) -> None:
    found: dict[str, list[Detections]] = defaultdict(list)
    late: dict[str, int] = defaultdict(int)
    truth, deadlines = [], []
    for shots in sequences:
        entrants, deadline_ms = ways(detector, shots)
        truth += [shot.truth for shot in shots]
        deadlines.append(deadline_ms)
        for name, detect in entrants.items():
            for shot in shots:
                start = time.perf_counter()
                found[name].append(detect(shot.image))
                late[name] += (time.perf_counter() - start) * 1000 > deadline_ms
    every = _boxes(truth)
    labels, regions = every[every.score > 0], every[every.score == 0]
    regions.class_id[:] = EVERY_CLASS
    print(f"{len(truth)} frames, {len(labels)} targets, deadline {np.median(deadlines):.1f} ms\n")
    print("| | Recall | Of full tiling's | Precision | p50 ms | Within the deadline |\n" + "|---" * 6 + "|")
    full = 0.0
    for name, results in reversed(found.items()):
        matches = match(_boxes([each.rows for each in results]), labels, regions)
        recall, precision = matches.found.mean(), matches.correct.sum() / (~matches.excused).sum()
        full, p50 = full or recall, np.median([each.ms["total"] for each in results])
        kept = 1 - late[name] / len(truth)
        print(f"| {name} | {recall:.3f} | {recall / full:.1%} | {precision:.3f} | {p50:.1f} | {kept:.1%} |")
    scheduled = found["Scheduler"]
    tiles, track_ms = (
        np.mean([len(each.tiles or ()) for each in scheduled]),
        np.median([each.ms["track"] for each in scheduled]),
    )
    print(f"\nThe scheduler ran {tiles:.2f} tiles a frame, and tracked in {track_ms:.1f} ms.\n")


def _boxes(frames: list[Floats]) -> Boxes:
    rows, frame_of = np.concatenate(frames), np.repeat(range(len(frames)), list(map(len, frames)))
    return Boxes(frame_of, rows[:, :4], rows[:, 4], rows[:, 5].astype(int))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("images", type=Path, help="640x512 or larger")
    parser.add_argument("labels", type=Path, help="COCO, with the model's classes in its order")
    parser.add_argument("--sequences", type=int, default=16)
    parser.add_argument("--no-flights", action="store_true")
    parser.add_argument("--backend", default="auto")
    arguments = parser.parse_args()
    print(describe_device())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print("\nA window moving across real images")
        bundle = skytile.export(
            arguments.model, folder / "real", frame=format_size(WINDOW), imgsz=max(WINDOW)
        )
        compare(
            Detector(bundle, backend=arguments.backend),
            moving_windows(arguments.images, arguments.labels, arguments.sequences, 60),
        )
        if not arguments.no_flights:
            print("Simulated flights")
            bundle = skytile.export(MODEL, folder / "simulated", imgsz=1280)
            compare(Detector(bundle, backend=arguments.backend), simulated_flights(folder, 300))


if __name__ == "__main__":
    main()
