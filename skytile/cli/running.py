"""A run at the terminal: its progress, the signals that stop it, and its summary."""

import shlex
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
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
from skytile_ground.options import RunOptions

_PLANS_SHOWN = 5
_INTERRUPTED = 130


def run_at_terminal(model: Path, source: str, options: RunOptions) -> None:
    pipeline = build_pipeline(model, source, options)
    stderr = options.emit is not None  # standard output then has the log's lines alone
    count = min(filter(None, (pipeline.source.count, options.frames)), default=None)
    for url in pipeline.urls:
        say(f"Live page: {url}", stderr)
    try:
        with ExitStack() as stack:
            # The first Ctrl-C or SIGTERM finishes the frame in hand and closes the log.
            for kind in (signal.SIGINT, signal.SIGTERM):
                earlier = signal.signal(kind, lambda *_: pipeline.stop.set())
                stack.callback(signal.signal, kind, earlier)
            advance = stack.enter_context(progress("Detecting", count))
            pipeline.sinks.append(_Terminal(pipeline, advance, stderr))
            pipeline.run()
    finally:
        for line in _summary(pipeline):
            say(line, stderr)
    if pipeline.stop.is_set() and not pipeline.source.is_live:
        warn("Stopped before the end of the source.")
        sys.exit(_INTERRUPTED)


class _Terminal(BaseSink[Size]):
    """Counts the frames, and prints each new size's tile plan. A frozen terminal holds nothing up."""

    name = "terminal"
    policy, backlog = "newest-wins", 10_000

    def __init__(self, pipeline: Pipeline, advance: Callable[[], None], stderr: bool) -> None:
        self._planner, self._options = pipeline.planner, pipeline.options
        self._advance, self._stderr = advance, stderr
        self._shown: set[Size] = set()

    def select(self, finished: Finished) -> Size:
        return finished.frame.size or (0, 0)

    def consume(self, item: Size) -> None:
        self._advance()
        model = self._planner.model
        is_new = all(item) and item not in self._shown
        if is_new and len(self._shown) < _PLANS_SHOWN and isinstance(model, TiledModel):
            self._shown.add(item)
            plan = model.plan(item)
            show_plan(item, plan, model.bundle.manifest.input_size, self._stderr)
            if self._options.deadline_ms:
                frames = self._planner.revisit(plan)
                say(f"All of the frame is searched at least once in {frames} frames", self._stderr)


def _summary(pipeline: Pipeline) -> Iterator[str]:
    totals, info, settings = pipeline.totals, pipeline.info, pipeline.info.settings
    detected, logged = totals.frames["ok"], totals.frames.total()
    if not pipeline.has_log:
        return
    if info.recorded and pipeline.out:
        yield f"Recorded {info.recorded['frames']} frames: {pipeline.out / FRAMES}"
    if not logged:
        return
    others = "".join(f", {count} {status}" for status, count in totals.frames.items() if status != "ok")
    made = counted(totals.boxes, "box") if info.task == "detect" else counted(detected, "mask")
    yield f"{counted(logged, 'frame')}{others}, {made}. Run log: {pipeline.out}"
    if detected:
        screened = ", screened" if settings.screened else ""
        each_ms = totals.detect_ms / detected
        yield f"{each_ms:.1f} ms a frame on {settings.backend}, {settings.precision}{screened}"
    if detected and settings.zoom and type(pipeline.planner) is Planner:
        sheets = f", with {totals.sheets / totals.zoomed:.1f} sheets each" if totals.zoomed else ""
        yield f"{totals.zoomed} frames were zoomed{sheets}; {detected - totals.zoomed} got their tiles"
    elif totals.tiles:
        late = f"; {totals.late} frames missed the deadline" if totals.deadline_ms else ""
        passes, kind = (totals.sheets, "sheets") if totals.zoomed else (totals.tiles, "tiles")
        yield f"{passes / detected:.2f} {kind} a frame; {totals.carried} boxes were carried{late}"
    run = shlex.quote(str(pipeline.out))
    if totals.placed:
        yield f"{totals.placed} boxes have a position"
        yield f"To map each object once: skytile objects {run} --out finds.gpx"
    elif detected and settings.track:
        yield f"To count the objects: skytile objects {run}"
    yield f"To look through it: skytile view {run}"
