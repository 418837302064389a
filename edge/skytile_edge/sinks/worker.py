"""A sink's queue, and the thread that empties it."""

import threading
from collections import deque
from typing import Any, Generic, TypeVar

from skytile_edge.sinks.sink import BaseSink, Finished

T = TypeVar("T")
_BACKLOGS = {"keep-all": 16, "newest-wins": 1}


class SinkWorker(Generic[T]):
    def __init__(self, sink: BaseSink[T], may_wait: bool) -> None:
        """`may_wait` lets a keep-all sink hold up the caller of `put`. Otherwise a full queue drops."""
        self.sink = sink
        self._waits = may_wait and sink.policy == "keep-all"
        self.error: BaseException | None = None
        """The sink's first. It gets no more frames after that."""
        sink.written = sink.dropped = 0
        self._backlog = sink.backlog or _BACKLOGS[sink.policy]
        self._waiting: deque[T] = deque()
        self._changed = threading.Condition()
        self._offered, self._closing = 0, False
        self._thread = threading.Thread(target=self._work, name=f"sink-{sink.name}", daemon=True)
        self._thread.start()

    @property
    def counts(self) -> dict[str, Any]:
        """For the run's manifest."""
        sink = self.sink
        return {"name": sink.name, "policy": sink.policy, "frames": sink.written, "dropped": sink.dropped}

    def put(self, finished: Finished) -> None:
        if (item := self.sink.select(finished)) is not None:
            self.offer(item)

    def offer(self, item: T) -> None:
        with self._changed:
            self._offered += 1
            if self._waits:
                self._changed.wait_for(lambda: len(self._waiting) < self._backlog or self.error)
            if len(self._waiting) == self._backlog:
                self.sink.dropped += 1
                if self.sink.policy == "keep-all":
                    return
                self._waiting.popleft()
            self._waiting.append(item)
            self._changed.notify_all()

    def close(self) -> None:
        """Waits for the backlog, and raises the sink's error."""
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        written = -1
        while self._thread.is_alive() and self.sink.written > written:
            written = self.sink.written
            self._thread.join(self.sink.patience_s)
        self.sink.dropped = self._offered - self.sink.written
        if self.error:
            raise self.error

    def _work(self) -> None:
        try:
            self.sink.on_run_start()
            while (item := self._take()) is not None:
                self.sink.consume(item)
                self.sink.written += 1
        except BaseException as error:
            with self._changed:
                self.error = error
                self._changed.notify_all()
        try:
            self.sink.close()
        except BaseException as error:
            self.error = self.error or error

    def _take(self) -> T | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closing)
            self._changed.notify_all()
            return self._waiting.popleft() if self._waiting else None
