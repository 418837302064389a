"""What every back end offers. One that tiles on the CPU writes only `infer`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from skytile_edge.backends.stopwatch import Stopwatch
from skytile_edge.boxes import Floats, Image
from skytile_edge.errors import UnavailableError
from skytile_edge.formats.bundle import Bundle
from skytile_edge.formats.manifest import CLASS_MASK, TILES, Role
from skytile_edge.picture import Picture
from skytile_edge.sizes import Size
from skytile_edge.tiling.pixels import write_slot
from skytile_edge.tiling.plan import Slots, plan_scout
from skytile_edge.tiling.selection import Selection, select

_MAX_GPU_BATCH = 16


@dataclass(frozen=True)
class BackendConfig:
    """What a back end is asked to run."""

    bundle: Bundle
    variant: str
    batch: int | None = None
    simulate: bool = False
    """For the accuracy gate: do the variant's own arithmetic, however slow that is on this device."""
    role: Role = "tile"

    @property
    def input_size(self) -> Size:
        manifest = self.bundle.manifest
        if manifest.zoom and self.role in ("scout", "sheet"):
            return manifest.zoom.size_for(self.role)
        return manifest.input_size

    @property
    def gpu_batch(self) -> int:
        """A GPU takes the tiles of the bundle's own plan as one batch, and as many sheets."""
        manifest, plan = self.bundle.manifest, self.bundle.manifest.plan
        if self.role == "scout" and manifest.zoom:
            plan = plan_scout(plan, manifest.zoom.scale, manifest.zoom.scout_size, manifest.resize)
        return manifest.batch or self.batch or min(len(plan.windows), _MAX_GPU_BATCH)

    def model(self) -> bytes:
        return self.bundle.model(self.variant, self.role)


class TileOutputs(NamedTuple):
    tiles: list[Floats]
    """For each job: its rows in frame pixels, best first; or a segmenter's logits."""
    cutoffs: list[float]
    """For each input: boxes that score under this may be missing."""
    ms: dict[str, float]


@dataclass(eq=False)
class Request:
    """One pass over a frame, between `submit` and `collect`."""

    picture: Picture
    slots: Slots
    selection: Selection | None
    """None for a segmenter."""
    outputs: TileOutputs | None = None
    """Set where the work had to be finished before it was collected."""


class Backend(ABC):
    name: str
    is_gpu = False
    is_asynchronous = False
    """It works between `submit` and `collect`, and leaves the CPU free meanwhile."""
    version: str
    batch: int
    """Tiles in one call of the network."""
    capacity: int
    """The most tiles that `infer` takes at once."""

    def __init__(self, config: BackendConfig) -> None:
        self.config, self.bundle, self.variant = config, config.bundle, config.variant
        self.precision = config.bundle.manifest.variants[config.variant].precision
        """The precision that really runs."""
        self.warnings: list[str] = []
        """What the user should be told of how it runs."""
        self.device: dict[str, str] = {}
        """What it adds to the device's description."""
        self._input: Image | None = None

    @staticmethod
    @abstractmethod
    def require() -> None:
        """Raises UnavailableError unless this device has what the back end needs."""

    @classmethod
    def is_available(cls) -> bool:
        try:
            cls.require()
        except UnavailableError:
            return False
        return True

    @classmethod
    def choose(cls, bundle: Bundle, variants: list[str], batch: int | None) -> str:
        """Of the variants that it could run at one precision."""
        return variants[0]

    def beside(self, role: Role) -> "Backend":
        """Another of the same variant's graphs. Close that one first."""
        return type(self)(replace(self.config, role=role))

    @abstractmethod
    def infer(self, tiles: Image, class_mask: Floats | None) -> list[Floats]:
        """N × H × W × 3 tiles to the bundle's `outputs`. A segmenter has no `class_mask`."""

    def submit(self, request: Request) -> None:  # noqa: B027 - a CPU does all of its work in `collect`
        """Start the work, and return at once. The frame must stay as it is until it is collected."""

    def collect(self, request: Request) -> TileOutputs:
        """Wait for the work to end."""
        selection, watch = request.selection, Stopwatch()
        found, cutoffs = list[Floats](), list[float]()
        if self._input is None:
            self._input = np.empty((self.capacity, *self.config.input_size[::-1], 3), np.uint8)
        for first in range(0, len(request.slots), self.capacity):
            group = request.slots[first : first + self.capacity]
            for jobs, slot in zip(group, self._input, strict=False):
                write_slot(request.picture.bgr(), jobs, slot)
            watch.lap("tile")
            outputs = self.infer(self._input[: len(group)], selection.class_mask if selection else None)
            watch.lap("infer")
            if selection is None:
                found += list(outputs[0])
                continue
            # OpenVINO 2025.1 may give several for an input, of which the best is the one.
            cutoffs += outputs[1].reshape(len(group), -1).max(axis=1).tolist()
            for rows, jobs in zip(outputs[0], group, strict=True):
                found += select(rows, jobs, selection)
            watch.lap("merge")
        return TileOutputs(found, cutoffs, watch.ms)

    def prefetch(self, picture: Picture) -> None:
        """Called from the decoding thread with a frame that `submit` may get next, unchanged."""
        picture.bgr()

    def close(self) -> None:  # noqa: B027
        """Free what Python's collector does not see."""


def feed(tiles: Image, class_mask: Floats | None) -> dict[str, Image | Floats]:
    return {TILES: tiles} if class_mask is None else {TILES: tiles, CLASS_MASK: class_mask}


def padded(tiles: Image, batch: int) -> Image:
    """For a network whose batch size is fixed."""
    return tiles if len(tiles) == batch else np.resize(tiles, (batch, *tiles.shape[1:]))
