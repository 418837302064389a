"""Joins marks that are one object, the surest couples first. Two that share a frame are never joined."""

from collections.abc import Iterable

import numpy as np
from scipy.spatial import KDTree

from skytile_edge.boxes import Floats, Ints
from skytile_ground.alignment.adjustment import Adjustment
from skytile_ground.alignment.marks import OWN, Marks, mahalanobis, numbered, outer, sums

_NEIGHBOURS, _ROUNDS = 8, 40
_GATE, _OTHER_CLASS, _SLACK = 14.0, 8.0, 3.0
_DOUBT, _LENIENCE, _WOBBLE = 2.0, 4.0, 3.0  # on variances


class Clusters:
    def __init__(
        self, marks: Marks, adjustment: Adjustment, start: Ints, frames: list[set[int]], class_id: Ints
    ) -> None:
        """The marks are adjusted. `start` groups those of one track, and each group has its `frames`."""
        self.label, self.marks, self._class_id = start, marks, class_id
        self._frames, self._views = [set(each) for each in frames], [set[int]() for _ in frames]
        for label, view in zip(start.tolist(), marks.view.tolist(), strict=True):
            self._views[label].add(view)
        self._linked: list[set[int]] = [{view} for view in range(len(adjustment.own))]
        for a, b in adjustment.links.tolist():
            self._linked[a].add(b)
            self._linked[b].add(a)
        # A ray meets the assumed ground at the object's place, plus its slope times the object's height.
        rays = np.concatenate(
            [np.broadcast_to(np.eye(2), (len(marks), 2, 2)), marks.slope[:, :, None]], axis=2
        )
        noise = marks.noise_m[:, None, None] ** 2 * np.eye(2) + _DOUBT * adjustment.covariance(marks)
        weighed = rays.swapaxes(1, 2) @ np.linalg.inv(noise)
        self._information, self._evidence = weighed @ rays, (weighed @ marks.xy[:, :, None])[:, :, 0]
        share = 1 / marks.variance
        self._weighed = share[:, None] * np.column_stack(
            [
                np.ones(len(marks)),
                marks.rise_m,
                marks.noise_m**2,
                marks.covariance((1 + OWN) / 2).reshape(-1, 4),
            ]
        )
        # What the rays' slopes spread by, and what errors of pose alone would make them spread by.
        wobble = np.trace(marks.covariance(OWN), axis1=1, axis2=2) / marks.drop_m**2
        moments = np.ones(len(marks)), marks.slope, (marks.slope**2).sum(axis=1), wobble
        self._slopes = share[:, None] * np.column_stack(moments)

    def join(self) -> None:
        """First those that coincide. Then those of unaligned views that lie within the poses' errors."""
        for is_lenient in (False, True):
            for _ in range(_ROUNDS):
                if not self._join_couples(is_lenient):
                    break

    def estimates(self) -> tuple[Floats, Floats]:
        """Where each one's rays come nearest (east, north, above the assumed ground); and covariances."""
        information, evidence = sums(self.label, self._information), sums(self.label, self._evidence)
        flat = np.linalg.inv(information[:, :2, :2])
        xy, slope = (np.einsum("nij,nj->ni", flat, each) for each in (evidence[:, :2], information[:, :2, 2]))
        # All rays from one place meet in the camera, so those of a hover must say nothing of a height.
        total = sums(self.label, self._slopes)
        spread = total[:, 3] - (total[:, 1:3] ** 2).sum(axis=1) / total[:, 0]
        trust = (1 - _WOBBLE * total[:, 4] / np.maximum(spread, 1e-12)).clip(0)
        precision = trust * (information[:, 2, 2] - (information[:, 2, :2] * slope).sum(axis=1))
        variance = 1 / (precision + 1 / self._usual()[:, 0] ** 2)
        z = variance * trust * (evidence[:, 2] - (information[:, 2, :2] * xy).sum(axis=1))
        way = np.column_stack([-slope, np.ones(len(z))])
        covariance = np.pad(flat, [(0, 0), (0, 1), (0, 1)]) + variance[:, None, None] * outer(way)
        return np.pad(xy, [(0, 0), (0, 1)]) + way * z[:, None], covariance

    def _usual(self) -> Floats:
        total = sums(self.label, self._weighed)
        return total[:, 1:] / total[:, :1]

    def _join_couples(self, is_lenient: bool) -> bool:
        """One round, in which each cluster joins at most one other."""
        count = len(self._frames)
        if count < 2:
            return False
        xyz, doubt = self.estimates()
        usual = self._usual()
        class_id = np.zeros(count, int)
        class_id[self.label] = self._class_id
        reach = np.sqrt(_GATE * 4 * np.percentile(usual[:, 2] + usual[:, 5] + usual[:, 0] ** 2, 99))
        xy = xyz[:, :2]
        _, other = KDTree(xy).query(xy, min(_NEIGHBOURS + 1, count), distance_upper_bound=reach)
        a, b = np.indices(other.shape)[0][other < count], other[other < count]
        a, b = np.divmod(np.unique((np.minimum(a, b) * count + np.maximum(a, b))[a != b]), count)
        gap, covariance = xyz[a] - xyz[b], doubt[a] + doubt[b]
        # Errors repeat from mark to mark, so a cluster is never much surer than one of them.
        covariance += (usual[a, 1] + usual[b, 1])[:, None, None] * np.diag([0.5, 0.5, 8])
        differs = class_id[a] != class_id[b]
        cost = close = mahalanobis(gap, covariance) + _OTHER_CLASS * differs
        if is_lenient:
            covariance[:, :2, :2] += (usual[a, 2:] + usual[b, 2:]).reshape(-1, 2, 2)
            cost = np.where(differs, np.inf, mahalanobis(gap, covariance))
        (order,) = np.nonzero(cost < _GATE)
        cost = cost[order] + np.log(np.linalg.det(covariance[order, :2, :2]))
        order, cost = order[np.argsort(cost)], np.sort(cost)
        is_close = close[order] < _LENIENCE * _GATE
        return self._join_in_order(
            zip(*(each.tolist() for each in (a[order], b[order], cost, is_close)), strict=True)
        )

    def _join_in_order(self, couples: Iterable[tuple[int, int, float, bool]]) -> bool:
        """One whose best partner is taken waits for the next round, and does not settle for a far worse."""
        frames, views, count = self._frames, self._views, len(self._frames)
        into, limit = list(range(count)), [np.inf] * count
        for a, b, cost, is_close in couples:
            if (cost > limit[a] and cost > limit[b]) or not frames[a].isdisjoint(frames[b]):
                continue
            if not is_close and self._are_aligned(views[a], views[b]):
                continue
            if cost <= min(limit[a], limit[b]):
                into[b], limit[a], limit[b] = a, -np.inf, -np.inf
            limit[a], limit[b] = min(limit[a], cost + _SLACK), min(limit[b], cost + _SLACK)
        for b, a in enumerate(into):
            if a != b:
                frames[a], views[a] = _merged(frames[a], frames[b]), _merged(views[a], views[b])
        kept = [at for at, owner in enumerate(into) if at == owner]
        self._frames, self._views = [frames[at] for at in kept], [views[at] for at in kept]
        self.label = numbered(np.array(into))[self.label]
        return len(kept) < count

    def _are_aligned(self, ours: set[int], theirs: set[int]) -> bool:
        """Directly, or through one other view."""
        near = set[int]().union(*(self._linked[view] for view in ours))
        return any(len(self._linked[view]) > 1 and not near.isdisjoint(self._linked[view]) for view in theirs)


def _merged(ours: set[int], theirs: set[int]) -> set[int]:
    """The larger takes in the smaller, so that a long hover is not copied again and again."""
    small, large = sorted((ours, theirs), key=len)
    large |= small
    return large
