"""The operator's terminal during a flight: keys in, and a status line out."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from rich.live import Live
from rich.text import Text

from skytile.terminal.screen import console, printable
from skytile_capture.control.flight import Flight, Operator
from skytile_capture.control.keys import HELP
from skytile_capture.processes import system
from skytile_flightcards import steps
from skytile_flightcards.forecast import briefing, warnings_of
from skytile_flightcards.plan import Plan

_REDRAW_S = 0.2


class Cockpit(Operator):
    """Prints from its own thread, so that a terminal that blocks or has closed cannot stall the pilot."""

    def __init__(self, read_keys: Callable[[], str | None]) -> None:
        self._read_keys = read_keys
        self._news: deque[str] = deque(maxlen=100)
        self._headline = self._status = ""
        self._warned = 0

    def keys(self) -> str | None:
        return self._read_keys()

    def show(self, flight: Flight) -> None:
        if (headline := _headline(flight)) != self._headline:
            self._headline = headline
            self._news.append(headline)
        self._news.extend(f"warning: {text}" for text in flight.failsafe.warnings[self._warned :])
        self._warned = len(flight.failsafe.warnings)
        self._status = _status(flight)

    def print_until(self, done: threading.Event) -> None:
        output, is_last = console(stderr=True), False
        with suppress(OSError), Live(console=output, auto_refresh=False, transient=True) as live:
            while not is_last:
                is_last = done.wait(_REDRAW_S)
                while self._news:
                    output.print(printable(self._news.popleft()))
                live.update(Text.assemble((self._status, "bold"), "\n", (HELP, "dim")), refresh=True)


@contextmanager
def cockpit(plan: Plan, notes: Sequence[str]) -> Iterator[Cockpit]:
    output = console(stderr=True)
    output.print(printable("\n".join(briefing(plan))))
    for warning in (*warnings_of(plan), *notes):
        output.print(f"warning: {printable(warning)}", style="yellow")
    with ExitStack() as stack:
        operator = Cockpit(stack.enter_context(system.raw_keys()) if system.has_keyboard() else str)
        done = threading.Event()
        printer = threading.Thread(target=operator.print_until, args=(done,), daemon=True)
        printer.start()
        stack.callback(printer.join, 2.0)
        stack.callback(done.set)
        yield operator


def _headline(flight: Flight) -> str:
    pilot = flight.pilot
    if flight.failsafe.takeoff_t is None:
        if flight.awaits_confirmation:
            return "Preflight passed. Stand clear, and press Enter to take off, or L to stop."
        return "Preflight..."
    if flight.reason:
        return f"Landing: {flight.reason}."
    if pilot.held_since_t is not None:
        return "You have the sticks. T hands back." if pilot.is_taken_over else "Paused. P goes on."
    place = f"[{pilot.step_number}/{len(pilot.plan.steps)}]"
    if isinstance(pilot.step, steps.Wait):
        return f"{place} {pilot.step.prompt} (it lands in {pilot.step.seconds:g} s)"
    if isinstance(pilot.step, steps.Manual):
        return f"{place} You have the sticks for {pilot.step.seconds:g} s. Enter hands back."
    return f"{place} {pilot.step}"


def _status(flight: Flight) -> str:
    failsafe, state = flight.failsafe, flight.failsafe.monitor.latest
    if flight.keys.is_armed(flight.now / flight.clock.scale):
        return "Press Y to CUT THE MOTORS. The aircraft will fall."
    if state is None:
        return "Waiting for the aircraft"
    parts = [
        f"{flight.now - (failsafe.takeoff_t or flight.now):.0f} s",
        f"{failsafe.height.height_cm:.0f} cm" if failsafe.is_live(flight.now) else "NO TELEMETRY",
        f"yaw {state.yaw_deg}",
        f"battery {state.battery_pct}%",
        f"{state.temperature_c} C",
        "NO VIDEO" if flight.video.is_lost(flight.now) else f"{flight.latest['video']['frames']} frames",
    ]
    if found := flight.latest.get("detected"):
        parts.append(f"{found['boxes']} boxes, {found['age_ms']} ms old")
    return "  ".join(parts)
