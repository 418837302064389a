"""The sections on time. Each device has its own, since two devices' times are never compared."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from skytile_edge.boxes import Floats
from skytile_edge.formats.predictions import Predictions
from skytile_scoring.boxes.cost import describe_settings, device_name, latency_of
from skytile_scoring.boxes.result import Score
from skytile_scoring.tables import Json
from skytile_study.report import plots
from skytile_study.report.parts import Chart, Section

_PERCENTILES = ("p50", "p90", "p99", "max")


@dataclass(frozen=True)
class Timing:
    name: str
    device: str
    settings: str
    total_ms: Mapping[str, float]
    stages_ms: Mapping[str, float]
    series: tuple[Floats, Floats] | None
    """Seconds, and the milliseconds of the frames then."""


def timing_of_run(name: str, run: Predictions) -> Timing | None:
    if not (took := latency_of(run)) or run.t is None:
        return None
    timed = ~np.isnan(run.ms["total"])
    stages = {stage: float(np.nanmedian(ms)) for stage, ms in run.ms.items() if stage != "total"}
    series = run.t[timed], run.ms["total"][timed]
    return Timing(name, device_name(run.info.device), describe_settings(run), took, stages, series)


def timing_of_bench(name: str, bench: Json, whole_frame: bool = False) -> Timing:
    timing = bench["whole_frame"] if whole_frame else bench
    zoom = "zoom" if bench.get("zoom") and not whole_frame else None
    watts = f"{timing['watts']:.1f} W" if timing.get("watts") else None
    periods = np.array([(each["until_s"], each["latency_ms"]["p50"]) for each in bench["over_time"]], float)
    return Timing(
        f"{name}, whole" if whole_frame else name,
        device_name(bench["device"]),
        ", ".join(filter(None, (timing["tiles"], zoom, bench["precision"], bench["backend"], watts))),
        {key: float(timing["latency_ms"][key]) for key in _PERCENTILES},
        {stage: float(ms["p50"]) for stage, ms in timing["stages_ms"].items()},
        None if whole_frame else (periods[:, 0], periods[:, 1]),
    )


def latency(timings: Sequence[Timing]) -> Iterator[Section]:
    for device, suffix, own in _by_device(timings):
        rows = [
            [each.name, each.settings, *(f"{each.total_ms[k]:.1f}" for k in _PERCENTILES)] for each in own
        ]
        stages = plots.stacked_bars({each.name: each.stages_ms for each in own}, "median ms a frame")
        timed = {each.name: each.series for each in own if each.series}
        series = plots.over_time(timed, "seconds", "ms a frame")
        charts = [
            Chart(f"latency by stage{suffix}", stages, f"Latency by stage, on {device}."),
            Chart(f"latency over time{suffix}", series, "Latency over time. The band reaches the slowest."),
        ]
        table = [["ms a frame", "settings", *_PERCENTILES], *rows]
        yield Section(f"Latency{suffix}", charts, {f"latency{suffix}": table})


def cost(timings: Sequence[Timing], scores: Mapping[str, Score], slice: str) -> Section | None:
    if not all(slice in score.slices and score.slices[slice].n for score in scores.values()):
        slice = "all"
    section = Section("Cost against recall")
    for device, suffix, own in _by_device([each for each in timings if each.name in scores]):
        points = [
            plots.Point(t.name, t.total_ms["p50"], scores[t.name].slices[slice].recall or 0) for t in own
        ]
        plot = plots.cost_against_recall(points, "median ms a frame", f"recall on {slice}")
        caption = f"Each run, as it was timed in its own log, on {device}."
        section.figures.append(Chart(f"runs against latency{suffix}", plot, caption))
    return section if section.figures else None


def _by_device(timings: Sequence[Timing]) -> Iterator[tuple[str, str, list[Timing]]]:
    """With the words that tell a title from those of the other devices."""
    devices = dict.fromkeys(each.device for each in timings)
    for device in devices:
        name = device or "an unknown device"
        suffix = f" on {name}" if len(devices) > 1 else ""
        yield name, suffix, [each for each in timings if each.device == device]
