"""`dataset frames`: a data set's images and its capture manifest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import cv2
import numpy as np

from skytile_capture.control.mission import LABELS
from skytile_capture.recording.writer import part
from skytile_edge.boxes import Floats
from skytile_edge.detections import Detections
from skytile_edge.detectors.model import Model
from skytile_edge.errors import InputError
from skytile_edge.formats.output import Output
from skytile_edge.frame import Frame
from skytile_flightcards.occluder import Occluder
from skytile_scoring.labels import read_labels
from skytile_scoring.labels.metadata import NO_TOF_CM
from skytile_scoring.labels.pairing import fold
from skytile_study.dataset.frames_folder import IMAGES, PROPOSALS, TRUE_LABELS, FramesFolder, Record
from skytile_study.dataset.markers import Markers
from skytile_study.dataset.sampling import Flight, expand, open_flight
from skytile_study.dataset.yolo_folder import label_text
from skytile_study.options import FramesOptions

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


@dataclass
class Extraction:
    frames: dict[str, int] = field(default_factory=dict)
    """By flight."""
    warnings: list[str] = field(default_factory=list)


def extract_frames(
    sources: Sequence[Path],
    out: Path,
    options: FramesOptions,
    detector: Model[Detections] | None,
    on_frame: Callable[[], None],
) -> Extraction:
    """Add flights to the data set at `out`. With a `detector`, it also proposes labels."""
    markers = Markers(options.aruco)
    flights = [open_flight(source, options.fps) for source in expand(sources)]
    with Output(out, "frames") as output:
        folder = FramesFolder(output, COLUMNS)
        _refuse_repeats(flights, folder.flights, out, options.force)
        folder.check([flight.name for flight in flights], proposes=detector is not None)
        result = Extraction(warnings=folder.warnings)
        if detector:
            folder.name_classes(PROPOSALS, detector.class_names)
        for flight in flights:
            rows, truth = [], _simulated_labels(flight, folder)
            for frame in flight.frames:
                assert frame.image is not None
                rows.append(_describe(flight, frame, markers.sides_px(frame.image), options.marker_mm))
                rows[-1]["review_provenance"] = _write_frame(folder, frame, detector, truth.get(frame.name))
                on_frame()
            if not rows:
                raise InputError(f"No frame of {flight.name} could be read. {' '.join(flight.notes)}".strip())
            _judge(rows, flight)
            folder.set_flight(flight.name, rows)
            result.frames[flight.name] = len(rows)
            result.warnings += flight.notes
        if detector:
            made_by = f"Model-labelled by bundle {detector.hash[:12]} at conf {detector.settings.conf:g}."
            folder.index_proposals(detector.class_names, f"{made_by} Not reviewed.")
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
    passed = [label for t, label in flight.marks if t <= frame.t]
    unnamed = f"mark {len(passed)}" if passed else "transitional"
    record: Record = {
        "image": frame.name,
        "flight_key": flight.name,
        "stem": flight.name,
        "role": flight.role,
        "frame_idx": frame.index,
        "t_rel": f"{frame.t:.3f}",
        "segment": next(filter(None, reversed(passed)), unnamed),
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
    usual = median(row["sharpness"] for row in records)
    times = np.array([float(row["t_rel"]) for row in records])
    anchors = {int(np.abs(times - t).argmin()) for t, _ in flight.marks}
    for index, row in enumerate(records):
        if row["quality"] == "ok" and row["sharpness"] < _BLURRED * usual:
            row["quality"] = "blurred"
        row |= {"is_anchor": index in anchors, "usable": row["quality"] == "ok" and not row.get("on_ground")}


def _simulated_labels(flight: Flight, folder: FramesFolder) -> dict[str, Floats]:
    """Each frame's rows, where the flight was the simulator's."""
    if not flight.recording or not (path := part(flight.recording.stem, LABELS)).exists():
        return {}
    labels = read_labels(path)
    ids, boxes = sorted(labels.names), labels.boxes
    folder.name_classes(TRUE_LABELS, [labels.names[each] for each in ids])
    rows = np.column_stack([boxes.xyxy, boxes.score, np.searchsorted(ids, boxes.class_id)])
    return {name: rows[boxes.frame == index] for index, name in enumerate(labels.frames)}


def _write_frame(
    folder: FramesFolder, frame: Frame, detector: Model[Detections] | None, truth: Floats | None
) -> str | None:
    """Returns where its labels came from."""
    assert frame.image is not None and frame.size
    folder.offer(f"{IMAGES}/{frame.name}", cv2.imencode(".jpg", frame.image, _JPEG)[1].tobytes())
    proposed = detector(frame.image).rows if detector else None
    provenance = None
    for place, rows, origin in ((PROPOSALS, proposed, "model-labelled"), (TRUE_LABELS, truth, "simulated")):
        if rows is not None:
            text = label_text(rows[:, :4] / (frame.size * 2), rows[:, 5].astype(int).tolist())
            if folder.offer(f"{place}/{Path(frame.name).stem}.txt", text.encode()):
                provenance = origin
    return provenance
