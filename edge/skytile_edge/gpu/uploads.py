"""Sends frames to the GPU on a stream of their own, so that the next one goes up during this one's turn."""

import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from skytile_edge.boxes import Image, Ints
from skytile_edge.frame import READ_AHEAD
from skytile_edge.gpu.context import Buffer, Gpu
from skytile_edge.gpu.page_locks import PageLocks
from skytile_edge.picture import Colorimetry, Picture

DESCRIPTION_INTS = 18
_HELD = READ_AHEAD + 3  # with the two frames in flight, and the one that waits to be queued
_CHANNELS = {
    "bgr": ((0, 0, 3), (0, 1, 3), (0, 2, 3)),
    "bgrx": ((0, 0, 4), (0, 1, 4), (0, 2, 4)),
    "nv12": ((0, 0, 1), (1, 0, 2), (1, 1, 2)),
    "i420": ((0, 0, 1), (1, 0, 1), (2, 0, 1)),
}
"""For each channel: its plane, its first byte there, and the bytes from one sample to the next."""


@dataclass(eq=False)
class Uploaded:
    arrived: Any
    """The event that ends its upload."""
    description: Ints
    """The kernels' `Picture`."""
    buffer: Buffer | None = None
    source: "weakref.ref[Picture] | None" = None
    planes: Sequence[Image] = ()
    """Those that the GPU reads in place, which must not be written over meanwhile."""
    users: int = 0

    @property
    def picture(self) -> Picture | None:
        return self.source() if self.source else None


class Uploads:
    """Any thread may call `start`. Call `on_device` with the GPU's context current."""

    def __init__(self, gpu: Gpu) -> None:
        self._gpu, self._stream = gpu, gpu.cuda.Stream()
        self._held = [Uploaded(gpu.cuda.Event(), np.zeros(0, np.int32)) for _ in range(_HELD)]  # oldest first
        self._page_locks = PageLocks(gpu, self._stream, self._release_page_locks)
        self._choosing, self._sending = threading.Lock(), threading.RLock()
        self._is_open = True

    def start(self, picture: Picture) -> None:
        """Upload a frame ahead of its turn. One that is then dropped is written over in time."""
        with self._sending:
            if self._is_open:  # the decoding thread may outlive a run
                with self._gpu.current():
                    self._let_go(self._upload(picture))

    @contextmanager
    def on_device(self, picture: Picture, stream: Any) -> Iterator[Uploaded]:
        """Work that is queued on `stream` within the block finds the frame there."""
        with self._choosing:
            if uploaded := next((each for each in self._held if each.picture is picture), None):
                uploaded.users += 1
        if uploaded is None:
            with self._sending:
                uploaded = self._upload(picture)
        try:
            stream.wait_for_event(uploaded.arrived)
            yield uploaded
        finally:
            self._let_go(uploaded)

    def close(self) -> None:
        with self._sending:
            self._release_page_locks()
            self._is_open = False
            with self._gpu.current():
                del self._held, self._page_locks, self._stream

    def _release_page_locks(self) -> None:
        with self._sending:
            if self._is_open:
                with self._gpu.current():
                    self._page_locks.release()

    def _let_go(self, uploaded: Uploaded) -> None:
        with self._choosing:
            uploaded.users -= 1

    def _upload(self, picture: Picture) -> Uploaded:
        with self._choosing:
            idle = (each for each in self._held if not each.users)
            spare = min(idle, key=lambda each: (each.picture is not None, each.buffer is None), default=None)
            uploaded = spare or Uploaded(self._gpu.cuda.Event(), np.zeros(0, np.int32))
            uploaded.source, uploaded.users = None, 1
            self._held = [*(each for each in self._held if each is not uploaded), uploaded]
        try:
            self._send(picture, uploaded)
        except BaseException:
            self._let_go(uploaded)
            raise
        uploaded.source = weakref.ref(picture)
        return uploaded

    def _send(self, picture: Picture, uploaded: Uploaded) -> None:
        if uploaded.buffer:
            uploaded.arrived.synchronize()
        *starts, size = accumulate((plane.size for plane in picture.planes), initial=0)
        buffer = uploaded.buffer = self._gpu.at_least(uploaded.buffer, size)
        uploaded.planes = picture.planes if picture.pool else ()
        for start, plane in zip(starts, picture.planes, strict=True):
            memory = self._page_locks.locked(plane, picture.pool)
            if memory is None:
                memory = buffer.host(np.uint8, size)[start : start + plane.size]
                np.copyto(memory.reshape(plane.shape), plane)
            self._gpu.cuda.memcpy_htod_async(buffer.address + start, memory, self._stream)
        uploaded.arrived.record(self._stream)
        uploaded.description = _describe(picture, buffer.address, starts)


def _describe(picture: Picture, address: int, starts: Sequence[int]) -> Ints:
    channels, planes = _CHANNELS[picture.form], picture.planes
    numbers = [
        *(starts[plane] + first for plane, first, _ in channels),
        *(planes[plane].size // len(planes[plane]) for plane, _, _ in channels),
        *(step for _, _, step in channels),
        len(planes) > 1,
        *_yuv_factors(picture.colorimetry),
    ]
    return np.concatenate([np.array([address], np.uint64).view(np.int32), np.array(numbers, np.int32)])


def _yuv_factors(colorimetry: Colorimetry) -> list[int]:
    red, blue = (0.2126, 0.0722) if colorimetry.is_bt709 else (0.299, 0.114)  # their shares of brightness
    black, luma, chroma = (0, 1.0, 1.0) if colorimetry.is_full_range else (16, 255 / 219, 255 / 224)
    v_to_red, u_to_blue, green = 2 * (1 - red) * chroma, 2 * (1 - blue) * chroma, 1 - red - blue
    factors = luma, v_to_red, u_to_blue * blue / green, v_to_red * red / green, u_to_blue
    return [black, *(round(factor * (1 << 20)) for factor in factors)]
