"""The sections on scored runs: recall, its curves, and which classes are confused."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from skytile_edge.boxes import Floats, Ints
from skytile_scoring.boxes.alignment import Alignment
from skytile_scoring.boxes.confusion import confusion_matrix
from skytile_scoring.boxes.curves import by_confidence, precision_by_band, precision_by_class
from skytile_scoring.boxes.mean_ap import RECALLS
from skytile_scoring.boxes.result import Score
from skytile_scoring.boxes.score import score_aligned
from skytile_scoring.labels.metadata import FrameMetadata
from skytile_scoring.tables import scores_table
from skytile_study.report import plots
from skytile_study.report.misses import missed_targets
from skytile_study.report.parts import Chart, Section

_KINDS = {"size": "size in pixels", "occ": "occlusion verdict", "height": "height"}
_MAX_CLASSES_DRAWN = 20


@dataclass(frozen=True)
class ScoredRun:
    """All that is shown of a run, so that its boxes need not be kept."""

    score: Score
    by_class: dict[str, Floats]
    by_band: dict[str, Floats]
    thresholds: Floats
    recalls: dict[str, Floats]
    false_per_frame: Floats
    classes: list[str]
    confusion: Ints
    misses: Section | None

    @classmethod
    def of(cls, name: str, aligned: Alignment, metadata: FrameMetadata) -> "ScoredRun":
        matcher, names = aligned.matcher, aligned.classes.names
        matrix = confusion_matrix(matcher, len(names))
        seen = np.flatnonzero((matrix.sum(axis=0) + matrix.sum(axis=1))[:-1]).tolist()
        return cls(
            score_aligned(aligned, metadata),
            precision_by_class(matcher, names),
            precision_by_band(matcher),
            *by_confidence(aligned),
            [names[index] for index in seen],
            matrix[np.ix_([*seen, -1], [*seen, -1])],
            missed_targets(name, aligned),
        )


def recall(runs: Mapping[str, ScoredRun], with_warnings: bool = True) -> Section | None:
    if not runs:
        return None
    scores = {name: run.score for name, run in runs.items()}
    rates = {run: {name: row.recall for name, row in score.slices.items()} for run, score in scores.items()}
    section = Section("Recall", list(recall_charts("", rates)), {"recall": scores_table(scores)})
    if with_warnings:
        section.notes += [f"{run}: {warning}" for run, score in scores.items() for warning in score.warnings]
    return section


def recall_charts(of: str, rates: Mapping[str, Mapping[str, float | None]]) -> Iterator[Chart]:
    for kind, title in _KINDS.items():
        series = {
            run: {name.partition(":")[2]: rate for name, rate in row.items() if name.startswith(f"{kind}:")}
            for run, row in rates.items()
        }
        if any(rate is not None for row in series.values() for rate in row.values()):
            yield Chart(f"{of} recall by {kind}", plots.grouped_bars(series, "recall"), f"Recall by {title}.")


def curves(runs: Mapping[str, ScoredRun]) -> Section | None:
    if not (labelled := {name: run for name, run in runs.items() if run.by_class}):
        return None
    by_class = {name: _panels(RECALLS, run.by_class) for name, run in labelled.items()}
    by_band = {name: _panels(RECALLS, run.by_band) for name, run in labelled.items()}
    recalls = {name: _panels(run.thresholds, run.recalls) for name, run in labelled.items()}
    false = {name: {"": (run.thresholds, run.false_per_frame)} for name, run in labelled.items()}
    charts = [
        Chart(
            "precision recall by class",
            plots.small_multiples(by_class, "class", "recall", "precision", _MAX_CLASSES_DRAWN),
            "Precision against recall, by class. The mean of a curve's 101 points is its AP50.",
        ),
        Chart(
            "precision recall by size",
            plots.small_multiples(by_band, "slice", "recall", "precision"),
            "Precision against recall, by size in pixels: the mean over the classes.",
        ),
        Chart(
            "recall by confidence",
            plots.small_multiples(recalls, "slice", "confidence", "recall"),
            "Recall at each threshold.",
        ),
        Chart(
            "false boxes by confidence",
            plots.small_multiples(false, "", "confidence", "false boxes a frame", top=None),
            "False boxes at each threshold.",
        ),
    ]
    note = (
        "All are at IoU 0.5. A curve ends at its run's threshold; a run at a lower --conf has a longer one."
    )
    return Section("Curves", charts, notes=[note])


def confusions(runs: Mapping[str, ScoredRun]) -> Section | None:
    section = Section("Confusion")
    for name, run in ((name, run) for name, run in runs.items() if run.classes):
        down, across = [*run.classes, "no label"], [*run.classes, "missed"]
        rows = [[label, *map(str, row)] for label, row in zip(down, run.confusion.tolist(), strict=True)]
        rows[-1][-1] = "-"
        section.tables[f"confusion {name}"] = [[name, *across], *rows]
        if len(run.classes) <= _MAX_CLASSES_DRAWN:
            plot = plots.matrix(run.confusion, down, across, "predicted", "labelled")
            caption = f"{name}. The shade is the share of a row."
            section.figures.append(Chart(f"confusion {name}", plot, caption))
    section.notes.append("Labels run down, and predictions across. They are paired one to one, at IoU 0.5.")
    return section if section.tables else None


def _panels(x: Floats, curves: Mapping[str, Floats]) -> dict[str, tuple[Floats, Floats]]:
    return {name: (x, y) for name, y in curves.items()}
