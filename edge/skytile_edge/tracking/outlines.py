"""The corners of oriented boxes whose tracks are carried over frames in which they were not seen whole."""

import numpy as np

from skytile_edge.boxes import Bools, Floats, Ints
from skytile_edge.polygons import Polygons, corners_of, polygons_of


class Outlines:
    def __init__(self) -> None:
        self._around_centre: dict[int, Polygons] = {}
        """By track id."""

    def follow_camera(self, warp: Floats | None) -> None:
        """They take the camera's turn and zoom."""
        if warp is not None:
            turn = complex(warp[0, 0] + warp[1, 1], warp[1, 0] - warp[0, 1]) / (2 * warp[2, 2])
            self._around_centre = {id_: turn * each for id_, each in self._around_centre.items()}

    def place(self, ids: Ints, xyxy: Floats, seen: Ints, corners: Floats, is_cut: Bools) -> Floats:
        """Every track's corners. `seen` have `corners` in this frame, and `is_cut` has their sides."""
        centres = (xyxy[:, :2] + xyxy[:, 2:4]) @ np.array([[0.5], [0.5j]])
        known, fresh = self._around_centre, polygons_of(corners)
        is_taken = ~is_cut.any(axis=1) | ~np.isin(ids[seen], list(known))
        seen, fresh = seen[is_taken], fresh[is_taken]
        known.update(zip(ids[seen].tolist(), fresh - fresh.mean(axis=1, keepdims=True), strict=True))
        self._around_centre = {id_: known[id_] for id_ in ids.tolist()}
        placed = centres + np.reshape(list(self._around_centre.values()), (-1, 4))
        placed[seen] = fresh
        return corners_of(placed)
