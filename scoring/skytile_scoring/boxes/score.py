"""Scores a run log against labels by the SOCC-Bench protocol."""

import os
from collections.abc import Iterator, Sequence

import numpy as np

from skytile_edge.errors import InputError
from skytile_scoring.boxes.alignment import Alignment, align
from skytile_scoring.boxes.bands import Bools
from skytile_scoring.boxes.classes import ClassMap
from skytile_scoring.boxes.matching import UNSCORED, match
from skytile_scoring.boxes.mean_ap import mean_ap
from skytile_scoring.boxes.predictions import Predictions, read_predictions
from skytile_scoring.boxes.result import Score, Slice, Ungrounded
from skytile_scoring.boxes.slices import slices_of
from skytile_scoring.garbage import gc_paused
from skytile_scoring.labels import read_labels
from skytile_scoring.labels.labelset import LabelSet
from skytile_scoring.labels.metadata import FrameMetadata, StrPaths, frame_key, frames_of_split, read_metadata

__all__ = ["Score", "in_split", "score_aligned", "score_run"]


@gc_paused()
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
    split: str | None = None,
    assignment: str | os.PathLike[str] | None = None,
    occlusion: StrPaths = (),
    manifest: StrPaths = (),
) -> Score:
    """Score the run log in the folder `run` against YOLO, COCO or VisDrone labels.

    `conf` raises the run's threshold. `class_map` pairs model classes with label classes, as in
    `{"van": "car"}`, and `ignore` names label classes whose boxes are ignored regions. The other
    arguments are the command's options.
    """
    label_set, metadata = read_labels(labels), read_metadata(occlusion, manifest)
    aligned = align(
        in_split(read_predictions(run, conf, carried), label_set, split, assignment),
        label_set,
        class_map=class_map,
        ignore=[ignore] if isinstance(ignore, str) else ignore,
        missing_as_negative=missing_as_negative,
        rescale_labels=rescale_labels,
    )
    return score_aligned(aligned, metadata)


def in_split(
    run: Predictions, labels: LabelSet, split: str | None, assignment: str | os.PathLike[str] | None
) -> Predictions:
    if split is None:
        if assignment:
            raise InputError("--assignment says which frames are in a split. Add --split, such as test.")
        return run
    keys = frames_of_split(split, labels, assignment)
    if not (frames := [index for index, name in enumerate(run.frames) if frame_key(name) in keys]):
        raise InputError(f"{run.folder} holds no frame of the split {split}. Run the detector on that split.")
    return run.only(frames)


@gc_paused()
def score_aligned(aligned: Alignment, metadata: FrameMetadata | None = None) -> Score:
    metadata = metadata or FrameMetadata()
    predictions, truth = aligned.predictions, aligned.truth
    matches = match(predictions, truth, aligned.regions)

    def recall(among: Bools) -> Slice:
        n, found = int(among.sum()), int(matches.found[among].sum())
        any_class = int(matches.found_any_class[among].sum())
        return Slice(n, found, _rate(found, n), any_class, _rate(any_class, n))

    slices = {name: recall(among) for name, among in slices_of(aligned, metadata).items()}
    right = int(matches.correct.sum())
    wrong = int((~matches.correct & ~matches.excused & (predictions.class_id != UNSCORED)).sum())
    ungrounded = _ungrounded(aligned.run, metadata)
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
        warnings=(*aligned.warnings, *_unused(metadata, slices, ungrounded)),
        ungrounded=ungrounded,
    )


def _ungrounded(run: Predictions, metadata: FrameMetadata) -> Ungrounded | None:
    if not metadata.hidden:
        return None
    is_hidden = np.array([frame_key(name) in metadata.hidden for name in run.frames])
    frames = int((is_hidden & (np.array(run.statuses) == "ok")).sum())
    boxes = int(is_hidden[run.boxes.frame].sum())
    return Ungrounded(frames, boxes, boxes / frames) if frames else None


def _unused(
    metadata: FrameMetadata, slices: dict[str, Slice], ungrounded: Ungrounded | None
) -> Iterator[str]:
    if metadata.verdicts and not any(name.startswith("occ:") for name in slices):
        yield "No label of this run has an occlusion verdict."
    if metadata.hidden and not ungrounded:
        yield "The run holds none of the fully hidden frames."


def _rate(part: int, whole: int) -> float | None:
    return part / whole if whole else None
