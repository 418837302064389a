"""What a page is made of. The template escapes all text, and pictures are data, so none of it can run."""

import warnings
from base64 import b64encode
from dataclasses import dataclass, field

from skytile_scoring.tables import Table
from skytile_study.report.plots import Figure, to_bytes


@dataclass(frozen=True)
class Picture:
    source: str
    caption: str


@dataclass
class Section:
    title: str
    figures: list[Picture] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    crops: list[Picture] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def embedded(content: bytes, kind: str, caption: str) -> Picture:
    return Picture(f"data:image/{kind};base64,{b64encode(content).decode()}", caption)


def drawn(figure: Figure, caption: str) -> Picture:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the table beside it has the name in the browser's fonts
        return embedded(to_bytes(figure, "svg"), "svg+xml", caption)
