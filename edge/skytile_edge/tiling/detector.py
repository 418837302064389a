"""A frame in, merged boxes out."""

import time
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skytile_edge.backends.base import Backend
from skytile_edge.boxes import Detections, Image
from skytile_edge.errors import InputError
from skytile_edge.formats.bundle import Bundle, class_ids
from skytile_edge.tiling.merge import MERGES
from skytile_edge.tiling.model import TiledModel
from skytile_edge.tiling.pixels import as_bgr
from skytile_edge.tiling.plan import Window, place
from skytile_edge.tiling.selection import Job, Selection


class Detector(TiledModel):
    """A bundle, ready to be called on BGR arrays of any size. Settings left as None are the bundle's."""

    task = "detect"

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
        manifest, names = bundle.manifest, bundle.manifest.classes
        if not 0 < conf <= 1:
            raise InputError(f"--conf is {conf}. Give a score above 0 and up to 1, such as 0.25.")
        if merge not in MERGES:
            raise InputError(f"--merge is {merge!r}. Give one of: {', '.join(MERGES)}.")
        self.conf, self._merge = conf, MERGES[merge]
        classes = manifest.default_classes if classes is None else classes
        wanted = None if classes is None else class_ids(classes, names)
        mask = np.zeros(len(names), np.float32)
        mask[slice(None) if wanted is None else wanted] = 1
        self._selection = Selection(conf, mask, None if manifest.nms_free else self._merge.tile_iou)

        super().__init__(bundle, tiles, overlap, backend, precision, batch, screen)
        kept = None if wanted is None else [names[index] for index in wanted]
        self.settings = self.settings.model_copy(update={"conf": conf, "merge": merge, "classes": kept})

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
