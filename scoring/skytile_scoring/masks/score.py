"""Scores a segmenter's masks against a data set's, one pair at a time."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from skytile_edge.boxes import Ints
from skytile_edge.declaration import StrPath
from skytile_edge.errors import InputError
from skytile_edge.formats.files import natural
from skytile_edge.phrases import counted, some
from skytile_scoring.masks.classes import class_tables
from skytile_scoring.masks.confusion import IouScore, confusion, count_pairs, iou_score
from skytile_scoring.masks.decoding import Decoder, Mask, vocabulary_by_colours
from skytile_scoring.masks.facets import facets_of, keep_only
from skytile_scoring.masks.layouts import MaskFile, find_masks, pair_masks
from skytile_scoring.masks.predicted import PredictedMasks, read_predicted, vocabulary_of
from skytile_scoring.masks.vocabulary import VOID, Vocabulary, load_merge
from skytile_scoring.options import MaskOptions

_ALL = ""
_SAME_SHAPE = 0.02
_RESIZED = "Masks of another size than their labels were resized, by nearest neighbour."


@dataclass(frozen=True)
class MaskScore(IouScore):
    slices: dict[str, IouScore]
    """Such as `height:35`, where paths or a manifest give them."""
    unknown_labels: dict[str, int]
    """Pixels by colour or id. They are not scored."""
    unknown_predictions: dict[str, int]
    """These count as wrong."""
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def score_masks(
    masks: StrPath, labels: StrPath, *, on_frame: Callable[[], None] = lambda: None, **options: Any
) -> MaskScore:
    """IoU by class and mIoU of a run log or a folder of masks. `options` are the command's."""
    asked = MaskOptions(**options)
    predicted = read_predicted(Path(masks), asked.predicted_vocabulary)
    warnings = list(predicted.warnings)
    truths, implied = find_masks(Path(labels), asked.split)
    pairs = _paired(predicted, truths, implied, warnings)
    facets = facets_of(pairs, predicted, asked.manifest)
    pairs = keep_only(pairs, facets, asked.only)
    known = vocabulary_of(Path(labels), asked.vocabulary, implied)
    known = known or vocabulary_by_colours(pairs[0][1].file) or predicted.vocabulary
    theirs = known or Vocabulary.of([str(index) for index in range(VOID)])
    ours = predicted.vocabulary or theirs
    merge = load_merge(asked.merge_classes) if asked.merge_classes else None
    names, of_truth, of_predicted = class_tables(theirs, ours, merge, asked.ignore, warnings)

    read_truth, read_ours, missed = Decoder(theirs), Decoder(ours), set(predicted.missed)
    matrices: dict[str, Ints] = defaultdict(lambda: np.zeros((len(names), len(names) + 1), np.int64))
    frames: Counter[str] = Counter()
    for mine, label in pairs:
        truth = read_truth(label.file)
        mask = np.full_like(truth, VOID) if mine in missed else read_ours(mine.file)
        counts = count_pairs(truth, _fitted(mask, truth, mine, label, warnings))
        matrix = confusion(counts, of_truth, of_predicted, len(names))
        for name in (_ALL, *(f"{facet}:{value}" for facet, value in facets[mine].items())):
            matrices[name] += matrix
            frames[name] += 1
        on_frame()
    if not matrices[_ALL].any():
        seen = some(read_truth.unknown) or "all are 255"
        raise InputError(f"No pixel of {labels} has a known class ({seen}). Give --vocabulary.")
    if known is None:
        names, matrices = _up_to_the_last_used(names, matrices, warnings)
    if dropped := sum(mine in missed for mine, _ in pairs):
        warnings.append(f"{counted(dropped, 'dropped or unreadable frame')} with labels count as wrong.")
    results = {name: iou_score(matrices[name], names, frames[name]) for name in sorted(matrices, key=natural)}
    return MaskScore(
        **vars(results.pop(_ALL)),
        slices=results,
        unknown_labels=_unknown(read_truth, "labels", "are not scored", warnings),
        unknown_predictions=_unknown(read_ours, "predictions", "count as wrong", warnings),
        warnings=warnings,
    )


def _paired(
    predicted: PredictedMasks, truths: list[MaskFile], layout: str, warnings: list[str]
) -> list[tuple[MaskFile, MaskFile]]:
    frames = [*predicted.masks, *predicted.missed]
    if not (pairs := pair_masks(frames, truths, any_weather=layout == "skyscenes")):
        raise InputError(
            f"No mask has labels. The masks are of {some(each.where for each in frames) or 'no frame'}; the "
            f"labels are {some(each.file for each in truths)}. Names must agree apart from the extension."
        )
    if unlabelled := len(frames) - len(pairs):
        warnings.append(f"Left out {counted(unlabelled, 'frame')} with no labels.")
    return pairs


def _fitted(mask: Mask, truth: Mask, mine: MaskFile, label: MaskFile, warnings: list[str]) -> Mask:
    if mask.shape == truth.shape:
        return mask
    if abs(mask.shape[1] * truth.shape[0] / (mask.shape[0] * truth.shape[1]) - 1) > _SAME_SHAPE:
        raise InputError(
            f"{mine.file} is {mask.shape[1]}x{mask.shape[0]}, and {label.file} is {truth.shape[1]}x"
            f"{truth.shape[0]}: they are not of one picture. Predict at the labels' shape."
        )
    if _RESIZED not in warnings:
        warnings.append(_RESIZED)
    return np.asarray(cv2.resize(mask, truth.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT), np.uint8)


def _up_to_the_last_used(
    names: list[str], matrices: dict[str, Ints], warnings: list[str]
) -> tuple[list[str], dict[str, Ints]]:
    pixels = matrices[_ALL].sum(axis=1) + matrices[_ALL].sum(axis=0)[:-1]
    count = int(np.flatnonzero(pixels).max()) + 1
    warnings.append(
        f"Neither side names its classes, so they are taken to be 0 to {count - 1}. Give --vocabulary."
    )
    return names[:count], {name: each[:count, [*range(count), -1]] for name, each in matrices.items()}


def _unknown(decoder: Decoder, side: str, fate: str, warnings: list[str]) -> dict[str, int]:
    commonest = dict(decoder.unknown.most_common(50))
    if commonest:
        warnings.append(
            f"{decoder.unknown.total()} pixels of the {side} have no class ({some(commonest)}), and {fate}."
        )
    return commonest
