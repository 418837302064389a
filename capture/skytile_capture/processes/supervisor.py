"""The parent's view of its children: starts them, notices when one dies or stalls, and ends them."""

import subprocess
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from skytile_capture.processes import system
from skytile_capture.processes.child import release, spawn
from skytile_capture.processes.clock import Clock
from skytile_capture.processes.mailbox import Addresses, Message

SILENCE_S = 1.0
_START_UP_REAL_S = 20.0
_FINISH_REAL_S = 20.0
_SECOND_CHANCE_REAL_S = 5.0


@dataclass
class _Worker:
    process: "subprocess.Popen[bytes]"
    deadline_t: float
    is_ready: bool = False
    was_stalled: bool = False


class Supervisor:
    def __init__(self, addresses: Addresses, clock: Clock) -> None:
        self._addresses, self._clock = addresses, clock
        self._workers: dict[str, _Worker] = {}
        self.failures: dict[str, str] = {}
        """What each child last said had gone wrong."""

    def start(self, role: str, task: Callable[..., int | None], *arguments: Any) -> None:
        process = spawn(role, self._addresses, task, *arguments)
        self._workers[role] = _Worker(process, self._clock.now() + _START_UP_REAL_S * self._clock.scale)

    def heard(self, message: Message, now: float) -> None:
        if message["kind"] == "failed":
            self.failures[message["role"]] = message["text"]
        if worker := self._workers.get(message["role"]):
            # The others run at a lower priority, and lose nothing by being late.
            allowed_s = SILENCE_S * (1 if message["role"] in ("link", "recorder") else 3)
            worker.is_ready, worker.deadline_t = True, now + allowed_s * self._clock.scale

    def is_ready(self, role: str) -> bool:
        return role in self._workers and self._workers[role].is_ready

    def has(self, role: str) -> bool:
        return role in self._workers

    def extend_deadlines(self, now: float) -> None:
        """The parent was not listening, so the children's silence means nothing."""
        for worker in self._workers.values():
            worker.deadline_t = max(worker.deadline_t, now + SILENCE_S * self._clock.scale)

    def failed_workers(self, now: float) -> dict[str, int | None]:
        """Children that have exited, with their codes, or have stalled, with None.

        A stalled link is killed at once, to free its ports. Any other child first gets a chance to go on,
        so that what it holds in memory still reaches its files.
        """
        found = {}
        for role, worker in list(self._workers.items()):
            code = worker.process.poll()
            if code is None and now <= worker.deadline_t:
                continue
            found[role] = code
            if code is None and role != "link" and not worker.was_stalled:
                worker.was_stalled, worker.deadline_t = True, now + _SECOND_CHANCE_REAL_S * self._clock.scale
                system.resume(worker.process)
                continue
            worker.process.kill()
            with suppress(subprocess.TimeoutExpired):  # one stuck on a dead disk must not delay the landing
                worker.process.wait(0.2)
            release(self._workers.pop(role).process)
        return found

    def finish(self, *roles: str, farewell: str = "") -> None:
        """Let each child complete its files, in this order."""
        for role in roles:
            if worker := self._workers.pop(role, None):
                release(worker.process, farewell)
                try:
                    worker.process.wait(_FINISH_REAL_S)
                except subprocess.TimeoutExpired:
                    worker.process.kill()

    def kill(self, role: str) -> None:
        if role in self._workers:
            self._workers[role].process.kill()
            self.finish(role)
