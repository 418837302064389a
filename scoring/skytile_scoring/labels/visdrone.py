"""VisDrone labels: eight columns and a file for each image (DET), or ten and one for each sequence."""

from array import array
from collections.abc import Hashable
from itertools import islice
from pathlib import Path

import numpy as np

from skytile_edge.errors import InputError
from skytile_scoring.labels.labelset import EVERY_CLASS, LabelSet, checked, from_rows
from skytile_scoring.labels.textfiles import label_files, number_lines, sample_lines

_CLASSES = "pedestrian people bicycle car van truck tricycle awning-tricycle bus motor"
NAMES = dict(enumerate(_CLASSES.split(), start=1))
_IGNORED_REGION, _OTHERS = 0, 11
_DET_COLUMNS, _VID_COLUMNS = 8, 10
_FOLDERS = ("annotations", "labels")  # a YOLO copy beside them has lost the ignored regions
_COLUMNS = "left,top,width,height,score,category,truncation,occlusion"


def recognise(path: Path) -> bool:
    """Most of the first files that hold numbers have VisDrone's columns, in pixels."""
    root, files = label_files(path, _FOLDERS)
    lines = [lines[0] for lines in islice(sample_lines(root, files), 9)]
    # In a YOLO line, nothing after the class exceeds a keypoint's visibility of 2.
    votes = [len(line) in (_DET_COLUMNS, _VID_COLUMNS) and max(line[1:]) > 2 for line in lines]
    return 2 * sum(votes) > len(votes)


def read(path: Path) -> LabelSet:
    root, files = label_files(path, _FOLDERS)
    frames: dict[str, int] = {}
    rows, faults, tracks = array("d"), {}, list[Hashable]()
    for name in files:
        sequence = False
        try:
            lines = number_lines(root / name)
            sequence = bool(lines) and len(lines[0][1]) == _VID_COLUMNS
            boxes = [_box(values, sequence, root / name, number) for number, values in lines]
        except InputError as error:
            if sequence:
                raise  # no frame bears a sequence's name, so it would pass for a stray file
            faults[frames.setdefault(name, len(frames))] = str(error)
            continue
        if not sequence:
            frames.setdefault(name, len(frames))
        for (_, values), box in zip(lines, boxes, strict=True):
            frame = f"{name[:-4]}/{values[0]:07.0f}.jpg" if sequence else name
            rows.extend((frames.setdefault(frame, len(frames)), *box))
            tracks.append((name, values[1]) if sequence else None)
    return LabelSet(
        path,
        list(frames),
        *from_rows(np.array(rows), tracks),
        NAMES,
        str(root.absolute()),
        faults=faults,
        sequences=any(tracks),
    )


def _box(values: list[float], sequence: bool, file: Path, number: int) -> tuple[float, ...]:
    """`x, y, w, h, class_id, ignored`."""
    try:
        if len(values) != (_VID_COLUMNS if sequence else _DET_COLUMNS):
            raise ValueError(f"got {len(values)} numbers")
        x, y, w, h, score, category = values[-_DET_COLUMNS:-2]
        if category not in (_IGNORED_REGION, _OTHERS, *NAMES):
            raise ValueError(f"the category is {category:g}, and VisDrone's are 0 to 11")
        return *checked((x, y, w, h)), category if category in NAMES and score else EVERY_CLASS, 0
    except ValueError as error:
        expected = f"frame,target,{_COLUMNS}" if sequence else _COLUMNS
        raise InputError(f"{file}, line {number}: {error}; expected {expected}, in pixels.") from None
