"""The camera's own motion between two frames, from corners that are followed on a small grey copy."""

import cv2
import numpy as np

from skytile_edge.boxes import Floats, Image

_WORKING_PX = 320
_CORNERS, _FEWEST = 60, 8
_INLIER_PX = 1.0
_SAME_SCENE_SHARE = 0.3
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.02)


class CameraMotion:
    def __init__(self) -> None:
        self._last: tuple[np.ndarray, np.ndarray | None] | None = None

    def since_last(self, frame: Image) -> Floats | None:
        """The homography from the last frame's pixels to this one's; None where the scene is another.

        A scene with no texture is taken to stand still.
        """
        grey, factor = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), 1
        while max(grey.shape) > _WORKING_PX:
            grey, factor = cv2.pyrDown(grey), 2 * factor
        last, self._last = self._last, (grey, cv2.goodFeaturesToTrack(grey, _CORNERS, 0.005, 10))
        if last is None or last[0].shape != grey.shape:
            return None
        before, corners = last
        if corners is None or len(corners) < _FEWEST:
            return np.eye(3)
        moved, found, _ = cv2.calcOpticalFlowPyrLK(
            before, grey, corners, corners.copy(), winSize=(13, 13), maxLevel=3, criteria=_STOP
        )
        followed = found.ravel() > 0
        if followed.sum() < _FEWEST:
            return None
        warp, inliers = cv2.findHomography(
            corners[followed], moved[followed], cv2.RANSAC, _INLIER_PX, maxIters=200
        )
        if warp is None or inliers.sum() < max(_FEWEST, _SAME_SCENE_SHARE * len(corners)):
            return None
        # pyrDown keeps pixel 0's centre, which is 0.5 in box coordinates.
        to_frame = np.array([[factor, 0, 0.5], [0, factor, 0.5], [0, 0, 1]])
        return to_frame @ warp @ np.linalg.inv(to_frame)


def move_boxes(xyxy: Floats, warp: Floats) -> Floats:
    """Each box follows its centre, and grows with the picture there. Turning it would only fatten it."""
    centres = np.column_stack([(xyxy[:, :2] + xyxy[:, 2:]) / 2, np.ones(len(xyxy))]) @ warp.T
    depth = np.maximum(centres[:, 2:], 1e-6)
    half = (xyxy[:, 2:] - xyxy[:, :2]) / 2 * np.sqrt(abs(np.linalg.det(warp)) / depth**3)
    return np.hstack([centres[:, :2] / depth - half, centres[:, :2] / depth + half])
