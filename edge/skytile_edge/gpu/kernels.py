"""Launches the kernels of `kernels.cu`, and owns the memory that they work in."""

from pathlib import Path
from typing import Any

import numpy as np

from skytile_edge.gpu.context import Buffer, Gpu
from skytile_edge.gpu.lane import Lane
from skytile_edge.sizes import Size
from skytile_edge.tiling.selection import Selection

SOURCE = Path(__file__).with_suffix(".cu")
MAX_BOXES = 4096
"""Of one slot, before suppression. Past it the best are kept, and the slot is run again in halves."""
DEFINES = (f"-DMAX_BOXES={MAX_BOXES}",)
NAMES = ("cut_slots", "compact_candidates", "rank_candidates", "mark_overlaps", "keep_boxes")
_KEY_BYTES = 8
_NEVER = 2.0  # no IoU reaches it
_SWEEP_THREADS = 512


class Kernels:
    """Call every method with the GPU's context current. They only queue work on `stream`."""

    def __init__(
        self, gpu: Gpu, cubin: bytes, stream: Any, input_size: Size, per_slot: int, batch: int, row_width: int
    ) -> None:
        self._row_width = row_width
        self._stream, self._size, self._per_slot = stream, input_size, per_slot
        self._module = gpu.cuda.module_from_buffer(cubin)
        self._functions = {name: self._module.get_function(name) for name in NAMES}
        self.max_boxes = min(MAX_BOXES, _blocks(per_slot, 32) * 32)
        self._keys = gpu.allocate(batch * per_slot * _KEY_BYTES)
        self._ranked = gpu.allocate(batch * self.max_boxes * row_width * 4)
        self._marks = gpu.allocate(batch * self.max_boxes * self.max_boxes // 8)
        self._counts = gpu.allocate(batch * 4)
        gpu.cuda.memset_d32_async(self._counts.address, 0, batch, stream)

    def cut(self, lane: Lane, group: range, inputs: Buffer) -> None:
        """Write the lane's slots of `group` into `inputs`."""
        width, height = self._size
        grid = _blocks(width, 32), _blocks(height, 8), len(group)
        table = map(np.uintp, (lane.frame, lane.first_job(group.start), lane.jobs))
        self._launch("cut_slots", grid, (32, 8, 1), *table, inputs, width, height)

    def select(
        self, lane: Lane, group: range, candidates: Buffer, cutoffs: Buffer, selection: Selection
    ) -> None:
        count, ranked = len(group), (self._ranked, self.max_boxes, self._counts)
        shape, width = ((_blocks(self._per_slot, 128), count, 1), (128, 1, 1)), self._row_width
        rows = candidates, self._per_slot, width
        self._launch("compact_candidates", *shape, *rows, float(selection.conf), self._keys, self._counts)
        self._launch("rank_candidates", *shape, *rows, self._keys, *ranked)
        threshold = _NEVER if selection.tile_iou is None else selection.tile_iou
        grid = self.max_boxes // 32, _blocks(self.max_boxes // 32, 8), count
        self._launch("mark_overlaps", grid, (32, 8, 1), *ranked, width, threshold, self._marks)
        places = lane.first_job(group.start), lane.jobs, lane.written, lane.summary(group.start), lane.boxes
        block = min(_SWEEP_THREADS, self.max_boxes), 1, 1
        self._launch(
            "keep_boxes", (count, 1, 1), block, *ranked, width, self._marks, cutoffs, *map(np.uintp, places)
        )

    def _launch(self, name: str, grid: tuple[int, ...], block: tuple[int, ...], *arguments: Any) -> None:
        self._functions[name](*map(_typed, arguments), grid=grid, block=block, stream=self._stream)


def _typed(argument: Any) -> Any:
    """pycuda reads an argument's C type off its numpy type."""
    if isinstance(argument, Buffer):
        return np.uintp(argument.address)
    if isinstance(argument, np.uintp):
        return argument
    return np.float32(argument) if isinstance(argument, float) else np.int32(argument)


def _blocks(threads: int, block: int) -> int:
    return -(-threads // block)
