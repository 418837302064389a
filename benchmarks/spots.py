"""What builtin:warm and builtin:colour find in real pictures, and their time beside the decoder's."""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import skytile
from benchmarks import table
from benchmarks.planting import BRIGHT, DULL, holds_centre, planted
from skytile_edge.boxes import Image, iou
from skytile_edge.builtin import COLOUR, WARM
from skytile_edge.sources.image_files import read_image
from skytile_scoring.labels import read_labels

_BEST = 20
_FOREST_PHOTOS, _FOREST_PX = 6, 720
"""The park's first photos are of forest, but for a road at their right."""
_ROUNDS = 4


class People(NamedTuple):
    found: float
    """The share that holds the middle of a find."""
    fitted: float
    """And that a find fits at an IoU of 0.5."""
    finds: float
    """In a frame."""


def warm_people(images: Path, labels: Path) -> People:
    detector, truth = skytile.load(WARM), read_labels(labels)
    is_person = np.array([truth.names.get(each) == "Person" for each in truth.boxes.class_id])
    found, fitted, finds = list[bool](), list[bool](), list[int]()
    for index, name in enumerate(truth.frames):
        people = truth.boxes.xyxy[is_person & (truth.boxes.frame == index)]
        spots = detector(read_image(images / name)).xyxy  # type: ignore[union-attr]
        found += holds_centre(people, spots[:_BEST]).any(axis=1).tolist()
        fitted += list(iou(people, spots[:_BEST]).max(axis=1, initial=0) >= 0.5)
        finds.append(len(spots))
    return People(float(np.mean(found)), float(np.mean(fitted)), float(np.mean(finds)))


def forests(park: Path) -> list[Image]:
    return [read_image(path)[:, :_FOREST_PX].copy() for path in sorted(park.glob("*.JPG"))[:_FOREST_PHOTOS]]


def rank_of_target(clip: Path, folder: Path, **options: Any) -> float:
    """Of the best object whose best view lies on the clip's one labelled target."""
    xywh = np.genfromtxt(clip.with_suffix(".txt"), delimiter=",")
    boxes = np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]])
    found = sorted(
        skytile.objects(skytile.run(COLOUR, clip, folder, **options)), key=lambda each: -each.score
    )
    ranks = (
        n for n, each in enumerate(found, 1) if holds_centre(boxes[[each.index]], np.array([each.box])).any()
    )
    return next(ranks, np.inf)


def show_planted(park: Path, seed: int) -> None:
    detector: Any = skytile.load(COLOUR)
    random = np.random.default_rng(seed)
    table.header("Ground", "Finds with no patch", "Colours", "Size", "In sun", "In shade", "Patches")
    whole = [read_image(path) for path in sorted(park.glob("*.JPG"))[_FOREST_PHOTOS:]]
    for title, grounds in ("Forest", forests(park)), ("Park", whole):
        finds = np.mean([len(detector(each)) for each in grounds])
        for kind, colours, size_px in ("Bright", BRIGHT, 9), ("Bright", BRIGHT, 6), ("Dull", DULL, 9):
            hits: dict[bool, list[bool]] = {False: [], True: []}
            for ground in grounds * _ROUNDS:
                image, patches = planted(ground, colours, size_px, random)
                held = holds_centre(np.array([each.xyxy for each in patches]), detector(image).xyxy)
                for patch, is_found in zip(patches, held.any(axis=1), strict=True):
                    hits[patch.is_shaded].append(is_found)
            shares = (f"{np.mean(each):.2f}" for each in hits.values())
            table.row(title, f"{finds:.1f}", kind, f"{size_px} px", *shares, sum(map(len, hits.values())))


def show_times(cases: list[tuple[str, list[Path]]]) -> None:
    table.header("", "Photos", "Decoding, ms", "Detecting, ms", "Of the decoding")
    for name, paths in cases:
        detector, turns = skytile.load(name), []
        for path in paths * _ROUNDS:
            start = time.perf_counter()
            image = read_image(path)
            turns.append(((time.perf_counter() - start) * 1000, detector(image).ms["total"]))
        decoding, detecting = np.median(turns, axis=0)
        size = "×".join(map(str, image.shape[1::-1]))
        table.row(name, size, f"{decoding:.1f}", f"{detecting:.1f}", f"{detecting / decoding:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("images", "labels", "park", "cars", "clip"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--seed", type=int, default=2)
    given = parser.parse_args()
    print(warm_people(given.images, given.labels))
    for way in ("track", "sweep"):
        with tempfile.TemporaryDirectory() as folder:
            print(
                f"With --{way}, the target is no. {rank_of_target(given.clip, Path(folder), **{way: True})}"
            )
    show_planted(given.park, given.seed)
    photos = (
        sorted(each.glob(glob))
        for each, glob in ((given.park, "*.JPG"), (given.cars, "*.jpg"), (given.cars, "*.JPG"))
    )
    show_times([(WARM, sorted(given.images.glob("*.jpg"))), *((COLOUR, each) for each in photos)])


if __name__ == "__main__":
    main()
