"""The scheduler, with the time of 1.5 tiles a frame, beside full tiling and plain round-robin.

They take turns on each frame, and every frame counts.
"""

import argparse
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import cycle
from pathlib import Path

import numpy as np

import skytile
from benchmarks import table
from benchmarks.sequences import WINDOW, Shot, moving_windows
from skytile_edge.boxes import Floats, Image
from skytile_edge.detections import Detections
from skytile_edge.detectors.detector import Detector
from skytile_edge.planning.scheduler import Scheduler
from skytile_edge.run_boxes import Boxes, overlaps
from skytile_edge.sensors.device import describe_device
from skytile_edge.sizes import format_size
from skytile_scoring.boxes.matching import Matcher
from skytile_scoring.labels.labelset import EVERY_CLASS

_DEADLINE_IN_TILES = 1.5
_FULL = "Full tiling"


def ways(
    zoomed: Detector, tiled: Detector, shots: list[Shot]
) -> tuple[dict[str, Callable[[Image], Detections]], float]:
    """And the deadline, from one tile's median time on the sequence's own frames."""
    windows = tiled.plan((shots[0].image.shape[1], shots[0].image.shape[0])).windows
    tile_ms = np.median([tiled.in_windows(shot.image, windows[:1]).ms["total"] for shot in shots[:15]])
    turns, deadline_ms = cycle(windows), float(_DEADLINE_IN_TILES * tile_ms)
    return {
        _FULL: tiled,
        "Round-robin, no tracking": lambda image: tiled.in_windows(image, [next(turns)]),
        "Scheduler, no zoom": Scheduler(tiled, deadline_ms),
        "Scheduler": Scheduler(zoomed, deadline_ms),
    }, deadline_ms


def compare(bundle: skytile.Bundle, backend: str, sequences: Iterable[list[Shot]]) -> None:
    detectors = [Detector(bundle, backend=backend, zoom=zoom) for zoom in (True, False)]
    found, took = defaultdict[str, list[Detections]](list), defaultdict[str, list[float]](list)
    truth, deadlines = list[Floats](), list[float]()
    for shots in sequences:
        entrants, deadline_ms = ways(detectors[0], detectors[1], shots)
        truth += [np.add(shot.truth, (*[0] * 6, 1000 * len(deadlines))) for shot in shots]
        deadlines += [deadline_ms] * len(shots)
        for number, shot in enumerate(shots):
            for name in np.roll(list(entrants), number).tolist():
                start = time.perf_counter()
                found[name].append(entrants[name](shot.image))
                took[name].append((time.perf_counter() - start) * 1000)
    every = _boxes(truth)
    labels, regions = every[every.score > 0], every[every.score == 0]
    regions.class_id[:] = EVERY_CLASS
    print(f"{len(truth)} frames, {len(labels)} targets, deadline {np.median(deadlines):.1f} ms")
    table.header(
        "", "Recall", "Of full tiling's", "Precision", "p50 ms", "Within the deadline", "Under one id"
    )
    seen = Matcher(_boxes([each.rows for each in found[_FULL]]), labels, regions).found
    for name, results in found.items():
        boxes = _boxes(
            [each.rows if each.track_id is None else np.c_[each.rows, each.track_id] for each in results]
        )
        matches = Matcher(boxes, labels, regions)
        recall = matches.found.mean()
        precision = matches.correct.sum() / (matches.correct | matches.false).sum()
        figures = f"{recall:.3f}", f"{recall / seen.mean():.1%}", f"{precision:.3f}"
        times = f"{np.median(took[name]):.0f}", f"{np.less_equal(took[name], deadlines).mean():.1%}"
        followed = "" if boxes.track_id is None else f"{_under_one_id(boxes, labels[seen]):.1%}"
        table.row(name, *figures, *times, followed)


def _under_one_id(boxes: Boxes, labels: Boxes) -> float:
    """The share of the labels that are covered by the id that covers their target most."""
    assert boxes.track_id is not None and labels.track_id is not None
    ours, theirs, _ = overlaps(boxes, labels)
    pairs = np.column_stack([labels.track_id[theirs], boxes.track_id[ours]])
    couples, counts = np.unique(pairs, axis=0, return_counts=True)
    covered = sum(int(counts[couples[:, 0] == target].max()) for target in np.unique(couples[:, 0]))
    return covered / len(labels)


def _boxes(frames: list[Floats]) -> Boxes:
    rows, frame_of = np.concatenate(frames), np.repeat(range(len(frames)), list(map(len, frames)))
    ids = rows[:, 6].astype(int) if rows.shape[1] > 6 else None
    return Boxes(frame_of, rows[:, :4], rows[:, 4], rows[:, 5].astype(int), ids)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("images", type=Path, help="640x512 or larger")
    parser.add_argument("labels", type=Path, help="COCO, with the model's classes in its order")
    parser.add_argument("calibration", type=Path, help="a folder of other frames")
    parser.add_argument("--sequences", type=int, default=16)
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the export for the next run")
    given = parser.parse_args()
    print(describe_device())
    with tempfile.TemporaryDirectory() as scratch:
        folder = (given.keep or Path(scratch)) / "bundle"
        if not folder.exists():
            skytile.export(
                given.model,
                folder,
                frame=format_size(WINDOW),
                imgsz=max(WINDOW),
                calib=given.calibration,
                zoom=True,
            )
        compare(
            skytile.Bundle.open(folder),
            given.backend,
            moving_windows(given.images, given.labels, given.sequences, 60),
        )


if __name__ == "__main__":
    main()
