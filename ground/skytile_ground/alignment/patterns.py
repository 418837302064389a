"""Ties from the boxes alone: the pattern that objects make is the same in two views.

Points are complex numbers, so that a shift, a turn and a change of scale are `shift + twist * z`.
"""

from typing import Any

import numpy as np

from skytile_edge.boxes import Floats, Ints
from skytile_ground.alignment.marks import Marks, members

FEWEST = 3
_MARKS, _CHOICES, _SEEDS, _KEPT = 40, 5, 6, 12
_GATE, _TWIST, _MARGIN = 14.0, 0.06, 2.0
_GROWTH = 2, 4, 8, _MARKS, _MARKS
_MAX_IN_VIEW = 2000


def pattern_ties(marks: Marks, class_id: Ints, pairs: Ints) -> Ints:
    """Pairs of marks. Two views that fit in two ways, as rows of parked cars may, give none."""
    in_view = members(marks.view, pairs.max(initial=0) + 2)
    z, slope, camera = (each @ (1, 1j) for each in (marks.xy, marks.slope, marks.camera_xy))
    variance, doubt = marks.variance, marks.doubt_m / marks.drop_m
    found = [np.zeros((0, 2), int)]
    for ours, theirs in ((in_view[a][:_MAX_IN_VIEW], in_view[b]) for a, b in pairs.tolist()):
        if min(len(ours), len(theirs)) < FEWEST:
            continue
        # Ground at another level shifts one view against the other, along the line between their cameras.
        lift = (camera[theirs[0]] - camera[ours[0]]) * doubt[ours, None] * 1.5
        gap, usual = z[theirs] - z[ours, None], variance[ours, None] + variance[theirs]
        cost = (np.abs(gap) ** 2 - (gap * lift.conj()).real ** 2 / (usual + np.abs(lift) ** 2)) / usual
        cost[class_id[ours, None] != class_id[theirs]] = np.inf
        (rows,) = np.nonzero(cost.min(axis=1) < _GATE)
        if len(rows) < FEWEST:
            continue
        rows = rows[np.argsort(np.abs(z[ours[rows]] - z[ours[rows]].mean()))]
        if len(rows) > _MARKS:
            rows = rows[np.linspace(0, len(rows) - 1, _MARKS).astype(int)]
        cost = cost[rows]
        choices = np.argsort(cost, axis=1)[:, :_CHOICES]
        is_open = cost[np.arange(len(rows))[:, None], choices] < _GATE
        a, b = ours[rows, None], theirs[choices]
        parallax = np.abs(slope[a] - slope[b]) * marks.relief_m[a] / 2
        noise = marks.noise_m[a] ** 2 + marks.noise_m[b] ** 2 + parallax**2 / 2
        across = float(np.median(variance[a] + variance[b]))
        along = across + float(np.median(np.abs(lift[rows]))) ** 2
        density = (cost < _GATE).sum() / len(rows) / (np.pi * _GATE * np.sqrt(across * along))
        shift = (across + along) / 2
        chosen = _best_fit(z[a] - z[a].mean(), z[b] - z[a], is_open, noise, shift, density)
        (tied,) = np.nonzero(chosen >= 0)
        couples = np.column_stack([a[tied, 0], b[tied, chosen[tied]]])
        couples = couples[np.unique(couples[:, 1], return_index=True)[1]]
        if len(couples) >= FEWEST:
            found.append(couples[:: -(-len(couples) // _KEPT)])
    return np.concatenate(found)


def _best_fit(z: Any, gap: Any, is_open: Any, noise: Floats, shift_variance: float, density: float) -> Ints:
    """Each mark's choice, or -1. Every choice of the first few marks seeds a fit, which grows from there."""
    row, column = np.nonzero(is_open[:_SEEDS])
    fits, marks, z = np.arange(len(row))[:, None], np.arange(len(z)), z[:, 0]
    choice, is_in = np.zeros((len(row), len(z)), int), marks == row[:, None]
    choice[fits[:, 0], row] = column
    barred, square = np.where(is_open, 0, np.inf), np.abs(z) ** 2
    for count in (*_GROWTH, 0):
        weight, seen = is_in / noise[marks, choice], gap[marks, choice]
        a, b, c = weight.sum(axis=1) + 1 / shift_variance, weight @ z, weight @ square + 1 / _TWIST**2
        u, v, determinant = (weight * seen).sum(axis=1), (weight * seen) @ z.conj(), a * c - np.abs(b) ** 2
        shift, twist = (c * u - b * v) / determinant, (a * v - b.conj() * u) / determinant
        if not count:
            break
        doubt = (c[:, None] + a[:, None] * square - 2 * (b.conj()[:, None] * z).real) / determinant[:, None]
        spread = noise + doubt[:, :, None]
        miss = np.abs(gap - (shift[:, None] + twist[:, None] * z)[:, :, None]) ** 2
        cost = miss / (2 * spread) + np.log(2 * np.pi * density * spread) + barred
        choice, cost = cost.argmin(axis=2), cost.min(axis=2)
        is_in = (cost < 0) & (cost <= np.sort(cost, axis=1)[:, :count][:, -1:])
    misfit = (weight * np.abs(seen) ** 2).sum(axis=1) - (shift * u.conj() + twist * v.conj()).real
    support = -(is_in * np.log(2 * np.pi * density * noise[marks, choice])).sum(axis=1)
    evidence = support - misfit / 2 - np.log(determinant * shift_variance * _TWIST**2)
    best = evidence.argmax()
    is_rival = (is_in & is_in[best] & (choice == choice[best])).sum(axis=1) < is_in.sum(axis=1) / 2
    is_clear = evidence[best] > evidence[is_rival].max(initial=0) + _MARGIN
    return np.where(is_in[best] & is_clear, choice[best], -1)
