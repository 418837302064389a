"""Tells the ground station how skytile itself is: before take-off, and when its camera or its disk fails."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from skytile_edge.frame import Frame
from skytile_edge.sinks import room
from skytile_edge.sinks.sink import BaseSink, Finished
from skytile_ground.mavlink.link import Link

SILENT, BACK = "no picture from the camera", "the camera is back"
_SILENT_S, _POLL_S, _SETTLED_S, _REPEAT_S = 3.0, 0.2, 3.0, 30.0


class Health(BaseSink[None]):
    """It has a thread of its own, since a silent camera gives it no frame to wake on."""

    tells_the_crew = True

    def __init__(self, link: Link) -> None:
        self._link, self._heard, self._closing = link, time.monotonic(), threading.Event()
        self.alarms: Callable[[], Sequence[str]] = list

    def on_run_start(self) -> None:
        self._heard = time.monotonic()
        threading.Thread(target=self._watch, name="health", daemon=True).start()

    def select_read(self, frame: Frame) -> None:
        self._heard = time.monotonic()

    def consume(self, item: None) -> None:
        """Nothing is queued for it."""

    def close(self) -> None:
        self._closing.set()

    def _watch(self) -> None:
        told: list[str] = []
        while not self._closing.wait(_POLL_S):
            now = [*self.alarms(), *([SILENT] if time.monotonic() - self._heard > _SILENT_S else [])]
            for text in (each for each in now if each not in told):
                self._link.say_first(text)
            if SILENT in told and SILENT not in now:
                self._link.say_first(BACK)
            told = now


class Readiness(BaseSink[Frame]):
    """Between flights. A frame that the detector has finished shows that it and the camera work."""

    policy = "newest-wins"

    def __init__(self, link: Link, runs: Path, records: bool) -> None:
        self._link, self._runs, self._records = link, runs, records
        self._told, self._told_t, self._has_looked = "", 0.0, False

    def select(self, finished: Finished) -> Frame | None:
        self._has_looked |= finished.found is not None
        return finished.frame if self._has_looked and finished.frame.t >= _SETTLED_S else None

    def consume(self, item: Frame) -> None:
        """It is repeated quietly, for a ground station that joins later."""
        free = 0
        with suppress(OSError):
            free = room.free_bytes(next(filter(Path.exists, (self._runs, *self._runs.absolute().parents))))
        problem = _lack(item) or self._want_of_room(free)
        state = f"not ready: {problem}" if problem else "ready"
        if self._link.is_up and (state != self._told or item.t - self._told_t >= _REPEAT_S):
            self._link.say_first(
                state if problem else f"ready, {free / 1e9:.1f} GB free", state == self._told
            )
            self._told, self._told_t = state, item.t

    def _want_of_room(self, free: int) -> str | None:
        needed = room.RECORDING_BYTES + room.FLIGHT_BYTES if self._records else room.CROPS_BYTES
        return "the disk is nearly full" if free < needed else None


def _lack(frame: Frame) -> str | None:
    """Of what a position needs."""
    if frame.time_unknown:
        return "the camera's frames are late"
    if not (pose := frame.pose) or not pose.place:
        return "no GPS fix"
    needs = {"fov_deg": pose.lens, "pitch_deg": pose.pitch_deg, "heading": pose.yaw_deg}
    return next((f"no {name} for positions" for name, value in needs.items() if value is None), None)
