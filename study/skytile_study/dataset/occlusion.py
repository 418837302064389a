"""`dataset occlusion`: how much of the target each frame of an occluded lap really hides."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from skytile_edge.boxes import Floats, area
from skytile_edge.declaration import StrPath
from skytile_edge.errors import InputError
from skytile_edge.formats.bundle import class_ids
from skytile_edge.formats.output import Output
from skytile_edge.formats.spreadsheets import to_csv
from skytile_edge.phrases import some
from skytile_edge.sources.image_files import read_image
from skytile_scoring.labels.pairing import fold
from skytile_scoring.options import StrPaths
from skytile_study.dataset.manifest import Dataset, DatasetImage
from skytile_study.options import OcclusionOptions

PARTITION, HIDDEN = "occlusion_partition.csv", "FULLY_OCCLUDED.csv"
PUBLISHED_FLOOR = 0.318
_PARTITION_COLUMNS = ("image", "flight", "target", "realised", "match_dist", "yaw_deg", "verdict", "reason")
_HIDDEN_COLUMNS = ("image", "flight", "role", "run_len", "run_start", "run_end")
_DESCRIPTOR = (32, 24)  # views are compared as grey thumbnails, with the target blanked out
_FEWEST_FOR_A_FLOOR = 8
_MIN_FLOOR = 0.05  # a box's sides are good to about a pixel


@dataclass(frozen=True)
class View:
    item: DatasetImage
    box: Floats | None
    descriptor: Floats


@dataclass(frozen=True)
class Measurement:
    item: DatasetImage
    verdict: str
    reason: str
    realised: float | None = None
    distance: float | None = None

    @property
    def is_hidden(self) -> bool:
        """With nothing else in view, so that every box on it is ungrounded."""
        return self.realised == 1 and not len(self.item.class_id)


@dataclass(frozen=True)
class Occlusion:
    target: str
    measurements: list[Measurement]
    floors: dict[str, float]
    """By occluded flight."""
    warnings: list[str]
    folder: Path
    """Where the two tables were written."""

    @property
    def counts(self) -> Counter[str]:
        return Counter(measurement.verdict for measurement in self.measurements)


def dataset_occlusion(datasets: StrPaths, out: StrPath | None = None, **options: Any) -> Occlusion:
    """Measure what a paired orbit really hid, as `skytile dataset occlusion` does.

    `clean` and `occluded` each name a flight, a role or a segment. By default `out` is the data set.
    """
    asked = OcclusionOptions(**options)
    dataset = Dataset(datasets, asked.labels)
    out = Path(out) if out else dataset.folder
    output = Output(out, "occlusion")
    output.check([PARTITION, HIDDEN], asked.force)
    class_id = class_ids([asked.target or 0], dataset.class_names, "--target")[0]
    cleans = [_view(item, class_id) for item in _named(dataset, [asked.clean], "--clean")]
    laps: dict[str, list[DatasetImage]] = {}
    for item in _named(dataset, asked.occluded, "--occluded"):
        laps.setdefault(item.row["flight_key"], []).append(item)
    if {id(view.item) for view in cleans} & {id(item) for items in laps.values() for item in items}:
        raise InputError("--clean and --occluded name the same frames. Give one lap to each.")

    measurements = [Measurement(view.item, "NOT_OCCLUDED", "clean lap") for view in cleans]
    result = Occlusion(dataset.class_names[class_id], measurements, {}, [], out)
    for flight, items in laps.items():
        # A card that flies both laps is matched within itself.
        lap = [view for view in cleans if view.item.row["flight_key"] == flight] or cleans
        if not (lap := [view for view in lap if view.box is not None]):
            raise InputError(f"The clean lap has no label of {result.target}. Name the target with --target.")
        _read_lap(result, flight, [_view(item, class_id) for item in items], lap, asked)
    with output:
        output.replace(_tables(result), asked.force)
    return result


def noise_floor(lap: Sequence[View], operating_distance: float) -> float:
    """The 75th percentile of the error where the truth is zero: the lap against its own other frames."""
    distances = _distances(lap, lap)
    np.fill_diagonal(distances, np.inf)
    areas = area(np.array([view.box for view in lap]))
    errors = np.abs(1 - areas / areas[np.abs(distances - operating_distance).argmin(axis=1)])
    return max(_MIN_FLOOR, float(np.percentile(errors, 75)))


def _named(dataset: Dataset, names: Sequence[str], option: str) -> list[DatasetImage]:
    columns, wanted = ("flight_key", "role", "segment"), set(map(fold, names))
    items = [item for item in dataset.items if any(fold(item.row[column]) in wanted for column in columns)]
    if not items:
        known = dict.fromkeys(item.row[column] for column in columns for item in dataset.items)
        raise InputError(
            f"{option} is {some(names)!r}, and the manifest has: {some(filter(None, known), 20)}."
        )
    usable = [item for item in items if item.xyxy is not None and item.image and not item.is_on_ground]
    if not usable:
        raise InputError(f"No airborne frame of {some(names)} has both its image and its labels.")
    return usable


def _view(item: DatasetImage, class_id: int) -> View:
    """Of several boxes, the orbit's target is the one nearest the middle."""
    assert item.image and item.xyxy is not None
    grey = cv2.cvtColor(read_image(Path(item.image)), cv2.COLOR_BGR2GRAY)
    boxes, box = item.xyxy[item.class_id == class_id], None
    if len(boxes := boxes[area(boxes) > 0]):
        box = boxes[np.abs(boxes[:, 0] + boxes[:, 2] - item.size[0]).argmin()]
        x1, y1, x2, y2 = box.clip(0).round().astype(int).tolist()
        grey[y1:y2, x1:x2] = round(float(grey.mean()))
    small = cv2.resize(grey.astype(np.float32), _DESCRIPTOR, interpolation=cv2.INTER_AREA)
    return View(item, box, np.asarray(small, np.float32).ravel())


def _distances(views: Sequence[View], lap: Sequence[View]) -> Floats:
    """The mean difference in grey levels."""
    descriptors = np.array([view.descriptor for view in lap])
    return np.array([np.abs(descriptors - view.descriptor).mean(axis=1) for view in views])


def _read_lap(
    result: Occlusion, flight: str, views: list[View], lap: list[View], asked: OcclusionOptions
) -> None:
    distances = _distances(views, lap)
    nearest = distances.min(axis=1)
    is_matched = nearest <= asked.max_distance
    if len(lap) >= _FEWEST_FOR_A_FLOOR and is_matched.any():
        floor = noise_floor(lap, float(np.median(nearest[is_matched])))
    else:
        floor = PUBLISHED_FLOOR
        result.warnings.append(
            f"{flight} has too few matched frames for a noise floor, so the study's is used."
        )
    result.floors[flight] = floor
    yaws = [view.item.row.number("yaw_deg") for view in views]
    front_deg = next((yaw for yaw in (asked.front_deg, *yaws) if yaw is not None), None)
    if None in yaws:
        result.warnings.append(f"Frames of {flight} with no heading are taken to face the occluder.")
    for index, (view, yaw) in enumerate(zip(views, yaws, strict=True)):
        is_frontal = yaw is None or front_deg is None or abs((yaw - front_deg + 180) % 360 - 180) <= 90
        verdict, reason, realised = "AMBIGUOUS", "no viewpoint-matched clean frame", None
        if is_matched[index]:
            verdict, reason, realised = _verdict(view, lap[distances[index].argmin()], is_frontal, floor)
        result.measurements.append(Measurement(view.item, verdict, reason, realised, float(nearest[index])))


def _verdict(view: View, clean: View, is_frontal: bool, floor: float) -> tuple[str, str, float | None]:
    assert clean.box is not None
    boxes = [clean.box] if view.box is None else [clean.box, view.box]
    margin = 1.0 if view.box is not None else float((clean.box[2:] - clean.box[:2]).max())
    if any((box[:2] < margin).any() or (box[2:] > np.array(view.item.size) - margin).any() for box in boxes):
        return "AMBIGUOUS", "the target is at the frame's edge", None
    if view.box is None:
        if is_frontal:
            return "OCCLUDED", "fully hidden", 1.0
        return "AMBIGUOUS", "no target, no occluder", None
    realised = max(0.0, float(1 - area(view.box) / area(clean.box)))
    if not is_frontal:
        return "BYPASSED", "the camera is on the far side of the occluder", realised
    if realised > floor:
        return "OCCLUDED", "above floor p75", realised
    return "LIGHT", "frontal, below the floor", realised


def _tables(result: Occlusion) -> Iterator[tuple[str, bytes]]:
    rows = (
        {
            **each.item.row.cells,
            "flight": each.item.row["flight_key"],
            "target": result.target,
            "realised": None if each.realised is None else f"{each.realised:.4f}",
            "match_dist": None if each.distance is None else f"{each.distance:.2f}",
            "yaw_deg": each.item.row.number("yaw_deg"),
            "verdict": each.verdict,
            "reason": each.reason,
        }
        for each in result.measurements
    )
    yield PARTITION, to_csv(_PARTITION_COLUMNS, rows)
    hidden = []
    runs = groupby(result.measurements, lambda each: (each.item.row["flight_key"], each.is_hidden))
    for (flight, is_hidden), run in runs:
        frames = [each.item.row for each in run] if is_hidden else []
        for row in frames:
            ends = {"run_len": len(frames), "run_start": frames[0]["image"], "run_end": frames[-1]["image"]}
            hidden.append({"image": row["image"], "flight": flight, "role": row["role"], **ends})
    yield HIDDEN, to_csv(_HIDDEN_COLUMNS, hidden)
