"""Points on the map, each as one view saw it. A view is a photo, or a moment of video: one error of pose."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy import sparse

from skytile_edge.boxes import Floats, Ints
from skytile_edge.parallel_arrays import ParallelArrays
from skytile_ground.geometry import errors
from skytile_ground.geometry.casting import Hits
from skytile_ground.geometry.earth import Plane

_CENTRE_PX, _CENTRE_SIZES, _MISFIT = 1.5, 0.1, 0.004  # the last is of the range: no lens model is exact
_BASELINE = 6.0


@dataclass(frozen=True, eq=False)
class Marks(ParallelArrays):
    view: Ints
    xy: Floats
    slope: Floats
    effects: Floats
    drop_m: Floats
    relief_m: Floats
    doubt_m: Floats
    """Those from `slope` to here are as in `Hits`."""
    noise_m: Floats
    """What no correction of the view can remove."""

    @classmethod
    def of(cls, hits: Hits, view: Ints, plane: Plane, size_px: Floats | float = 0.0) -> "Marks":
        box_m = hits.pixel_m * np.hypot(_CENTRE_PX, _CENTRE_SIZES * size_px)
        noise_m = np.hypot(box_m, _MISFIT * hits.drop_m * (1 + (hits.slope**2).sum(axis=1)))
        xy = plane.to_xy(hits.lat, hits.lon)
        return cls(view, xy, hits.slope, hits.effects, hits.drop_m, hits.relief_m, hits.doubt_m, noise_m)

    @property
    def variance(self) -> Floats:
        """Along one axis, from the pose as it was logged."""
        return (self.effects**2).sum(axis=(1, 2)) / 2 + self.noise_m**2

    @property
    def camera_xy(self) -> Floats:
        return self.xy - self.slope * self.drop_m[:, None]

    @property
    def rise_m(self) -> Floats:
        """How far the point may be above or below where it was cast."""
        return np.hypot(self.relief_m, self.doubt_m)

    def means(self, group: Ints) -> "Marks":
        """One for each group, in which the surer marks weigh more. It has the last one's view."""
        view, weights = np.zeros(group.max(initial=-1) + 1, int), 1 / self.variance
        view[group] = self.view
        total = sums(group, weights)
        share = weights / total[group]
        return Marks(view, *(sums(group, getattr(self, each.name), share) for each in fields(self)[1:]))

    def covariance(self, part: Floats | float = 1.0) -> Floats:
        """From this part of each parameter's variance."""
        return (self.effects * part) @ self.effects.swapaxes(1, 2)


Ties = tuple[Marks, Marks]
"""Row by row, one point in two views."""
OWN = 1 - errors.SHARED


def has_baseline(a: Marks, b: Marks) -> Any:
    """The cameras were farther apart than a GPS's scatter could make them seem. In a hover they are not."""
    return np.linalg.norm(a.camera_xy - b.camera_xy, axis=-1) > _BASELINE * a.effects[..., 0, errors.EAST]


def parallax(a: Marks, b: Marks) -> Floats:
    """How far one standard deviation of a point's height puts its two marks apart."""
    rise_m = np.where(has_baseline(a, b), a.rise_m + b.rise_m, a.relief_m + b.relief_m) / 2
    return (a.slope - b.slope) * rise_m[:, None]


def sums(group: Ints, values: Floats, weights: Floats | None = None) -> Floats:
    """Of the rows in each group."""
    count = group.max(initial=-1) + 1
    weights = np.ones(len(group)) if weights is None else weights
    members = sparse.csr_matrix((weights, (group, np.arange(len(group)))), (count, len(group)))
    flat = values.reshape(len(group), int(np.prod(values.shape[1:])))
    return (members @ flat).reshape(count, *values.shape[1:])


def numbered(*keys: Ints) -> Ints:
    """Rows that agree in every key get one number. The numbers count from 0, in the keys' order."""
    order, group = np.lexsort(keys[::-1]), np.zeros(len(keys[0]), int)
    group[order[1:]] = np.cumsum(np.any([np.diff(key[order]) != 0 for key in keys], axis=0))
    return group


def members(group: Ints, count: int) -> list[Ints]:
    order = np.argsort(group, kind="stable")
    return np.split(order, np.searchsorted(group[order], np.arange(1, count)))


def outer(vectors: Floats) -> Floats:
    return vectors[:, :, None] * vectors[:, None]


def mahalanobis(gap: Floats, covariance: Floats) -> Floats:
    """Squared."""
    return (gap * np.linalg.solve(covariance, gap[:, :, None])[:, :, 0]).sum(axis=1)
