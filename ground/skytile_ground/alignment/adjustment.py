"""The least correction of every view's pose that brings the ties together: a linear bundle adjustment."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import cg

from skytile_edge.boxes import Floats, Ints
from skytile_ground.alignment.marks import OWN, Marks, Ties, has_baseline, numbered, outer, parallax, sums
from skytile_ground.alignment.patterns import FEWEST
from skytile_ground.geometry import errors

_EACH, _ALL = errors.FOCAL, len(errors.PARAMETERS)  # a view's own parameters; and those that all share
_ROUNDS, _OUTLIER, _SURPRISE, _MAX_STEPS = 4, 2.5, 3.0, 400
_RELIEF_TIES, _WIDE_SLOPE = 30, 0.1


@dataclass(frozen=True, eq=False)
class Adjustment:
    own: Floats
    """Views × parameters, in standard deviations."""
    shared: Floats
    doubt: Floats
    """The covariance of each view's `own`, if its neighbours are right."""
    links: Ints
    """The pairs of views that hold each other in place."""
    relief: float
    """How much rougher than was assumed the ground turned out to be."""

    def applied(self, marks: Marks) -> Marks:
        moved = (marks.effects * (self.own + self.shared)[marks.view, None]).sum(axis=2)
        relief_m = marks.relief_m * self.relief
        return replace(marks, xy=marks.xy + moved, relief_m=relief_m, doubt_m=marks.doubt_m * self.relief)

    def covariance(self, marks: Marks) -> Floats:
        return marks.effects @ self.doubt[marks.view] @ marks.effects.swapaxes(1, 2)

    @property
    def excess(self) -> float:
        """How many times the usual error these poses have, by the typical view that could be checked."""
        checked = self.own[np.unique(self.links)][:, :_EACH] ** 2 / OWN[:_EACH]
        return max(float(np.sqrt(np.median(checked.mean(axis=1)))), 1.0) if len(checked) else 1.0


def adjust(ties: Ties, views: int) -> Adjustment:
    """Outliers are weighed down in turns, among the ties and among the poses too."""
    a, b = ties
    size = views * _EACH + _ALL
    scale = np.sqrt(np.concatenate([np.tile(OWN[:_EACH], views), errors.SHARED]))
    own, everyone = np.arange(_EACH), np.broadcast_to(views * _EACH + np.arange(_ALL), (len(a), _ALL))
    columns = np.hstack([a.view[:, None] * _EACH + own, b.view[:, None] * _EACH + own, everyone])
    # Views from one place say nothing of what all share: their ties would only shrink the whole scene.
    shared = (a.effects - b.effects) * has_baseline(a, b)[:, None, None]
    shared[..., errors.EAST_BIAS :] = 0  # and no tie shows the GPS's steady error
    effects = np.concatenate([a.effects[..., :_EACH], -b.effects[..., :_EACH], shared], axis=2)
    effects *= scale[columns][:, None]
    gap, spread = b.xy - a.xy, parallax(a, b)
    noise = (a.noise_m**2 + b.noise_m**2)[:, None, None] * np.eye(2)
    # Neighbours stand on the same slope, so a pair's many ties say little more about its tilt than one does.
    pair = numbered(a.view, b.view)
    alike = np.bincount(pair)[pair, None, None]
    tie_weight, relief = _first_weights(gap, pair, np.sqrt(noise[:, 0, 0])), 1.0
    solution: Floats = np.zeros(size)
    blocks: Floats = np.tile(np.eye(_EACH), (views, 1, 1))
    prior: Floats = np.ones(size)
    for _ in range(_ROUNDS if len(a) else 0):
        whiten = np.linalg.inv(np.linalg.cholesky(noise + relief**2 * alike * outer(spread)))
        rows, wanted = whiten @ effects * tie_weight[:, None, None], (whiten @ gap[:, :, None])[:, :, 0]
        solution, blocks = _solve(rows, columns, wanted * tie_weight[:, None], prior, solution)
        left = gap - (effects * solution[columns][:, None]).sum(axis=2)
        misfit = ((whiten @ left[:, :, None]) ** 2).sum(axis=(1, 2))
        tie_weight = (1 + misfit / _OUTLIER**2) ** -0.5
        prior = 1 / (1 + (solution / _SURPRISE) ** 4) ** 0.5
        relief = _relief(left, spread, a.slope - b.slope)
    solution, doubt = solution * scale, np.zeros((views, _ALL, _ALL))
    doubt[:, :_EACH, :_EACH] = np.linalg.inv(blocks) * np.outer(scale[:_EACH], scale[:_EACH])
    couples = np.sort(np.column_stack([a.view, b.view])[tie_weight > 0.6], axis=1)
    links, counts = np.unique(couples @ (views, 1), return_counts=True)
    return Adjustment(
        np.pad(solution[:-_ALL].reshape(views, _EACH), [(0, 0), (0, _ALL - _EACH)]),
        solution[-_ALL:],
        doubt,
        np.column_stack(np.divmod(links[counts >= FEWEST], views)),
        relief,
    )


def _first_weights(gap: Floats, pair: Ints, noise_m: Floats) -> Floats:
    """By how each tie agrees with its pair's others. A false one, once fitted, would pass for the truth."""
    if not len(pair):
        return np.ones(0)
    east, north = (each - ndimage.median(each, pair, pair) for each in gap.T)
    off_m = np.hypot(east, north)
    return (1 + (off_m / (ndimage.median(off_m, pair, pair) + noise_m) / _OUTLIER) ** 2) ** -0.5


def _solve(
    rows: Floats, columns: Ints, wanted: Floats, prior: Floats, start: Floats
) -> tuple[Floats, Floats]:
    """By conjugate gradients, whose cost grows only as the ties do. Also each view's own block."""
    width, views = columns.shape[1], (len(prior) - _ALL) // _EACH
    parts = rows.ravel(), columns.repeat(2, axis=0).ravel(), np.arange(0, rows.size + 1, width)
    design = sparse.csr_matrix(parts, (2 * len(rows), len(prior)))
    normal = (design.T @ design + sparse.diags(prior)).tocsr()
    blocks = prior[:-_ALL].reshape(views, _EACH, 1) * np.eye(_EACH)
    for first in (0, _EACH):
        side = rows[:, :, first : first + _EACH]
        added = sums(columns[:, first] // _EACH, side.swapaxes(1, 2) @ side)
        blocks[: len(added)] += added
    inverses = sparse.bsr_matrix((np.linalg.inv(blocks), np.arange(views), np.arange(views + 1)))
    guide = sparse.block_diag([inverses, np.linalg.inv(normal[-_ALL:, -_ALL:].toarray())], "csr")
    return cg(normal, design.T @ wanted.ravel(), start, maxiter=_MAX_STEPS, M=guide, atol=0)[0], blocks


def _relief(left: Floats, spread: Floats, slopes: Floats) -> float:
    """A point's height shows as a gap along the line between its two cameras."""
    is_wide = np.hypot(*slopes.T) > _WIDE_SLOPE
    heights = (left * spread)[is_wide].sum(axis=1) / (spread[is_wide] ** 2).sum(axis=1)
    return max(float(np.percentile(np.abs(heights), 90)) / 1.64, 1.0) if len(heights) >= _RELIEF_TIES else 1.0
