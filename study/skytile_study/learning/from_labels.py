"""Frames with the user's labels, paired by `score`'s rules."""

from dataclasses import replace
from typing import Any

import numpy as np

from skytile_edge.errors import LOG, InputError
from skytile_edge.formats.predictions import predictions_of
from skytile_edge.formats.runlog import RunInfo
from skytile_edge.phrases import counted
from skytile_scoring.boxes.alignment import align
from skytile_scoring.labels.labelset import LabelSet
from skytile_study.learning.flights import Flight
from skytile_study.learning.footage import Footage


def labelled_flights(footage: Footage, labels: LabelSet, **pairing: Any) -> list[Flight]:
    """`pairing` are options of `LabelOptions`."""
    listed = [
        (frame.name, frame.size or (0, 0), frame.index, footage.unlabelled(frame))
        for frame in footage.frames()
    ]
    if not listed:
        raise InputError(f"No frame could be read from {footage.path}.")
    # The labels are paired with a run that found nothing, by a model that has their own classes.
    if not (used := np.unique(labels.boxes.class_id[~labels.ignored]).tolist()):
        raise InputError(f"{labels.path} has no boxes, so there is nothing to learn.")
    names = [labels.names[each] for each in used] if labels.names else map(str, range(max(used) + 1))
    info = RunInfo(classes=list(dict.fromkeys(names)), source=str(footage.path), mosaic=footage.grid)
    run = predictions_of(info, [each[:2] for each in listed], [np.zeros((0, 6))] * len(listed))
    aligned = align(
        replace(run, indices=np.array([each[2] for each in listed]), chips=dict(footage.chips)),
        labels,
        **pairing,
    )
    if left := int((~aligned.scored).sum()):
        LOG.warning(
            f"{counted(left, 'frame')} of {footage.path} with no labels are left out. If they show no "
            "target, add --missing-as-negative."
        )
    truth, regions = (
        each[np.argsort(each.frame, kind="stable")] for each in (aligned.truth, aligned.regions)
    )
    frames = []
    for at in np.flatnonzero(aligned.scored).tolist():
        own, ignored = (each[slice(*np.searchsorted(each.frame, (at, at + 1)))] for each in (truth, regions))
        classes = [aligned.classes.names[each] for each in own.class_id]
        frames.append(listed[at][3](xyxy=own.xyxy, classes=classes, ignored=ignored.xyxy))
    return footage.flights(frames)
