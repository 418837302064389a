"""What every source yields."""

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any

from skytile_edge.boxes import Image
from skytile_edge.formats.runlog import Status
from skytile_edge.tiling.plan import Size

Frames = Generator["Frame", None, None]


@dataclass(slots=True, eq=False)
class Frame:
    index: int
    name: str
    t: float
    """Seconds from the first frame: a video's own time, or else the time of arrival."""
    image: Image | None
    """None unless the status is `ok`."""
    status: Status = "ok"
    size: Size | None = None
    extra: dict[str, Any] = field(default_factory=dict)
    """Logged beside the frame's boxes."""

    def __post_init__(self) -> None:
        if self.image is not None:
            self.size = self.image.shape[1], self.image.shape[0]

    def drop(self) -> None:
        if self.image is not None:
            self.image, self.status = None, "dropped"


@dataclass
class FrameSource:
    name: str
    """For messages and the run log; it holds no password."""
    frames: Frames
    """Read once. If the source is damaged, it raises DamagedSourceError after the last good frame."""
    count: int | None = None
    fps: float | None = None
    """None for still images."""
    is_live: bool = False
    notes: list[str] = field(default_factory=list)


def frame_name(stem: str, index: int) -> str:
    """SOCC-Bench's name for a frame of a video."""
    return f"{stem}_f{index:06d}.jpg"
