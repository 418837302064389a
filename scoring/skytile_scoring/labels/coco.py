"""COCO labels: one JSON file of images, annotations and categories."""

import json
from array import array
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from skytile_edge.errors import InputError
from skytile_edge.formats.text import read_text
from skytile_scoring.labels.labelset import (
    MAX_CLASS_ID,
    LabelSet,
    Xywh,
    checked,
    checked_size,
    from_rows,
    hull,
    turned,
)

MAX_JSON_BYTES = 1 << 30
_XYXY, _XYWH = 0, 1


def recognise(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() == ".json"


def read(path: Path) -> LabelSet:
    content = _load(path)
    frames: list[str] = []
    sizes: list[tuple[int, int]] = []
    image_ids: list[int | str] = []
    frame_of: dict[str, int] = {}
    names: dict[int, str] = {}
    rows, tracks = array("d"), list[str | None]()

    def add_category(entry: dict[str, Any]) -> None:
        class_id, name = _class_id(entry["id"]), str(entry.get("name") or entry["id"]).strip()
        if names.setdefault(class_id, name) != name:
            raise ValueError(f"id {class_id} is also that of {names[class_id]}")

    def add_image(entry: dict[str, Any]) -> None:
        if frame_of.setdefault(_key(entry["id"]), len(frames)) != len(frames):
            raise ValueError(f"id {entry['id']} is also that of an earlier image")
        sizes.append(checked_size(float(entry.get("width") or 0), float(entry.get("height") or 0)))
        name = entry["filename" if "filename" in entry and "file_name" not in entry else "file_name"]
        frames.append(str(name).strip().replace("\\", "/"))
        image_ids.append(entry["id"])

    def add_annotation(entry: dict[str, Any]) -> None:
        frame, class_id = frame_of.get(_key(entry["image_id"])), _class_id(entry["category_id"])
        if frame is None:
            raise ValueError(f"image_id {entry['image_id']} is not among the images")
        if names and class_id not in names:
            raise ValueError(f"category_id {class_id} is not among the categories")
        is_ignored = _flag(entry.get("iscrowd")) or _flag(entry.get("ignore"))
        rows.extend((frame, *_box(entry), class_id, is_ignored))
        tracks.append(_track(entry))

    _each(path, content, "categories", add_category, "a whole-number id and a name")
    _each(path, content, "images", add_image, "an id, a file_name, and width and height in pixels")
    _each(
        path, content, "annotations", add_annotation, "image_id, category_id and bbox [x, y, width, height]"
    )
    boxes, ignored = from_rows(np.array(rows), tracks)
    if len(boxes) and boxes.xyxy.max() <= 1.001 and boxes.xyxy.any():
        raise InputError(
            f"{path}: every bbox lies between 0 and 1; expected pixels. Scale them to the images."
        )
    return LabelSet(
        path, frames, boxes, ignored, names, sizes=np.array(sizes).reshape(-1, 2), image_ids=image_ids
    )


def _box(entry: dict[str, Any]) -> Xywh:
    """A polygon stands in for a missing bbox. Detectron2 adds `bbox_mode`, and CVAT a rotation."""
    polygons = entry.get("segmentation")
    if not entry.get("bbox") and polygons and isinstance(polygons, list):
        points = [float(value) for polygon in polygons for value in polygon]
        return checked(hull(points[::2], points[1::2]))
    x, y, w, h = map(float, entry["bbox"])
    if (mode := int(entry.get("bbox_mode", _XYWH))) not in (_XYXY, _XYWH):
        raise ValueError(f"bbox_mode is {mode}")
    box = checked((x, y, w - x, h - y) if mode == _XYXY else (x, y, w, h))
    attributes = entry.get("attributes")
    degrees = float(attributes.get("rotation") or 0) if isinstance(attributes, dict) else 0
    return checked(turned(box, degrees)) if degrees else box


def _track(entry: dict[str, Any]) -> str | None:
    """CVAT keeps it among the attributes."""
    attributes = entry.get("attributes")
    track = entry.get("track_id", attributes.get("track_id") if isinstance(attributes, dict) else None)
    return None if track is None or _key(track) == "-1" else _key(track)


def _load(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(read_text(path, MAX_JSON_BYTES))
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {error.lineno}: not valid JSON ({error.msg}). Export it again."
        ) from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be COCO labels.") from None
    if isinstance(content, dict) and "annotation" in content:  # as HIT-UAV spells it
        content.setdefault("annotations", content.pop("annotation"))
    if not isinstance(content, dict) or not content.get("images") or "annotations" not in content:
        raise InputError(
            f"{path} is not COCO labels: expected an object with `images`, `annotations` and `categories`. "
            "Give the data set's annotation file, not a list of results."
        )
    return content


def _each(
    path: Path, content: dict[str, Any], section: str, add: Callable[[dict[str, Any]], None], expected: str
) -> None:
    entries = content.pop(section, None) or []
    if not isinstance(entries, list):
        raise InputError(f"{path}: `{section}` is not a list; expected one whose entries have {expected}.")
    for position, entry in enumerate(entries):
        try:
            add(entry)
        except (KeyError, ValueError, TypeError, AttributeError, OverflowError) as error:
            problem = f"{error} is missing" if isinstance(error, KeyError) else error
            raise InputError(f"{path}, {section}[{position}]: {problem}; expected {expected}.") from None


def _key(image_id: Any) -> str:
    """7, 7.0 and "7" are one image."""
    return str(image_id).removesuffix(".0")


def _class_id(value: Any) -> int:
    number = float(value)
    if not (number.is_integer() and 0 <= number < MAX_CLASS_ID):
        raise ValueError(f"the category id is {value}")
    return int(number)


def _flag(value: Any) -> bool:
    return bool(value) and str(value).strip().lower() not in ("0", "0.0", "false")
