"""What positions cost: `objects` on ten times the sightings, and locating beside a frame's detection."""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import mean, median

import numpy as np

import skytile
from benchmarks import table
from benchmarks.surveys import Shot, lanes, pose_errors, scattered, write_hills, write_run
from skytile_edge.formats.pose_record import pose_from_json
from skytile_edge.sources import sample_frames
from skytile_ground.locating import Locator
from skytile_ground.pose_options import PoseOptions

_BOXES, _REPEATS = 200, 3
_RTK_LENS = 2570, 2570, 1920, 1080, -0.27, 0.11, 0.001, -0.0003, -0.033


def time_objects(folder: Path, sightings: int, is_video: bool) -> tuple[int, int, int, float]:
    """A square survey at 40 m, with about 20 objects in a frame, of which a tenth are missed."""
    random, step_m = np.random.default_rng(0), 2.0 if is_video else 12.0
    side_m = (sightings / 18 * step_m * 25) ** 0.5
    shots = lanes(round(side_m / 25), side_m, step_m, 25)
    targets = scattered(random, round((side_m + 80) ** 2 / 120), -40, side_m + 40)
    errors = pose_errors(random, len(shots), 0.99 if is_video else 0.3)
    shown = write_run(folder, shots, errors, targets, random, fps=5 if is_video else None, missed=0.1)
    start = time.perf_counter()
    found = skytile.objects(folder)
    return (
        sum(map(len, shown)),
        len(np.unique(np.concatenate(shown))),
        len(found),
        time.perf_counter() - start,
    )


def time_locating(bundle: Path, images: Path, scratch: Path) -> None:
    random, terrain = np.random.default_rng(0), write_hills(scratch / "hills.tif", "EPSG:32632", 1000, 1000)
    corners = random.uniform(0, (3800, 2120), (_BOXES, 2))
    rows = np.column_stack([corners, corners + 30, np.ones(_BOXES), np.zeros(_BOXES)])
    found = skytile.Detections.from_rows(rows, ("car",), False, {})
    cases = {
        "Flat ground": (Locator(None, PoseOptions()), _RTK_LENS[:4]),
        "Terrain in 2 m cells, and lens data": (Locator(None, PoseOptions(terrain=terrain)), _RTK_LENS),
    }
    took: dict[str, list[float]] = {name: [] for name in ("", *cases)}
    with skytile.load(bundle) as detector:
        for index, image in enumerate(sample_frames(images, 40)):
            took[""].append(detector(image).ms["total"])
            for name, (locator, lens) in cases.items():
                pose = pose_from_json(Shot(index, 0, 100, down=60, lens=lens).pose())
                located = locator(skytile.Frame(index, "", 0, None, pose=pose), found)
                assert located is not None
                took[name].append(located.ms["locate"])
    frame_ms = median(took[""])
    table.header(f"{_BOXES} boxes", "ms", f"Of a frame's {frame_ms:.0f} ms")
    for name in cases:
        table.row(name, f"{median(took[name]):.2f}", f"{median(took[name]) / frame_ms:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("images", type=Path)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        time_objects(Path(scratch, "warm"), 1000, True)
        table.header("", "Sightings", "True objects", "Counted", "Seconds", "Times as long")
        for title in ("Photos", "Video"):
            # The machine's speed drifts, so the brief survey is timed on both sides of the long one.
            sizes = [*[10_000] * _REPEATS, 100_000, *[10_000] * _REPEATS]
            rows = [
                time_objects(Path(scratch, f"{title}{n}"), size, title == "Video")
                for n, size in enumerate(sizes)
            ]
            large = rows.pop(_REPEATS)
            small_s = mean(row[3] for row in rows)
            for *counts, seconds in ((*rows[0][:3], small_s), large):
                table.row(title, *counts, f"{seconds:.1f}", f"{seconds / small_s:.1f}")
        time_locating(given.bundle, given.images, Path(scratch))


if __name__ == "__main__":
    main()
