"""Which labels belong to each slice of a score."""

from itertools import pairwise

import numpy as np

from skytile_edge.boxes import Bools
from skytile_edge.errors import InputError
from skytile_edge.phrases import some
from skytile_scoring.boxes.alignment import Alignment
from skytile_scoring.boxes.bands import size_slices
from skytile_scoring.labels.metadata import VERDICTS, FrameMetadata, listed_as
from skytile_scoring.labels.pairing import fold

_HEIGHTS_M = (0, 1, 2, 3, 5, 10, 30, 100)


def slices_of(aligned: Alignment, metadata: FrameMetadata) -> dict[str, Bools]:
    """Occlusion and height appear where they are known."""
    truth = aligned.truth
    members = size_slices(truth.xyxy) | _by_verdict(aligned, metadata) | _by_height(aligned, metadata)
    members |= {f"class:{name}": truth.class_id == i for i, name in enumerate(aligned.classes.names)}
    return members | {"all": np.ones(len(truth), bool)}


def _by_verdict(aligned: Alignment, metadata: FrameMetadata) -> dict[str, Bools]:
    if not metadata.verdicts:
        return {}
    names = list(map(fold, aligned.classes.names))
    targets = set().union(*metadata.verdicts.values())
    if targets.isdisjoint(names):
        raise InputError(
            f"The occlusion verdicts are of {some(sorted(targets))}, and the classes scored are "
            f"{some(aligned.classes.names)}. Spell the `target` column as the labels do."
        )
    keys = listed_as(aligned.run, metadata.verdicts)
    of_frame = [metadata.verdicts.get(key, {}) for key in keys]
    pairs = zip(aligned.truth.frame.tolist(), aligned.truth.class_id.tolist(), strict=True)
    verdicts = np.array([of_frame[frame].get(names[class_id], "") for frame, class_id in pairs], str)
    return {f"occ:{name}": among for name in VERDICTS if (among := verdicts == name).any()}


def _by_height(aligned: Alignment, metadata: FrameMetadata) -> dict[str, Bools]:
    run = aligned.run
    height_cm = np.full(len(run.frames), np.nan) if run.height_cm is None else run.height_cm
    if metadata.height_cm:
        listed = np.array([metadata.height_cm.get(key, np.nan) for key in listed_as(run, metadata.height_cm)])
        height_cm = np.where(np.isnan(listed), height_cm, listed)
    metres = height_cm[aligned.truth.frame].clip(0) / 100
    bands = {f"{low}-{high}m": (metres >= low) & (metres < high) for low, high in pairwise(_HEIGHTS_M)}
    bands[f"{_HEIGHTS_M[-1]}m+"] = metres >= _HEIGHTS_M[-1]
    return {f"height:{name}": among for name, among in bands.items() if among.any()}
