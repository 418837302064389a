"""The SOCC-Bench ledger: a CSV with a row for each tag and slice."""

import csv
import io
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from skytile_edge.declaration import StrPath
from skytile_edge.errors import InputError
from skytile_edge.formats.files import write_atomic
from skytile_edge.formats.output import Output
from skytile_edge.formats.spreadsheets import BLANKS, Row, Sheet, read_lines, to_cell
from skytile_edge.formats.text import read_encoded
from skytile_scoring.boxes.cost import Cost
from skytile_scoring.boxes.result import Score

COLUMNS = ("tag", "slice", "n", "found", "recall", "recall_any_class")
COST_COLUMNS = ("device", "joules_per_frame", "latency_ms")
"""A study's ledger has these too."""
MAX_LEDGER_BYTES = 64 << 20
MAX_TAG_LENGTH = 200


@dataclass(frozen=True)
class LedgerRow:
    tag: str
    slice: str
    n: int
    found: int
    recall: float | None
    recall_any_class: float | None
    """On `pred_budget`, `n` is frames, `found` is boxes, `recall` their ratio, and this the confidence."""
    cost: Cost | None = None


@dataclass
class SavedLedger:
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


def read_ledger(path: StrPath) -> list[LedgerRow]:
    if not Path(path).is_file():
        raise InputError(f"{path} is not a file. Give a ledger, as `skytile score --ledger` writes.")
    return [row for _, row in _read(Path(path)).pieces if row]


def ledger_with_costs(rows: Iterable[LedgerRow]) -> bytes:
    saved = SavedLedger(columns=(*COLUMNS, *COST_COLUMNS))
    return (",".join(saved.columns) + saved.newline + _lines(rows, saved)).encode()


def append_score(
    path: StrPath, score: Score, tag: str, force: bool = False, cost: Cost | None = None
) -> None:
    """Add a score's rows, with the cost if there are columns for it. `force` replaces the tag's rows."""
    file = Path(path).resolve()  # replacing a link would leave the real ledger behind
    tag = tag.strip()
    # Seeds are scored side by side, and each would write back the ledger without the others' rows.
    with Output(file.parent, "ledger", waits=True):
        saved = ledger_for(file, tag, force)
        kept = "".join(text for text, row in saved.pieces if not row or row.tag != tag) or ",".join(COLUMNS)
        added = _lines((replace(row, cost=cost) for row in ledger_rows(score, tag)), saved)
        text = kept + ("" if kept.endswith(("\n", "\r")) else saved.newline) + added
        try:
            write_atomic(file, text.encode(saved.encoding))
        except UnicodeEncodeError as error:
            raise InputError(
                f"{file} is saved in {saved.encoding}, which has no {text[error.start]!r}. "
                "Save it from the spreadsheet as CSV UTF-8."
            ) from None


def ledger_for(path: Path, tag: str, force: bool) -> SavedLedger:
    """The ledger as it is. Raises unless the tag may be added to it."""
    saved = _read(path)
    if not tag.strip() or not tag.isprintable() or len(tag) > MAX_TAG_LENGTH:
        raise InputError(
            f"--tag is {tag[:60]!r}; expected one line of up to {MAX_TAG_LENGTH} characters, such as v8n_s42."
        )
    if not force and any(row and row.tag == tag.strip() for _, row in saved.pieces):
        raise InputError(
            f"{path} already has the tag {tag}. Choose another, or add --force to replace its rows."
        )
    return saved


def _lines(rows: Iterable[LedgerRow], saved: SavedLedger) -> str:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=saved.delimiter, lineterminator=saved.newline)
    writer.writerows(_cells(row, saved) for row in rows)
    return text.getvalue()


def _cells(row: LedgerRow, saved: SavedLedger) -> list[str]:
    def rate(value: float | None, form: str = ".4f") -> str:
        return "" if value is None else format(value, form).replace(".", saved.decimal)

    is_threshold = row.slice in ("pred_budget", "halluc_fullyocc")
    last = rate(row.recall_any_class, "g" if is_threshold else ".4f")
    figures = to_cell(row.tag), row.slice, str(row.n), str(row.found), rate(row.recall), last
    cells = dict(zip(COLUMNS, figures, strict=True))
    if cost := row.cost:
        costs = to_cell(cost.device), rate(cost.joules_per_frame), rate(cost.latency_ms, ".2f")
        cells.update(zip(COST_COLUMNS, costs, strict=True))
    return [cells.get(column, "") for column in saved.columns]


def _read(path: Path) -> SavedLedger:
    lines = read_lines(path, MAX_LEDGER_BYTES) if path.exists() else []
    if not any(line.strip() for line in lines):
        return SavedLedger()
    sheet = Sheet(path, lines, "a ledger", COLUMNS[:5])
    header = lines[sheet.header_line - 1]
    saved = SavedLedger([("".join(lines[: sheet.header_line]), None)], sheet.columns, sheet.delimiter)
    saved.pieces += [(text, _ledger_row(row) if row else None) for text, row in sheet.records()]
    saved.decimal = sheet.decimal_mark("recall") or ("," if sheet.delimiter == ";" else ".")
    saved.newline = header[len(header.rstrip("\r\n")) :] or "\n"
    text = read_encoded(path, MAX_LEDGER_BYTES)
    saved.encoding = "utf-8-sig" if text.bom and text.encoding == "utf_8" else text.encoding
    return saved


def _ledger_row(row: Row) -> LedgerRow:
    if not row["slice"]:
        raise row.fault("slice is empty")
    counts = _count(row, "n"), _count(row, "found")
    rates = _rate(row, "recall"), _rate(row, "recall_any_class")
    return LedgerRow(row["tag"], row["slice"], *counts, *rates, _cost(row))


def _cost(row: Row) -> Cost | None:
    if (latency_ms := row.number("latency_ms")) is not None and latency_ms < 0:
        raise row.fault(f"latency_ms is {row['latency_ms'][:40]!r}; expected a time from 0 up")
    return None if latency_ms is None else Cost(row["device"], latency_ms, _rate(row, "joules_per_frame"))


def _count(row: Row, column: str) -> int:
    if (count := row.number(column, is_whole=True)) is None or count < 0:
        raise row.fault(f"{column} is {row[column][:40]!r}; expected a whole number")
    return int(count)


def _rate(row: Row, column: str) -> float | None:
    """Rates are never grouped, so a comma is a decimal mark."""
    if (cell := row[column]).lower() in BLANKS:
        return None
    try:
        value = float(cell.removesuffix("%").replace(",", "."))
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise row.fault(f"{column} is {cell[:40]!r}; expected a number such as 0.6719")
    return round(value / 100, 12) if cell.endswith("%") else value
