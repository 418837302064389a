"""Scores a segmenter's masks against a data set's, one pair at a time."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from edge.boxes import Ints
from edge.errors import InputError
from scoring.facts import Places
from scoring.masks.classes import class_tables
from scoring.masks.confusion import Overlap, confusion, count_pairs, overlap
from scoring.masks.decoding import Decoder, Mask, vocabulary_by_colours
from scoring.masks.facets import facets_of, keep_only
from scoring.masks.layouts import Located, find_masks, pair_masks
from scoring.masks.predicted import read_predicted, vocabulary_beside
from scoring.masks.vocabulary import VOID, Vocabulary, load_merge, load_vocabulary
from scoring.phrases import counted, some

Place = str | os.PathLike[str]
_SAME_SHAPE = 0.02


@dataclass(frozen=True)
class MaskScore(Overlap):
    slices: dict[str, Overlap]
    """Such as `height:35`, where paths or a manifest give them."""
    unknown_labels: dict[str, int]
    """Pixels by colour or id. They are not scored."""
    unknown_predictions: dict[str, int]
    """These count as wrong."""
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def score_masks(
    masks: Place,
    labels: Place,
    *,
    vocabulary: str | None = None,
    predicted_vocabulary: str | None = None,
    merge_classes: str | None = None,
    ignore: Sequence[str] = (),
    split: str | None = None,
    manifest: Places = (),
    only: Iterable[str] = (),
    on_frame: Callable[[], None] = lambda: None,
) -> MaskScore:
    """IoU by class and mIoU of a run log or a folder of masks. The arguments are the command's options."""
    predicted, (truths, implied) = (
        read_predicted(Path(masks), predicted_vocabulary),
        find_masks(Path(labels), split),
    )
    pairs = pair_masks([*predicted.masks, *predicted.missed], truths, any_weather=implied == "skyscenes")
    if not pairs:
        raise InputError(
            f"No mask of {masks} has labels in {labels}. It has {some(m.where for m in predicted.masks) or 'none'}; "
            f"the labels have {some(mask.file for mask in truths)}. Names must agree apart from the extension."
        )
    unlabelled = len(predicted.masks) + len(predicted.missed) - len(pairs)
    warnings = [f"Left out {counted(unlabelled, 'frame')} with no labels."] * bool(unlabelled)
    facets = facets_of(pairs, predicted, manifest)
    pairs = keep_only(pairs, facets, only)
    theirs = load_vocabulary(vocabulary) if vocabulary else vocabulary_beside(Path(labels), implied)
    theirs = theirs or vocabulary_by_colours(pairs[0][1].file) or predicted.vocabulary
    is_bare, theirs = theirs is None, theirs or Vocabulary.of([str(index) for index in range(VOID)])
    ours = predicted.vocabulary or theirs
    names, of_truth, of_predicted = class_tables(
        theirs, ours, load_merge(merge_classes) if merge_classes else None, ignore, warnings
    )

    read_truth, read_ours = Decoder(theirs), Decoder(ours)
    matrices: dict[str, Ints] = defaultdict(lambda: np.zeros((len(names), len(names) + 1), np.int64))
    frames: Counter[str] = Counter()
    missed = set(predicted.missed)
    for mine, label in pairs:
        truth = read_truth(label.file)
        mask = (
            np.full_like(truth, VOID)
            if mine in missed
            else _fitted(read_ours(mine.file), truth, mine, label, warnings)
        )
        matrix = confusion(count_pairs(truth, mask), of_truth, of_predicted, len(names))
        for name in ("", *(f"{facet}:{value}" for facet, value in facets[mine].items())):
            matrices[name] += matrix
            frames[name] += 1
        on_frame()
    if not matrices[""].any():
        raise InputError(
            f"No pixel of {labels} has a known class ({some(read_truth.unknown) or 'all are 255'}). Give --vocabulary."
        )
    if is_bare:
        count = int(np.flatnonzero(matrices[""].any(axis=1) | matrices[""].any(axis=0)[:-1]).max()) + 1
        names, matrices = (
            names[:count],
            {k: np.column_stack([m[:count, :count], m[:count, -1]]) for k, m in matrices.items()},
        )
        warnings.append(
            f"Neither side names its classes, so they are taken to be 0 to {count - 1}. Give --vocabulary."
        )
    for side, decoder, fate in (
        ("labels", read_truth, "are not scored"),
        ("predictions", read_ours, "count as wrong"),
    ):
        if decoder.unknown:
            commonest = some(name for name, _ in decoder.unknown.most_common())
            warnings.append(
                f"{decoder.unknown.total()} pixels of the {side} have no class ({commonest}), and {fate}."
            )
    if dropped := sum(mine in missed for mine, _ in pairs):
        warnings.append(f"{counted(dropped, 'dropped or unreadable frame')} with labels count as wrong.")
    order = sorted(matrices, key=lambda name: re.sub(r"\d+", lambda number: number[0].zfill(9), name))
    results = {name: overlap(matrices[name], names, frames[name]) for name in order}
    unknown = [dict(decoder.unknown.most_common(50)) for decoder in (read_truth, read_ours)]
    return MaskScore(
        **vars(results.pop("")),
        slices=results,
        unknown_labels=unknown[0],
        unknown_predictions=unknown[1],
        warnings=warnings,
    )


def _fitted(mask: Mask, truth: Mask, mine: Located, label: Located, warnings: list[str]) -> Mask:
    if mask.shape == truth.shape:
        return mask
    if abs(mask.shape[1] * truth.shape[0] / (mask.shape[0] * truth.shape[1]) - 1) > _SAME_SHAPE:
        raise InputError(
            f"{mine.file} is {mask.shape[1]}x{mask.shape[0]}, and {label.file} is {truth.shape[1]}x{truth.shape[0]}: "
            "they are not of one picture. Predict at the labels' shape."
        )
    if (
        note := "Masks of another size than their labels were resized, by nearest neighbour."
    ) not in warnings:
        warnings.append(note)
    return np.asarray(cv2.resize(mask, truth.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT), np.uint8)
