"""Notices, and mends, that a model was given its pixels in the wrong scale or the wrong order of colours.

A count of confident boxes cannot tell, since pixels that are too large give hundreds. But most of those do
not come back when the picture is mirrored, or they score exactly 1. The limits below were set on five trained
detectors, and on no trained segmenter.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from skytile_edge.boxes import Floats, Image, class_iou
from skytile_edge.polygons import ROW
from skytile_edge.tiling.merge import PUBLISHED_IOU, suppress
from skytile_export.models.pixels import PRESETS, Pixels
from skytile_export.models.segmenter import ASSUMED_PIXELS, SegmenterSource
from skytile_export.models.source import Source

_TILES, _CONF, _MAX_BOXES = 6, 0.25, 300
_SAME_IOU, _SATURATED = 0.6, 0.99999
_DOUBT_BOXES, _DOUBT_NATS = 3.0, 0.1  # so that finding next to nothing is not steady
_STEADY, _BETTER, _NONSENSE = 0.55, 0.12, -0.5
_COLOURFUL = 4  # grey levels between red and blue

S = TypeVar("S", Source, SegmenterSource)


def with_best_pixels(source: S, tiles: Iterable[Image], were_given: bool) -> S:
    """Where the file does not state its pixels, a clearly better choice is taken. The user's own stays."""
    if source.are_pixels_stated:
        return source
    every = list(tiles)
    tried = every[:: -(-len(every) // _TILES)]

    def steadiness(pixels: Pixels) -> float:
        if isinstance(source, Source):
            return _steady_boxes(replace(source, pixels=pixels), tried)
        return _steady_classes(replace(source, pixels=pixels), tried)

    if (own := steadiness(source.pixels)) > 1 - _BETTER:
        return source
    choices = dict(_rivals(source.pixels, tried))
    rivals = {option: steadiness(pixels) for option, pixels in choices.items()}
    best = max(rivals, key=rivals.__getitem__)
    if rivals[best] < own + _BETTER or (rivals[best] < _STEADY and own > _NONSENSE):
        return source
    why = (
        f"with {best}, more of what the model finds holds when the frames are mirrored "
        f"({max(0, rivals[best]):.0%} against {max(0, own):.0%})"
    )
    if were_given:
        return replace(source, notes=[*source.notes, f"The pixels may be prepared wrongly: {why}."])
    notes = [note for note in source.notes if note != ASSUMED_PIXELS]
    notes.append(
        f"The file does not say how it wants its pixels, so they were measured: {why}. The bundle has that."
    )
    return with_best_pixels(replace(source, pixels=choices[best], notes=notes), every, were_given)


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
