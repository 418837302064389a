"""A frame in, merged boxes out."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skytile_edge.backends.base import Backend, Request, TileOutputs
from skytile_edge.boxes import Image
from skytile_edge.detections import Detections
from skytile_edge.errors import InputError
from skytile_edge.formats.bundle import Bundle, class_ids
from skytile_edge.options import ModelOptions
from skytile_edge.tiling.merge import MERGES
from skytile_edge.tiling.model import Inference, TiledModel
from skytile_edge.tiling.plan import Window, place
from skytile_edge.tiling.selection import Selection


class Detector(TiledModel[Detections]):
    """A bundle, ready to be called on BGR arrays of any size. Settings left as None are the bundle's."""

    task, _JOINING = "detect", "merge"

    def __init__(
        self,
        bundle: Bundle,
        *,
        conf: float = ModelOptions.conf,
        tiles: str | None = None,
        overlap: float | None = None,
        merge: str = ModelOptions.merge,
        classes: str | Iterable[str | int] | None = None,
        backend: str | Backend = ModelOptions.backend,
        precision: str | None = None,
        batch: int | None = None,
        screen: bool = ModelOptions.screen,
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
        return self.submit(image, tiles).result()

    def in_windows(self, frame: Image, windows: Sequence[Window]) -> Detections:
        """Detect in some parts of an 8-bit BGR frame. Each window must lie inside it."""
        manifest = self.bundle.manifest
        jobs = [(window, place(window.size, manifest.input_size, manifest.resize)) for window in windows]
        return Inference(self, Request(frame, jobs, self._selection)).result()

    def _join(self, request: Request, outputs: TileOutputs) -> Detections:
        rows = self._merge.across(outputs.tiles, [window for window, _ in request.jobs])
        return Detections.from_rows(rows, self.class_names, outputs.saturated, {})
