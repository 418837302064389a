"""What a model finds in one frame: a detector's boxes, or a segmenter's mask."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skytile_edge.boxes import Floats, Ints
from skytile_edge.errors import InputError
from skytile_edge.libraries import library
from skytile_edge.polygons import CORNERS, hulls, is_oriented

Mask = NDArray[np.uint8]
Index = int | slice | Sequence[int] | NDArray[np.integer[Any]] | NDArray[np.bool_]
_CLASS_NAME, _CORNERS = "class_name", "xyxyxyxy"  # supervision's keys


class Column(NamedTuple):
    dtype: type
    shape: tuple[int, ...] = ()
    """Of one box's value."""
    decimals: int | None = None
    """In a run log."""


COLUMNS = {
    "track_id": Column(int),
    "carried": Column(bool),
    "corners": Column(float, (8,), 2),
    "ground": Column(float, (3,), 7),
}
"""The optional columns that skytile knows. Indexing, stages and the log all go by this table."""


class ZoomCounts(NamedTuple):
    hints: int
    sheets: int | None
    """None where the patches would have cost more than the tiles, so the tiles ran."""


class ScoutView(NamedTuple):
    magnification: float
    tiles: tuple[tuple[int, int, int, int], ...] | None = None
    """Where a deadline left time for only a part of the frame: the scout's windows that ran."""


class Evidence(NamedTuple):
    """What a sweep knows of a track so far."""

    track_id: int
    looks: int
    score: float
    """The mean over those, where one that found nothing counts as 0."""
    stands: bool
    """It is enough for an object."""


@dataclass(frozen=True, eq=False)
class Detections:
    """One frame's boxes as parallel arrays, best score first, in the frame's pixels.

    Index it like an array, as in `found[found.score > 0.5]`, or by a column's name.
    """

    xyxy: Floats
    score: Floats
    class_id: Ints
    class_names: tuple[str, ...] = ()
    """The model's classes, indexed by `class_id`."""
    saturated: bool = False
    """A tile had more cells that scored than candidates, even when run again: boxes may be missing."""
    ms: Mapping[str, float] = field(default_factory=dict)
    """The time that each step took, and the `total`."""
    track_id: Ints | None = None
    carried: NDArray[np.bool_] | None = None
    """The box was moved here from an earlier frame, and not seen in this one."""
    tiles: tuple[tuple[int, int, int, int], ...] | None = None
    """Under zoom or a `Scheduler`: the windows that were run, as `xyxy`."""
    corners: Floats | None = None
    """N × 8: the four points of an oriented box, whose `xyxy` is its upright hull."""
    ground: Floats | None = None
    """N × 3: latitude, longitude and the error's radius in metres. NaN where there is no position."""
    data: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """A program's own columns."""
    zoom: ZoomCounts | None = None
    magnification: float | None = None
    """The network's pixels for each of the frame's, in the window that had the fewest."""
    scout: ScoutView | None = None
    evidence: tuple[Evidence, ...] | None = None
    """In a sweep: of the tracks that were looked at in this frame."""
    blind: bool = False
    """The frame is blank, or too dark for colours. Its ground does not count as searched."""

    @classmethod
    def from_rows(
        cls, rows: Floats, class_names: tuple[str, ...], saturated: bool, ms: Mapping[str, float]
    ) -> "Detections":
        corners = rows[:, CORNERS].astype(float) if is_oriented(rows) else None
        xyxy = (rows[:, :4] if corners is None else hulls(corners)).astype(np.float32)
        score, class_id = rows[:, 4].astype(np.float32), rows[:, 5].astype(int)
        return cls(xyxy, score, class_id, class_names, saturated, ms, corners=corners)

    def __len__(self) -> int:
        return len(self.score)

    @overload
    def __getitem__(self, index: str) -> NDArray[Any]: ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, index: Index) -> "Detections": ...
    def __getitem__(self, index: str | Index) -> "NDArray[Any] | Detections":
        if isinstance(index, str):
            return {**self.columns, "xyxy": self.xyxy, "score": self.score, "class_id": self.class_id}[index]
        chosen = np.atleast_1d(np.arange(len(self))[index])
        boxes = replace(
            self, xyxy=self.xyxy[chosen], score=self.score[chosen], class_id=self.class_id[chosen]
        )
        return boxes.with_columns(**{name: values[chosen] for name, values in self.columns.items()})

    @property
    def labels(self) -> list[str]:
        """The class name of each box."""
        return [self.class_names[class_id] for class_id in self.class_id]

    @property
    def rows(self) -> Floats:
        """N × 6: `x1, y1, x2, y2, score, class_id`."""
        return np.column_stack([self.xyxy, self.score, self.class_id]).astype(np.float64)

    @property
    def rows_with_corners(self) -> Floats:
        """`rows`, and eight more columns where the boxes are oriented."""
        return self.rows if self.corners is None else np.hstack([self.rows, self.corners])

    @property
    def columns(self) -> dict[str, NDArray[Any]]:
        """The optional columns that are present, a program's own included."""
        known = {name: getattr(self, name) for name in COLUMNS}
        return {**{name: values for name, values in known.items() if values is not None}, **self.data}

    def with_rows(self, rows: Floats) -> "Detections":
        """Other boxes, with no optional column. What is true of the frame stays."""
        boxes = Detections.from_rows(rows, self.class_names, self.saturated, self.ms)
        return replace(
            boxes, tiles=self.tiles, zoom=self.zoom, magnification=self.magnification, scout=self.scout
        )

    def with_columns(self, /, **columns: ArrayLike) -> "Detections":
        """A copy with these columns set. Each has one value for each box; a new name goes into `data`."""
        known: dict[str, Any] = {}
        data = dict(self.data)
        for name, given in columns.items():
            if name in ("xyxy", "score", "class_id"):
                raise InputError(f"{name} is not an optional column. Change it with dataclasses.replace.")
            column = COLUMNS.get(name)
            values = np.asarray(given, column.dtype if column else None)
            shape = (len(self), *(column.shape if column else values.shape[1:]))
            if values.shape != shape and (values.size or len(self)):
                raise InputError(f"The column {name} has shape {values.shape}. Expected {shape}.")
            (known if column else data)[name] = values.reshape(shape)
        return replace(self, data=data, **known)

    def to_supervision(self) -> Any:
        """As a `supervision.Detections`, for its annotators, zones and trackers."""
        data = {name: values.copy() for name, values in self.columns.items()}
        if self.class_names:
            data[_CLASS_NAME] = np.array(self.labels, str)
        if self.corners is not None:
            data[_CORNERS] = data.pop("corners").reshape(-1, 4, 2)
        return library("supervision").Detections(
            xyxy=self.xyxy.copy(),
            confidence=self.score.copy(),
            class_id=self.class_id.copy(),
            tracker_id=data.pop("track_id", None),
            data=data,
        )

    @classmethod
    def from_supervision(cls, other: Any, class_names: Sequence[str] | None = None) -> "Detections":
        """From a `supervision.Detections`, in its order. By default the classes are those that it names.

        Boxes with no confidence score 1, and those with no class are class 0. Masks are left out.
        """
        data, count = dict(other.data), len(other)
        class_id = np.zeros(count, int) if other.class_id is None else np.array(other.class_id, int)
        named = dict(zip(class_id.tolist(), map(str, data.pop(_CLASS_NAME, ())), strict=False))
        if class_names is None:
            class_names = [named.get(index, str(index)) for index in range(class_id.max(initial=-1) + 1)]
        if other.tracker_id is not None:
            data["track_id"] = other.tracker_id
        if _CORNERS in data:
            data["corners"] = np.reshape(data.pop(_CORNERS), (-1, 8))
        score = np.array(np.ones(count) if other.confidence is None else other.confidence, np.float32)
        return cls(np.array(other.xyxy, np.float32), score, class_id, tuple(class_names)).with_columns(**data)


@dataclass(frozen=True, eq=False)
class Segmentation:
    """One frame's classes, at the frame's own size."""

    mask: Mask
    """Height × width: each pixel's index into `class_names`."""
    class_names: tuple[str, ...]
    ms: Mapping[str, float] = field(default_factory=dict)
    soft: NDArray[np.float16] | None = None
    """Height × width × classes, summing to 1: on request."""
    magnification: float | None = None


Found = Detections | Segmentation
_Found = TypeVar("_Found", bound=Found)


def with_step(found: _Found, step: str, started: float) -> _Found:
    """With the time since `started`, by `time.perf_counter()`, added to this step's and to the total."""
    took_ms, ms = (time.perf_counter() - started) * 1000, dict(found.ms)
    total_ms = ms.pop("total", 0.0)
    return replace(found, ms=ms | {step: ms.get(step, 0.0) + took_ms, "total": total_ms + took_ms})
