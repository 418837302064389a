"""A ground station's `.tlog`: each packet follows the time of its arrival."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from skytile_edge.errors import InputError
from skytile_edge.frame import Frame
from skytile_edge.pose import Pose
from skytile_ground.mavlink import gimbal, state
from skytile_ground.mavlink.state import AutopilotState, dialect, is_autopilots_heartbeat, sender

MAX_BYTES = 1 << 30
_WANTED = {
    *(
        state.HEARTBEAT,
        state.GPS_RAW_INT,
        state.ATTITUDE,
        state.ATTITUDE_QUATERNION,
        state.GLOBAL_POSITION_INT,
    ),
    *gimbal.MESSAGES,
}
_RECORD = re.compile(rb"\x00[\x00-\x0f].{6}[\xfd\xfe].{7}", re.S)  # microseconds, then a packet's start
_VERSION_2, _SIGNATURE_BYTES = 0xFD, 13


class TelemetryLog:
    def __init__(self, path: Path, follow_course: bool) -> None:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES >> 30} GiB, the most that is read. Split it.")
        content = path.read_bytes()
        beats = (message for _, message in _messages(content) if is_autopilots_heartbeat(message))
        if (heartbeat := next(beats, None)) is None:
            raise InputError(f"{path} is not a telemetry log, or holds no autopilot's heartbeat.")
        self._boots, start = [AutopilotState(sender(heartbeat), follow_course)], None
        for t, message in _messages(content):
            if self._boots[-1].has_rebooted(message):
                self._boots.append(AutopilotState(sender(heartbeat), follow_course))
            self._boots[-1].take(message, t)
            start = t if start is None else start
        ends = [span[1] for boot in self._boots if (span := boot.span)]
        if start is None or not ends:
            raise InputError(f"{path} holds no position: it has no GLOBAL_POSITION_INT with a GPS fix.")
        self.span = start, ends[-1]

    def pose_at(self, t: float, frame: Frame) -> Pose | None:
        return next(filter(None, (boot.pose_at(t) for boot in self._boots)), None)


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
        if kind in _WANTED:
            try:
                message = parser.decode(bytearray(content[start:at]))
            except mavlink.MAVError:
                at = start
            else:
                yield int.from_bytes(content[start - 8 : start], "big") / 1e6, message
