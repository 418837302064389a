"""What every plot is made with. Each comes with its numbers, so that a reader can draw it again."""

import io
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

from skytile_edge.libraries import library

Figure = Any
GREY = "#9aa0a6"
_LONGEST_NAME = 48
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
# Fixed ids make the same plot the same bytes, and journals refuse Type 3 fonts.
_SAVING = {"svg.hashsalt": "skytile", "pdf.fonttype": 42}


class Plot(NamedTuple):
    figure: Figure
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]


def new_figure(x: str, y: str, height: float = 3.2) -> tuple[Figure, Any]:
    figure, (axes,) = new_panels([""], x, y, height)
    return figure, axes


def new_panels(titles: Sequence[str], x: str, y: str, height: float, across: int = 1) -> tuple[Figure, Any]:
    """Small multiples that share their axes. `height` is that of one row."""
    across = min(across, len(titles))
    down = -(-len(titles) // across)
    figure = library("matplotlib.figure").Figure(figsize=(7, height * down), layout="constrained")
    panels: list[Any] = []
    for index, title in enumerate(titles):
        first = panels[0] if panels else None
        axes = figure.add_subplot(down, across, index + 1, axisbelow=True, sharex=first, sharey=first)
        axes.set_xlabel(x if index + across >= len(titles) else "")
        axes.set_ylabel(y if index % across == 0 else "")
        axes.set_title(as_label(title), fontsize=9)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.tick_params(labelsize=8)
        panels.append(axes)
    return figure, panels


def with_legend(figure: Figure, columns: int = 3) -> Figure:
    """A name that several panels have is listed once."""
    marks = {
        label: mark
        for axes in figure.axes
        for mark, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(marks.values(), marks, loc="outside upper center", ncols=columns, frameon=False, fontsize=8)
    return figure


def as_label(name: str) -> str:
    """matplotlib reads `$` as mathematics, and leaves a name that starts with `_` out of a legend."""
    name = name if len(name) <= _LONGEST_NAME else "…" + name[1 - _LONGEST_NAME :]
    return (f" {name}" if name.startswith("_") else name).replace("$", r"\$")


def to_bytes(figure: Figure, kind: str) -> bytes:
    file = io.BytesIO()
    with warnings.catch_warnings(), library("matplotlib").rc_context(_SAVING):
        warnings.filterwarnings("ignore", "Glyph")  # the table beside it has the name in the browser's fonts
        figure.savefig(file, format=kind, dpi=130, metadata=_UNDATED.get(kind))
    figure.set_layout_engine("none")  # it is slow, and the next format takes the same layout
    return file.getvalue()
