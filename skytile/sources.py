"""Opens any source of frames, a flight's recording included, which the runtime alone does not know."""

import os
from typing import Any

from skytile_capture.recording.playback import open_recording
from skytile_capture.recording.reader import Recording, recording_of
from skytile_edge.declaration import StrPath
from skytile_edge.sizes import Range
from skytile_edge.sources import open_source
from skytile_edge.sources.arrays import Arrays, open_arrays
from skytile_edge.sources.source import FrameSource

Source = StrPath | int | Arrays | FrameSource


def open_frames(
    source: Source, max_images: int | None = None, stretch: Range | None = None, **options: Any
) -> FrameSource:
    """`options` are those of `open_source`."""
    if isinstance(source, FrameSource):
        return source
    if not isinstance(source, str | os.PathLike | int):
        return open_arrays(source, stretch)
    if not isinstance(source, int) and (stem := recording_of(os.fspath(source))):
        return open_recording(Recording(stem))
    return open_source(source, max_images, stretch=stretch, **options)
