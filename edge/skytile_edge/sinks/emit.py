"""Streams the log's lines to another program, which can be slow or gone without the detector noticing."""

import os

from skytile_edge.formats.runlog import RunInfo
from skytile_edge.sinks.sink import BaseSink, Finished


class Emitter(BaseSink[bytes]):
    """A reader that falls `backlog` lines behind loses the oldest; the log keeps all."""

    policy, backlog, patience_s = "newest-wins", 1000, 3.0

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._unsent = descriptor, 0

    def select(self, finished: Finished) -> bytes:
        return finished.record.to_line()

    def consume(self, item: bytes) -> None:
        try:
            while item:  # unbuffered, so that a blocked write holds no lock that exit needs
                item = item[os.write(self._descriptor, item) :]
        except OSError:  # the reader has gone
            self._unsent += 1

    def report(self, info: RunInfo) -> list[str]:
        lost = self.dropped + self._unsent
        return [f"The reader of --emit missed {lost} lines. The run log has them all."] if lost else []
