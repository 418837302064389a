"""Positions on real photos, against reference points that stand in for boxes."""

import argparse
import csv
import json
import shutil
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import skytile
from benchmarks import table
from skytile.demo import MODEL
from skytile_edge.boxes import Floats
from skytile_ground.geometry.earth import Plane
from skytile_ground.locating import Locator
from skytile_ground.pose_options import PoseOptions

_BOX_PX = 10


class Point(NamedTuple):
    name: str
    x: float
    y: float
    lat: float
    lon: float


class Errors(NamedTuple):
    error_m: Floats
    radius_m: Floats

    @classmethod
    def of(cls, found: Any, truth: Any) -> "Errors":
        """From rows of latitude, longitude and radius, and rows of latitude and longitude."""
        found, truth = np.array(found, float), np.array(truth)
        plane = Plane(*truth[0])
        return cls(np.hypot(*(plane.to_xy(*found[:, :2].T) - plane.to_xy(*truth.T)).T), found[:, 2])

    @property
    def inside(self) -> float:
        return float((self.error_m <= self.radius_m).mean())

    def show(self, title: str) -> None:
        metres = (*np.percentile(self.error_m, [50, 90]), np.median(self.radius_m))
        table.row(title, len(self.error_m), *(f"{each:.2f}" for each in metres), f"{self.inside:.0%}")


def read_points(path: Path) -> dict[str, list[Point]]:
    """By image."""
    points = defaultdict(list)
    for row in csv.DictReader(path.read_text().splitlines()):
        points[row["image"]].append(Point(row["point"], *(float(row[key]) for key in Point._fields[1:])))
    return points


def run_on_points(
    model: Any, photos: Path, points: dict[str, list[Point]], out: Path, **options: Any
) -> Errors:
    """A run of the photos, in which the points take the place of what the model finds."""
    ground: dict[str, Any] = {name: options.get(name) for name in ("terrain", "takeoff_altitude_m")}
    locator, truth = Locator(None, PoseOptions(**ground)), list[Any]()

    def reference(frame: skytile.Frame, found: skytile.Detections) -> Any:
        own = points.get(frame.name, [])
        centres = np.reshape([(each.x, each.y) for each in own], (-1, 2))
        rows = np.column_stack(
            [centres - _BOX_PX / 2, centres + _BOX_PX / 2, np.tile((0.9, 0), (len(own), 1))]
        )
        truth.extend((each.lat, each.lon) for each in own)
        return locator(frame, skytile.Detections.from_rows(rows, (), False, {}))

    log = skytile.run(model, photos, out, stages=[reference], **{"tiles": "auto", **options})
    return Errors.of([row for line in log for row in line.detections["ground"]], truth)


def object_errors(
    run: Path, points: dict[str, list[Point]], **options: Any
) -> tuple[Errors, skytile.Objects]:
    """Each object is held to the point that most of its boxes are."""
    found = skytile.objects(run, mot_out=run / "mot.txt", force=True, **options)
    votes = defaultdict[int, Any](Counter)
    names = {line.index + 1: line.frame for line in skytile.RunLog(run)}
    for frame, number, x, y, *_ in np.loadtxt(run / "mot.txt", delimiter=",", ndmin=2).tolist():
        centre = complex(x, y) + complex(_BOX_PX, _BOX_PX) / 2
        nearest = min(points[names[frame]], key=lambda each: abs(complex(each.x, each.y) - centre))
        votes[int(number)][nearest.lat, nearest.lon] += 1
    placed = [each for each in found if each.lat is not None]
    truth = [votes[each.id].most_common(1)[0][0] for each in placed]
    return Errors.of([(each.lat, each.lon, each.radius_m) for each in placed], truth), found


def lose_the_source(run: Path) -> None:
    """And what a count has kept of it."""
    shutil.rmtree(run / "objects", ignore_errors=True)
    manifest = json.loads((run / "run.json").read_text())
    (run / "run.json").write_text(json.dumps(manifest | {"source": str(run / "gone"), "source_path": None}))


def with_noise(points: list[Point], random: np.random.Generator) -> list[Point]:
    """A fifth are missed, and the rest get 2 px of jitter."""
    found = []
    for each in points:
        if random.random() > 0.2:
            x, y = random.normal(0, 2, 2)
            found.append(each._replace(x=each.x + x, y=each.y + y))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "photos", type=Path, help="a folder of photos, with points.csv: point,image,x,y,lat,lon"
    )
    photos = parser.parse_args().photos
    every = read_points(photos / "points.csv")
    random = np.random.default_rng(0)
    noisy = {name: with_noise(own, random) for name, own in every.items()}
    table.header("", "Count", "Median m", "90% m", "Median radius m", "Inside it")
    for title, points in (("", every), (", a fifth missed, 2 px of jitter", noisy)):
        with tempfile.TemporaryDirectory() as scratch:
            run = Path(scratch, "run")
            sightings = run_on_points(MODEL, photos, points, run)
            if points is every:
                sightings.show("Sightings, as `run` logs them")
            count = len({each.name for own in points.values() for each in own})
            object_errors(run, points)[0].show(f"{count} objects{title}")
            lose_the_source(run)
            object_errors(run, points)[0].show("The same, from the log alone")


if __name__ == "__main__":
    main()
