"""What a page is made of. The template escapes all text, and pictures are data, so none of it can run."""

from base64 import b64encode
from dataclasses import dataclass, field
from functools import cached_property

from skytile_scoring.tables import Table
from skytile_study.report.figures import Plot, to_bytes


@dataclass(frozen=True)
class Picture:
    source: str
    caption: str


@dataclass(frozen=True)
class Chart:
    name: str
    """Its files are named after this."""
    plot: Plot
    caption: str

    @cached_property
    def svg(self) -> bytes:
        return to_bytes(self.plot.figure, "svg")

    @property
    def source(self) -> str:
        return embedded(self.svg, "svg+xml", self.caption).source


@dataclass
class Section:
    title: str
    figures: list[Chart] = field(default_factory=list)
    tables: dict[str, Table] = field(default_factory=dict)
    """By the name that their files get."""
    crops: list[Picture] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    listing: str = ""
    is_warning: bool = False


def embedded(content: bytes, kind: str, caption: str) -> Picture:
    return Picture(f"data:image/{kind};base64,{b64encode(content).decode()}", caption)
