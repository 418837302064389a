"""A report's parts as files for a paper: each table three ways, and each plot with its numbers."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count

from skytile_edge.formats.spreadsheets import to_cell
from skytile_scoring.tables import Table
from skytile_study.report.figures import to_bytes
from skytile_study.report.parts import Section

_LONGEST_STEM = 80
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[*"}  # at a row's start, `\\` would take them as its own
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}"}
)


def paper_files(sections: Iterable[Section]) -> Iterator[tuple[str, bytes]]:
    taken: set[str] = set()

    def stem_of(folder: str, name: str) -> str:
        plain = f"{folder}/{'-'.join(re.findall('[a-z0-9]+', name.lower()))[:_LONGEST_STEM]}"
        numbered = (f"{plain}-{number}" for number in count(2))
        stem = next(each for each in chain([plain], numbered) if each not in taken)
        taken.add(stem)
        return stem

    for section in sections:
        for name, table in section.tables.items():
            stem = stem_of("tables", name)
            forms = {"csv": as_csv(table), "md": as_markdown(table), "tex": as_latex(table)}
            yield from ((f"{stem}.{kind}", text.encode(errors="replace")) for kind, text in forms.items())
        for chart in [*section.figures, *([section.for_a_paper()] if section.for_a_paper else [])]:
            stem = stem_of("plots", chart.name)
            yield f"{stem}.svg", chart.svg
            yield f"{stem}.pdf", to_bytes(chart.plot.figure, "pdf")
            yield f"{stem}.csv", as_csv([chart.plot.columns, *chart.plot.rows]).encode(errors="replace")


def as_csv(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_for_a_spreadsheet, row) for row in rows)
    return text.getvalue()


def as_markdown(table: Table) -> str:
    header, *rows = ([re.sub(r"[\\`*_\[\]<>|&$~]", r"\\\g<0>", _one_line(c)) for c in row] for row in table)
    rule = [":--", *["--:"] * (len(header) - 1)]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))


def as_latex(table: Table) -> str:
    """A `tabular` that needs no package."""
    header, *rows = (" & ".join(map(_for_latex, row)) + r" \\" for row in table)
    lines = rf"\begin{{tabular}}{{l{'r' * (len(table[0]) - 1)}}}", r"\hline", header, r"\hline", *rows
    return "\n".join([*lines, r"\hline", r"\end{tabular}", ""])


def _for_a_spreadsheet(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.10g}"
    return "" if cell == "-" else re.sub(r"^'\+(?=[\d.]+$)", "", to_cell(cell))


def _for_latex(cell: str) -> str:
    return re.sub(r"(?<!\S)-(?=\d)", "$-$", _one_line(cell).translate(_LATEX))


def _one_line(cell: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in cell)
