"""Gives ids to a run that has none, without its pictures."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, zip_longest

import numpy as np

from skytile_edge.boxes import Floats, Ints
from skytile_edge.formats.predictions import Predictions
from skytile_edge.frame import USUAL_FRAME_S
from skytile_edge.pose import Pose
from skytile_edge.tracking.motion import Motion
from skytile_edge.tracking.tracker import Tracker
from skytile_ground.geometry.flow import warp_between
from skytile_ground.objects.pieces import piece_owners, with_pieces_joined

_ROUNDING = 1e-5  # of a logged score
_STILLS_STEP_S = 1 / 30, 0.5


def with_ids(run: Predictions, poses: Sequence[Pose | None] = ()) -> Predictions:
    """A box that repeats another under a second class is left out, as `run --track` does.

    `poses` were fitted to the pictures, and so give those pictures' motion.
    """
    if run.boxes.track_id is not None:
        return run
    boxes = run.boxes[np.lexsort((-run.boxes.score, run.boxes.frame))]
    rows, ids = boxes.rows, np.full(len(boxes), -1)
    tracker = Tracker(len(run.info.classes), run.conf - _ROUNDING)
    spans = pairwise(np.searchsorted(boxes.frame, np.arange(len(run.frames) + 1)).tolist())
    frames = zip(seconds(run, are_stills=False), run.statuses, _sizes(run), spans, strict=True)
    last = None
    for (t, status, size, (start, end)), pose in zip_longest(frames, poses):
        if status == "ok":
            motion, last = Motion(warp_between(last, pose) if last and pose else None), pose
            ids[start:end] = tracker.follow(rows[start:end], t, size, motion)
    return replace(run, boxes=replace(boxes, track_id=ids)[ids >= 0])


def seconds(run: Predictions, are_stills: bool) -> Floats:
    """A folder's times are only when its images were read, so those are taken as evenly spaced."""
    assert run.t is not None and run.indices is not None
    if np.ptp(run.t) > 0 and not are_stills:
        return run.t
    steps = np.diff(run.t) / np.maximum(np.diff(run.indices), 1)
    return run.indices * float(np.clip(np.median(steps), *_STILLS_STEP_S) if steps.any() else USUAL_FRAME_S)


def _sizes(run: Predictions) -> list[tuple[int, int]]:
    """A line with no size takes one that holds all of the boxes."""
    widest = np.ceil(run.boxes.xyxy[:, 2:].max(axis=0, initial=1)).astype(int)
    return list(map(tuple, np.where(run.sizes > 0, run.sizes, widest).tolist()))


def tracked(run: Predictions, fitted: Sequence[Pose | None] = ()) -> tuple[Predictions, dict[int, int]]:
    """With each object's pieces joined; and from a piece's id to its owner's."""
    seen = with_ids(run, fitted)
    owners = piece_owners(seen.boxes)
    return with_pieces_joined(seen, owners), owners


def with_track_ids(run: Predictions, ids: Ints) -> Predictions:
    return replace(run, boxes=replace(run.boxes, track_id=ids))
