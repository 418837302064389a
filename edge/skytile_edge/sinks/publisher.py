"""The end of the pipeline: writes each frame's line on a thread of its own, and then feeds the sinks."""

import errno
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from skytile_edge.detections import Detections, Found, Segmentation
from skytile_edge.detectors.model import Model
from skytile_edge.errors import InputError
from skytile_edge.formats.checkpoint import State, to_bytes
from skytile_edge.formats.frame_record import FrameRecord
from skytile_edge.formats.output import Output
from skytile_edge.formats.runlog import RunInfo, RunWriter
from skytile_edge.frame import Frame
from skytile_edge.phrases import counted
from skytile_edge.sensors.monitor import Monitor
from skytile_edge.sinks.destination import clear_run_folder
from skytile_edge.sinks.resuming import EarlierRun, marked
from skytile_edge.sinks.room import LOG_BYTES, free_bytes
from skytile_edge.sinks.sink import BaseSink, Finished
from skytile_edge.sinks.totals import Totals, saturation_warnings
from skytile_edge.sinks.worker import SinkWorker
from skytile_edge.sources.source import FrameSource
from skytile_edge.tiling.plan import SHRINKS

_ROOM_EVERY_S, _LOG_STOPPED = 1.0, "disk full, log stopped"
_STRETCHED = (
    "The 16-bit frames use a narrow range of counts, so it was stretched to 8 bits. Each line of the log "
    "has its range as `stretch`. --stretch LOW,HIGH holds one range for all frames."
)


class Publisher(BaseSink[tuple[Finished, State | None]]):
    """The one sink that may hold the detector up on a live source."""

    backlog = 2

    def __init__(
        self,
        info: RunInfo,
        source: FrameSource,
        model: Model[Any],
        output: Output | None,
        sinks: Sequence[BaseSink[Any]],
        earlier: EarlierRun | None,
    ) -> None:
        self.info, self._earlier = info, earlier
        self.totals = earlier.totals if earlier else Totals(getattr(info.settings, "deadline_ms", None))
        self._source, self._model, self._output, self._sinks = source, model, output, sinks
        self._monitor = Monitor()
        self._log: RunWriter | None = None
        self._held: list[bytes] = []
        self._closers = ExitStack()
        self._workers: list[SinkWorker[Any]] = []
        self._early: list[tuple[SinkWorker[Any], Any]] = []
        """What must wait until the earlier run has been cleared away."""
        self._may_skip_lines = source.is_live and any(sink.tells_the_crew for sink in sinks)
        self._unlogged, self._room_checked = 0, -math.inf

    @contextmanager
    def open(self) -> Iterator[Callable[..., None]]:
        """Yields the call that takes a frame. That call, or else the block's end, raises a sink's error."""
        with ExitStack() as stack:
            stack.enter_context(self._closers)
            if self._output and self._earlier:
                writer = RunWriter(self._output, self.info, self._earlier.kept_bytes)
                self._log = self._closers.enter_context(writer)
            elif self._output and not self._output.earlier():
                self._begin_log(self._output)
            stack.enter_context(self._monitor)
            stack.callback(self._report)
            for sink in self._sinks:
                self._workers.append(stack.enter_context(closing(SinkWorker(sink, not self._source.is_live))))
            stack.callback(self._offer_early)
            own = stack.enter_context(closing(SinkWorker(self, may_wait=True)))

            def publish(
                frame: Frame,
                found: Found | None,
                carried: Detections | None = None,
                state: State | None = None,
            ) -> None:
                """`state` is the planner's, to be kept as a checkpoint once the frame's line is."""
                own.offer((Finished(frame, found, FrameRecord.of(frame, found), carried), state))
                for worker in (own, *self._workers):
                    if worker.error:
                        raise worker.error

            yield publish
        if self._output and not self._log and self.info.ended == "complete":
            raise InputError(f"{self._source.name} gave no frame. Give a source that has some.")

    @property
    def has_log(self) -> bool:
        return self._log is not None

    def on_read(self, frame: Frame) -> None:
        for worker in self._workers:
            if (item := worker.sink.select_read(frame)) is not None:
                self._early.append((worker, item))
        self._offer_early()

    def consume(self, item: tuple[Finished, State | None]) -> None:
        finished, state = item
        (frame, found, record, _), is_new = finished, True
        if self._source.now and record.status == "ok":
            record.age_ms = round((self._source.now() - record.t) * 1000)
        if readings := self._monitor.take():
            record.readings = readings[-1]
        if frame.size and self._model.grid_name(frame.size) == "auto":
            self.info.settings.tiles = "auto"
        if self._output and not self._log and found is not None:
            self._begin_log(self._output)
        if self._log:
            is_new = self._write_if_room(self._log, finished)
        elif self._output:
            self._held.append(record.to_line())
        self.totals.add(record)
        if self._log and state:
            self._log.write_checkpoint(to_bytes(marked(state, self.totals.frames.total(), self.info)))
        if frame.size and self._model.plan(frame.size).shrinks:
            self.info.warn("model", SHRINKS)
        if frame.stretch and not frame.chip and not self.info.settings.stretch:
            self.info.warn("source", _STRETCHED)
        for worker in self._workers if is_new else ():
            worker.put(finished)

    def _offer_early(self) -> None:
        if self._log or not self._output:
            early, self._early = self._early, []
            for worker, item in early:
                worker.offer(item)

    def _write_if_room(self, log: RunWriter, finished: Finished) -> bool:
        """False for a line that an earlier run has written. The log goes on when there is room again."""
        if not self._may_skip_lines:
            return _write(log, finished)
        if time.monotonic() - self._room_checked >= _ROOM_EVERY_S:
            self._room_checked = time.monotonic()
            self.alarm = _LOG_STOPPED if free_bytes(log.folder) < LOG_BYTES else None
        try:
            if not self.alarm:
                return _write(log, finished)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            self.alarm = _LOG_STOPPED
        self._unlogged += 1
        return True

    def _begin_log(self, output: Output) -> None:
        """An earlier run stays until this one has detected a frame."""
        clear_run_folder(output, self.info.source_path)
        self._log = self._closers.enter_context(RunWriter(output, self.info))
        self._log.write(b"".join(self._held))

    def _report(self) -> None:
        if self._output and not self._log:
            self.info.warn(
                "output", f"No frame was detected, so the earlier run in {self._output.folder} was kept."
            )
        for worker in self._workers:
            self.info.sinks.append(worker.counts)
            if not worker.error:
                self.info.warn("output", *worker.sink.report(self.info))
        if self._unlogged:
            self.info.warn(
                "output",
                f"The disk was full, so the log lacks {counted(self._unlogged, 'frame')}. Their finds were "
                "only told in flight, and their ground does not count as searched.",
            )
        totals = self.totals
        detected, unreadable = totals.frames["ok"], totals.frames["unreadable"]
        if unreadable and detected:
            self.info.warn("source", f"{unreadable} unreadable, starting with {totals.first_unreadable}")
        self.info.warn("model", *saturation_warnings(totals.saturated, detected, self.info.settings))


def _write(log: RunWriter, finished: Finished) -> bool:
    if isinstance(finished.found, Segmentation):
        finished.record.mask_file = log.write_mask(finished.record, finished.found.soft)
    if is_new := not log.has(line := finished.record.to_line()):
        log.write(line)
    return is_new
