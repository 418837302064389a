"""One line of a run log."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime, timezone
from typing import Any, Generic, TypeVar, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

from skytile_edge.boxes import Floats
from skytile_edge.chip import Chip
from skytile_edge.detections import COLUMNS, Detections, Evidence, Found, ScoutView, Segmentation, ZoomCounts
from skytile_edge.formats.pose_record import pose_from_json, pose_to_json, utc_from_json
from skytile_edge.frame import Frame, Status
from skytile_edge.polygons import upright_corners
from skytile_edge.pose import Pose
from skytile_edge.sizes import Range
from skytile_edge.tiling.plan import Window, is_shrunk

_STATUSES = frozenset(get_args(Status))
_DATA = "data"
_PROBES = np.mgrid[0:1:17j, 0:1:17j].reshape(2, -1).T
T = TypeVar("T")


class _Key(Generic[T]):
    """A key that only some lines have."""

    def __init__(self, key: str, absent: T) -> None:
        self._key, self._absent = key, absent

    def __get__(self, record: "FrameRecord", kind: object = None) -> T:
        return self._absent if record is None else record.extra.get(self._key, self._absent)

    def __set__(self, record: "FrameRecord", value: T) -> None:
        record.extra[self._key] = value


@dataclass(slots=True, eq=False)
class FrameRecord:
    """One line of `predictions.jsonl`."""

    index: int
    frame: str
    t: float
    status: Status = "ok"
    size: tuple[int, int] | None = None
    """Width and height; None where the frame could not be read."""
    boxes: Floats = field(default_factory=lambda: np.empty((0, 6)))
    ms: dict[str, float] = field(default_factory=dict)
    extra: dict[str, Any] = field(default_factory=dict)
    """The line's other keys, as they stand in the file. Only this module knows their names."""
    mask: NDArray[np.uint8] | None = None
    """A segmenter's, while the frame is in hand. In a log, `mask_file` names it."""
    class_names: tuple[str, ...] = ()
    signature: Sequence[int] | None = None
    """Of an image file, or a video's first frame."""

    error = _Key[str | None]("error", None)
    damaged = _Key("damaged", False)
    reconnected = _Key("reconnected", False)
    time_unknown = _Key("time_unknown", False)
    stretch = _Key[Range | None]("stretch", None)
    link_t = _Key[float | None]("link_t", None)
    saturated = _Key("saturated", False)
    blind = _Key("blind", False)
    tiles = _Key[Sequence[Sequence[int]]]("tiles", ())
    track_id = _Key[Sequence[int]]("track_id", ())
    carried = _Key[Sequence[bool]]("carried", ())
    ground = _Key[Sequence[Sequence[float] | None]]("ground", ())
    mask_file = _Key[str | None]("mask", None)
    age_ms = _Key[int | None]("age_ms", None)
    readings = _Key[dict[str, float] | None]("readings", None)
    magnification = _Key[float | None]("magnification", None)
    """The network's pixels for each of the frame's, in the windows that ran. None means not shrunk."""

    @classmethod
    def of(cls, frame: Frame, found: Found | None) -> "FrameRecord":
        record = cls(frame.index, frame.name, frame.t, frame.status, frame.size, extra=_frame_keys(frame))
        record.signature = frame.signature
        if found is not None:
            record.ms, record.class_names = dict(found.ms), found.class_names
            has_scout = isinstance(found, Detections) and found.scout is not None
            if found.magnification and (has_scout or is_shrunk(found.magnification)):
                record.magnification = round(found.magnification, 4)
        if isinstance(found, Segmentation):
            record.mask = found.mask.copy()
        elif found is not None:
            record.boxes = found.rows
            record.extra |= _detection_keys(found)
        return record

    @property
    def detections(self) -> Detections:
        """The line's boxes, with every column that was logged beside them."""
        found = Detections.from_rows(self.boxes, self.class_names, self.saturated, self.ms)
        found = replace(found, magnification=self.magnification, scout=self._scout, evidence=self.evidence)
        found = replace(found, blind=self.blind)
        if "tiles" in self.extra:
            found = replace(found, tiles=tuple(map(tuple, self.extra["tiles"])))
        if "zoom" in self.extra:
            found = replace(found, zoom=ZoomCounts(*map(self.extra["zoom"].get, ZoomCounts._fields)))
        logged = {name: self.extra[name] for name in COLUMNS if name in self.extra}
        logged |= self.extra.get(_DATA, {})
        return found.with_columns(**{name: _from_json(name, values) for name, values in logged.items()})

    @property
    def corners(self) -> Floats | None:
        """N × 8, where the boxes are oriented. One that has none in the log gets its upright box's."""
        if "corners" not in self.extra:
            return None
        try:
            corners = _from_json("corners", self.extra["corners"]).astype(float).reshape(len(self.boxes), 8)
        except (ValueError, TypeError):
            return None
        return np.where(np.isfinite(corners).all(axis=1)[:, None], corners, upright_corners(self.boxes))

    @corners.setter
    def corners(self, corners: Floats) -> None:
        self.extra["corners"] = _to_json("corners", corners)

    @property
    def views(self) -> list[tuple[Window, float]]:
        """Each part of the frame that reached the network, and its magnification: 1 where none is logged."""
        if self.status != "ok" or self.size is None or self.blind:
            return []
        whole = [(0, 0, *self.size)]
        views = [(Window(*tile), self.magnification or 1.0) for tile in self.extra.get("tiles", whole)]
        if scout := self._scout:
            views += [(Window(*tile), scout.magnification) for tile in scout.tiles or whole]
        return views

    @property
    def is_searched_whole(self) -> bool:
        corners = np.reshape([window for window, _ in self.views], (-1, 1, 4))
        points = _PROBES * (self.size or (0, 0))
        return bool(
            ((points >= corners[..., :2]) & (points <= corners[..., 2:])).all(axis=2).any(axis=0).all()
        )

    @property
    def _scout(self) -> ScoutView | None:
        if "scout_magnification" not in self.extra:
            return None
        tiles = tuple(map(tuple, self.extra.get("scout_tiles", ())))
        return ScoutView(self.extra["scout_magnification"], tiles or None)

    @property
    def evidence(self) -> tuple[Evidence, ...] | None:
        with suppress(KeyError, TypeError, ValueError):
            return tuple(Evidence(int(a), int(b), float(c), bool(d)) for a, b, c, d in self.extra["evidence"])
        return None

    @property
    def motion(self) -> Floats | None:
        """As a `Frame` has it."""
        with suppress(KeyError, TypeError, ValueError):
            return np.array(self.extra["motion"] or [np.nan] * 9, float).reshape(3, 3)
        return None

    @property
    def chip(self) -> Chip | None:
        with suppress(KeyError, TypeError, ValueError):
            keys = self.extra["chip"]
            window, *empty = (
                (int(a), int(b), int(c), int(d)) for a, b, c, d in [keys["window"], *keys["empty"]]
            )
            return Chip(window, float(keys["px_m"]), tuple(empty))
        return None

    @property
    def sheets(self) -> int | None:
        """None unless the frame was zoomed."""
        return self.extra.get("zoom", {}).get("sheets")

    @property
    def height_cm(self) -> float | None:
        """From a Tello's telemetry."""
        telemetry = self.extra.get("telemetry")
        height = telemetry.get("fused_height_cm") if isinstance(telemetry, dict) else None
        return height if isinstance(height, int | float) else None

    @property
    def pose(self) -> Pose | None:
        return pose_from_json(self.extra.get("pose"))

    @property
    def utc(self) -> datetime | None:
        return utc_from_json(self.extra.get("utc"))

    @property
    def taken(self) -> datetime | None:
        return utc_from_json(self.extra.get("taken"))

    def to_line(self) -> bytes:
        """The boxes are most of it, and pydantic's encoder writes numbers several times as fast."""
        rows = self.boxes.T.astype(np.float64)
        columns = *rows[:4].round(2).tolist(), rows[4].round(5).tolist(), rows[5].astype(int).tolist()
        start = {"index": self.index, "frame": self.frame, "t": round(self.t, 4), "status": self.status}
        rest = {"ms": {stage: round(ms, 2) for stage, ms in self.ms.items()}} | self.extra
        if self.signature:
            rest["signature"] = self.signature
        return b'%s, "boxes": %s, %s\n' % (
            json.dumps(start | {"size": self.size})[:-1].encode(),
            to_json(list(zip(*columns, strict=True))),
            json.dumps(rest)[1:].encode(),
        )

    @classmethod
    def from_line(cls, line: bytes, class_names: tuple[str, ...] = ()) -> "FrameRecord":
        """Raises ValueError, KeyError or TypeError on anything but a whole, well-formed line."""
        keys = dict(json.loads(line))
        status, size, boxes = keys.pop("status"), keys.pop("size", None), keys.pop("boxes", [])
        rows = np.array(boxes, dtype=np.float64).reshape(len(boxes), 6)
        if status not in _STATUSES or not np.isfinite(rows).all():
            raise ValueError("not a frame's line")
        width, height = size or (0, 0)
        return cls(
            index=int(keys.pop("index")),
            frame=str(keys.pop("frame")),
            t=float(keys.pop("t", 0.0)),
            status=status,
            size=(int(width), int(height)) if size else None,
            boxes=rows,
            ms=keys.pop("ms", {}),
            signature=keys.pop("signature", None),
            extra=keys,
            class_names=class_names,
        )


def _frame_keys(frame: Frame) -> dict[str, Any]:
    """Those that apply to this frame."""
    keys: dict[str, Any] = {
        "error": frame.error,
        "damaged": frame.damaged,
        "reconnected": frame.reconnected,
        "time_unknown": frame.time_unknown,
        "stretch": frame.stretch,
        "utc": frame.utc and frame.utc.astimezone(timezone.utc).isoformat(timespec="milliseconds"),
        "link_t": frame.link_t and round(frame.link_t, 3),
        "taken": frame.taken and frame.taken.isoformat(timespec="milliseconds"),
        "pose": frame.pose and pose_to_json(frame.pose),
        "chip": frame.chip and frame.chip._asdict(),
        "telemetry": frame.telemetry
        and {name: value for name, value in asdict(frame.telemetry).items() if value is not None},
    }
    keys = {key: value for key, value in keys.items() if value}
    if frame.motion is not None:
        is_known = np.isfinite(frame.motion).all()
        keys["motion"] = [float(f"{each:.6g}") for each in frame.motion.flat] if is_known else None
    return keys


def _detection_keys(found: Detections) -> dict[str, Any]:
    """A program's own columns go under `data`, so that no name of theirs can replace a key of the line."""
    keys: dict[str, Any] = {}
    if found.scout:
        keys["scout_magnification"] = round(found.scout.magnification, 4)
        if found.scout.tiles:
            keys["scout_tiles"] = found.scout.tiles
    if found.saturated:
        keys["saturated"] = True
    if found.blind:
        keys["blind"] = True
    if found.tiles is not None:
        keys["tiles"] = found.tiles
    if found.zoom:
        keys["zoom"] = found.zoom._asdict()
    if found.evidence:
        keys["evidence"] = [each._replace(score=round(each.score, 4)) for each in found.evidence]
    for name, values in found.columns.items():
        (keys if name in COLUMNS else keys.setdefault(_DATA, {}))[name] = _to_json(name, values)
    return keys


def _to_json(name: str, values: NDArray[Any]) -> list[Any]:
    """JSON has no NaN: such a value is null, and so is a box's whole entry if all of it is."""
    if values.dtype.kind != "f":
        return values.tolist()
    if name in COLUMNS:
        values = values.round(COLUMNS[name].decimals or 0)
    is_known, cells = np.isfinite(values), values.astype(object)
    cells[~is_known] = None
    return [cell if known.any() else None for cell, known in zip(cells.tolist(), is_known, strict=True)]


def _from_json(name: str, values: list[Any]) -> NDArray[Any]:
    first = next((value for value in values if value is not None), 0)
    blank = np.full(COLUMNS[name].shape if name in COLUMNS else np.shape(first), None).tolist()
    array = np.array([blank if value is None else value for value in values])
    is_text = any(isinstance(cell, str) for cell in array.flat)
    return array.astype(float) if array.dtype == object and not is_text else array
