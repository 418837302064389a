"""Zoom beside our own tiles, by mean time and by recall: on the images with the peers, or on 4K mosaics."""

import argparse
import tempfile
from collections.abc import Mapping, Sequence
from math import prod
from pathlib import Path
from statistics import mean

import cv2
import numpy as np

from benchmarks import table
from benchmarks.contenders import PUBLISHED, Contender, ours, peers
from benchmarks.layers import gmac
from benchmarks.mosaics import FRAME, Mosaics
from benchmarks.race import RECALL_TITLES, Turns, race, recall_cells
from skytile_edge.boxes import Image
from skytile_edge.detections import Detections
from skytile_edge.detectors.crowding import time_crowding
from skytile_edge.detectors.detector import Detector
from skytile_edge.formats.manifest import Role
from skytile_edge.formats.predictions import predictions_of
from skytile_edge.formats.runlog import RunInfo
from skytile_edge.sensors.device import describe_device
from skytile_edge.sizes import Size, format_size
from skytile_export.samples import read_sample
from skytile_scoring.labels import read_labels
from skytile_scoring.labels.labelset import LabelSet

_IMGSZ, _PEER_STEP = 640, 12
_TARGETS, _ALL_TARGETS, _CROWDED_FRAMES = 20, 10**6, 3


def show(turns: Mapping[Contender, Turns], names: Sequence[str], size: Size, labels: LabelSet) -> None:
    ms = {entrant: mean(each.ms) for entrant, each in turns.items()}
    print(f"\n{len(names)} frames, {np.count_nonzero(~labels.ignored)} labels")
    ratios = "To our tiles", "To the fastest peer", "To the recipe"
    table.header("", "Precision", "Mean ms", *ratios, *RECALL_TITLES)
    for entrant in sorted(turns, key=lambda entrant: (entrant.precision != "fp32", entrant.precision)):
        alike = [other for other in turns if other.precision == entrant.precision]
        rivals = (
            [other for other in alike if f"{other.name}, zoom" == entrant.name],
            [other for other in alike if other.is_peer],
            [other for other in turns if other.name == PUBLISHED],
        )
        cells = [f"{min(map(ms.__getitem__, each)) / ms[entrant]:.2f}×" if each else "" for each in rivals]
        if isinstance(entrant.detect, Detector):
            info = RunInfo(classes=list(entrant.detect.class_names), settings=entrant.detect.settings)
            found = predictions_of(
                info, [(name, size) for name in names], [f.rows for f in turns[entrant].found]
            )
            cells += recall_cells(found, labels)
        table.row(entrant.name, entrant.precision, f"{ms[entrant]:.0f}", *cells)
    for entrant, each in turns.items():
        if counts := [found.zoom for found in each.found if getattr(found, "zoom", None)]:
            sheets = [count.sheets for count in counts if count.sheets is not None]
            print(
                f"{entrant.name}, {entrant.precision}: {mean(count.hints for count in counts):.1f} hints and "
                f"{mean(sheets or [0]):.1f} sheets a frame; {len(counts) - len(sheets)} frames got the tiles"
            )


def show_work(detector: Detector, found: Sequence[Detections]) -> None:
    """Of a mean 4K frame, for a budget on another device."""
    bundle, plan = detector.bundle, detector.zoom_plan(FRAME)
    passes: list[tuple[Role, float, Size]] = [
        ("tile", len(detector.plan(FRAME).windows), bundle.manifest.input_size)
    ]
    if plan:
        sheets = mean(each.zoom.sheets or 0 for each in found if each.zoom)
        passes = [
            ("scout", len(plan.scout.windows), plan.zoom.scout_size),
            ("sheet", sheets, plan.zoom.sheet_size),
        ]
    for role, count, size in passes:
        work = count * gmac(bundle.model(detector.backend.variant, role))
        print(
            f"{count:.1f} {role}s of {format_size(size)}: {work:.1f} GMAC, {count * prod(size) * 3e-6:.1f} MB"
        )


def show_crowds(entrants: Sequence[Contender], frames: Sequence[Image]) -> None:
    """On the frames given, and with hints planted until the sheets give way to the tiles."""
    turns = race(entrants, frames)
    table.header(
        "", "Precision", "Boxes", "The most crowded frame, to our tiles", "With planted hints, at worst"
    )
    for zoomed in entrants:
        detector = zoomed.detect
        assert isinstance(detector, Detector)
        plan = detector.zoom_plan(frames[0].shape[1::-1])
        if not plan:
            continue
        name = zoomed.name.removesuffix(", zoom")
        tiled = next(each for each in entrants if (each.name, each.precision) == (name, zoomed.precision))
        planted = time_crowding(detector, frames[0], plan)
        table.row(
            name,
            zoomed.precision,
            f"{mean(map(len, turns[tiled].found)):.0f}",
            f"{mean(turns[zoomed].ms) / mean(turns[tiled].ms):.2f}×",
            f"{planted['worst_case_ms'] / planted['tiles_alone_ms']:.2f}×",
        )


def write_enlarged(source: Path, factor: int, folder: Path) -> Path:
    folder.mkdir()
    for number, image in enumerate(read_sample(source).images):
        cv2.imwrite(str(folder / f"{number}.png"), cv2.resize(image, None, fx=factor, fy=factor))
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("checkpoint", "images", "calibration", "labels"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--mosaics", type=int, metavar="N", help="time N 4K mosaics of the images, in FP32")
    parser.add_argument("--enlarge", type=int, choices=(1, 2), default=1, help="the ground of the mosaics")
    parser.add_argument("--backend", default="", help="leave out our other back end")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the exports for the next run")
    given = parser.parse_args()
    labels = read_labels(given.labels)
    sample = read_sample(given.images, labels=labels)
    size = FRAME if given.mosaics else sample.size
    options = {"tiles": "auto", "precision": "fp32"} if given.mosaics else {}
    print(describe_device())
    with tempfile.TemporaryDirectory() as scratch:
        folder = (given.keep or Path(scratch)).absolute()
        frame = format_size(size)
        calibration = given.calibration
        if given.enlarge > 1:
            calibration = write_enlarged(calibration, given.enlarge, Path(scratch, "large"))
        variants = ours(
            given.checkpoint,
            calibration,
            folder / f"{frame}-{given.enlarge}",
            frame=frame,
            imgsz=_IMGSZ,
            zoom=True,
            **options,
        )
        entrants = [entrant for entrant in variants if f"{given.backend}, screened" in entrant.name]
        if given.mosaics:
            mosaics = Mosaics(sample, labels, given.enlarge)
            turns = race(entrants, mosaics.frames(given.mosaics, _TARGETS))
            show(turns, mosaics.labels().frames, size, mosaics.labels())
            for entrant, each in turns.items():
                assert isinstance(entrant.detect, Detector)
                show_work(entrant.detect, each.found)
            show_crowds(entrants, list(mosaics.frames(_CROWDED_FRAMES, _ALL_TARGETS)))
            return
        others: list[Contender] = []
        if not given.no_peers:
            others += peers(given.checkpoint, given.calibration, folder / "peers", size, _IMGSZ)
        turns = race([*others, *entrants], sample.images, _PEER_STEP)
        show(turns, [frame.name for frame in sample.frames], size, labels)
        most_crowded = sample.images[np.argmax(list(map(len, turns[entrants[0]].found)))]
        show_crowds(entrants, [most_crowded] * 9)


if __name__ == "__main__":
    main()
