"""A run at the terminal: its progress, the signals that stop it, and its summary."""

import shlex
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from skytile.cli.console import progress, say, warn
from skytile.cli.show.plan import show_plan
from skytile.running import build_pipeline
from skytile_edge.detectors.tiled import TiledModel
from skytile_edge.phrases import counted
from skytile_edge.pipeline import Pipeline
from skytile_edge.planning.planner import Planner
from skytile_edge.sinks.record import FRAMES
from skytile_edge.sinks.sink import BaseSink, Finished
from skytile_edge.sizes import Size
from skytile_ground.run_options import RunOptions

_PLANS_SHOWN = 5
_INTERRUPTED = 130


def run_at_terminal(model: Path, source: str, options: RunOptions) -> None:
    pipeline, stderr = build_pipeline(model, source, options), options.emit is not None
    count = min(filter(None, (pipeline.source.count, options.frames)), default=None)
    for url in pipeline.urls:
        say(f"Live page: {url}", stderr)
    try:
        with _stop_on_signals(pipeline.stop), progress("Detecting", count) as advance:
            pipeline.sinks.append(_Terminal(pipeline, advance, stderr))
            pipeline.run()
    finally:
        _summarise(pipeline, stderr)
    if pipeline.stop.is_set() and not pipeline.source.is_live:
        warn("Stopped before the end of the source.")
        sys.exit(_INTERRUPTED)


class _Terminal(BaseSink[Size]):
    """Counts the frames, and prints each new size's tile plan. A frozen terminal holds nothing up."""

    policy, backlog = "newest-wins", 10_000

    def __init__(self, pipeline: Pipeline, advance: Callable[[], None], stderr: bool) -> None:
        self._planner, self._options = pipeline.planner, pipeline.options
        self._advance, self._stderr = advance, stderr
        self._shown: set[Size] = set()

    @property
    def name(self) -> str:
        return "terminal"

    def select(self, finished: Finished) -> Size:
        return finished.frame.size or (0, 0)

    def consume(self, item: Size) -> None:
        self._advance()
        model = self._planner.model
        if (
            isinstance(model, TiledModel)
            and all(item)
            and item not in self._shown
            and len(self._shown) < _PLANS_SHOWN
        ):
            self._shown.add(item)
            plan = model.plan(item)
            show_plan(item, plan, model.bundle.manifest.input_size, self._stderr)
            if self._options.deadline_ms:
                frames = self._planner.revisit(plan)
                say(f"All of the frame is searched at least once in {frames} frames", self._stderr)


@contextmanager
def _stop_on_signals(stop: threading.Event) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM finishes the frame in hand and closes the log."""
    earlier = {kind: signal.signal(kind, lambda *_: stop.set()) for kind in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for kind, handler in earlier.items():
            signal.signal(kind, handler)


def _summarise(pipeline: Pipeline, stderr: bool) -> None:
    totals, info = pipeline.totals, pipeline.info
    detected, logged = totals.frames["ok"], totals.frames.total()
    if not pipeline.has_log:
        return
    if info.recorded and pipeline.out:
        say(f"Recorded {info.recorded['frames']} frames: {pipeline.out / FRAMES}", stderr)
    if not logged:
        return
    others = "".join(f", {count} {status}" for status, count in totals.frames.items() if status != "ok")
    made = counted(totals.boxes, "box") if info.task == "detect" else counted(detected, "mask")
    say(f"{counted(logged, 'frame')}{others}, {made}. Run log: {pipeline.out}", stderr)
    if detected:
        ran = f"{info.settings.backend}, {info.settings.precision}{', screened' * info.settings.screened}"
        say(f"{totals.detect_ms / detected:.1f} ms a frame on {ran}", stderr)
    if detected and info.settings.zoom and type(pipeline.planner) is Planner:
        sheets = f", with {totals.sheets / totals.zoomed:.1f} sheets each" if totals.zoomed else ""
        say(f"{totals.zoomed} frames were zoomed{sheets}; {detected - totals.zoomed} got their tiles", stderr)
    elif totals.tiles:
        late = f"; {totals.late} frames missed the deadline" if totals.deadline_ms else ""
        passes = (
            f"{totals.sheets / detected:.2f} sheets"
            if totals.zoomed
            else f"{totals.tiles / detected:.2f} tiles"
        )
        say(f"{passes} a frame; {totals.carried} boxes were carried{late}", stderr)
    if totals.placed:
        say(f"{totals.placed} boxes have a position", stderr)
        say(
            f"To map each object once: skytile objects {shlex.quote(str(pipeline.out))} --out finds.gpx",
            stderr,
        )
    elif detected and info.settings.track:
        say(f"To count the objects: skytile objects {shlex.quote(str(pipeline.out))}", stderr)
    say(f"To look through it: skytile view {shlex.quote(str(pipeline.out))}", stderr)
