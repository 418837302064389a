"""A run at the terminal: its listeners, its progress bar, the signals that stop it and its summary."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from skytile.cli.console import progress, say, warn
from skytile.cli.show.plan import show_plan, warn_saturated
from skytile_edge.errors import InputError
from skytile_edge.formats import runlog
from skytile_edge.formats.files import refuse_overwrite, remove
from skytile_edge.pipeline import Listener, Totals, describe_run, detect_all
from skytile_edge.sinks import annotate as drawing
from skytile_edge.sinks.emit import Emitter
from skytile_edge.sinks.record import FRAMES, FrameRecorder
from skytile_edge.sources import Frame, FrameSource
from skytile_edge.tiling.detector import Detector
from skytile_edge.tiling.model import TiledModel
from skytile_edge.tiling.plan import Size
from skytile_edge.tiling.segmenter import Segmenter
from skytile_edge.tracking.scheduler import Scheduler

_RESULTS = (runlog.MANIFEST, runlog.PREDICTIONS, runlog.MASKS, drawing.IMAGES, drawing.VIDEO, FRAMES)
_PLANS_SHOWN = 5
_INTERRUPTED = 130


def check_destination(out: Path, source: str, force: bool) -> None:
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file, and a run log is a folder. Choose another --out.")
    refuse_overwrite((out / name for name in _RESULTS), force)
    if any(Path(source).resolve().is_relative_to((out / name).resolve()) for name in _RESULTS):
        raise InputError(f"This run would replace {source}, its own source. Choose another --out.")


def next_numbered(out: Path) -> Path:
    """A board's clock may be wrong, so a date cannot name its runs."""
    taken = (int(path.name) for path in out.glob("*") if path.name.isascii() and path.name.isdigit())
    return out / f"{max(taken, default=0) + 1:04d}"


def run_with_progress(
    detector: Detector | Segmenter,
    source: FrameSource,
    out: Path,
    max_frames: int | None,
    annotate: bool,
    record: bool,
    emit: bool,
    scheduler: Scheduler | None,
) -> None:
    for note in (*source.notes, *detector.bundle.manifest.notes, *detector.backend.notes):
        warn(note)
    for note in scheduler.notes if scheduler else ():
        warn(note)
    for name in _RESULTS:
        remove(out / name)
    totals = Totals(deadline_ms=scheduler.deadline_ms if scheduler else None)
    emitter = Emitter(sys.stdout.fileno()) if emit else None
    try:
        with ExitStack() as stack:
            listeners: list[Listener] = [totals, _PlanNotices(detector, scheduler, stderr=emit)]
            if emitter:
                listeners.append(stack.enter_context(closing(emitter)))
            stop = stack.enter_context(_stop_on_signals())
            log = stack.enter_context(runlog.RunWriter(out, describe_run(detector, source, scheduler)))
            if record:
                listeners.append(stack.enter_context(_recording(log, source.is_live, stderr=emit)))
            if annotate and source.fps:
                listeners.append(
                    stack.enter_context(
                        closing(drawing.AnnotatedVideo(out, detector.class_names, source.fps))
                    )
                )
            elif annotate:
                listeners.append(drawing.AnnotatedImages(out, detector.class_names))
            advance = stack.enter_context(
                progress("Detecting", min(filter(None, (source.count, max_frames)), default=None))
            )
            detect_all(
                detector, source, log, [*listeners, lambda *_: advance()], stop, max_frames, None, scheduler
            )
    finally:
        _summarise(totals, detector, out, stderr=emit)
        if emitter and emitter.lost:
            warn(f"The reader of --emit missed {emitter.lost} lines. The run log has them all.")
    if stop.is_set() and not source.is_live:
        warn("Stopped before the end of the source.")
        sys.exit(_INTERRUPTED)


class _PlanNotices:
    """A listener that prints the tile plan of each new frame size."""

    def __init__(self, detector: TiledModel, scheduler: Scheduler | None, stderr: bool) -> None:
        self._detector, self._scheduler, self._stderr = detector, scheduler, stderr
        self._shown: set[Size] = set()
        self._warned = False

    def __call__(self, frame: Frame, record: runlog.FrameRecord) -> None:
        if frame.size and frame.size not in self._shown:
            plan = self._detector.plan(frame.size)
            if len(self._shown) < _PLANS_SHOWN or (plan.shrinks and not self._warned):
                self._shown.add(frame.size)
                self._warned |= plan.shrinks
                show_plan(frame.size, plan, self._detector.bundle.manifest.input_size, self._stderr)
                if self._scheduler and self._scheduler.deadline_ms:
                    say(
                        f"Each tile runs at least once in {self._scheduler.revisit(plan)} frames",
                        self._stderr,
                    )


@contextmanager
def _recording(log: runlog.RunWriter, is_live: bool, stderr: bool) -> Iterator[FrameRecorder]:
    keeper = FrameRecorder(log.folder, is_live)
    try:
        yield keeper
    finally:
        keeper.close()
        log.info.recorded = {"frames": keeper.kept, "skipped": keeper.skipped, "stopped": keeper.stopped}
        say(f"Recorded {keeper.kept} frames: {keeper.folder}", stderr)
        if keeper.skipped:
            warn(f"The disk was too slow for {keeper.skipped} frames, which were not recorded.")
        if keeper.stopped:
            warn(f"Recording stopped because {keeper.stopped}. Detection went on.")


@contextmanager
def _stop_on_signals() -> Iterator[threading.Event]:
    """The first Ctrl-C or SIGTERM finishes the frame in hand and closes the log."""
    stop = threading.Event()
    earlier = {kind: signal.signal(kind, lambda *_: stop.set()) for kind in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for kind, handler in earlier.items():
            signal.signal(kind, handler)


def _summarise(totals: Totals, detector: TiledModel, out: Path, stderr: bool) -> None:
    detected, logged = totals.frames["ok"], totals.frames.total()
    if not logged:
        return
    others = "".join(f", {count} {status}" for status, count in totals.frames.items() if status != "ok")
    made = f"{totals.boxes} boxes" if detector.task == "detect" else f"{detected} masks"
    say(f"{logged} frames{others}, {made}. Run log: {out}", stderr)
    if detected:
        backend = detector.backend
        ran = f"{backend.name}, {backend.precision}{', screened' * detector.settings.screened}"
        say(f"{totals.detect_ms / detected:.1f} ms a frame on {ran}", stderr)
    if totals.tiles:
        late = f"; {totals.late} frames missed the deadline" if totals.deadline_ms else ""
        say(f"{totals.tiles / detected:.2f} tiles a frame; {totals.carried} boxes were carried{late}", stderr)
    if totals.first_unreadable and detected:
        warn(f"{totals.frames['unreadable']} unreadable, starting with {totals.first_unreadable}")
    warn_saturated(totals.saturated, detected, detector.settings)
