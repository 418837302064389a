"""The camera's own motion between two frames, from corners that are followed on a small grey copy."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from skytile_edge.boxes import Floats, Image
from skytile_edge.picture import Picture

Points = NDArray[Any]

PARALLAX_SHARE = 0.03
"""Of the ground's shift in the picture: how much more, or less, trees and slopes may shift."""
_WORKING_PX = 320
_GRID, _FEWEST, _FOR_PERSPECTIVE = 8, 10, 24
_WEAKEST_CORNER = 2e-5
_REUSED_FRAMES, _REUSED_SHARE = 8, 0.75
_WINDOW_PX, _INLIER_PX = 11, 1.0
_AGREEING_SHARE, _COVERED_SHARE = 0.3, 0.1
_NOISE_SHARE = 0.6  # of a patch's contrast: one that differs by more between two frames is noise
_MAX_ZOOM = 2.0
_CUT_LEVELS = 8.0
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.02)


class Motion(NamedTuple):
    warp: Floats | None
    """The homography from the last frame's pixels to this one's. None where the images do not show it."""
    may_be_cut: bool = False
    """This frame is quite unlike the last."""
    guess: Floats | None = None
    """Where there is no `warp`: a rough one, as from the frames' poses."""


class Thumbnail(NamedTuple):
    grey: Image
    factor: int
    """The frame's pixels to one of its own."""

    @classmethod
    def of(cls, picture: Picture) -> "Thumbnail":
        """It reads only every few pixels of a large frame, and converts none: brightness, or else green."""
        plane, step = picture.first_plane, -(-max(picture.size) // (2 * _WORKING_PX))
        sampled = plane[::step, ::step]
        grey = np.ascontiguousarray(sampled[..., 1] if plane.ndim == 3 else sampled)
        if max(grey.shape) <= _WORKING_PX:
            return cls(grey.copy(), step)
        return cls(np.asarray(cv2.pyrDown(grey)), 2 * step)

    @property
    def to_frame(self) -> Floats:
        """It keeps pixel 0's centre, which is 0.5 in box coordinates."""
        return np.array([[self.factor, 0, 0.5], [0, self.factor, 0.5], [0, 0, 1]])


class CameraMotion:
    """For every frame in turn. It follows the same corners for as long as they last."""

    STATE = "_grey", "_corners", "_fresh_count", "_reused", "_warp"

    def __init__(self) -> None:
        self._grey: Image | None = None
        self._corners: Points | None = None
        self._fresh_count = self._reused = 0
        self._warp: Floats | None = None

    def since_last(self, picture: Picture) -> Motion:
        after, before, corners = Thumbnail.of(picture), self._grey, self._corners
        self._grey, self._corners = after.grey, None
        if before is None or before.shape != after.grey.shape:
            return Motion(None)
        are_stale = self._reused == _REUSED_FRAMES
        if corners is None or are_stale or len(corners) < _REUSED_SHARE * self._fresh_count:
            corners = _corners(before)
            self._fresh_count, self._reused = len(corners), 0
        self._reused += 1
        if len(corners) < _FEWEST:
            return Motion(None)
        motion, self._corners = _measured(before, after, corners, self._warp)
        self._warp = motion.warp
        return motion


def motion_between(before: Thumbnail, after: Thumbnail, expected: Floats | None) -> Motion:
    """Of any two frames. Optical flow starts from the warp that is `expected`."""
    if before.grey.shape != after.grey.shape or before.factor != after.factor:
        return Motion(None, True)
    return _measured(before.grey, after, _corners(before.grey), expected)[0]


def _measured(
    before: Image, after: Thumbnail, corners: Points, expected: Floats | None
) -> tuple[Motion, Points | None]:
    """And where the corners that agreed with it now lie."""
    grey, to_frame, followed = after.grey, after.to_frame, None
    to_small = np.linalg.inv(to_frame)
    if len(corners) >= _FEWEST:
        followed = _follow(
            before, grey, corners, np.eye(3) if expected is None else to_small @ expected @ to_frame
        )
        if followed is None and (guess := _by_features(before, grey)) is not None:
            followed = _follow(before, grey, corners, guess)
    if followed is None:
        a, b = (cv2.resize(each, (16, 16), interpolation=cv2.INTER_AREA) * 1.0 for each in (before, grey))
        return Motion(None, bool(np.std(a - b) > _CUT_LEVELS)), None
    return Motion(to_frame @ followed[0] @ to_small), followed[1]


def _follow(before: Image, after: Image, corners: Points, guess: Floats) -> tuple[Floats, Points] | None:
    """Optical flow knows only shifts, so the last frame is first turned and zoomed by the guess."""
    size, start = after.shape[::-1], cv2.perspectiveTransform(corners[None], guess)[0]
    in_view = ((start >= 0) & (start < size)).all(axis=1)
    if in_view.sum() < _FEWEST:
        return None
    corners, start = corners[in_view], start[in_view]
    guessed = cv2.warpPerspective(before, guess, size, borderMode=cv2.BORDER_REPLICATE)
    moved, found, errors = cv2.calcOpticalFlowPyrLK(
        guessed, after, start, start.copy(), winSize=(_WINDOW_PX,) * 2, maxLevel=3, criteria=_STOP
    )
    followed = (found.ravel() > 0) & (errors.ravel() < _NOISE_SHARE * _contrast(guessed, start))
    if followed.sum() < _FEWEST:
        return None
    has_perspective = followed.sum() >= _FOR_PERSPECTIVE
    slack_px = max(_INLIER_PX, PARALLAX_SHARE * float(np.median(np.hypot(*(moved - corners)[followed].T))))
    warp, inliers = _fit(corners[followed], moved[followed], slack_px, has_perspective)
    agreeing = moved[followed][inliers]
    if warp is None or len(agreeing) < max(_FEWEST, _AGREEING_SHARE * len(corners)):
        return None
    # Corners that lie close together may all be one target's.
    if cv2.contourArea(cv2.convexHull(agreeing)) < _COVERED_SHARE * after.size:
        return None
    return warp, agreeing


def _corners(grey: Image) -> Points:
    """The best in each cell of a grid, so that faint ground outvotes bright targets."""
    edge = _WINDOW_PX // 2
    height, width = ((side - 2 * edge) // _GRID for side in grey.shape)
    if min(height, width) < 1:
        return np.zeros((0, 2), np.float32)
    strength = cv2.cornerMinEigenVal(grey, 5)[edge:, edge:][: height * _GRID, : width * _GRID]
    cells = strength.reshape(_GRID, height, _GRID, width).swapaxes(1, 2).reshape(_GRID**2, -1)
    row, column = np.divmod(np.arange(_GRID**2), _GRID)
    y, x = np.divmod(cells.argmax(axis=1), width)
    places = np.column_stack([column * width + x, row * height + y]) + edge
    return places[cells.max(axis=1) > _WEAKEST_CORNER].astype(np.float32)


def _contrast(grey: NDArray[Any], points: Points) -> Floats:
    offsets = np.arange(0, _WINDOW_PX, 2) - _WINDOW_PX // 2
    x = (points[:, :1].astype(int) + offsets).clip(0, grey.shape[1] - 1)
    y = (points[:, 1:].astype(int) + offsets).clip(0, grey.shape[0] - 1)
    patches = grey.take(y[:, :, None] * grey.shape[1] + x[:, None]).reshape(len(points), -1)
    return np.asarray(patches.astype(np.float32).std(axis=1))


def _fit(
    before: Points, after: Points, inlier_px: float, has_perspective: bool
) -> tuple[Floats | None, Points]:
    if has_perspective:
        warp, inliers = cv2.findHomography(before, after, cv2.RANSAC, inlier_px, maxIters=200)
    else:
        warp, inliers = cv2.estimateAffinePartial2D(before, after, ransacReprojThreshold=inlier_px)
        warp = None if warp is None else np.vstack([warp, (0, 0, 1)])
    if warp is None or not _MAX_ZOOM**-2 < np.linalg.det(warp) < _MAX_ZOOM**2:
        return None, np.zeros(len(before), bool)
    return np.asarray(warp, float), inliers.ravel() > 0


def _by_features(before: Image, after: Image) -> Floats | None:
    """A rough motion, for a turn or a jump too large to follow."""
    orb = cv2.ORB.create(200, nlevels=3, edgeThreshold=15, patchSize=21, fastThreshold=5)
    (ours, our_codes), (theirs, their_codes) = (orb.detectAndCompute(each, None) for each in (before, after))
    if min(len(ours), len(theirs)) < _FEWEST:
        return None
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(our_codes, their_codes)
    pairs = np.array([(ours[each.queryIdx].pt, theirs[each.trainIdx].pt) for each in matches], np.float32)
    return _fit(pairs[:, 0].copy(), pairs[:, 1].copy(), 3.0, False)[0] if len(pairs) >= _FEWEST else None
