"""The one process that talks to the aircraft. Whatever happens to the others, it ends by landing.

The pilot's setpoint gives the mode and the sticks, and arrives over and over: it is also the heartbeat.
"""

import math
from collections.abc import Callable
from typing import Any, Literal

from skytile_capture.processes import system
from skytile_capture.processes.child import ChildProcess
from skytile_capture.processes.clock import Clock
from skytile_capture.tello.client import TelloClient
from skytile_capture.tello.endpoint import Endpoint
from skytile_capture.tello.state import DOWN_AFTER_S, StateMonitor, parse_state

Mode = Literal["ground", "fly", "land", "cut"]
Ending = Literal["down", "unconfirmed"]

TICK_S = 0.05
ZERO_STICKS_AFTER_S = 0.3
LAND_AFTER_S = 3.0
GIVE_UP_AFTER_S = 30.0
TAKEOFF_PENDING_S = 10.0
EXIT_CODES: dict[Ending, int] = {"down": 0, "unconfirmed": 3}
_REPEAT_S = {"command": 1.0, "streamon": 2.0, "land": 1.0, "emergency": 0.1}
_CENTRED = (0, 0, 0, 0)


class Link:
    """The decisions, with no sockets: `send` reaches the aircraft, and `note` the recording."""

    def __init__(
        self, send: Callable[[str], None], note: Callable[..., None], clock: Clock, now: float
    ) -> None:
        self._send, self._note, self._clock = send, note, clock
        self.monitor = StateMonitor(clock.patience(1.0))
        self.takeoff_t: float | None = None
        self.landing_t: float | None = None
        self.reason = ""
        self._setpoint: dict[str, Any] = {"mode": "ground", "sticks": _CENTRED, "has_video": True}
        self._setpoint_t = now
        self._sent_t: dict[str, float] = {}
        self._is_cutting = False

    def obey(self, setpoint: dict[str, Any], now: float) -> None:
        self._setpoint, self._setpoint_t = setpoint, now
        self._is_cutting |= setpoint["mode"] == "cut"
        if setpoint["mode"] in ("land", "cut"):
            self.land(setpoint["reason"], now)

    def land(self, reason: str, now: float) -> None:
        """There is no way back from this."""
        if self.landing_t is None:
            self.landing_t, self.reason = now, reason
            if self.takeoff_t is not None:
                self._send("rc 0 0 0 0")  # the last sticks would stay in force if `land` were ignored
                self._note("event", t=now, note="land", reason=reason)

    def tick(self, now: float) -> Ending | None:
        silent_s = now - self._setpoint_t
        if silent_s > self._clock.patience(LAND_AFTER_S):
            self.land("the pilot's process was killed or suspended", now)
        is_steered = self.landing_t is None and silent_s <= ZERO_STICKS_AFTER_S
        sticks = self._setpoint["sticks"] if is_steered else _CENTRED
        self._note("sticks", t=now, sticks=sticks)
        if self.landing_t is not None:
            # No sticks from here on: they would hold off the aircraft's own auto-land.
            return self._keep_landing(now, self.landing_t)
        if self.monitor.latest is None:
            self._repeat("command", now)
            return None
        if self.takeoff_t is None and self._setpoint["mode"] == "fly":
            self.takeoff_t = now
            self._command("takeoff", now)  # once only; the state says whether it worked
            self._note("event", t=now, note="takeoff")
        elif not self._setpoint["has_video"]:
            self._repeat("streamon", now)
        self._send("rc {} {} {} {}".format(*sticks))
        return None

    def _keep_landing(self, now: float, landing_t: float) -> Ending | None:
        monitor = self.monitor
        if self.takeoff_t is None and monitor.motors_t == -math.inf:
            return "down"
        takeoff_t = -math.inf if self.takeoff_t is None else self.takeoff_t
        is_pending = monitor.motors_t < takeoff_t and monitor.live_t < takeoff_t + TAKEOFF_PENDING_S
        # Even one that seems to be down is told to land: that costs nothing if it is.
        if monitor.still_s >= DOWN_AFTER_S and not is_pending and "land" in self._sent_t:
            return "down"
        if now - landing_t > GIVE_UP_AFTER_S:
            return "unconfirmed"
        if self._is_cutting:
            self._repeat("emergency", now)
        if now - max(monitor.live_t, landing_t) > LAND_AFTER_S:
            self._repeat("command", now)  # after a new Wi-Fi connection it may need this
        self._repeat("land", now)
        return None

    def _repeat(self, command: str, now: float) -> None:
        if now - self._sent_t.get(command, -math.inf) >= _REPEAT_S[command]:
            self._command(command, now)

    def _command(self, command: str, now: float) -> None:
        self._sent_t[command] = now
        self._send(command)
        self._note("sent", t=now, text=command)


def run_link(
    child: ChildProcess, endpoint: Endpoint, clock: Clock, takeoff_t: float | None, reason: str
) -> int:
    """With a `takeoff_t`, this link replaces one that died, and only lands."""
    client = TelloClient(endpoint)

    def note(kind: str, **fields: Any) -> None:
        child.tell(kind, **fields)
        child.mail.send("recorder", kind, **fields)

    link, due = Link(client.send, note, clock, clock.now()), 0.0
    if takeoff_t is not None:
        link.takeoff_t = takeoff_t
        link.land(reason, clock.now())
    ending: Ending | None = None
    with system.awake():
        try:
            while ending is None:
                child.mail.wait(clock.real_until(due), client.state_socket)
                now = clock.now()
                for packet in client.state_packets():
                    if state := parse_state(now, packet):
                        link.monitor.add(state)
                    note("state", t=now, text=packet.decode("latin-1"))
                for reply in client.replies():
                    note("reply", t=now, text=reply)
                for setpoint in child.mail.receive():
                    link.obey(setpoint, now)
                if now >= due:
                    due = max(due + TICK_S, now)
                    ending = link.tick(now)
        finally:
            if ending is None:  # a fault here, and perhaps no parent left to start another link
                client.send("land")
    if ending == "down":
        client.send("streamoff")  # the camera heats an aircraft that stands still
    note("ended", t=clock.now(), ending=ending, reason=link.reason)
    return EXIT_CODES[ending]
