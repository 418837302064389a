"""How a Tello moves, with the rates and lags that real logs show, and what its sensors say of it."""

import math
import random
from dataclasses import dataclass
from typing import Literal

from skytile_capture.sim.faults import Faults
from skytile_capture.tello.state import NO_TOF
from skytile_flightcards.limits import TAKEOFF_HEIGHT_CM
from skytile_flightcards.sticks import Gains, LocalPose, Sticks, rotated

Phase = Literal["ground", "takeoff", "flying", "landing", "falling"]

_SPIN_UP_S, _TAKEOFF_S = 0.9, 5.0
_LAG_S = (0.4, 0.4, 0.5, 0.3)  # x, y, up, yaw
_UD_DEAD_BAND = 10
_LANDING_CM_S, _CEILING_CM = 55.0, 1000.0
_SECONDS_PER_PCT, _FLAT_BATTERY_S, _FORCED_LANDING_PCT = 3.0, 20.0, 10


@dataclass
class Glide:
    """A move or a turn that a text command asked for: x, y, up and yaw for each second, until a time."""

    rates: tuple[float, float, float, float]
    until_t: float


class Airframe:
    def __init__(self, faults: Faults, battery_pct: float) -> None:
        self.pose, self.sticks = LocalPose(), Sticks()
        self.phase: Phase = "ground"
        self.glide: Glide | None = None
        self.battery_pct, self.motor_s, self.temperature_c = battery_pct, 0.0, 58.0
        self._faults, self.gains = faults, Gains()
        self._rates = [0.0] * 4
        self._phase_t = self._takeoff_motor_s = 0.0
        self._random = random.Random(0)

    @property
    def is_busy(self) -> bool:
        return self.phase in ("takeoff", "landing") or self.glide is not None

    def enter(self, phase: Phase) -> None:
        self.phase, self._phase_t, self.sticks, self.glide = phase, self.pose.t, Sticks(), None
        if phase == "takeoff":
            self._takeoff_motor_s = self.motor_s

    def advance(self, dt: float) -> None:
        t, in_phase_s = self.pose.t, self.pose.t - self._phase_t
        if self.glide and t >= self.glide.until_t:
            self.glide = None
        if self.phase == "takeoff" and in_phase_s >= _TAKEOFF_S:
            self.enter("flying")
        elif self.phase in ("landing", "falling") and self.pose.height_cm <= 0:
            self.enter("ground")
        elif self.phase == "flying" and self._faults.on("motor-stop", t):
            self.enter("falling")
        elif self.phase == "flying" and self.battery_pct <= _FORCED_LANDING_PCT:
            self.enter("landing")

        wanted = self._wanted_rates(in_phase_s)
        self._rates = [
            0.0 if self.phase == "ground" else rate + (goal - rate) * -math.expm1(-dt / lag)
            for rate, goal, lag in zip(self._rates, wanted, _LAG_S, strict=True)
        ]
        x, y, up, yaw = (rate * dt for rate in self._rates)
        pose = self.pose
        height = min(_CEILING_CM, max(0.0, pose.height_cm + up))
        self.pose = LocalPose(t + dt, pose.x_cm + x, pose.y_cm + y, height, pose.heading_deg + yaw)
        self._wear(dt)

    def camera_pose(self) -> LocalPose:
        """The pose, with the small sway of a hover."""
        if self.phase == "ground":
            return self.pose
        t = self.pose.t
        return self.pose.moved(0, right_cm=math.sin(1.3 * t), turn_deg=0.2 * math.sin(2.1 * t))

    def state_packet(self) -> bytes:
        noise, t, height = self._random.gauss, self.pose.t, self.pose.height_cm
        shaking = 2 if self.phase == "ground" else 12
        tof = max(10, round(height + noise(0, 0.5 + 10 * (height / 600) ** 2)))
        if self._faults.on("tof-dropouts", t):
            cycle_s = self._faults.age("tof-dropouts", t) % 10
            if cycle_s < 3:
                tof = NO_TOF
            elif 6 < cycle_s < 7:
                tof = max(10, round(0.39 * tof))
        # The rotors' wash lifts the barometer in flight, and sinks it just above the ground.
        wash = 35 if height > 5 else 0
        if self.phase == "landing" and height < 25:
            wash = -280
        forward, right = rotated(self._rates[0], self._rates[1], -self.pose.heading_deg)
        fields = {
            "pitch": round(-forward / 5),
            "roll": round(right / 5.5),
            "yaw": (round(self.pose.heading_deg) + 180) % 360 - 180,
            "vgx": round(self._rates[0] / 10),
            "vgy": round(self._rates[1] / 10),
            "vgz": round(-self._rates[2] / 10),
            "templ": round(self.temperature_c) - 2,
            "temph": round(self.temperature_c),
            "tof": tof,
            "h": round(0.085 * height) * 10,
            "bat": math.ceil(self.battery_pct),
            "baro": f"{681.3 + (height + wash + noise(0, 3.5)) / 100:.2f}",
            "time": int(self.motor_s),
            "agx": f"{round(noise(-10, shaking))}.00",
            "agy": f"{round(noise(-3, shaking))}.00",
            "agz": f"{round(noise(-1000, shaking))}.00",
        }
        return "".join(f"{name}:{value};" for name, value in fields.items()).encode() + b"\r\n"

    def _wanted_rates(self, in_phase_s: float) -> tuple[float, ...]:
        t, height, gains, sticks = self.pose.t, self.pose.height_cm, self.gains, self.sticks
        if self.phase == "takeoff":
            return 0, 0, min(70, 1.1 * (TAKEOFF_HEIGHT_CM - height)) if in_phase_s > _SPIN_UP_S else 0, 0
        if self.phase != "flying":
            return 0, 0, -_LANDING_CM_S if self.phase == "landing" else -600, 0
        x, y = rotated(sticks.fb * gains.forward_cm_s, sticks.lr * gains.right_cm_s, self.pose.heading_deg)
        up = sticks.ud * gains.climb_cm_s if abs(sticks.ud) > _UD_DEAD_BAND else 0
        yaw = sticks.yaw * gains.yaw_deg_s
        if self.glide:
            x, y, up, yaw = self.glide.rates
        if self._faults.on("wind", t):
            x += 4 + 6 * math.sin(0.5 * t)
            y += 6 * math.sin(0.7 * t)
            up += 9 * math.sin(0.9 * t)
            yaw += 2 + 3 * math.sin(0.6 * t)
        if self._faults.on("updraft", t):
            up += 90
        return x, y, up, yaw

    def _wear(self, dt: float) -> None:
        t = self.pose.t
        if self.phase not in ("ground", "falling"):
            self.motor_s += dt
            if self.motor_s - self._takeoff_motor_s > _FLAT_BATTERY_S:
                self.battery_pct -= dt / _SECONDS_PER_PCT
        if self._faults.on("draining-battery", t) and self.battery_pct > 12:
            self.battery_pct = max(12, self.battery_pct - 6 * dt)
        if self._faults.on("overheating", t):
            self.temperature_c = min(120, self.temperature_c + 4 * dt)
