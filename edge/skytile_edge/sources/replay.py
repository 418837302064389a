"""Plays a source at its frames' own times, so that a slow detector drops frames as it would live."""

import time
from contextlib import closing
from dataclasses import replace

from skytile_edge.errors import InputError
from skytile_edge.sources.source import Frames, FrameSource


def in_real_time(source: FrameSource) -> FrameSource:
    if source.is_stills:
        raise InputError(
            f"--realtime needs a video or a recording, and {source.name} has still images, with no times."
        )
    return source if source.is_live else replace(source, frames=_paced(source), is_live=True)


def _paced(source: FrameSource) -> Frames:
    start = None
    with closing(source.frames):
        for frame in source.frames:
            start = time.monotonic() - frame.t if start is None else start
            if source.cancelled.wait(start + frame.t - time.monotonic()):
                return
            frame.arrived = start + frame.t
            yield frame
