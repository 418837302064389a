"""Frames whose targets are known, by the flight that they come from. Their pixels are read later."""

from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import dataclass, field, replace

from skytile_edge.boxes import Floats, Image
from skytile_edge.chip import Chip
from skytile_edge.pose import Pose
from skytile_edge.sizes import Size
from skytile_study.speck.examples import no_boxes

Pictures = Callable[[Collection[str]], Iterator[tuple[str, Image]]]
"""From frames' names to those of them that can be read."""


@dataclass(frozen=True, eq=False)
class LabelledFrame:
    name: str
    index: int
    size: Size
    xyxy: Floats
    classes: list[str]
    """Each box's."""
    ignored: Floats = field(default_factory=no_boxes)
    rejected: Floats = field(default_factory=no_boxes)
    t: float | None = None
    """In a video."""
    pose: Pose | None = None
    objects: frozenset[Hashable] = frozenset()
    """The objects that it shows, where those are known."""
    chip: Chip | None = None


@dataclass(frozen=True, eq=False)
class Flight:
    name: str
    frames: list[LabelledFrame]
    """In the order that they were taken."""
    pictures: Pictures

    def with_only(self, classes: Collection[str]) -> "Flight":
        """Boxes of other classes become background."""
        frames = []
        for frame in self.frames:
            kept = [at for at, name in enumerate(frame.classes) if name in classes]
            frames.append(replace(frame, xyxy=frame.xyxy[kept], classes=[frame.classes[at] for at in kept]))
        return replace(self, frames=frames)
