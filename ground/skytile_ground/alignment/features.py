"""The features of the ground that two frames share, whatever their poses are."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, Protocol

import cv2
import numpy as np

from skytile_edge.boxes import Floats, Image, Ints
from skytile_edge.errors import PROGRESS
from skytile_edge.formats.excerpts import Excerpt, decoded, size_of

Matches = dict[tuple[int, int], Floats]
"""The pixels that two frames or views share, 2 × N × 2: none where that was tried in vain."""

Features = tuple[Floats, Any]
"""Their pixels, and their codes."""

_FINE_PX, _COARSE_PX = 800, 480
"""The long side that features are found at. Only a fit of the angles needs the fine ones."""
_FEATURES, _RATIO, _FEWEST, _KEPT = 1000, 0.8, 12, 24
_INLIER_SHARE, _STILL_SHARE = 0.008, 0.002  # of the frame's width
_STANDING_SHARE = 0.3  # of the features
NO_MATCH = np.zeros((2, 0, 2))
_MOST_REMEMBERED = 1500  # frames, of 150 kB each


class Images(Protocol):
    @property
    def source(self) -> Path | None:
        """The run's photos, video or recording. None for a camera."""

    def __call__(self, names: Collection[str]) -> Iterable[tuple[str, Image]]:
        """Those of the named frames that are at hand."""

    def quickest(self, names: Collection[str]) -> Iterable[tuple[str, Excerpt | Image]]:
        """The same, but a frame's excerpt where the run has kept one."""


@dataclass(frozen=True, eq=False)
class Matcher:
    names: Sequence[str]
    sizes: Ints
    images: Images
    known: Matches
    """By frames. They hold whatever the poses are, so each new one is added."""
    posed: Container[int] = ()
    """The frames whose whole pose is stated."""
    kept: set[int] = field(default_factory=set)
    """The frames of every call that `keeps`. Further pairs of them need no picture."""
    remembered: dict[int, Features] = field(default_factory=dict)

    def remember(self, frame: int, image: Excerpt | Image) -> Any:
        """Its features, so that it need not be decoded again."""
        features = features_of(image, frame in self.posed)
        if len(self.remembered) < _MOST_REMEMBERED:
            self.remembered[frame] = features
        return features

    def matches(
        self, pairs: Iterable[tuple[int, int]], may_stand_still: bool = False, keeps: bool = False
    ) -> Matches:
        """Of the pairs of frames that are known or at hand. It `keeps` their features for a later call."""
        found, partners = Matches(), defaultdict[int, set[int]](set)
        for a, b in pairs:
            self.kept.update((a, b) if keeps else ())
            if (a, b) in self.known:
                found[a, b] = self.known[a, b]
            elif (b, a) in self.known:
                found[a, b] = self.known[b, a][::-1]
            else:
                partners[a].add(b)
                partners[b].add(a)
        features: dict[int, Any] = {}
        remembered = [(frame, self.remembered[frame]) for frame in sorted(partners.keys() & self.remembered)]
        for frame, own in chain(remembered, self._read(partners.keys() - self.remembered.keys(), keeps)):
            features[frame] = own
            for other in sorted(partners[frame] & features.keys()):
                a, b = sorted((frame, other))
                pixels = _matched(features[a], features[b], self.sizes[b][0], may_stand_still)
                found[a, b] = self.known[a, b] = pixels
                for one, partner in ((a, b), (b, a)):
                    partners[one].remove(partner)
                    if not partners[one]:
                        del features[one]
        return dict(sorted(found.items()))

    def _read(self, frames: Iterable[int], keeps: bool) -> Iterator[tuple[int, Any]]:
        frame_of = {self.names[frame]: frame for frame in frames}
        for count, (name, image) in enumerate(self.images.quickest(list(frame_of)), start=1):
            PROGRESS.info(f"Matching frame {count} of {len(frame_of)}")
            frame = frame_of[name]
            if [*size_of(image)] == self.sizes[frame].tolist():
                yield frame, self.remember(frame, image) if keeps else features_of(image, frame in self.posed)


def features_of(picture: Excerpt | Image, is_posed: bool) -> Features:
    image = decoded(picture.preview) if isinstance(picture, Excerpt) else picture
    scale = min((_COARSE_PX if is_posed else _FINE_PX) / max(image.shape), 1)
    grey = cv2.resize(
        cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA
    )
    points, codes = cv2.SIFT.create(_FEATURES, contrastThreshold=0.02).detectAndCompute(grey, None)
    pixels = (np.array([point.pt for point in points]).reshape(-1, 2) + 0.5) / scale
    pixels *= np.divide(size_of(picture), size_of(image))
    return pixels, None if codes is None else codes.astype(np.uint8)


def _matched(ours: Features, theirs: Features, width: int, may_stand_still: bool) -> Floats:
    if min(len(ours[0]), len(theirs[0])) < _FEWEST:
        return NO_MATCH
    # Every code has one length, so the nearest is the one with the largest product.
    codes = ours[1].astype(np.float32)
    likeness, rows = codes @ theirs[1].astype(np.float32).T, np.arange(len(ours[0]))
    best, is_mutual = likeness.argmax(axis=1), likeness.argmax(axis=0)
    first = likeness[rows, best]
    likeness[rows, best] = 0
    length = (codes**2).sum(axis=1)
    is_clear = (length - first < _RATIO**2 * (length - likeness.max(axis=1))) & (is_mutual[best] == rows)
    pixels = np.stack([ours[0][is_clear], theirs[0][best[is_clear]]])
    # What keeps its place in the picture is lettering, or part of the aircraft, unless much of it does.
    has_moved = np.abs(pixels[0] - pixels[1]).max(axis=1) > _STILL_SHARE * width
    if not may_stand_still or (~has_moved).sum() < _STANDING_SHARE * len(rows):
        pixels = pixels[:, has_moved]
    if pixels.shape[1] < _FEWEST:
        return NO_MATCH
    _, inliers = cv2.findHomography(pixels[0], pixels[1], cv2.RANSAC, _INLIER_SHARE * width)
    if inliers is None or inliers.sum() < _FEWEST:
        return NO_MATCH
    pixels = np.unique(pixels[:, inliers.ravel() > 0], axis=1)
    return pixels[:, np.linspace(0, pixels.shape[1] - 1, min(_KEPT, pixels.shape[1])).astype(int)]
