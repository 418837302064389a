"""TensorRT, with the tiles cut and the boxes chosen on the GPU: a frame goes up, and its boxes come down."""

from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

from skytile_edge.backends.base import Backend, BackendConfig, Request, TileOutputs
from skytile_edge.backends.engine_cache import CacheEntry, describe_platform, race_file, read_race
from skytile_edge.backends.stopwatch import Stopwatch
from skytile_edge.boxes import Floats, Image
from skytile_edge.errors import GpuError, NoEngineError
from skytile_edge.formats.bundle import Bundle
from skytile_edge.formats.manifest import Role
from skytile_edge.gpu.context import Gpu, first_gpu
from skytile_edge.gpu.engine import Engine, tensorrt
from skytile_edge.gpu.kernels import Kernels
from skytile_edge.gpu.lane import Lane
from skytile_edge.gpu.replay import Replays
from skytile_edge.gpu.uploads import Uploads
from skytile_edge.picture import Picture
from skytile_edge.tiling.plan import Slots
from skytile_edge.tiling.selection import Selection

IN_FLIGHT = 2


@dataclass
class _Launch:
    """Room for one request on the GPU. The launches take turns."""

    lane: Lane
    request: Request | None = None
    held: ExitStack = field(default_factory=ExitStack)
    """Gives back the frame's upload."""
    steps: list[str] = field(default_factory=list)
    events: list[Any] = field(default_factory=list)
    """One at the end of each step."""


class TensorRt(Backend):
    name, is_gpu, is_asynchronous = "tensorrt", True, True

    @staticmethod
    def require() -> None:
        tensorrt()
        first_gpu()

    @classmethod
    def choose(cls, bundle: Bundle, variants: list[str], batch: int | None) -> str:
        """Which head is fastest depends on the GPU, so they are timed when the engine is built."""
        if len(variants) == 1:
            return variants[0]
        with closing(Gpu()) as gpu:
            if took := read_race(race_file(gpu, bundle, variants, batch), variants):
                return min(took, key=took.__getitem__)
            entry = CacheEntry(gpu, BackendConfig(bundle, variants[0], batch))
        missing = NoEngineError(entry.why_missing())
        missing.variants = variants
        raise missing

    def __init__(
        self,
        config: BackendConfig,
        built: tuple[bytes, bytes] | None = None,
        beside: "TensorRt | None" = None,
    ) -> None:
        """`built` is an engine and its kernels that are not in the cache yet."""
        super().__init__(config)
        self.version = tensorrt().__version__
        self.batch = self.capacity = config.gpu_batch
        self._launches: deque[_Launch] = deque()
        self._beside: list[TensorRt] = []
        self._owned = ExitStack()
        self._gpu: Gpu = beside._gpu if beside else self._owned.enter_context(closing(Gpu()))
        try:
            self.device = describe_platform(self._gpu)
            with self._gpu.current():
                self._load(*(built or CacheEntry(self._gpu, config).read()), beside)
        except BaseException as error:
            if isinstance(error, NoEngineError):
                error.variants = [config.variant]
            self.close()
            raise

    def _load(self, plan: bytes, cubin: bytes, beside: "TensorRt | None") -> None:
        """Zoom's graphs share one stream, and one upload of each frame."""
        gpu, size, width = self._gpu, self.config.input_size, self.bundle.manifest.row_width
        self._stream: Any = beside._stream if beside else gpu.cuda.Stream()
        self._uploads: Uploads = (
            beside._uploads if beside else self._owned.enter_context(closing(Uploads(gpu)))
        )
        self._owned.callback(self._unload)
        self._replays = Replays(self._stream)
        self._engine = Engine(gpu, plan, self._stream, self.bundle.manifest, size, self.batch)
        self._kernels = Kernels(gpu, cubin, self._stream, size, self._engine.shapes[0][0], self.batch, width)
        for _ in range(IN_FLIGHT):
            self._launches.append(_Launch(Lane(gpu, self._kernels.max_boxes, width)))
            self._launches[-1].lane.reserve(self.batch)

    def beside(self, role: Role) -> "TensorRt":
        self._beside.append(TensorRt(replace(self.config, role=role), beside=self))
        return self._beside[-1]

    @property
    def is_replaying(self) -> bool:
        """This graph's launches, or those of one beside it."""
        return self._replays.is_replaying or any(each.is_replaying for each in self._beside)

    def prefetch(self, picture: Picture) -> None:
        self._uploads.start(picture)

    def submit(self, request: Request) -> None:
        """With two requests on the GPU already, the older is finished first, and keeps its outputs."""
        if (selection := request.selection) is None:
            return
        with self._gpu.current(), ExitStack() as held:
            launch = self._free_launch()
            lane, slots = launch.lane, len(request.slots)

            def end(step: str) -> None:
                if len(launch.steps) == len(launch.events):
                    launch.events.append(self._gpu.cuda.Event())
                launch.events[len(launch.steps)].record(self._stream)
                launch.steps.append(step)

            self._engine.set_classes(selection.class_mask)
            end("start")
            frame = held.enter_context(self._uploads.on_device(request.picture, self._stream))
            lane.send(frame, request.slots, self._stream)
            end("upload")
            key = lane.frame, lane.boxes, slots, selection.conf, selection.tile_iou
            if self._replays.replay(key, lambda: self._enqueue(lane, slots, selection, lambda step: None)):
                end("infer")
            else:
                self._enqueue(lane, slots, selection, end)
            launch.request, launch.held = request, held.pop_all()

    def collect(self, request: Request) -> TileOutputs:
        with self._gpu.current():
            if request.selection is None:
                return self._scores(request.picture, request.slots)
            for launch in self._launches:
                if launch.request is request:
                    self._finish(launch)
        if request.outputs is None:
            raise GpuError("The GPU's work on this frame was lost to an earlier error.")
        return request.outputs

    def _enqueue(self, lane: Lane, slots: int, selection: Selection, end: Callable[[str], None]) -> None:
        engine, kernels = self._engine, self._kernels
        for group in self._groups(slots):
            kernels.cut(lane, group, engine.tiles)
            end("tile")
            engine.enqueue(len(group))
            end("infer")
            kernels.select(lane, group, engine.outputs[0], engine.outputs[1], selection)
            end("suppress")

    def _groups(self, slots: int) -> list[range]:
        return [range(first, min(first + self.batch, slots)) for first in range(0, slots, self.batch)]

    def _free_launch(self) -> _Launch:
        self._launches.rotate(-1)
        launch = self._launches[-1]
        if launch.request is None and launch.steps:  # it failed part way
            self._stream.synchronize()
        self._finish(launch)
        launch.steps = []
        return launch

    def _finish(self, launch: _Launch) -> None:
        """It waits for this launch alone, and the GPU goes on with the next."""
        request, launch.request = launch.request, None
        if request is None:
            return
        with launch.held:
            launch.events[len(launch.steps) - 1].synchronize()
        ms = dict.fromkeys(launch.steps[1:], 0.0)
        for step, (before, after) in zip(launch.steps[1:], pairwise(launch.events), strict=False):
            ms[step] += after.time_since(before)
        request.outputs, launch.steps = TileOutputs(*launch.lane.read(), ms), []

    def _scores(self, picture: Picture, slots: Slots) -> TileOutputs:
        """The tiles are cut on the GPU, and their low-resolution scores come down to be blended."""
        watch, scores, lane = Stopwatch(), [], self._free_launch().lane
        with self._uploads.on_device(picture, self._stream) as frame:
            engine, (buffer,) = self._engine, self._engine.outputs
            lane.send(frame, slots, self._stream)
            for group in self._groups(len(slots)):
                host = buffer.host(np.float32, len(group), *engine.shapes[0])
                try:
                    self._kernels.cut(lane, group, engine.tiles)
                    engine.enqueue(len(group))
                    self._gpu.cuda.memcpy_dtoh_async(host, buffer.address, self._stream)
                finally:
                    self._stream.synchronize()
                scores += list(host.copy())
        watch.lap("infer")
        return TileOutputs(scores, [], watch.ms)

    def infer(self, tiles: Image, class_mask: Floats | None) -> list[Floats]:
        with self._gpu.current():
            return self._engine.infer(tiles, class_mask)

    def cut(self, picture: Picture, slots: Slots) -> Image:
        """The tile kernel alone, on up to a batch of slots: for checks."""
        tiles = np.empty((len(slots), *self.config.input_size[::-1], 3), np.uint8)
        with self._gpu.current(), self._uploads.on_device(picture, self._stream) as frame:
            lane = self._free_launch().lane
            lane.send(frame, slots, self._stream)
            self._kernels.cut(lane, range(len(slots)), self._engine.tiles)
            self._stream.synchronize()
            self._gpu.cuda.memcpy_dtoh(tiles, self._engine.tiles.address)
        return tiles

    def close(self) -> None:
        self._owned.close()

    def _unload(self) -> None:
        with suppress(GpuError), self._gpu.current():  # the engine must not go while it runs
            self._stream.synchronize()
        with self._gpu.current():
            while self._launches:
                self._launches.pop().held.close()
            for name in ("_replays", "_engine"):
                if hasattr(self, name):
                    getattr(self, name).close()
            for name in ("_replays", "_engine", "_kernels", "_stream"):
                vars(self).pop(name, None)
