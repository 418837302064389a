"""The run log: `run.json`, and `predictions.jsonl` with one line for every frame."""

import io
import json
import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path, PurePosixPath
from types import TracebackType
from typing import Any, Literal, get_args

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from skytile_edge.boxes import Floats
from skytile_edge.errors import InputError
from skytile_edge.formats.files import read_manifest, write_atomic

FORMAT = 1
MANIFEST = "run.json"
PREDICTIONS = "predictions.jsonl"
MASKS = "masks"
SYNC_EVERY_S = 1.0

Status = Literal["ok", "dropped", "unreadable"]
_STATUSES = frozenset(get_args(Status))


class RunSettings(BaseModel):
    """What the detector really ran with."""

    model_config = ConfigDict(extra="allow")

    conf: float = 0.25
    tiles: str = "1x1"
    overlap: float = 0.15
    merge: str = "seam"
    classes: list[str] | None = None
    """The classes that the run was limited to."""
    backend: str = ""
    precision: str = ""
    variant: str = ""
    screened: bool = False
    batch: int = 1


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
    settings: RunSettings = RunSettings()
    device: dict[str, Any] = {}
    started_utc: str = Field(default_factory=lambda: datetime.now(timezone.utc).isoformat(timespec="seconds"))
    boot_id: str | None = None
    """Tells runs apart on a board whose clock restarts at every boot."""
    recorded: dict[str, Any] | None = None
    """With `--record`: the `frames` kept, those `skipped`, and why it `stopped` early."""
    ended: str | None = None
    """Why the run stopped: "complete", "stopped" or an error's text. None after a kill or a power cut."""


@dataclass(slots=True, eq=False)
class FrameRecord:
    """One line of `predictions.jsonl`."""

    index: int
    frame: str
    t: float
    status: Status = "ok"
    size: tuple[int, int] | None = None
    """Width and height; None where the frame could not be read."""
    boxes: Floats = field(default_factory=lambda: np.empty((0, 6)))
    ms: dict[str, float] = field(default_factory=dict)
    extra: dict[str, Any] = field(default_factory=dict)
    """The line's other keys, such as `saturated` and `error`."""
    mask: NDArray[np.uint8] | None = None
    """A segmenter's, while the frame is in hand. In a log, `extra["mask"]` names its file."""

    def to_line(self) -> bytes:
        boxes = [
            [round(x1, 2), round(y1, 2), round(x2, 2), round(y2, 2), round(score, 5), int(class_id)]
            for x1, y1, x2, y2, score, class_id in self.boxes.tolist()
        ]
        line = {
            "index": self.index,
            "frame": self.frame,
            "t": round(self.t, 4),
            "status": self.status,
            "size": self.size,
            "boxes": boxes,
            "ms": {stage: round(ms, 2) for stage, ms in self.ms.items()},
        }
        return json.dumps(line | self.extra).encode() + b"\n"

    @classmethod
    def from_line(cls, line: bytes) -> "FrameRecord":
        """Raises ValueError, KeyError or TypeError on anything but a whole, well-formed line."""
        keys = dict(json.loads(line))
        status, size, boxes = keys.pop("status"), keys.pop("size", None), keys.pop("boxes", [])
        rows = np.array(boxes, dtype=np.float64).reshape(len(boxes), 6)
        if status not in _STATUSES or not np.isfinite(rows).all():
            raise ValueError("not a frame's line")
        width, height = size or (0, 0)
        return cls(
            index=int(keys.pop("index")),
            frame=str(keys.pop("frame")),
            t=float(keys.pop("t", 0.0)),
            status=status,
            size=(int(width), int(height)) if size else None,
            boxes=rows,
            ms=keys.pop("ms", {}),
            extra=keys,
        )


class RunWriter:
    """Writes each line as it is made, and syncs every second: on board, a failure is a power cut."""

    def __init__(self, folder: Path, info: RunInfo) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.info = folder, info
        self._write_manifest()
        self._file = (folder / PREDICTIONS).open("wb", buffering=0)
        self._closing = threading.Event()
        self._sync_error: OSError | None = None
        self._syncer = threading.Thread(target=self._sync_until_closed, name="log-sync", daemon=True)
        self._syncer.start()

    def write(self, line: bytes) -> None:
        try:
            if self._sync_error:
                raise self._sync_error
            while line:
                line = line[self._file.write(line) :]
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.folder / PREDICTIONS)) from error

    def write_mask(self, frame: str, mask: NDArray[np.uint8], soft: NDArray[np.float16] | None) -> str:
        """Before the line that names it. Returns that name."""
        name = PurePosixPath(MASKS, frame).with_suffix(".png")
        if (self.folder / name).exists():  # a.jpg beside a.png
            name = PurePosixPath(MASKS, f"{frame}.png")
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomic(path, cv2.imencode(".png", mask)[1].tobytes())
        if soft is not None:
            content = io.BytesIO()
            np.save(content, soft)
            write_atomic(path.with_suffix(".npy"), content.getvalue())
        return str(name)

    def __enter__(self) -> "RunWriter":
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._closing.set()
        self._syncer.join()
        self._file.close()
        if error is not None:
            self.info.ended = str(error) or type(error).__name__
        self.info.ended = self.info.ended or "complete"
        try:
            if self._sync_error:
                raise self._sync_error
            self._write_manifest()
        except OSError:
            if error is None:  # otherwise the first failure is the one to report
                raise

    def _write_manifest(self) -> None:
        write_atomic(self.folder / MANIFEST, json.dumps(self.info.model_dump(), indent=2).encode() + b"\n")

    def _sync_until_closed(self) -> None:
        closing = False
        while not closing:
            closing = self._closing.wait(SYNC_EVERY_S)
            try:
                os.fsync(self._file.fileno())
            except OSError as error:
                self._sync_error = error


class RunLog:
    """A run log on disk. Iterating streams its frames, so a log of any length opens in constant memory."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        path = Path(folder)
        self.folder = path.parent if path.name in (MANIFEST, PREDICTIONS) else path
        if not (self.folder / MANIFEST).is_file():
            raise InputError(
                f"{path} is not a run log: it has no {MANIFEST}. Give the --out folder of a run."
            )
        self.info = read_manifest(self.folder / MANIFEST, RunInfo, FORMAT)
        self.damaged_lines: list[int] = []
        """The lines that the last iteration passed over, such as one torn by a power cut."""

    def __iter__(self) -> Iterator[FrameRecord]:
        self.damaged_lines = []
        if not (self.folder / PREDICTIONS).exists():
            return
        with (self.folder / PREDICTIONS).open("rb") as file:
            for number, line in enumerate(file, start=1):
                if not line.strip():
                    continue
                try:
                    record = FrameRecord.from_line(line)
                except (ValueError, KeyError, TypeError):
                    self.damaged_lines.append(number)
                else:
                    yield record
