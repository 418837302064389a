"""The seam merge's two steps that differ for oriented boxes: how pieces agree, and the box that they make."""

import cv2
import numpy as np

from skytile_edge.boxes import Floats, Ints
from skytile_edge.polygons import Polygons, clip, clip_to_boxes, corners_of, hulls, polygon_area

_STEPS, _NUDGE_PX, _DAMPING = 5, 0.05, 1e-3
_CLOSE_PX, _BY_WIDTH = 0.5, 0.3
_STRIDES = np.array([0, 1, 0.5, 0.2])
_UNIT_SQUARE = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j]) / 2


def shares(parts_a: Polygons, parts_b: Polygons, wholes_b: Polygons) -> tuple[Floats, Floats]:
    """Of two boxes' parts in the area that both tiles saw: their IoU, and the share of the smaller."""
    shared, a, b = map(polygon_area, (clip(parts_a, wholes_b), parts_a, parts_b))
    return shared / np.maximum(a + b - shared, 1e-30), shared / np.maximum(np.minimum(a, b), 1e-30)


def fit_rectangles(pieces: Polygons, windows: Floats, group: Ints) -> Floats:
    """For each group of pieces, numbered in order from 0: the corners of the object that they are cut from.

    A piece's box may lie at any angle, as a cut corner's does, and so reach beyond the object. But each of
    its sides touches what its tile saw. So this finds the rectangle whose part in each tile reaches those
    sides. It starts twice, from around all the pieces and from the largest, since either may lead astray.
    """
    seen, starts = clip_to_boxes(pieces, windows), np.flatnonzero(np.diff(group, prepend=-1))
    turns = np.exp(-1j * np.angle(pieces[:, 1] - pieces[:, 0]))
    largest = pieces[np.lexsort((-polygon_area(seen), group))[starts]]
    around = [
        cv2.minAreaRect(corners_of(each).reshape(-1, 2).astype(np.float32))
        for each in (*np.split(seen, starts[1:]), *largest)
    ]
    guesses = np.array([(*centre, *size, np.radians(degrees)) for centre, size, degrees in around])
    wanted, twice = _measures(seen * turns[:, None]), np.tile(np.arange(len(group)), 2)
    groups = np.append(group, group + len(starts))
    fitted, misfit = _refine(guesses, groups, wanted[twice], turns[twice], windows[twice])
    better = misfit.reshape(2, -1).argmin(axis=0) * len(starts) + np.arange(len(starts))
    return corners_of(_rectangles(fitted[better]))


def _refine(
    fitted: Floats, group: Ints, wanted: Floats, turns: Polygons, windows: Floats
) -> tuple[Floats, Floats]:
    """Gauss-Newton steps on each group's centre, size and angle. With what is left of its squared errors."""
    starts = np.flatnonzero(np.diff(group, prepend=-1))
    units = np.ones_like(fitted)
    units[:, 4] = 2 / fitted[:, 2:4].max(axis=1).clip(1)  # the turn that moves an end by a pixel

    def errors(trials: Floats) -> Floats:
        """From groups × K × 5, to pieces × K × 5."""
        count, shapes = trials.shape[1], _rectangles(trials[group].reshape(-1, 5))
        parts = clip_to_boxes(shapes, windows.repeat(count, axis=0)) * turns.repeat(count)[:, None]
        return _measures(parts).reshape(-1, count, 5) - wanted[:, None]

    for _ in range(_STEPS):
        nudged = errors(fitted[:, None] + np.eye(6, 5, k=-1) * _NUDGE_PX * units[:, None])
        error, slopes = nudged[:, 0], (nudged[:, 1:] - nudged[:, :1]) / _NUDGE_PX
        curvature = np.add.reduceat(slopes @ slopes.transpose(0, 2, 1), starts) + _DAMPING * np.eye(5)
        step = np.linalg.solve(curvature, np.add.reduceat(slopes @ error[..., None], starts))[..., 0]
        trials = fitted[:, None] - _STRIDES[:, None] * (step * units)[:, None]
        misfits = np.add.reduceat((errors(trials) ** 2).sum(axis=2), starts)
        fitted = trials[np.arange(len(trials)), misfits.argmin(axis=1)]
        if np.abs(step).max() < _CLOSE_PX:
            break
    return fitted, misfits.min(axis=1)


def _measures(polygons: Polygons) -> Floats:
    """Their hulls, and their mean widths: by its hull alone, a thin slanted box would do for a level one."""
    xyxy = hulls(corners_of(polygons))
    length = (xyxy[:, 2:] - xyxy[:, :2]).max(axis=1).clip(1e-6)
    return np.column_stack([xyxy, _BY_WIDTH * polygon_area(polygons) / length])


def _rectangles(xywha: Floats) -> Polygons:
    x, y, width, height, angle = xywha.T[:, :, None]
    return x + 1j * y + (width * _UNIT_SQUARE.real + 1j * height * _UNIT_SQUARE.imag) * np.exp(1j * angle)
