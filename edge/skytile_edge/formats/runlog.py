"""The run log: `run.json`, and `predictions.jsonl` with one line for every frame."""

import io
import json
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from datetime import datetime, timezone
from itertools import chain, repeat
from pathlib import Path, PurePosixPath
from typing import Any, Literal, NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from skytile_edge.boxes import Floats
from skytile_edge.errors import LOG, InputError, SkytileError
from skytile_edge.formats.files import read_manifest
from skytile_edge.formats.frame_record import FrameRecord
from skytile_edge.formats.output import Output
from skytile_edge.options import USUAL_CONF, ModelOptions
from skytile_edge.sizes import USUAL_OVERLAP

FORMAT = 1
EMPTY = "holds no frame, so its flight was not searched."
MANIFEST = "run.json"
PREDICTIONS = "predictions.jsonl"
MASKS, CHECKPOINT = "masks", ".checkpoint.npz"
SYNC_EVERY_S = 1.0
Topic = Literal["source", "model", "pose", "output", "ending", "log", "run"]
"""What a warning is about. `run` is for one of an earlier release, which did not say."""
Affine = tuple[float, float, float, float, float, float]
"""The first two rows of its matrix."""
_WARNING = threading.Lock()


class Caveat(NamedTuple):
    """A warning, on its way from the part that raised it, through the log, to every result."""

    topic: Topic
    text: str


class RunSettings(BaseModel):
    """What the detector really ran with."""

    model_config = ConfigDict(extra="allow")

    conf: float = USUAL_CONF
    tiles: str = "1x1"
    overlap: float = USUAL_OVERLAP
    merge: str = ModelOptions.merge
    classes: list[str] | None = None
    """The classes that the run was limited to."""
    backend: str = ""
    precision: str = ""
    variant: str = ""
    screened: bool = False
    zoom: bool = False
    track: bool = False
    """Each box has an id, and its track's class so far. One under `conf` continues a track."""
    sweep: bool = False
    track_asked: bool = True
    """False where the ids are only there for another option's sake. They do not make photos a video."""
    batch: int = 1
    stretch: tuple[float, float] | None = None
    """The range that 16-bit frames were held to, if one was given."""
    pose: dict[str, Any] = {}
    """The pose options that were given. Each line's pose has them applied."""

    @property
    def carries(self) -> bool:
        """Its log has boxes that were not seen in their own frame."""
        return self.sweep or getattr(self, "deadline_ms", None) is not None


class SweepReport(BaseModel):
    """How well a sweep kept its promise. A share is None where no ground could be followed out of view."""

    looked_twice: float | None
    """Of the ground that was in view for a second."""
    unseen: float | None
    """Of all that was in view."""
    longest_wait_s: float
    blind_s: float
    """For this long the camera's motion was unknown, and the whole frame was due twice a second."""


class MosaicFile(BaseModel):
    name: str
    size: tuple[int, int]
    to_grid: Affine


class MosaicGrid(BaseModel):
    """The pixels that a mosaic was searched in. They are its own, unless it was resampled."""

    crs: str
    """As WKT."""
    to_crs: Affine
    size: tuple[int, int]
    px_m: float
    own_px_m: float
    """The ground under one of its files' pixels."""
    files: list[MosaicFile]


def matrix_of(affine: Sequence[float]) -> Floats:
    return np.array([affine[:3], affine[3:6], (0, 0, 1)], float)


class RunInfo(BaseModel):
    """The content of `run.json`."""

    model_config = ConfigDict(extra="allow")

    format: int = FORMAT
    version: str = ""
    bundle_hash: str = ""
    task: str = "detect"
    classes: list[str]
    """Indexed by class id. A model that came without names has "0", "1", and so on."""
    source: str = ""
    source_path: str | None = None
    """Where the source is a file or a folder: its absolute path."""
    source_kind: str | None = None
    """`stills`, `video` (a file or a recording), `live` or `arrays`. An earlier release did not say."""
    mosaic: MosaicGrid | None = None
    """Where the frames are the chips of one."""
    settings: RunSettings = RunSettings()
    device: dict[str, Any] = {}
    started_utc: str = Field(default_factory=lambda: datetime.now(timezone.utc).isoformat(timespec="seconds"))
    boot_id: str | None = None
    """Tells runs apart on a board whose clock restarts at every boot."""
    recorded: dict[str, Any] | None = None
    """With `--record`: the `frames` kept, those `skipped`, why it `stopped`, and what they are `in`."""
    sweep: SweepReport | None = None
    sinks: list[dict[str, Any]] = []
    """Each sink's `name` and `policy`, the `frames` that it took, and those that were `dropped` for it."""
    warnings: list[str] = []
    warning_topics: list[str] = []
    """One for each of `warnings`."""
    ended: str | None = None
    """Why the run stopped: "complete", "stopped" or an error's text. None after a kill or a power cut."""

    def warn(self, topic: Topic, *texts: str) -> None:
        """The one way into the log, from any thread. Each text is kept, and told to the user, once."""
        with _WARNING:
            for text in texts:
                if text not in self.warnings:
                    self.warnings.append(text)
                    self.warning_topics.append(topic)
                    LOG.warning(text)

    @property
    def caveats(self) -> list[Caveat]:
        topics = chain(self.warning_topics, repeat("run"))
        return [Caveat(cast(Topic, topic), text) for text, topic in zip(self.warnings, topics, strict=False)]

    @property
    def source_now(self) -> str:
        """Where to find the frames again, from any folder. A recording's path is its files' stem."""
        path = self.source_path
        is_there = path and (os.path.exists(path) or os.path.exists(f"{path}.index.csv"))  # noqa: PTH110
        return path if path and is_there else self.source


class RunWriter(AbstractContextManager["RunWriter"]):
    """Writes each line as it is made, and syncs every second: on board, a failure is a power cut."""

    def __init__(self, output: Output, info: RunInfo, kept_bytes: int | None = None) -> None:
        """A run that is resumed goes on after `kept_bytes` of its log."""
        self.folder, self.info, self._output = output.folder, info, output
        path = output.begin(PREDICTIONS) if kept_bytes is not None else None
        self._write_manifest()
        self._file = (path or output.begin(PREDICTIONS)).open("ab" if path else "wb", buffering=0)
        self._later = path.open("rb") if path else None
        """The earlier run's lines after that, for as long as this one comes to the same."""
        if self._later:
            self._later.seek(kept_bytes or 0)
        self._closing = threading.Event()
        self._sync_error: OSError | None = None
        self._syncer = threading.Thread(target=self._sync_until_closed, name="log-sync", daemon=True)
        self._syncer.start()

    def has(self, line: bytes) -> bool:
        """Whether the earlier run wrote this next, but for its times. If not, the rest of that run goes."""
        if not self._later:
            return False
        at = self._later.tell()
        if (earlier := self._later.readline()).endswith(b"\n") and _untimed(earlier) == _untimed(line):
            return True
        self._file.truncate(at)
        self._later.close()
        self._later = None
        return False

    def write_checkpoint(self, content: bytes) -> None:
        """It must not outlast the lines that it follows."""
        os.fsync(self._file.fileno())
        self._output.append(CHECKPOINT, content)

    def write(self, line: bytes) -> None:
        """After a failure, the next line begins where this one should have."""
        start, failure, self._sync_error = self._file.seek(0, os.SEEK_END), self._sync_error, None
        try:
            if failure:
                raise failure
            while line:
                line = line[self._file.write(line) :]
        except OSError as error:
            with suppress(OSError):
                self._file.truncate(self._file.seek(start))
            raise OSError(error.errno, error.strerror, str(self.folder / PREDICTIONS)) from error

    def write_mask(self, record: FrameRecord, soft: NDArray[np.float16] | None) -> str:
        """Before the line that names it. Returns that name."""
        assert record.mask is not None
        stem = PurePosixPath(MASKS, record.frame).with_suffix("")
        # The later names are for a.jpg beside a.png.
        names = f"{stem}.png", f"{MASKS}/{record.frame}.png", f"{stem}~{record.index}.png"
        name = self._output.first_free(names)
        self._output.append(name, cv2.imencode(".png", record.mask)[1].tobytes())
        if soft is not None:
            content = io.BytesIO()
            np.save(content, soft)
            self._output.append(f"{name.removesuffix('.png')}.npy", content.getvalue())
        return name

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._closing.set()
        self._syncer.join()
        if self._later and error is None and self.info.ended == "complete":
            self.has(b"")
        for file in filter(None, (self._file, self._later)):
            file.close()
        if isinstance(error, GeneratorExit | KeyboardInterrupt):
            self.info.ended = "stopped"
        elif error is not None:
            is_told = isinstance(error, SkytileError | OSError)
            self.info.ended = str(error) if is_told and str(error) else repr(error)
        self.info.ended = self.info.ended or "complete"
        try:
            if self._sync_error:
                raise self._sync_error
            self._write_manifest()
            self._output.seal([PREDICTIONS])
        except OSError:
            if error is None:  # otherwise the first failure is the one to report
                raise

    def _write_manifest(self) -> None:
        self._output.append(MANIFEST, json.dumps(self.info.model_dump(), indent=2).encode() + b"\n")

    def _sync_until_closed(self) -> None:
        closing = False
        while not closing:
            closing = self._closing.wait(SYNC_EVERY_S)
            try:
                os.fsync(self._file.fileno())
            except OSError as error:
                self._sync_error = error


def _untimed(line: bytes) -> dict[str, Any] | None:
    with suppress(ValueError, AttributeError):
        keys = json.loads(line)
        timed = "ms", "readings", "age_ms", *(["t"] if "signature" in keys else [])
        return {key: value for key, value in keys.items() if key not in timed}
    return None


def numbered_runs(folder: Path) -> list[Path]:
    """Those that `--numbered` or `--each-flight` wrote there."""
    with suppress(OSError):
        if not (folder / MANIFEST).exists():
            files = folder.glob("[0-9][0-9][0-9][0-9]/*")
            return sorted({each.parent for each in files if each.name in (MANIFEST, PREDICTIONS)})
    return []


class RunLog:
    """A run log on disk. Iterating streams its frames, so a log of any length opens in constant memory."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        path = Path(folder)
        self.folder = path.parent if path.name in (MANIFEST, PREDICTIONS) else path
        if not (self.folder / MANIFEST).is_file():
            hint = f"one of its runs, such as {runs[-1]}" if (runs := numbered_runs(path)) else None
            raise InputError(
                f"{path} is not a run log: it has no {MANIFEST}. Give {hint or 'the --out folder of a run'}."
            )
        self.info = read_manifest(self.folder / MANIFEST, RunInfo, FORMAT)
        self.damaged_lines: list[int] = []
        """The lines that the last iteration passed over, such as one torn by a power cut."""

    def __iter__(self) -> Iterator[FrameRecord]:
        return (record for _, record in self.numbered())

    @property
    def is_empty(self) -> bool:
        return next(iter(self), None) is None

    def numbered(self) -> Iterator[tuple[int, FrameRecord]]:
        """Each frame with its line, from 0."""
        self.damaged_lines, class_names = [], tuple(self.info.classes)
        if not (self.folder / PREDICTIONS).exists():
            return
        with (self.folder / PREDICTIONS).open("rb") as file:
            for number, line in enumerate(file, start=1):
                if not line.strip():
                    continue
                try:
                    record = FrameRecord.from_line(line, class_names)
                except (ValueError, KeyError, TypeError):
                    self.damaged_lines.append(number)
                else:
                    yield number - 1, record
