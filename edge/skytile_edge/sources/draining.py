"""Keeps reading a live source that nobody reads yet, so that no frames queue in it."""

import threading
from collections import deque
from contextlib import closing
from dataclasses import replace

from skytile_edge.frame import Frame
from skytile_edge.sources.source import Frames, FrameSource


def drained(source: FrameSource) -> FrameSource:
    """Until its first frame is asked for, each frame displaces the one before, which comes as dropped."""
    waiting: deque[Frame] = deque()
    errors: list[Exception] = []
    is_wanted = threading.Event()

    def drain() -> None:
        try:
            for frame in source.frames:
                if waiting:
                    waiting[-1].drop()
                waiting.append(frame)
                if is_wanted.is_set():
                    return
        except Exception as error:
            errors.append(error)

    def take_over() -> None:
        is_wanted.set()
        reader.join()

    def frames() -> Frames:
        take_over()
        with closing(source.frames):
            while waiting:
                yield waiting.popleft()
            yield from source.frames
        if errors:
            raise errors[0]

    def release() -> None:
        source.cancelled.set()
        take_over()
        source.close()

    reader = threading.Thread(target=drain, name="drain", daemon=True)
    reader.start()
    return replace(source, frames=frames(), release=release)
