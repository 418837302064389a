"""The targets that are known, moved with the camera and corrected wherever a window looks."""

from collections.abc import Sequence

import numpy as np

from skytile_edge.boxes import Floats, Ints, area, intersection, iou
from skytile_edge.tiling.merge import PUBLISHED_IOU
from skytile_edge.tiling.plan import Size, Window
from skytile_edge.tiling.seams import TOUCH_PX
from skytile_edge.tracking.motion import move_boxes

_SAME_TARGET = 0.2
_NEAR_PX = 4.0  # boxes are grown by this for matching, or a speck that had drifted would overlap nothing
_INSIDE, _IN_FRAME = 0.9, 0.3
_DRIFT_GAIN, _JITTER_PX = 0.6, 1.0

_TRACK = np.dtype([("row", float, 6), ("drift", float, 2), ("id", int), ("unseen", int), ("is_missed", bool)])
"""`drift` is a target's own motion, in pixels a frame. A missed track gives no box, and keeps its id."""


class Tracks:
    def __init__(self, lifetime: int) -> None:
        """A track that goes unseen for more than `lifetime` frames is forgotten."""
        self.lifetime = lifetime
        self._all = np.zeros(0, _TRACK)
        self._next_id = 1

    def advance(self, warp: Floats | None, frame: Size) -> None:
        """Move on to the next frame. With no `warp` the scene is another, and nothing is known of it."""
        tracks = self._all = self._all[:0] if warp is None else self._all
        if warp is not None:
            xyxy = tracks["row"][:, :4] = move_boxes(tracks["row"][:, :4], warp) + np.tile(tracks["drift"], 2)
            tracks["unseen"] += 1
            in_frame = area(xyxy.clip(0, frame * 2)) > _IN_FRAME * area(xyxy)
            self._all = tracks[in_frame & (tracks["unseen"] <= self.lifetime)]

    def worth(self, windows: Floats) -> Floats:
        """For each window, the frames for which the targets wholly inside it have gone unseen."""
        tracks = self._all[~self._all["is_missed"]]
        return _holds(windows, tracks["row"]) * tracks["unseen"]

    def correct(self, found: Floats, windows: Sequence[Window], frame: Size) -> None:
        """Take in the merged rows that these windows gave."""
        tracks, looked = self._all, np.array(windows, float)
        cut = _cut_sides(found, looked, frame)
        reach = np.where(cut, found[:, :4], [-np.inf, -np.inf, np.inf, np.inf])
        old, new = _pair(tracks["row"], found, reach)

        # Where a window's edge cut a box, the track knows better where that side is.
        before, rows = tracks["row"][old], found[new]
        hull = np.hstack([np.minimum(before, rows)[:, :2], np.maximum(before, rows)[:, 2:4]])
        rows[:, :4] = np.where(cut[new], hull, rows[:, :4])
        error = (rows - before)[:, :4].reshape(-1, 2, 2)
        # Only what both sides agree on, beyond the detector's own jitter, is motion.
        shift = np.maximum(error.min(axis=1) - _JITTER_PX, 0) + np.minimum(error.max(axis=1) + _JITTER_PX, 0)
        tracks["drift"][old] += _DRIFT_GAIN * shift / np.maximum(tracks["unseen"][old, None], 1)
        tracks["is_missed"] |= _holds(looked, tracks["row"].clip(0, [*frame * 2, 1, np.inf])).any(axis=0)
        tracks["row"][old], tracks["unseen"][old], tracks["is_missed"][old] = rows, 0, False

        born = np.zeros(len(found) - len(new), _TRACK)
        born["row"] = np.delete(found, new, axis=0)
        born["id"] = self._next_id + np.arange(len(born))
        self._next_id += len(born)
        tracks = np.concatenate([tracks, born])
        seen = tracks["unseen"] == 0
        is_copy = ~seen & (_alike(tracks["row"], tracks["row"][seen], 0) >= PUBLISHED_IOU).any(axis=1)
        self._all = tracks[~is_copy]

    def boxes(self, frame: Size) -> tuple[Floats, Ints, np.ndarray]:
        """Rows, best first, with their ids and whether each was carried and not seen."""
        tracks = self._all[~self._all["is_missed"]]
        tracks = tracks[np.argsort(-tracks["row"][:, 4], kind="stable")]
        tracks["row"][:, :4] = tracks["row"][:, :4].clip(0, frame * 2)
        return tracks["row"], tracks["id"], tracks["unseen"] > 0


def _holds(windows: Floats, rows: Floats) -> np.ndarray:
    return intersection(windows, rows) >= _INSIDE * area(rows)


def _cut_sides(rows: Floats, windows: Floats, frame: Size) -> np.ndarray:
    """N × 4: the sides that have, just beyond them, a part of the frame at which no window looked."""
    centres = (rows[:, :2] + rows[:, 2:4]) / 2
    beyond = np.repeat(centres[:, None], 4, axis=1)
    beyond[:, range(4), [0, 1, 0, 1]] = rows[:, :4] + np.array([-1, -1, 1, 1]) * TOUCH_PX
    points = beyond[:, :, None]
    is_seen = np.any(np.all((points >= windows[:, :2]) & (points <= windows[:, 2:]), axis=3), axis=2)
    return np.asarray(~is_seen & ((beyond > 0) & (beyond < frame)).all(axis=2))


def _alike(ours: Floats, theirs: Floats, margin: float) -> Floats:
    grow = np.array([-1, -1, 1, 1]) * margin
    return iou(ours[:, :4] + grow, theirs[:, :4] + grow) * (ours[:, None, 5] == theirs[:, 5])


def _pair(tracks: Floats, found: Floats, reach: Floats) -> tuple[Ints, Ints]:
    """Surest first. A cut box is compared with the part of a track that lies within its `reach`."""
    likeness = _alike(tracks, found, _NEAR_PX)
    for index in np.flatnonzero(np.isfinite(reach).any(axis=1)):
        parts = tracks.copy()
        parts[:, :4] = parts[:, :4].clip(np.tile(reach[index, :2], 2), np.tile(reach[index, 2:], 2))
        likeness[:, index] = _alike(parts, found[index, None], _NEAR_PX)[:, 0] * (area(parts) > 0)
    links = np.argwhere(likeness >= _SAME_TARGET)
    pairs: dict[int, int] = {}
    taken = set()
    for old, new in links[np.argsort(-likeness[tuple(links.T)], kind="stable")].tolist():
        if old not in pairs and new not in taken:
            pairs[old] = new
            taken.add(new)
    return np.array(list(pairs), int), np.array(list(pairs.values()), int)
