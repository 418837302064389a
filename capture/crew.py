"""The parent's view of its children: starts them, notices when one dies or stalls, and ends them."""

import subprocess
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from capture import system
from capture.child import release, spawn
from capture.clock import Clock
from capture.mail import Addresses, Message

SILENCE_S = 1.0
_START_UP_REAL_S = 20.0
_FINISH_REAL_S = 20.0
_SECOND_CHANCE_REAL_S = 5.0


@dataclass
class _Member:
    process: "subprocess.Popen[bytes]"
    deadline_t: float
    is_ready: bool = False
    was_stalled: bool = False


class Crew:
    def __init__(self, addresses: Addresses, clock: Clock) -> None:
        self._addresses, self._clock = addresses, clock
        self._members: dict[str, _Member] = {}
        self.failures: dict[str, str] = {}
        """What each child last said had gone wrong."""

    def start(self, role: str, task: Callable[..., int | None], *arguments: Any) -> None:
        process = spawn(role, self._addresses, task, *arguments)
        self._members[role] = _Member(process, self._clock.now() + _START_UP_REAL_S * self._clock.scale)

    def heard(self, message: Message, now: float) -> None:
        if message["kind"] == "failed":
            self.failures[message["role"]] = message["text"]
        if member := self._members.get(message["role"]):
            # The others run at a lower priority, and lose nothing by being late.
            allowed_s = SILENCE_S * (1 if message["role"] in ("link", "recorder") else 3)
            member.is_ready, member.deadline_t = True, now + allowed_s * self._clock.scale

    def is_ready(self, role: str) -> bool:
        return role in self._members and self._members[role].is_ready

    def has(self, role: str) -> bool:
        return role in self._members

    def excuse(self, now: float) -> None:
        """The parent was not listening, so the children's silence means nothing."""
        for member in self._members.values():
            member.deadline_t = max(member.deadline_t, now + SILENCE_S * self._clock.scale)

    def troubled(self, now: float) -> dict[str, int | None]:
        """Children that have exited, with their codes, or have stalled, with None.

        A stalled link is killed at once, to free its ports. Any other child first gets a chance to go on,
        so that what it holds in memory still reaches its files.
        """
        found = {}
        for role, member in list(self._members.items()):
            code = member.process.poll()
            if code is None and now <= member.deadline_t:
                continue
            found[role] = code
            if code is None and role != "link" and not member.was_stalled:
                member.was_stalled, member.deadline_t = True, now + _SECOND_CHANCE_REAL_S * self._clock.scale
                system.resume(member.process)
                continue
            member.process.kill()
            with suppress(subprocess.TimeoutExpired):  # one stuck on a dead disk must not delay the landing
                member.process.wait(0.2)
            release(self._members.pop(role).process)
        return found

    def finish(self, *roles: str) -> None:
        """Let each child complete its files, in this order."""
        for role in roles:
            if member := self._members.pop(role, None):
                release(member.process)
                try:
                    member.process.wait(_FINISH_REAL_S)
                except subprocess.TimeoutExpired:
                    member.process.kill()

    def kill(self, role: str) -> None:
        if role in self._members:
            self._members[role].process.kill()
            self.finish(role)
