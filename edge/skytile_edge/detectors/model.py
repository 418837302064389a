"""What a detector and a segmenter share: a bundle, its tile plan, and the back end that runs it."""

import threading
import weakref
from abc import ABC, abstractmethod
from contextlib import ExitStack
from typing import Any, Generic, TypeVar

from numpy.typing import NDArray

from skytile_edge.backends import open_backend
from skytile_edge.backends.base import Backend
from skytile_edge.boxes import Size
from skytile_edge.detectors.inference import F, Inference, Passes
from skytile_edge.errors import InputError
from skytile_edge.formats.bundle import Bundle
from skytile_edge.formats.runlog import RunSettings
from skytile_edge.picture import Picture
from skytile_edge.sensors.device import describe_device
from skytile_edge.sensors.monitor import power_mode
from skytile_edge.tiling.plan import TilePlan, check_overlap, format_size

MAX_BATCH = 64

T = TypeVar("T", bound="TiledModel[Any]")


class TiledModel(ABC, Generic[F]):
    """Calls from several threads take turns, since they share one input buffer. `close`, or the end of a
    `with` block, gives a GPU's memory back at once.
    """

    task: str
    _JOINING: str
    """What the step that joins the tiles is called in a result's `ms`."""

    def __init__(
        self,
        bundle: Bundle,
        tiles: str | None,
        overlap: float | None,
        backend: str | Backend,
        precision: str | None,
        batch: int | None,
        screen: bool,
    ) -> None:
        manifest = bundle.manifest
        if manifest.task != self.task:
            raise InputError(
                f"{bundle.folder} is a bundle for the task {manifest.task}, and this needs {self.task}."
            )
        self.bundle, self.class_names = bundle, tuple(manifest.classes)
        overlap = manifest.tiling.overlap if overlap is None else overlap
        check_overlap(overlap)
        self._tiling = manifest.run_tiling.with_grid(tiles).model_copy(update={"overlap": overlap})
        check_batch(batch, bundle)
        self.backend = (
            open_backend(backend, bundle, precision, batch, screen) if isinstance(backend, str) else backend
        )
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
        mode = power_mode()
        return describe_device() | self.backend.device | ({"power_mode": mode} if mode else {})

    def plan(self, frame: Size, tiles: str | None = None) -> TilePlan:
        """The tiles that a frame of this width and height gets."""
        manifest = self.bundle.manifest
        return self._tiling.with_grid(tiles).plan(frame, manifest.input_size, manifest.resize)

    def grid_name(self, frame: Size) -> str:
        """The `--tiles` that gives a frame of this size its plan."""
        return self._tiling.tiles if format_size(self.plan(frame).grid) == self._tiling.tiles else "auto"

    def submit(self, image: Picture | NDArray[Any], tiles: str | None = None) -> Inference[F]:
        """Start on one frame. `tiles` runs that grid's tiles instead, for this frame alone."""
        return self._start(self._passes(image, tiles))

    @abstractmethod
    def _passes(self, image: Picture | NDArray[Any], tiles: str | None) -> Passes[F]:
        """The result that it returns has no times yet."""

    def _start(self, passes: Passes[F]) -> Inference[F]:
        return Inference(passes, self._turn, self._JOINING)

    def close(self) -> None:
        with self._turn:
            self._release()

    def __enter__(self: T) -> T:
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
