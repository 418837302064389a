"""Reviewed objects as labels for the next training."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from skytile_edge.errors import InputError
from skytile_edge.formats.predictions import Predictions
from skytile_edge.phrases import counted
from skytile_ground.objects.summary import TrackedObject


def reviewed_frames(seen: Predictions, objects: Sequence[TrackedObject]) -> tuple[Predictions, list[str]]:
    """The frames whose every object has a verdict, with the accepted ones' boxes; and warnings.

    A box that nobody has judged must become neither a label nor background.
    """
    boxes, by_id = seen.boxes, sorted(objects, key=lambda each: each.id)
    owner = np.searchsorted([each.id for each in by_id], np.asarray(boxes.track_id))
    accepted = (each.class_name for each in by_id if each.review == "accepted")
    classes = [*seen.info.classes, *sorted(set(accepted) - set(seen.info.classes))]
    ids = {name: at for at, name in enumerate(classes)}
    class_id = np.array([ids[each.class_name] if each.review == "accepted" else -1 for each in by_id], int)
    is_judged = np.array([each.review is not None for each in by_id], bool)[owner]
    begun = np.unique(boxes.frame[is_judged])
    whole = np.setdiff1d(begun, boxes.frame[~is_judged])
    if not len(whole):
        raise InputError(
            f"No frame of {seen.folder} has all of its objects reviewed, so there are no labels to write. "
            "Accept or reject them in `skytile view`."
        )
    labelled = replace(
        seen,
        info=seen.info.model_copy(update={"classes": classes}),
        boxes=replace(boxes, class_id=class_id[owner])[class_id[owner] >= 0],
    )
    warnings = []
    if left := len(begun) - len(whole):
        warnings.append(f"The labels leave out {counted(left, 'frame')} in which some object has no review.")
    return labelled.only(whole.tolist()), warnings
