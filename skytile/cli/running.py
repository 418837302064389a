"""A run at the terminal: its progress, the signals that stop it, and its summary."""

import shlex
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from skytile.building import build_pipeline
from skytile.cli.console import progress, say, warn
from skytile.cli.show.plan import show_plan
from skytile.on_board import Flights, waits_for_arming
from skytile_edge.detectors.tiled import TiledModel
from skytile_edge.formats.runlog import SweepReport
from skytile_edge.phrases import counted, duration
from skytile_edge.pipeline import Pipeline
from skytile_edge.planning.planner import Planner
from skytile_edge.sinks.sink import BaseSink, Finished
from skytile_edge.sizes import Size, format_size
from skytile_ground.options import RunOptions

_PLANS_SHOWN = 5
_FORECAST_AFTER_S, _LONG_S = 4.0, 10.0
_INTERRUPTED = 130


def run_at_terminal(model: Path, source: str, options: RunOptions) -> None:
    stderr = options.emit is not None  # standard output then has the log's lines alone
    if waits_for_arming(options):
        with closing(Flights(model, source, options)) as flights, _stopped_by_signals(flights.stop):
            _say_urls(flights.urls, stderr)
            say("Each flight gets a run, once the autopilot is armed", stderr)
            flights.run(partial(_run_and_sum_up, stderr=stderr))
        return
    pipeline = build_pipeline(model, source, options)
    _say_urls(pipeline.urls, stderr)
    if pipeline.first:
        say(f"Going on after {counted(pipeline.first, 'frame')}", stderr)
    with _stopped_by_signals(pipeline.stop):
        _run_and_sum_up(pipeline, stderr)
    if pipeline.stop.is_set() and not pipeline.source.is_live:
        again = " To go on, add --resume." if pipeline.has_log and not options.numbered else ""
        warn(f"Stopped before the end of the source.{again}")
        sys.exit(_INTERRUPTED)


def _say_urls(urls: list[str], stderr: bool) -> None:
    for url in urls:
        say(f"Live page: {url}", stderr)


@contextmanager
def _stopped_by_signals(stop: threading.Event) -> Iterator[None]:
    """Ctrl-C or SIGTERM finishes the frame in hand and closes the log."""
    with ExitStack() as stack:
        for kind in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, kind, signal.signal(kind, lambda *_: stop.set()))
        yield


def _run_and_sum_up(pipeline: Pipeline, stderr: bool) -> None:
    count = min(filter(None, (pipeline.source.count, pipeline.options.frames)), default=None)
    start = time.monotonic()
    try:
        with progress("Detecting", count, pipeline.first) as advance:
            pipeline.sinks.append(_Terminal(pipeline, advance, count, stderr))
            pipeline.run()
    finally:
        for line in _summary(pipeline, time.monotonic() - start):
            say(line, stderr)


class _Step(NamedTuple):
    number: int
    size: Size | None
    finished_s: float | None
    """Of a frame that the model saw."""


class _Terminal(BaseSink[_Step]):
    """Counts the frames, and prints each new size's tile plan. A frozen terminal holds nothing up."""

    name = "terminal"
    policy, backlog = "newest-wins", 10_000

    def __init__(
        self, pipeline: Pipeline, advance: Callable[[], None], count: int | None, stderr: bool
    ) -> None:
        self._planner, self._options = pipeline.planner, pipeline.options
        self._advance, self._stderr = advance, stderr
        self._shown: set[Size] = set()
        self._first: _Step | None = None
        self._count = None if pipeline.source.is_live else count
        """None once the run's length has been told."""

    def select(self, finished: Finished) -> _Step:
        frame = finished.frame
        return _Step(frame.index, frame.size, None if finished.found is None else time.monotonic())

    def consume(self, item: _Step) -> None:
        self._advance()
        self._forecast(item)
        model, size = self._planner.model, item.size
        if (
            size
            and size not in self._shown
            and len(self._shown) < _PLANS_SHOWN
            and isinstance(model, TiledModel)
        ):
            self._shown.add(size)
            plan = model.plan(size)
            show_plan(size, plan, model.bundle.manifest.input_size, self._stderr)
            if self._options.deadline_ms and not self._options.sweep:
                frames = self._planner.revisit(plan)
                say(f"All of the frame is searched at least once in {frames} frames", self._stderr)

    def _forecast(self, step: _Step) -> None:
        """By the pace of the first seconds."""
        if not (self._count and step.finished_s):
            return
        first = self._first = self._first or step
        if (took_s := step.finished_s - (first.finished_s or 0)) >= _FORECAST_AFTER_S:
            left_s, self._count = took_s / (step.number - first.number) * (self._count - step.number), None
            if left_s >= _LONG_S:
                say(f"This will take about {duration(left_s)}", self._stderr)


def _swept(report: SweepReport, pipeline: Pipeline, took_s: float) -> Iterator[str]:
    source, totals = pipeline.source, pipeline.totals
    if source.fps and not source.is_live:
        video_s = (totals.frames.total() - pipeline.first) / source.fps
        yield f"Swept {video_s:.0f} s of video in {took_s:.0f} s: {video_s / took_s:.2f}x real time"
    if report.looked_twice is not None:
        yield f"Of the ground that was in view for a second, {report.looked_twice:.1%} got two looks or more"
    yield f"The longest wait for a look was {report.longest_wait_s:g} s"
    if report.blind_s:
        yield f"For {report.blind_s:g} s the camera's motion was unknown, and whole frames were searched"
    if totals.deadline_ms:
        yield f"{totals.late} frames missed the deadline"


def _summary(pipeline: Pipeline, took_s: float) -> Iterator[str]:
    totals, info, settings = pipeline.totals, pipeline.info, pipeline.info.settings
    detected, logged = totals.frames["ok"], totals.frames.total()
    if not pipeline.has_log:
        return
    if info.recorded and pipeline.out:
        yield f"Recorded {info.recorded['frames']} frames: {pipeline.out / info.recorded['in']}"
    if not logged:
        return
    others = "".join(f", {count} {status}" for status, count in totals.frames.items() if status != "ok")
    made = counted(totals.boxes, "box") if info.task == "detect" else counted(detected, "mask")
    if grid := info.mosaic:
        yield f"A mosaic of {format_size(grid.size)} px, at {100 * grid.px_m:.3g} cm a pixel"
        others = others.replace("skipped", "empty")
    yield f"{counted(logged, 'chip' if grid else 'frame')}{others}, {made}. Run log: {pipeline.out}"
    if detected:
        screened = ", screened" if settings.screened else ""
        precision = f", {settings.precision}" if settings.precision else ""
        each_ms = totals.detect_ms / (logged if settings.sweep else detected)
        yield f"{each_ms:.1f} ms a frame on {settings.backend}{precision}{screened}"
    if info.sweep:
        yield from _swept(info.sweep, pipeline, took_s)
    elif detected and settings.zoom and type(pipeline.planner) is Planner:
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
