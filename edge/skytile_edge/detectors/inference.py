"""One frame on its way through a model: each pass of the network, and the work between them."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import replace
from typing import Any, Generic, NamedTuple, TypeVar

from skytile_edge.backends.base import Backend, Request, TileOutputs
from skytile_edge.detections import Found

F = TypeVar("F", bound=Found, covariant=True)
R = TypeVar("R")


class Pass(NamedTuple):
    backend: Backend
    request: Request


Passes = Generator[Pass, TileOutputs, R]
"""Gives each pass, is sent its outputs, and returns what was found."""


class Pending(ABC, Generic[F]):
    """A frame that has been submitted."""

    def advance(self) -> bool:
        """Start its next pass, if it has one that another frame's should not overtake."""
        return False

    @abstractmethod
    def result(self) -> F: ...


class Done(Pending[F]):
    """For work that was all done at once."""

    def __init__(self, found: F) -> None:
        self._found = found

    def result(self) -> F:
        return self._found


class Inference(Pending[F]):
    """A GPU works between the calls. The times are this frame's own, whatever the caller did meanwhile."""

    def __init__(self, passes: Passes[F], turn: threading.Lock, joining: str) -> None:
        """`joining` names the step that the CPU's last work is counted under."""
        self._passes, self._turn, self._joining = passes, turn, joining
        self._ms: dict[str, float] = {}
        self._pass: Pass | None = None
        self._submit_ms = 0.0
        self._found: Any = None
        self._resume(None, "")

    def advance(self) -> bool:
        """Wait for the scout, and start the pass that follows. False where no scout was under way."""
        if self._pass is None or self._pass.backend.config.role != "scout":
            return False
        outputs, ms = self._collect(self._pass)
        self._add("scout", sum(ms.values()))
        self._resume(outputs, "pack")
        return True

    def result(self) -> F:
        while self._pass:
            if self.advance():
                continue
            outputs, ms = self._collect(self._pass)
            for step, took in ms.items():
                self._add(step, took)
            self._resume(outputs, self._joining)
        return replace(self._found, ms=self._ms | {"total": sum(self._ms.values())})

    def _add(self, step: str, ms: float) -> None:
        self._ms[step] = self._ms.get(step, 0.0) + ms

    def _resume(self, outputs: Any, step: str) -> None:
        start = time.perf_counter()
        try:
            self._pass = self._passes.send(outputs)
        except StopIteration as end:
            self._pass, self._found = None, end.value
        if step:
            self._add(step, _ms_since(start))
        if self._pass:
            self._submit_ms = 0.0 if step else _ms_since(start)
            with self._turn:
                start = time.perf_counter()
                self._pass.backend.submit(self._pass.request)
                self._submit_ms += _ms_since(start)

    def _collect(self, running: Pass) -> tuple[TileOutputs, dict[str, float]]:
        with self._turn:
            start = time.perf_counter()
            outputs = running.backend.collect(running.request)
            waited_ms = _ms_since(start)
        # On a GPU, the wait may have been for another frame's work.
        spent_ms = self._submit_ms + (0 if running.backend.is_asynchronous else waited_ms)
        unassigned_ms = max(0.0, spent_ms - sum(outputs.ms.values()))
        return outputs, outputs.ms | {self._joining: outputs.ms.get(self._joining, 0.0) + unassigned_ms}


def _ms_since(start: float) -> float:
    return (time.perf_counter() - start) * 1000
