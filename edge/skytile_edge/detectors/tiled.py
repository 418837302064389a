"""What a detector and a segmenter share: a bundle, its tile plan, and the back end that runs it."""

import threading
import weakref
from abc import abstractmethod
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skytile_edge.backends import open_backend
from skytile_edge.backends.base import Backend
from skytile_edge.chip import ChipShape
from skytile_edge.detectors.inference import F, Inference, Passes
from skytile_edge.detectors.model import Model
from skytile_edge.errors import InputError
from skytile_edge.formats.bundle import Bundle
from skytile_edge.formats.runlog import RunSettings
from skytile_edge.options import ModelOptions
from skytile_edge.picture import Picture
from skytile_edge.sizes import Size, format_size
from skytile_edge.tiling.plan import TilePlan

_MOST_TILES, _LARGEST_CHIP_PX, _WIDEST_STRIP_PX = 32, 2200, 192


class TiledModel(Model[F]):
    """Calls from several threads take turns, since they share one input buffer. `close`, or the end of a
    `with` block, gives a GPU's memory back at once.
    """

    _JOINING: str
    """What the step that joins the tiles is called in a result's `ms`."""

    def __init__(self, bundle: Bundle, options: ModelOptions, opened: Backend | None) -> None:
        """`opened` is a back end to use in place of the one that the options would open."""
        manifest = bundle.manifest
        if manifest.task != self.task:
            raise InputError(
                f"{bundle.folder} is a bundle for the task {manifest.task}, and this needs {self.task}."
            )
        self.bundle, self.class_names = bundle, tuple(manifest.classes)
        overlap = manifest.tiling.overlap if options.overlap is None else options.overlap
        self._tiling = manifest.run_tiling.with_grid(options.tiles).model_copy(update={"overlap": overlap})
        check_batch(options.batch, bundle)
        self.backend = opened or open_backend(bundle, options)
        self.hash, self.warnings = bundle.hash, [*manifest.notes, *self.backend.warnings]
        self.usual_frame, self.licence = manifest.tiling.frame, manifest.source.licence
        self.max_in_flight = 2 if self.backend.is_asynchronous else 1
        self._owned = ExitStack()
        self._owned.callback(self.backend.close)
        self._release = weakref.finalize(self, self._owned.close)
        self._turn = threading.Lock()
        self.settings = RunSettings(
            tiles=self.grid_name(manifest.tiling.frame),
            overlap=overlap,
            backend=self.backend.name,
            precision=self.backend.precision,
            variant=self.backend.variant,
            screened=manifest.variants[self.backend.variant].screened,
            batch=self.backend.batch,
        )

    @property
    def device(self) -> dict[str, Any]:
        return super().device | self.backend.device

    def prefetch(self, picture: Picture) -> None:
        self.backend.prefetch(picture)

    def plan(self, frame: Size, tiles: str | None = None) -> TilePlan:
        manifest = self.bundle.manifest
        return self._tiling.with_grid(tiles).plan(frame, manifest.input_size, manifest.resize)

    def grid_name(self, frame: Size) -> str:
        return self._tiling.tiles if format_size(self.plan(frame).grid) == self._tiling.tiles else "auto"

    def chip_shape(self, px_m: float) -> ChipShape:
        """Whole tiles that fill the network's input, with as wide a strip between chips as between tiles."""
        overlap = self._tiling.overlap
        tile = np.divide(self.bundle.manifest.input_size, self._tiling.scale or 1)
        counts = np.arange(1, _MOST_TILES + 1)[:, None]
        # For each count of tiles, the inverse of `spans`. Its rounding needs a pixel to spare.
        sizes = (tile * (counts / (1 + 2 * overlap * (counts - 1) / counts))).astype(int) - (counts > 1)
        fits = np.array([self.plan((width, height)).grid for width, height in sizes.tolist()]) == counts
        lengths = []
        for axis in (0, 1):
            shortest, *others = sizes[fits[:, axis], axis].tolist() or [int(sizes[-1, axis])]
            lengths.append((shortest, *(each for each in others if each <= _LARGEST_CHIP_PX)))
        strips = np.minimum(2 * overlap * tile / (1 + overlap), _WIDEST_STRIP_PX)
        return ChipShape(lengths[0], lengths[1], (int(strips[0]), int(strips[1])))

    def submit(self, image: Picture | NDArray[Any], tiles: str | None = None) -> Inference[F]:
        return self._start(self._passes(image, tiles))

    @abstractmethod
    def _passes(self, image: Picture | NDArray[Any], tiles: str | None) -> Passes[F]:
        """The result that it returns has no times yet."""

    def _start(self, passes: Passes[F]) -> Inference[F]:
        return Inference(passes, self._turn, self._JOINING)

    def close(self) -> None:
        with self._turn:
            self._release()


def check_batch(batch: int | None, bundle: Bundle) -> None:
    if batch is not None and bundle.manifest.batch not in (None, batch):
        raise InputError(
            f"--batch is {batch}, and this model's graph is fixed at {bundle.manifest.batch}. Leave it out."
        )
