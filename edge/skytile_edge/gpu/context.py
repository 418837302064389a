"""The GPU, through pycuda: a context that any thread can enter, and memory that is freed with it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skytile_edge.errors import GpuError, UnavailableError, gist
from skytile_edge.libraries import library

OUT_OF_MEMORY = "Close other programs, or use a smaller --batch, a smaller --imgsz or a lower --precision."


def pycuda() -> ModuleType:
    return library("pycuda.driver")


def first_gpu() -> Any:
    """The first of `CUDA_VISIBLE_DEVICES`."""
    cuda = pycuda()
    try:
        cuda.init()
        return cuda.Device(0)
    except cuda.Error as error:
        raise UnavailableError(
            f"CUDA finds no GPU ({gist(error)}). Check the driver. Docker needs --runtime nvidia, and a "
            "Jetson's user must be in the video group."
        ) from None


@dataclass(frozen=True)
class Buffer:
    """Device memory, and pinned host memory of the same size where it is copied to or from.

    A *mapped* one has no device memory: kernels reach the pinned memory itself at `address`.
    """

    address: int
    size: int
    device: Any = None
    pinned: NDArray[np.uint8] | None = None

    def host(self, dtype: Any, *shape: int) -> NDArray[Any]:
        """The start of the pinned memory, as an array."""
        assert self.pinned is not None
        return self.pinned[: math.prod(shape) * np.dtype(dtype).itemsize].view(dtype).reshape(shape)


class Gpu:
    """It retains the primary context, which TensorRT uses too."""

    def __init__(self) -> None:
        self.cuda, device = pycuda(), first_gpu()
        self.name: str = device.name()
        self.capability: tuple[int, int] = device.compute_capability()
        self.total_bytes: int = device.total_memory()
        self._buffers: dict[int, Buffer] = {}
        with self._explained():
            self._context = device.retain_primary_context()

    @contextmanager
    def current(self) -> Iterator[None]:
        """Every CUDA and TensorRT call belongs in this block: a context is current on one thread only."""
        if self._context is None:
            raise GpuError("This detector was closed. Load it again.")
        with self._explained():
            self._context.push()
            try:
                yield
            finally:
                self.cuda.Context.pop()

    def allocate(self, size: int, pinned: bool = False, mapped: bool = False) -> Buffer:
        if mapped:
            host = self.cuda.pagelocked_empty(size, np.uint8, mem_flags=self.cuda.host_alloc_flags.DEVICEMAP)
            buffer = Buffer(int(host.base.get_device_pointer()), size, None, host)
        else:
            device = self.cuda.mem_alloc(size)
            buffer = self._buffers[int(device)] = Buffer(int(device), size, device)  # freed if the rest fails
            if pinned:
                buffer = replace(buffer, pinned=self.cuda.pagelocked_empty(size, np.uint8))
        self._buffers[buffer.address] = buffer
        return buffer

    def at_least(self, buffer: Buffer | None, size: int, mapped: bool = False) -> Buffer:
        """A pinned buffer: the same one for as long as it is large enough."""
        if buffer and buffer.size >= size:
            return buffer
        larger = self.allocate(size, pinned=True, mapped=mapped)
        if buffer:
            self._free(buffer)
        return larger

    def close(self) -> None:
        if self._context is not None:
            with self.current():
                for buffer in list(self._buffers.values()):
                    self._free(buffer)
            self._context.detach()
            self._context = None

    def _free(self, buffer: Buffer) -> None:
        del self._buffers[buffer.address]
        if buffer.device is not None:
            buffer.device.free()  # this waits for the work that uses it
        if buffer.pinned is not None:
            buffer.pinned.base.free()  # type: ignore[union-attr]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except self.cuda.MemoryError:
            raise GpuError(f"The GPU is out of memory. {OUT_OF_MEMORY}") from None
        except self.cuda.Error as error:
            raise GpuError(f"CUDA failed ({gist(error)}). Run `skytile doctor --self-test`.") from None
