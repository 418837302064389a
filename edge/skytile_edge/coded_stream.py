"""A compressed stream as it came, in pieces that travel with its frames."""

from typing import Any, NamedTuple


class Packet(NamedTuple):
    content: bytes
    pts: int
    is_key: bool


class Arrivals(NamedTuple):
    """What came from the camera since its last frame. A frame's own packet may have come earlier."""

    template: Any
    """A PyAV stream that outlasts its connection. Each connection has another."""
    packets: list[Packet]
    pts: int | None
    """Names the frame's own packet."""
