"""Which box continues which track. Specks do not overlap their last box, so this goes by likelihood.

Each track is tried against its few nearest boxes only, so the time grows with the boxes, not their square.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from skytile_edge.boxes import Floats, Ints
from skytile_edge.tracking.kalman import Sightings, Tracks, jitter_var, residuals

_NEIGHBOURS = 8
_TAILS = 4  # Student's degrees of freedom: real motion has more surprises than a Gaussian's
_GATE = 64  # variances
_SIZE_PX, _SIZE_SHARE, _SIZE_DRIFT = 1.2, 0.04, 0.06  # the last is over a second
_SIZES_APART = 0.35  # in log size, between two different targets
_OTHER_CLASS = 0.2
_FAINT = 0.03
_CLOSE = 0.4  # of a box
_RESOLUTION = 1000  # the solver can loop for ever on weights that are not whole numbers


@dataclass
class Noise:
    """Variances that are learnt as a video goes on."""

    camera_var: float = 0.0
    """In square pixels: the error of the camera's motion, as it was taken out."""
    size: float = 1.0
    agility: float = 1.0
    """This and `size` multiply what is expected of a usual video."""


class Links(NamedTuple):
    """Pairs of a track and a box."""

    track: Ints
    box: Ints
    gain: Floats
    """The log of how much likelier the box is this target than a new one."""
    error: Floats
    variance: Floats
    """This and `error` are by axis, for the likelier of moving and standing still."""
    still: Floats
    size_error: Floats
    """In variances."""

    def count_close(self, seen: Sightings) -> int:
        """Those that were found about where they were expected."""
        limit = np.minimum(4 * self.variance, (_CLOSE * seen.size[self.box]) ** 2)
        return int((self.error**2 < limit).all(axis=1).sum())

    def take(self, which: Ints) -> "Links":
        return Links._make(column[which] for column in self)


def nearest(tree: KDTree, points: Floats, count: int) -> Ints:
    return np.reshape(tree.query(points, min(count, tree.n))[1], (len(points), -1))


def candidates(
    tracks: Tracks, seen: Sightings, near: Ints, noise: Noise, births: float, conf: float
) -> Links:
    """Of the pairs in `near`, those that are likelier than a birth. `births` are for each square pixel."""
    track, box = np.repeat(np.arange(len(tracks)), near.shape[1]), near.ravel()
    variance = tracks["position_var"] + jitter_var(tracks["size"]) + noise.camera_var
    anchor_variance = tracks["anchor_var"][:, None] + jitter_var(tracks["size"]) + noise.camera_var
    reach = np.sqrt(_GATE * variance) + tracks["size"] * tracks["cut"].any(axis=1, keepdims=True)
    reach += np.abs(tracks["anchor"] - tracks["centre"]) + tracks["size"] / 2
    is_near = np.abs(seen.centre[box] - tracks["centre"][track]) < reach[track]
    track, box = (each[is_near[:, 0] & is_near[:, 1]] for each in (track, box))

    ours, size, cut = seen.take(box), tracks["size"][track], tracks["cut"][track]
    offset, shown, _ = residuals(tracks[track], ours)
    moved, stayed = (ours.centre + offset - tracks[guess][track] for guess in ("centre", "anchor"))
    variance, anchor_variance, still = variance[track], anchor_variance[track], tracks["still"][track]
    if_moving, if_still = (1 - still) * _density(moved, variance), still * _density(stayed, anchor_variance)
    likelihood = if_moving + if_still + 1e-300

    growth = np.log(shown / size)
    growth[(cut[:, :2] | cut[:, 2:]) & (growth > 0)] = 0
    size_var = (_SIZE_SHARE + _SIZE_PX / size) ** 2 + _SIZE_DRIFT**2 * tracks["unseen_s"][track, None]
    same_size = _density(growth, size_var * noise.size, np.inf) * 2 * np.pi * _SIZES_APART**2
    votes = tracks["votes"]
    same_class = _OTHER_CLASS + (1 - _OTHER_CLASS) * votes[track, ours.class_id] / votes.sum(axis=1)[track]
    is_there = (tracks["hits"] / (tracks["hits"] + 1) / (1 + tracks["misses"]))[track]
    is_sure = np.where(ours.score > conf, 1, _FAINT * (tracks["hits"][track] > 1) + 1e-30)
    gain = np.log(likelihood / births) + np.log((same_size + 0.002) * same_class * is_there * is_sure)
    is_still = (if_still > if_moving)[:, None]
    return Links(
        track,
        box,
        gain,
        np.where(is_still, stayed, moved),
        np.where(is_still, anchor_variance, variance),
        if_still / likelihood,
        (growth**2 / size_var).mean(axis=1),
    ).take(np.flatnonzero(gain > 0))


def associate(
    tracks: Tracks, seen: Sightings, tree: KDTree, noise: Noise, births: float, conf: float
) -> Links:
    """The likeliest set of pairs in which no track and no box comes twice."""
    links = candidates(tracks, seen, nearest(tree, tracks["centre"], _NEIGHBOURS), noise, births, conf)
    count, boxes, spare = len(tracks), tree.n, np.arange(len(tracks))
    if max(np.bincount(each).max(initial=0) for each in (links.track, links.box)) <= 1:
        return links
    # Each track also has a column of its own, for being missed.
    costs = np.round((links.gain.max() - np.append(links.gain, np.zeros(count))) * _RESOLUTION) + 1
    rows, columns = np.append(links.track, spare), np.append(links.box, boxes + spare)
    graph = csr_matrix((costs, (rows.astype(np.int32), columns.astype(np.int32))), (count, boxes + count))
    chosen = min_weight_full_bipartite_matching(graph)[1]
    return links.take(np.flatnonzero(chosen[links.track] == links.box))


def _density(error: Floats, variance: Floats, gate: float = _GATE) -> Floats:
    """Student's, in two dimensions."""
    scaled = error**2 / variance
    distance, spread = scaled[:, 0] + scaled[:, 1], np.sqrt(variance[:, 0] * variance[:, 1])
    return (distance < gate) / (2 * np.pi * spread * (1 + distance / _TAILS) ** (_TAILS // 2 + 1))
