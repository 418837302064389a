"""The memory of one pass in flight: the kernels' table of jobs, and the boxes that come back."""

from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from skytile_edge.boxes import Floats
from skytile_edge.gpu.context import Buffer, Gpu
from skytile_edge.gpu.uploads import DESCRIPTION_INTS, Uploaded
from skytile_edge.tiling.plan import Slots

_JOB_INTS, _SUMMARY_FLOATS = 8, 2
_SPARE_JOBS = 32  # a slot, so that the table of sheets need not grow with each new count of patches


class Lane:
    """Call every method with the GPU's context current. The properties are addresses on the device."""

    def __init__(self, gpu: Gpu, max_boxes: int, row_width: int) -> None:
        """`max_boxes` is for one slot."""
        self._gpu, self._max_boxes = gpu, max_boxes
        self._box_floats = row_width + 1  # and its job
        self._table: Buffer | None = None
        self._results: Buffer | None = None
        self._slots: Slots = ()
        self._jobs = 0

    def reserve(self, slots: int, jobs: int = 0) -> None:
        ints = DESCRIPTION_INTS + 2 + slots + _JOB_INTS * max(jobs, slots * _SPARE_JOBS)
        self._slots = ()
        self._table = self._gpu.at_least(self._table, 4 * ints)
        floats = slots * (_SUMMARY_FLOATS + self._max_boxes * self._box_floats)
        self._results = self._gpu.at_least(self._results, 4 * floats, mapped=True)

    def send(self, frame: Uploaded, slots: Slots, stream: Any) -> None:
        """The table is the frame's description, a count of boxes, each slot's first job, and the jobs."""
        is_new = slots is not self._slots
        if is_new:
            self._jobs = sum(map(len, slots))
            self.reserve(len(slots), self._jobs)
        assert self._table
        table = self._table.host(np.int32, DESCRIPTION_INTS + 2 + len(slots) + _JOB_INTS * self._jobs)
        table[:DESCRIPTION_INTS] = frame.description
        if is_new:
            jobs = [n for slot in slots for window, at in slot for n in (*window[:2], *window.size, *at[:4])]
            table[DESCRIPTION_INTS:] = [0, *accumulate(map(len, slots), initial=0), *jobs]
            self._slots = slots
        self._gpu.cuda.memcpy_htod_async(self._table.address, table, stream)

    @property
    def frame(self) -> int:
        assert self._table
        return self._table.address

    @property
    def written(self) -> int:
        return self.frame + 4 * DESCRIPTION_INTS

    def first_job(self, slot: int) -> int:
        return self.written + 4 * (1 + slot)

    @property
    def jobs(self) -> int:
        return self.first_job(len(self._slots) + 1)

    def summary(self, slot: int) -> int:
        assert self._results
        return self._results.address + 4 * _SUMMARY_FLOATS * slot

    @property
    def boxes(self) -> int:
        return self.summary(len(self._slots))

    def read(self) -> tuple[list[Floats], list[float]]:
        """Once the GPU has finished: each job's rows, and each slot's cutoff."""
        assert self._results
        floats = self._results.host(np.float32, self._results.size // 4)
        head = _SUMMARY_FLOATS * len(self._slots)
        count, cutoffs = int(floats[0:head:2].sum()), floats[1:head:2].tolist()
        written = floats[head : head + count * self._box_floats]
        boxes = written.reshape(count, self._box_floats).astype(np.float64)
        job = boxes[:, -1].astype(np.intp)
        rows = boxes[:, :-1].take(np.argsort(job, kind="stable"), axis=0)
        ends = np.bincount(job, minlength=self._jobs).cumsum().tolist()
        return [rows[start:end] for start, end in pairwise([0, *ends])], cutoffs
