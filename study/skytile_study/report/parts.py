"""What a page is made of. The template escapes all text, and pictures are data, so none of it can run."""

from base64 import b64encode
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import jinja2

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


@dataclass(frozen=True)
class FindPage:
    title: str
    pictures: list[Picture]
    facts: dict[str, str]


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
    lead: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    sketch: Picture | None = None
    """These three come before all else."""
    for_a_paper: Callable[[], Chart] | None = None
    """The sketch as a figure. It is slow to draw."""
    finds: list[FindPage] = field(default_factory=list)


def render(title: str, shown: Sequence[Section]) -> bytes:
    page = Path(__file__).with_name("page.html").read_text("utf-8")
    template = jinja2.Environment(autoescape=True, trim_blocks=True).from_string(page)
    return template.render(title=title, sections=shown, version=version("skytile")).encode(errors="replace")


def embedded(content: bytes, kind: str, caption: str) -> Picture:
    return Picture(f"data:image/{kind};base64,{b64encode(content).decode()}", caption)
