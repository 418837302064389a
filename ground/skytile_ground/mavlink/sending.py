"""The one function that sends MAVLink. Nothing that it lets through can steer an aircraft."""

from collections.abc import Callable
from typing import Any

SET_MESSAGE_INTERVAL = 511
_HARMLESS = frozenset(
    {"HEARTBEAT", "TIMESYNC", "STATUSTEXT", "REQUEST_DATA_STREAM"}
    | {
        "COMMAND_ACK",
        "CAMERA_INFORMATION",
        "CAMERA_SETTINGS",
        "VIDEO_STREAM_INFORMATION",
        "VIDEO_STREAM_STATUS",
    }
)


class RefusedError(RuntimeError):
    """A fault in skytile, and never the user's."""


def send(message: Any, codec: Any, write: Callable[[bytes], None]) -> None:
    """`codec` is a pymavlink `MAVLink` with no file, so that its own sending methods lead nowhere."""
    kind = message.get_type()
    if kind not in _HARMLESS and not (kind == "COMMAND_LONG" and message.command == SET_MESSAGE_INTERVAL):
        raise RefusedError(f"skytile never steers an autopilot, so it does not send this {kind}.")
    packet = bytes(message.pack(codec))
    codec.seq = (codec.seq + 1) % 256
    write(packet)
