"""What every back end offers. One that tiles on the CPU writes only `infer`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skytile_edge.backends.stopwatch import Stopwatch
from skytile_edge.boxes import Floats, Image
from skytile_edge.formats.bundle import CLASS_MASK, TILES, Bundle
from skytile_edge.tiling.pixels import write_tile
from skytile_edge.tiling.selection import Job, Selection, select


@dataclass(frozen=True)
class BackendConfig:
    """What a back end is asked to run."""

    bundle: Bundle
    variant: str
    batch: int | None = None
    simulate: bool = False
    """For the accuracy gate: do the variant's own arithmetic, however slow that is on this device."""


class TileBoxes(NamedTuple):
    rows: list[Floats]
    """For each tile, in frame pixels, best first."""
    saturated: bool
    ms: dict[str, float]


class Backend(ABC):
    name: str
    is_gpu = False
    version: str
    batch: int
    """Tiles in one call of the network."""
    capacity: int
    """The most tiles that `infer` takes at once."""

    def __init__(self, setup: BackendConfig) -> None:
        self.bundle, self.variant = setup.bundle, setup.variant
        self.precision = setup.bundle.manifest.variants[setup.variant].precision
        """The precision that really runs."""
        self.notes: list[str] = []
        """What the user should be told of how it runs."""
        self.device: dict[str, str] = {}
        """What it adds to the device's description."""
        self._input: Image | None = None

    @staticmethod
    @abstractmethod
    def require() -> None:
        """Raises UnavailableError unless this device has what the back end needs."""

    @abstractmethod
    def infer(self, tiles: Image, class_mask: Floats | None) -> list[Floats]:
        """N × H × W × 3 tiles to the bundle's `outputs`. A segmenter has no `class_mask`."""

    def detect(self, frame: Image, jobs: Sequence[Job], selection: Selection) -> TileBoxes:
        watch, found, saturated = Stopwatch(), [], False
        for group, (candidates, cutoffs) in self._in_groups(frame, jobs, selection.class_mask, watch):
            saturated |= bool(cutoffs.max() > selection.conf)
            found += [select(rows, job, selection) for rows, job in zip(candidates, group, strict=True)]
            watch.lap("merge")
        return TileBoxes(found, saturated, watch.ms)

    def scores(self, frame: Image, jobs: Sequence[Job]) -> tuple[list[Floats], dict[str, float]]:
        """A segmenter's logits for each tile, and the stages' times."""
        watch = Stopwatch()
        return [tile for _, (group,) in self._in_groups(frame, jobs, None, watch) for tile in group], watch.ms

    def _in_groups(
        self, frame: Image, jobs: Sequence[Job], class_mask: Floats | None, watch: Stopwatch
    ) -> Iterator[tuple[Sequence[Job], list[Floats]]]:
        if self._input is None:
            self._input = np.empty((self.capacity, *self.bundle.manifest.input_size[::-1], 3), np.uint8)
        for first in range(0, len(jobs), self.capacity):
            group = jobs[first : first + self.capacity]
            for (window, place), slot in zip(group, self._input, strict=False):
                write_tile(frame, window, place, slot)
            watch.lap("tile")
            outputs = self.infer(self._input[: len(group)], class_mask)
            watch.lap("infer")
            yield group, outputs

    def prefetch(self, frame: Image) -> None:  # noqa: B027 - only a GPU has anything to do
        """Called from the decoding thread with a frame that `detect` may get next, unchanged."""

    def close(self) -> None:  # noqa: B027
        """Free what Python's collector does not see."""


def feed(tiles: Image, class_mask: Floats | None) -> dict[str, Image | Floats]:
    return {TILES: tiles} if class_mask is None else {TILES: tiles, CLASS_MASK: class_mask}


def padded(tiles: Image, batch: int) -> Image:
    """For a network whose batch size is fixed."""
    return tiles if len(tiles) == batch else np.resize(tiles, (batch, *tiles.shape[1:]))
