"""Finding the text files of a label folder, and reading their lines of numbers."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from skytile_edge.errors import InputError
from skytile_edge.formats.text import read_text

MAX_FILES = 5_000_000
# ImageSets holds VOC's lists of frames.
_NEVER_LABELS = re.compile(
    r"imagesets/|(^|/)(classes|readme[^/]*|licen[cs]e|train|val|valid|trainval|test)\.txt$"
)
_FEWEST_COLUMNS = 5
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A).*")  # a spreadsheet's #DIV/0! is no comment


def read_list(path: Path) -> list[str]:
    """A name on each line."""
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def files_under(root: Path) -> list[str]:
    """The visible files in all of its visible folders, by names such as `val/a.txt`."""
    names: list[str] = []
    for folder, folders, files in os.walk(root, followlinks=True):
        here, real = Path(folder), Path(folder).resolve()
        folders[:] = sorted(
            name
            for name in folders
            # A link to a parent would never end.
            if not name.startswith((".", "__MACOSX")) and not real.is_relative_to((here / name).resolve())
        )
        prefix = "" if here == root else f"{here.relative_to(root).as_posix()}/"
        names += [prefix + name for name in sorted(files) if not name.startswith(".")]
        if len(names) > MAX_FILES:
            raise InputError(f"{root} holds over {MAX_FILES:,} files. Give the labels' own folder.")
    return names


def label_files(
    path: Path, folders: Sequence[str] = ("labels", "annotations"), suffixes: Sequence[str] = (".txt",)
) -> tuple[Path, list[str]]:
    """A folder, and the names under it of the text files that may be labels. `path` may be one file.

    Where some lie in one of `folders`, only those in the first such are given.
    """
    if path.is_file():
        return path.parent, [path.name] if path.suffix.lower() in suffixes else []
    texts = (name for name in files_under(path) if name.lower().endswith(".txt"))
    names = [name for name in texts if not _NEVER_LABELS.search(name.lower())]
    # Ultralytics' converter keeps DOTA's own files beside the YOLO ones, as labels/val_original.
    prefixes = {name.rpartition("/")[0] for name in names}
    copies = tuple(f"{prefix}_original/" for prefix in prefixes if f"{prefix}_original" in prefixes)
    names = [name for name in names if not name.startswith(copies)] if copies else names
    # A data set's root may hold other text beside its labels, such as another format's copy of them.
    for wanted in folders:
        if inside := [name for name in names if f"/{wanted}/" in f"/{name.lower()}"]:
            return path, inside
    return path, names


def number_lines(path: Path | str) -> list[tuple[int, list[float]]]:
    """The numbered lines of numbers in a file, without blank lines, comments, and titles above the first."""
    rows: list[tuple[int, list[float]]] = []
    title = None
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        try:
            values = list(map(float, line.split(",") if "," in line else line.split()))
        except ValueError:
            cells = [number_of(cell) for cell in cells_of(line)]
            values = [cell for cell in cells if cell is not None]
            if len(values) < len(cells):
                fault = InputError(
                    f"{path}, line {number}: got {line.strip()[:60]!r}; expected only numbers, "
                    "one box a line. Correct or remove the line."
                )
                if rows or cells[0] is not None or len(values) >= _FEWEST_COLUMNS - 1:
                    raise fault from None
                title = title or fault
                continue
        if values:
            rows.append((number, values))
    if title and not rows:
        raise title  # prose must not pass for a frame with nothing in it
    return rows


def sample_lines(root: Path, files: Iterable[str]) -> Iterator[list[list[float]]]:
    """The lines of each file that holds boxes, for telling formats apart."""
    for name in files:
        with suppress(InputError):
            if lines := [values for _, values in number_lines(root / name) if len(values) >= _FEWEST_COLUMNS]:
                yield lines


def cells_of(line: str, fewest: int = _FEWEST_COLUMNS) -> list[str]:
    """An empty cell between two others stays, since dropping it would shift the columns."""
    line = " ".join(_COMMENT.sub("", line).replace('"', "").split()).strip(",;| ")
    cells = re.split(r" ?[;|] ?| ?, | ", line)
    if len(cells) >= fewest:  # the columns are apart already, so a comma is a decimal mark
        return [cell.replace(",", ".") for cell in cells]
    return re.split(r" ?[,;|] ?| ", line) if line else []


def number_of(cell: str) -> float | None:
    try:
        return float(cell)
    except ValueError:
        return None
