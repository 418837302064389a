"""The camera's motion from the boxes alone: the shift, turn and zoom that most of them agree on.

Points are complex numbers here, so a turn with a zoom is one factor.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from skytile_edge.boxes import Floats
from skytile_edge.tracking.association import Links, nearest
from skytile_edge.tracking.kalman import Sightings, Tracks, jitter_var, scale_of

Points = NDArray[np.complexfloating[Any, Any]]

FEWEST = 3
_VOTERS, _CHOICES, _REACH = 20, 5, 32
_TURN = 0.04  # of the distance between two voters: how far their shifts may differ
_MAX_TURN = 0.1
_ROUNDS = 4


def voted_shift(tracks: Tracks, seen: Sightings, tree: KDTree) -> Floats | None:
    """A jolt, too large for `fit` to find: each track proposes the boxes of its size around it."""
    spread = tracks["position_var"].mean(axis=1) / scale_of(tracks["size"])[:, 0] ** 2
    voters = tracks[np.lexsort((spread, tracks["misses"]))[:_VOTERS]]
    near = nearest(tree, voters["centre"], _REACH)
    unlike = ((np.log(seen.size[near] / voters["size"][:, None])) ** 2).sum(axis=2)
    shifts = _points(seen.centre)[near] - _points(voters["centre"])[:, None]
    cost = unlike / 0.02 + np.abs(shifts) / np.abs(shifts).max(initial=1) * 4
    order = np.argsort(cost, axis=1)[:, :_CHOICES]
    shifts, unlike = np.take_along_axis(shifts, order, axis=1), np.take_along_axis(unlike, order, axis=1)

    places, proposals = _points(voters["centre"]), np.append(shifts.ravel(), 0)
    apart = np.abs(np.append(np.repeat(places, shifts.shape[1]), places.mean())[:, None] - places)
    own = np.minimum(voters["position_var"], (0.3 * voters["size"]) ** 2) + jitter_var(voters["size"])
    tolerance = 2 * own.mean(axis=1) + (_TURN * apart) ** 2
    misfit = np.abs(proposals[:, None, None] - shifts) ** 2 / tolerance[..., None] + unlike / 0.05
    support = np.exp(-misfit.min(axis=2) / 2)
    best = int(support.sum(axis=1).argmax())
    agree = support[best] > 0.3
    if agree.sum() < min(FEWEST, max(2, len(voters))) or support[best].sum() < support[-1].sum() + 0.7:
        return None
    chosen = shifts[range(len(voters)), misfit[best].argmin(axis=1)]
    return _robust_fit(places[agree], chosen[agree], own.mean(axis=1)[agree], proposals[best])


def fit(tracks: Tracks, links: Links) -> Floats:
    """From the errors of the tracks that were matched."""
    errors = _points(links.error)
    middle = complex(np.median(errors.real), np.median(errors.imag))
    return _robust_fit(_points(tracks["centre"][links.track]), errors, links.variance.mean(axis=1), middle)


def _robust_fit(places: Points, shifts: Points, variance: Floats, first_guess: complex) -> Floats:
    """As a homography. Targets that move by themselves lose their weight."""
    shift, factor, pivot, left = first_guess, 0j, 0j, np.abs(shifts - first_guess) ** 2
    for slack in 4.0 ** np.arange(_ROUNDS)[::-1]:
        weights = 1 / (variance * slack + left)
        pivot, shift = (weights @ each / weights.sum() for each in (places, shifts))
        arms = places - pivot
        factor = weights @ (arms.conj() * shifts) / (weights @ np.abs(arms) ** 2 + 1 / _MAX_TURN**2)
        left = np.abs(shifts - shift - factor * arms) ** 2
    offset, turn = shift - factor * pivot, 1 + factor
    return np.array([[turn.real, -turn.imag, offset.real], [turn.imag, turn.real, offset.imag], [0, 0, 1]])


def _points(xy: Floats) -> Points:
    return xy[:, 0] + 1j * xy[:, 1]
