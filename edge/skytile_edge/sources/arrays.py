"""A program's own frames: any iterable of arrays, or of `Frame`s that bring their times and poses."""

import time
from collections.abc import Generator, Iterable, Iterator, Sized
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skytile_edge.errors import InputError
from skytile_edge.frame import Frame
from skytile_edge.sizes import Range
from skytile_edge.sources.source import Frames, FrameSource, frame_name
from skytile_edge.tiling.pixels import stretched_bgr
from skytile_edge.tiling.stretch import Stretch

Arrays = Iterable[NDArray[Any] | Frame]
_NAME = "arrays"


def open_arrays(arrays: Arrays, stretch: Range | None = None) -> FrameSource:
    """A generator is closed with the source, so that its `finally` can release a camera."""
    if not isinstance(arrays, Iterable):
        raise InputError(
            f"The source is a {type(arrays).__name__}. Give a path, an address, a camera's index, or an "
            "iterable of BGR arrays."
        )
    if isinstance(arrays, np.ndarray) and (arrays.ndim < 3 or arrays.shape[2:] in ((1,), (3,), (4,))):
        arrays = [arrays]  # one image, whose rows would each pass for a grey one
    items = iter(arrays)
    return FrameSource(
        _NAME,
        _frames(items, Stretch(stretch)),
        count=len(arrays) if isinstance(arrays, Sized) else None,
        has_pose=True,
        release=items.close if isinstance(items, Generator) else lambda: None,
    )


def _frames(items: Iterator[NDArray[Any] | Frame], stretch: Stretch) -> Frames:
    start = None
    for index, item in enumerate(items):
        now = time.monotonic()
        start = now if start is None else start
        if isinstance(item, Frame):
            frame = replace(item, image=item.picture, arrived=item.arrived or now)
        else:
            frame = Frame(index, frame_name(_NAME, index), now - start, None, is_timed=False, arrived=now)
        pixels: Any = frame.image if isinstance(item, Frame) else item
        if frame.picture or not isinstance(item, Frame):
            image, applied = stretched_bgr(pixels, stretch)
            # Frames are read ahead, and a camera's loop may fill the same buffer again.
            frame = replace(frame, image=np.array(image, order="C"), stretch=applied or frame.stretch)
        yield frame
