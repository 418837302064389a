"""ArUco markers, which give a frame its ground scale."""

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
        settings = cv2.aruco.DetectorParameters()
        settings.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
        words = cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, known[name]))
        self._detector = cv2.aruco.ArucoDetector(words, settings)

    def sides_px(self, image: Image) -> Floats:
        """One for each marker. A tilt shortens one pair of its sides, so this is the other pair's length."""
        corners = np.array(self._detector.detectMarkers(image)[0], float).reshape(-1, 4, 2)
        sides = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2)
        return np.maximum(sides[:, ::2].mean(axis=1), sides[:, 1::2].mean(axis=1))
