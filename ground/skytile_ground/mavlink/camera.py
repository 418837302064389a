"""skytile as a MAVLink camera, so that a ground station finds its video. It can do nothing but stream."""

import time
from collections.abc import Iterator
from typing import Any

from skytile_edge.broadcast.broadcast import Broadcast
from skytile_ground.mavlink.state import dialect, sender

_FIRST, _LAST = 100, 105  # the components that cameras may be
_CAMERA, _NO_AUTOPILOT, _ACTIVE = 30, 8, 4
_INFORMATION, _SETTINGS, _STREAM_INFORMATION, _STREAM_STATUS = 259, 260, 269, 270
_REQUEST_MESSAGE, _START_STREAMING = 512, 2502
_OLD_REQUESTS = {521: _INFORMATION, 522: _SETTINGS, 2504: _STREAM_INFORMATION, 2505: _STREAM_STATUS}
_ACCEPTED, _UNSUPPORTED = 0, 3
_HAS_STREAM, _VIDEO_MODE, _RTSP, _RTP, _RUNNING, _STREAM = 256, 1, 0, 1, 1, 1
_LISTENS_S, _URI_BYTES = 1.5, 159


class Camera:
    def __init__(self, video: Broadcast, system: int) -> None:
        self._video, self._made = video, time.monotonic()
        self.codec = dialect().MAVLink(None, system, _FIRST)
        self._others = set[int]()
        self._is_announced, self._beat = False, self._made

    def heartbeat(self, now: float) -> Iterator[Any]:
        """It first listens for the aircraft's own cameras, so as not to take the number of one."""
        self._is_announced = bool(self._video.settings) and now - self._made >= _LISTENS_S
        if self._is_announced and now - self._beat >= 1:
            self._beat = now
            yield self.codec.heartbeat_encode(_CAMERA, _NO_AUTOPILOT, 0, 0, _ACTIVE)

    def answers(self, message: Any) -> Iterator[Any]:
        codec, kind = self.codec, message.get_type()
        if kind == "HEARTBEAT" and message.get_srcSystem() == codec.srcSystem:
            self._others.add(message.get_srcComponent())
            if codec.srcComponent in self._others:
                codec.srcComponent = min({*range(_FIRST, _LAST)} - self._others, default=_LAST)
        if not self._is_announced or kind not in ("COMMAND_LONG", "COMMAND_INT"):
            return
        if message.target_system not in (0, codec.srcSystem):
            return
        wanted = message.param1 if message.command == _REQUEST_MESSAGE else _OLD_REQUESTS.get(message.command)
        reply = self._reply(wanted)
        # A command to every component may be the autopilot's, and a refusal would pass for its answer.
        if message.target_component == codec.srcComponent or (reply and not message.target_component):
            result = _ACCEPTED if reply or message.command == _START_STREAMING else _UNSUPPORTED
            yield codec.command_ack_encode(message.command, result, 0, 0, *sender(message))
            yield from filter(None, [reply])

    def _reply(self, wanted: float | None) -> Any:
        codec, receiver, settings = self.codec, self._video.receiver, self._video.settings
        assert settings
        ms = round((time.monotonic() - self._made) * 1000) % 2**32
        stream = _RUNNING, settings.fps, *settings.size, settings.kbps * 1000, 0, 0
        if wanted == _INFORMATION:
            names = (list(name.ljust(32, b"\0")) for name in (b"skytile", b"skytile"))
            return codec.camera_information_encode(
                ms, *names, 0, 0, 0, 0, *settings.size, 0, _HAS_STREAM, 0, b""
            )
        if wanted == _SETTINGS:
            return codec.camera_settings_encode(ms, _VIDEO_MODE)
        if wanted == _STREAM_INFORMATION:
            # For RTP, the address is the port at which the station listens.
            kind, uri = (_RTSP, receiver.url) if receiver.is_rtsp else (_RTP, str(receiver.port))
            address = uri.encode()[:_URI_BYTES]
            return codec.video_stream_information_encode(_STREAM, 1, kind, *stream, b"skytile", address)
        return codec.video_stream_status_encode(_STREAM, *stream) if wanted == _STREAM_STATUS else None


def refusals(message: Any, codec: Any) -> Iterator[Any]:
    """For skytile's other component. A station asks each whether it is a camera, and waits for its word."""
    is_command = message.get_type() in ("COMMAND_LONG", "COMMAND_INT")
    if is_command and (message.target_system, message.target_component) == (
        codec.srcSystem,
        codec.srcComponent,
    ):
        yield codec.command_ack_encode(message.command, _UNSUPPORTED, 0, 0, *sender(message))
