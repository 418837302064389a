"""Cuts a Tello's video datagrams into frames, and decodes them one by one."""

import re
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import av

DATAGRAM_BYTES = 1460
SLICES, PARAMETER_SETS = {1, 5}, {7, 8}
_MAX_FRAME_BYTES = 1 << 20
_UNIT = re.compile(b"\0\0\1(.)", re.DOTALL)  # a start code, and the byte whose low five bits are the type

Damage = Literal["none", "patched", "undecodable"]


def first_slice(data: bytes) -> int | None:
    return next((unit.start() for unit in _UNIT.finditer(data) if unit[1][0] & 31 in SLICES), None)


def has_parameter_sets(frame: bytes) -> bool:
    """A decoder can start at such a frame."""
    return any(unit[1][0] & 31 in PARAMETER_SETS for unit in _UNIT.finditer(frame))


class Assembler:
    """The stream has no numbers or lengths. A short datagram ends a frame, and a start code begins one."""

    def __init__(self) -> None:
        self._data = bytearray()
        self._has_picture = False
        self._t = 0.0

    def add(self, t: float, datagram: bytes) -> list[tuple[float, bytes]]:
        """The frames that this datagram completes, each with the time of its last datagram."""
        starts_unit = datagram.startswith((b"\0\0\0\1", b"\0\0\1"))
        frames = self.flush() if starts_unit and self._has_picture else []
        self._data += datagram
        self._t = t
        self._has_picture |= not starts_unit or first_slice(datagram) is not None
        if (self._has_picture and len(datagram) < DATAGRAM_BYTES) or len(self._data) > _MAX_FRAME_BYTES:
            frames += self.flush()
        return frames

    def flush(self) -> list[tuple[float, bytes]]:
        frames = [(self._t, bytes(self._data))] if self._data else []
        self._data, self._has_picture = bytearray(), False
        return frames


class Decoder:
    """One picture for one frame, with no delay."""

    def __init__(self) -> None:
        import av  # late, so that a recorder is listening before it has loaded

        self._av = av
        self._codec = av.CodecContext.create("h264", "r")
        self._codec.thread_count = 1  # a threaded decoder does not flag damage
        self._is_patched = False

    def decode(self, frame: bytes) -> tuple["av.VideoFrame | None", Damage]:
        """Damage lasts until the next whole key frame, since each picture is built on the one before."""
        try:
            pictures = self._codec.decode(self._av.Packet(frame))
        except self._av.FFmpegError:
            pictures = []
        if not pictures:
            self._is_patched = True
            return None, "undecodable"
        picture = pictures[-1]
        self._is_patched = picture.is_corrupt or (self._is_patched and not picture.key_frame)
        return picture, "patched" if self._is_patched else "none"
