"""The pictures of a recorded stream, from any moment on."""

from bisect import bisect_right
from collections.abc import Generator, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import av

from skytile_edge.errors import SkytileError
from skytile_edge.formats.recorded import segments_of
from skytile_edge.sources.video import open_video_stream, threads_for

_AHEAD_MS = 1000
Pictures = Generator[av.VideoFrame, None, None]


class Segments:
    """Each picture's `pts` is its frame's time in the run, in milliseconds. It follows a run that goes on."""

    def __init__(self, run_folder: Path) -> None:
        self._folder, self._paths = run_folder, segments_of(run_folder)
        self._coming: Pictures | None = None
        self._last: av.VideoFrame | None = None

    def picture(self, ms: int) -> av.VideoFrame | None:
        """It is quickest in rising order."""
        if not (self._coming and self._last and 0 <= ms - (self._last.pts or 0) <= _AHEAD_MS):
            self.close()
            self._paths = segments_of(self._folder)
            self._coming = self.pictures(ms)
        while self._last is None or (self._last.pts or 0) < ms:
            if (picture := next(self._coming, None)) is None:
                self.close()
                return None
            self._last = picture
        return self._last if self._last.pts == ms else None

    def pictures(self, from_ms: int = 0) -> Pictures:
        """From the key frame before that. One decoder goes through each connection's segments."""
        first = max(bisect_right(list(self._paths), from_ms) - 1, 0)
        decoder, connection = None, None
        with ExitStack() as opened:
            for path in list(self._paths.values())[first:]:
                with (
                    ExitStack() as own,
                    suppress(SkytileError, OSError),
                ):  # a power cut may have left no header
                    container, stream = open_video_stream(path)
                    own.enter_context(container)
                    codec, packets = stream.codec_context, list(_packets(stream))
                    if decoder is None:
                        keys = [
                            at for at, each in enumerate(packets) if each.is_keyframe and each.pts <= from_ms
                        ]
                        packets = packets[keys[-1] if keys and from_ms else 0 :]
                    if connection != (connection := container.metadata.get("title", path.name)):
                        yield from _decoded(decoder, None)
                        opened.close()
                        opened.enter_context(own.pop_all())
                        decoder, codec.thread_count, codec.thread_type = codec, threads_for(stream), "FRAME"
                    for packet in packets:
                        yield from _decoded(decoder, packet)
            yield from _decoded(decoder, None)

    def close(self) -> None:
        if self._coming:
            self._coming.close()
        self._coming = self._last = None


def _packets(stream: Any) -> Iterator[Any]:
    with suppress(av.FFmpegError):
        yield from (each for each in stream.container.demux(stream) if each.size and each.pts is not None)


def _decoded(decoder: Any, packet: Any) -> list[av.VideoFrame]:
    with suppress(av.FFmpegError):
        return decoder.decode(packet) if decoder else []
    return []
