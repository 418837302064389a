"""The onboard loop: a source, a model, stages and sinks."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from importlib.metadata import version

from skytile_edge.detections import Detections, Found
from skytile_edge.detectors.detector import Detector
from skytile_edge.detectors.inference import Inference
from skytile_edge.detectors.tasks import Model
from skytile_edge.errors import InputError
from skytile_edge.formats.output import Output
from skytile_edge.formats.runlog import RunInfo
from skytile_edge.frame import Frame
from skytile_edge.options import RunOptions
from skytile_edge.planning.choice import scheduler_for, tracking_for
from skytile_edge.sensors.device import boot_id
from skytile_edge.sinks.destination import sinks_for
from skytile_edge.sinks.publisher import Publisher
from skytile_edge.sources.read_ahead import ReadAhead
from skytile_edge.sources.source import FrameSource
from skytile_edge.stages import apply_stages
from skytile_edge.tiling.stretch import parse_range

Results = Generator[tuple[Frame, Found], None, None]
Locator = Callable[[Frame, Found | None, Callable[[str], None]], Found | None]
"""Gives boxes their positions on the ground. Its last argument takes warnings."""


class Pipeline:
    """One run. Iterate over it once: however that ends, the source, the threads and the log are closed."""

    def __init__(
        self,
        source: FrameSource,
        model: Model,
        options: RunOptions,
        output: Output | None,
        owned: ExitStack,
        locator: Locator | None = None,
    ) -> None:
        """It takes over `owned`, which closes what was opened for it."""
        if options.target_cm is not None and not source.has_pose:
            raise InputError(
                "--target-cm needs the aircraft's height, and the frames have none. Give a --pose."
            )
        self._locator = locator
        self.source, self.model, self.options = source, model, options
        self.out = output.folder if output else None
        self.scheduler = scheduler_for(model, options)
        self._tracking = None if self.scheduler else tracking_for(model, options)
        self._searching = model.with_faint() if self._tracking and isinstance(model, Detector) else model
        self.sinks = sinks_for(options, source, output, model)
        self.urls: list[str] = []
        """Of the live page, if one is served."""
        self.stop = threading.Event()
        """Once it is set, from any thread or a signal, the frame in hand is the last."""
        self._frames = ReadAhead(source, self.stop, options.frames, on_decoded=model.backend.prefetch)
        self._publisher = Publisher(self._describe(), source, model.plan, output, self.sinks)
        self.info, self.totals = self._publisher.info, self._publisher.totals
        self._owned = owned.pop_all()
        for part in (*options.stages, self._frames):
            if hasattr(part, "close"):
                self._owned.callback(part.close)
        scheduler_notes = self.scheduler.notes if self.scheduler else ()
        for note in (*source.notes, *model.bundle.manifest.notes, *model.backend.notes, *scheduler_notes):
            self._publisher.warn(note)

    def __iter__(self) -> Results:
        """Each frame that the model saw, with what it found. The others are only logged."""
        with self._owned, self._publisher.open() as publish, closing(self._frames):
            for frame, seen in self._inferred():
                if frame.size and self.model.grid_name(frame.size) == "auto":
                    self.info.settings.tiles = "auto"
                if self._tracking and isinstance(seen, Detections):
                    seen = self._tracking(frame, seen)
                if self._locator:
                    seen = self._locator(frame, seen, self._publisher.warn_of_pose)
                found = None if seen is None else apply_stages(self.options.stages, frame, seen)
                publish(frame, found)
                if found is not None:
                    yield frame, found
            self.info.ended = "stopped" if self.stop.is_set() or self._frames.is_cut else "complete"

    def _inferred(self) -> Iterator[tuple[Frame, Found | None]]:
        """A GPU has two frames in flight, and runs one while the CPU packs or merges the other."""
        depth = 2 if self.model.backend.is_asynchronous else 1
        in_flight: deque[tuple[Frame, Inference[Found] | None]] = deque()
        for frame in self._frames:
            if self.scheduler:  # it chooses this frame's windows by the last frame's boxes
                kind = self.source.is_live, self.source.is_stills
                yield frame, self.scheduler.on_frame(frame, *kind) if frame.picture else None
                continue
            in_flight.append((frame, self._searching.submit(frame.picture) if frame.picture else None))
            while in_flight:
                started = [inference for _, inference in in_flight if inference]
                if in_flight[0][1] and len(started) < depth and self._frames.has_next():
                    break
                # The second frame's sheets are packed behind the first one's, and never with the GPU idle.
                all(inference.advance() for inference in started)
                frame, inference = in_flight.popleft()
                yield frame, inference.result() if inference else None

    def run(self) -> None:
        """To the end."""
        for _ in self:
            pass

    @property
    def has_log(self) -> bool:
        return self._publisher.has_log

    def close(self) -> None:
        """For a pipeline that is never run."""
        self._owned.close()

    def _describe(self) -> RunInfo:
        settings = {
            **(self.scheduler.settings if self.scheduler else {}),
            "track": bool(self.scheduler or self._tracking),
            "stretch": parse_range(self.options.stretch),
            "pose": self.options.lasting_settings,
        }
        return RunInfo(
            version=version("skytile"),
            bundle_hash=self.model.bundle.hash,
            task=self.model.task,
            classes=list(self.model.class_names),
            source=self.source.name,
            source_path=os.path.abspath(self.source.name) if self.source.is_on_disk else None,  # noqa: PTH100
            source_kind=self.source.kind,
            settings=self.model.settings.model_copy(update=settings),
            device=self.model.device,
            boot_id=boot_id(),
        )
