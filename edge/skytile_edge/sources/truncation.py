"""Whether a video file ends before its own structure says it should.

FFmpeg reads such a file to its end in silence, and frame counts and durations cannot tell a cut from
trimming or a varying frame rate. Each container is a run of chunks that state their lengths, so this can.
"""

from collections.abc import Callable
from pathlib import Path

_HEADER_BYTES = 16


def is_cut_short(path: Path, format_name: str) -> bool:
    """`format_name` is FFmpeg's. A format that states no lengths, such as raw H.264, gives False."""
    size, family = path.stat().st_size, format_name.split(",")[0]
    if family == "mpegts":
        return all(size % packet for packet in (188, 192, 204))
    if family not in _CHUNK_LENGTH:
        return False
    position = 0
    with path.open("rb") as file:
        while position < size:
            file.seek(position)
            length = _CHUNK_LENGTH[family](file.read(_HEADER_BYTES).ljust(_HEADER_BYTES, b"\0"))
            if not length:  # padding or a maker's trailer, not a chunk
                return False
            position += length
    return position > size


def _mp4_box(header: bytes) -> int:
    length = int.from_bytes(header[:4], "big")
    if header[4:8] not in (
        b"ftyp",
        b"moov",
        b"moof",
        b"mdat",
        b"free",
        b"skip",
        b"wide",
        b"uuid",
        b"sidx",
        b"mfra",
    ):
        return 0
    return int.from_bytes(header[8:], "big") if length == 1 else length


def _avi_chunk(header: bytes) -> int:
    if header[:4] != b"RIFF":
        return 0
    return 8 + (int.from_bytes(header[4:8], "little") or 2**32)  # a writer fills the length in last


def _matroska_element(header: bytes) -> int:
    """An id and a length, each a number whose leading zero bits give its width."""
    id_bytes = 9 - header[0].bit_length()
    length_bytes = 9 - header[id_bytes].bit_length()
    if id_bytes > 4 or length_bytes > 8:
        return 0
    unknown = (1 << 7 * length_bytes) - 1
    length = int.from_bytes(header[id_bytes : id_bytes + length_bytes], "big") & unknown
    # An element of unknown length was written live: step into it.
    return id_bytes + length_bytes + (0 if length == unknown else length)


_CHUNK_LENGTH: dict[str, Callable[[bytes], int]] = {
    "mov": _mp4_box,
    "avi": _avi_chunk,
    "matroska": _matroska_element,
}
