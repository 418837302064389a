"""A frame in, merged boxes out."""

import threading
import time
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge.backends import open_backend
from edge.boxes import Detections, Floats
from edge.bundle import Bundle, class_ids
from edge.errors import InputError
from edge.merge import MERGES, suppress
from edge.pixels import as_bgr, to_frame, write_tile
from edge.runlog import RunSettings
from edge.tiles import Size, TilePlan, check_overlap, format_grid, parse_grid, plan_tiles

STAGES = ("tile", "infer", "merge")
MAX_BATCH = 64


class Detector:
    """A bundle, ready to be called on BGR arrays of any size. Settings left as None are the bundle's.

    Calls from several threads take turns, since they share one input buffer.
    """

    def __init__(
        self,
        bundle: Bundle,
        *,
        conf: float = 0.25,
        tiles: str | None = None,
        overlap: float | None = None,
        merge: str = "seam",
        classes: str | Iterable[str | int] | None = None,
        backend: str = "auto",
        precision: str | None = None,
        batch: int | None = None,
    ) -> None:
        manifest = bundle.manifest
        self.bundle, self.conf = bundle, conf
        self.class_names = tuple(manifest.classes)
        self._grid = parse_grid(manifest.tiling.tiles if tiles is None else tiles)
        self._overlap = manifest.tiling.overlap if overlap is None else overlap
        check_overlap(self._overlap)
        if not 0 < conf <= 1:
            raise InputError(f"--conf is {conf}. Give a score above 0 and up to 1, such as 0.25.")
        if merge not in MERGES:
            raise InputError(f"--merge is {merge!r}. Give one of: {', '.join(MERGES)}.")
        if batch is not None and not 1 <= batch <= MAX_BATCH:
            raise InputError(f"--batch is {batch}. Give a number of tiles from 1 to {MAX_BATCH}.")
        if batch is not None and manifest.batch not in (None, batch):
            raise InputError(
                f"--batch is {batch}, and this model's graph is fixed at {manifest.batch}. Leave it out."
            )
        self._merge = MERGES[merge]

        classes = manifest.default_classes if classes is None else classes
        wanted = None if classes is None else class_ids(classes, self.class_names)
        self._class_mask = np.zeros(len(self.class_names), np.float32)
        self._class_mask[slice(None) if wanted is None else wanted] = 1

        self.backend = open_backend(backend, bundle, precision or manifest.precision, batch)
        self._input = np.empty((self.backend.capacity, *manifest.input_size[::-1], 3), np.uint8)
        self._turn = threading.Lock()
        self.settings = RunSettings(
            conf=conf,
            tiles=format_grid(self._grid),
            overlap=self._overlap,
            merge=merge,
            classes=None if wanted is None else [self.class_names[index] for index in wanted],
            backend=self.backend.name,
            precision=self.backend.precision,
            batch=self.backend.batch,
        )

    def plan(self, frame: Size, tiles: str | None = None) -> TilePlan:
        """The tiles that a frame of this width and height gets."""
        manifest, grid = self.bundle.manifest, self._grid if tiles is None else parse_grid(tiles)
        return plan_tiles(frame, grid, self._overlap, manifest.input_size, manifest.resize)

    def __call__(self, image: NDArray[Any], tiles: str | None = None) -> Detections:
        """Detect in one frame. `tiles` sets another grid for this call alone."""
        with self._turn:
            watch = _Stopwatch()
            frame = as_bgr(image)
            plan = self.plan((frame.shape[1], frame.shape[0]), tiles)
            jobs = list(zip(plan.windows, plan.placements, strict=True))
            found: list[Floats] = []
            saturated = False
            for first in range(0, len(jobs), len(self._input)):
                group = jobs[first : first + len(self._input)]
                for (window, place), slot in zip(group, self._input, strict=False):
                    write_tile(frame, window, place, slot)
                watch.lap("tile")
                candidates, cutoffs = self.backend.infer(self._input[: len(group)], self._class_mask)
                watch.lap("infer")
                saturated |= bool(cutoffs.max() > self.conf)
                for (window, place), rows in zip(group, candidates, strict=True):
                    found.append(to_frame(self._suppress(rows[rows[:, 4] > self.conf]), window, place))
                watch.lap("merge")
            rows = self._merge.across(found, plan.windows)
            xyxy, score, class_id = (
                rows[:, :4].astype(np.float32),
                rows[:, 4].astype(np.float32),
                rows[:, 5].astype(int),
            )
            watch.lap("merge")
        return Detections(xyxy, score, class_id, self.class_names, saturated, watch.ms)

    def _suppress(self, rows: Floats) -> Floats:
        """A detector's own suppression, on boxes not yet clipped to their tile, as Ultralytics does it."""
        return rows if self.bundle.manifest.nms_free else suppress(rows, self._merge.tile_iou)


class _Stopwatch:
    def __init__(self) -> None:
        self.ms = dict.fromkeys((*STAGES, "total"), 0.0)
        self._last = time.perf_counter()

    def lap(self, stage: str) -> None:
        now = time.perf_counter()
        for key in (stage, "total"):
            self.ms[key] += (now - self._last) * 1000
        self._last = now
