"""A camera that stays open while runs come and go. Each run gets its frames from 0."""

import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import chain, islice

from skytile_edge.coded_stream import Packet
from skytile_edge.frame import Frame
from skytile_edge.sources.source import Frames, FrameSource, frame_name

_POLL_S, _LAST_READ_S, _FRESH_S = 0.05, 1.0, 1.0
_LONGEST_GROUP, _REORDERED = 600, 20  # frames


class SharedCamera:
    def __init__(self, camera: FrameSource, on_read: Callable[[Frame], None]) -> None:
        self._camera, self._on_read, self._lock = camera, on_read, threading.Lock()
        self._group: list[Frame] = []
        """Of a stream that is recorded: the frames since a key frame's packet came, with no pictures."""
        self._read_t = 0.0
        self._feed: queue.SimpleQueue[Frame] | None = None
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._read, name="camera", daemon=True)
        self._thread.start()

    @property
    def has_ended(self) -> bool:
        return not self._thread.is_alive()

    def source(self, every_s: float = 0.0) -> FrameSource:
        """For one reader at a time. With `every_s`, it passes over the frames that come sooner."""
        cancelled = threading.Event()
        return FrameSource(
            self._camera.name,
            self._renumbered(cancelled, every_s),
            fps=self._camera.fps,
            is_live=True,
            keeps_packets=self._camera.keeps_packets,
            warnings=self._camera.warnings,
            cancelled=cancelled,
        )

    def close(self) -> None:
        self._camera.cancelled.set()
        self._thread.join(_LAST_READ_S)

    def _read(self) -> None:
        try:
            with closing(self._camera):
                for frame in self._camera.frames:
                    self._on_read(frame)
                    self._hand_on(frame)
                    if self._camera.cancelled.is_set():
                        return
        except BaseException as error:
            self._error = error

    def _hand_on(self, frame: Frame) -> None:
        has_key = _key_of(frame) is not None
        with self._lock:
            self._read_t = time.monotonic()
            if has_key or frame.reconnected or len(self._group) >= _LONGEST_GROUP:
                self._group = []
            if has_key or self._group:
                self._group.append(replace(frame, image=None, status="dropped"))
            if self._feed:
                self._feed.put(frame)

    def _renumbered(self, cancelled: threading.Event, every_s: float) -> Frames:
        feed = queue.SimpleQueue[Frame]()
        with self._lock:
            is_fresh = time.monotonic() - self._read_t < _FRESH_S
            self._feed, earlier = feed, list(self._group) if is_fresh and not every_s else []
        try:
            first_t = last_t = None
            frames = (
                _from_a_key(chain(earlier, self._fed(feed, cancelled)))
                if earlier
                else self._fed(feed, cancelled)
            )
            index = 0
            for frame in frames:
                if last_t is not None and frame.t - last_t < every_s:
                    continue
                first_t, last_t = frame.t if first_t is None else first_t, frame.t
                name, t = frame_name(frame.name.rpartition("_f")[0], index), round(frame.t - first_t, 3)
                yield replace(frame, image=frame.picture, index=index, name=name, t=t)
                index += 1
        finally:
            with self._lock:
                self._feed = None if self._feed is feed else self._feed

    def _fed(self, feed: "queue.SimpleQueue[Frame]", cancelled: threading.Event) -> Iterator[Frame]:
        while not cancelled.is_set():
            if self.has_ended and feed.empty():
                if self._error:
                    raise self._error
                return
            with suppress(queue.Empty):
                yield feed.get(timeout=_POLL_S)


def _key_of(frame: Frame) -> Packet | None:
    return next((each for each in frame.arrivals.packets if each.is_key), None) if frame.arrivals else None


def _from_a_key(frames: Iterator[Frame]) -> Iterator[Frame]:
    """A recording must begin with a key frame, whose picture may come some frames after its packet."""
    packets, key = list[Packet](), None
    for frame in islice(frames, _REORDERED):
        key = key or _key_of(frame)
        if not (key and frame.arrivals):
            break
        packets += frame.arrivals.packets
        if frame.arrivals.pts == key.pts:
            arrivals = frame.arrivals._replace(packets=packets[packets.index(key) :])
            yield replace(frame, image=frame.picture, arrivals=arrivals)
            break
    yield from frames
