"""A frame in, one mask out, with the tiles' scores blended across their overlaps."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from skytile_edge.backends.base import Backend, Request
from skytile_edge.boxes import Floats
from skytile_edge.detections import Mask, Segmentation
from skytile_edge.detectors.inference import Pass, Passes
from skytile_edge.detectors.tiled import TiledModel
from skytile_edge.formats.bundle import Bundle
from skytile_edge.options import ModelOptions
from skytile_edge.picture import Picture
from skytile_edge.sizes import Size
from skytile_edge.tiling.pixels import as_picture
from skytile_edge.tiling.plan import Window

_HELD_TILES = 16


class Segmenter(TiledModel[Segmentation]):
    """A segmenter's bundle, ready to be called on BGR arrays of any size. `soft` keeps the scores too."""

    task, _JOINING = "segment", "blend"

    def __init__(self, bundle: Bundle, opened: Backend | None = None, **settings: Any) -> None:
        """`settings` are those of `ModelOptions`."""
        options = ModelOptions(**settings)
        super().__init__(bundle, options, opened)
        self._soft = options.soft
        self.settings = self.settings.model_copy(update={"conf": 0.0, "merge": "blend"})

    def _passes(self, image: Picture | NDArray[Any], tiles: str | None) -> Passes[Segmentation]:
        picture = as_picture(image)
        plan = self.plan(picture.size, tiles)
        width, height = picture.size
        mask = np.empty((height, width), np.uint8)
        soft = np.empty((height, width, len(self.class_names)), np.float16) if self._soft else None
        # A large frame's scores would take gigabytes, so its rows of tiles are blended a band at a time.
        columns = min(plan.grid[0], width)
        band, scores = columns * max(1, _HELD_TILES // columns), list[Floats]()
        for first in range(0, len(plan.windows), band):
            scores = scores[-columns:]  # the row above reaches into this band
            windows = plan.windows[first - len(scores) : first + band]
            outputs = yield Pass(self.backend, Request(picture, plan.slots[first : first + band], None))
            scores += outputs.tiles
            top, start, end = windows[0].y1, plan.windows[first].y1, windows[-1].y2
            moved = tuple(each._replace(y1=each.y1 - top, y2=each.y2 - top) for each in windows)
            classes, shares = blend(scores, moved, (width, end - top), self._soft)
            mask[start:end] = classes[start - top :]
            if soft is not None and shares is not None:
                soft[start:end] = shares[start - top :]
        return Segmentation(mask, self.class_names, soft=soft, magnification=plan.magnification)


def blend(
    scores: Sequence[Floats], windows: tuple[Window, ...], size: Size, soft: bool = False
) -> tuple[Mask, NDArray[np.float16] | None]:
    """Each tile's classes × h × w logits, enlarged and weighted, one class at a time to spare memory."""
    shape, weights = size[::-1], _weights(windows, size)
    best, mask = np.full(shape, -np.inf, np.float32), np.zeros(shape, np.uint8)
    planes = np.empty((len(scores[0]) if soft else 1, *shape), np.float32)
    for class_id in range(len(scores[0])) if soft else _possible_classes(scores):
        plane = planes[class_id if soft else 0]
        if len(windows) == 1:
            cv2.resize(scores[0][class_id], size, plane)
        else:
            plane.fill(0)
            for tile, window, weight in zip(scores, windows, weights, strict=True):
                part = plane[window.y1 : window.y2, window.x1 : window.x2]
                cv2.accumulateProduct(cv2.resize(tile[class_id], window.size), weight, part)
        # Class ids rise, so the larger of two is the later winner.
        cv2.max(mask, np.asarray(cv2.compare(plane, best, cv2.CMP_GT), np.uint8) & class_id, mask)
        cv2.max(best, plane, best)
    if not soft:
        return mask, None
    planes -= best
    np.exp(planes, out=planes)
    planes /= planes.sum(axis=0)
    return mask, planes.transpose(1, 2, 0).astype(np.float16, order="C")


def _possible_classes(scores: Sequence[Floats]) -> list[int]:
    """A class that one other beats in every cell of every tile cannot win a pixel, however they are mixed."""
    cells = [tile.reshape(len(tile), -1) for tile in scores]
    leader = np.sum([tile.sum(axis=1) for tile in cells], axis=0).argmax()
    can_win = np.any([(tile >= tile[leader]).any(axis=1) for tile in cells], axis=0)
    return np.flatnonzero(can_win).tolist()


@lru_cache(maxsize=2)
def _weights(windows: tuple[Window, ...], size: Size) -> list[Floats]:
    """They sum to 1, and fall to nothing at a tile's cut edges, where the network saw only padding beyond."""

    def ramp(start: int, end: int, length: int) -> Floats:
        at = np.arange(start, end, dtype=np.float32) + 0.5
        far = np.full_like(at, length)
        return np.minimum(at - start if start else far, end - at if end < length else far) ** 2

    weights = [np.outer(ramp(w.y1, w.y2, size[1]), ramp(w.x1, w.x2, size[0])) for w in windows]
    total = np.zeros(size[::-1], np.float32)
    for window, weight in zip(windows, weights, strict=True):
        total[window.y1 : window.y2, window.x1 : window.x2] += weight
    return [weight / total[w.y1 : w.y2, w.x1 : w.x2] for w, weight in zip(windows, weights, strict=True)]
