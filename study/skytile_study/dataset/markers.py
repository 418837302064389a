"""ArUco markers, which give a frame its ground scale."""

from collections.abc import Callable
from functools import partial
from typing import Any

import cv2
import numpy as np

from skytile_edge.boxes import Floats, Image
from skytile_edge.errors import InputError
from skytile_study.options import FramesOptions


class Markers:
    def __init__(self, dictionary: str = FramesOptions.aruco) -> None:
        name = "DICT_" + dictionary.upper().removeprefix("DICT_")
        known = {each.upper(): each for each in dir(cv2.aruco) if each.startswith("DICT_")}
        if name not in known:
            raise InputError(
                f"--aruco is {dictionary!r}. Give one of OpenCV's, such as {FramesOptions.aruco}."
            )
        self._detect = _detector(cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, known[name])))

    def sides_px(self, image: Image) -> Floats:
        """One for each marker. A tilt shortens one pair of its sides, so this is the other pair's length."""
        corners = np.array(self._detect(image)[0], float).reshape(-1, 4, 2)
        sides = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2)
        return np.maximum(sides[:, ::2].mean(axis=1), sides[:, 1::2].mean(axis=1))


def _detector(words: Any) -> Callable[[Image], Any]:
    """A board uses its system's OpenCV. Before 4.7 that has other names, and the new ones crash it."""
    aruco: Any = cv2.aruco
    is_new = hasattr(aruco, "ArucoDetector")
    settings = aruco.DetectorParameters() if is_new else aruco.DetectorParameters_create()
    settings.cornerRefinementMethod = aruco.CORNER_REFINE_SUBPIX
    if is_new:
        return partial(aruco.ArucoDetector(words, settings).detectMarkers)
    return partial(aruco.detectMarkers, dictionary=words, parameters=settings)
