"""`--each-flight`: a run from each arming to its disarming. The camera, the model and the radio stay open."""

import errno
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from skytile.building import build_pipeline
from skytile.crew import STANDBY, Radio
from skytile.loading import open_model
from skytile.sources import Source, open_frames
from skytile.viewing import reserve
from skytile_edge.declaration import StrPath
from skytile_edge.detectors.model import Model
from skytile_edge.errors import LOG, InputError
from skytile_edge.formats.bundle import Bundle
from skytile_edge.options import ModelOptions, OutputOptions
from skytile_edge.phrases import counted
from skytile_edge.pipeline import Pipeline
from skytile_edge.sinks import room
from skytile_edge.sizes import format_size, parse_range
from skytile_edge.sources.shared import SharedCamera
from skytile_edge.sources.source import FrameSource
from skytile_ground.alerts.health import SILENT, Readiness
from skytile_ground.options import RunOptions
from skytile_ground.pose.choice import is_address

DISARMED_S = 5.0
"""An autopilot that restarts in the air may be disarmed for a moment."""
UNHEARD_S = 60.0
"""After this long, the aircraft may have taken off with a broken link."""
_POLL_S, _STANDBY_EVERY_S, _FIRST_WORD_S = 0.05, 1.0, 2.0
_NO_LOG = "disk full, no log"


def waits_for_arming(options: RunOptions) -> bool:
    return options.each_flight and is_address(options.pose)


class Flights:
    def __init__(self, model: StrPath | Bundle | Model[Any], source: Source, options: RunOptions) -> None:
        self.stop = threading.Event()
        """Once it is set, from any thread or a signal, the run in hand is the last."""
        self.runs: list[Path] = []
        self._has_armed = False
        self._folder = Path(options.out or "")
        if self._folder.is_file():
            raise InputError(
                f"{self._folder} is a file, and numbered runs go in a folder. Choose another --out."
            )
        address = None if options.serve is None else reserve(options.serve)  # its token lasts the day
        self.urls = address.urls if address else []
        with ExitStack() as owned:
            self._radio = Radio.of(options, owned)._replace(outlasts_runs=True)
            assert self._radio.link
            self._link, video = self._radio.link, self._radio.video
            camera, size = self._open_camera(source, options)
            if video and camera.fps:
                video.fps = camera.fps
            self._camera = SharedCamera(camera, video.see if video else lambda frame: None)
            owned.callback(self._camera.close)
            self._model = open_model(model, options, size, owned)
            self._owned = owned.pop_all()
        loaded: dict[str, Any] = dict.fromkeys(options.changed(ModelOptions))
        self._options = replace(options, **loaded, serve=address, realtime=False)

    def run(self, fly: Callable[[Pipeline], None] = Pipeline.run) -> None:
        """Until it is stopped, or the camera ends. `fly` runs each flight's pipeline."""
        has_room = True
        while not self.stop.is_set():
            is_flying = self._is_flying()
            self._link.warnings.clear()
            try:
                pipeline = self._flight(has_room) if is_flying else self._standby()
                with self._until_it_changes(pipeline, is_flying):
                    (fly if is_flying else Pipeline.run)(pipeline)
            except OSError as error:
                if error.errno not in (errno.ENOSPC, errno.EDQUOT) or not has_room:
                    raise
                LOG.warning(f"{error.filename or self._folder} could not be written ({error.strerror}).")
                has_room = False
                continue
            if not pipeline.stop.is_set():  # the camera has ended, or `frames` are done
                return
            has_room = True

    def close(self) -> None:
        self._link.flush()
        self._owned.close()

    def _is_flying(self) -> bool:
        """Only the autopilot's own word ends a flight."""
        if self._link.silent_s > UNHEARD_S:
            return True
        is_armed, since = self._link.arming or (False, -math.inf)
        self._has_armed = is_armed or (self._has_armed and time.monotonic() - since < DISARMED_S)
        return self._has_armed

    def _flight(self, has_room: bool) -> Pipeline:
        if untold := self._link.drop_texts():  # their numbers would pass for this flight's
            self._link.say_first(f"{counted(untold, 'earlier find')} only in the log")
        if has_room:
            self._folder.mkdir(parents=True, exist_ok=True)
        if not has_room or room.free_bytes(self._folder) < room.LOG_BYTES:
            LOG.warning(f"{self._folder} has no room, so this flight's finds are only told, and not kept.")
            self._link.say_first(_NO_LOG)
            radio = self._radio._replace(title=_NO_LOG.upper())
            return build_pipeline(self._model, self._camera.source(), self._unlogged(), radio)
        pipeline = build_pipeline(self._model, self._camera.source(), self._options, self._radio)
        assert pipeline.out
        self.runs.append(pipeline.out)
        self._link.say_first(f"run {pipeline.out.name} has begun")
        return pipeline

    def _standby(self) -> Pipeline:
        """A look a second keeps the model warm, shows the page, and tells whether all is ready."""
        ready = Readiness(self._link, self._folder, self._options.record)
        options = replace(self._unlogged(), notify=False, send=(), frames=None, stages=(), sinks=[ready])
        radio = self._radio._replace(title=STANDBY)
        return build_pipeline(
            self._model, self._camera.source(_STANDBY_EVERY_S), replace(options, emit=None), radio
        )

    def _unlogged(self) -> RunOptions:
        unset: dict[str, Any] = dict.fromkeys(OutputOptions.declared().keys() - {"emit"})
        return replace(self._options, **unset, out=None)

    @contextmanager
    def _until_it_changes(self, pipeline: Pipeline, is_flying: bool) -> Iterator[None]:
        ended = threading.Event()

        def watch() -> None:
            while not ended.wait(_POLL_S):
                if self.stop.is_set() or self._is_flying() != is_flying:
                    pipeline.stop.set()
                    return

        watcher = threading.Thread(target=watch, name="arming", daemon=True)
        watcher.start()
        try:
            yield
        finally:
            ended.set()
            watcher.join()

    def _open_camera(self, source: Source, options: RunOptions) -> tuple[FrameSource, str]:
        """And its frames' size. Once it has sent one, it is waited for however long it is silent."""
        with ExitStack() as on_failure:
            on_failure.callback(self._tell_of_no_camera)
            stretch = parse_range(options.stretch)
            camera = open_frames(source, stretch=stretch, reconnect_s=math.inf, records=options.record)
            on_failure.callback(camera.close)
            camera = camera.in_real_time() if options.realtime else camera
            if not camera.is_live:
                raise InputError(f"--each-flight needs a camera, and {camera.name} is none. Add --realtime.")
            size = format_size(camera.first_size())
            on_failure.pop_all()
        return camera, size

    def _tell_of_no_camera(self) -> None:
        while not self._link.is_up and self._link.silent_s < _FIRST_WORD_S:
            time.sleep(_POLL_S)
        self._link.say_first(SILENT)
        self._link.flush()
