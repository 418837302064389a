"""Opens any source of frames, a flight's recording included, which `edge` alone does not know."""

import time
from contextlib import closing
from dataclasses import replace

from skytile_capture.recording.playback import open_recording
from skytile_capture.recording.reader import Recording, recording_of
from skytile_edge.errors import InputError
from skytile_edge.frame import Frames
from skytile_edge.sources import FrameSource, open_source


def open_frames(
    source: str, realtime: bool = False, max_images: int | None = None, reconnect_s: float = 0.0
) -> FrameSource:
    """With `realtime`, frames come at their own times, and a slow detector drops them as it would live."""
    if stem := recording_of(source):
        opened = open_recording(Recording(stem))
    else:
        opened = open_source(source, max_images, reconnect_s)
    if not realtime or opened.is_live:
        return opened
    if opened.fps is None:
        raise InputError(
            f"--realtime needs a video or a recording, and {opened.name} has still images, with no times."
        )
    return replace(opened, frames=_paced(opened.frames), is_live=True)


def _paced(frames: Frames) -> Frames:
    start = None
    with closing(frames):
        for frame in frames:
            start = time.monotonic() - frame.t if start is None else start
            time.sleep(max(0.0, start + frame.t - time.monotonic()))
            yield frame
