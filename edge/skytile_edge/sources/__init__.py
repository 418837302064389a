"""Opens whatever a user names as a source of frames."""

import os
import re
import sys
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

from skytile_edge.boxes import Image
from skytile_edge.errors import DamagedSourceError, InputError
from skytile_edge.formats.recorded import recorded_run
from skytile_edge.sensors.device import l4t_release
from skytile_edge.sizes import Range
from skytile_edge.sources import images, live, video
from skytile_edge.sources.hardware import open_in_hardware
from skytile_edge.sources.on_demand import open_on_demand
from skytile_edge.sources.photo_folder import PhotoFolder
from skytile_edge.sources.recorded import open_recorded
from skytile_edge.sources.source import Bookmark, FrameSource

_LONGEST_SAMPLE = 3000  # frames of a video that a sample is drawn from
_ON_DEMAND_PX = 1_000_000
"""Smaller frames cost less when all are decoded, beside the detector."""


def open_source(
    source: str | os.PathLike[str] | int,
    max_images: int | None = None,
    reconnect_s: float = 0.0,
    stretch: Range | None = None,
    on_demand: bool = False,
    done: Bookmark | None = None,
    records: bool = False,
) -> FrameSource:
    """An image, a folder, a video, raw H.264, a recorded run, a camera, a stream or a GStreamer pipeline.

    A live source that goes silent is opened again, for up to `reconnect_s` from when that is noticed.
    `stretch` fixes the range of 16-bit frames. With `on_demand`, a video's frames may come `coded`.
    Photos that are `done` are left out. A video gets past those frames as quickly as it can, and may still
    give some. A stream that one `records` gives its packets with its frames.
    """
    if isinstance(source, PhotoFolder):
        return images.open_images(source, max_images, stretch, done)
    text = str(source)
    if not isinstance(source, int) and os.path.exists(text):  # noqa: PTH110 - Path raises on a long pipeline
        path = Path(text)
        if folder := recorded_run(path):
            return open_recorded(folder, stretch)
        if images.is_stills(path):
            return images.open_images(path, max_images, stretch, done)
        if not re.fullmatch(r"/dev/video\d+", str(path.resolve())):
            opened = None
            if path.is_file() and on_demand:
                opened = open_on_demand(
                    path, range(done.frames if done else 0, sys.maxsize), min_px=_ON_DEMAND_PX
                )
            elif path.is_file() and not done and l4t_release():
                opened = open_in_hardware(path)
            return opened or video.open_video(path, stretch, done)
    return live.open_live(text, reconnect_s, stretch, records)


def sample_frames(source: str | os.PathLike[str] | int | FrameSource, max_frames: int) -> list[Image]:
    """Up to `max_frames` readable frames, spread over the source."""
    opened = source if isinstance(source, FrameSource) else open_source(source, max_frames)
    step = 1
    if opened.fps and not opened.is_live:
        step = max(1, min(opened.count or 0, _LONGEST_SAMPLE) // max_frames)
    sample: list[Image] = []
    with closing(opened), suppress(DamagedSourceError):
        readable = (frame for frame in opened.frames if frame.picture or frame.coded)
        for frame in islice(readable, 0, max_frames * step, step):
            frame.decode()
            if frame.image is not None:
                sample.append(frame.image)  # one by one: those before any damage are kept
    if not sample:
        raise InputError(f"No frame could be read from {opened.name}.")
    return sample
