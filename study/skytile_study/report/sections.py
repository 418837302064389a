"""The sections of a report. Each is None, or yields nothing, where its inputs are absent."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import mean

import numpy as np

from skytile_capture.recording.reader import Recording
from skytile_edge.errors import LOG
from skytile_scoring.boxes.predictions import Predictions
from skytile_scoring.boxes.result import Score
from skytile_scoring.compare.arms import NothingToCompareError, compare_arms, read_arms
from skytile_scoring.compare.intervals import FLOOR
from skytile_scoring.compare.runs import describe_settings, latency_of
from skytile_scoring.tables import (
    NOMINAL,
    Json,
    arms_table,
    iou_table,
    persistence_table,
    scores_table,
    slices_table,
)
from skytile_study.report import plots
from skytile_study.report.parts import Section, drawn

_KINDS = {"size": "size in pixels", "occ": "occlusion verdict", "height": "height"}
_PERCENTILES = ("p50", "p90", "p99", "max")
_MAX_ARMS_DRAWN = 8


def recall(scores: Mapping[str, Score]) -> Section | None:
    if not scores:
        return None
    rates = {run: {name: row.recall for name, row in score.slices.items()} for run, score in scores.items()}
    section = Section("Recall", tables=[scores_table(scores)])
    _add_recall_figures(section, rates)
    section.notes += [f"{run}: {warning}" for run, score in scores.items() for warning in score.warnings]
    return section


def ledger(paths: Sequence[Path], baseline: str | None, slice: str, runs: Path | None) -> Section | None:
    if not paths:
        return None
    arms = {name: seeds for path in paths for name, seeds in read_arms(path).items()}
    section = Section("Arms")
    if not arms:
        section.notes.append("No tag in the ledger has a seed, such as _s42, so it has no arms.")
        return section
    baseline, results = baseline or min(arms, key=lambda name: ("baseline" not in name, len(name))), []
    try:
        results = compare_arms(paths, baseline, slice=slice, runs=runs) if len(arms) > 1 else []
    except NothingToCompareError as error:
        section.notes.append(str(error))
        LOG.warning(str(error))
    if results:
        effects = [plots.Effect(each.arm, each.difference, each.interval, each.verdict) for each in results]
        caption = (
            f"Recall on {slice}, less that of {baseline} on the same seed. A hollow point has no interval."
        )
        section.figures.append(drawn(plots.forest(effects, FLOOR, "difference in recall"), caption))
        section.tables.append(arms_table(results))
        section.notes.append(NOMINAL)
        best = sorted(results, key=lambda each: -each.difference)[: _MAX_ARMS_DRAWN - 1]
        arms = {name: arms[name] for name in (baseline, *(each.arm for each in best))}
    rates: dict[str, dict[str, float | None]] = {}
    for name, seeds in arms.items():
        rows = [row for by_slice in seeds.values() for row in by_slice.values() if row.n]
        rates[name] = {
            key: mean(r.found / r.n for r in rows if r.slice == key) for key in (r.slice for r in rows)
        }
    _add_recall_figures(section, rates)
    return section


def latency(runs: Mapping[str, Predictions], benchmarks: Mapping[str, Json]) -> Section | None:
    totals: dict[str, tuple[str, Json]] = {}
    stages, series = {}, {}
    for name, run in runs.items():
        if (took := latency_of(run)) and run.t is not None:
            totals[name], timed = (describe_settings(run), took), ~np.isnan(run.ms["total"])
            stages[name] = {
                stage: float(np.nanmedian(ms)) for stage, ms in run.ms.items() if stage != "total"
            }
            series[name] = run.t[timed], run.ms["total"][timed]
    for name, bench in benchmarks.items():
        for title, timing in ((name, bench), (f"{name}, whole", bench["whole_frame"])):
            watts = f", {timing['watts']:.1f} W" if timing.get("watts") else ""
            settings = (
                f"{timing['tiles']}, {bench['precision']}, {bench['backend']}, {bench['device']['name']}"
            )
            totals[title] = settings + watts, timing["latency_ms"]
            stages[title] = {stage: ms["p50"] for stage, ms in timing["stages_ms"].items()}
        periods = [(period["until_s"], period["latency_ms"]["p50"]) for period in bench["over_time"]]
        series[name] = tuple(np.array(periods, float).T)
    if not totals:
        return None
    rows = [[name, what, *(f"{ms[key]:.1f}" for key in _PERCENTILES)] for name, (what, ms) in totals.items()]
    figures = [
        drawn(plots.stacked_bars(stages, "median ms a frame"), "Latency by stage."),
        drawn(
            plots.over_time(series, "seconds", "ms a frame"),
            "Latency over time. The band reaches the slowest.",
        ),
    ]
    return Section("Latency", figures, [[["ms a frame", "settings", *_PERCENTILES], *rows]])


def cost(runs: Mapping[str, Predictions], scores: Mapping[str, Score], slice: str) -> Section | None:
    if not all(slice in score.slices and score.slices[slice].n for score in scores.values()):
        slice = "all"
    points = [
        plots.Point(name, took["p50"], score.slices[slice].recall or 0)
        for name, score in scores.items()
        if (took := latency_of(runs[name]))
    ]
    if not points:
        return None
    figure = plots.cost_against_recall(points, "median ms a frame", f"recall on {slice}")
    return Section("Cost against recall", [drawn(figure, "Each run, as it was timed in its own log.")])


def flights(recordings: Mapping[str, Recording]) -> Section | None:
    flown = {name: each.telemetry for name, each in recordings.items() if each.telemetry}
    section = Section("Flights")
    section.notes += [f"{name} has no telemetry." for name in recordings if name not in flown]
    section.notes += [
        f"{name} is simulated." for name, r in recordings.items() if r.info.aircraft.get("simulated")
    ]
    for column, title in (("fused_height_cm", "height, cm"), ("battery_pct", "battery, %")) if flown else ():
        series = {
            name: (np.array([row["t_rel"] for row in rows]), np.array([row[column] for row in rows]))
            for name, rows in flown.items()
        }
        section.figures.append(drawn(plots.over_time(series, "seconds", title), f"{title.capitalize()}."))
    return section if recordings else None


def masks(scores: Mapping[str, Json]) -> Iterator[Section]:
    for name, score in scores.items():
        figure = drawn(plots.grouped_bars({name: score["iou"]}, "IoU"), "IoU by class.")
        tables = [iou_table(score), *[slices_table(score)] * bool(score["slices"])]
        yield Section(f"Segmentation: {name}", [figure], tables, notes=list(score["warnings"]))


def stability(results: Mapping[str, Json]) -> Iterator[Section]:
    for name, result in results.items():
        strata = result["by_persistence"]
        series = {
            title: {f"OP {stratum}": row[key] for stratum, row in strata.items()}
            for key, title in (
                ("share", "share of voxels"),
                ("vss", "VSS"),
                ("sbd", "SBD"),
                ("entropy", "entropy"),
            )
        }
        caption = "By persistence. A voxel that was seen once has a VSS of 1, whatever its label."
        section = Section(f"Temporal stability: {name}", [drawn(plots.grouped_bars(series, ""), caption)])
        section.tables.append(persistence_table(result))
        yield section


def _add_recall_figures(section: Section, rates: Mapping[str, Mapping[str, float | None]]) -> None:
    for kind, title in _KINDS.items():
        series = {
            run: {name.partition(":")[2]: rate for name, rate in row.items() if name.startswith(f"{kind}:")}
            for run, row in rates.items()
        }
        if any(rate is not None for row in series.values() for rate in row.values()):
            section.figures.append(drawn(plots.grouped_bars(series, "recall"), f"Recall by {title}."))
