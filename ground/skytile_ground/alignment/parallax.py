"""Heights of the ground, from the parallax of points that two views share."""

import numpy as np
from scipy.spatial import KDTree

from skytile_edge.boxes import Bools, Floats, Ints
from skytile_ground.alignment.marks import OWN, Marks, Ties, has_baseline, members, numbered
from skytile_ground.alignment.patterns import pattern_ties
from skytile_ground.geometry import errors
from skytile_ground.geometry.surface import Heights

_GATE, _LOOSEST, _FARTHEST = 10.0, 0.3, 4.0
_FEW, _LONGEST_BASE = 10, 0.7
_NEIGHBOURS, _GRADIENT, _TRUE_SHARE, _SUPPORT = 48, 0.1, 0.7, 2.0
_DRIFT_M_S = 0.4


Measured = tuple[Heights, Ints]
"""With the view that measured each."""


def from_ties(ties: Ties, top_m: Floats) -> Measured:
    """Of features, which are surely the same in both views. `top_m` is each view's height."""
    a, b = ties
    heights, _, is_sound = _triangulated(a, b, top_m)
    return _once_a_pair(heights[is_sound], a.view[is_sound], b.view[is_sound])


def from_boxes(marks: Marks, class_id: Ints, pairs: Ints, top_m: Floats) -> list[Measured]:
    """Many boxes make a pattern. Of a few, any two whose rays meet may be one object, if others agree."""
    cameras = np.full((len(top_m), 3), np.nan)
    cameras[marks.view] = np.column_stack([marks.camera_xy, marks.drop_m])
    one, other = cameras[pairs.T]
    # From far apart, the rays of any two objects cross somewhere.
    pairs = pairs[np.hypot(*(one - other)[:, :2].T) < _LONGEST_BASE * np.minimum(one, other)[:, 2]]
    first, second = pattern_ties(marks, class_id, pairs).T
    in_view = members(marks.view, len(top_m))
    tied = np.isin(np.arange(len(top_m)), marks.view[[first, second]])
    patterned = from_ties((marks[first], marks[second]), top_m)
    couples = [np.zeros((0, 2), int)]
    for ours, theirs in ((in_view[a], in_view[b]) for a, b in pairs[~tied[pairs].all(axis=1)].tolist()):
        if max(len(ours), len(theirs)) <= _FEW:
            row, column = np.nonzero(class_id[ours, None] == class_id[theirs])
            couples.append(np.column_stack([ours[row], theirs[column]]))
    first, second = np.concatenate(couples).T
    a, b = marks[first], marks[second]
    heights, misfit, is_sound = _triangulated(a, b, top_m)
    (met,) = np.nonzero(is_sound & (misfit < _GATE))
    kept = met[_corroborated(heights[met], a[met], top_m, numbered(first[met], b.view[met]), misfit[met])]
    return [patterned, _once_a_pair(heights[kept], a.view[kept], b.view[kept])]


def from_tracks(sightings: Marks, track: Ints, t: Floats, top_m: Floats) -> Measured:
    """One that moves along the flight's line seems to stand at another height, so no track counts alone."""
    order = np.lexsort((t, track))
    is_first = np.diff(track[order], prepend=-1) != 0
    first, last = order[is_first], order[np.roll(is_first, -1)]
    a, b = sightings[first], sightings[last]
    heights, misfit, is_sound = _triangulated(a, b, top_m, _DRIFT_M_S * (t[last] - t[first]))
    (met,) = np.nonzero(is_sound & (misfit < _GATE))
    kept = met[_corroborated(heights[met], a[met], top_m, np.arange(len(met)), misfit[met])]
    return _once_a_pair(heights[kept], a.view[kept], b.view[kept])


def _triangulated(
    a: Marks, b: Marks, top_m: Floats, moved_m: Floats | float = 0.0
) -> tuple[Heights, Floats, Bools]:
    """Where each couple's rays meet; how badly they miss each other; and whether that says anything."""
    # Where ray b is at the height of camera a, from that camera.
    base = b.camera_xy + b.slope * (top_m[b.view] - top_m[a.view])[:, None] - a.camera_xy
    length = np.maximum(np.hypot(*base.T), 1e-6)
    along = base / length[:, None]
    across, closing = along[:, ::-1] * (1, -1), a.slope - b.slope
    drop = length / np.maximum((closing * along).sum(axis=1), 1e-6)
    shared = (a.effects - b.effects)[:, :, : errors.FOCAL] * np.sqrt(errors.SHARED[: errors.FOCAL])
    covariance = a.covariance(OWN) + b.covariance(OWN) + shared @ shared.swapaxes(1, 2)
    covariance += (a.noise_m**2 + b.noise_m**2 + moved_m**2)[:, None, None] * np.eye(2)
    along_variance, across_variance = (
        np.einsum("ni,nij,nj->n", way, covariance, way) for way in (along, across)
    )
    # Its place and its error are by the drop that was assumed. The measured one would bias them.
    share = np.sqrt(along_variance) / length
    heights = Heights((a.xy + b.xy) / 2, top_m[a.view] - drop, (share * a.drop_m) ** 2)
    misfit = ((closing * across).sum(axis=1) * np.minimum(drop, a.drop_m)) ** 2 / across_variance.clip(1e-9)
    is_near = (drop < _FARTHEST * a.drop_m) & (drop > a.drop_m / _FARTHEST)
    return heights, misfit, is_near & (share < _LOOSEST) & has_baseline(a, b)


def _corroborated(heights: Heights, marks: Marks, top_m: Floats, group: Ints, misfit: Floats) -> Ints:
    """Of each group of rivals, the one that its neighbours bear out, if they do."""
    if len(heights) < 2:
        return np.zeros(0, int)
    distance, other = KDTree(heights.xy).query(heights.xy, min(_NEIGHBOURS, len(heights)))
    likely = np.exp(-misfit / 2)
    share = _TRUE_SHARE * likely / np.maximum(np.bincount(group, likely)[group], np.exp(-1))
    spread_m = 2 * errors.unseen_ground_m(marks.drop_m, marks.slope)
    by_chance = _normal(heights.z_m - (top_m[marks.view] - marks.drop_m), spread_m**2)
    variance = heights.variance[:, None] + heights.variance[other] + (_GRADIENT * distance) ** 2
    by_ground = _normal(heights.z_m[:, None] - heights.z_m[other], variance)
    ratio = np.minimum(by_ground / by_chance[other].clip(1e-6), 8)
    votes = np.log(1 - share[other] + share[other] * ratio)
    support = np.where(group[other] == group[:, None], 0, votes).sum(axis=1)
    support -= ((heights.z_m - top_m[marks.view] + marks.drop_m) / spread_m * 2) ** 2 / 2
    order = np.lexsort((misfit / 2 - support, group))
    best = order[np.diff(group[order], prepend=-1) != 0]
    return best[support[best] > _SUPPORT]


def _normal(gap: Floats, variance: Floats) -> Floats:
    return np.exp(-(gap**2) / variance / 2) / np.sqrt(variance)


def _once_a_pair(heights: Heights, a: Ints, b: Ints) -> Measured:
    """The points of two views share their poses' errors, so together they weigh as one."""
    pair = numbered(a, b)
    return Heights(heights.xy, heights.z_m, heights.variance * np.bincount(pair)[pair]), a
