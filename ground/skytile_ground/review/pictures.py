"""Which picture a line of a run log shows, in terms that another run of the same files can recognise."""

import re
from collections import defaultdict
from contextlib import AbstractContextManager, closing, nullcontext
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from skytile_edge.formats.frame_record import FrameRecord
from skytile_edge.formats.log_index import LogIndex, fingerprint
from skytile_edge.formats.runlog import RunLog
from skytile_edge.sources.source import frame_name

_ROUNDING = 1  # level of a signature. Two flights over one field may differ by little more


class Picture(BaseModel):
    model_config = ConfigDict(frozen=True)

    kind: Literal["photo", "video", "recording", "camera"]
    """A camera's, like any that cannot be told from another, is known only in its own log."""
    name: str
    index: int
    size: tuple[int, int] | None
    signature: tuple[int, ...] = ()
    """The photo's, or that of the video's first frame."""
    taken: str | None = None

    @property
    def key(self) -> str | int:
        """What stays when a photo moves to another folder, or a video is renamed."""
        return self.index if self.kind == "video" else _base_name(self.name).casefold()

    def is_same(self, other: "Picture") -> bool:
        if self.kind == "camera" or (self.kind, self.key, self.size) != (other.kind, other.key, other.size):
            return False
        if self.kind == "recording":  # its name holds the date and the time
            return True
        if self.taken and other.taken and self.taken != other.taken:
            return False
        if len(self.signature) != len(other.signature):
            return False
        if self.kind == "video" and np.ptp(self.signature) <= _ROUNDING and self.name != other.name:
            return False  # many videos begin with a blank frame
        return bool(np.abs(np.subtract(self.signature, other.signature)).max() <= _ROUNDING)


class LoggedPictures:
    """Those of one run log. Each line is read once."""

    def __init__(self, folder: Path, index: LogIndex | None = None) -> None:
        """`index` is the log's, if one is open already."""
        self.run, self._log, self._index = fingerprint(folder), RunLog(folder), index
        self._known: dict[int, Picture | None] = {}

    def read(self, lines: set[int]) -> dict[int, Picture | None]:
        if missing := lines - self._known.keys():
            with self._opened() as index:
                for line in missing:
                    record = index.record(line)
                    self._known[line] = self._picture(record) if record else None
        return {line: self._known[line] for line in lines}

    def record(self, line: int) -> FrameRecord | None:
        with self._opened() as index:
            return index.record(line)

    def _opened(self) -> AbstractContextManager[LogIndex]:
        return nullcontext(self._index) if self._index else closing(LogIndex(self._log))

    def lines_of(self, picture: Picture, run: str, line: int) -> list[int]:
        """Where this log has the picture that `run` had in `line`. Its own name outranks a copy."""
        if run == self.run and self.read({line})[line] == picture:
            return [line]
        same = [(at, each) for at, each in self._by_key.get(picture.key, ()) if picture.is_same(each)]
        return [at for at, each in same if each.name == picture.name] or [at for at, _ in same]

    @cached_property
    def _by_key(self) -> dict[str | int, list[tuple[int, Picture]]]:
        by_key = defaultdict(list)
        for line, record in self._log.numbered():
            if picture := self._picture(record):
                by_key[picture.key].append((line, picture))
        return by_key

    @cached_property
    def _video_signature(self) -> tuple[int, ...]:
        """A log that does not say its kind is of a video if only its first frame has a signature."""
        kind, first = self._log.info.source_kind, list(islice(self._log, 2))
        is_filmed = len(first) == 2 and first[0].frame.endswith(frame_name("", 0)) and not first[1].signature
        if first and (kind == "video" or (kind is None and is_filmed)):
            return tuple(first[0].signature or ())
        return ()

    def _picture(self, record: FrameRecord) -> Picture | None:
        stem = _base_name(self._log.info.source_path or "")
        if self._video_signature:
            kind = "video"
        elif record.signature:
            kind = "photo"
        elif stem and record.frame == frame_name(stem, record.index):  # a video's frames drop its suffix
            kind = "recording"
        else:
            kind = "camera"
        facts = {
            "kind": kind,
            "name": record.frame.encode(errors="replace").decode(),
            "index": record.index,
            "size": record.size,
            "signature": self._video_signature or record.signature or (),
            "taken": record.taken.replace(tzinfo=None).isoformat() if record.taken else None,
        }
        try:
            return Picture.model_validate(facts)
        except ValidationError:
            return None


def _base_name(path: str) -> str:
    return re.split(r"[/\\]", path)[-1]
