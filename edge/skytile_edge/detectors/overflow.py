"""Runs an input again where more cells scored than its graph has candidates, so that a crowd loses no box."""

from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from skytile_edge.backends.base import Backend, Request, TileOutputs
from skytile_edge.boxes import Floats, class_iou
from skytile_edge.detectors.inference import Pass, Passes
from skytile_edge.errors import SkytileError
from skytile_edge.formats.manifest import EXACT
from skytile_edge.tiling.merge import PUBLISHED_IOU
from skytile_edge.tiling.plan import Job, Placement, Window, grid_windows
from skytile_edge.tiling.seams import merge_seams

_MAX_HALVINGS = 8
"""One that leaves both halves crowded counts twice, which bounds the cost of a threshold near zero."""
_OVERLAP = 0.15


class Overflow:
    """A crowded input goes to the bundle's graph that has no limit. Failing that, it is run in halves."""

    def __init__(self, tiles: Backend, conf: float, owned: ExitStack) -> None:
        self._tiles, self._conf, self._owned = tiles, conf, owned

    def run(self, backend: Backend, request: Request, halvings: int = _MAX_HALVINGS) -> Passes[TileOutputs]:
        outputs = yield Pass(backend, request)
        crowded = [index for index, cutoff in enumerate(outputs.cutoffs) if cutoff > self._conf]
        if not crowded or halvings <= 0:
            return outputs
        rows, cutoffs = _by_slot(outputs.tiles, request.slots), list(outputs.cutoffs)
        if roomier := self._roomier_than(backend):
            slots = [request.slots[index] for index in crowded]
            again = yield from self.run(roomier, Request(request.picture, slots, request.selection))
            for nth, found in enumerate(_by_slot(again.tiles, slots)):
                rows[crowded[nth]], cutoffs[crowded[nth]] = found, again.cutoffs[nth]
        else:
            for index in crowded:
                halves, is_tile = _halves(request.slots[index]), len(request.slots[index]) == 1
                left = halvings - min(2, len(crowded)) if is_tile else halvings
                in_halves = Request(request.picture, halves, request.selection)
                again = yield from self.run(backend, in_halves, left)
                new = [merge_seams(again.tiles, [at for ((at, _),) in halves])] if is_tile else again.tiles
                rows[index], cutoffs[index] = list(map(_with_new, rows[index], new)), max(again.cutoffs)
        return TileOutputs([each for slot in rows for each in slot], cutoffs, {})

    def _roomier_than(self, backend: Backend) -> Backend | None:
        """A sheet fits a tile's input, and a scout's may."""
        fits = np.less_equal(backend.config.input_size, self._tiles.config.input_size).all()
        return self._roomiest if fits and self._roomiest is not backend else None

    @cached_property
    def _roomiest(self) -> Backend | None:
        """Opened at the first crowd. TensorRT would need another engine, and halves cost a GPU little."""
        tiles, manifest = self._tiles, self._tiles.bundle.manifest
        if tiles.is_asynchronous or not (manifest.unlimited or manifest.variants[tiles.variant].screened):
            return None
        config = replace(tiles.config, variant=EXACT, role="unlimited" if manifest.unlimited else "tile")
        with suppress(SkytileError, OSError):  # a file that was lost must not end a flight's detection
            return self._owned.enter_context(closing(type(tiles)(config)))
        return None


def _by_slot(rows: Sequence[Floats], slots: Sequence[Sequence[Job]]) -> list[list[Floats]]:
    each = iter(rows)
    return [[next(each) for _ in jobs] for jobs in slots]


def _halves(jobs: Sequence[Job]) -> list[Sequence[Job]]:
    """Each keeps its place and its scale in the input, and the rest is padding."""
    if len(jobs) > 1:
        return [jobs[: len(jobs) // 2], jobs[len(jobs) // 2 :]]
    ((window, at),) = jobs
    halves: list[Sequence[Job]] = []
    for part in grid_windows(window.size, (2, 1) if at.width >= at.height else (1, 2), _OVERLAP):
        left, top = int(part.x1 * at.scale_x), int(part.y1 * at.scale_y)
        width, height = max(1, round(part.x2 * at.scale_x) - left), max(1, round(part.y2 * at.scale_y) - top)
        place = Placement(
            at.left + left, at.top + top, width, height, width / part.size[0], height / part.size[1]
        )
        halves.append([(Window(*np.add(part, window[:2] * 2).tolist()), place)])
    return halves


def _with_new(whole: Floats, halved: Floats) -> Floats:
    """The whole input's boxes had more context, so they stand."""
    rows = np.concatenate([whole, halved[~(class_iou(whole, halved) >= PUBLISHED_IOU).any(axis=0)]])
    return rows[np.argsort(-rows[:, 4], kind="stable")]
