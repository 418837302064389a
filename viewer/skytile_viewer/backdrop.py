"""The flight's own pictures, laid roughly on the map where there is no basemap."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from skytile_edge.boxes import Floats, Image, Ints
from skytile_edge.errors import SkytileError
from skytile_ground.objects.projection import Projection
from skytile_viewer.basemap import Bounds

Preview = Callable[[int], Image | None]
"""Of a line's frame, at any size."""

_MOST_FRAMES, _PATIENCE_S = 2000, 3.0
_TOPS, _WIDEST = (0, 0.25, 0.5, 0.75), 3.0
_COARSE, _NEW_SHARE = 8, 0.15


class _Footprints(NamedTuple):
    lines: Ints
    tops: Floats
    """The share of each frame that is left out, as too near the horizon."""
    corners: Floats
    """Frames × 4 × longitude and latitude."""


def backdrop(runs: Iterable[tuple[Projection, Preview]], bounds: Bounds, width: int, height: int) -> Image:
    """In BGRA. The first picture that shows some ground stays. What cannot be read soon is left out."""
    canvas, until = np.zeros((height, width, 4), np.uint8), time.monotonic() + _PATIENCE_S
    covered = np.zeros((-(-height // _COARSE), -(-width // _COARSE)), np.uint8)
    for projection, preview in runs:
        for line, top, corners in _in_view(projection, bounds, (width, height)):
            own = np.zeros_like(covered)
            cv2.fillConvexPoly(own, (corners / _COARSE).round().astype(np.int32), (1,))
            if time.monotonic() > until:
                return canvas
            if (own > covered).sum() > _NEW_SHARE * own.sum() and (image := preview(line)) is not None:
                _paint(canvas, image[round(top * len(image)) :], corners)
                covered |= own
    return canvas


def _in_view(
    projection: Projection, bounds: Bounds, size: tuple[int, int]
) -> Iterator[tuple[int, float, Floats]]:
    west, south, east, north = bounds
    with suppress(SkytileError, OSError):  # the terrain may have gone
        lines, tops, corners = _footprints(projection)
        corners = (corners - (west, north)) / (east - west, south - north) * size
        (shown,) = np.nonzero(((corners.max(axis=1) > 0) & (corners.min(axis=1) < size)).all(axis=1))
        yield from zip(lines[shown].tolist(), tops[shown].tolist(), corners[shown], strict=True)


@lru_cache(maxsize=256)
def _footprints(projection: Projection) -> _Footprints:
    frames = np.flatnonzero(projection.were_searched)
    frames = frames[:: len(frames) // _MOST_FRAMES + 1]
    lines, tops, corners = (
        projection.lines[frames],
        np.zeros(len(frames)),
        np.full((len(frames), 4, 2), np.nan),
    )
    for top in _TOPS:
        (left,) = np.nonzero(np.isnan(corners[:, 0, 0]))
        if not len(left):
            break
        pixels = projection.sizes[frames[left], None] * np.array([(0, top), (1, top), (1, 1), (0, 1)])
        found = projection.place(lines[left].repeat(4), pixels.reshape(-1, 2))[:, 1::-1].reshape(-1, 4, 2)
        far, near = (np.hypot(*(found[:, at] - found[:, at + 1]).T) for at in (0, 2))
        fits = far < _WIDEST * near
        tops[left[fits]], corners[left[fits]] = top, found[fits]
    return _Footprints(lines, tops, corners)


def _paint(canvas: Image, image: Image, corners: Floats) -> None:
    size = canvas.shape[1::-1]
    (x1, y1), (x2, y2) = (
        each.clip(0, size).astype(int) for each in (corners.min(axis=0), corners.max(axis=0) + 1)
    )
    while image.shape[1] > 3 * np.ptp(corners, axis=0).max() + 8:
        image = np.asarray(cv2.pyrDown(image), np.uint8)
    own = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * image.shape[1::-1]
    warp = cv2.getPerspectiveTransform(own.astype(np.float32), (corners - (x1, y1)).astype(np.float32))
    laid = cv2.warpPerspective(
        cv2.cvtColor(image, cv2.COLOR_BGR2BGRA), warp, (max(x2 - x1, 1), max(y2 - y1, 1))
    )
    part, laid = canvas[y1:y2, x1:x2], laid[: y2 - y1, : x2 - x1]
    np.copyto(part, laid, where=(laid[..., 3:] == 255) & (part[..., 3:] == 0))
