"""The autopilot of the simulated survey. It shares no code with the link that listens to it."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from skytile_capture.sim.drift import Drift
from skytile_capture.sim.lawnmower import DURATION_S, HOME, true_pose
from skytile_edge.libraries import library

TICK_S = 0.02
_SYSTEM, _COMPONENT, _QUADROTOR, _ARDUPILOT, _ARMED, _ACTIVE = 1, 1, 2, 3, 128, 4
_SET_MESSAGE_INTERVAL, _ACCEPTED, _UNSUPPORTED, _YAW_FROM_NOSE = 511, 0, 3, 32
_HEARTBEAT, _GPS, _ATTITUDE, _POSITION, _GIMBAL = 0, 24, 30, 33, 285
_UNASKED_S = {_HEARTBEAT: 1.0, _GPS: 1.0, _ATTITUDE: 0.25, _POSITION: 0.25, _GIMBAL: 0.25}
_STATED_MM, _START_US = 1500, 1_750_000_000_000_000


class Autopilot:
    def __init__(self, on_text: Callable[[str], None] = lambda text: None) -> None:
        self._mavlink, self._on_text = library("pymavlink.dialects.v20.ardupilotmega"), on_text
        self._codec = self._mavlink.MAVLink(None, _SYSTEM, _COMPONENT)
        self._codec.robust_parsing = True
        self._drift = Drift()
        self.boot(-600.0)

    def boot(self, now: float) -> None:
        """Its clock starts again, and it forgets the rates that it was asked for."""
        self._booted = now
        self._intervals_s = dict(_UNASKED_S)
        self._due = dict.fromkeys(_UNASKED_S, -math.inf)

    def packets(self, now: float, t: float) -> Iterator[bytes]:
        """What is due at `now`, which is `t` into the flight."""
        for kind, due in self._due.items():
            if now >= due:
                self._due[kind] = now + self._intervals_s[kind] - TICK_S / 2
                yield self._packed(self._message(kind, round((now - self._booted) * 1000), t))

    def answers(self, content: bytes, now: float) -> Iterator[bytes]:
        for message in self._codec.parse_buffer(content) or ():
            if message.get_type() == "TIMESYNC" and not message.tc1:
                yield self._packed(
                    self._codec.timesync_encode(round((now - self._booted) * 1e9), message.ts1)
                )
            elif message.get_type() == "STATUSTEXT":
                self._on_text(message.text)
            elif message.get_type() == "COMMAND_LONG":
                result = _UNSUPPORTED
                if message.command == _SET_MESSAGE_INTERVAL and message.param1 in self._due:
                    self._intervals_s[int(message.param1)] = max(message.param2 / 1e6, TICK_S)
                    result = _ACCEPTED
                yield self._packed(self._codec.command_ack_encode(message.command, result))

    def _message(self, kind: int, ms: int, t: float) -> Any:
        codec, pose, reported = self._codec, true_pose(t), self._drift.reported(t)
        lat, lon = round(reported.lat * 1e7), round(reported.lon * 1e7)
        height_mm = round(reported.height_m * 1000)
        altitude_mm = round(HOME[2] * 1000) + height_mm
        heading = math.radians((reported.yaw_deg + 180) % 360 - 180)
        speed = pose.speed_m_s * 100
        if kind == _HEARTBEAT:
            return codec.heartbeat_encode(_QUADROTOR, _ARDUPILOT, _ARMED, 0, _ACTIVE)
        if kind == _GPS:
            return codec.gps_raw_int_encode(
                ms * 1000, 3, lat, lon, altitude_mm, 90, 140, round(speed), 65535, 14, h_acc=_STATED_MM
            )
        if kind == _ATTITUDE:
            return codec.attitude_encode(ms, math.radians(pose.bank_deg), -speed / 10_000, heading, 0, 0, 0)
        if kind == _POSITION:
            velocity = round(speed * math.cos(heading)), round(speed * math.sin(heading)), 0
            centidegrees = round(math.degrees(heading) * 100) % 36_000
            return codec.global_position_int_encode(
                ms, lat, lon, altitude_mm, height_mm, *velocity, centidegrees
            )
        halves = np.radians([-reported.pitch_deg, reported.roll_deg]) / 2
        (cp, cr), (sp, sr) = np.cos(halves), np.sin(halves)
        quaternion = cr * cp, sr * cp, cr * sp, -sr * sp
        return codec.gimbal_device_attitude_status_encode(0, 0, ms, _YAW_FROM_NOSE, quaternion, 0, 0, 0, 0)

    def _packed(self, message: Any) -> bytes:
        self._codec.seq = (self._codec.seq + 1) % 256
        return bytes(message.pack(self._codec))


def telemetry_log() -> bytes:
    """As a ground station would have kept it, from the video's first frame on."""
    autopilot = Autopilot()
    return b"".join(
        (_START_US + round(t * 1e6)).to_bytes(8, "big") + packet
        for t in np.arange(0, DURATION_S + 0.5, TICK_S).tolist()
        for packet in autopilot.packets(t, t)
    )
