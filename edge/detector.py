"""A frame in, merged boxes out."""

import threading
import time
import weakref
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge.backends import open_backend
from edge.backends.base import Backend
from edge.boxes import Detections, Image
from edge.bundle import Bundle, class_ids
from edge.device import describe_device
from edge.errors import InputError
from edge.merge import MERGES
from edge.pixels import as_bgr
from edge.runlog import RunSettings
from edge.selection import Job, Selection
from edge.sensors.monitor import power_mode
from edge.tiles import Size, TilePlan, Window, check_overlap, format_grid, parse_grid, place, plan_tiles

MAX_BATCH = 64


class Detector:
    """A bundle, ready to be called on BGR arrays of any size. Settings left as None are the bundle's.

    Calls from several threads take turns, since they share one input buffer. `close`, or the end of a
    `with` block, gives a GPU's memory back at once.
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
        backend: str | Backend = "auto",
        precision: str | None = None,
        batch: int | None = None,
        screen: bool = True,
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
        check_batch(batch, bundle)
        self._merge = MERGES[merge]

        classes = manifest.default_classes if classes is None else classes
        wanted = None if classes is None else class_ids(classes, self.class_names)
        mask = np.zeros(len(self.class_names), np.float32)
        mask[slice(None) if wanted is None else wanted] = 1
        self._selection = Selection(conf, mask, None if manifest.nms_free else self._merge.tile_iou)

        self.backend = (
            open_backend(backend, bundle, precision, batch, screen) if isinstance(backend, str) else backend
        )
        self._release = weakref.finalize(self, self.backend.close)
        self._turn = threading.Lock()
        self.settings = RunSettings(
            conf=conf,
            tiles=format_grid(self._grid),
            overlap=self._overlap,
            merge=merge,
            classes=None if wanted is None else [self.class_names[index] for index in wanted],
            backend=self.backend.name,
            precision=self.backend.precision,
            variant=self.backend.variant,
            screened=manifest.variants[self.backend.variant].screened,
            batch=self.backend.batch,
        )

    @property
    def device(self) -> dict[str, Any]:
        mode = power_mode()
        return describe_device() | self.backend.device | ({"power_mode": mode} if mode else {})

    def plan(self, frame: Size, tiles: str | None = None) -> TilePlan:
        """The tiles that a frame of this width and height gets."""
        manifest, grid = self.bundle.manifest, self._grid if tiles is None else parse_grid(tiles)
        return plan_tiles(frame, grid, self._overlap, manifest.input_size, manifest.resize)

    def __call__(self, image: NDArray[Any], tiles: str | None = None) -> Detections:
        """Detect in one frame. `tiles` sets another grid for this call alone."""
        with self._turn:
            start, frame = time.perf_counter(), as_bgr(image)
            plan = self.plan((frame.shape[1], frame.shape[0]), tiles)
            return self._detect(frame, list(zip(plan.windows, plan.placements, strict=True)), start)

    def in_windows(self, frame: Image, windows: Sequence[Window]) -> Detections:
        """Detect in some parts of an 8-bit BGR frame. Each window must lie inside it."""
        manifest = self.bundle.manifest
        with self._turn:
            jobs = [(window, place(window.size, manifest.input_size, manifest.resize)) for window in windows]
            return self._detect(frame, jobs, time.perf_counter())

    def _detect(self, frame: Image, jobs: Sequence[Job], start: float) -> Detections:
        found, saturated, ms = self.backend.detect(frame, jobs, self._selection)
        rows = self._merge.across(found, [window for window, _ in jobs])
        total = (time.perf_counter() - start) * 1000
        ms["merge"] += total - sum(ms.values())
        return Detections.from_rows(rows, self.class_names, saturated, ms | {"total": total})

    def close(self) -> None:
        with self._turn:
            self._release()

    def __enter__(self) -> "Detector":
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()


def check_batch(batch: int | None, bundle: Bundle) -> None:
    if batch is not None and not 1 <= batch <= MAX_BATCH:
        raise InputError(f"--batch is {batch}. Give a number of tiles from 1 to {MAX_BATCH}.")
    if batch is not None and bundle.manifest.batch not in (None, batch):
        raise InputError(
            f"--batch is {batch}, and this model's graph is fixed at {bundle.manifest.batch}. Leave it out."
        )
