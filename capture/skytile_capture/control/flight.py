"""A flight from the parent's side: preflight, the card, and a landing whatever happens."""

import math
from collections.abc import Callable
from typing import Any

from skytile_capture.control import link, preflight
from skytile_capture.control.failsafe import STALE_S, Failsafe
from skytile_capture.control.keys import KeyBindings
from skytile_capture.control.mission import RUN, TRUTH, FlightResult, Mission, describe
from skytile_capture.control.pilot import AbortError, Pilot
from skytile_capture.control.video_watch import VideoWatch
from skytile_capture.control.watchers import COMPLETE, run_detector, run_window
from skytile_capture.options import SceneOptions
from skytile_capture.processes import system
from skytile_capture.processes.mailbox import Addresses, Mailbox, Message
from skytile_capture.processes.supervisor import Supervisor
from skytile_capture.recording.recorder import run_recorder
from skytile_capture.recording.writer import MANIFEST, SUFFIXES, part, write_manifest
from skytile_capture.sim.server import PLACE_OCCLUDER, serve_as_child
from skytile_edge.errors import CheckFailedError, gist
from skytile_edge.formats.files import remove
from skytile_flightcards.sticks import Sticks

_ENDINGS = {code: ending for ending, code in link.EXIT_CODES.items()}
_MAX_RESTARTS = 5
_WATCH_MOTORS_S = 1.5  # the motor time counts whole seconds


class Operator:
    """The person at the keyboard. Neither call may block. This one presses no key, and is shown nothing."""

    def keys(self) -> str | None:
        """What was pressed since the last call; None once the terminal has gone."""
        return ""

    def show(self, flight: "Flight") -> None:
        pass


def fly_mission(mission: Mission, operator: Operator) -> FlightResult:
    """Raises CheckFailedError, and leaves no files, if the aircraft was never told to take off."""
    stem = mission.stem
    preflight.check_laptop(mission.plan, mission.endpoint, stem.parent)
    part(stem, MANIFEST).touch(exist_ok=False)  # two flights in one second cannot share it
    write_manifest(stem, describe(mission))
    flight = Flight(mission, operator)
    flight.fly()
    if flight.failsafe.takeoff_t is None:
        for suffix in (RUN, *SUFFIXES, TRUTH):
            remove(part(stem, suffix))
        unconfirmed = " The landing is unconfirmed." if flight.ending == "unconfirmed" else ""
        raise CheckFailedError(f"No takeoff: {flight.reason.rstrip('.')}.{unconfirmed}")
    run = part(stem, RUN) if mission.detection else None
    landed, warnings = flight.ending == "down", tuple(flight.failsafe.warnings)
    return FlightResult(stem, run, flight.reason, landed, flight.pilot.measured, flight.lost_video, warnings)


class Flight:
    def __init__(self, mission: Mission, operator: Operator) -> None:
        self.mission, self._operator, self.clock = mission, operator, mission.clock
        options, addresses = mission.options, Addresses.new()
        self._mail, self.supervisor = Mailbox(addresses, "pilot"), Supervisor(addresses, self.clock)
        self.failsafe = Failsafe(mission.plan, self.clock, options)
        self.keys = KeyBindings()
        self.video = VideoWatch(self.clock)
        self.lost_video = False
        """No picture was coming when the flight ended."""
        self.pilot = Pilot(mission.plan, self._note, unattended=options.yes or not mission.is_attended)
        self.latest: dict[str, Message] = {}
        """The children's last message of each kind."""
        self.awaits_confirmation = False
        self.reason = ""
        """Why the flight is ending. Once it is set, the aircraft lands."""
        self.ending: link.Ending | None = None
        self._is_confirmed = options.yes or options.sim
        self._is_cutting = False
        self._landing_t, self._restarts = 0.0, 0
        self._events: list[Message] = []
        self.now = self.clock.now()

    def fly(self) -> None:
        """Returns when the aircraft is down, or the link has given up. `reason` and `ending` say which."""
        with system.stop_signals_go_to(lambda name: self.land(f"it was told to stop ({name})")):
            try:
                self._prepare()
                self._fly_card()
            except AbortError as error:
                self.land(str(error))
            except Exception as error:
                self.land(f"skytile failed: {type(error).__name__}: {gist(error)}")
                raise
            finally:
                self._await_landing()
                is_cut = self.reason == COMPLETE and self.lost_video
                farewell = "the video stopped before the card's end" if is_cut else self.reason
                self.supervisor.finish("link", "recorder", "detector", "window", farewell=farewell)
                self.supervisor.kill("simulator")
                self._mail.socket.close()

    def land(self, reason: str) -> None:
        if not self.reason:
            self.reason, self._landing_t = reason, self.clock.now()

    def _prepare(self) -> None:
        mission, supervisor = self.mission, self.supervisor
        if mission.options.sim:
            self._start_simulator()
        # The recorder listens before the link asks for video, so that the first key frame is kept.
        supervisor.start("recorder", run_recorder, mission.endpoint, self.clock, mission.stem)
        self._wait_for(lambda: supervisor.is_ready("recorder"))
        supervisor.start("link", link.run_link, mission.endpoint, self.clock, None, "")
        if mission.detection:
            task = (mission.stem, mission.fps, mission.detection, part(mission.stem, RUN))
            supervisor.start("detector", run_detector, self.clock, *task)
        if mission.options.window:
            supervisor.start("window", run_window, mission.stem, mission.fps)
        self._wait_for(lambda: supervisor.is_ready("link"))
        self._check_aircraft()
        self.awaits_confirmation = not self._is_confirmed
        self._wait_for(self._is_cleared)
        self.awaits_confirmation = False

    def _start_simulator(self) -> None:
        mission, card = self.mission, self.mission.plan.card
        world = SceneOptions(
            faults=mission.options.faults,
            moving=mission.options.moving,
            targets=card.setup.targets,
            target_cm=card.setup.target_cm,
            truth=part(mission.stem, TRUTH),
        )
        self.supervisor.start("simulator", serve_as_child, mission.endpoint, self.clock, world, card.occluder)
        self._wait_for(lambda: self.supervisor.is_ready("simulator"))

    def _check_aircraft(self) -> None:
        """In order, once the link is up."""
        failsafe, endpoint, scale = self.failsafe, self.mission.endpoint, self.clock.scale
        monitor, video = failsafe.monitor, self.video
        self._wait_for(
            lambda: failsafe.is_live(self.now),
            6 * min(scale, 4),
            lambda: preflight.no_state(failsafe, endpoint),
        )
        self._wait_for(
            lambda: video.decoded > 0, 10 * min(scale, 4), lambda: preflight.no_picture(video, endpoint)
        )
        self._wait_for(
            lambda: monitor.still_s > _WATCH_MOTORS_S or monitor.motors_t > 0,
            10 * scale,
            "The aircraft's state keeps breaking off. Move nearer to it.",
        )
        if self.mission.detection:
            failure = "The detector gave no result in two minutes."
            self._wait_for(lambda: "detected" in self.latest, 120 * scale, failure)
        if self.mission.options.window:
            failure = "The video window did not open. Leave out --window."
            self._wait_for(lambda: "shown" in self.latest, 30 * scale, failure)

    def _is_cleared(self) -> bool:
        state = self.failsafe.monitor.latest
        if state and (refusal := self.failsafe.refusal(self.now, state)):
            raise AbortError(refusal)
        if self.video.stays_away(self.now):
            raise AbortError("The video has stopped. Switch the aircraft off and on.")
        return self._is_confirmed and not self.video.is_lost(self.now)

    def _wait_for(
        self, is_met: Callable[[], bool], within_s: float = math.inf, failure: Callable[[], str] | str = ""
    ) -> None:
        start = self.now
        while not self.reason and not is_met():
            if self.now - start > within_s:
                raise AbortError(failure() if callable(failure) else failure)
            self._tick("ground")
        if self.reason:
            raise AbortError(self.reason)

    def _fly_card(self) -> None:
        self.failsafe.take_off(self.now)
        while not self.reason and (state := self.failsafe.monitor.latest):
            if reason := self.failsafe.reason_to_land(self.now, state):
                raise AbortError(reason)
            if self.video.stays_away(self.now):
                raise AbortError("the video stopped, and did not come back when it was asked for")
            sticks = self.pilot.tick(
                self.failsafe.estimate(self.now, state), self.keys.sticks(self.now / self.clock.scale)
            )
            if self.pilot.is_finished:
                self.land(COMPLETE)
            self._tick("fly", sticks)

    def _await_landing(self) -> None:
        """The link lands by itself. If even this loop fails, the link's heartbeat timeout does it."""
        self.land("the program was interrupted")
        # After a short landing, a recorder that replaces another may still be starting.
        while self.supervisor.has("link") or (
            self.supervisor.has("recorder") and not self.supervisor.is_ready("recorder")
        ):
            self._tick("land")
        for event in self._events:  # it may have missed some, such as the landing after the first one's death
            self._mail.send("recorder", **event)
        self._tick("land")

    def _tick(self, mode: link.Mode, sticks: Sticks = Sticks()) -> None:  # noqa: B008 - a tuple
        """Send the setpoint, wait for the next tick, and take in all that has happened."""
        if self.reason:
            mode = "cut" if self._is_cutting else "land"
        has_video = self.video.is_arriving(self.now)
        self._mail.send("link", "setpoint", mode=mode, sticks=sticks, has_video=has_video, reason=self.reason)
        self.clock.sleep_until(self.now + link.TICK_S)
        before, self.now = self.now, self.clock.now()
        if self.now - before > self.clock.patience(STALE_S):
            self.land("the pilot's process was suspended")
            self.supervisor.extend_deadlines(self.now)
        for message in self._mail.receive():
            self._hear(message)
        for role, code in self.supervisor.failed_workers(self.now).items():
            self._lose(role, code)
        try:
            self._press(self._operator.keys())
            self._operator.show(self)
        except Exception as error:  # the terminal must not be able to stop a landing
            self.land(f"the terminal failed: {gist(error)}")

    def _hear(self, message: Message) -> None:
        kind = message["kind"]
        self.latest[kind] = message
        self.supervisor.heard(message, self.now)
        if kind == "event":
            self._events.append({key: value for key, value in message.items() if key != "role"})
        elif kind == "state":
            self.failsafe.state_packet(message["t"], message["text"].encode("latin-1"))
        elif kind == "video":
            self.video.count(self.now, message["datagrams"], message["decoded"])
        elif kind == "reply":
            self.failsafe.reply(message["t"], message["text"])
        elif kind == "keys":
            self._press(message["text"])
        elif kind == "failed":
            self.land(f"the {message['role']} failed: {message['text']}")
        elif kind == "signalled":
            self.land(f"the {message['role']} was told to stop ({message['name']})")
        elif kind == "ended":
            self.lost_video = self.video.is_lost(self.now)
            self.land(message["reason"])

    def _lose(self, role: str, code: int | None) -> None:
        mission, takeoff_t = self.mission, self.failsafe.takeoff_t
        if role == "window" and code == 0:
            return
        if role == "link" and code in _ENDINGS:
            self.ending = _ENDINGS[code]
            self.land("the link lost the pilot's heartbeat")
            return
        if failure := self.supervisor.failures.get(role):
            self.land(f"the {role} failed: {failure}")
        else:
            self.land(f"the {role} {'stalled' if code is None else 'died'}")
        if takeoff_t is None or self.supervisor.has(role):
            return
        if role == "link":
            if self.now - self._landing_t > self.clock.patience(link.GIVE_UP_AFTER_S) * 2:
                self.ending = "unconfirmed"
            else:
                self.supervisor.start(
                    "link", link.run_link, mission.endpoint, self.clock, takeoff_t, self.reason
                )
        elif role == "recorder" and self._restarts < _MAX_RESTARTS:
            self._restarts += 1
            self.supervisor.start("recorder", run_recorder, mission.endpoint, self.clock, mission.stem)

    def _press(self, text: str | None) -> None:
        if text is None:
            self.land("the terminal was closed")
        for action in self.keys.press(text or "", self.now / self.clock.scale):  # fingers keep real time
            if action == "confirm":
                self._is_confirmed |= self.awaits_confirmation
                self.pilot.confirm()
            elif action == "mark":
                self._note("event", note="MARK", label="")
            elif action in ("pause", "take over"):
                self.pilot.hold(take_over=action == "take over")
            else:
                self._is_cutting |= action == "cut"
                self.land("the operator cut the motors" if action == "cut" else "the operator asked to land")

    def _note(self, kind: str, **fields: Any) -> None:
        self._mail.send("recorder", kind, t=self.now, **fields)
        if kind == "event":
            self._events.append({"kind": kind, "t": self.now, **fields})
        if kind == "confirmed" and self.mission.options.sim:
            self._mail.socket.sendto(PLACE_OCCLUDER, (self.mission.endpoint.host, self.mission.endpoint.port))
