"""Sends frames to the GPU on a stream of their own, so that the next one goes up during this one's turn."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from skytile_edge.boxes import Image
from skytile_edge.gpu.context import Buffer, Gpu
from skytile_edge.sources.read_ahead import READ_AHEAD

_SLOTS = READ_AHEAD + 2  # with the frame being detected, and the one that waits to be queued


@dataclass(eq=False)
class Slot:
    arrived: Any
    """The event that ends its upload."""
    buffer: Buffer | None = None
    frame: Image | None = None
    is_busy: bool = False


class Uploads:
    """Call every method with the GPU's context current."""

    def __init__(self, gpu: Gpu) -> None:
        self._gpu, self._stream = gpu, gpu.cuda.Stream()
        self._slots = [Slot(gpu.cuda.Event()) for _ in range(_SLOTS)]  # the oldest upload first
        self._lock = threading.Lock()

    def start(self, frame: Image) -> None:
        """Upload a frame ahead of its turn. One that is then dropped is written over in time."""
        self._upload(frame).is_busy = False

    @contextmanager
    def on_device(self, frame: Image, stream: Any) -> Iterator[Buffer]:
        """Work that is queued on `stream` within the block finds the frame there."""
        with self._lock:
            slot = next((slot for slot in self._slots if slot.frame is frame), None)
            if slot:
                slot.is_busy = True
        slot = slot or self._upload(frame)
        try:
            assert slot.buffer
            stream.wait_for_event(slot.arrived)
            yield slot.buffer
        finally:
            with self._lock:
                slot.frame, slot.is_busy = None, False  # the caller may now reuse its array

    def _upload(self, frame: Image) -> Slot:
        with self._lock:
            idle = (slot for slot in self._slots if not slot.is_busy)
            slot = min(idle, key=lambda slot: (slot.frame is not None, slot.buffer is None))
            slot.frame, slot.is_busy = None, True
            self._slots.remove(slot)
            self._slots.append(slot)
        try:
            if slot.buffer:
                slot.arrived.synchronize()
            slot.buffer = self._gpu.at_least(slot.buffer, frame.size)
            pinned = slot.buffer.host(np.uint8, *frame.shape)
            np.copyto(pinned, frame)
            self._gpu.cuda.memcpy_htod_async(slot.buffer.address, pinned, self._stream)
            slot.arrived.record(self._stream)
        except BaseException:
            slot.is_busy = False
            raise
        slot.frame = frame
        return slot
