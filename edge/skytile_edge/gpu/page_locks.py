"""Page-locks a source's own buffers, so that the GPU reads a frame from where it was decoded."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np

from skytile_edge.boxes import Image
from skytile_edge.gpu.context import Gpu
from skytile_edge.picture import BufferPool

_MAX_PLANES = 192  # a decoder's references and every sink's backlog, with room to spare


class PageLocks:
    """Locking is as slow as copying, so it pays only for memory that comes round again: a pool's."""

    def __init__(self, gpu: Gpu, stream: Any, on_pool_closed: Callable[[], None]) -> None:
        """`on_pool_closed` must call `release`, from whichever thread the source closes on."""
        self._gpu, self._stream, self._on_pool_closed = gpu, stream, on_pool_closed
        self._pool: BufferPool | None = None
        self._locked: dict[tuple[int, int], Any] = {}

    def locked(self, plane: Image, pool: BufferPool | None) -> Image | None:
        """The plane's memory, page-locked; or None where it must be copied."""
        if pool is None or not plane.flags.c_contiguous:
            return None
        if self._pool is None:
            pool.on_close.append(self._on_pool_closed)
            self._pool = pool if pool.is_open else None
        if pool is not self._pool or not pool.is_open:
            return None
        key = plane.ctypes.data, plane.size
        if key not in self._locked and len(self._locked) < _MAX_PLANES:
            # Not the plane itself: holding that would keep its buffer from going back to the pool.
            memory = np.ctypeslib.as_array((ctypes.c_uint8 * plane.size).from_address(key[0]))
            try:
                self._locked[key] = self._gpu.cuda.register_host_memory(memory)
            except self._gpu.cuda.Error:
                self._locked[key] = None
        return self._locked.get(key)

    def release(self) -> None:
        """Memory that is freed while locked would leave the GPU reading its old pages."""
        if self._locked:
            self._stream.synchronize()
        for memory in self._locked.values():
            if memory is not None:
                memory.base.unregister()
        self._pool, self._locked = None, {}
