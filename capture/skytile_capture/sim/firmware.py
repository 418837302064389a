"""The text commands of SDK 1.3, as a plain Tello answers them. No sockets: commands in, replies out."""

import math
import re

from skytile_capture.sim.airframe import Airframe, Glide
from skytile_capture.sim.faults import Faults
from skytile_capture.tello.state import parse_fields
from skytile_flightcards.sticks import Sticks, rotated

AUTO_LAND_S = 15.0
_STEP_S = 0.02
_TURN_DEG_S = 60.0
_MIN_TAKEOFF_PCT, _MIN_FLIP_PCT = 10, 50
_DIRECTIONS = {
    "forward": (1, 0, 0),
    "back": (-1, 0, 0),
    "right": (0, 1, 0),
    "left": (0, -1, 0),
    "up": (0, 0, 1),
    "down": (0, 0, -1),
}
_QUERIES = {
    "battery?": "{bat}",
    "time?": "{time}s",
    "wifi?": "90",
    "height?": "{dm}dm",
    "temp?": "{templ}~{temph}C",
    "attitude?": "pitch:{pitch};roll:{roll};yaw:{yaw};",
    "baro?": "{baro}",
    "acceleration?": "agx:{agx};agy:{agy};agz:{agz};",
    "tof?": "{tof}0mm",
    "speed?": "{speed:.1f}",
}


class Firmware:
    def __init__(self, airframe: Airframe, faults: Faults, auto_land: bool) -> None:
        self.airframe, self._faults, self._auto_land = airframe, faults, auto_land
        self.in_sdk_mode = self.streaming = False
        self._speed_cm_s = 50.0
        self._last_command_t = 0.0
        self._owes_ok = self._told_of_imu = self._has_stalled = False
        self._lands_ignored = 0

    def obey(self, text: str) -> str | None:
        """The immediate reply, if there is one. An action is answered by `advance`, when it ends."""
        self.in_sdk_mode |= text == "command"
        if not self.in_sdk_mode:
            return None
        craft, (word, *arguments) = self.airframe, text.split() or [""]
        self._last_command_t = craft.pose.t
        numbers = [int(value) for value in arguments if re.fullmatch(r"-?\d{1,5}", value)]
        if word in _QUERIES:
            fields = parse_fields(craft.state_packet())
            return _QUERIES[word].format(**fields, dm=int(fields["h"]) // 10, speed=self._speed_cm_s) + "\r\n"
        match word, numbers:
            case "command", []:
                return "ok"
            case "streamon" | "streamoff", []:
                self.streaming = word == "streamon"
                return "ok"
            case "rc", [*sticks] if len(sticks) == 4:
                if craft.phase == "flying":
                    craft.sticks = Sticks(*(max(-100, min(100, stick)) for stick in sticks))
                return None
            case "emergency", []:
                self._owes_ok = False
                if craft.phase != "ground":
                    craft.enter("falling")
                return None
            case "takeoff", []:
                return self._takeoff()
            case "land", []:
                return self._land()
            case "speed", [speed]:
                if not 10 <= speed <= 100:
                    return "out of range"
                self._speed_cm_s = speed
                return "ok"
        if word in (*_DIRECTIONS, "cw", "ccw", "go", "curve", "flip"):
            return self._glide(word, numbers)
        return "error" if word in ("rc", "speed") else f"unknown command: {word}"

    def advance(self, t: float) -> list[str]:
        """Fly on to time `t`, and return what the aircraft says on the way."""
        craft, said = self.airframe, []
        while craft.pose.t < t:
            craft.advance(min(_STEP_S, t - craft.pose.t + 1e-9))
            if self._owes_ok and not craft.is_busy:
                self._owes_ok = False
                said.append("ok")
            is_forgotten = craft.pose.t - self._last_command_t > AUTO_LAND_S
            if is_forgotten and self._auto_land and craft.phase == "flying":
                craft.enter("landing")
        if self._faults.on("video-stall", t) and not self._has_stalled:
            self.streaming, self._has_stalled = False, True
        if self._faults.on("imu-error", t) and not self._told_of_imu:
            self._told_of_imu = True
            said.append("error No valid imu")
        return said

    def _takeoff(self) -> str | None:
        craft = self.airframe
        if self._faults.on("lost-takeoff", craft.pose.t):
            return None
        is_refused = self._faults.on("refused-takeoff", craft.pose.t)
        if is_refused or craft.phase != "ground" or craft.battery_pct <= _MIN_TAKEOFF_PCT:
            return "error"
        craft.enter("takeoff")
        self._faults.takeoff_t, self._owes_ok = craft.pose.t, True
        return None

    def _land(self) -> str | None:
        craft = self.airframe
        if craft.phase == "ground":
            return "error"
        if craft.phase != "flying":  # a real one ignores it during takeoff too
            return None
        if self._faults.on("ignored-land", craft.pose.t) and self._lands_ignored < 3:
            self._lands_ignored += 1
            return None
        craft.enter("landing")
        self._owes_ok = True
        return None

    def _glide(self, word: str, numbers: list[int]) -> str | None:
        craft = self.airframe
        if craft.phase != "flying" or craft.is_busy:
            return "error Motor stop" if craft.phase == "ground" else "error Not joystick"
        if self._faults.on("imu-error", craft.pose.t):
            return "error No valid imu"
        forward = right = up = turn = 0.0
        speed = self._speed_cm_s
        match word, numbers:
            case _, [cm] if word in _DIRECTIONS and 20 <= cm <= 500:
                forward, right, up = (cm * part for part in _DIRECTIONS[word])
            case "cw" | "ccw", [degrees] if 1 <= degrees <= 3600:
                turn = degrees if word == "cw" else -degrees
            case ("go", [x, y, z, speed]) | ("curve", [_, _, _, x, y, z, speed]) if (
                20 < max(abs(x), abs(y), abs(z)) <= 500 and 10 <= speed <= 100
            ):
                forward, right, up = x, -y, z  # a curve is flown straight to its end
            case "flip", []:
                if craft.battery_pct < _MIN_FLIP_PCT:
                    return "error"
            case _:
                return "out of range"
        seconds = 1 + math.hypot(forward, right, up) / speed + abs(turn) / _TURN_DEG_S
        dx, dy = rotated(forward, right, craft.pose.heading_deg)
        craft.glide = Glide(
            (dx / seconds, dy / seconds, up / seconds, turn / seconds), craft.pose.t + seconds
        )
        self._owes_ok = True
        return None
