"""Joins the tracks that follow one object. Behind a pole or a branch, a detector boxes its pieces too."""

from dataclasses import replace
from itertools import product

import numpy as np

from skytile_edge.boxes import Ints
from skytile_edge.formats.predictions import Predictions
from skytile_edge.run_boxes import Boxes, overlaps

_INSIDE = 0.8
_OFTEN, _BRIEF = 1 / 3, 1 / 5


def piece_owners(boxes: Boxes) -> dict[int, int]:
    """From the id of each track that is part of an object to that object's id, which is its lowest.

    Two tracks of one class are one object if they never part, and one's box often lies in the other's:
    nearly all of it, or half if that track is far the briefer.
    Two that are often apart stay two, though a third box holds both.
    """
    assert boxes.track_id is not None
    inner, outer, share = overlaps(boxes, boxes, inside=True)
    _, track, lengths = np.unique(boxes.track_id, return_inverse=True, return_counts=True)
    short, long = np.sort([lengths[track[inner]], lengths[track[outer]]], axis=0)
    is_nested = (share >= _INSIDE) | (short <= _BRIEF * long)
    is_nested &= (boxes.class_id[inner] == boxes.class_id[outer]) & (inner != outer)
    nests = np.unique(np.sort(np.column_stack([inner, outer])[is_nested], axis=1), axis=0)
    couples = np.sort(boxes.track_id[nests], axis=1)
    couples, nested = np.unique(couples, axis=0, return_counts=True)
    order = np.lexsort((boxes.frame, boxes.track_id))
    ids, starts = np.unique(boxes.track_id[order], return_index=True)
    rows = dict(zip(ids.tolist(), np.split(order, starts[1:]), strict=False))
    tracks = {each: boxes[rows[each]] for each in np.unique(couples).tolist()}
    groups = {each: [each] for each in tracks}
    for count, (a, b) in sorted(zip(nested.tolist(), couples.tolist(), strict=True), reverse=True):
        together, apart = _frames_together(tracks[a], tracks[b])
        if groups[a] is groups[b] or apart or count < _OFTEN * together:
            continue
        limit = _OFTEN * max(len(tracks[each]) for each in groups[a] + groups[b])
        ours, theirs = ([tracks[each] for each in groups[one] if len(tracks[each]) > limit] for one in (a, b))
        if all(_frames_together(*couple)[1] <= limit for couple in product(ours, theirs)):
            joined = groups[a] + groups[b]
            groups |= dict.fromkeys(joined, joined)
    return {each: min(group) for each, group in groups.items() if len(group) > 1}


def with_pieces_joined(run: Predictions, owners: dict[int, int]) -> Predictions:
    """An object keeps one box in a frame: its best-scored."""
    assert run.boxes.track_id is not None
    known, which = np.unique(run.boxes.track_id, return_inverse=True)
    ids: Ints = np.array([owners.get(each, each) for each in known.tolist()], int)[which]
    order = np.lexsort((-run.boxes.score, ids, run.boxes.frame))
    is_first = np.diff(np.column_stack([run.boxes.frame, ids])[order], axis=0, prepend=-1).any(axis=1)
    return replace(run, boxes=replace(run.boxes, track_id=ids)[np.sort(order[is_first])])


def _frames_together(a: Boxes, b: Boxes) -> tuple[int, int]:
    """Those that show both tracks, and those of them in which their boxes do not touch."""
    short, long = sorted((a, b), key=len)
    at = np.searchsorted(long.frame, short.frame).clip(max=len(long) - 1)
    is_shared = long.frame[at] == short.frame
    ours, theirs = short.xyxy[is_shared], long.xyxy[at[is_shared]]
    is_apart = (np.minimum(ours, theirs)[:, 2:] <= np.maximum(ours, theirs)[:, :2]).any(axis=1)
    return len(ours), int(is_apart.sum())
