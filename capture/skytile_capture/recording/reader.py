"""Opens a recording: one of ours, whole or cut short, or SOCC-Bench's published logs."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

from pydantic import BaseModel, ConfigDict

from skytile_capture.recording.writer import FORMAT, HEADERS, JOURNAL, MANIFEST, VIDEO, part
from skytile_capture.tello.state import HeightFilter
from skytile_edge.errors import InputError
from skytile_edge.formats.files import read_manifest
from skytile_edge.formats.spreadsheets import read_flight_log
from skytile_flightcards.errors import CardError

Row = dict[str, Any]

_TABLE_FILE = re.compile(rf"(.+?)\.({'|'.join(HEADERS)})(\.[^.]+)?\.csv", re.IGNORECASE)
_NOT_IN_EVERY_LOG = ("pitch_deg", "roll_deg")


class RecordingInfo(BaseModel):
    """The content of `<name>.json`."""

    model_config = ConfigDict(extra="allow")

    format: int = FORMAT
    card: dict[str, Any] = {}
    aircraft: dict[str, Any] = {}
    versions: dict[str, str] = {}
    started_utc: str = ""
    fps: float = 30.0
    """The frames that the camera makes in a second of the recording's clock."""


@dataclass(frozen=True)
class IndexEntry:
    index: int
    t: float
    offset: int
    length: int
    damage: str

    @classmethod
    def of(cls, row: Row) -> "IndexEntry":
        return cls(
            int(row["frame_idx"]), float(row["t_rel"]), int(row["offset"]), int(row["bytes"]), row["damage"]
        )

    def read(self, video: BinaryIO) -> bytes:
        video.seek(self.offset)
        return video.read(self.length)


class Recording:
    """Give any of its files, their common stem, or a folder that holds just this one.

    Each table is a list of rows by column name, and is empty where its file is missing.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        stem = find_recording(Path(path))
        if stem is None:
            raise InputError(
                f"{path} is not a recording: there is no .telemetry.csv or like file of that name."
            )
        self.stem, self.name = stem, stem.name
        manifest = part(stem, MANIFEST)
        self.info = read_manifest(manifest, RecordingInfo, FORMAT) if manifest.exists() else RecordingInfo()

    @cached_property
    def telemetry(self) -> list[Row]:
        """The published columns, and `fused_height_cm`."""
        height = HeightFilter()
        return [add_fused_height(row, height) for row in self._table("telemetry")]

    @cached_property
    def frames(self) -> list[Row]:
        return self._table("frames")

    @cached_property
    def events(self) -> list[Row]:
        """In order of time. One that a restarted recorder missed is written after the landing."""
        return sorted(self._table("events"), key=lambda row: row["t_rel"])

    @cached_property
    def replay(self) -> list[Row]:
        return self._table("replay")

    @cached_property
    def journal(self) -> list[Row]:
        """Raw state packets, commands, replies, steps and the ending, each with its `kind` and `t`."""
        return read_journal(part(self.stem, JOURNAL))

    @cached_property
    def index(self) -> list[IndexEntry]:
        """The frames whose bytes are all there."""
        video = part(self.stem, VIDEO)
        size = video.stat().st_size if video.exists() else 0
        entries = map(IndexEntry.of, self._table("index"))
        return [entry for entry in entries if 0 <= entry.offset < entry.offset + entry.length <= size]

    @property
    def cut_frames(self) -> int:
        """How many the index lists beyond the end of the video."""
        return sum(row["bytes"] > 0 for row in self._table("index")) - len(self.index)

    def frame_name(self, index: int) -> str:
        return f"{self.name}_f{index:06d}.jpg"

    def frame_bytes(self) -> Iterator[tuple[IndexEntry, bytes]]:
        if self.index:
            with part(self.stem, VIDEO).open("rb") as video:
                for entry in self.index:
                    yield entry, entry.read(video)

    def _table(self, table: str) -> list[Row]:
        path = _tables(self.stem.parent).get(self.name, {}).get(table)
        required = [name for name in HEADERS[table].split(",") if name not in _NOT_IN_EVERY_LOG]
        is_ours = part(self.stem, JOURNAL).exists()
        return read_flight_log(path, required, _NOT_IN_EVERY_LOG, ("note", "damage"), is_ours) if path else []


def find_recording(path: Path) -> Path | None:
    """The stem of the recording that `path` names, if it names one."""
    if os.path.isdir(path):  # noqa: PTH112 - Path raises on a name that is too long to be a file's
        names = sorted(_tables(path))
        if len(names) > 1:
            raise InputError(f"{path} holds {len(names)} recordings. Name one, such as {path / names[-1]}.")
        return path / names[0] if names else None
    if not os.path.isdir(path.parent):  # noqa: PTH112
        return None
    table = _TABLE_FILE.fullmatch(path.name)
    name = table[1] if table else re.sub(rf"\.({VIDEO}|{JOURNAL}|{MANIFEST})$", "", path.name)
    return path.parent / name if name in _tables(path.parent) else None


def recording_of(source: str | Path) -> Path | None:
    """The stem of the recording that a source names."""
    path = Path(source)
    stem = find_recording(path)
    if stem is None or part(stem, "index.csv").exists():
        return stem
    # Logs may lie beside a folder's images, or beside a video that another recorder made.
    return None if path.is_dir() or path.suffix == ".h264" else stem


def recordings_in(folder: Path) -> list[Path]:
    return [folder / name for name in sorted(_tables(folder))]


def add_fused_height(row: Row, height: HeightFilter) -> Row:
    row["fused_height_cm"] = round(height.add(row["t_rel"], row["tof_cm"], row["baro_rel_cm"]), 1)
    return row


def read_journal(path: Path) -> list[Row]:
    if not path.exists():
        return []
    entries = []
    for line in path.read_bytes().splitlines():
        with suppress(ValueError):  # torn by a power cut
            entries.append(json.loads(line))
    return entries


@contextmanager
def as_input_error() -> Iterator[None]:
    """`flightcards` imports no other stage, so its error is not yet one of skytile's."""
    try:
        yield
    except CardError as error:
        raise InputError(str(error)) from None


def _tables(folder: Path) -> dict[str, dict[str, Path]]:
    """By recording and table. `x.replay.csv` is taken before an excerpt such as `x.replay.head.csv`."""
    found: dict[str, dict[str, Path]] = {}
    for path in sorted(folder.glob("*.[cC][sS][vV]"), key=lambda path: (len(path.name), path.name)):
        if not path.name.startswith(".") and (match := _TABLE_FILE.fullmatch(path.name)):
            found.setdefault(match[1], {}).setdefault(match[2].lower(), path)
    return found
