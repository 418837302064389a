"""Splits one flight's labelled frames for training, so that validation shows nothing that was trained on."""

import numpy as np

from skytile_edge.boxes import Ints, intersection
from skytile_edge.formats.predictions import Predictions

_VAL_SHARE = 0.2
_NEIGHBOURS_S = 2.0


def split_frames(labelled: Predictions) -> dict[str, list[str]]:
    """`val` is the last stretch, and `train` the earlier frames that are tied to none of it.

    The cut goes where both come nearest to their shares of the frames and of the boxes. Where no cut leaves
    some of each to both, all the frames are for training.
    """
    count, reach = len(labelled.frames), _reach(labelled)
    fit = np.ones(count)
    for weights in (np.ones(count), np.bincount(labelled.boxes.frame, minlength=count)):
        if total := weights.sum():
            # For each cut: the share of the frames that reach less far, and of those from it on.
            train = np.bincount(reach + 1, weights, count + 1).cumsum()[:-1] / total
            val = weights[::-1].cumsum()[::-1] / total
            fit = np.minimum(fit, np.minimum(train / (1 - _VAL_SHARE), val / _VAL_SHARE))
    cut = int(fit.argmax()) if fit.any() else count
    return {
        "train": [labelled.frames[at] for at in np.flatnonzero(reach < cut)],
        "val": labelled.frames[cut:],
    }


def _reach(run: Predictions) -> Ints:
    """The last frame that each is tied to: as its neighbour, or by an object that both show."""
    assert run.indices is not None and run.t is not None
    reach = np.searchsorted(run.indices, run.indices + 1, "right") - 1
    if run.chips:
        windows = np.array([run.chips[name].window for name in run.frames], float)
        reach = np.array([np.flatnonzero(intersection(each[None], windows)[0])[-1] for each in windows])
    elif run.info.source_kind != "stills":  # a photo's `t` is only when it was read
        t = np.maximum.accumulate(run.t)
        reach = np.maximum(reach, np.searchsorted(t, t + _NEIGHBOURS_S, "right") - 1)
    ids, owner = np.unique(np.asarray(run.boxes.track_id), return_inverse=True)
    last = np.zeros(len(ids), int)
    np.maximum.at(last, owner, run.boxes.frame)
    np.maximum.at(reach, run.boxes.frame, last[owner])
    return reach
