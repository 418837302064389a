"""A video's motion from frame to frame, and the key frames at which its features are matched."""

from collections.abc import Iterator, Sequence

import numpy as np

from skytile_edge.boxes import Floats, Ints
from skytile_edge.errors import PROGRESS
from skytile_edge.picture import Picture
from skytile_edge.tracking.motion import CameraMotion
from skytile_edge.warps import warped
from skytile_ground.alignment.features import Matcher

Motions = dict[int, Floats]
"""By frame: the homography from the last frame that has one. It is NaN where the motion was lost."""

PROBES = np.array([(x, y) for y in (0.4, 0.65, 0.9) for x in (0.1, 0.5, 0.9)])  # the top may be sky
_STEP_S, _KEY_WIDTHS, _KEY_S, _LOST_S = 0.09, 0.16, 3.0, 1.0


class KeyFrames:
    """Chooses them as the frames come."""

    def __init__(self, t: Floats, sizes: Ints) -> None:
        self._t, self._sizes, self._warp = t, sizes, np.eye(3)
        self.frames: list[int] = []

    def take(self, frame: int, motion: Floats, may_be_key: bool = True) -> bool:
        self._warp, points = motion @ self._warp, PROBES * self._sizes[frame]
        if self.frames:
            age_s = abs(self._t[frame] - self._t[self.frames[-1]])
            moved = np.linalg.norm(warped(points, self._warp) - points, axis=1).mean() / self._sizes[frame][0]
            if not may_be_key and not moved > 1.5 * _KEY_WIDTHS and age_s < 1.5 * _KEY_S:
                return False
            if age_s < _LOST_S if np.isnan(moved) else moved < _KEY_WIDTHS and age_s < _KEY_S:
                return False
        self.frames.append(frame)
        self._warp = np.eye(3)
        return True


def key_frames(
    motions: Motions, are_logged: bool, t: Floats, matcher: Matcher, are_quick: Sequence[bool]
) -> list[int]:
    """Unless a sweep logged the `motions`, any that are missing are measured and added to them."""
    keys = KeyFrames(t, matcher.sizes)
    for frame, motion in motions.items():
        keys.take(frame, motion, are_quick[frame])
    last = max(motions, default=-1)
    if are_logged:
        return keys.frames
    # A log may have grown since its motion was last measured.
    wanted = {matcher.names[frame]: frame for frame in _spaced(t, matcher.sizes, max(last, 0))}
    camera = CameraMotion()
    for count, (name, image) in enumerate(matcher.images(list(wanted) if len(wanted) > 1 else []), start=1):
        PROGRESS.info(f"Following the picture in frame {count} of {len(wanted)}")
        warp, frame = camera.since_last(Picture.of(image)).warp, wanted[name]
        if frame > next(reversed(motions), -1):
            motions[frame] = np.full((3, 3), np.nan) if warp is None else warp
            if keys.take(frame, motions[frame], are_quick[frame]):
                matcher.remember(frame, image)
    return keys.frames


def from_keys(motions: Motions, keys: Sequence[int]) -> Iterator[tuple[int, int, Floats]]:
    """Each frame, with a key frame on either side that its picture can be followed from, and that warp."""
    frames, is_key = list(motions), set(keys)
    for is_forwards in (True, False):
        key: int | None = None
        warp: Floats = np.eye(3)
        for frame in frames if is_forwards else reversed(frames):
            if is_forwards:
                warp = motions[frame] @ warp
            if frame in is_key:
                key, warp = frame, np.eye(3)
            elif key is not None and np.isfinite(warp).all():
                yield frame, key, warp
            if not is_forwards and np.isfinite(warp).all():
                is_known = np.isfinite(motions[frame]).all()
                warp = np.linalg.pinv(motions[frame]) @ warp if is_known else motions[frame]


def _spaced(t: Floats, sizes: Ints, first: int) -> Iterator[int]:
    last, pictured = -np.inf, first + np.flatnonzero(sizes[first:, 0])
    for frame in pictured.tolist():
        if not 0 <= t[frame] - last < _STEP_S or frame == pictured[-1]:
            last = t[frame]
            yield frame
