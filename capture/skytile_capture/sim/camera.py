"""Encodes pictures the way that a Tello sends them: bare H.264, in datagrams of 1460 bytes."""

import re
import zlib
from fractions import Fraction

import av
import cv2

from skytile_capture.tello.h264 import DATAGRAM_BYTES, PARAMETER_SETS, SLICES, first_slice
from skytile_edge.boxes import Image
from skytile_flightcards.camera import FRAME_SIZE

_BITS_A_FRAME = 83_000
_KEY_BYTES = 400


class Encoder:
    def __init__(self) -> None:
        self._codec = av.CodecContext.create("libx264", "w")
        self._codec.width, self._codec.height = FRAME_SIZE
        self._codec.pix_fmt, self._codec.thread_count = "yuv420p", 1
        self._codec.framerate, self._codec.time_base = Fraction(30), Fraction(1, 30)
        self._codec.bit_rate = 30 * _BITS_A_FRAME
        # With CABAC, x264 writes the Main profile, as the Tello does.
        shape = "cabac=1:no-deblock=0:keyint=30:scenecut=0:level=4.0:vbv-maxrate=3000:vbv-bufsize=600"
        self._codec.options = {"preset": "ultrafast", "tune": "zerolatency", "x264-params": shape}
        self._count = 0

    def datagrams(self, image: Image) -> list[bytes]:
        """SPS and PPS each travel alone, before every key frame."""
        picture = av.VideoFrame.from_ndarray(cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420), format="yuv420p")  # type: ignore[arg-type]
        picture.pts, self._count = self._count, self._count + 1
        stream = b"".join(bytes(packet) for packet in self._codec.encode(picture))
        units = [
            b"\0\0\0\1" + unit
            for unit in re.split(b"\0?\0\0\1", stream)[1:]
            if unit[0] & 31 in SLICES | PARAMETER_SETS
        ]
        return [
            unit[at : at + DATAGRAM_BYTES] for unit in units for at in range(0, len(unit), DATAGRAM_BYTES)
        ]


def frame_key(frame: bytes) -> int | None:
    """Tells a frame from its neighbours by its first bytes, since the stream has no frame numbers."""
    start = first_slice(frame)
    return None if start is None else zlib.crc32(frame[start : start + _KEY_BYTES])
