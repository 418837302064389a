"""What the detectors with no network share: the target's size, their scores, and their place in a run."""

import time
from abc import abstractmethod
from copy import copy
from dataclasses import replace
from importlib.metadata import version
from typing import Any, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from skytile_edge.boxes import Floats, Image
from skytile_edge.chip import ChipShape
from skytile_edge.detections import Detections
from skytile_edge.detectors.inference import Done
from skytile_edge.detectors.model import FAINT_SHARE, Model
from skytile_edge.errors import InputError
from skytile_edge.formats.bundle import sha256
from skytile_edge.formats.runlog import RunSettings
from skytile_edge.libraries import one_blas_thread
from skytile_edge.options import USUAL_CONF, ModelOptions
from skytile_edge.picture import Picture
from skytile_edge.tiling.pixels import as_picture

_HALF_SCORE = 3.0
"""The strength that scores 0.5. One of 1 scores the usual threshold."""
_POSE_TRUST = 3.0
_FEWEST_PX, _SMALLEST_PX, _CHIP_PX = 16, 3, (768, 4096)
S = TypeVar("S", bound="SpotDetector")


class SpotDetector(Model[Detections]):
    """A spot's strength rests on its own frame alone, and is in fixed units, so scores compare anywhere."""

    name: str
    licence = "MIT"
    TAKES: tuple[str, ...] = ("conf", "target_px")
    """Of a model's options."""
    TARGET_M: float
    TARGETS_ACROSS: float
    """With no pose, a target is taken to be this many times smaller than the frame's long side."""

    def __init__(self, options: ModelOptions) -> None:
        given = options.changed(ModelOptions)
        if refused := [ModelOptions.declared()[name].flag for name in given if name not in self.TAKES]:
            raise InputError(f"{refused[0]} does not apply to {self.name}. Leave it out.")
        self._options, self._conf = options, options.conf or USUAL_CONF
        own = {name: value for name, value in given.items() if name != "conf"}
        self.settings = RunSettings(conf=self._conf, overlap=0, backend="opencv", **own)
        self.hash = sha256(f"{self.name} {version('skytile')}".encode())

    @abstractmethod
    def _search(self, picture: Picture, target_px: float, least: float) -> tuple[Floats, float]:
        """Rows of `xyxy` and a strength above `least`; and the magnification that it looked at."""

    def submit(self, image: Picture | NDArray[Any], tiles: str | None = None) -> Done[Detections]:
        start, picture = time.perf_counter(), as_picture(image)
        least = _HALF_SCORE * self._conf / max(1 - self._conf, 1e-6)
        with one_blas_thread():
            spots, magnification = self._search(picture, self._target_px(picture), least)
        spots = spots[np.argsort(-spots[:, 4], kind="stable")]
        scores = spots[:, 4] / (spots[:, 4] + _HALF_SCORE)
        rows = np.column_stack([spots[:, :4].clip(0, picture.size * 2), scores, np.zeros(len(spots))])
        ms = (time.perf_counter() - start) * 1000
        found = Detections.from_rows(rows, self.class_names, False, {"infer": ms, "total": ms})
        return Done(replace(found, magnification=magnification, blind=self._is_blind(picture)))

    def with_faint(self: S, share: float = FAINT_SHARE) -> S:
        faint = copy(self)
        faint._conf = share * self._conf
        return faint

    def chip_shape(self, px_m: float) -> ChipShape:
        """As much ground about a target as a photo has, to judge it against."""
        side = int(np.clip(self.TARGETS_ACROSS * self._px_on_a_mosaic(px_m), *_CHIP_PX))
        return ChipShape.of_any_size((side, side))

    @property
    def vouches_for_ground(self) -> bool:
        return True

    def _is_blind(self, picture: Picture) -> bool:
        return False

    def _px_on_a_mosaic(self, px_m: float) -> float:
        return self._options.target_px or max(self.TARGET_M / px_m, _SMALLEST_PX)

    def _target_px(self, picture: Picture) -> float:
        """A height is from the take-off point, and the ground may lie far from that. So it has limits."""
        if self._options.target_px:
            return self._options.target_px
        if chip := self._told_of(picture).chip:
            return self._px_on_a_mosaic(chip.px_m)
        usual, pose = max(picture.size) / self.TARGETS_ACROSS, self._told_of(picture).pose
        if not (pose and pose.px_per_m):
            return usual
        return float(np.clip(self.TARGET_M * pose.px_per_m, usual / _POSE_TRUST, usual * _POSE_TRUST))


def resized(image: NDArray[Any], shrink: float) -> tuple[Image, float]:
    """Smaller by about this factor, and the factor itself.

    OpenCV averages squares of 2×2 pixels many times faster than any others.
    """
    shrink, covered = min(shrink, max(1, min(image.shape[:2]) / _FEWEST_PX)), 1
    while shrink >= 2 * covered:
        height, width = image.shape[0] // 2, image.shape[1] // 2
        image = cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
        covered *= 2
    rest = shrink / covered
    if not 0.85 < rest < 1.2:
        image = np.asarray(cv2.resize(image, None, fx=1 / rest, fy=1 / rest), np.uint8)
        return image, shrink
    return image, covered
