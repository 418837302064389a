"""Chooses a frame's windows: the grid's tiles as they fall due, and otherwise where a look is worth most."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from skytile_edge.boxes import Floats
from skytile_edge.sizes import Size
from skytile_edge.tiling.plan import Window

_CELLS = 32
_STEPS_A_TILE, _MAX_STEPS = 3, 24
_UNKNOWN_TARGETS = 4.0
"""A tile's worth of ground that went unseen counts as much as this many targets that did."""
_SEAM_PX = 4


class TileSelector:
    def __init__(self, frame: Size, tiles: Sequence[Window], revisit: int) -> None:
        """Each of `tiles` is run at least once in any `revisit` frames, which is no fewer than they are."""
        self.tiles, self._revisit = tuple(tiles), revisit
        self._due_in = np.full(len(tiles), len(tiles))  # nothing is known before the first sweep
        self._windows = [*tiles, *_in_between(frame, tiles)]
        self._xyxy = np.array(self._windows, float)
        self._to_cells = np.diag([_CELLS / frame[0], _CELLS / frame[1], 1])
        centres = (np.mgrid[:_CELLS, :_CELLS][::-1].reshape(2, -1).T + 0.5) * frame / _CELLS
        inside = (centres >= self._xyxy[:, None, :2]) & (centres < self._xyxy[:, None, 2:])
        self._covers = inside[..., 0] & inside[..., 1]
        self._cell_worth = self._covers.astype(np.float32) * _UNKNOWN_TARGETS / max(1, self._covers[0].sum())
        self._unseen = np.full((_CELLS, _CELLS), revisit, np.float32)
        """Frames since each patch of ground was looked at. It moves with the camera."""

    def choose(self, count: int, warp: Floats, worth: Callable[[Floats], Floats]) -> list[Window]:
        """`worth` gives, for each window and each target, what it is worth to see that target in it."""
        self._age(warp)
        targets, chosen = worth(self._xyxy), list[int]()
        for left in range(min(count, len(self.tiles)), 0, -1):
            gain = targets.sum(axis=1) + self._cell_worth @ self._unseen.ravel()
            gain[chosen] = -np.inf
            if count >= len(self.tiles):
                best = len(chosen)
            elif (urgent := self._urgent(left)).size:
                best = int(urgent[gain[urgent].argmax()])
            else:
                best = int(gain.argmax())
            chosen.append(best)
            targets[:, targets[best] > 0] = 0
            self._unseen.ravel()[self._covers[best]] = 0
            if best < len(self.tiles):
                self._due_in[best] = self._revisit + 1
        self._due_in -= 1
        return [self._windows[index] for index in sorted(chosen)]

    def _urgent(self, left: int) -> np.ndarray:
        """The tiles of which one must run now, with `left` turns in this frame and one in each to come."""
        order = np.argsort(self._due_in, kind="stable")
        turns = left + self._due_in[order] - 1
        tight = np.flatnonzero(turns <= np.arange(1, len(order) + 1))
        return order[: tight[0] + 1] if tight.size else tight

    def _age(self, warp: Floats) -> None:
        in_cells = self._to_cells @ warp @ np.linalg.inv(self._to_cells)
        self._unseen = np.asarray(
            cv2.warpPerspective(self._unseen + 1, in_cells, (_CELLS, _CELLS), borderValue=(self._revisit,)),
            np.float32,
        )


def _in_between(frame: Size, tiles: Sequence[Window]) -> list[Window]:
    """Windows of a tile's size, at a few steps from each tile to the next."""
    width, height = tiles[0].size
    xs, ys = (
        np.linspace(0, room, min(_MAX_STEPS, _STEPS_A_TILE * (len(starts) - 1)) + 1).round().astype(int)
        for room, starts in (
            (frame[0] - width, {tile.x1 for tile in tiles}),
            (frame[1] - height, {tile.y1 for tile in tiles}),
        )
    )
    windows = (Window(x, y, x + width, y + height) for y in ys.tolist() for x in xs.tolist())
    return [
        window
        for window in windows
        if not any(abs(window.x1 - tile.x1) + abs(window.y1 - tile.y1) < _SEAM_PX for tile in tiles)
    ]
