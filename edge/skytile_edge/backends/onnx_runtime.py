"""onnxruntime on the CPU.

Two tiles side by side, each on half the cores, beat one tile on all of them: the threads of one tile
wait for each other after every layer. A tile with no partner gets all the cores.
"""

import ctypes
import mmap
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np

from skytile_edge.backends.base import Backend, BackendConfig, feed, padded
from skytile_edge.boxes import Floats, Image
from skytile_edge.errors import InputError, gist
from skytile_edge.formats.manifest import BATCH
from skytile_edge.libraries import onnxruntime
from skytile_edge.sensors.device import usable_cores

_ARENA_BYTES = 512 << 20  # address space: only the part that gets used takes memory
_USE_SHARED_ARENA = "session.use_env_allocators"
_CPU = ["CPUExecutionProvider"]


class OnnxRuntime(Backend):
    name = "onnxruntime"

    @staticmethod
    def require() -> None:
        onnxruntime()

    def __init__(self, config: BackendConfig) -> None:
        super().__init__(config)
        bundle = config.bundle
        self.version = onnxruntime().__version__
        self.batch = bundle.manifest.batch or config.batch or 1
        self._is_foreign = not bundle.manifest.variants[config.variant].runs_on(self.name)
        if self.precision == "fp16":
            self.warnings.append("onnxruntime emulates fp16 on most CPUs, so it is no faster than fp32 here.")
        model, cores = config.model(), usable_cores()
        pairs = self.batch == 1 and cores > 1
        try:
            self._alone = self._session(model, cores)
            self._pair = [self._session(model, cores // 2) for _ in range(2)] if pairs else []
        except Exception as error:  # onnxruntime's errors share no base class
            raise InputError(
                f"onnxruntime {self.version} cannot load {bundle.folder} ({gist(error)})."
            ) from None
        self.capacity = 4 if pairs else self.batch
        self._partner = _partner()

    def infer(self, tiles: Image, class_mask: Floats | None) -> list[Floats]:
        def run(session: Any, some: Image) -> list[list[Floats]]:
            batches = (some[i : i + self.batch] for i in range(0, len(some), self.batch))
            return [run_session(session, batch, class_mask, self.bundle.manifest.batch) for batch in batches]

        half = len(tiles) // 2 if self._pair else 0
        results = []
        if half:
            second_half = self._partner.submit(run, self._pair[1], tiles[half : 2 * half])
            results = run(self._pair[0], tiles[:half]) + second_half.result()
        results += run(self._alone, tiles[2 * half :])
        return [np.concatenate(parts) for parts in zip(*results, strict=True)]

    def close(self) -> None:
        self._partner.shutdown()
        self._partner = _partner()  # a closed detector may still be called

    def _session(self, model: bytes, threads: int) -> Any:
        _share_one_arena()
        options = onnxruntime().SessionOptions()
        options.intra_op_num_threads = threads
        # Its planner holds large maps long after their last use; the arena alone needs far less, as fast.
        options.enable_mem_pattern = options.enable_mem_reuse = False
        options.add_session_config_entry(_USE_SHARED_ARENA, "1")
        # Threads that spin on after a call would take a core from the next session, and from decoding.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        # Another back end's INT8 is simulated in float: fusing would quantise more than that one does.
        options.add_session_config_entry("session.disable_quant_qdq", str(int(self._is_foreign)))
        if self.batch == 1:
            options.add_free_dimension_override_by_name(BATCH, 1)
        return onnxruntime().InferenceSession(model, options, providers=_CPU)


def run_session(session: Any, tiles: Image, class_mask: Floats | None, batch: int | None) -> list[Floats]:
    """`batch` is the one that the graph fixes, if it does."""
    outputs = session.run(None, feed(padded(tiles, batch or len(tiles)), class_mask))
    return [values[: len(tiles)] for values in outputs]


def _partner() -> ThreadPoolExecutor:
    """Its thread starts with its first tile."""
    return ThreadPoolExecutor(1, "partner-tile")


@cache
def _share_one_arena() -> None:
    """The sessions never all run at once, so they can reuse each other's working memory.

    On Linux that memory is also put on 2 MB pages. A network streams through maps of tens of megabytes and
    keeps missing the address cache; most distributions give huge pages only on request.
    """
    runtime = onnxruntime()
    cpu = runtime.OrtMemoryInfo(
        "Cpu", runtime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, runtime.OrtMemType.DEFAULT
    )
    runtime.create_and_register_allocator(
        cpu, runtime.OrtArenaCfg({"initial_chunk_size_bytes": _ARENA_BYTES})
    )
    if sys.platform == "linux":
        from onnxruntime.datasets import get_example

        # The arena does not tell its address, but the first tensor that it holds lies at its start.
        options = runtime.SessionOptions()
        options.add_session_config_entry(_USE_SHARED_ARENA, "1")
        toy = runtime.InferenceSession(get_example("sigmoid.onnx"), options, providers=_CPU)
        zeros = runtime.OrtValue.ortvalue_from_numpy(np.zeros(toy.get_inputs()[0].shape, np.float32))
        address = toy.run_with_ort_values(None, {toy.get_inputs()[0].name: zeros})[0].data_ptr()
        start = ctypes.c_void_p(address - address % mmap.PAGESIZE)
        ctypes.CDLL(None).madvise(start, ctypes.c_size_t(_ARENA_BYTES), mmap.MADV_HUGEPAGE)
