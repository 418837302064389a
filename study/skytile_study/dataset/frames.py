"""`dataset frames`: a data set's images and its capture manifest."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

import cv2
import numpy as np

from skytile_capture.control.mission import LABELS
from skytile_capture.recording.writer import part
from skytile_edge.boxes import Floats
from skytile_edge.errors import InputError
from skytile_edge.formats.files import write_atomic
from skytile_edge.formats.sheets import write_sheet
from skytile_edge.frame import Frame
from skytile_edge.tiling.detector import Detector
from skytile_flightcards.occluder import Occluder
from skytile_scoring.labels import read_labels
from skytile_scoring.labels.metadata import NO_TOF_CM, read_manifest
from skytile_scoring.labels.pairing import fold
from skytile_scoring.labels.textfiles import read_text
from skytile_study.dataset.markers import Markers
from skytile_study.dataset.sampling import Flight, open_flight
from skytile_study.dataset.yolo_folder import label_text, write_yaml

MANIFEST, IMAGES, TRUE_LABELS, PROPOSED = "frames_manifest.csv", "images", "labels", "proposed"
ON_GROUND_CM = 20
COLUMNS = (
    *("image", "flight_key", "stem", "role", "frame_idx", "t_rel", "tof_cm", "height_cm", "height_src"),
    *("yaw_deg", "pitch_deg", "roll_deg", "battery_pct", "aruco_px", "gsd_at_mat_mm_px", "is_anchor"),
    *("segment", "occ_strip_mm", "occ_deployed_pct", "usable", "sharpness", "quality"),
    *("on_ground", "aruco_markers", "review_provenance"),
)
_BLURRED = 0.4
"""Of the flight's median sharpness."""
_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 95)

Record = dict[str, Any]


@dataclass
class Extraction:
    frames: dict[str, int] = field(default_factory=dict)
    """By flight."""
    warnings: list[str] = field(default_factory=list)


def extract_frames(
    sources: Sequence[Path],
    out: Path,
    *,
    fps: float,
    detector: Detector | None,
    aruco: str,
    marker_mm: float,
    force: bool,
    on_frame: Callable[[], None],
) -> Extraction:
    """Add flights to the data set at `out`. With a `detector`, it also proposes labels."""
    for option, value, limit in (("--fps", fps, 1000), ("--marker-mm", marker_mm, 100_000)):
        if not 0 < value <= limit:
            raise InputError(f"{option} is {value:g}. Give a number above 0 and up to {limit}.")
    markers, flights = Markers(aruco), [open_flight(source, fps) for source in sources]
    earlier = read_manifest(out / MANIFEST) if (out / MANIFEST).exists() else []
    records: list[Record] = [row.cells for row in earlier]
    _refuse_repeats(flights, {fold(row["flight_key"]) for row in earlier}, out, force)
    if detector:
        _name_classes(out / PROPOSED / "labels" / "train", detector.class_names)
    (out / IMAGES).mkdir(parents=True, exist_ok=True)

    result = Extraction()
    for flight in flights:
        added, truth = [], _simulated_labels(flight, out)
        for frame in flight.frames:
            assert frame.image is not None
            write_atomic(out / IMAGES / frame.name, cv2.imencode(".jpg", frame.image, _JPEG)[1].tobytes())
            added.append(_describe(flight, frame, markers.sides_px(frame.image), marker_mm))
            if detector:
                _write_labels(out / PROPOSED / "labels" / "train", frame, detector(frame.image).rows)
                added[-1]["review_provenance"] = "model-labelled"
            if frame.name in truth:
                _write_labels(out / TRUE_LABELS, frame, truth[frame.name])
                added[-1]["review_provenance"] = "simulated"
            on_frame()
        if not added:
            raise InputError(f"No frame of {flight.name} could be read. {' '.join(flight.notes)}".strip())
        _judge(added, flight)
        replaced = {row["image"] for row in records if fold(row["flight_key"]) == fold(flight.name)}
        records = [row for row in records if row["image"] not in replaced] + added
        write_sheet(out / MANIFEST, list(dict.fromkeys([*COLUMNS, *records[0]])), records)
        for name in replaced - {row["image"] for row in added}:
            (out / IMAGES / Path(name).name).unlink(missing_ok=True)
        result.frames[flight.name] = len(added)
        result.warnings += flight.notes
    if detector:
        _describe_proposals(out / PROPOSED, detector)
    return result


def _refuse_repeats(flights: Sequence[Flight], held: set[str], out: Path, force: bool) -> None:
    names = [fold(flight.name) for flight in flights]
    for flight, name in zip(flights, names, strict=True):
        if names.count(name) > 1:
            raise InputError(
                f"Two sources are called {flight.name}, so their frames would be too. Rename one."
            )
        if name in held and not force:
            raise InputError(f"{out} has the flight {flight.name} already. Add --force to sample it again.")


def _describe(flight: Flight, frame: Frame, sides_px: Floats, marker_mm: float) -> Record:
    assert frame.image is not None
    grey = cv2.cvtColor(frame.image, cv2.COLOR_BGR2GRAY)
    mark = bisect_right([t for t, _ in flight.marks], frame.t)
    labels = [label for _, label in flight.marks[:mark] if label]
    record: Record = {
        "image": frame.name,
        "flight_key": flight.name,
        "stem": flight.name,
        "role": flight.role,
        "frame_idx": frame.index,
        "t_rel": f"{frame.t:.3f}",
        "segment": labels[-1] if labels else f"mark {mark}" if mark else "transitional",
        "occ_strip_mm": round(Occluder(**flight.occluder).width_mm, 1) if flight.occluder else None,
        "occ_deployed_pct": flight.occluder.get("percent"),
        "sharpness": round(cv2.meanStdDev(cv2.Laplacian(grey, cv2.CV_16S))[1].item() ** 2, 1),
        "quality": "damaged" if frame.damaged else "ok",
        "aruco_markers": len(sides_px),
    }
    if len(sides_px):
        side_px = float(np.median(sides_px))
        record |= {"aruco_px": f"{side_px:.1f}", "gsd_at_mat_mm_px": f"{marker_mm / side_px:.4f}"}
    if state := frame.telemetry:
        copied = ("tof_cm", "yaw_deg", "pitch_deg", "roll_deg", "battery_pct")
        record |= {name: f"{value:g}" for name in copied if (value := getattr(state, name)) is not None}
        record["height_cm"] = round(state.fused_height_cm)
        record["height_src"] = "baro" if state.tof_cm == NO_TOF_CM else "tof"
        record["on_ground"] = min(state.tof_cm, state.fused_height_cm) <= ON_GROUND_CM
    return record


def _judge(records: list[Record], flight: Flight) -> None:
    """What depends on the whole flight."""
    usual, times = median(row["sharpness"] for row in records), np.array([float(r["t_rel"]) for r in records])
    anchors = {int(np.abs(times - t).argmin()) for t, _ in flight.marks}
    for index, row in enumerate(records):
        if row["quality"] == "ok" and row["sharpness"] < _BLURRED * usual:
            row["quality"] = "blurred"
        row |= {"is_anchor": index in anchors, "usable": row["quality"] == "ok" and not row.get("on_ground")}


def _simulated_labels(flight: Flight, out: Path) -> dict[str, Floats]:
    """Each frame's rows, where the flight was the simulator's."""
    if not flight.recording or not (path := part(flight.recording.stem, LABELS)).exists():
        return {}
    labels = read_labels(path)
    ids, boxes = sorted(labels.names), labels.boxes
    _name_classes(out / TRUE_LABELS, [labels.names[each] for each in ids])
    rows = np.column_stack([boxes.xyxy, boxes.score, np.searchsorted(ids, boxes.class_id)])
    return {name: rows[boxes.frame == index] for index, name in enumerate(labels.frames)}


def _name_classes(folder: Path, names: Sequence[str]) -> None:
    path = folder / "classes.txt"
    if path.exists() and read_text(path).split("\n")[: len(names)] != list(names):
        raise InputError(f"{path} names other classes than {', '.join(names)}. Choose another --out.")
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        write_atomic(path, "".join(f"{name}\n" for name in names).encode())


def _write_labels(folder: Path, frame: Frame, rows: Floats) -> None:
    assert frame.size
    text = label_text(rows[:, :4] / (frame.size * 2), rows[:, 5].astype(int).tolist())
    write_atomic((folder / frame.name).with_suffix(".txt"), text.encode())


def _describe_proposals(folder: Path, detector: Detector) -> None:
    stems = sorted(path.stem for path in (folder / "labels" / "train").glob("*_f[0-9]*.txt"))
    write_atomic(folder / "train.txt", "".join(f"data/images/train/{stem}.jpg\n" for stem in stems).encode())
    comment = f"Model-labelled by bundle {detector.bundle.hash[:12]} at conf {detector.conf:g}. Not reviewed."
    write_yaml(folder / "data.yaml", {"train": "train.txt"}, detector.class_names, comment)
