"""The onboard loop: plan, infer, track, locate, and publish."""

import math
import os
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from importlib.metadata import version
from typing import Any, Protocol

from skytile_edge.detections import Detections, Found
from skytile_edge.detectors.heat import is_blank
from skytile_edge.errors import InputError
from skytile_edge.formats.checkpoint import State, restore, state_of
from skytile_edge.formats.output import Output
from skytile_edge.formats.runlog import RunInfo
from skytile_edge.frame import Frame
from skytile_edge.options import PipelineOptions
from skytile_edge.planning.planner import Look, Planner
from skytile_edge.sensors.device import boot_id
from skytile_edge.sinks.destination import sinks_for
from skytile_edge.sinks.publisher import Publisher
from skytile_edge.sinks.resuming import EarlierRun
from skytile_edge.sizes import parse_range
from skytile_edge.sources.read_ahead import ReadAhead
from skytile_edge.sources.source import FrameSource
from skytile_edge.stages import apply_stages

_CHECKPOINT_EVERY_S = 1.0
Results = Generator[tuple[Frame, Found], None, None]


class Locator(Protocol):
    """Gives boxes their positions on the ground."""

    warnings: list[str]

    def __call__(self, frame: Frame, found: Found | None) -> Found | None: ...


class Pipeline:
    """One run. Iterate over it once: however that ends, the source, the threads and the log are closed."""

    def __init__(
        self,
        source: FrameSource,
        planner: Planner,
        options: PipelineOptions,
        output: Output | None,
        owned: ExitStack,
        locator: Locator | None = None,
        settings: Mapping[str, Any] | None = None,
        earlier: EarlierRun | None = None,
    ) -> None:
        """It takes over `owned`, which closes what was opened for it. `settings` are more for the log.

        With an `earlier` run to go on with, the source starts after that one's bookmark.
        """
        if options.target_cm is not None and not source.has_pose:
            raise InputError(
                "--target-cm needs the aircraft's height, and the frames have none. Give a --pose."
            )
        self.source, self.planner, self.model, self.options = source, planner, planner.model, options
        self._locator = locator
        self.out = output.folder if output else None
        self.first = earlier.totals.frames.total() if earlier else 0
        """The index of the first frame that it reads."""
        self.sinks = sinks_for(options, source, output, self.model, self.first)
        self._draws = any(sink.draws for sink in self.sinks)
        self.urls: list[str] = []
        """Of the live page, if one is served."""
        self.stop = threading.Event()
        """Once it is set, from any thread or a signal, the frame in hand is the last."""
        prefetch = self.model.prefetch if planner.wants_every_picture else lambda picture: None
        self.info = self._describe(settings or {})
        if earlier:
            earlier.continued_by(self.info)
        if earlier and earlier.state and earlier.last:
            restore(planner, earlier.state)
            planner.resume(earlier.last)
        has_state = output and planner.tracking and source.is_on_disk and not source.is_live
        self._checkpoint_due = 0.0 if has_state else math.inf
        self._publisher = Publisher(self.info, source, self.model, output, self.sinks, earlier)
        self.totals, on_read = self._publisher.totals, self._publisher.on_read
        self._frames = ReadAhead(
            source, self.stop, options.frames, on_decoded=prefetch, first=self.first, on_read=on_read
        )
        self._owned = owned.pop_all()
        for part in (*options.stages, self._frames):
            if hasattr(part, "close"):
                self._owned.callback(part.close)
        self.info.warn("source", *source.warnings)
        self.info.warn("model", *self.model.warnings, *planner.warnings)

    def __iter__(self) -> Results:
        """Each frame that the model saw, with what it found. The others are only logged."""
        with self._owned, self._publisher.open() as publish, closing(self._frames), self._reporting():
            count, damaged = self.first, self.totals.damaged
            for frame, look in self._looks():
                found = look.pending.result() if look else None
                if look and isinstance(found, Detections):
                    if self.model.vouches_for_ground:
                        found = _blind_if_blank(frame, found)
                    found = self.planner.track(frame, found, look.searched)
                if self._locator:
                    found = self._locator(frame, found)
                    self.info.warn("pose", *self._locator.warnings)
                if found is not None:
                    found = apply_stages(self.options.stages, frame, found)
                carried = self.planner.carried(frame) if self._draws and frame.picture and not look else None
                publish(frame, found, carried, self._checkpoint())
                count, damaged = count + 1, damaged + (frame.damaged or frame.status == "unreadable")
                if found is not None:
                    yield frame, found
            is_stopped = self.stop.is_set() or self._frames.is_cut
            if not is_stopped:
                self.source.check_ending(count, damaged)
            self.info.ended = "stopped" if is_stopped else "complete"

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        finally:
            self.info.warn("ending", *self.planner.report(self.info))

    def _checkpoint(self) -> State | None:
        if time.monotonic() < self._checkpoint_due or not self.planner.can_resume:
            return None
        self._checkpoint_due = time.monotonic() + _CHECKPOINT_EVERY_S
        return state_of(self.planner)

    def _looks(self) -> Iterator[tuple[Frame, Look | None]]:
        """A GPU has two frames in flight, and runs one while the CPU packs or merges the other."""
        in_flight: deque[tuple[Frame, Look | None]] = deque()
        for each in self.planner.looks(self._frames, self.source):
            in_flight.append(each)
            while in_flight:
                started = [look.pending for _, look in in_flight if look]
                if in_flight[0][1] and len(started) < self.planner.max_in_flight and self._frames.has_next():
                    break
                # The second frame's sheets are packed behind the first one's, and never with the GPU idle.
                all(pending.advance() for pending in started)
                yield in_flight.popleft()
            if self.stop.is_set() and not (self.source.is_live or self.planner.wants_every_picture):
                return  # it has read ahead

    def run(self) -> None:
        """To the end."""
        for _ in self:
            pass

    @property
    def has_log(self) -> bool:
        return self._publisher.has_log

    @property
    def alarms(self) -> list[str]:
        return [sink.alarm for sink in (*self.sinks, self._publisher) if sink.alarm]

    def close(self) -> None:
        """For a pipeline that is never run."""
        self._owned.close()

    def _describe(self, more: Mapping[str, Any]) -> RunInfo:
        settings = {**self.planner.settings, "stretch": parse_range(self.options.stretch), **more}
        return RunInfo(
            version=version("skytile"),
            bundle_hash=self.model.hash,
            task=self.model.task,
            classes=list(self.model.class_names),
            source=self.source.name,
            source_path=os.path.abspath(self.source.name) if self.source.is_on_disk else None,  # noqa: PTH100
            source_kind=self.source.kind,
            mosaic=self.source.mosaic,
            settings=self.model.settings.model_copy(update=settings),
            device=self.model.device,
            boot_id=boot_id(),
        )


def _blind_if_blank(frame: Frame, found: Detections) -> Detections:
    """Fog cannot be told from fresh snow, unless something shows on that."""
    if len(found) or frame.chip or not frame.picture or not is_blank(frame.picture.first_plane):
        return found
    return replace(found, blind=True)
