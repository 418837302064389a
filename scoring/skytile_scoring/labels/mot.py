"""MOTChallenge tracks: a file for each sequence, with a line for each box. Frames count from 1."""

import re
from array import array
from collections.abc import Hashable
from pathlib import Path

import numpy as np

from skytile_edge.errors import InputError
from skytile_scoring.labels.labelset import EVERY_CLASS, LabelSet, checked, from_rows
from skytile_scoring.labels.textfiles import MAX_FILES, label_files, number_lines, read_list, sample_lines

_COLUMNS = "frame,id,left,top,width,height"
_CLASS_NAMES = "labels.txt"  # CVAT writes it beside the tracks
_FOLDERS = ("gt",)  # det/ beside it holds a detector's boxes


def recognise(path: Path) -> bool:
    """VisDrone's files have 8 or 10 columns too. Theirs never end in -1, nor are called gt."""
    root, files = _files(path)
    for name in files[:9]:
        for line, *_ in sample_lines(root, [name]):
            if not (6 <= len(line) <= 10 and line[0].is_integer() and line[1].is_integer()):
                return False
            is_named = bool(re.search(r"(^|[/_])gt(_whole)?\.\w+$", name.lower()))
            return max(line[4:6]) > 2 and (is_named or len(line) not in (8, 10) or line[-1] < 0)
    return False


def read(path: Path) -> LabelSet:
    root, files = _files(path)
    frames: list[str] = []
    names: dict[str, int] = {}
    rows, tracks = array("d"), list[Hashable]()
    for name in files:
        file, first = root / name, len(frames)
        seen: set[tuple[float, float]] = set()
        listed = file.with_name(_CLASS_NAMES)
        ids = [names.setdefault(each, len(names)) for each in read_list(listed)] if listed.is_file() else []
        for number, values in number_lines(file):
            try:
                rows.extend((first + values[0] - 1, *_box(values, ids)))
                if values[1] >= 0 and (values[0], values[1]) in seen:
                    raise ValueError(f"id {values[1]:g} comes twice in frame {values[0]:g}")
            except ValueError as error:
                raise InputError(f"{file}, line {number}: {error}; expected {_COLUMNS}, in pixels.") from None
            seen.add((values[0], values[1]))
            tracks.append((name, values[1]) if values[1] >= 0 else None)
        sequence = re.sub(r"(?i)([/_]?\bgt|_gt)+(_whole)?$", "", name.rpartition(".")[0])
        last = int(max(seen, default=(0,))[0])
        frames += (f"{sequence}/{frame:06d}.jpg".lstrip("/") for frame in range(1, last + 1))
    return LabelSet(
        path,
        frames,
        *from_rows(np.array(rows), tracks),
        dict(enumerate(names or ["object"])),
        str(root.absolute()),
        sequences=True,
        has_classes=bool(names),
    )


def _files(path: Path) -> tuple[Path, list[str]]:
    root, files = label_files(path, _FOLDERS, (".txt", ".csv"))
    return root, [name for name in files if Path(name).name.lower() != _CLASS_NAMES]


def _box(values: list[float], class_ids: list[int]) -> tuple[float, ...]:
    """`x, y, w, h, class_id, ignored`. A seventh column of 0 marks a box that is not to be scored."""
    if len(values) < 6:
        raise ValueError(f"got {len(values)} numbers")
    frame, _, x, y, w, h, is_scored, category = [*values, *(1, 1)[len(values) - 6 :]][:8]
    if not (1 <= frame <= MAX_FILES and float(frame).is_integer()):
        raise ValueError(f"the frame is {frame:g}, and MOTChallenge counts from 1 to at most {MAX_FILES:,}")
    if class_ids and category not in range(1, len(class_ids) + 1):
        raise ValueError(f"the class is {category:g}, and {_CLASS_NAMES} lists {len(class_ids)}")
    class_id = class_ids[int(category) - 1] if class_ids else 0
    return *checked((x, y, w, h)), class_id if is_scored else EVERY_CLASS, 0
