"""What the pilot knows of the aircraft, and the reasons that it gives not to take off, or to land."""

import re

from skytile_capture.control.pilot import StateEstimate
from skytile_capture.options import FlightOptions
from skytile_capture.processes.clock import Clock
from skytile_capture.tello.state import DOWN_AFTER_S, HeightFilter, State, StateMonitor, parse_state
from skytile_flightcards.limits import LAND_BATTERY_PCT
from skytile_flightcards.plan import Plan

STALE_S = 1.5
WARM_C = 85
_BARO_SLACK_CM = 150  # the rotors' wash and the weather both move it

_ERRORS = re.compile("error|out of range|forced stop", re.IGNORECASE)
_ADVICE = {
    "no valid imu": "its downward camera has no lock; fly in more light, over ground with a pattern",
    "not joystick": "it was still busy, or lost its position",
    "auto land": "it is landing by itself",
}


class Failsafe:
    def __init__(self, plan: Plan, clock: Clock, options: FlightOptions) -> None:
        self._landing_c = options.max_flight_c
        self._refusal_c = min(options.max_takeoff_c, self._landing_c)  # or it would be landed at once
        self.warnings: list[str] = []
        self._plan, self._stale_s = plan, clock.patience(STALE_S)
        self.monitor, self.height = StateMonitor(clock.patience(1.0)), HeightFilter()
        self.has_replied = False
        self.takeoff_t: float | None = None
        self._takeoff_baro_cm = 0.0
        self._acknowledged = False
        self._error = ""

    def state_packet(self, t: float, packet: bytes) -> None:
        if state := parse_state(t, packet):
            self.monitor.add(state)
            self.height.add(t, state.tof_cm, state.baro_cm)
            if state.temperature_c >= WARM_C and not self.warnings:
                self.warnings.append(
                    f"The aircraft is at {state.temperature_c} °C. It heats on the ground, so do not leave "
                    f"it standing. It is landed at {self._landing_c} °C."
                )

    def reply(self, t: float, text: str) -> None:
        self.has_replied = True
        if self.takeoff_t is not None and t >= self.takeoff_t:
            self._acknowledged |= text.lower() == "ok" and self.monitor.motors_t > self.takeoff_t
            self._error = self._error or (text if _ERRORS.search(text) else "")

    def take_off(self, now: float) -> None:
        self.takeoff_t, self._takeoff_baro_cm = now, self.height.baro_height_cm

    def estimate(self, now: float, state: State) -> StateEstimate:
        motors_run = self.takeoff_t is not None and self.monitor.motors_t > self.takeoff_t
        return StateEstimate(now, self.height.height_cm, state.yaw_deg, motors_run, self._acknowledged)

    def is_live(self, now: float) -> bool:
        return now - self.monitor.live_t <= self._stale_s

    def refusal(self, now: float, state: State) -> str | None:
        """Why not to take off."""
        if not self.is_live(now):
            return "The aircraft's state has stopped or is frozen. Switch it off and on, and join its Wi-Fi."
        if now - self.monitor.motors_t < DOWN_AFTER_S:
            return "The aircraft's motors are already running, so it is told to land."
        if state.battery_pct < self._plan.battery_pct:
            return (
                f"The battery is at {state.battery_pct}%, and this card needs {self._plan.battery_pct}%. "
                "Charge it, or shorten the card with --set."
            )
        if state.temperature_c >= self._refusal_c:
            return (
                f"The aircraft is at {state.temperature_c} °C, and must be under {self._refusal_c} "
                "to take off. Switch it off in the shade for a few minutes, or raise --max-takeoff-c."
            )
        return None

    def reason_to_land(self, now: float, state: State) -> str | None:
        ceiling_cm = self._plan.ceiling_cm
        if self._error.strip().lower() == "error" and not self.estimate(now, state).motors_run:
            return (
                f"the aircraft refused to take off, and said only 'error' (battery {state.battery_pct}%, "
                f"{state.temperature_c} °C). Try a fresh battery, level ground with a pattern, more light, "
                "or letting it cool; then calibrate its IMU in the Tello app"
            )
        if self._error:
            advice = next((f": {text}" for key, text in _ADVICE.items() if key in self._error.lower()), "")
            return f"the aircraft reported {self._error!r}{advice}"
        if not self.is_live(now):
            return (
                "the telemetry was stale" if now - state.t > self._stale_s / 2 else "the telemetry was frozen"
            )
        if state.battery_pct <= LAND_BATTERY_PCT:
            return f"the battery was low ({state.battery_pct}%)"
        if state.temperature_c >= self._landing_c:
            return f"the aircraft was too hot ({state.temperature_c} °C)"
        # The barometer has its own say, in case tof has settled on a wrong height.
        by_baro_cm = self.height.baro_height_cm - self._takeoff_baro_cm - _BARO_SLACK_CM
        if max(self.height.height_cm, by_baro_cm) > ceiling_cm:
            return f"it rose above the ceiling of {ceiling_cm:.0f} cm"
        if self.estimate(now, state).motors_run and self.monitor.still_s >= DOWN_AFTER_S:
            return "the motors stopped"
        return None
