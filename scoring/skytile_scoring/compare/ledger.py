"""The SOCC-Bench ledger: a CSV with a row for each tag and slice."""

import csv
import io
import math
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from skytile_edge.errors import InputError
from skytile_edge.formats.files import write_atomic
from skytile_scoring.boxes.result import Score
from skytile_scoring.sheets import BLANKS, column_name, find_header, from_cell, read_lines, to_cell

COLUMNS = ("tag", "slice", "n", "found", "recall", "recall_any_class")
MAX_LEDGER_BYTES = 64 << 20
MAX_TAG_LENGTH = 200
_GROUPED_COUNT = re.compile(r"[1-9]\d{0,2}([.,'’\s]\d{3})+")  # noqa: RUF001


@dataclass(frozen=True)
class LedgerRow:
    tag: str
    slice: str
    n: int
    found: int
    recall: float | None
    recall_any_class: float | None
    """On `pred_budget`, `n` is frames, `found` is boxes, `recall` their ratio, and this the confidence."""


@dataclass
class _Sheet:
    """A ledger as it was saved, so that new rows follow its ways and old ones stay untouched."""

    pieces: list[tuple[str, LedgerRow | None]] = field(default_factory=list)
    columns: Sequence[str] = COLUMNS
    delimiter: str = ","
    decimal: str = "."
    newline: str = "\n"
    encoding: str = "utf-8"


def ledger_rows(score: Score, tag: str) -> list[LedgerRow]:
    """The published slices of a score: size bands, occlusion, classes, the box budget and hidden frames."""
    rows = [
        LedgerRow(tag, name, s.n, s.found, s.recall, s.recall_any_class if name.startswith("size:") else None)
        for name, s in score.slices.items()
        if name != "all" and not name.startswith("height:")
    ]
    frames = score.coverage.frames_scored
    rows.append(LedgerRow(tag, "pred_budget", frames, score.boxes, score.boxes_per_image, score.conf))
    if hidden := score.ungrounded:
        rows.append(
            LedgerRow(tag, "halluc_fullyocc", hidden.frames, hidden.boxes, hidden.per_frame, score.conf)
        )
    return rows


def read_ledger(path: str | os.PathLike[str]) -> list[LedgerRow]:
    if not Path(path).is_file():
        raise InputError(f"{path} is not a file. Give a ledger, as `skytile score --ledger` writes.")
    return [row for _, row in _read(Path(path)).pieces if row]


def check_tag(path: Path, tag: str, force: bool = False) -> None:
    """Raise what `append_score` would, before the work of scoring."""
    _refuse(_read(path), path, tag, force)


def append_score(path: str | os.PathLike[str], score: Score, tag: str, force: bool = False) -> None:
    """Add a score's rows. With `force`, they replace those that the tag already has."""
    file = Path(path).resolve()  # replacing a link would leave the real ledger behind
    tag = tag.strip()
    file.parent.mkdir(parents=True, exist_ok=True)
    with locked(file.parent):
        sheet = _read(file)
        _refuse(sheet, file, tag, force)
        kept = "".join(text for text, row in sheet.pieces if not row or row.tag != tag) or ",".join(COLUMNS)
        added = io.StringIO()
        writer = csv.writer(added, delimiter=sheet.delimiter, lineterminator=sheet.newline)
        writer.writerows(_cells(row, sheet) for row in ledger_rows(score, tag))
        text = kept + ("" if kept.endswith(("\n", "\r")) else sheet.newline) + added.getvalue()
        write_atomic(file, text.encode(sheet.encoding))


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Seeds are scored side by side, and each would write back the ledger without the others' rows."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    handle = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)


def _refuse(sheet: _Sheet, path: Path, tag: str, force: bool) -> None:
    if not tag.strip() or not tag.isprintable() or len(tag) > MAX_TAG_LENGTH:
        raise InputError(
            f"--tag is {tag[:60]!r}; expected one line of up to {MAX_TAG_LENGTH} characters, such as v8n_s42."
        )
    if not force and any(row and row.tag == tag.strip() for _, row in sheet.pieces):
        raise InputError(
            f"{path} already has the tag {tag}. Choose another, or add --force to replace its rows."
        )


def _cells(row: LedgerRow, sheet: _Sheet) -> list[str]:
    def rate(value: float | None, form: str = ".4f") -> str:
        return "" if value is None else format(value, form).replace(".", sheet.decimal)

    tag = to_cell(row.tag)
    last = rate(row.recall_any_class, "g" if row.slice in ("pred_budget", "halluc_fullyocc") else ".4f")
    cells = dict(
        zip(COLUMNS, (tag, row.slice, str(row.n), str(row.found), rate(row.recall), last), strict=True)
    )
    return [cells.get(column, "") for column in sheet.columns]


def _read(path: Path) -> _Sheet:
    if not path.exists():
        return _Sheet()
    lines = read_lines(path, MAX_LEDGER_BYTES)
    if not any(line.strip() for line in lines):
        return _Sheet()
    start, delimiter, columns = find_header(path, lines, "a ledger", COLUMNS[:5])
    newline = lines[start - 1][len(lines[start - 1].rstrip("\r\n")) :] or "\n"
    encoding = "utf-8-sig" if path.read_bytes().startswith(b"\xef\xbb\xbf") else "utf-8"
    sheet = _Sheet([], columns, delimiter, "," if delimiter == ";" else ".", newline, encoding)
    sheet.pieces.append(("".join(lines[:start]), None))
    reader = csv.reader(lines[start:], delimiter=sheet.delimiter, skipinitialspace=True, strict=True)
    done = start
    try:
        for cells in reader:
            text = "".join(lines[done : start + reader.line_num])
            sheet.pieces.append((text, _row(cells, sheet)))
            done = start + reader.line_num
    except (ValueError, csv.Error) as error:
        raise InputError(f"{path}, line {done + 1}: {error}. Correct or remove the row.") from None
    return sheet


def _row(cells: list[str], sheet: _Sheet) -> LedgerRow | None:
    """None for a row that holds no result: an empty one, a note, a total, or a repeated header."""
    named = dict.fromkeys(COLUMNS, "") | {
        c: cell.strip() for c, cell in zip(sheet.columns, cells, strict=False)
    }
    if not any(named[column] for column in COLUMNS[1:]) or column_name(named["slice"]) == "slice":
        return None
    if not named["slice"] and named["tag"].lower() in ("", "total", "sum"):
        return None
    if any(cell.strip() for cell in cells[len(sheet.columns) :]):
        raise ValueError(f"got {len(cells)} cells under {len(sheet.columns)} columns")
    if not named["tag"] or not named["slice"]:
        raise ValueError("the tag or the slice is empty; expected both on every row")
    if mark := re.search("[.,]", named["recall"]):
        sheet.decimal = mark[0]
    return LedgerRow(
        from_cell(named["tag"]),
        named["slice"],
        _count(named["n"], "n"),
        _count(named["found"], "found"),
        _rate(named["recall"], "recall"),
        _rate(named["recall_any_class"], "recall_any_class"),
    )


def _count(cell: str, column: str) -> int:
    # A count has no fraction, so 1.149 and 1,149 can only be grouped thousands.
    digits = re.sub(r"[.,]0{1,2}$", "", cell)
    digits = re.sub(r"\D", "", digits) if _GROUPED_COUNT.fullmatch(digits) else digits
    if not digits.isdecimal():
        raise ValueError(f"{column} is {cell[:40]!r}; expected a whole number")
    return int(digits)


def _rate(cell: str, column: str) -> float | None:
    if cell.lower() in BLANKS:
        return None
    try:
        value = float(cell.removesuffix("%").replace(",", "."))
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise ValueError(f"{column} is {cell[:40]!r}; expected a number such as 0.6719")
    return round(value / 100, 12) if cell.endswith("%") else value
