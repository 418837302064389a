"""Notices that a model was given its pixels in the wrong scale or the wrong order of colours.

Confidence alone cannot tell, since pixels that are far too large give sure nonsense. Nonsense does not come
back when the picture is mirrored, so each choice is rated by what the model finds both ways.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from skytile_edge.boxes import Floats, Image, class_iou
from skytile_edge.polygons import ROW
from skytile_edge.tiling.merge import PUBLISHED_IOU, suppress
from skytile_export.models.pixels import PRESETS, Pixels
from skytile_export.models.segmenter import SegmenterSource
from skytile_export.models.source import Source

_TILES, _CONF, _MAX_BOXES = 6, 0.25, 300
_SAME_IOU = 0.6
_BETTER, _BY_BOXES, _BY_NATS = 1.5, 2.0, 1.0
"""Another choice must be so many times as good, and better by this much over all the tiles."""
_COLOURFUL = 4  # grey levels between red and blue


def doubt_pixels(source: Source | SegmenterSource, tiles: Iterable[Image]) -> list[str]:
    """A note, where the file does not state its pixels and another choice is clearly better."""
    if source.are_pixels_stated:
        return []
    every = list(tiles)
    tried = every[:: -(-len(every) // _TILES)]

    def rating(pixels: Pixels) -> float:
        if isinstance(source, Source):
            return sum(_steady_boxes(replace(source, pixels=pixels), tile) for tile in tried)
        return sum(_steady_classes(replace(source, pixels=pixels), tile) for tile in tried)

    ratings = {option: rating(pixels) for option, pixels in _rivals(source.pixels, tried)}
    best, own = max(ratings, key=ratings.__getitem__), rating(source.pixels)
    if ratings[best] < _BETTER * own + (_BY_BOXES if isinstance(source, Source) else _BY_NATS):
        return []
    return [
        f"The pixels may be prepared wrongly: with {best}, the model finds much more that holds when the "
        f"frames are mirrored ({ratings[best]:.1f} against {own:.1f}). If it was trained so, "
        "export it again."
    ]


def _rivals(own: Pixels, tiles: list[Image]) -> Iterator[tuple[str, Pixels]]:
    """With the option that gives each."""
    for name in ("unit", "imagenet", "none"):
        if (pixels := PRESETS[name].in_colours(own.colours)) != own:
            yield f"--normalise {name}", pixels
    colour = np.mean([np.abs(tile[..., 0].astype(int) - tile[..., 2]).mean() for tile in tiles])
    if own.colours != "grey" and colour > _COLOURFUL:
        swapped = own.in_colours("bgr" if own.colours == "rgb" else "rgb")
        yield f"--{swapped.colours}", swapped


def _steady_boxes(source: Source, tile: Image) -> float:
    """The scores of the boxes that the mirrored tile has too, times their share of all the scores."""
    straight, mirrored = (_boxes(source, image) for image in (tile, np.ascontiguousarray(tile[:, ::-1])))
    mirrored[:, [0, 2]] = tile.shape[1] - mirrored[:, [2, 0]]
    both = np.minimum(straight[:, 4, None], mirrored[:, 4]) * (class_iou(straight, mirrored) >= _SAME_IOU)
    steady = float(both.max(axis=1, initial=0).sum())
    return steady and 2 * steady**2 / float(straight[:, 4].sum() + mirrored[:, 4].sum())


def _boxes(source: Source, image: Image) -> Floats:
    with np.errstate(all="ignore"):
        rows = source.rows(image)[:, :ROW]
    rows = rows[(rows[:, 4] > _CONF) & (np.abs(rows) < 1e6).all(axis=1)]
    return suppress(rows[np.argsort(-rows[:, 4])[:_MAX_BOXES]], PUBLISHED_IOU)


def _steady_classes(source: SegmenterSource, tile: Image) -> float:
    """The information that the two masks share. One class everywhere has none, and nor has noise."""
    straight, mirrored = (
        source.scores(np.ascontiguousarray(image)).argmax(axis=0) for image in (tile, tile[:, ::-1])
    )
    classes = len(source.classes)
    joint = (
        np.bincount((straight * classes + mirrored[:, ::-1]).ravel(), minlength=classes**2).reshape(
            classes, -1
        )
        / straight.size
    )
    apart = np.outer(joint.sum(axis=1), joint.sum(axis=0))
    return float((joint[joint > 0] * np.log(joint[joint > 0] / apart[joint > 0])).sum())
