"""A block's bundle adjustment: the angles, ground and focal length that fit its ties, and their errors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from skytile_edge.boxes import Bools, Floats
from skytile_ground.alignment.marks import members
from skytile_ground.geometry import errors
from skytile_ground.orientation.block import ANGLES, GROUND, LOWEST_M, UNKNOWNS, UP, Block, LensError
from skytile_ground.orientation.first_guess import first_guess
from skytile_ground.orientation.priors import UNSTEADY, Steadiness, gps_errors_m, lens_errors, priors

_NOISE = 0.003  # of the frame's width. It is over a feature's own, since no lens is a perfect pinhole
_OUTLIER, _NUDGE, _STEPS, _SETTLED, _DRAWS = 3.0, 1e-5, 25, 1e-3, 48
_ZOOMS, _ANY_FOCAL = (1.0, 2.0, 4.0), 0.2
_FITS, _GPS_SIGMAS, _TRAVEL_SIGMAS, _TRAVEL_M = 2.0, 5.0, 6.0, 8.0
LASTING_S, _LASTING_SHARE = 1.0, 0.35  # for a moment, waves pass for ground
_ZOOM, _BEND = -2, -1
"""They follow the views' unknowns."""
_SMALL_BLOCK = 30
_LOOSEST = np.radians((8, 5, 5))


@dataclass(frozen=True, eq=False)
class Fit:
    unknowns: Floats
    lens: LensError
    angle_errors: Floats
    scale_error: float
    """Of the focal length against the distance to the ground, which is all that a position feels of it."""
    is_fixed: Bools
    """The views whose angles the flight has shown."""


def adjust(block: Block) -> Fit:
    """The block must have some ties."""
    is_any_lens = lens_errors(block)[0] > _ANY_FOCAL
    tries = []
    for zoom in _ZOOMS if is_any_lens else _ZOOMS[:1]:
        tries.append(_Solver(block, first_guess(block, zoom), zoom))
        tries[-1].converge(UNSTEADY)
        if tries[-1].fitting_pairs().mean() > 0.9:
            break
    solver = min(tries, key=lambda each: each.cost)
    solver.converge(Steadiness.shown_by(solver.unknowns))
    draws = solver.draws()
    own = draws[:_ZOOM].reshape(len(block.poses), len(UNKNOWNS), -1)
    angle_errors = np.sqrt((own[:, ANGLES] ** 2).mean(axis=2))
    is_fixed = _has_travelled(block, solver) & (angle_errors < _LOOSEST).all(axis=1)
    growth = ((own[:, UP] - own[:, GROUND]) / solver.drop_m[:, None])[is_fixed]
    scale_error = np.sqrt(((draws[_ZOOM] - growth.mean(axis=0)) ** 2).mean()) if is_fixed.any() else np.nan
    return Fit(solver.unknowns, solver.lens, angle_errors, float(scale_error), is_fixed)


def _has_travelled(block: Block, solver: "_Solver") -> Bools:
    """Views that are tied, however far round, to some that moved over still ground as their GPS says."""
    count, gps_m = len(block.poses), np.hypot(*gps_errors_m(block))
    is_on_track = np.linalg.norm(solver.unknowns[:, :UP], axis=1) < np.maximum(_GPS_SIGMAS * gps_m, 2)
    fits = solver.fitting_pairs() & is_on_track[block.pairs].all(axis=1)
    a, b = block.pairs[fits].T
    parts, part = connected_components(sparse.csr_matrix((np.ones(len(a)), (a, b)), (count, count)), False)
    is_lasting = np.ones(len(a), bool) if block.t is None else np.abs(block.t[b] - block.t[a]) >= LASTING_S
    has_travelled, tried = np.zeros(parts, bool), part[block.pairs[:, 0]]
    for each in np.unique(part[a[is_lasting]]):
        (views,) = np.nonzero(part == each)
        if np.isin(views, a[is_lasting]).mean() < _LASTING_SHARE:
            continue
        # In a hover a GPS wanders, and the aircraft follows it, so neither shows a course.
        ends = (own[views, :UP] for own in (block.places, block.places + solver.unknowns[:, : UP + 1]))
        reach_m = min(np.hypot(*np.ptp(own, axis=0)) for own in ends)
        is_far = reach_m > max(_TRAVEL_M, _TRAVEL_SIGMAS * np.median(gps_m[views]))
        has_travelled[each] = is_far and fits[tried == each].mean() > 0.5
    return has_travelled[part] & (fits.mean() > 0.3)


class _Solver:
    """Levenberg and Marquardt's method. Outliers are weighed down, among the ties and the priors too."""

    def __init__(self, block: Block, guess: Floats, zoom: float) -> None:
        self._block, self._guess = block, guess
        self._x = np.append(guess, (np.log(zoom), 0))
        # Where a flight does not show the lens, the noise of every view pulls it the same way.
        self._lens_weights = np.sqrt(max(len(guess) / _SMALL_BLOCK, 1)) / lens_errors(block)
        self.cost = np.inf

    @property
    def unknowns(self) -> Floats:
        return self._x[:_ZOOM].reshape(-1, len(UNKNOWNS))

    @property
    def lens(self) -> LensError:
        return _lens_of(self._x)

    @property
    def drop_m(self) -> Floats:
        return np.maximum(
            self._block.places[:, UP] + self.unknowns[:, UP] - self.unknowns[:, GROUND], LOWEST_M
        )

    def converge(self, steadiness: Steadiness) -> None:
        self._prior, self._wanted = priors(self._block, self._guess, steadiness)
        damping = 1e-5
        for _ in range(_STEPS):
            design, residuals = self._linearised(self._lens_weights)
            normal, before = (design.T @ design).tocsc(), self._cost(self._x)
            while damping < 10:
                step = _factors(normal + damping * sparse.diags(normal.diagonal())).solve(
                    design.T @ residuals
                )
                if (cost := self._cost(self._x - step)) < before:
                    self._x, self.cost, damping = self._x - step, cost, damping / 30
                    break
                damping = max(30 * damping, 1e-6)
            if damping >= 10 or (before - self.cost < _SETTLED * before and damping < 1e-7):
                return

    def fitting_pairs(self) -> Bools:
        misfits = np.linalg.norm(self._whitened(self._x), axis=1)
        ties = members(self._block.pair_of, len(self._block.pairs))
        return np.array([np.median(misfits[own]) < _FITS for own in ties])

    def draws(self) -> Floats:
        """Errors that the unknowns may well have, as columns. Their covariance would not fit in memory."""
        design, _ = self._linearised(1 / lens_errors(self._block))
        random = np.random.default_rng(0)
        pulls = [design.T @ random.standard_normal(design.shape[0]) for _ in range(_DRAWS)]
        return _factors(design.T @ design).solve(np.column_stack(pulls))

    def _misses(self, x: Floats, ours: Any = 0.0, theirs: Any = 0.0) -> Floats:
        return self._block.misses(x[:_ZOOM].reshape(-1, len(UNKNOWNS)), _lens_of(x), ours, theirs)

    def _whitened(self, x: Floats) -> Floats:
        return np.einsum("nij,nj->ni", self._whitening, self._misses(x))

    def _cost(self, x: Floats) -> float:
        squares = np.append(
            (self._whitened(x) ** 2).sum(axis=1), (self._prior @ x[:_ZOOM] - self._wanted) ** 2
        )
        return float(
            np.log1p(squares / _OUTLIER**2).sum() + ((self._lens_weights * x[_ZOOM:] / _OUTLIER) ** 2).sum()
        )

    def _linearised(self, lens_weights: Floats) -> tuple[Any, Floats]:
        (a, b), x, size = self._block.views, self._x, len(UNKNOWNS)
        misses, nudges = self._misses(x), _NUDGE * np.eye(size)
        nudged = [self._misses(x, ours=each) for each in nudges]
        nudged += [self._misses(x, theirs=each) for each in nudges[:GROUND]]
        nudged += [self._misses(np.append(x[:_ZOOM], x[_ZOOM:] + each)) for each in _NUDGE * np.eye(2)]
        slopes = (np.stack(nudged, axis=2) - misses[:, :, None]) / _NUDGE
        # A point may stand above the ground's plane, which moves it along one line alone.
        relief = slopes[:, :, GROUND] * errors.relief_m(self.drop_m, None)[a, None]
        covariance = _NOISE**2 * np.eye(2) + relief[:, :, None] * relief[:, None]
        self._whitening = np.linalg.inv(np.linalg.cholesky(covariance))
        residuals = self._whitened(x)
        weights = (1 + (residuals**2).sum(axis=1) / _OUTLIER**2) ** -0.5
        shared = np.tile(len(x) + np.array([_ZOOM, _BEND]), (len(a), 1))
        columns = np.hstack([a[:, None] * size + range(size), b[:, None] * size + range(GROUND), shared])
        rows = self._whitening @ slopes * weights[:, None, None]
        parts = rows.ravel(), columns.repeat(2, axis=0).ravel(), np.arange(0, rows.size + 1, columns.shape[1])
        surprise = self._prior @ x[:_ZOOM] - self._wanted
        trust = (1 + (surprise / _OUTLIER) ** 2) ** -0.5
        known = sparse.block_diag([sparse.diags(trust) @ self._prior, np.diag(lens_weights)])
        design = sparse.vstack([sparse.csr_matrix(parts, (2 * len(a), len(x))), known], "csr")
        return design, np.hstack(
            [(residuals * weights[:, None]).ravel(), trust * surprise, lens_weights * x[_ZOOM:]]
        )


def _lens_of(x: Floats) -> LensError:
    return LensError(float(np.exp(np.clip(x[_ZOOM], -3, 3))), float(x[_BEND]))


def _factors(normal: Any) -> Any:
    return splu(normal.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
