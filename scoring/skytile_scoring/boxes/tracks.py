"""HOTA (Luiten et al. 2021), IDF1 (Ristani et al. 2016) and CLEAR MOT's id switches, by TrackEval's rules.

Only pairs of boxes that overlap are kept, so memory grows with the boxes and not with tracks times tracks.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from skytile_edge.boxes import Bools, Floats, Ints, iou
from skytile_edge.run_boxes import MIN_IOU, Boxes
from skytile_scoring.boxes.result import TrackScore

_THRESHOLDS = np.arange(0.05, 0.99, 0.05)
_EPSILON = float(np.finfo(float).eps)
_CONTINUITY = 1000


class _Pairs(NamedTuple):
    """Of a label and a prediction that overlap, in the frames' order."""

    label: Ints
    prediction: Ints
    share: Floats
    frame: Ints
    """Counted among the frames that have both."""


def score_tracks(predictions: Boxes, truth: Boxes) -> TrackScore:
    """Both have ids. Boxes of different classes never match."""
    assert predictions.track_id is not None and truth.track_id is not None
    ours = np.unique(predictions.track_id, return_inverse=True)[1]
    theirs = np.unique(truth.track_id, return_inverse=True)[1]
    our_lengths, their_lengths = np.bincount(ours), np.bincount(theirs)
    pairs = _overlapping(predictions, truth)
    width = max(1, len(our_lengths))
    couples, couple = np.unique(theirs[pairs.label] * width + ours[pairs.prediction], return_inverse=True)
    lengths = their_lengths[couples // width] + our_lengths[couples % width]

    rivals = sum(np.bincount(side, pairs.share)[side] for side in (pairs.label, pairs.prediction))
    together = np.bincount(couple, pairs.share / (rivals - pairs.share), len(couples))
    alignment = together / (lengths - together)
    is_matched = _best_matching(pairs.label, pairs.prediction, alignment[couple] * pairs.share)
    detection, association = np.zeros((2, len(_THRESHOLDS)))
    for index, threshold in enumerate(_THRESHOLDS):
        hits = np.bincount(couple[is_matched & (pairs.share >= threshold - _EPSILON)], minlength=len(couples))
        detection[index] = hits.sum() / max(1, len(truth) + len(predictions) - hits.sum())
        association[index] = (hits**2 / np.maximum(1, lengths - hits)).sum() / max(1, hits.sum())

    shared = np.bincount(couple[pairs.share >= MIN_IOU], minlength=len(couples)).astype(float)
    same_id = shared[_best_matching(couples // width, couples % width, shared)].sum()
    return TrackScore(
        hota=float(np.sqrt(detection * association).mean()),
        det_a=float(detection.mean()),
        ass_a=float(association.mean()),
        idf1=float(2 * same_id / max(1, len(truth) + len(predictions))),
        id_switches=_id_switches(pairs, ours, theirs),
        objects=len(our_lengths),
        true_objects=len(their_lengths),
        count_error=len(our_lengths) - len(their_lengths),
    )


def _overlapping(predictions: Boxes, truth: Boxes) -> _Pairs:
    parts = [(np.zeros(0, int), np.zeros(0, int), np.zeros(0), np.zeros(0, int))]
    ours = dict(_groups(predictions.frame))
    for frame, labels in _groups(truth.frame):
        if frame in ours:
            a, b = truth[labels], predictions[ours[frame]]
            shares = iou(a.xyxy, b.xyxy) * (a.class_id[:, None] == b.class_id)
            rows, columns = np.nonzero(shares > _EPSILON)
            counted_as = np.full(len(rows), len(parts))
            parts.append((labels[rows], ours[frame][columns], shares[rows, columns], counted_as))
    return _Pairs._make(map(np.concatenate, zip(*parts, strict=True)))


def _groups(keys: Ints) -> Iterator[tuple[int, Ints]]:
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, starts[1:]), strict=False)


def _best_matching(rows: Ints, columns: Ints, weights: Floats) -> Bools:
    """The edges of the heaviest one-to-one matching. Each knot of rivals is solved by itself."""
    rows, columns = (np.unique(each, return_inverse=True)[1] for each in (rows, columns))
    is_chosen = (np.bincount(rows)[rows] == 1) & (np.bincount(columns)[columns] == 1)
    if is_chosen.all():
        return np.asarray(is_chosen)
    knotted = np.flatnonzero(~is_chosen)
    nodes = rows.max() + columns.max() + 2
    graph = coo_matrix((np.ones(len(rows)), (rows, rows.max() + 1 + columns)), (nodes, nodes))
    for _, members in _groups(connected_components(graph, directed=False)[1][rows[knotted]]):
        edges = knotted[members]
        i, j = (np.unique(each[edges], return_inverse=True)[1] for each in (rows, columns))
        table, taken = np.zeros((2, i.max() + 1, j.max() + 1))
        table[i, j] = weights[edges]
        taken[linear_sum_assignment(table, maximize=True)] = 1
        is_chosen[edges] = taken[i, j] > 0
    return np.asarray(is_chosen)


def _id_switches(pairs: _Pairs, ours: Ints, theirs: Ints) -> int:
    """A label keeps the last frame's match while they overlap. A switch is a match to another id."""
    close = np.flatnonzero(pairs.share >= MIN_IOU - _EPSILON)
    last_id, last_frame, switches = np.full(len(theirs), -1), np.full(len(theirs), -1), 0
    for frame, members in _groups(pairs.frame[close]):
        edges = close[members]
        target, track = theirs[pairs.label[edges]], ours[pairs.prediction[edges]]
        goes_on = (last_id[target] == track) & (last_frame[target] == frame - 1)
        chosen = _best_matching(target, track, _CONTINUITY * goes_on + pairs.share[edges])
        target, track = target[chosen], track[chosen]
        switches += int(((last_id[target] >= 0) & (last_id[target] != track)).sum())
        last_id[target], last_frame[target] = track, frame
    return switches
