"""DOTA labels: a text file for each frame, with four corners in pixels, a class and a `difficult` flag."""

import re
from array import array
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from skytile_edge.errors import InputError
from skytile_edge.formats.text import read_text
from skytile_scoring.labels.labelset import MAX_CLASS_ID, LabelSet, checked, from_rows, hull, in_turning_order
from skytile_scoring.labels.pairing import fold
from skytile_scoring.labels.textfiles import cells_of, label_files, number_of

_FOLDERS = ("labeltxt", "annfiles", "labels", "annotations")
_FEWEST_NUMBERS = 3  # a line with fewer is a header, such as `gsd:0.15`, or a title
_SAMPLED_FILES = 200
_NAME_AND_FLAG = re.compile(r"(\S+(?: [^\d\s]\S*)*)(?: ([012])(?:\.0*)?)?")


def recognise(path: Path) -> bool:
    """By the first lines that hold numbers. Only in DOTA's own folder may a class be a number too."""
    root, files = label_files(path, _FOLDERS)
    votes: list[bool] = []
    for name in files[:: max(1, len(files) // _SAMPLED_FILES)]:
        with suppress(InputError):
            is_own = (root / name).absolute().parent.name.lower() == _FOLDERS[0]
            firsts = [cells for _, cells in _lines(root / name)[:5]]
            votes += [_is_box(cells) and (is_own or number_of(cells[8]) is None) for cells in firsts]
        if len(votes) >= 20:
            break
    return 2 * sum(votes) >= len(votes) > 0


def read(path: Path) -> LabelSet:
    root, files = label_files(path, _FOLDERS)
    rows, corners, faults = array("d"), array("d"), {}
    classes: dict[str, tuple[int, str]] = {}
    for frame, name in enumerate(files):
        try:
            boxes = [_box(cells, root / name, number) for number, cells in _lines(root / name)]
        except InputError as error:
            faults[frame] = str(error)
            continue
        for points, label, is_difficult in boxes:
            class_id, _ = classes.setdefault(fold(label), (len(classes), label))
            rows.extend((frame, *hull(points[::2], points[1::2]), class_id, is_difficult))
            corners.extend(points)
    table, names = np.reshape(rows, (-1, 7)), dict(classes.values())
    if all(name.isdecimal() and int(name) < MAX_CLASS_ID for name in names.values()):  # they are bare ids
        table[:, 5], names = np.array(list(map(int, names.values())))[table[:, 5].astype(int)], {}
    upright, ignored = from_rows(table)
    oriented = replace(upright, corners=in_turning_order(np.reshape(corners, (-1, 8))))
    return LabelSet(path, files, oriented, ignored, names, str(root.absolute()), faults=faults)


def _lines(file: Path) -> list[tuple[int, list[str]]]:
    """Numbered, and without the headers and titles above the first box."""
    lines: list[tuple[int, list[str]]] = []
    for number, line in enumerate(read_text(file).split("\n"), start=1):
        cells = line.split()
        cells = cells if _is_box(cells) and not re.search(r'[,;|"#]', line) else cells_of(line, 9)
        if cells and (lines or sum(number_of(cell) is not None for cell in cells) >= _FEWEST_NUMBERS):
            lines.append((number, cells))
    return lines


def _is_box(cells: list[str]) -> bool:
    return len(cells) > 8 and all(number_of(cell) is not None for cell in cells[:8])


def _box(cells: list[str], file: Path, number: int) -> tuple[list[float], str, bool]:
    """A name may have spaces. The flag is 2 for an object that the splitting of an image has cut."""
    try:
        points = list(map(float, cells[:8])) if _is_box(cells) else [np.nan]
        if not (named := _NAME_AND_FLAG.fullmatch(" ".join(cells[8:]))) or not np.isfinite(points).all():
            raise ValueError(f"got {' '.join(cells)[:80]!r}")
        checked(hull(points[::2], points[1::2]))
    except ValueError as error:
        raise InputError(
            f"{file}, line {number}: {error}; expected DOTA's `x1 y1 x2 y2 x3 y3 x4 y4 class difficult`, "
            "with a last column of 0, 1 or 2. Correct or remove the line."
        ) from None
    return points, named[1], named[2] in ("1", "2")
