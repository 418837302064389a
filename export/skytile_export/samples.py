"""The user's frames, shared out between calibration and the accuracy gate so that none serves both."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np

from skytile_edge.boxes import Image
from skytile_edge.declaration import StrPath
from skytile_edge.errors import DamagedSourceError, InputError
from skytile_edge.frame import Frame
from skytile_edge.sizes import Size
from skytile_edge.sources import open_source
from skytile_scoring.labels.labelset import LabelSet
from skytile_scoring.labels.pairing import could_pair

FEWEST_CALIBRATION_FRAMES = 16
MAX_FRAMES = 256
_MAX_BYTES = 1 << 30


@dataclass(frozen=True)
class Sample:
    source: str
    frames: Sequence[Frame]

    @classmethod
    def of(cls, source: str, image: Image) -> "Sample":
        return cls(source, [Frame(0, "pattern", 0.0, image)])

    @property
    def images(self) -> list[Image]:
        return [frame.image for frame in self.frames if frame.image is not None]

    @property
    def size(self) -> Size:
        """The commonest."""
        sizes = [frame.size for frame in self.frames if frame.size]
        return max(sizes, key=sizes.count)

    def spread(self, max_count: int) -> "Sample":
        chosen = np.unique(np.linspace(0, len(self.frames) - 1, max_count).round().astype(int))
        return Sample(self.source, [self.frames[index] for index in chosen])


def read_sample(source: StrPath, max_count: int = MAX_FRAMES, labels: LabelSet | None = None) -> Sample:
    """Readable frames, spread evenly over a source of any length. With `labels`, only labelled ones."""
    opened = open_source(source, None if labels else max_count)
    is_wanted = could_pair(labels.frames) if labels else lambda name, index: True
    kept: list[Frame] = []
    step = 1
    with closing(opened), suppress(DamagedSourceError):
        frames = islice(opened.frames, max_count if opened.is_live else None)
        usable = (frame for frame in frames if frame.image is not None and is_wanted(frame.name, frame.index))
        for count, frame in enumerate(usable):
            if count % step == 0:
                kept.append(frame)
            assert frame.image is not None
            room = max(2 * FEWEST_CALIBRATION_FRAMES, _MAX_BYTES // frame.image.nbytes)
            if len(kept) > min(max_count, room):
                kept, step = kept[::2], 2 * step
    if not kept:
        raise InputError(f"No {'labelled frame' if labels else 'frame'} could be read from {opened.name}.")
    return Sample(opened.name, kept)


def split_calibration(
    calib: StrPath | None, check: StrPath | None, labels: LabelSet | None
) -> tuple[Sample | None, Sample | None]:
    """The frames to calibrate on, and those to judge on: `check`, or else a quarter of `calib`."""
    judged = None if check is None else read_sample(check, labels=labels)
    if calib is None:
        return None, judged
    given = read_sample(calib)
    distinct = {_digest(frame): frame for frame in given.frames}
    if len(distinct) < FEWEST_CALIBRATION_FRAMES:
        raise InputError(
            f"--calib has {len(distinct)} different frames, and {FEWEST_CALIBRATION_FRAMES} are needed. Give "
            "32 or more, like those that the aircraft will see."
        )
    if judged is not None:
        unseen = [frame for frame in judged.frames if _digest(frame) not in distinct]
        if 4 * len(unseen) >= len(judged.frames):
            return Sample(given.source, list(distinct.values())), Sample(judged.source, unseen)
    frames = list(distinct.values())
    held_out = Sample(given.source, frames[3::4])
    if labels:
        labelled = read_sample(calib, labels=labels)
        held_out = labelled.spread(len(frames) // 4)
    taken = set(map(_digest, held_out.frames))
    return Sample(given.source, [frame for key, frame in distinct.items() if key not in taken]), held_out


def tiles_of(sample: Sample, cut: Callable[[Image], Iterator[Image]], max_count: int) -> Iterator[Image]:
    """Up to `max_count` tiles. Where that is not all, each frame gives its share, from changing places."""
    images = sample.spread(max_count).images
    for number, image in enumerate(images):
        tiles = list(cut(image))
        share = min(len(tiles), max_count // len(images))
        yield from (tiles[(number * share + index) % len(tiles)] for index in range(share))


def _digest(frame: Frame) -> bytes:
    assert frame.image is not None
    return hashlib.blake2b(frame.image.tobytes()).digest()
