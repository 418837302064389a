"""CSV tables as SOCC-Bench published them, or as a spreadsheet saved them again."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from skytile_edge.errors import InputError
from skytile_edge.formats.files import write_atomic

MAX_SHEET_BYTES = 256 << 20
BLANKS = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none")
_DELIMITERS = ",;\t|"
# A spreadsheet runs a cell that starts so, unless an apostrophe leads.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NEGATIVE = re.compile(r"-\d+([.,]\d+)?")


@dataclass(frozen=True, slots=True)
class Row:
    path: Path
    line: int
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        """Empty for a column that the table lacks."""
        return self.cells.get(column, "")

    def number(self, column: str) -> float | None:
        text = self[column]
        if text.lower() in BLANKS:
            return None
        try:
            value = float(text.replace("\N{MINUS SIGN}", "-").replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.fault(f"{column} is {text[:40]!r}; expected a number")
        return value

    def flag(self, column: str) -> bool:
        words = {"true": True, "yes": True, "false": False, "no": False}
        return words[self[column].lower()] if self[column].lower() in words else bool(self.number(column))

    def fault(self, problem: str) -> InputError:
        return InputError(f"{self.path}, line {self.line}: {problem}. Correct or remove the row.")


def read_sheet(path: Path, what: str, *headers: Sequence[str]) -> list[Row]:
    """The rows under the first line that has all the columns of one of `headers`.

    Notes (a row with one cell), totals and repeated headers are passed over.
    """
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give {what}.")
    lines = read_lines(path, MAX_SHEET_BYTES)
    start, delimiter, columns = find_header(path, lines, what, *headers)
    needed = next(header for header in headers if set(header) <= set(columns))
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    rows = []
    try:
        for cells in reader:
            row = Row(path, start + reader.line_num, dict(zip(columns, map(from_cell, cells), strict=False)))
            filled = [cell.strip().lower() for cell in cells if cell.strip()]
            if len(filled) < 2 or filled[0] in ("total", "sum") or column_name(row[needed[0]]) == needed[0]:
                continue
            if "".join(cells[len(columns) :]).strip():
                raise row.fault(f"got {len(cells)} cells under {len(columns)} columns")
            if not row[needed[0]]:
                raise row.fault(f"{needed[0]} is empty")
            rows.append(row)
    except csv.Error as error:
        raise InputError(f"{path}, line {start + reader.line_num}: {error}. Correct the row.") from None
    return rows


def write_sheet(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(to_cell, columns))
    writer.writerows([to_cell(row.get(column)) for column in columns] for row in rows)
    write_atomic(path, text.getvalue().encode())


def read_lines(path: Path, max_bytes: int) -> list[str]:
    """With their own endings."""
    if path.stat().st_size > max_bytes:
        raise InputError(f"{path} is over {max_bytes >> 20} MiB, the most that is read. Split it.")
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            return list(file)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it from the spreadsheet as CSV UTF-8.") from None


def find_header(
    path: Path, lines: list[str], what: str, *headers: Sequence[str]
) -> tuple[int, str, list[str]]:
    """The number of lines up to and including the header, its separator, and its columns."""
    for number, line in enumerate(lines[:100], start=1):
        for delimiter in _DELIMITERS:
            columns = [column_name(cell) for cell in line.split(delimiter)]
            if any(set(header) <= set(columns) for header in headers):
                return number, delimiter, columns
    raise InputError(
        f"{path} is not {what}: it starts {''.join(lines[:1]).strip()[:60]!r}, and has no header with "
        f"{' or '.join(','.join(header) for header in headers)}. Restore the header, or name another file."
    )


def column_name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().strip('"').strip().lower())


def to_cell(value: object) -> str:
    if not isinstance(value, str):
        return "" if value is None else str(int(value) if isinstance(value, bool) else value)
    return f"'{value}" if _FORMULA.match(value) and not _NEGATIVE.fullmatch(value) else value


def from_cell(cell: str) -> str:
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
