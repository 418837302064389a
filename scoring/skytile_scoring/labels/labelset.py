"""What every label format is read into."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path

import numpy as np

from skytile_edge.boxes import Bools, Floats, Ints
from skytile_edge.polygons import corners_of, polygons_of
from skytile_edge.run_boxes import Boxes

EVERY_CLASS = -1
"""The class of an ignored region that covers all classes."""
MAX_CLASS_ID = 2**31
MAX_COORDINATE_PX = 1e6

Xywh = tuple[float, float, float, float]


@dataclass(frozen=True, eq=False)
class LabelSet:
    path: Path
    frames: list[str]
    """One name for each labelled frame, negatives included, with POSIX slashes."""
    boxes: Boxes
    ignored: Bools
    """For each box: it is an ignored region, and no label."""
    names: dict[int, str]
    """By class id; empty where the labels have bare ids."""
    folder: str = ""
    """The folder that `frames` are relative to. Its name may tell which split they are."""
    fractions: bool = False
    """The boxes are in fractions of the frame, not pixels."""
    sizes: Ints | None = None
    """Each frame's width and height, where the format has them; zeros where it left one out."""
    image_ids: list[int | str] | None = None
    faults: dict[int, str] = field(default_factory=dict)
    """Why a file could not be read. It is an error if a frame has that name, and otherwise a stray file."""
    sequences: bool = False
    """Each frame is named `<sequence>/<its number from 1>.jpg`, and so may be a video's."""
    has_classes: bool = True

    def folders(self) -> list[Path]:
        """The folders that hold label files."""
        prefixes = {name.rpartition("/")[0] for name in self.frames} if self.folder else set()
        return [Path(self.folder, prefix) for prefix in sorted(prefixes)]


def from_rows(rows: Floats, tracks: Sequence[Hashable] | None = None) -> tuple[Boxes, Bools]:
    """`boxes` and `ignored` from rows of `frame, x, y, w, h, class_id, ignored`.

    `tracks` names each row's track. They count only if no label has None.
    """
    rows = rows.reshape(-1, 7)
    xyxy = np.hstack([rows[:, 1:3], rows[:, 1:3] + rows[:, 3:5]])
    class_id = rows[:, 5].astype(int)
    boxes = Boxes(rows[:, 0].astype(int), xyxy, np.ones(len(rows)), class_id)
    ignored = (rows[:, 6] != 0) | (class_id == EVERY_CLASS)
    if tracks and all(track is not None for track in compress(tracks, ~ignored)):
        numbers = {track: number for number, track in enumerate(dict.fromkeys(tracks))}
        boxes = replace(boxes, track_id=np.array([numbers[track] for track in tracks]))
    return boxes, ignored


def hull(xs: Sequence[float], ys: Sequence[float]) -> Xywh:
    return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)


def turned(box: Xywh, degrees: float) -> Xywh:
    """The upright box around one that is turned about its centre."""
    if not degrees:
        return box
    x, y, w, h = box
    cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    width, height = round(w * cos + h * sin, 9), round(w * sin + h * cos, 9)
    return x + (w - width) / 2, y + (h - height) / 2, width, height


def in_turning_order(corners: Floats) -> Floats:
    """Corners that were listed row by row would make a bow tie."""
    polygons = polygons_of(corners)
    order = np.argsort(np.angle(polygons - polygons.mean(axis=1, keepdims=True)), axis=1)
    return corners_of(np.take_along_axis(polygons, order, axis=1))


def checked(box: Xywh) -> Xywh:
    x, y, w, h = box
    if w < 0 or h < 0 or not abs(x) + abs(y) + w + h < MAX_COORDINATE_PX:
        raise ValueError(f"the box is {w:g} by {h:g} at {x:g}, {y:g}")
    return box


def checked_size(width: float, height: float) -> tuple[int, int]:
    if not (0 <= width < MAX_COORDINATE_PX and 0 <= height < MAX_COORDINATE_PX):
        raise ValueError(f"the size is {width:g}×{height:g}")
    return round(width), round(height)


def pixels_from_fractions(xyxy: Floats, frame_wh: Ints) -> Floats:
    """Scale boxes to their frames, undoing the rounding that writing them as fractions did.

    12/512 is written 0.023438 or 0.0234, and the second is 11.98 px: another size band. So a value
    becomes the whole pixel, or else the hundredth, that lies within the last written digit.
    """
    wh = xyxy[:, 2:] - xyxy[:, :2]
    last_digit = np.full((len(wh), 1), 1e-6)
    for digits in (5, 4):
        last_digit[(np.abs(wh - wh.round(digits)) < 1e-12).all(axis=1)] = 10.0**-digits
    scale = np.tile(frame_wh, 2)
    exact = np.hstack([xyxy[:, :2], wh]) * scale
    xywh = exact
    for decimals in (2, 0):
        near = exact.round(decimals)
        xywh = np.where(np.abs(near - exact) <= last_digit * scale, near, xywh)
    return np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]])
