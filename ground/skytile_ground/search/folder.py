"""A search's folder, and its manifest: the options that it keeps, its cards and its runs."""

import json
import secrets
from collections.abc import Sequence
from datetime import datetime
from os.path import isfile
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, TypeAdapter

from skytile_edge.builtin import NAMES
from skytile_edge.declaration import StrPath
from skytile_edge.formats.files import read_manifest
from skytile_edge.formats.runlog import PREDICTIONS, RunLog
from skytile_edge.phrases import some
from skytile_edge.sources.identity import is_same_source
from skytile_ground.joined.joined import Joined
from skytile_ground.joined.numbers import numbered
from skytile_ground.joined.part import Part
from skytile_ground.review.reviewer import Reviewer
from skytile_ground.saved.folder import CountFolder
from skytile_ground.search.cameras import Camera
from skytile_ground.search.media import Kind

MANIFEST, FORMAT, RUNS, FILES = "search.json", 1, "runs", "files.json"
_UNNUMBERED = 10_000_000


class Detector(BaseModel):
    model: str
    """A built-in's name, or an absolute path."""
    key: str
    """It differs for any two that may find other things."""
    colour: str | None = None

    @property
    def is_built_in(self) -> bool:
        return self.model in NAMES

    @property
    def name(self) -> str:
        return self.model if self.is_built_in else Path(self.model).name


class SearchRun(BaseModel):
    """One detector on one camera's flight. Its folder lists its files."""

    number: int
    name: str
    title: str
    kind: Kind
    camera: Camera
    detector: Detector
    card: str
    file: str = ""
    """A video's or a mosaic's name below the card."""
    pictures: str
    """A digest of its files'."""
    began: datetime | None = None
    flight_log: str | None = None
    has_subtitles: bool = False
    is_done: bool = False
    pose: dict[str, Any] | None = None
    """The search's pose options, when it was counted."""
    warnings: list[str] = []
    """Those that no log holds."""

    def source_on(self, card: StrPath, log: RunLog) -> Path | None:
        """Its pictures, if this card has them."""
        source = Path(card, self.file)
        return source if source.exists() and is_same_source(log, source) else None


class SearchCard(BaseModel):
    listing: str
    """The table of its files, below the search's folder."""
    digest: str
    warnings: list[str] = []


class SearchInfo(BaseModel):
    """The content of `search.json`."""

    format: int = FORMAT
    id: str = Field(default_factory=lambda: secrets.token_hex(4))
    models: list[str] = []
    colour: str | None = None
    pose: dict[str, Any] = {}
    """The pose options of every run's count."""
    area: str | None = None
    """As WKT."""
    cards: list[SearchCard] = []
    runs: list[SearchRun] = []

    def to_bytes(self) -> bytes:
        return json.dumps(self.model_dump(), indent=2, default=datetime.isoformat).encode() + b"\n"


def is_search(path: StrPath) -> bool:
    return isfile(Path(path) / MANIFEST)  # noqa: PTH113 - Path raises on a long name


class SearchFolder:
    def __init__(self, path: Path) -> None:
        """It is empty if there is no search there yet."""
        self.path = path
        self.info = read_manifest(path / MANIFEST, SearchInfo, FORMAT) if is_search(path) else SearchInfo()

    def folder_of(self, run: SearchRun) -> Path:
        return self.path / RUNS / Path(run.name).name

    def log_of(self, run: SearchRun) -> RunLog | None:
        """None until it has a frame."""
        lines = self.folder_of(run) / PREDICTIONS
        if not lines.is_file():
            return None
        with lines.open("rb") as file:
            return RunLog(lines) if file.readline().endswith(b"\n") else None

    def files_of(self, run: SearchRun) -> dict[str, str]:
        """Their digests, by their names below the card."""
        return TypeAdapter(dict[str, str]).validate_python(
            json.loads((self.folder_of(run) / FILES).read_bytes())
        )

    def part(self, run: SearchRun, log: RunLog, reviewer: Reviewer) -> Part:
        found_by, is_built_in = f"{run.camera}, {run.detector.name}", run.detector.is_built_in
        return Part(log, reviewer, run.title, run.camera, found_by, run.pictures, run.began, is_built_in)

    def saved(self) -> Joined:
        """Of the runs that have been counted."""
        logs = ((run, log) for run in self.info.runs if (log := self.log_of(run)))
        counts = ((run, log, count) for run, log in logs if (count := CountFolder(log).saved()))
        return self.joined([self.part(run, log, Reviewer(log.folder, count)) for run, log, count in counts])

    def joined(self, counted: Sequence[Part], going: Sequence[Part] = ()) -> Joined:
        """The finds of runs that are still `going` get ids below 0, which do not last."""
        numbers = numbered(counted, self.path)
        for at, part in enumerate(going, start=1):
            numbers.append({each.id: -at * _UNNUMBERED - each.id for each in part.reviewer.reviewed.objects})
        parts = [*counted, *going]
        return Joined(
            parts, numbers, self.info.area, self._warnings({part.log.folder.name for part in parts})
        )

    def _warnings(self, shown: set[str]) -> list[str]:
        warnings = [text for card in self.info.cards for text in card.warnings]
        warnings += [f"{run.title}: {text}" for run in self.info.runs for text in run.warnings]
        if unread := [
            run.title for run in self.info.runs if run.is_done and not run.warnings and run.name not in shown
        ]:
            warnings.insert(
                0,
                f"Not counted, and left out: {some(unread)}. Give `skytile objects` this search.",
            )
        if waiting := dict.fromkeys(run.title for run in self.info.runs if not run.is_done):
            again = "Unless the search is still going, give `skytile search` that card again"
            warnings.insert(0, f"Not yet searched to the end: {some(waiting)}. {again}.")
        return list(dict.fromkeys(warnings))
