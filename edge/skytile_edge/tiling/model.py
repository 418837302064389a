"""What a detector and a segmenter share: a bundle, its tile plan, and the back end that runs it."""

import threading
import time
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Generic, TypeVar

from numpy.typing import NDArray

from skytile_edge.backends import open_backend
from skytile_edge.backends.base import Backend, Request, TileOutputs
from skytile_edge.detections import Found
from skytile_edge.errors import InputError
from skytile_edge.formats.bundle import Bundle
from skytile_edge.formats.runlog import RunSettings
from skytile_edge.sensors.device import describe_device
from skytile_edge.sensors.monitor import power_mode
from skytile_edge.tiling.pixels import as_bgr
from skytile_edge.tiling.plan import Size, TilePlan, check_overlap, format_grid, parse_grid, plan_tiles
from skytile_edge.tiling.selection import Selection

MAX_BATCH = 64

T = TypeVar("T", bound="TiledModel[Any]")
F = TypeVar("F", bound=Found, covariant=True)


class TiledModel(ABC, Generic[F]):
    """Calls from several threads take turns, since they share one input buffer. `close`, or the end of a
    `with` block, gives a GPU's memory back at once.
    """

    task: str
    _JOINING: str
    """What the step that joins the tiles is called in a result's `ms`."""
    _selection: Selection | None = None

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
        self._grid = parse_grid(manifest.tiling.tiles if tiles is None else tiles)
        self._overlap = manifest.tiling.overlap if overlap is None else overlap
        check_overlap(self._overlap)
        check_batch(batch, bundle)
        self.backend = (
            open_backend(backend, bundle, precision, batch, screen) if isinstance(backend, str) else backend
        )
        self._release = weakref.finalize(self, self.backend.close)
        self._turn = threading.Lock()
        self.settings = RunSettings(
            tiles=format_grid(self._grid),
            overlap=self._overlap,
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

    def submit(self, image: NDArray[Any], tiles: str | None = None) -> "Inference[F]":
        """Start on one frame, in its plan's tiles. `tiles` sets another grid for this frame alone."""
        start, frame = time.perf_counter(), as_bgr(image)
        plan = self.plan((frame.shape[1], frame.shape[0]), tiles)
        jobs = list(zip(plan.windows, plan.placements, strict=True))
        return Inference(self, Request(frame, jobs, self._selection), time.perf_counter() - start)

    @abstractmethod
    def _join(self, request: Request, outputs: TileOutputs) -> F:
        """The tiles' outputs as the frame's result, which has no times yet."""

    def close(self) -> None:
        with self._turn:
            self._release()

    def __enter__(self: T) -> T:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()


class Inference(Generic[F]):
    """One frame on its way through a model. `wait` needs the back end, and `result` only the CPU."""

    def __init__(self, model: TiledModel[F], request: Request, spent_s: float = 0.0) -> None:
        self._model, self._request, self._spent_s = model, request, spent_s
        self._outputs: TileOutputs | None = None
        with self._backend() as backend:
            backend.submit(request)

    def wait(self) -> TileOutputs:
        if self._outputs is None:
            with self._backend() as backend:
                self._outputs = backend.collect(self._request)
        return self._outputs

    def result(self) -> F:
        """Its times are this frame's own: whatever the caller did between the calls is not in them."""
        outputs, joining = self.wait(), self._model._JOINING
        start, found = time.perf_counter(), self._model._join(self._request, outputs)
        unassigned_ms = max(0.0, self._spent_s * 1000 - sum(outputs.ms.values()))
        joining_ms = outputs.ms.get(joining, 0.0) + unassigned_ms + (time.perf_counter() - start) * 1000
        ms = outputs.ms | {joining: joining_ms}
        return replace(found, ms=ms | {"total": sum(ms.values())})

    @contextmanager
    def _backend(self) -> Iterator[Backend]:
        with self._model._turn:
            start = time.perf_counter()
            yield self._model.backend
            self._spent_s += time.perf_counter() - start


def check_batch(batch: int | None, bundle: Bundle) -> None:
    if batch is not None and not 1 <= batch <= MAX_BATCH:
        raise InputError(f"--batch is {batch}. Give a number of tiles from 1 to {MAX_BATCH}.")
    if batch is not None and bundle.manifest.batch not in (None, batch):
        raise InputError(
            f"--batch is {batch}, and this model's graph is fixed at {bundle.manifest.batch}. Leave it out."
        )
