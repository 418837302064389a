"""Brings the labels of a mosaic's files onto the chips that it was searched in."""

import numpy as np

from skytile_edge.boxes import Bools, Floats, Ints, area
from skytile_edge.chip import Chip
from skytile_edge.formats.runlog import MosaicGrid, matrix_of
from skytile_edge.polygons import CORNERS, hulls, upright_corners
from skytile_edge.run_boxes import Boxes
from skytile_edge.tiling.plan import Window
from skytile_edge.tiling.seams import join_at_seams
from skytile_edge.warps import warped
from skytile_scoring.labels.labelset import EVERY_CLASS, LabelSet


def on_chips(
    labels: LabelSet,
    boxes: Boxes,
    ignored: Bools,
    labelled: list[int],
    grid: MosaicGrid,
    chips: dict[str, Chip],
) -> LabelSet:
    """`boxes` are in the pixels of the grid's files, which their `frame` indexes. Those are `labelled`.

    Each counts in the one chip whose middle part holds its centre. The rest of a chip is ignored, and so is
    what no labelled file shows.
    """
    rows, is_ignored, shown = _in_grid(boxes, ignored, labelled, grid)
    centres, windows = (
        (rows[:, :2] + rows[:, 2:4]) / 2,
        np.array([each.window for each in chips.values()], float),
    )
    names, parts = list[str](), list[Floats]()
    for name, window, core in zip(chips, windows, _cores(windows), strict=True):
        if (
            not (regions := _outside(window, core, shown))
            or area(np.array(regions)).sum() < area(window[None])[0]
        ):
            own = ((rows[:, :2] < window[2:]) & (rows[:, 2:4] > window[:2])).all(axis=1)
            is_ours = ((centres[own] >= core[:2]) & (centres[own] < core[2:])).all(axis=1)
            outside = np.reshape(regions, (-1, 4))
            corners = np.vstack([rows[own, CORNERS], upright_corners(outside)]) - np.tile(window[:2], 4)
            class_id = np.append(rows[own, 5], np.full(len(outside), EVERY_CLASS))
            flags = np.append(is_ignored[own] | ~is_ours, np.ones(len(outside)))
            parts.append(np.column_stack([np.full(len(flags), len(names)), class_id, flags, corners]))
            names.append(name)
    table = np.vstack([np.zeros((0, 11)), *parts])
    frame, corners = table[:, 0].astype(int), table[:, 3:]
    sizes = np.array([np.subtract(chips[name].window[2:], chips[name].window[:2]) for name in names]).reshape(
        -1, 2
    )
    xyxy = hulls(corners).clip(0, np.tile(sizes[frame], 2))
    moved = Boxes(
        frame,
        xyxy,
        np.ones(len(frame)),
        table[:, 1].astype(int),
        None,
        None if boxes.corners is None else corners,
    )
    return LabelSet(labels.path, names, moved, table[:, 2] > 0, labels.names, has_classes=labels.has_classes)


def _in_grid(
    boxes: Boxes, ignored: Bools, labelled: list[int], grid: MosaicGrid
) -> tuple[Floats, Bools, Floats]:
    """Rows with corners, and which are ignored; and the files' bounds. No label comes twice."""
    tiles, flags, bounds = [], [], []
    for at in labelled:
        own, to_grid = boxes[boxes.frame == at], matrix_of(grid.files[at].to_grid)
        corners = upright_corners(own.xyxy) if own.corners is None else own.corners
        whole = upright_corners(np.array([(0, 0, *grid.files[at].size)], float))
        corners = warped(np.vstack([whole, corners]).reshape(-1, 2), to_grid).reshape(-1, 8)
        rows = np.column_stack([hulls(corners[1:]), own.score, own.class_id, corners[1:]])
        tiles.append(rows if boxes.corners is not None else rows[:, :6])
        flags.append(ignored[boxes.frame == at])
        bounds.append(hulls(corners[:1])[0].round())
    rows = np.vstack(tiles)
    first: Ints = np.arange(len(rows))
    if len(tiles) > 1 and len(rows):
        rows, first = join_at_seams(tiles, [Window(*each.astype(int).tolist()) for each in bounds])
    if boxes.corners is None:
        rows = np.hstack([rows, upright_corners(rows[:, :4])])
    is_first = first == np.arange(len(first))
    return rows[is_first], np.concatenate(flags)[is_first], np.array(bounds)


def _cores(windows: Floats) -> Floats:
    """Each without its half of every strip that it shares."""
    cores = windows.copy()
    for axis in (0, 1):
        spans, which = np.unique(windows[:, axis::2], axis=0, return_inverse=True)
        middles = (spans[1:, 0] + spans[:-1, 1]) / 2
        spans[1:, 0], spans[:-1, 1] = np.maximum(spans[1:, 0], middles), np.minimum(spans[:-1, 1], middles)
        cores[:, axis::2] = spans[which.ravel()]
    return cores


def _outside(window: Floats, core: Floats, shown: Floats) -> list[tuple[float, ...]]:
    """The window, less what both its core and some of `shown` hold, as boxes."""
    kept = np.hstack([np.maximum(shown[:, :2], core[:2]), np.minimum(shown[:, 2:], core[2:])])
    kept = kept[(kept[:, :2] < kept[:, 2:]).all(axis=1)]
    xs, ys = (np.union1d(kept[:, axis::2], window[axis::2]) for axis in (0, 1))
    is_kept = np.zeros((len(ys) - 1, len(xs) - 1), bool)
    for x1, y1, x2, y2 in kept:
        is_kept[slice(*np.searchsorted(ys, (y1, y2))), slice(*np.searchsorted(xs, (x1, x2)))] = True
    return [(xs[x], ys[y], xs[x + 1], ys[y + 1]) for y, x in np.argwhere(~is_kept).tolist()]
