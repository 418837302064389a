"""A TensorRT engine with its buffers. Every call here exists in TensorRT 10.3 and in 11."""

import math
import re
from collections import deque
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from skytile_edge.boxes import Floats, Image
from skytile_edge.errors import GpuError, NoEngineError, UnavailableError
from skytile_edge.formats.manifest import CLASS_MASK, TILES, Manifest
from skytile_edge.gpu.context import OUT_OF_MEMORY, Gpu
from skytile_edge.libraries import library
from skytile_edge.sizes import Size

OLDEST = (10, 3)


def tensorrt() -> ModuleType:
    trt = library("tensorrt")
    if tuple(map(int, re.findall(r"\d+", trt.__version__)[:2])) < OLDEST:
        raise UnavailableError(f"TensorRT is {trt.__version__}, and 10.3 is needed (JetPack 6.1 or later).")
    return trt


@cache
def logger(trt: ModuleType) -> Any:
    """TensorRT keeps the first logger that it is given, so there is one, and it lives for ever."""

    class Logger(trt.ILogger):  # type: ignore[name-defined,misc]
        def __init__(self) -> None:
            trt.ILogger.__init__(self)
            self.errors: deque[str] = deque(maxlen=5)

        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.ERROR):
                self.errors.append(message)

    return Logger()


def failure(trt: ModuleType, what: str, advice: str) -> str:
    """A message with TensorRT's own last words, which are then forgotten."""
    errors = logger(trt).errors
    said = " | ".join(" ".join(text.split())[:400] for text in errors) or "it gave no reason"
    errors.clear()
    is_full = re.search(r"(?i)out ?of ?memory|insufficient (device )?memory", said)
    return f"TensorRT {trt.__version__} {what} ({said}). {OUT_OF_MEMORY if is_full else advice}"


class Engine:
    """Call every method with the GPU's context current.

    Each count of inputs has an execution context of its own, and all share one scratch memory. So no shape
    ever changes, which would be slow, and would spoil a captured CUDA graph.
    """

    def __init__(
        self, gpu: Gpu, plan: bytes, stream: Any, manifest: Manifest, size: Size, batch: int
    ) -> None:
        self._gpu, self._stream, self._trt = gpu, stream, tensorrt()
        self._fixed_batch, self._tile_shape = manifest.batch, (*size[::-1], 3)
        self._contexts: dict[int, Any] = {}
        self._runtime = self._trt.Runtime(logger(self._trt))
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        if self._engine is None:
            raise NoEngineError(failure(self._trt, "cannot load the engine", "Build it again with --force."))
        names = {self._engine.get_tensor_name(index) for index in range(self._engine.num_io_tensors)}
        has_mask = manifest.task == "detect"
        inputs = (TILES, CLASS_MASK) if has_mask else (TILES,)
        if names != {*inputs, *manifest.outputs}:
            raise NoEngineError(
                f"The engine is not this bundle's: its tensors are {', '.join(sorted(names))}."
            )

        self.shapes = [tuple(map(int, self._engine.get_tensor_shape(name)))[1:] for name in manifest.outputs]
        """Of each output, for one tile."""
        self._scratch = gpu.allocate(max(1, self._engine.device_memory_size_v2))
        self.tiles = gpu.allocate(batch * math.prod(self._tile_shape))
        self.outputs = [
            gpu.allocate(batch * math.prod(shape) * 4, pinned=not has_mask) for shape in self.shapes
        ]
        self._buffers = {TILES: self.tiles, **dict(zip(manifest.outputs, self.outputs, strict=True))}
        if has_mask:
            self._buffers[CLASS_MASK] = gpu.allocate(len(manifest.classes) * 4, pinned=True)
        self._sent_mask: Floats | None = None
        self._context(batch)

    def set_classes(self, class_mask: Floats | None) -> None:
        if class_mask is None:
            return
        if self._sent_mask is None or not np.array_equal(class_mask, self._sent_mask):
            self._stream.synchronize()  # the last mask may be on its way
            self._sent_mask = self._buffers[CLASS_MASK].host(np.float32, len(class_mask))
            self._sent_mask[:] = class_mask
            self._gpu.cuda.memcpy_htod_async(self._buffers[CLASS_MASK].address, self._sent_mask, self._stream)

    def enqueue(self, count: int) -> None:
        """Run on the first `count` of `tiles`."""
        self._check(self._context(count).execute_async_v3(self._stream.handle), "did not run the engine")

    def infer(self, tiles: Image, class_mask: Floats | None) -> list[Floats]:
        """The network alone, from and to ordinary memory: for checks."""
        cuda, results = self._gpu.cuda, [np.empty((len(tiles), *shape), np.float32) for shape in self.shapes]
        cuda.memcpy_htod_async(self.tiles.address, np.ascontiguousarray(tiles), self._stream)
        self.set_classes(class_mask)
        self.enqueue(len(tiles))
        self._stream.synchronize()
        for result, buffer in zip(results, self.outputs, strict=True):
            cuda.memcpy_dtoh(result, buffer.address)
        return list(results)

    def close(self) -> None:
        """Each object must go before the one that made it."""
        self._contexts.clear()
        self._engine = None
        self._runtime = None

    def _context(self, count: int) -> Any:
        count = self._fixed_batch or count
        if count not in self._contexts:
            strategy = self._trt.ExecutionContextAllocationStrategy.USER_MANAGED
            if (context := self._engine.create_execution_context(strategy)) is None:
                raise GpuError(failure(self._trt, "cannot make a context for the engine", OUT_OF_MEMORY))
            context.set_device_memory(self._scratch.address, self._scratch.size)
            for name, buffer in self._buffers.items():
                self._check(
                    context.set_tensor_address(name, buffer.address), f"refused the buffer for {name}"
                )
            if self._fixed_batch is None:
                self._check(
                    context.set_input_shape(TILES, (count, *self._tile_shape)), f"refused {count} tiles"
                )
            self._contexts[count] = context
        return self._contexts[count]

    def _check(self, succeeded: bool, what: str) -> None:
        if not succeeded:
            raise GpuError(failure(self._trt, what, "Run `skytile doctor --self-test`."))
