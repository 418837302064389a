"""Photos with no positions: two boxes are one object only where their pictures show the same ground."""

from collections.abc import Sequence

import cv2
import numpy as np

from skytile_edge.boxes import Floats, Ints
from skytile_edge.formats.predictions import Predictions
from skytile_edge.pose import Pose
from skytile_edge.run_boxes import Boxes
from skytile_ground.alignment.features import Matcher
from skytile_ground.alignment.marks import members
from skytile_ground.geometry.earth import Plane

_NEXT, _FARTHEST_M = 2, 100.0
_NEAR_SIZES = 0.6


def shared_ids(run: Predictions, poses: Sequence[Pose | None], matcher: Matcher) -> Ints:
    """Each box's object, from 1. Each photo that has boxes is held against the next few that have some."""
    boxes, in_frame = run.boxes, members(run.boxes.frame, len(run.frames))
    shown = np.unique(boxes.frame).tolist()
    pairs = [(a, b) for at, a in enumerate(shown) for b in shown[at + 1 : at + 1 + _NEXT]]
    pairs = [(a, b) for a, b in pairs if _may_overlap(poses[a], poses[b])]
    found = matcher.matches(pairs, may_stand_still=True)
    owner = list(range(len(boxes)))
    groups = [[each] for each in owner]
    for (a, b), pixels in sorted(found.items(), key=lambda each: abs(each[0][0] - each[0][1])):
        for ours, theirs in _couples(boxes[in_frame[a]], boxes[in_frame[b]], pixels).tolist():
            kept, gone = sorted((owner[in_frame[a][ours]], owner[in_frame[b][theirs]]))
            if not np.isin(boxes.frame[groups[gone]], boxes.frame[groups[kept]]).any():
                for each in groups[gone]:
                    owner[each] = kept
                groups[kept] += groups[gone]
    return np.unique(np.array(owner, int), return_inverse=True)[1] + 1


def _may_overlap(a: Pose | None, b: Pose | None) -> bool:
    if not (a and a.place and b and b.place):
        return True
    return bool(np.hypot(*Plane(*a.place).to_xy(*b.place)) < _FARTHEST_M)


def _couples(ours: Boxes, theirs: Boxes, pixels: Floats) -> Ints:
    """Those of one class that are each other's nearest, and that the ground's own motion brings together."""
    warp = cv2.findHomography(pixels[0], pixels[1])[0] if pixels.shape[1] else None
    if warp is None:
        return np.zeros((0, 2), int)
    ours_px, theirs_px = ((each.xyxy[:, :2] + each.xyxy[:, 2:]) / 2 for each in (ours, theirs))
    moved = cv2.perspectiveTransform(ours_px[:, None], warp)
    size_px = (theirs.xyxy[:, 2:] - theirs.xyxy[:, :2]).mean(axis=1)
    apart = np.linalg.norm(moved - theirs_px, axis=2) / size_px.clip(1)
    apart[ours.class_id[:, None] != theirs.class_id] = np.inf
    rows, nearest = np.arange(len(ours)), apart.argmin(axis=1)
    is_same = (apart.argmin(axis=0)[nearest] == rows) & (apart[rows, nearest] < _NEAR_SIZES)
    return np.column_stack([rows, nearest])[is_same]
