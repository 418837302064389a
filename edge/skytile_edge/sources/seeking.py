"""Any frame of a video file, decoded from the key frame before it."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any

import av
from numpy.typing import NDArray

from skytile_edge.sources.clocks import Timeline
from skytile_edge.sources.decoded import to_pixels
from skytile_edge.sources.video import frame_rate, open_video_stream

_SAME_S, _AHEAD_S, _AHEAD_FRAMES, _KEPT = 0.002, 1.0, 30, 12
_BACK_S = 0, 1, 4, 16, 64
"""In a format with no index, a seek may land after the key frame."""
_UNTIMED = "h264", "hevc", "avi"
"""These formats do not say when each picture is shown."""


class VideoSeeker:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._container, self._stream = open_video_stream(path)
        self._stream.codec_context.thread_type = "AUTO"
        self._fps = frame_rate(self._stream)
        self._coming: Iterator[tuple[float, av.VideoFrame]] = self._decoded()
        self._kept: deque[tuple[float, av.VideoFrame]] = deque(maxlen=_KEPT)
        """The last ones that were decoded, by time or by index, so that a step back is quick too."""
        self._first_s: float | None = None
        if self._container.format.name not in _UNTIMED and (first := next(self._coming, None)):
            self._first_s = first[0]
            self._kept.append(first)

    def pixels(self, index: int, t: float) -> NDArray[Any] | None:
        """By the index and the time that `open_video` gave it. None if the video has no such frame."""
        wanted, ahead = (index, _AHEAD_FRAMES) if self._first_s is None else (self._first_s + t, _AHEAD_S)
        picture = next((each for at, each in self._kept if abs(at - wanted) < _SAME_S), None)
        if not picture and self._kept and 0 < wanted - self._kept[-1][0] <= ahead:
            picture = self._advance(wanted)
        if not picture:
            for pictures in self._restarts(wanted):
                self._coming = pictures
                self._kept.clear()
                if picture := self._advance(wanted):
                    break
        return to_pixels(picture) if picture else None

    def close(self) -> None:
        self._container.close()

    def _advance(self, wanted: float) -> av.VideoFrame | None:
        for at, picture in self._coming:
            self._kept.append((at, picture))
            if at > wanted - _SAME_S:
                return picture if at < wanted + _SAME_S else None
        return None

    def _restarts(self, wanted: float) -> Iterator[Iterator[tuple[float, av.VideoFrame]]]:
        if self._first_s is None:
            yield self._counted(int(wanted))
            return
        if self._container.format.name == "mpegts":
            before = [key for key in self._keys if key[0] < wanted + _SAME_S]
            yield from map(self._from_key, before[-1:])
            return
        assert self._stream.time_base
        for back_s in _BACK_S:
            ticks = int((wanted + _SAME_S - back_s) / self._stream.time_base)
            with suppress(av.FFmpegError):
                self._container.seek(ticks, stream=self._stream)
                yield self._decoded()

    def _decoded(self) -> Iterator[tuple[float, av.VideoFrame]]:
        timeline = Timeline(self._fps)
        with suppress(av.FFmpegError):
            for packet in self._container.demux(self._stream):
                with suppress(av.FFmpegError):
                    for each in self._stream.decode(packet):
                        if each.pts is not None:
                            yield timeline(each.time, each.key_frame), each

    @cached_property
    def _keys(self) -> list[tuple[float, int]]:
        """Each key frame's time and place in MPEG-TS, whose timestamps may start again and mislead a seek."""
        groups: list[tuple[int, list[float]]] = []
        container, stream = open_video_stream(self._path)
        with container, suppress(av.FFmpegError):
            for packet in container.demux(stream):
                if packet.is_keyframe and packet.pts is not None:
                    groups.append((packet.pos or 0, []))
                if groups and packet.pts is not None and packet.time_base:
                    groups[-1][1].append(float(packet.pts * packet.time_base))
        keys, timeline = [], Timeline(self._fps)
        for place, (key, *others) in groups:
            for stamp in sorted([key, *others]):
                t = timeline(stamp, stamp == key)
                if stamp == key:
                    keys.append((t, place))
        return keys

    def _from_key(self, key: tuple[float, int]) -> Iterator[tuple[float, av.VideoFrame]]:
        key_t, place = key
        self._container.seek(place, unsupported_byte_offset=True)
        shift_s = None
        for t, picture in dropwhile(lambda each: not each[1].key_frame, self._decoded()):
            shift_s = key_t - t if shift_s is None else shift_s
            yield t + shift_s, picture

    @cached_property
    def _packets(self) -> tuple[list[tuple[int, int]], list[int]]:
        """Where each lies in the file, and which are key frames."""
        places, keys = list[tuple[int, int]](), [0]
        with suppress(av.FFmpegError):
            for packet in self._container.demux(self._stream):
                if packet.size and packet.pos is not None:
                    if packet.is_keyframe:
                        keys.append(len(places))
                    places.append((packet.pos, packet.size))
        return places, keys

    def _counted(self, index: int) -> Iterator[tuple[float, av.VideoFrame]]:
        """From the key frame before this index, with their own indices."""
        places, keys = self._packets
        first, codec = keys[bisect_right(keys, index) - 1], self._stream.codec_context
        codec.flush_buffers()

        def pictures() -> Iterator[av.VideoFrame | None]:
            with self._path.open("rb") as file:
                for offset, size in islice(places, first, None):
                    file.seek(offset)
                    try:
                        yield from codec.decode(av.Packet(file.read(size)))
                    except av.FFmpegError:
                        yield None
            yield from codec.decode(None)

        return ((number, each) for number, each in enumerate(pictures(), first) if each)
