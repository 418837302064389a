"""`builtin:colour`: spots whose colour is rare in the frame, or that stand alone on even ground.

Distances are in CIE Lab, where 2 is just visible. Lightness counts for less, since sun and shade change it.
"""

import cv2
import numpy as np

from skytile_edge.boxes import Floats, Image, Ints
from skytile_edge.builtin import COLOUR, parse_colours
from skytile_edge.detectors.heat import is_dark
from skytile_edge.detectors.spots.base import SpotDetector, resized
from skytile_edge.detectors.spots.peaks import best_peaks, region_at, ring_around
from skytile_edge.picture import Picture

_WORKING_PX = 4
"""A target's size in the picture that is searched. JPEG and video keep colour at half size, at best."""
_AFAR, _NEARBY = np.array([0.12, 1, 1], np.float32), np.array([0.35, 1, 1], np.float32)
"""The weights of Lab's bytes: across the frame, and within a few targets' widths."""
_NOISE, _PEAKS_A_PIXEL = 2.0, 8e-4
_BLOCKS, _BLOCK_SAMPLES, _COMMON_BLOCKS = (12, 9), (8, 4), 3
_FAR = 18.0
_RINGS, _EVEN, _NOT_SO_COMMON = (5, 10), 3.0, 10.0
_USUAL_DISTANCE = 12.0
"""It has a strength of 1. Forest has about one such spot in a photo."""
_REACH_PX, _GAP_PX, _GAP_SHARE, _PART_SHARE = 48, 2, 0.5, 0.4
_OTHERS, _WANTED = 0.4, 1.6
_SAME_HUE_DEG, _GREYISH, _SAME_VALUE = 20, 0.2, 0.3
_FROM_MIDDLE = np.abs(np.arange(256) - 128).astype(np.uint8)


class UnusualColours(SpotDetector):
    name, class_names = COLOUR, ("unusual colour",)
    TAKES = (*SpotDetector.TAKES, "colour")
    TARGET_M, TARGETS_ACROSS = 0.5, 160

    def _is_blind(self, picture: Picture) -> bool:
        return not self._told_of(picture).chip and is_dark(picture.bgr())  # a chip may be mostly empty

    def _search(self, picture: Picture, target_px: float, least: float) -> tuple[Floats, float]:
        small, shrink = resized(picture.bgr(), max(2, target_px / _WORKING_PX))
        lab = np.asarray(cv2.cvtColor(small, cv2.COLOR_BGR2Lab), np.uint8)
        ground = np.asarray(cv2.resize(cv2.medianBlur(resized(lab, 4)[0], 5), lab.shape[1::-1]), np.uint8)
        y, x = best_peaks(_unlike(lab, ground), 2, 20, max(120, int(lab.size / 3 * _PEAKS_A_PIXEL)))
        colours = lab[y, x].astype(np.float32)
        contrast = np.linalg.norm((colours - ground[y, x]) * _AFAR, axis=1)
        # Twigs and stones are common, and so are a team's jackets. But those are far from any broad colour.
        rarity = np.maximum(_rarity(colours, y, x, lab), _rarity(colours, y, x, ground) - _FAR)
        alone = _isolation(lab, y, x) * np.minimum(1, (rarity + _NOISE) / _NOT_SO_COMMON)
        strength = np.hypot(np.minimum(rarity, contrast), alone) / _USUAL_DISTANCE
        if self._options.colour and len(y):
            match = np.max(
                [_match(small[y, x], each) for each in parse_colours(self._options.colour)], axis=0
            )
            strength *= _OTHERS + (_WANTED - _OTHERS) * match
        # An outline lies between the spot's colour and the ground's, and short of any common one.
        slack = np.maximum(np.minimum(contrast / 2, 0.65 * rarity), alone / 2)[:, None] / _AFAR.astype(float)
        things: list[list[float]] = []
        for at in np.argsort(-strength, kind="stable")[: (strength > least).sum()].tolist():
            if not any(x1 <= x[at] < x2 and y1 <= y[at] < y2 for x1, y1, x2, y2, _ in things):
                box = region_at(
                    lab, int(y[at]), int(x[at]), _REACH_PX, colours[at] - slack[at], colours[at] + slack[at]
                )
                _add_part(things, [*box, float(strength[at])])
        return np.array(things).reshape(-1, 5) * (*[shrink] * 4, 1), 1 / shrink


def _unlike(lab: Image, ground: Image) -> Image:
    """How far each pixel is from its ground, against how far this frame's pixels usually are in that way."""
    apart = cv2.addWeighted(lab, 1, ground, -1, 128)
    sample = apart[::5, ::5].reshape(-1, 3).astype(np.float32) - 128
    spread = sample.T @ sample / len(sample) + np.diag((_NOISE / _AFAR) ** 2)
    whitening = 10 * np.linalg.cholesky(np.linalg.inv(spread)).T
    whitened = cv2.transform(apart, np.column_stack([whitening, 128 - 128 * whitening.sum(axis=1)]))
    return np.asarray(cv2.transform(cv2.LUT(whitened, _FROM_MIDDLE), np.full((1, 3), 0.7)), np.uint8)


def _rarity(colours: Floats, y: Ints, x: Ints, lab: Image) -> Floats:
    """The distance to a colour that several other parts of the frame have. So one roof hides no jacket."""
    (columns, rows), (across, down) = _BLOCKS, _BLOCK_SAMPLES
    grid = cv2.resize(lab, (columns * across, rows * down), interpolation=cv2.INTER_NEAREST)
    samples = grid.reshape(rows, down, columns, across, 3).transpose(1, 3, 0, 2, 4).reshape(-1, 3) * _AFAR
    colours = colours * _AFAR
    squared = colours @ (-2 * samples.T)
    squared += (samples**2).sum(axis=1)
    by_block = squared.reshape(len(colours), across * down, columns * rows).min(axis=1)
    # A large thing would make its own colour common, in the four blocks that are nearest to it.
    row, column = np.indices((rows, columns)).reshape(2, 1, -1) + 0.5
    off_y, off_x = row - y[:, None] * rows / lab.shape[0], column - x[:, None] * columns / lab.shape[1]
    by_block[np.maximum(np.abs(off_y), np.abs(off_x)) < 1] = np.inf
    common = np.partition(by_block, _COMMON_BLOCKS - 1, axis=1)[:, _COMMON_BLOCKS - 1]
    return np.sqrt((common + (colours**2).sum(axis=1)).clip(0))


def _isolation(lab: Image, y: Ints, x: Ints) -> Floats:
    """The distance to nearly all of a ring around the spot, if that ground is even, as water or snow is."""
    rings = (ring_around(lab, y, x, _RINGS) - lab[y, x][:, None].astype(np.float32)) * _NEARBY
    distance = np.sort(np.linalg.norm(rings, axis=3))[..., 1].max(axis=0)
    unevenness = np.linalg.norm(rings - rings.mean(axis=(0, 2), keepdims=True), axis=3).mean(axis=(0, 2))
    return distance * _EVEN / (_EVEN + unevenness)


def _match(colours: Image, wanted: tuple[int, ...]) -> Floats:
    """From 0 to 1. Shade keeps a colour's hue. White, grey and black have none."""
    both = np.vstack([wanted, colours]).astype(np.float32)[None] / 255
    (hue, *hues), (saturation, *saturations), (value, *values) = cv2.cvtColor(both, cv2.COLOR_BGR2HSV)[0].T
    is_vivid = np.multiply(saturations, np.sqrt(values)) > _GREYISH
    if saturation < _GREYISH:
        return (2 - np.abs(np.subtract(values, value)) / _SAME_VALUE).clip(0, 1) * ~is_vivid
    apart_deg = np.abs((np.subtract(hues, hue) + 180) % 360 - 180)
    return (2 - apart_deg / _SAME_HUE_DEG).clip(0, 1) * is_vivid


def _add_part(things: list[list[float]], part: list[float]) -> None:
    """A jacket and its trousers are one thing, and so is a car that its windows cut in pieces.

    Parts come strongest first. A weak one beside a thing is dropped, and does not pull its box away.
    """

    def is_beside(thing: list[float]) -> bool:
        narrower = min(max(each[2] - each[0], each[3] - each[1]) for each in (thing, part))
        gap = max(thing[0] - part[2], part[0] - thing[2], thing[1] - part[3], part[1] - thing[3])
        return gap < max(_GAP_PX, _GAP_SHARE * narrower)

    if not (beside := [each for each in things if is_beside(each)]):
        things.append(part)
    elif part[4] > max(_PART_SHARE * beside[0][4], 1):
        x1, y1, x2, y2, _ = zip(part, *beside, strict=True)
        beside[0][:4] = min(x1), min(y1), max(x2), max(y2)
        things[:] = [each for each in things if each not in beside[1:]]
