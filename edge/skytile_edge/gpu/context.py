"""The GPU, through pycuda: a context that any thread can enter, and memory that is freed with it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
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
    """Device memory, and pinned host memory of the same size where it is copied to or from."""

    device: Any
    size: int
    pinned: NDArray[np.uint8] | None

    @property
    def address(self) -> int:
        return int(self.device)

    def host(self, dtype: Any, *shape: int) -> NDArray[Any]:
        """The start of the pinned memory, as an array."""
        assert self.pinned is not None
        return self.pinned[: int(np.prod(shape)) * np.dtype(dtype).itemsize].view(dtype).reshape(shape)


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

    def allocate(self, size: int, pinned: bool = False) -> Buffer:
        device = self.cuda.mem_alloc(size)
        buffer = self._buffers[int(device)] = Buffer(device, size, None)  # freed even if the rest fails
        if pinned:
            buffer = self._buffers[int(device)] = Buffer(
                device, size, self.cuda.pagelocked_empty(size, np.uint8)
            )
        return buffer

    def at_least(self, buffer: Buffer | None, size: int) -> Buffer:
        """A pinned buffer: the same one for as long as it is large enough."""
        if buffer and buffer.size >= size:
            return buffer
        larger = self.allocate(size, pinned=True)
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
