"""Any line of a run log at once, however long the log is, and while it grows."""

import os
import threading
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from skytile_edge.formats.frame_record import FrameRecord
from skytile_edge.formats.runlog import PREDICTIONS, RunLog

_BLOCK_BYTES, _NEWLINE = 1 << 20, ord("\n")


def fingerprint(folder: Path) -> str:
    """Tells a run from one that took its folder, since the first line holds timings. It does not grow."""
    with suppress(FileNotFoundError), (folder / PREDICTIONS).open("rb") as file:
        return f"{zlib.crc32(file.readline().strip()):08x}"
    return ""


class LogIndex:
    """Lines are counted from 0. It reads the file that it first found, even if another takes its name."""

    def __init__(self, log: RunLog) -> None:
        self._class_names, self._path = tuple(log.info.classes), log.folder / PREDICTIONS
        self._file, self._lock = self._path.open("rb", buffering=0), threading.Lock()
        self._starts, self.size = np.zeros(1, np.int64), 0
        self.refresh()

    def __len__(self) -> int:
        """A last line with no newline counts only if it is whole."""
        ended = len(self._starts) - 1
        return ended + (self.size > self._starts[-1] and self.record(ended) is not None)

    @property
    def is_replaced(self) -> bool:
        with suppress(FileNotFoundError):
            now = self._path.stat()
            return now.st_size < self.size or not os.path.samestat(now, os.fstat(self._file.fileno()))
        return False

    def refresh(self) -> None:
        with self._lock:
            parts = [self._starts]
            self._file.seek(self.size)
            while block := self._file.read(_BLOCK_BYTES):
                parts.append(np.flatnonzero(np.frombuffer(block, np.uint8) == _NEWLINE) + self.size + 1)
                self.size += len(block)
            self._starts = np.concatenate(parts) if len(parts) > 1 else self._starts

    def record(self, line: int) -> FrameRecord | None:
        """None where there is no such line, or it is damaged."""
        with self._lock:
            if not 0 <= line < len(self._starts):
                return None
            start, end = np.append(self._starts[line : line + 2], self.size)[:2].tolist()
            self._file.seek(start)
            content = self._file.read(end - start)
        with suppress(ValueError, KeyError, TypeError):
            return FrameRecord.from_line(content, self._class_names)
        return None

    def records(self, line: int, step: int) -> Iterator[tuple[int, FrameRecord]]:
        """From this line on, forwards or backwards."""
        for each in range(line, len(self._starts) if step > 0 else -1, step):
            if record := self.record(each):
                yield each, record

    def close(self) -> None:
        self._file.close()
