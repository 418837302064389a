"""Rough angles and ground for a block, from nothing, for the adjustment to start at.

Seen with the right pitch, two views of level ground differ only by a shift, a turn and a scale. The shift's
direction, against the GPS's course, is the heading.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from skytile_edge.boxes import Floats
from skytile_ground.alignment.marks import members
from skytile_ground.orientation.block import GROUND, PITCH, UNKNOWNS, UP, YAW, Block

_PITCHES = np.radians(np.arange(6, 121, 4))
_NOISE, _WORST = 0.004, 6.0  # of the frame's width; and the most that one pair may cost
_A_CHANGE, _A_RADIAN, _USUAL_PITCH = 0.5, 2.0, np.radians(70)
_MIN_DIP, _TURN_M, _FAR_M, _USUAL_DROP_M = 0.05, 200.0, 3.0, 60.0


def first_guess(block: Block, zoom: float) -> Floats:
    """Views × unknowns."""
    unknowns, ties = np.zeros((len(block.poses), len(UNKNOWNS))), members(block.pair_of, len(block.pairs))
    seen = [block.seen[:, own] / zoom for own in ties]
    pitches = unknowns[:, PITCH] = _pitches(block, seen, zoom)
    fits = [_similarity(each, *pitches[pair, None]) for pair, each in zip(block.pairs, seen, strict=True)]
    turn, shift, _ = np.array(fits).reshape(-1, 3).T
    a, b = block.pairs.T
    travel = (block.places[b] - block.places[a]) @ (1, 1j, 0)
    unknowns[:, YAW] = _headings(block, turn, shift, travel)
    is_far = np.abs(travel) > _FAR_M
    grounds_m = (block.places[a, UP] - np.abs(travel) / np.maximum(np.abs(shift), 1e-3))[is_far]
    if is_far.any():  # of the farther half, since a GPS's error is less of those
        unknowns[:, GROUND] = np.median(
            grounds_m[np.abs(travel[is_far]) >= np.median(np.abs(travel[is_far]))]
        )
    elif not block.has_heights:
        unknowns[:, GROUND] = np.median(block.places[:, UP]) - _USUAL_DROP_M
    return unknowns


def _pitches(block: Block, seen: list[Floats], zoom: float) -> Floats:
    """The sequence that fits each view's pair with the next best, and changes least: Viterbi's method."""
    steps = np.abs(_PITCHES[:, None] - _PITCHES)
    change = _A_CHANGE * (steps > 0) + _A_RADIAN * steps
    pair_of = {pair: at for at, pair in enumerate(block.matches)}
    total, came_from = 0.1 * np.abs(_PITCHES - _USUAL_PITCH), []
    for view in range(len(block.poses) - 1):
        costs = total[:, None] + change
        if (pair := pair_of.get((view, view + 1))) is not None:
            misfit = _similarity(seen[pair], _PITCHES[:, None, None], _PITCHES[:, None])[2]
            costs += np.minimum(np.log1p(misfit * (zoom * block.focal_widths[view] / _NOISE) ** 2), _WORST)
        came_from.append(costs.argmin(axis=0))
        total = costs.min(axis=0)
    path = [int(total.argmin())]
    for best in reversed(came_from):
        path.append(int(best[path[-1]]))
    return _PITCHES[path[::-1]]


def _similarity(seen: Floats, our_pitch: Floats, their_pitch: Floats) -> tuple[Any, Any, Any]:
    """The turn and the shift that take the second view's ground to the first's, and the mean square miss.

    Places are ahead + i·right, in heights. The miss is in focal lengths, so that no pitch gains by its scale.
    """
    (ours, our_dip), (theirs, their_dip) = (
        _on_the_ground(seen[0], our_pitch),
        _on_the_ground(seen[1], their_pitch),
    )
    weights = (our_dip * their_dip) ** 1.5
    share = weights / weights.sum(axis=-1, keepdims=True)
    our_middle, their_middle = ((share * each).sum(axis=-1, keepdims=True) for each in (ours, theirs))
    ours, theirs = ours - our_middle, theirs - their_middle
    turn = (share * ours * theirs.conj()).sum(axis=-1) / (share * np.abs(theirs) ** 2).sum(axis=-1).clip(1e-9)
    misfit = (np.abs(ours - turn[..., None] * theirs) ** 2 * weights).mean(axis=-1)
    misfit = misfit + ((our_dip <= _MIN_DIP) | (their_dip <= _MIN_DIP)).mean(axis=-1) * _NOISE
    return turn, our_middle[..., 0] - turn * their_middle[..., 0], misfit


def _on_the_ground(flat: Floats, pitch: Floats) -> tuple[Any, Floats]:
    right, below = flat.T
    dip = np.maximum(np.sin(pitch) + below * np.cos(pitch), _MIN_DIP)
    return (np.cos(pitch) - below * np.sin(pitch) + 1j * right) / dip, dip


def _headings(block: Block, turn: Any, shift: Any, travel: Any) -> Floats:
    """As unit numbers, which makes it linear: each pair gives a turn, and one that travelled a heading."""
    (a, b), count, rows = block.pairs.T, len(block.poses), np.arange(len(block.pairs))
    entries = np.concatenate([-turn / np.abs(turn).clip(1e-9), np.ones(len(a))])
    turns = sparse.csr_matrix((entries, (np.tile(rows, 2), np.concatenate([a, b]))), (len(a), count))
    weights, wanted = np.abs(travel) ** 2, np.zeros(count, complex)
    np.add.at(wanted, a, weights * np.exp(1j * (np.angle(travel) - np.angle(shift))))
    normal = _TURN_M**2 * turns.conj().T @ turns + sparse.diags(np.bincount(a, weights, count) + 1e-3)
    return np.angle(spsolve(normal.tocsc(), wanted))
