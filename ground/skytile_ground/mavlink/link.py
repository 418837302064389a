"""A live link to an autopilot, kept up on a thread of its own."""

import os
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import datetime, timezone
from typing import Any

from skytile_edge.broadcast.broadcast import Broadcast
from skytile_edge.errors import InputError, gist
from skytile_edge.frame import Frame
from skytile_edge.pose import Pose
from skytile_ground.mavlink import gimbal, state
from skytile_ground.mavlink.camera import Camera, refusals
from skytile_ground.mavlink.kept import Heard
from skytile_ground.mavlink.sending import SET_MESSAGE_INTERVAL, send
from skytile_ground.mavlink.state import AutopilotState, dialect, is_autopilots_heartbeat, sender
from skytile_ground.mavlink.transports import POLL_S, Transport, opener
from skytile_ground.pose_options import PoseOptions
from skytile_ground.pose_source import PoseSource

TEXT_BYTES = 50
_COMPONENT, _ONBOARD_COMPUTER, _NO_AUTOPILOT, _ACTIVE = 191, 18, 8, 4
_WARNING = 4  # Mission Planner shows and speaks nothing milder
_INFO, _ARMED = 6, 128
_RATES_HZ = {
    state.GLOBAL_POSITION_INT: 10,
    state.ATTITUDE: 20,
    state.GPS_RAW_INT: 2,
    state.GPS2_RAW: 2,
    state.SYSTEM_TIME: 1,
    gimbal.GIMBAL_DEVICE_ATTITUDE_STATUS: 10,
}
_OLD_STREAMS_HZ = {6: 10, 10: 20}  # position and attitude, for ArduPilot before 4.0
_SILENT_S, _REOPEN_S, _ASK_AGAIN_S, _KEPT_S = 2.0, 10.0, 5.0, 120.0
_TEXT_EVERY_S, _MAX_TEXTS, _MAX_URGENT, _LAST_TEXTS_S = 1.05, 300, 10, 5.0


class Link(PoseSource):
    is_live = True

    def __init__(self, options: PoseOptions, video: Broadcast | None = None, records: bool = False) -> None:
        """`options.pose` is its address. With `video`, it is a camera too."""
        super().__init__()
        self._video, self.heard = video, Heard() if records else None
        self._camera: Camera | None = None
        self.arming: tuple[bool, float] | None = None
        """Whether the autopilot was last heard to be armed, and since when by `time.monotonic()`."""
        self.address, self._options = os.fspath(options.pose), options
        self._open, listens = opener(self.address)
        self._codec = dialect().MAVLink(None, 1, _COMPONENT)
        self._state: AutopilotState | None = None
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._texts, self._urgent = deque[tuple[int, bytes]](), deque[tuple[int, bytes]](maxlen=_MAX_URGENT)
        self._syncs: deque[int] = deque(maxlen=4)
        self._started = time.monotonic()
        self._heard = self._asked = self._texted = self._beat = -_KEPT_S
        self._positions = 0
        try:
            first = self._open() if listens else None
        except OSError as error:
            raise InputError(
                f"{self.address} cannot be opened ({error.strerror or error}). If a ground station has that "
                "port, have it or a router forward MAVLink to another."
            ) from None
        self._thread = threading.Thread(target=self._keep_up, args=[first], name="mavlink", daemon=True)
        self._thread.start()

    @property
    def is_up(self) -> bool:
        return time.monotonic() - self._heard < _SILENT_S

    @property
    def silent_s(self) -> float:
        return time.monotonic() - max(self._heard, self._started)

    def pose_of(self, frame: Frame) -> Pose | None:
        """It also dates the frame by the autopilot's GPS, since a board may have no clock battery."""
        t = time.monotonic() if frame.arrived is None else frame.arrived
        frame.link_t = t + self.heard.to_date_s if self.heard else None
        with self._lock:
            if not self._state:
                return None
            if (to_utc_s := self._state.clock.to_utc_s) is not None:
                frame.utc = datetime.fromtimestamp(t + to_utc_s, timezone.utc)
            return self._state.pose_at(t - (self._options.camera_delay_ms or 0) / 1000)

    def say(self, text: str) -> bool:
        """Queues status text, which waits while the link is down. False if too much is waiting."""
        has_room = len(self._texts) < _MAX_TEXTS
        if has_room:
            self._texts.append((_WARNING, _as_text(text)))
        return has_room

    def say_first(self, text: str, is_quiet: bool = False) -> None:
        """Of skytile itself. It goes ahead of the finds. A quiet one is listed, and not spoken."""
        self._urgent.append((_INFO if is_quiet else _WARNING, _as_text(f"skytile: {text}")))

    def drop_texts(self) -> int:
        """Those that `say` has queued. It returns their number."""
        dropped, self._texts = self._texts, deque()
        return len(dropped)

    def flush(self) -> int:
        """Gives the last texts a few seconds, and returns the number that are still unsent."""
        until = time.monotonic() + _LAST_TEXTS_S
        while (self._texts or self._urgent) and self.is_up and time.monotonic() < until:
            time.sleep(POLL_S)
        return len(self._texts)

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _keep_up(self, transport: Transport | None) -> None:
        while transport or not self._closing.is_set():
            try:
                with closing(transport or self._open()) as opened:
                    transport = None
                    self._talk(opened)
            except OSError as error:
                self.warn(f"{self.address} failed ({gist(error)}). skytile keeps trying it.")
                self._closing.wait(0.5)

    def _talk(self, transport: Transport) -> None:
        """Until it is closed, or so long silent that the other end may have gone without a word."""
        parser, opened = dialect().MAVLink(None), time.monotonic()
        parser.robust_parsing = True
        while not self._closing.is_set():
            content, now = transport.read(), time.monotonic()
            messages = parser.parse_buffer(content) if content else None
            for message in messages or ():
                if self._take(message, now):
                    transport.keep_peer()
            said = [(self._codec, self._due(now)), *self._of_the_camera(messages or (), now)]
            for codec, message in ((codec, each) for codec, own in said for each in own):
                send(message, codec, transport.write)
            if now - max(self._heard, opened) > _REOPEN_S:
                return

    def _take(self, message: Any, now: float) -> bool:
        """Whether it came from our autopilot, which is the first that was heard."""
        if message.get_msgId() < 0:  # noise, or a message that pymavlink does not know
            return False
        if self.heard:
            self.heard.add(now, bytes(message.get_msgbuf()))
        with self._lock:
            if self._state is None and not is_autopilots_heartbeat(message):
                return False
            is_first = self._state is None
            self._state = self._state or AutopilotState(message, self._options, True, self.warnings)
            if self._state.take(message, now) or is_first:
                self._codec.srcSystem = message.get_srcSystem()
                self._asked = self._beat = -_KEPT_S
            if sender(message) != self._state.autopilot:
                return False
            if message.get_msgId() == state.TIMESYNC and message.tc1 and message.ts1 in self._syncs:
                self._state.clock.synchronise(message.ts1 / 1e9, message.tc1 / 1e9, now)
        self._heard = now
        if message.get_msgId() == state.GLOBAL_POSITION_INT:
            self._positions += 1
        elif message.get_msgId() == state.HEARTBEAT:
            is_armed = bool(message.base_mode & _ARMED)
            self.arming = self.arming if self.arming and self.arming[0] == is_armed else (is_armed, now)
        return True

    def _of_the_camera(self, heard: Sequence[Any], now: float) -> Iterator[tuple[Any, Iterator[Any]]]:
        if self._video and self._state:
            camera = self._camera = self._camera or Camera(self._video, self._state.autopilot[0])
            yield from ((camera.codec, camera.answers(message)) for message in heard)
            yield from ((self._codec, refusals(message, self._codec)) for message in heard)
            yield camera.codec, camera.heartbeat(now)

    def _due(self, now: float) -> Iterator[Any]:
        codec, known = self._codec, self._state
        if now - self._beat >= 1:
            self._beat = now
            yield codec.heartbeat_encode(_ONBOARD_COMPUTER, _NO_AUTOPILOT, 0, 0, _ACTIVE)
            self._check(now)
            if known and self.is_up:
                self._syncs.append(time.monotonic_ns())
                yield codec.timesync_encode(0, self._syncs[-1])
        if not known or not self.is_up:
            return
        # A reboot forgets the rates, and a ground station may set its own.
        if (since_s := now - self._asked) >= _ASK_AGAIN_S:
            if self._positions < since_s * _RATES_HZ[state.GLOBAL_POSITION_INT] / 2:
                for kind, hz in _RATES_HZ.items():
                    parameters = kind, 1e6 / hz, 0, 0, 0, 0, 0
                    yield codec.command_long_encode(*known.autopilot, SET_MESSAGE_INTERVAL, 0, *parameters)
                if since_s < 2 * _ASK_AGAIN_S:
                    for stream, hz in _OLD_STREAMS_HZ.items():
                        yield codec.request_data_stream_encode(*known.autopilot, stream, hz, 1)
            self._asked, self._positions = now, 0
        # A text is sent only just after the autopilot was heard, so that few are lost as the link drops.
        texts = self._urgent or self._texts
        if texts and now - self._texted >= _TEXT_EVERY_S and now == self._heard:
            self._texted = now
            yield codec.statustext_encode(*texts[0])
            texts.popleft()

    def _check(self, now: float) -> None:
        if self._state:
            with self._lock:
                self._state.forget_before(now - _KEPT_S)
            if not self.is_up:
                self.warn(
                    f"The autopilot on {self.address} went silent. Frames have no pose until it is back."
                )
        elif now - self._started > _ASK_AGAIN_S:
            self.warn(
                f"No autopilot has been heard on {self.address}, so the frames have no pose. Check the port, "
                "its rate, and that the autopilot sends MAVLink there."
            )


def _as_text(text: str) -> bytes:
    return text.encode("ascii", "replace")[:TEXT_BYTES]
