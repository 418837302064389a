"""4K frames made of real ground: pieces of labelled images side by side."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from skytile_edge.boxes import Floats, Image, area, intersection
from skytile_export.samples import Sample
from skytile_scoring.labels.labelset import LabelSet, from_rows

FRAME = 3840, 2160
_PIECE = np.array([320, 270])
_TRIES = 40


class Mosaics:
    """No piece cuts a label. Objects that have none stay, and so do the edges between pieces."""

    def __init__(self, sample: Sample, labels: LabelSet, enlarge: int) -> None:
        self._enlarge = enlarge
        self._random, self._names = np.random.default_rng(0), labels.names
        self._ground: list[tuple[Image, Floats]] = []
        self._targets: list[tuple[Image, Floats]] = []
        self._rows: list[Floats] = []
        for frame, image in zip(sample.frames, sample.images, strict=True):
            own = labels.boxes.frame == labels.frames.index(frame.name)
            rows = np.column_stack([labels.boxes.xyxy, labels.boxes.class_id, labels.ignored])[own]
            for piece, held in self._pieces(image, rows):
                (self._targets if len(held) else self._ground).append((piece, held))

    def frames(self, count: int, targets: int) -> Iterator[Image]:
        """Each has about that many `targets`, or as many as its pieces can hold."""
        width, height = np.floor_divide(FRAME, self._enlarge)
        corners = np.mgrid[0 : width : _PIECE[0], 0 : height : _PIECE[1]].reshape(2, -1).T
        for _ in range(count):
            frame, rows = np.empty((height, width, 3), np.uint8), np.empty((0, 6))
            for x, y in self._random.permutation(corners):
                pieces = self._targets if len(rows) < targets - 1 else self._ground
                piece, held = pieces[self._random.integers(len(pieces))]
                frame[y : y + _PIECE[1], x : x + _PIECE[0]] = piece
                rows = np.vstack([rows, np.add(held, (x, y, x, y, 0, 0))])
            self._rows.append(rows * (*[self._enlarge] * 4, 1, 1))
            yield np.asarray(cv2.resize(frame, FRAME), np.uint8)

    def labels(self) -> LabelSet:
        """Of the frames so far, which are named by their numbers."""
        rows = np.vstack(self._rows)
        numbers = np.repeat(range(len(self._rows)), list(map(len, self._rows)))
        table = np.column_stack([numbers, rows[:, :2], rows[:, 2:4] - rows[:, :2], rows[:, 4:]])
        return LabelSet(Path(), list(map(str, range(len(self._rows)))), *from_rows(table), self._names)

    def _pieces(self, image: Image, rows: Floats) -> list[tuple[Image, Floats]]:
        """Of one image: a piece of bare ground and a piece with targets, where it has them."""
        pieces = {}
        for x, y in self._random.integers(np.array(image.shape[1::-1]) - _PIECE + 1, size=(_TRIES, 2)):
            inside = intersection(rows, np.array([[x, y, *np.add((x, y), _PIECE)]]))[:, 0] / area(rows)
            if ((inside == 0) | (inside > 0.999)).all():
                piece = image[y : y + _PIECE[1], x : x + _PIECE[0]]
                pieces[inside.any()] = piece, rows[inside > 0] - (x, y, x, y, 0, 0)
        return list(pieces.values())
