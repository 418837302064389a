"""A Tello's state packets, and what can be concluded from a run of them."""

import math
from dataclasses import dataclass

NO_TOF = 6553
TOF_FLOOR_CM = 10
DOWN_AFTER_S = 3.0


@dataclass(frozen=True)
class State:
    t: float
    height_cm: int
    """The aircraft's own figure: in steps of 10, and well under the true height."""
    tof_cm: int
    baro_cm: float
    yaw_deg: int
    pitch_deg: int
    roll_deg: int
    battery_pct: int
    temperature_c: int
    motor_s: int
    pulse: tuple[str, ...]
    """The barometer and the accelerometers, which never stand still in a live packet."""


def parse_fields(packet: bytes) -> dict[str, str]:
    pairs = (field.partition(":") for field in packet.decode("ascii", errors="replace").strip().split(";"))
    return {name: value for name, _, value in pairs}


def parse_state(t: float, packet: bytes) -> State | None:
    """None for anything that is not a whole state packet."""
    fields = parse_fields(packet)
    try:
        h, tof, yaw, pitch, roll, bat, hot, motor = (
            int(fields[name]) for name in ("h", "tof", "yaw", "pitch", "roll", "bat", "temph", "time")
        )
        pulse = tuple(fields[name] for name in ("baro", "agx", "agy", "agz"))
        return State(t, h, tof, round(float(fields["baro"]) * 100), yaw, pitch, roll, bat, hot, motor, pulse)
    except (KeyError, ValueError, OverflowError):
        return None


class StateMonitor:
    """Whether the state is live, and whether the motors run. `tof` proves neither."""

    def __init__(self, gap_s: float) -> None:
        self.latest: State | None = None
        self.live_t = -math.inf
        """When a packet last differed from the one before."""
        self.motors_t = -math.inf
        """When the motor time last advanced."""
        self._unbroken_t, self._gap_s = math.inf, gap_s

    def add(self, state: State) -> None:
        before, self.latest = self.latest, state
        if before is None:
            return
        if state.motor_s != before.motor_s:
            self.motors_t = state.t
        if state.pulse != before.pulse:
            if state.t - self.live_t > self._gap_s:
                self._unbroken_t = state.t
            self.live_t = state.t

    @property
    def still_s(self) -> float:
        """For how long live state has shown the motor time standing still."""
        return max(0.0, self.live_t - max(self.motors_t, self._unbroken_t))


class HeightFilter:
    """Height above the ground: the barometer carries it, and `tof` pulls it true when it is believable."""

    _PULL_S, _SMOOTH_S = 0.8, 0.15
    _GATE_CM, _GATE_SHARE = 45.0, 0.08
    _DOUBT_S = 3.0

    def __init__(self) -> None:
        self.height_cm = 0.0
        self.baro_height_cm = 0.0
        """By the barometer alone, above the first reading."""
        self._offset_cm = self._doubted_s = 0.0
        self._first_baro_cm: float | None = None
        self._t = -math.inf

    def add(self, t: float, tof_cm: float, baro_cm: float) -> float:
        dt, self._t = min(0.5, max(0.0, t - self._t)), t
        if self._first_baro_cm is None:
            self._first_baro_cm = baro_cm
        by_baro = baro_cm - self._first_baro_cm
        self.baro_height_cm += (by_baro - self.baro_height_cm) * -math.expm1(-dt / self._SMOOTH_S)
        height = self.baro_height_cm + self._offset_cm
        if tof_cm != NO_TOF:
            error = (tof_cm if tof_cm > TOF_FLOOR_CM else 0) - height
            is_near = abs(error) <= self._GATE_CM + self._GATE_SHARE * height
            self._doubted_s = 0 if is_near else self._doubted_s + dt
            # A reading that stays away is new ground, or a drifted barometer. The floor value is neither.
            if is_near or (self._doubted_s > self._DOUBT_S and tof_cm > TOF_FLOOR_CM):
                self._offset_cm += error * -math.expm1(-dt / self._PULL_S)
        self.height_cm = max(0.0, self.baro_height_cm + self._offset_cm)
        return self.height_cm
