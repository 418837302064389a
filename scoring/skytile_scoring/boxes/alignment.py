"""Brings a run and its labels onto the same frames, pixels and classes."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from skytile_edge.boxes import Bools, Floats, Ints, area
from skytile_edge.errors import InputError
from skytile_edge.formats.predictions import Predictions, predictions_of
from skytile_edge.formats.shortfalls import is_cut_short
from skytile_edge.phrases import counted, some
from skytile_edge.run_boxes import Boxes, overlaps
from skytile_scoring.boxes.classes import ClassMatch, match_classes, translate
from skytile_scoring.boxes.diagnosis import diagnose
from skytile_scoring.boxes.matching import UNSCORED, Matcher
from skytile_scoring.boxes.result import Coverage
from skytile_scoring.labels.chips import on_chips
from skytile_scoring.labels.labelset import EVERY_CLASS, LabelSet, pixels_from_fractions
from skytile_scoring.labels.pairing import frame_numbers, pair_by_number, pair_frames
from skytile_scoring.options import LabelOptions

_CLEARLY_BETTER = 1.03


@dataclass(frozen=True, eq=False)
class Alignment:
    """In the three sets of boxes, `frame` indexes the run's frames and `class_id` the scored classes."""

    run: Predictions
    labels: LabelSet
    pairs: dict[int, int]
    """Index of a labelled frame to index of the run's frame."""
    classes: ClassMatch
    predictions: Boxes
    truth: Boxes
    regions: Boxes
    coverage: Coverage
    warnings: list[str]
    scored: Bools
    """For each of the run's frames."""

    @property
    def is_partial(self) -> bool:
        """The run ended before it had reached every labelled frame."""
        return is_cut_short(self.run.info) and self.coverage.labelled_not_run > 0

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.predictions, self.truth, self.regions)


def align(run: Predictions, labels: LabelSet, **options: Any) -> Alignment:
    """`options` are those of `LabelOptions`."""
    asked = LabelOptions(**options)
    warnings: list[str] = []
    labels = _on_chips(run, labels, asked, warnings)
    aligned = _align(run, labels, asked, asked.first_frame or 0)
    numbers = frame_numbers(labels.frames)
    if asked.first_frame is None and min(numbers, default=0) > 0:
        try:
            shifted = _align(run, labels, asked, 1)
        except InputError:
            shifted = aligned
        _refuse_shifted_frames(aligned, shifted, max(numbers))
    aligned.warnings.extend(warnings + diagnose(aligned.predictions, aligned.truth, run.conf))
    return aligned


def _refuse_shifted_frames(from_0: Alignment, from_1: Alignment, last_number: int) -> None:
    """CVAT numbers a video's frames from 0, and ffmpeg from 1."""
    fit_0, fit_1 = (overlaps(each.predictions, each.truth)[2].sum() for each in (from_0, from_1))
    is_one_too_many = last_number == len(from_0.run.frames) and from_0.run.info.ended == "complete"
    if from_0.pairs != from_1.pairs and fit_1 > fit_0 * (1 if is_one_too_many else _CLEARLY_BETTER):
        raise InputError(
            f"The labels of {from_0.labels.path} fit the run better when shifted by one frame, as if "
            "numbered from 1, which ffmpeg does. If so, add --first-frame 1; if not, --first-frame 0."
        )


def _align(run: Predictions, labels: LabelSet, options: LabelOptions, first_frame: int) -> Alignment:
    warnings = list(run.warnings)
    pairs = _pairs(run, labels, first_frame)
    scored = np.full(len(run.frames), options.missing_as_negative)
    scored[list(pairs.values())] = True
    boxes, ignored = _held(run, labels, pairs, options, warnings)

    predictions = run.boxes[scored[run.boxes.frame]]
    if len(predictions) and len(boxes) and (predictions.corners is None) != (boxes.corners is None):
        side = "labels" if predictions.corners is None else "run's boxes"
        warnings.append(f"Only the {side} are read as oriented, so their upright hulls are scored.")
    classes = match_classes(run.info, predictions, labels, boxes[~ignored], options.class_map, options.ignore)
    predictions = replace(predictions, class_id=translate(predictions.class_id, classes.of_model))
    boxes = replace(boxes, class_id=translate(boxes.class_id, classes.of_labels))
    ignored = ignored | (boxes.class_id == EVERY_CLASS)
    known = boxes.class_id != UNSCORED

    statuses = Counter(run.statuses[i] for i in pairs.values())
    coverage = Coverage(
        frames_run=len(run.frames),
        frames_labelled=len(pairs),
        frames_scored=int(scored.sum()),
        labelled_not_run=len(labels.frames) - len(labels.faults) - len(pairs),
        dropped=statuses["dropped"],
        unreadable=statuses["unreadable"],
    )
    if coverage.dropped or coverage.unreadable:
        warnings.append(
            f"Of the labelled frames, {coverage.dropped} dropped and {coverage.unreadable} unreadable "
            "score as misses."
        )
    truth, regions = boxes[known & ~ignored], boxes[known & ignored]
    warnings += classes.warnings
    return Alignment(run, labels, pairs, classes, predictions, truth, regions, coverage, warnings, scored)


def _held(
    run: Predictions, labels: LabelSet, pairs: dict[int, int], options: LabelOptions, warnings: list[str]
) -> tuple[Boxes, Bools]:
    """The labels of the run's frames, in their pixels; and which are ignored regions."""
    frame_of = np.full(len(labels.frames), -1)
    frame_of[list(pairs)] = list(pairs.values())
    held = frame_of[labels.boxes.frame] >= 0
    boxes, ignored = labels.boxes[held], labels.ignored[held]
    if labels.fractions:
        sizes = _sizes(run, frame_of[boxes.frame], warnings)
        xyxy = pixels_from_fractions(boxes.xyxy, sizes)
        boxes = replace(boxes, corners=None if boxes.corners is None else boxes.corners * np.tile(sizes, 4))
    else:
        xyxy = _in_run_pixels(run, labels, frame_of, boxes, options.rescale_labels, warnings)
    boxes = replace(boxes, frame=frame_of[boxes.frame], xyxy=xyxy)
    if (empty := area(xyxy) <= 0).any():
        where = some(dict.fromkeys(run.frames[i] for i in boxes.frame[empty]))
        warnings.append(f"Left out {counted(int(empty.sum()), 'label')} with no width or height, on {where}.")
    return boxes[~empty], ignored[~empty]


def _on_chips(run: Predictions, labels: LabelSet, options: LabelOptions, warnings: list[str]) -> LabelSet:
    """Where they name a mosaic's files. They may name its chips already."""
    grid = run.info.mosaic
    if not grid or run.frames == [each.name for each in grid.files]:
        return labels
    files = predictions_of(
        run.info, [(each.name, each.size) for each in grid.files], [np.zeros((0, 6))] * len(grid.files)
    )
    if not pair_frames(files.frames, run.info.source, labels.frames, labels.folder, 0):
        return labels
    pairs = _pairs(files, labels, 0)
    labelled = list(range(len(grid.files))) if options.missing_as_negative else sorted(pairs.values())
    return on_chips(labels, *_held(files, labels, pairs, options, warnings), labelled, grid, run.chips)


def _pairs(run: Predictions, labels: LabelSet, first_frame: int) -> dict[int, int]:
    pairs = pair_frames(run.frames, run.info.source, labels.frames, labels.folder, first_frame)
    # Frames in folders are of another sequence, or the folders' names would have paired them.
    is_flat = not any("/" in name for name in run.frames)
    if not pairs and labels.sequences and run.indices is not None and is_flat:
        pairs = pair_by_number(run.indices.tolist(), run.info.source, labels.frames)
    for index, fault in labels.faults.items():
        if index in pairs or len(labels.faults) == len(labels.frames):
            raise InputError(fault)
    if not pairs:
        readable = (name for index, name in enumerate(labels.frames) if index not in labels.faults)
        raise InputError(
            f"No frame of {run.folder} has labels in {labels.path}. The run has {some(run.frames)}; "
            f"the labels have {some(readable)}. Names must agree apart from the extension, and lie in the "
            "same split. Give the labels of the frames that were run."
        )
    return pairs


def _sizes(run: Predictions, frames: Ints, warnings: list[str]) -> Ints:
    """The size of each of `frames`, with the run's usual size for those that have none."""
    sizes = run.sizes[frames]
    unknown = ~sizes.all(axis=1)
    if unknown.any():
        known, counts = np.unique(run.sizes[run.sizes.all(axis=1)], axis=0, return_counts=True)
        if not len(known):
            raise InputError(
                f"No frame of {run.folder} was read, so YOLO's fractions cannot become pixels. "
                "Repair the images and run again."
            )
        sizes[unknown] = width, height = known[counts.argmax()]
        warnings.append(
            f"The log has no size for {some(run.frames[i] for i in np.unique(frames[unknown]))}, so labels "
            f"there take the run's usual size, {width}×{height}, to find their size band."
        )
    return sizes


def _in_run_pixels(
    run: Predictions, labels: LabelSet, frame_of: Ints, boxes: Boxes, rescale: bool, warnings: list[str]
) -> Floats:
    logged = run.sizes[frame_of]
    stated = np.zeros_like(logged) if labels.sizes is None else labels.sizes
    comparable = (frame_of >= 0) & logged.all(axis=1)
    differs = comparable & stated.all(axis=1) & (stated != logged).any(axis=1)
    xyxy = boxes.xyxy
    if differs.any():
        first = int(differs.argmax())
        (width, height), (run_width, run_height) = stated[first], logged[first]
        what = (
            f"{labels.path} and the run differ in the size of {counted(int(differs.sum()), 'frame')}: "
            f"{labels.frames[first]} was labelled at {width}×{height} and run at {run_width}×{run_height}."
        )
        if (width, height) == (run_height, run_width):
            raise InputError(
                f"{what} The run turns images upright by their EXIF tag: label them upright too."
            )
        if not rescale:
            raise InputError(f"{what} If the images were only resized, add --rescale-labels.")
        warnings.append(f"{what} The labels were rescaled, and size bands are in the run's pixels.")
        scale = np.where(differs[:, None], logged / np.maximum(stated, 1), 1.0)
        xyxy = xyxy * np.tile(scale[boxes.frame], 2)
    outside = comparable[boxes.frame] & (xyxy[:, :2] >= logged[boxes.frame]).any(axis=1)
    if outside.any():
        warnings.append(
            f"Found {counted(int(outside.sum()), 'label')} outside the frame, first in "
            f"{labels.frames[boxes.frame[outside][0]]}. If the images were resized, run on the originals."
        )
    return xyxy
