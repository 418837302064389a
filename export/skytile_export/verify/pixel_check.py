"""Notices that a model was given its pixels in the wrong scale or the wrong order of colours.

A count of confident boxes cannot tell, since pixels that are too large give hundreds. But most of those do
not come back when the picture is mirrored, or they score exactly 1. The limits below were set on five trained
detectors, and on no trained segmenter.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from skytile_edge.boxes import Floats, Image, class_iou
from skytile_edge.polygons import ROW
from skytile_edge.tiling.merge import PUBLISHED_IOU, suppress
from skytile_export.models.pixels import PRESETS, Pixels
from skytile_export.models.segmenter import SegmenterSource
from skytile_export.models.source import Source

_TILES, _CONF, _MAX_BOXES = 6, 0.25, 300
_SAME_IOU, _SATURATED = 0.6, 0.99999
_DOUBT_BOXES, _DOUBT_NATS = 3.0, 0.1  # so that finding next to nothing is not steady
_STEADY, _BETTER, _NONSENSE = 0.55, 0.12, -0.5
_COLOURFUL = 4  # grey levels between red and blue


def doubt_pixels(source: Source | SegmenterSource, tiles: Iterable[Image]) -> list[str]:
    """A note, where the file does not state its pixels and another choice is clearly better."""
    if source.are_pixels_stated:
        return []
    every = list(tiles)
    tried = every[:: -(-len(every) // _TILES)]

    def steadiness(pixels: Pixels) -> float:
        if isinstance(source, Source):
            return _steady_boxes(replace(source, pixels=pixels), tried)
        return _steady_classes(replace(source, pixels=pixels), tried)

    if (own := steadiness(source.pixels)) > 1 - _BETTER:
        return []
    rivals = {option: steadiness(pixels) for option, pixels in _rivals(source.pixels, tried)}
    best = max(rivals, key=rivals.__getitem__)
    if rivals[best] < own + _BETTER or (rivals[best] < _STEADY and own > _NONSENSE):
        return []
    return [
        f"The pixels may be prepared wrongly: with {best}, more of what the model finds holds when the "
        f"frames are mirrored ({max(0, rivals[best]):.0%} against {max(0, own):.0%}). See how it was "
        "trained, and export it again with --normalise, --bgr or --rgb."
    ]


def _rivals(own: Pixels, tiles: Sequence[Image]) -> Iterator[tuple[str, Pixels]]:
    """With the option that gives each."""
    for name in ("unit", "imagenet", "none"):
        if (pixels := PRESETS[name].in_colours(own.colours)) != own:
            yield f"--normalise {name}", pixels
    colour = np.mean([np.abs(tile[..., 0].astype(int) - tile[..., 2]).mean() for tile in tiles])
    if own.colours != "grey" and colour > _COLOURFUL:
        swapped = own.in_colours("bgr" if own.colours == "rgb" else "rgb")
        yield f"--{swapped.colours}", swapped


def _steady_boxes(source: Source, tiles: Sequence[Image]) -> float:
    """The share of the boxes' scores that a mirrored tile gives too. Saturated ones count against."""
    steady, total = 0.0, _DOUBT_BOXES
    for tile in tiles:
        straight, mirrored = _boxes(source, tile), _boxes(source, tile[:, ::-1])
        mirrored[:, [0, 2]] = tile.shape[1] - mirrored[:, [2, 0]]
        both = np.minimum(straight[:, 4, None], mirrored[:, 4]) * (class_iou(straight, mirrored) >= _SAME_IOU)
        steady += np.where(straight[:, 4] > _SATURATED, -1, both.max(axis=1, initial=0)).sum()
        total += (straight[:, 4].sum() + mirrored[:, 4].sum()) / 2
    return float(steady / total)


def _boxes(source: Source, image: Image) -> Floats:
    with np.errstate(all="ignore"):
        rows = source.rows(image)[:, :ROW]
    rows = rows[(rows[:, 4] > _CONF) & (np.abs(rows) < 1e6).all(axis=1)]
    return suppress(rows[np.argsort(-rows[:, 4])[:_MAX_BOXES]], PUBLISHED_IOU)


def _steady_classes(source: SegmenterSource, tiles: Sequence[Image]) -> float:
    """The share of the masks' information that a mirrored tile gives too. One class everywhere has none."""
    joint = np.zeros((len(source.classes),) * 2)
    for tile in tiles:
        masks = source.scores(tile).argmax(axis=0), source.scores(tile[:, ::-1]).argmax(axis=0)[:, ::-1]
        np.add.at(joint, masks, 1)
    straight, mirrored, both = map(_entropy, (joint.sum(axis=1), joint.sum(axis=0), joint))
    return (straight + mirrored - both) / ((straight + mirrored) / 2 + _DOUBT_NATS)


def _entropy(counts: Floats) -> float:
    shares = counts[counts > 0] / counts.sum()
    return float(-shares @ np.log(shares))
