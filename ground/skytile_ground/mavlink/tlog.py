"""A ground station's `.tlog`: each packet follows the time of its arrival."""

import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from skytile_edge.errors import InputError
from skytile_edge.pose import Pose
from skytile_edge.sizes import Size
from skytile_ground.flight_log import FlightLog
from skytile_ground.mavlink import state
from skytile_ground.mavlink.state import AutopilotState, dialect, is_autopilots_heartbeat
from skytile_ground.pose_options import PoseOptions
from skytile_ground.series import MAX_GAP_S

MAX_BYTES = 1 << 30
_RECORD = re.compile(rb"\x00[\x00-\x0f].{6}[\xfd\xfe].{7}", re.S)  # microseconds, then a packet's start
_VERSION_2, _SIGNATURE_BYTES = 0xFD, 13


class TelemetryLog(FlightLog):
    def __init__(
        self,
        path: Path,
        heartbeat: Any,
        messages: Iterable[tuple[float, Any]],
        options: PoseOptions,
        start: float | None = None,
    ) -> None:
        """Each message comes with its time. With no `start`, the first one's is that."""
        self.warnings = []
        self._state = AutopilotState(heartbeat, options, False, self.warnings)
        latest = -math.inf
        for t, message in messages:
            if self._state.take(message, t) and t < latest - MAX_GAP_S:
                raise InputError(
                    f"{path} goes back in time by both of its clocks, as if a later flight's log came first "
                    "in it. Give one flight's log."
                )
            if message.get_msgId() == state.GLOBAL_POSITION_INT:
                latest = t
            start = t if start is None else start
        self.times, self.to_utc_s = self._state.times, self._state.clock.to_utc_s
        if start is None or not self.times:
            raise InputError(f"{path} holds no position with a GPS fix.")
        self.span = start, self.times[-1]

    def pose_at(self, t: float, size: Size | None = None) -> Pose | None:
        return self._state.pose_at(t)


def read_tlog(path: Path, options: PoseOptions) -> TelemetryLog:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES >> 30} GiB, the most that is read. Split it.")
    content = path.read_bytes()
    beats = (message for _, message in _messages(content) if is_autopilots_heartbeat(message))
    if (heartbeat := next(beats, None)) is None:
        raise InputError(f"{path} is not a telemetry log, or holds no autopilot's heartbeat.")
    return TelemetryLog(path, heartbeat, _messages(content), options)


def _messages(content: bytes) -> Iterator[tuple[float, Any]]:
    """It passes over damage, and decodes only what gives a pose."""
    mavlink, at = dialect(), 0
    parser = mavlink.MAVLink(None)
    while record := _RECORD.search(content, at):
        start = record.start() + 8
        if content[start] == _VERSION_2:
            length = 12 + content[start + 1] + _SIGNATURE_BYTES * (content[start + 2] & 1)
            kind = int.from_bytes(content[start + 7 : start + 10], "little")
        else:
            length, kind = 8 + content[start + 1], content[start + 5]
        at = start + length
        if kind in state.MESSAGES:
            try:
                message = parser.decode(bytearray(content[start:at]))
            except mavlink.MAVError:
                at = start
            else:
                yield int.from_bytes(content[start - 8 : start], "big") / 1e6, message
