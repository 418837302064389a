"""Takes a copy of each packet of a live stream, for `--record`."""

import io
from itertools import count
from typing import Any

import av
from av.video.stream import VideoStream

from skytile_edge.coded_stream import Arrivals, Packet

_COMPRESSED = "h264", "hevc", "mjpeg", "mpeg4", "mpeg2video", "vp8", "vp9"
_MADE_UP = -(1 << 50)


class Copier:
    def __init__(self, stream: VideoStream) -> None:
        self._template = av.open(io.BytesIO(), "w", "matroska").add_stream_from_template(stream, opaque=True)
        self._packets, self._names = list[Packet](), count(_MADE_UP, -1)

    @classmethod
    def of(cls, stream: VideoStream) -> "Copier | None":
        codec = stream.codec_context
        return cls(stream) if codec.name in _COMPRESSED and codec.width else None

    def take(self, packet: Any) -> None:
        """Before it is decoded. One with no timestamp gets a name in its place, which its picture keeps."""
        if packet.size:
            packet.pts = next(self._names) if packet.pts is None else packet.pts
            self._packets.append(Packet(bytes(packet), packet.pts, packet.is_keyframe))

    def arrivals(self, picture: av.VideoFrame) -> Arrivals:
        arrivals, self._packets = Arrivals(self._template, self._packets, picture.pts), []
        if picture.pts is not None and picture.pts <= _MADE_UP:
            picture.pts = None
        return arrivals
