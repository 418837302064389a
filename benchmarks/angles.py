"""Positions from pictures whose files state no angles: drawn videos, and real photos with theirs struck."""

import argparse
import re
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

import skytile
from benchmarks import table
from benchmarks.flights import side_by_side
from benchmarks.plain_video import PATROL, Leg, PlainVideo
from benchmarks.positions import Errors, object_errors, read_points, run_on_points
from benchmarks.surveys import degrees, hills
from skytile.demo import MODEL
from skytile_edge.boxes import Image

_SAME_PX = 6
_MINI = "GPS ({lon:.4f}, {lat:.4f}, 17), H {up:.2f}m"
_CASES: dict[str, dict[str, Any]] = {
    **{f"{pitch}° down": {"pitch_deg": pitch} for pitch in (30, 45, 60, 75, 90)},
    "Sideways, 45° down": {"pitch_deg": 45, "crab_deg": 90},
    "Backwards, 60° down": {"pitch_deg": 60, "crab_deg": 180},
    "The gimbal goes from 35° to 85°": {"pitch_deg": 35, "legs": (Leg(5, 8), Leg(5, 8, 0, 10), *PATROL[1:])},
    "Over hills, 60° down": {"pitch_deg": 60, "land": lambda east, north: hills(east, north) / 2},
    "One straight line, 45° down": {"pitch_deg": 45, "legs": (Leg(25, 8),)},
    "No focal length, and 11 m steps of GPS, 45° down": {"pitch_deg": 45, "focal_35mm": 30, "cue": _MINI},
}


def real_ground(photos: Path) -> Image:
    images = [np.asarray(cv2.imread(str(path))) for path in sorted(photos.glob("*.JPG"))]
    return side_by_side(images[: len(images) // 3 * 3], 3)


def target_errors(found: skytile.Objects, video: PlainVideo) -> tuple[Errors, int]:
    """Of the objects whose best box shows a target; and how many targets those are."""
    rows, targets = [], []
    for each in found:
        pixels, which = video.shots[each.index].project(video.targets)
        apart = np.linalg.norm(pixels - np.reshape(each.box, (2, 2)).mean(axis=0), axis=1)
        if each.lat is not None and len(apart) and apart.min() < _SAME_PX:
            rows.append((each.lat, each.lon, each.radius_m))
            targets.append(which[apart.argmin()])
    return Errors.of(rows, degrees(video.targets[targets])), len(set(targets))


def without_angles(photos: Path, copy: Path) -> Path:
    """Their tags are renamed, so that no other byte moves."""
    shutil.copytree(photos, copy, copy_function=shutil.copyfile)
    for path in copy.glob("*.JPG"):
        path.write_bytes(
            re.sub(rb"(Yaw|Pitch|Roll)Degree", lambda tag: b"X" * len(tag[0]), path.read_bytes())
        )
    return copy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of photos, with points.csv")
    photos = parser.parse_args().photos
    table.header("", "Count", "Median m", "90% m", "Median radius m", "Inside it")
    with tempfile.TemporaryDirectory() as scratch:
        folder, points = Path(scratch), read_points(photos / "points.csv")
        run_on_points(MODEL, without_angles(photos, folder / "photos"), points, folder / "run")
        object_errors(folder / "run", points)[0].show("Real photos, with no angles")
        plain, every = PlainVideo(real_ground(photos)), dict[bool, list[Errors]]({False: [], True: []})
        for seed, (title, case) in enumerate(_CASES.items()):
            cue = [case.pop("cue")] if "cue" in case else []
            video = replace(plain, seed=seed, **case)
            path = video.write(folder / "video.mp4", *cue)
            for sweep, own in every.items():
                log = skytile.run("builtin:colour", path, folder / f"{seed}-{sweep}", sweep=sweep)
                own.append(target_errors(skytile.objects(log), video)[0])
            every[True][-1].show(title)
        for sweep, own in every.items():
            Errors(*map(np.concatenate, zip(*own, strict=True))).show(
                "All, swept" if sweep else "All, every frame"
            )


if __name__ == "__main__":
    main()
