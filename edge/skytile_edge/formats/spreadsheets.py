"""CSV tables as skytile or SOCC-Bench wrote them, or as a spreadsheet saved them again."""

import csv
import io
import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skytile_edge.errors import InputError
from skytile_edge.formats.files import write_atomic
from skytile_edge.formats.text import read_encoded

MAX_SHEET_BYTES = 256 << 20
MAX_LOG_BYTES = 64 << 20  # a battery's worth of sticks is under 2 MB
BLANKS = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none")
_DELIMITERS = ",;\t|"
# A spreadsheet runs a cell that starts so, unless an apostrophe leads.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NEGATIVE = re.compile(r"-\d+([.,]\d+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,'’\s])\d{3}(\1\d{3})*(?!\1)([.,]\d+)?")  # noqa: RUF001
_FRACTION = re.compile(r"[-+]?\d*([.,])\d+")
_IMAGE_NAME = re.compile(r".+\.[A-Za-z]{3,4}|[^\s\d]\S*\d\S*")


@dataclass(frozen=True, slots=True)
class Row:
    sheet: "Sheet"
    line: int
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        """Empty for a column that the table lacks."""
        return self.cells.get(column, "")

    def number(self, column: str, is_whole: bool = False) -> float | None:
        """None for a blank. A whole number has no fraction, so its 1.149 and 1,149 can only be thousands."""
        text = self[column].replace("\N{MINUS SIGN}", "-")
        if text.lower() in BLANKS:
            return None
        if grouped := _GROUPED.fullmatch(text):
            may_be_fraction = grouped[1] in ".," and not (grouped[2] or grouped[3] or is_whole)
            if not may_be_fraction or self._decimal_mark(column) != grouped[1]:
                text = text.replace(grouped[1], "")
        try:
            value = float(text.replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value) or (is_whole and not value.is_integer()):
            expected = "a whole number" if is_whole else "a number"
            raise self.fault(f"{column} is {self[column][:40]!r}; expected {expected}")
        return value

    def flag(self, column: str) -> bool:
        words = {"true": True, "yes": True, "false": False, "no": False}
        return words[self[column].lower()] if self[column].lower() in words else bool(self.number(column))

    def fault(self, problem: str) -> InputError:
        return InputError(f"{self.sheet.path}, line {self.line}: {problem}. Correct or remove the row.")

    def _decimal_mark(self, column: str) -> str:
        text = self[column]
        if mark := self.sheet.decimal_mark(column):
            return mark
        if "." in text and self.sheet.delimiter != ";":
            return "."
        whole, fraction = re.sub("[.,]", "", text), text.replace(",", ".")
        raise self.fault(
            f"{column} is {text!r}, which may mean {whole} or {fraction}; write {whole} or {fraction}0"
        )


class Sheet:
    """The lines of a table, and its header: the first line that has all the columns of one of `headers`."""

    def __init__(self, path: Path, lines: list[str], what: str, *headers: Sequence[str]) -> None:
        self.path, self.lines = path, lines
        self.header_line, self.delimiter, self.columns, self.required = self._find_header(what, headers)
        self._decimal_marks: dict[str, str | None] = {}

    def records(self) -> Iterator[tuple[str, Row | None]]:
        """The text of each record under the header, and its row: None for one that holds no data."""
        done = self.header_line
        for line, cells in self._cells():
            row = Row(self, line, dict(zip(self.columns, map(from_cell, cells), strict=False)))
            is_remark = self._is_remark(row, cells)
            if not is_remark and "".join(cells[len(self.columns) :]).strip():
                raise row.fault(f"got {len(cells)} cells under {len(self.columns)} columns")
            if not is_remark and not row[self.required[0]]:
                raise row.fault(f"{self.required[0]} is empty")
            yield "".join(self.lines[done:line]), None if is_remark else row
            done = line

    def decimal_mark(self, column: str) -> str | None:
        """By the first number that leaves no doubt, in this column or else in any."""
        if column not in self._decimal_marks:
            at = self.columns.index(column)
            marks = (
                fraction[1]
                for part in (slice(at, at + 1), slice(None))
                for _, cells in self._cells()
                for cell in map(str.strip, cells[part])
                if (fraction := _FRACTION.fullmatch(cell)) and not _GROUPED.fullmatch(cell)
            )
            self._decimal_marks[column] = next(marks, None)
        return self._decimal_marks[column]

    def _cells(self) -> Iterator[tuple[int, list[str]]]:
        done, body = self.header_line, self.lines[self.header_line :]
        reader = csv.reader(body, delimiter=self.delimiter, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                yield (done := self.header_line + reader.line_num), cells
        except csv.Error as error:
            raise InputError(f"{self.path}, line {done + 1}: {error}. Correct or remove the row.") from None

    def _is_remark(self, row: Row, cells: list[str]) -> bool:
        """An empty row, a note in one cell, a total, or the header again."""
        filled = [cell.strip().lower() for cell in cells if cell.strip()]
        if len(filled) < 2:
            return not _IMAGE_NAME.fullmatch(row["image"])
        key, second = row[self.required[0]], row[self.required[:2][-1]]
        if filled[0] in ("total", "sum"):  # a tag may be called so, and then its slice has a name
            return second.lower() in ("total", "sum") or not second[:1].isalpha()
        if not key and not second:  # a sum with no name
            return not any(cell[0].isalpha() for cell in filled)
        return column_name(key) == self.required[0] and column_name(second) in self.required

    def _find_header(
        self, what: str, headers: Sequence[Sequence[str]]
    ) -> tuple[int, str, list[str], Sequence[str]]:
        for number, line in enumerate(self.lines[:100], start=1):
            for delimiter in _DELIMITERS:
                columns = [column_name(cell) for cell in line.split(delimiter)]
                for header in headers:
                    if set(header) <= set(columns):
                        return number, delimiter, columns, header
        raise InputError(
            f"{self.path} is not {what}: it starts {''.join(self.lines[:1]).strip()[:60]!r}, and has no "
            f"header with {' or '.join(','.join(header) for header in headers)}. "
            "Restore the header, or name another file."
        )


def read_sheet(path: Path, what: str, *headers: Sequence[str]) -> list[Row]:
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}. Give {what}.")
    return [row for _, row in Sheet(path, read_lines(path, MAX_SHEET_BYTES), what, *headers).records() if row]


def read_flight_log(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    text: Collection[str] = (),
    ends_lines: bool = False,
) -> list[dict[str, Any]]:
    """Rows of the named columns, as floats unless in `text`. A last row that a power cut tore is left out.

    `ends_lines` says that the writer ended every line, so one with no end is torn even if it reads well.
    """
    lines = read_lines(path, MAX_LOG_BYTES)
    unended = lines.pop().rstrip("\0") if lines and not lines[-1].endswith(("\n", "\r")) else ""
    if unended and not ends_lines:
        lines.append(unended)
    if not any(line.strip() for line in lines):
        return []
    sheet = Sheet(path, lines, "a flight log", required)
    names = [name for name in (*required, *optional) if name in sheet.columns]
    rows, done = [], sheet.header_line
    try:
        for record, row in sheet.records():
            if row:
                rows.append({name: _logged(row, name, name in text) for name in names})
            done += len(io.StringIO(record, newline="").readlines())
    except InputError:
        if done < len(lines) - 1 or lines[-1] is not unended:
            raise
    return rows


def _logged(row: Row, column: str, is_text: bool) -> str | float:
    if column not in row.cells:
        raise row.fault(f"it ends before the column {column}")
    if (value := row[column] if is_text else row.number(column)) is None:
        raise row.fault(f"{column} is {row[column]!r}; expected a number")
    return value


def write_sheet(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    write_atomic(path, to_csv(columns, rows))


def to_csv(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(to_cell, columns))
    writer.writerows([to_cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue().encode(errors="replace")  # a file's name may not be Unicode


def read_lines(path: Path, max_bytes: int) -> list[str]:
    """With their own endings."""
    return io.StringIO(str(read_encoded(path, max_bytes)), newline="").readlines()


def column_name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().strip('"').strip().lower())


def to_cell(value: object) -> str:
    if not isinstance(value, str):
        return "" if value is None else str(int(value) if isinstance(value, bool) else value)
    return f"'{value}" if _FORMULA.match(value) and not _NEGATIVE.fullmatch(value) else value


def from_cell(cell: str) -> str:
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
