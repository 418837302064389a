"""Reads a mask of ids or of colours into class indices."""

from collections import Counter
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from skytile_edge.errors import InputError, gist
from skytile_edge.sources.image_files import open_picture
from skytile_scoring.masks.vocabulary import VOID, Vocabulary, load_vocabulary, shipped

Mask = NDArray[np.uint8]

STRIP_ROWS = 256
_UNKNOWN_KEPT = 50


def read_pixels(path: Path) -> tuple[NDArray[np.integer], NDArray[np.uint8] | None]:
    """Ids or RGB, and the palette of an image that has one."""
    try:
        with open_picture(path) as picture:
            if picture.mode == "P":
                return np.asarray(picture), np.array(picture.getpalette(), np.uint8).reshape(-1, 3)
            if picture.mode.startswith("I"):
                return np.asarray(picture), None
            if picture.mode == "1":
                return np.asarray(picture).astype(np.uint8), None
            return np.asarray(picture.convert("L" if picture.mode in ("L", "LA") else "RGB")), None
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(f"{path} is not an image that can be read ({gist(error)}). Copy it again.") from None


class Decoder:
    """Anything outside the vocabulary becomes VOID, and is counted in `unknown`."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.unknown: Counter[str] = Counter()
        self._of_id = np.full(1 << 16, VOID, np.uint8)
        self._of_colour = np.full(1 << 24, VOID, np.uint8)
        for index, entry in enumerate(vocabulary.classes.values()):
            self._of_id[entry.id] = index
            self._of_colour[_packed(np.array(entry.colours, np.uint8).reshape(-1, 3))] = index

    def __call__(self, path: Path) -> Mask:
        pixels, palette = read_pixels(path)
        if palette is not None:
            # Its numbers are the ids, unless its colours are the vocabulary's.
            used = np.flatnonzero(np.bincount(pixels.ravel()[::7], minlength=256)[: len(palette)])
            known = self._of_colour[_packed(palette[used])] != VOID
            if known.mean() > 0.5 and not _is_grey(palette[used][None]):
                pixels = np.resize(palette, (256, 3))[pixels]
        elif pixels.ndim == 3 and _is_grey(pixels) and not self.knows(pixels):
            pixels = pixels[:, :, 0]
        mask = np.empty(pixels.shape[:2], np.uint8)
        for top in range(0, len(mask), STRIP_ROWS):
            strip = pixels[top : top + STRIP_ROWS]
            if strip.ndim == 3:
                values, table = _packed(strip), self._of_colour
            else:
                values, table = strip.clip(0, 65535 if strip.itemsize > 1 else 255), self._of_id
            classes = mask[top : top + STRIP_ROWS] = table[values]
            self._count_unknown(values[classes == VOID], is_colour=strip.ndim == 3)
        return mask

    def knows(self, rgb: NDArray[np.integer]) -> bool:
        return bool((self._of_colour[_packed(rgb[::4, ::4])] != VOID).all())

    def _count_unknown(self, values: NDArray[np.integer], is_colour: bool) -> None:
        found, counts = np.unique(values if is_colour else values[values != VOID], return_counts=True)
        order = np.argsort(-counts)
        for value, count in zip(found[order[:_UNKNOWN_KEPT]].tolist(), counts[order].tolist(), strict=False):
            name = f"{value >> 16},{value >> 8 & 255},{value & 255}" if is_colour else f"id {value}"
            self.unknown[name] += count
        if rest := int(counts[order[_UNKNOWN_KEPT:]].sum()):
            self.unknown["others"] += rest


def vocabulary_by_colours(path: Path) -> Vocabulary | None:
    """None for a mask of ids. It refuses colours that fit no shipped vocabulary, or several alike."""
    pixels, palette = read_pixels(path)
    if pixels.ndim == 2 or palette is not None or _is_grey(pixels):
        return None
    colours, shares = _packed(pixels[::4, ::4]), {}
    for name in shipped("vocabularies"):
        known = [colour for entry in load_vocabulary(name).classes.values() for colour in entry.colours]
        shares[name] = float(np.isin(colours, _packed(np.array(known))).mean())
    best = [name for name, share in shares.items() if share == max(shares.values()) and share > 0.5]
    if len(best) != 1:
        raise InputError(
            f"The colours of {path} fit {' and '.join(best) or 'no known data set'}. Name its classes with "
            f"--vocabulary: {', '.join(shares)}, or a file."
        )
    return load_vocabulary(best[0])


def _packed(rgb: NDArray[np.integer]) -> NDArray[np.uint32]:
    red, green, blue = (rgb[..., channel].astype(np.uint32) for channel in range(3))
    return np.asarray(red << 16 | green << 8 | blue, np.uint32)


def _is_grey(rgb: NDArray[np.integer]) -> bool:
    return np.array_equal(rgb[..., 0], rgb[..., 1]) and np.array_equal(rgb[..., 0], rgb[..., 2])
