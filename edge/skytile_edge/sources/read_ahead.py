"""The bounded queues that let decoding and logging overlap with inference."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Generic, TypeVar

from skytile_edge.boxes import Image
from skytile_edge.sources import Frame, FrameSource

T = TypeVar("T")

READ_AHEAD = 2
_WRITE_BEHIND = 2
_POLL_S = 0.1


class ReadAhead:
    """Decodes on its own thread. A file waits for the detector; live, each frame displaces the one before."""

    def __init__(
        self,
        source: FrameSource,
        stop: threading.Event,
        max_frames: int | None = None,
        on_idle: Callable[[], None] = lambda: None,
        on_decoded: Callable[[Image], None] = lambda image: None,
    ) -> None:
        """`on_idle` is called ten times a second while no frame comes; `on_decoded`, by the decoder."""
        self._on_decoded = on_decoded
        self._source, self._stop, self._max_frames, self._on_idle = source, stop, max_frames, on_idle
        self._waiting: deque[Frame] = deque()
        self._changed = threading.Condition()
        self._finished = self._abandoned = False
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._read, name="read-ahead", daemon=True)

    def __iter__(self) -> Iterator[Frame]:
        """Every frame in order, dropped ones too. An error of the source comes after the last one."""
        self._thread.start()
        try:
            while frames := self._take():
                yield from frames
        finally:
            with self._changed:
                self._abandoned = True
                self._changed.notify_all()
            self._thread.join(timeout=1.0)  # a silent camera may hold it longer
        if self._error and not self._stop.is_set():
            raise self._error

    def _take(self) -> list[Frame]:
        with self._changed:
            while not (self._waiting or self._finished or self._stop.is_set()):
                if not self._changed.wait(_POLL_S):
                    self._on_idle()
            if self._stop.is_set():
                self._abandoned = True
                if not self._source.is_live:
                    return []
                for frame in self._waiting:
                    frame.drop()
            count = len(self._waiting) if self._source.is_live else min(1, len(self._waiting))
            self._changed.notify_all()
            return [self._waiting.popleft() for _ in range(count)]

    def _read(self) -> None:
        try:
            with closing(self._source.frames) as frames:
                for count, frame in enumerate(frames, start=1):
                    if frame.image is not None:
                        self._on_decoded(frame.image)
                    if not self._offer(frame) or count == self._max_frames:
                        break
        except BaseException as error:
            self._error = error
        with self._changed:
            self._finished = True
            self._changed.notify_all()

    def _offer(self, frame: Frame) -> bool:
        with self._changed:
            if not self._source.is_live:
                self._changed.wait_for(lambda: len(self._waiting) < READ_AHEAD or self._abandoned)
            elif self._waiting:
                self._waiting[-1].drop()
            if not self._abandoned:
                self._waiting.append(frame)
                self._changed.notify_all()
            return not self._abandoned


class WriteBehind(Generic[T]):
    """Calls `handle` on its own thread. Its first error is raised by the next `put`, or on leaving."""

    def __init__(self, handle: Callable[[T], None]) -> None:
        self._handle = handle
        self._queue: queue.Queue[T | None] = queue.Queue(_WRITE_BEHIND)
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._write, name="write-behind", daemon=True)

    def __enter__(self) -> "WriteBehind[T]":
        self._thread.start()
        return self

    def put(self, item: T) -> None:
        if self._error:
            raise self._error
        self._queue.put(item)

    def __exit__(self, *failure: object) -> None:
        self._queue.put(None)
        self._thread.join()
        if self._error:
            raise self._error

    def _write(self) -> None:
        while (item := self._queue.get()) is not None:
            try:
                if not self._error:
                    self._handle(item)
            except BaseException as error:
                self._error = error
