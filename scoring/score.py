"""Scores a run log against labels by the SOCC-Bench protocol."""

import gc
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from scoring.alignment import Alignment, align
from scoring.bands import BANDS, Bools, band_of
from scoring.classes import ClassMap
from scoring.labels import read_labels
from scoring.matching import UNSCORED, match
from scoring.mean_ap import mean_ap
from scoring.predictions import read_predictions
from scoring.result import Score, Slice

__all__ = ["Score", "score_aligned", "score_run"]


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A long log makes millions of small objects, none in a cycle, and Python would keep walking them all."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_collector_paused()
def score_run(
    run: str | os.PathLike[str],
    labels: str | os.PathLike[str],
    *,
    conf: float | None = None,
    carried: bool = True,
    class_map: ClassMap = (),
    ignore: Sequence[str] = (),
    missing_as_negative: bool = False,
    rescale_labels: bool = False,
) -> Score:
    """Score the run log in the folder `run` against YOLO, COCO or VisDrone labels.

    `conf` raises the run's threshold. `class_map` pairs model classes with label classes, as in
    `{"van": "car"}`, and `ignore` names label classes whose boxes are ignored regions.
    """
    aligned = align(
        read_predictions(run, conf, carried),
        read_labels(labels),
        class_map=class_map,
        ignore=[ignore] if isinstance(ignore, str) else ignore,
        missing_as_negative=missing_as_negative,
        rescale_labels=rescale_labels,
    )
    return score_aligned(aligned)


def score_aligned(aligned: Alignment) -> Score:
    predictions, truth = aligned.predictions, aligned.truth
    matches = match(predictions, truth, aligned.regions)

    def recall(among: Bools) -> Slice:
        n, found = int(among.sum()), int(matches.found[among].sum())
        any_class = int(matches.found_any_class[among].sum())
        return Slice(n, found, _rate(found, n), any_class, _rate(any_class, n))

    bands = band_of(truth.xyxy)
    slices = {f"size:{name}": recall(bands == band) for band, name in enumerate(BANDS)}
    slices |= {f"class:{name}": recall(truth.class_id == i) for i, name in enumerate(aligned.classes.names)}
    slices["all"] = recall(np.ones(len(truth), dtype=bool))

    right = int(matches.correct.sum())
    wrong = int((~matches.correct & ~matches.excused & (predictions.class_id != UNSCORED)).sum())
    map50, map50_95 = mean_ap(predictions, truth, aligned.regions)
    return Score(
        slices=slices,
        precision=_rate(right, right + wrong),
        map50=map50,
        map50_95=map50_95,
        conf=aligned.run.conf,
        boxes=len(predictions),
        boxes_per_image=len(predictions) / aligned.coverage.frames_scored,
        true_positives=right,
        false_positives=wrong,
        coverage=aligned.coverage,
        warnings=tuple(aligned.warnings),
    )


def _rate(part: int, whole: int) -> float | None:
    return part / whole if whole else None
