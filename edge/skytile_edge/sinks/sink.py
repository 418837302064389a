"""A sink gets finished frames on a thread of its own, behind a queue with a stated policy."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Generic, Literal, NamedTuple, TypeVar, get_args

from skytile_edge.detections import Detections, Found
from skytile_edge.errors import InputError
from skytile_edge.formats.frame_record import FrameRecord
from skytile_edge.formats.runlog import RunInfo
from skytile_edge.frame import Frame
from skytile_edge.stages import name_of

T = TypeVar("T")
Policy = Literal["keep-all", "newest-wins"]
Write = Callable[[Frame, Any], object]


class Finished(NamedTuple):
    """A frame whose line is in the log."""

    frame: Frame
    found: Found | None
    """None for a frame that was skipped, dropped or unreadable."""
    record: FrameRecord
    carried: Detections | None = None
    """For a skipped frame: where the objects should be."""

    @property
    def shown(self) -> FrameRecord:
        """What to draw."""
        return self.record if self.carried is None else FrameRecord.of(self.frame, self.carried)


class BaseSink(ABC, Generic[T]):
    """Queues only what it needs of each frame."""

    policy: Policy = "keep-all"
    backlog: int | None = None
    """Frames that may wait for it. By default 16, or 1 where the newest wins."""
    patience_s: float | None = None
    """At the end, it is left behind once it has taken nothing for this long. By default it is waited for."""
    draws = False
    """It wants the boxes that are `carried` to skipped frames."""
    tells_the_crew = False
    """For its sake, a live run goes on when the disk has no room for the log."""
    alarm: str | None = None
    """In a few words, what it has had to give up."""
    written = dropped = 0
    """The frames of the last run that it took, and those that it missed."""

    @property
    def name(self) -> str:
        return type(self).__name__

    def select(self, finished: Finished) -> T | None:
        """What to queue, or None to pass the frame over. The log's thread calls this, so it must be quick."""
        return None

    def select_read(self, frame: Frame) -> T | None:
        """The same for each frame as it is read, on the source's thread, before the detector can drop it."""
        return None

    @abstractmethod
    def consume(self, item: T) -> None: ...

    def on_run_start(self) -> None:
        """Called on the sink's own thread, as the run begins."""

    def close(self) -> None:
        """Called on the sink's own thread, after its last frame, however the run ended."""

    def report(self, info: RunInfo) -> list[str]:
        """Once it is closed: adds to the run's manifest, and gives what the user should be warned of."""
        is_short = self.dropped and self.policy == "keep-all"
        return [f"The sink {self.name} was too slow for {self.dropped} frames."] if is_short else []


class Sink(BaseSink[tuple[Frame, Found]]):
    """Calls `write(frame, found)` for each detected frame, on its own thread, with a copy of the pixels.

    Give a function, or subclass this and override `write` and `close`. With `keep-all`, a file waits for
    the sink, and a live source drops frames for it once `backlog` are waiting. With `newest-wins`, nothing
    waits, and it gets the newest frame whenever it is ready. `dropped` counts the frames that it missed.
    """

    _write: Write | None = None

    def __init__(
        self, write: Write | None = None, *, policy: Policy | None = None, backlog: int | None = None
    ) -> None:
        self._write = write
        self.policy = self.policy if policy is None else policy
        self.backlog = self.backlog if backlog is None else backlog

    @property
    def name(self) -> str:
        return name_of(self._write or self)

    def write(self, frame: Frame, found: Any) -> None:
        if self._write is None:
            raise InputError(
                f"The sink {self.name} has nothing to do. Give it a function, or a `write` method."
            )
        self._write(frame, found)

    def select(self, finished: Finished) -> tuple[Frame, Found] | None:
        return None if finished.found is None else (finished.frame, finished.found)

    def consume(self, item: tuple[Frame, Found]) -> None:
        self.write(item[0].lend(), item[1])


AnySink = BaseSink[Any] | Write


def as_sink(given: AnySink) -> BaseSink[Any]:
    """A bare function keeps all."""
    if not isinstance(given, BaseSink) and (isinstance(given, type) or not callable(given)):
        raise InputError(f"A sink is {given!r}. Give a function of (frame, found), or a skytile.Sink.")
    sink = given if isinstance(given, BaseSink) else Sink(given)
    if sink.policy not in get_args(Policy):
        raise InputError(f"{sink.name} has the policy {sink.policy!r}. Give {' or '.join(get_args(Policy))}.")
    if sink.backlog is not None and sink.backlog < 1:
        raise InputError(f"{sink.name} has a backlog of {sink.backlog}. Give 1 or more frames.")
    return sink
