"""Reads a CSV flight log as it was published, or as a spreadsheet saved it again."""

import csv
import math
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from skytile_flightcards.document import as_name
from skytile_flightcards.errors import CardError

MAX_BYTES = 64 << 20  # a battery's worth of sticks is under 2 MB


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    text: Collection[str] = (),
    ends_lines: bool = False,
) -> list[dict[str, Any]]:
    """Rows of the named columns, as floats unless in `text`. A last row that a power cut tore is left out.

    `ends_lines` says that the writer ended every line, so one with no end is torn even if it reads well.
    """
    if path.stat().st_size > MAX_BYTES:
        raise CardError(f"{path} is over {MAX_BYTES >> 20} MB, the limit for a flight log.")
    try:
        content = path.read_text(encoding="utf-8-sig").rstrip("\0")
    except UnicodeDecodeError:
        raise CardError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None
    if ends_lines:
        content = content[: content.rfind("\n") + 1]
    if not content.strip():
        return []
    lines = content.split("\n")
    first, separator, header = _find_header(path, lines, required)
    columns = {name: header.index(name) for name in (*required, *optional) if name in header}
    rows = []
    reader = csv.reader(lines[first + 1 :], delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if not "".join(cells).strip() or [as_name(cell) for cell in cells] == header:
                continue
            number = first + 1 + reader.line_num
            try:
                if "".join(cells[len(header) :]).strip():
                    raise ValueError(
                        "it has more cells than the header; quote numbers that have a decimal comma"
                    )
                rows.append({name: _cell(cells, at, name, name in text) for name, at in columns.items()})
            except ValueError as problem:
                if number < len(lines):  # the last line lacks its newline only if it may be torn
                    raise CardError(f"{path}, line {number}: {problem}.") from None
    except csv.Error as error:
        raise CardError(f"{path}, line {first + 1 + reader.line_num}: {error}.") from None
    return rows


def _find_header(path: Path, lines: list[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:50]):
        for separator in ",;\t|":
            header = [as_name(cell.strip().strip('"')) for cell in line.split(separator)]
            if set(required) <= set(header):
                return number, separator, header
    raise CardError(f"{path} has no header with the columns {', '.join(required)}.")


def _cell(cells: list[str], at: int, name: str, is_text: bool) -> Any:
    if at >= len(cells):
        raise ValueError(f"it ends before the column {name}")
    value = cells[at].strip()
    if is_text:
        return value
    plain = value.replace("\N{MINUS SIGN}", "-").replace(",", ".")
    if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", plain) or not math.isfinite(float(plain)):
        raise ValueError(f"{name} is {value!r}, and should be a number")
    return float(plain)
