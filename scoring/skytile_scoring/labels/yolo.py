"""YOLO labels: a text file for each frame, with `class cx cy w h` or a polygon on each line.

Where every polygon has four points, they are oriented boxes.
"""

from array import array
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from skytile_edge.errors import InputError
from skytile_edge.polygons import upright_corners
from skytile_scoring.labels.labelset import MAX_CLASS_ID, LabelSet, from_rows, hull, in_turning_order
from skytile_scoring.labels.textfiles import label_files, number_lines, sample_lines
from skytile_scoring.labels.yolo_dataset import YAML_SUFFIXES, dataset_root, describe

# A box may hang over the frame's edge; pixels or percentages lie far beyond this.
_LOWEST, _HIGHEST = -0.5, 1.5


def recognise(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in (*YAML_SUFFIXES, ".txt")


def read(path: Path) -> LabelSet:
    root, files = label_files(dataset_root(path) if path.suffix.lower() in YAML_SUFFIXES else path)
    if not files:
        hint = next((f", such as {found}" for found in sorted(root.glob("**/[!.]*.json"))), "")
        raise InputError(
            f"{root} holds no label files (*.txt). Give a YOLO, VisDrone or VOC folder, or a COCO file{hint}."
        )
    dataset = describe(path, root, files)
    names = dataset["names"]
    has_tail = "kpt_shape" in dataset or _has_tail(root, files)
    rows, faults, polygons = array("d"), {}, dict[int, list[float]]()
    for frame, name in enumerate(files):
        file = f"{root}/{name}"
        try:
            for number, values in number_lines(file):
                try:
                    rows.extend((frame, *_box(values[:5] if has_tail else values, names), 0))
                    if not has_tail and len(values) > 6:
                        polygons[len(rows) // 7 - 1] = values[1:9] if len(values) in (9, 10) else []
                except ValueError as error:
                    raise InputError(f"{file}, line {number}: {error}") from None
        except InputError as error:
            faults[frame] = str(error)
    boxes, ignored = from_rows(np.array(rows))
    if polygons and all(polygons.values()):
        corners = upright_corners(boxes.xyxy)
        corners[list(polygons)] = in_turning_order(np.array(list(polygons.values())))
        boxes = replace(boxes, corners=corners)
    return LabelSet(path, files, boxes, ignored, names, str(root.absolute()), fractions=True, faults=faults)


def _has_tail(root: Path, files: list[str]) -> bool:
    """A box, and then a confidence and a track id, or keypoints. No polygon has whole numbers just there."""
    lines = [line for lines in islice(sample_lines(root, files), 20) for line in lines]
    longer = [line for line in lines if len(line) > 6]
    are_tracks = all(len(line) == 7 and line[6].is_integer() for line in longer)
    are_poses = all(
        len(line) == len(longer[0]) and len(line) % 3 == 2 and set(line[7::3]) <= {0, 1, 2} for line in longer
    )
    return bool(longer) and (are_tracks or are_poses)


def _box(values: list[float], names: dict[int, str]) -> tuple[float, float, float, float, float]:
    """`x, y, w, h, class_id`. A line with an even number of columns ends in a confidence."""
    if len(values) < 5:
        raise ValueError(f"got {len(values)} numbers; expected `class cx cy w h`, or a class and a polygon.")
    class_id, points = values[0], values[1 : len(values) - 1 + len(values) % 2]
    if not (class_id.is_integer() and 0 <= class_id < MAX_CLASS_ID):
        raise ValueError(f"the class is {class_id:g}; expected a whole number from 0, in the first column.")
    if names and class_id not in names:
        raise ValueError(
            f"class {class_id:g} has no name; the data set names ids {min(names)} to {max(names)}. "
            "Correct the line or the list of classes."
        )
    for value in points:
        if not _LOWEST <= value <= _HIGHEST:
            raise ValueError(
                f"got {value:g}; expected fractions of the frame, from 0 to 1. "
                "Divide pixels by the frame's width and height."
            )
    if len(points) > 4:
        return *hull(points[::2], points[1::2]), class_id
    cx, cy, w, h = points
    if w < 0 or h < 0:
        raise ValueError(f"the box is {w:g} by {h:g}; expected a positive width and height.")
    return cx - w / 2, cy - h / 2, w, h, class_id
