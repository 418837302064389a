"""Launches the kernels of `kernels.cu`, and owns the memory that they work in."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from skytile_edge.boxes import Floats
from skytile_edge.gpu.context import Buffer, Gpu
from skytile_edge.tiling.plan import Size
from skytile_edge.tiling.selection import Job, Selection

SOURCE = Path(__file__).with_suffix(".cu")
MAX_BOXES = 4096
"""Of one tile, before suppression. Past it the best are kept, and the frame is marked as saturated."""
DEFINES = (f"-DMAX_BOXES={MAX_BOXES}",)
ROW_BYTES, _JOB_BYTES = 24, 32
_NEVER = 2.0  # no IoU reaches it


class Kernels:
    """Call every method with the GPU's context current. All but `boxes` only queue work on `stream`."""

    def __init__(
        self, gpu: Gpu, cubin: bytes, stream: Any, input_size: Size, per_tile: int, batch: int
    ) -> None:
        self._gpu, self._stream, self._size, self._per_tile = gpu, stream, input_size, per_tile
        self._module = gpu.cuda.module_from_buffer(cubin)
        self._functions = {
            name: self._module.get_function(name)
            for name in ("cut_tiles", "rank_candidates", "mark_overlaps", "keep_boxes")
        }
        self._max_boxes = min(MAX_BOXES, _blocks(per_tile, 32) * 32)
        self._ranked = gpu.allocate(batch * self._max_boxes * ROW_BYTES)
        self._marks = gpu.allocate(batch * self._max_boxes * self._max_boxes // 8)
        self._counts = gpu.allocate(batch * 4)
        gpu.cuda.memset_d32_async(self._counts.address, 0, batch, stream)
        self._jobs = gpu.allocate(batch * _JOB_BYTES, pinned=True)
        self._results = gpu.allocate(batch * self._result_bytes, pinned=True)
        self._planned: Sequence[Job] = ()

    def plan(self, jobs: Sequence[Job]) -> None:
        """Send the windows, unless they are the last frame's."""
        if jobs != self._planned:
            self._planned = ()
            self._jobs = self._gpu.at_least(self._jobs, len(jobs) * _JOB_BYTES)
            self._results = self._gpu.at_least(self._results, len(jobs) * self._result_bytes)
            table = self._jobs.host(np.int32, len(jobs), 8)
            table[:] = [(*window[:2], *window.size, *place[:4]) for window, place in jobs]
            self._gpu.cuda.memcpy_htod_async(self._jobs.address, table, self._stream)
            self._planned = jobs

    def cut(self, frame: Buffer, frame_width: int, group: range, tiles: Buffer) -> None:
        """Write the planned jobs of `group` into `tiles`."""
        width, height = self._size
        grid = _blocks(width, 32), _blocks(height, 8), len(group)
        self._launch(
            "cut_tiles", grid, (32, 8, 1), frame, frame_width, self._job(group), tiles, width, height
        )

    def select(self, candidates: Buffer, cutoffs: Buffer, group: range, selection: Selection) -> None:
        count, conf, ranked = len(group), float(selection.conf), (self._ranked, self._max_boxes, self._counts)
        grid = _blocks(self._per_tile, 128), count, 1
        self._launch("rank_candidates", grid, (128, 1, 1), candidates, self._per_tile, conf, *ranked)
        threshold = _NEVER if selection.tile_iou is None else selection.tile_iou
        grid = self._max_boxes // 32, _blocks(self._max_boxes // 32, 8), count
        self._launch("mark_overlaps", grid, (32, 8, 1), *ranked, threshold, self._marks)
        results = np.uintp(self._results.address + group.start * self._result_bytes)
        rest = self._marks, cutoffs, conf, self._job(group), results
        self._launch("keep_boxes", (count, 1, 1), (1, 1, 1), *ranked, *rest)

    def download(self) -> None:
        self._gpu.cuda.memcpy_dtoh_async(self._table(), self._results.address, self._stream)

    def boxes(self) -> tuple[list[Floats], bool]:
        """Once the stream has finished: each tile's rows, and whether any was saturated."""
        table = self._table()
        return [rows[1 : 1 + int(rows[0, 0])].astype(np.float64) for rows in table], bool(
            table[:, 0, 1].any()
        )

    @property
    def _result_bytes(self) -> int:
        return (1 + self._max_boxes) * ROW_BYTES

    def _table(self) -> Floats:
        return self._results.host(np.float32, len(self._planned), 1 + self._max_boxes, 6)

    def _job(self, group: range) -> np.uintp:
        return np.uintp(self._jobs.address + group.start * _JOB_BYTES)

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
