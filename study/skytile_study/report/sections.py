"""The sections on warnings, flights, masks and stability. Each is left out where its inputs are absent."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from skytile_capture.recording.reader import Recording
from skytile_edge.formats.predictions import Predictions
from skytile_edge.formats.runlog import EMPTY
from skytile_scoring.tables import Json, iou_table, persistence_table, slices_table
from skytile_study.report import plots
from skytile_study.report.parts import Chart, Section

_STABILITY_BARS = {"share": "share of voxels", "vss": "VSS", "sbd": "SBD", "entropy": "entropy"}


def warnings(runs: Mapping[str, Predictions], empty_runs: Sequence[str] = ()) -> Section | None:
    notes = [f"{name} {EMPTY}" for name in empty_runs]
    notes += [f"{name}: {warning}" for name, run in runs.items() for warning in run.warnings]
    return Section("Warnings of the runs", notes=notes, is_warning=True) if notes else None


def flights(recordings: Mapping[str, Recording]) -> Section | None:
    flown = {name: each.telemetry for name, each in recordings.items() if each.telemetry}
    section = Section("Flights")
    section.notes += [f"{name} has no telemetry." for name in recordings if name not in flown]
    section.notes += [
        f"{name} is simulated." for name, r in recordings.items() if r.info.aircraft.get("simulated")
    ]
    for column, title in (("fused_height_cm", "height, cm"), ("battery_pct", "battery, %")):
        series = {
            name: (np.array([row["t_rel"] for row in rows]), np.array([row[column] for row in rows]))
            for name, rows in flown.items()
        }
        if series:
            plot = plots.over_time(series, "seconds", title)
            section.figures.append(Chart(title, plot, f"{title.capitalize()}."))
    return section if recordings else None


def masks(scores: Mapping[str, Json]) -> Iterator[Section]:
    for name, score in scores.items():
        figure = Chart(f"iou {name}", plots.grouped_bars({name: score["iou"]}, "IoU"), "IoU by class.")
        tables = {f"iou {name}": iou_table(score)}
        if score["slices"]:
            tables[f"iou by slice {name}"] = slices_table(score)
        yield Section(f"Segmentation: {name}", [figure], tables, notes=list(score["warnings"]))


def stability(results: Mapping[str, Json]) -> Iterator[Section]:
    for name, result in results.items():
        strata = result["by_persistence"]
        series = {
            title: {f"OP {stratum}": row[key] for stratum, row in strata.items()}
            for key, title in _STABILITY_BARS.items()
        }
        caption = "By persistence. A voxel that was seen once has a VSS of 1, whatever its label."
        chart = Chart(f"stability {name}", plots.grouped_bars(series, ""), caption)
        yield Section(f"Temporal stability: {name}", [chart], {chart.name: persistence_table(result)})
