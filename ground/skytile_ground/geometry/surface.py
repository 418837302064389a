"""The ground as overlapping frames show it: a smooth surface through measured heights, and its error."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit

from skytile_edge.boxes import Floats, Ints
from skytile_edge.parallel_arrays import ParallelArrays
from skytile_ground.geometry.earth import Plane

# Metres of height, and the distance over which it changes so much.
_PLAIN, _HILLS = [(30.0, 20_000.0)], [(15.0, 200.0), (30.0, 4000.0)]
_MIN_HILLY = 0.3  # a plain may end where nothing has shown it
_NEAREST, _NODES_AT_ONCE, _STEPS = 40, 2000, 6
_CORNERS = np.array([(0, 0), (1, 0), (0, 1), (1, 1)])
_ROW = 1 << 31


@dataclass(frozen=True, eq=False)
class Heights(ParallelArrays):
    """Points of the ground. `z_m` is on the scale of the cameras' own heights."""

    xy: Floats
    z_m: Floats
    variance: Floats

    def in_cells(self, cell_m: float) -> "Heights":
        """One for each square: the weighted median, since some are of false matches."""
        cell = np.unique((self.xy // cell_m).astype(int) @ (_ROW, 1), return_inverse=True)[1]
        total, order = np.bincount(cell, 1 / self.variance), np.lexsort((self.z_m, cell))
        shares = 1 / (self.variance * total[cell])
        middles = order[np.searchsorted(shares[order].cumsum(), np.arange(len(total)) + 0.5)]
        xy = np.column_stack([np.bincount(cell, each * shares) for each in self.xy.T]).astype(float)
        return Heights(xy, self.z_m[middles], np.pi / 2 / total)


class Surface:
    """Kriging, at the nodes of a lattice. A node is computed when a ray first comes near it."""

    def __init__(self, heights: Heights, plane: Plane, cell_m: float) -> None:
        self.heights, self.plane, self.cell_m = heights.in_cells(cell_m), plane, cell_m
        self._step_m = cell_m / 2
        self._tree = KDTree(self.heights.xy)
        self._keys: Ints = np.zeros(0, int)
        self._nodes: Floats = np.zeros((0, 2))

    def at(self, xy: Floats) -> tuple[Floats, Floats]:
        """The height above take-off, and its standard deviation."""
        whole, part = np.divmod(xy / self._step_m, 1)
        cells, which = np.unique(whole.astype(int) @ (_ROW, 1), return_inverse=True)
        corners = self._lattice(cells[:, None] + _CORNERS @ (_ROW, 1))[which]
        shares = np.where(_CORNERS, part[:, None], 1 - part[:, None]).prod(axis=2)
        height_m, error_m = (corners * shares[:, :, None]).sum(axis=1).T
        return height_m, error_m

    def meet(self, lat: Floats, lon: Floats, height_m: Floats, slope: Floats, reach_m: float) -> Floats:
        """Three rows: how far each ray drops, how fast it closes on the ground, and the ground's error."""
        met = np.full((3, len(lat)), np.nan)
        (known,) = np.nonzero(np.isfinite(lat + height_m + slope[:, 0]))
        start, top, slope = self.plane.to_xy(lat[known], lon[known]), height_m[known], slope[known]
        farthest = 1.1 * reach_m / np.maximum(np.hypot(*slope.T), 1e-6)
        drop, closing = np.zeros(len(known)), np.ones(len(known))
        clearance = top - self.at(start)[0]
        for _ in range(_STEPS):
            step = np.clip(drop + clearance / closing, 0, farthest) - drop
            drop, before = drop + step, clearance
            ground_m, error_m = self.at(start + slope * drop[:, None])
            clearance, has_moved = top - drop - ground_m, np.abs(step) > 0.01
            closing[has_moved] = ((before - clearance)[has_moved] / step[has_moved]).clip(0.3, 5)
            if not (np.abs(clearance) > 0.05).any():
                break
        met[:, known] = drop, closing.clip(max=1.5), np.hypot(error_m, clearance)
        return met

    def _lattice(self, keys: Ints) -> Floats:
        if len(new := np.setdiff1d(keys, self._keys)):
            column, row = np.divmod(new + _ROW // 2, _ROW)
            xy = np.column_stack([column, row - _ROW // 2]) * self._step_m
            values = [self._kriged(part) for part in np.array_split(xy, -(-len(xy) // _NODES_AT_ONCE))]
            order = np.argsort(every := np.concatenate([self._keys, new]))
            self._keys, self._nodes = every[order], np.concatenate([self._nodes, *values])[order]
        return self._nodes[np.searchsorted(self._keys, keys)]

    def _kriged(self, xy: Floats) -> Floats:
        """As a plain and as hills, weighed by how well each explains the nearest heights."""
        count = min(_NEAREST, len(self.heights))
        distance, which = self._tree.query(xy, [*range(1, count + 1)])
        near = self.heights[which]
        points = near.xy @ (1, 1j)
        apart = np.abs(points[:, None] - points[:, :, None])
        fits = []
        for land in (_PLAIN, _HILLS):
            among = _covariance(apart, land) + near.variance[:, None] * np.eye(count)
            toward = _covariance(distance, land)
            weights, misfit = np.linalg.solve(among, np.dstack([toward, near.z_m])).transpose(2, 0, 1)
            variance = _covariance(np.zeros(1), land) - (weights * toward).sum(axis=1)
            cost = (misfit * near.z_m).sum(axis=1) + np.linalg.slogdet(among)[1]
            fits.append(((weights * near.z_m).sum(axis=1), variance.clip(0), cost))
        (plain_m, plain_variance, plain_cost), (hills_m, hills_variance, hills_cost) = fits
        hilly = expit((plain_cost - hills_cost) / 2)
        variance = plain_variance + np.maximum(hilly, _MIN_HILLY) * (hills_variance - plain_variance)
        variance += hilly * (1 - hilly) * (hills_m - plain_m) ** 2
        return np.column_stack([plain_m + hilly * (hills_m - plain_m), np.sqrt(variance)])


def _covariance(distance_m: Floats, land: list[tuple[float, float]]) -> Floats:
    """Of two heights: a sum of Matérn 3/2 kernels."""
    total = np.zeros_like(distance_m)
    for height_m, length_m in land:
        apart = np.sqrt(3) * distance_m / length_m
        total += height_m**2 * (1 + apart) * np.exp(-apart)
    return total
