"""Opens whatever a user names as a source of frames."""

import os
import re
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

from skytile_edge.boxes import Image
from skytile_edge.errors import DamagedSourceError, InputError
from skytile_edge.sizes import Range
from skytile_edge.sources import images, live, video
from skytile_edge.sources.source import FrameSource

_LONGEST_SAMPLE = 3000  # frames of a video that are decoded to draw a sample


def open_source(
    source: str | os.PathLike[str] | int,
    max_images: int | None = None,
    reconnect_s: float = 0.0,
    stretch: Range | None = None,
) -> FrameSource:
    """An image, a folder, a video, raw H.264, a camera's index, a stream or a GStreamer pipeline.

    A live source that goes silent is opened again, for up to `reconnect_s` from when that is noticed.
    `stretch` fixes the range of 16-bit frames.
    """
    text = str(source)
    if not isinstance(source, int) and os.path.exists(text):  # noqa: PTH110 - Path raises on a long pipeline
        path = Path(text)
        if images.is_stills(path):
            return images.open_images(path, max_images, stretch)
        if not re.fullmatch(r"/dev/video\d+", str(path.resolve())):
            return video.open_video(path, stretch)
    return live.open_live(text, reconnect_s, stretch)


def sample_frames(source: str | os.PathLike[str] | int | FrameSource, max_frames: int) -> list[Image]:
    """Up to `max_frames` readable frames, spread over the source."""
    opened = source if isinstance(source, FrameSource) else open_source(source, max_frames)
    step = 1
    if opened.fps and not opened.is_live:
        step = max(1, min(opened.count or 0, _LONGEST_SAMPLE) // max_frames)
    sample: list[Image] = []
    with closing(opened), suppress(DamagedSourceError):
        readable = (frame.image for frame in opened.frames if frame.image is not None)
        for image in islice(readable, 0, max_frames * step, step):
            sample.append(image)  # one by one: those before any damage are kept
    if not sample:
        raise InputError(f"No frame could be read from {opened.name}.")
    return sample
