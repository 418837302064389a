"""About how long a search will take. The rates were measured, and are scaled by this machine's speed."""

import time
from collections.abc import Iterable

import cv2
import numpy as np

from skytile.searching.plan import Job

_START_S, _PHOTO_S, _PHOTO_S_A_MEGAPIXEL, _MOSAIC_S_A_MEGAPIXEL = 0.5, 0.028, 0.0055, 0.02
_VIDEO_SHARE, _VIDEO_SHARE_A_MEGAPIXEL = 0.12, 0.035
_REFERENCE_S = 0.005
"""For `_test_s`, on the machine that gave these rates."""


def forecast_s(jobs: Iterable[Job]) -> float:
    """Of the built-in detectors, from a card that is read as fast as a disk."""
    total_s = 0.0
    for run, files in (job for job in jobs if job.run.detector.is_built_in):
        megapixels = sum(each.size[0] * each.size[1] for each in files) / 1e6
        total_s += (
            _START_S
            + {
                "photos": _PHOTO_S * len(files) + _PHOTO_S_A_MEGAPIXEL * megapixels,
                "video": files[0].seconds * (_VIDEO_SHARE + _VIDEO_SHARE_A_MEGAPIXEL * megapixels),
                "mosaic": _MOSAIC_S_A_MEGAPIXEL * megapixels,
            }[run.kind]
        )
    return total_s * _test_s() / _REFERENCE_S


def _test_s() -> float:
    jpeg, times = (
        cv2.imencode(".jpg", np.random.default_rng(0).integers(0, 256, (720, 720, 3), np.uint8))[1],
        [],
    )
    for _ in range(3):
        start = time.perf_counter()
        cv2.imdecode(jpeg, cv2.IMREAD_COLOR)
        times.append(time.perf_counter() - start)
    return min(times)
