"""Streams the log's lines to another program, which can be slow or gone without the detector noticing."""

import os
import threading
from collections import deque

from skytile_edge.formats.runlog import FrameRecord
from skytile_edge.sources import Frame

BACKLOG_LINES = 1000
PATIENCE_S = 3.0


class Emitter:
    """A listener. A reader that falls `BACKLOG_LINES` behind loses the oldest lines; the log keeps all."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._lines: deque[bytes] = deque(maxlen=BACKLOG_LINES)
        self._changed = threading.Condition()
        self._offered = self._sent = 0
        self._closing = False
        self._thread = threading.Thread(target=self._send, name="emit", daemon=True)
        self._thread.start()

    @property
    def lost(self) -> int:
        """After `close`, the lines that the reader never got."""
        return self._offered - self._sent

    def __call__(self, frame: Frame, record: FrameRecord) -> None:
        with self._changed:
            self._lines.append(record.to_line())
            self._offered += 1
            self._changed.notify()

    def close(self) -> None:
        """Wait for the backlog for as long as the reader keeps taking it."""
        with self._changed:
            self._closing = True
            self._changed.notify()
        sent = -1
        while self._thread.is_alive() and self._sent > sent:
            sent = self._sent
            self._thread.join(PATIENCE_S)

    def _send(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._lines or self._closing)
                if not self._lines:
                    return
                line = self._lines.popleft()
            try:
                while line:  # unbuffered, so that a blocked write holds no lock that exit needs
                    line = line[os.write(self._descriptor, line) :]
            except OSError:  # the reader has gone
                return
            self._sent += 1
