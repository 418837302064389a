"""TensorRT, with the tiles cut and the boxes chosen on the GPU: a frame goes up, and its boxes come down."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from skytile_edge.backends.base import Backend, BackendConfig, Request, TileOutputs
from skytile_edge.backends.stopwatch import Stopwatch
from skytile_edge.boxes import Floats, Image
from skytile_edge.errors import GpuError, NoEngineError
from skytile_edge.gpu.cache import CacheEntry, describe_platform
from skytile_edge.gpu.context import Gpu, first_gpu
from skytile_edge.gpu.engine import Engine, tensorrt
from skytile_edge.gpu.kernels import Kernels
from skytile_edge.gpu.uploads import Uploads
from skytile_edge.tiling.selection import Job


@dataclass
class _Launch:
    """The request that the GPU has. It has one set of buffers, so there is never a second."""

    request: Request
    stages: list[str]
    held: ExitStack
    """Waits for the stream, and then gives back the frame's upload."""


class TensorRt(Backend):
    name, is_gpu, is_asynchronous = "tensorrt", True, True

    @staticmethod
    def require() -> None:
        tensorrt()
        first_gpu()

    def __init__(self, config: BackendConfig, built: tuple[bytes, bytes] | None = None) -> None:
        """`built` is an engine and its kernels that are not in the cache yet."""
        super().__init__(config)
        manifest = config.bundle.manifest
        self.version = tensorrt().__version__
        self.batch = self.capacity = config.bundle.gpu_batch(config.batch)
        self._closing = threading.Lock()  # the decoding thread may outlive a run
        self._is_open = False
        self._launched: _Launch | None = None
        self._gpu = gpu = Gpu()
        try:
            self.device = describe_platform(gpu)
            plan, cubin = built or CacheEntry.of(gpu, config.bundle, config.variant, self.batch).read()
            with gpu.current():
                self._stream, self._uploads = gpu.cuda.Stream(), Uploads(gpu)
                self._engine = Engine(gpu, plan, self._stream, manifest, self.batch)
                per_tile = self._engine.shapes[0][0]
                self._kernels = Kernels(gpu, cubin, self._stream, manifest.input_size, per_tile, self.batch)
        except BaseException as error:
            if isinstance(error, NoEngineError):
                error.variant = config.variant
            self.close()
            raise
        self._events: list[Any] = []
        self._is_open = True

    def prefetch(self, frame: Image) -> None:
        with self._closing:
            if self._is_open:
                with self._gpu.current():
                    self._uploads.start(frame)

    def submit(self, request: Request) -> None:
        """A request that has not been collected yet is finished first, and keeps its outputs."""
        self._finish()
        if request.selection is None:
            return
        frame, jobs, selection, stages = request.frame, request.jobs, request.selection, list[str]()

        def end(stage: str) -> None:
            if len(stages) == len(self._events):
                self._events.append(self._gpu.cuda.Event())
            self._events[len(stages)].record(self._stream)
            stages.append(stage)

        with self._gpu.current(), ExitStack() as held:
            engine, kernels = self._engine, self._kernels
            end("start")
            pixels = held.enter_context(self._uploads.on_device(frame, self._stream))
            held.callback(self._stream.synchronize)
            kernels.plan(jobs)
            end("upload")
            for first in range(0, len(jobs), self.batch):
                group = range(first, min(first + self.batch, len(jobs)))
                kernels.cut(pixels, frame.shape[1], group, engine.tiles)
                end("tile")
                engine.enqueue(len(group), selection.class_mask)
                end("infer")
                kernels.select(engine.outputs[0], engine.outputs[1], group, selection)
                end("suppress")
            kernels.download()
            end("download")
            self._launched = _Launch(request, stages, held.pop_all())

    def collect(self, request: Request) -> TileOutputs:
        self._finish()
        if request.selection is None:
            return self._scores(request.frame, request.jobs)
        if request.outputs is None:
            raise GpuError("The GPU's work on this frame was lost to an earlier error.")
        return request.outputs

    def _finish(self) -> None:
        launch, self._launched = self._launched, None
        if launch is None:
            return
        with self._gpu.current():
            launch.held.close()
            ms = dict.fromkeys(launch.stages[1:], 0.0)
            for stage, before, after in zip(launch.stages[1:], self._events, self._events[1:], strict=False):
                ms[stage] += after.time_since(before)
            launch.request.outputs = TileOutputs(*self._kernels.boxes(), ms)

    def _scores(self, frame: Image, jobs: Sequence[Job]) -> TileOutputs:
        """The tiles are cut on the GPU, and their low-resolution scores come down to be blended."""
        watch, scores = Stopwatch(), []
        with self._gpu.current(), self._uploads.on_device(frame, self._stream) as pixels:
            engine, (buffer,) = self._engine, self._engine.outputs
            self._kernels.plan(jobs)
            for first in range(0, len(jobs), self.batch):
                group = range(first, min(first + self.batch, len(jobs)))
                host = buffer.host(np.float32, len(group), *engine.shapes[0])
                try:
                    self._kernels.cut(pixels, frame.shape[1], group, engine.tiles)
                    engine.enqueue(len(group), None)
                    self._gpu.cuda.memcpy_dtoh_async(host, buffer.address, self._stream)
                finally:
                    self._stream.synchronize()
                scores += list(host.copy())
        watch.lap("infer")
        return TileOutputs(scores, False, watch.ms)

    def infer(self, tiles: Image, class_mask: Floats | None) -> list[Floats]:
        self._finish()
        with self._gpu.current():
            return self._engine.infer(tiles, class_mask)

    def cut(self, frame: Image, jobs: Sequence[Job]) -> Image:
        """The tile kernel alone, on up to a batch of jobs: for checks."""
        self._finish()
        tiles = np.empty((len(jobs), *self.bundle.manifest.input_size[::-1], 3), np.uint8)
        with self._gpu.current(), self._uploads.on_device(frame, self._stream) as pixels:
            self._kernels.plan(jobs)
            self._kernels.cut(pixels, frame.shape[1], range(len(jobs)), self._engine.tiles)
            self._stream.synchronize()
            self._gpu.cuda.memcpy_dtoh(tiles, self._engine.tiles.address)
        return tiles

    def close(self) -> None:
        with suppress(GpuError):  # the engine must not go while it runs
            self._finish()
        with self._closing:
            self._is_open = False
            if parts := [
                name
                for name in ("_engine", "_kernels", "_uploads", "_events", "_stream")
                if hasattr(self, name)
            ]:
                with self._gpu.current():
                    if "_engine" in parts:
                        self._engine.close()
                    for name in parts:
                        delattr(self, name)
            self._gpu.close()
