"""The bounded queue that lets decoding overlap with inference."""

import math
import threading
from collections import deque
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from skytile_edge.frame import READ_AHEAD, Frame
from skytile_edge.picture import Picture
from skytile_edge.sources.source import Frames, FrameSource

_POLL_S = 0.1
_LAST_READ_S = 1.0


class ReadAhead:
    """Decodes on its own thread. A file waits for the detector; live, each frame displaces the one before."""

    def __init__(
        self,
        source: FrameSource,
        stop: threading.Event,
        max_frames: int | None = None,
        on_idle: Callable[[], None] = lambda: None,
        on_decoded: Callable[[Picture], None] = lambda picture: None,
        first: int = 0,
        on_read: Callable[[Frame], None] = lambda frame: None,
    ) -> None:
        """`on_idle` is called ten times a second while no frame comes; the other two, by the decoder.

        The frames before the index `first` count towards `max_frames`.
        """
        self._first = first
        self._source, self._stop, self._max_frames = source, stop, max_frames
        self._on_idle, self._on_decoded, self._on_read = on_idle, on_decoded, on_read
        self._waiting: deque[Frame] = deque()
        self._taken: deque[Frame] = deque()
        """The reader's already: no newer frame displaces these."""
        self._changed = threading.Condition()
        self._finished = self._abandoned = False
        self.is_cut = False
        """`max_frames` ended it, and the source may have more."""
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._read, name="read-ahead", daemon=True)

    def __iter__(self) -> Frames:
        """Every frame in order, dropped ones too. An error of the source comes after the last one."""
        self.start()
        with closing(self):
            while self._take(wait=True):
                yield self._taken.popleft()
        if self._error and not self._stop.is_set():
            raise self._error

    def start(self) -> None:
        if not self._thread.ident:
            self._thread.start()

    def has_next(self) -> bool:
        """Whether the next frame is here already. If so it will be delivered, even after a stop."""
        return self._take(wait=False)

    def close(self) -> None:
        """Closes the source. A camera that has gone silent may hold its thread until the read times out."""
        with self._changed:
            self._abandoned = True
            self._changed.notify_all()
        if not self._source.cancelled.is_set():
            self._source.cancelled.set()
            if self._thread.ident:
                self._thread.join(_LAST_READ_S)
            else:
                self._source.close()

    def _take(self, wait: bool) -> bool:
        if self._taken:
            return True
        with self._changed:
            while wait and not (self._waiting or self._finished or self._stop.is_set()):
                if not self._changed.wait(_POLL_S):
                    self._on_idle()
            if self._stop.is_set():
                self._abandoned = True
                if not self._source.is_live:
                    return False
                for frame in self._waiting:
                    frame.drop()
            count = len(self._waiting) if self._source.is_live else min(1, len(self._waiting))
            self._taken.extend(self._waiting.popleft() for _ in range(count))
            self._changed.notify_all()
        return bool(self._taken)

    def _read(self) -> None:
        try:
            with closing(self._source):
                count = self._first
                self.is_cut = count >= (self._max_frames or math.inf) and count != self._source.count
                for frame in () if self.is_cut else self._source.frames:
                    if frame.status != "dropped":  # those came while the model was loading
                        count += 1
                    self._on_read(frame)
                    if frame.picture:
                        self._on_decoded(frame.picture)
                    self.is_cut = count == self._max_frames and count != self._source.count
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


def drained(source: FrameSource) -> FrameSource:
    """Reads a live source from now on, so that no frames queue in it while nobody asks for them."""
    cancelled = threading.Event()
    reader = ReadAhead(source, stop=cancelled)
    reader.start()
    return replace(source, frames=iter(reader), release=reader.close, cancelled=cancelled)
