"""What every kind of source is opened as."""

import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from itertools import dropwhile
from typing import NamedTuple

from skytile_edge.errors import DamagedSourceError, InputError
from skytile_edge.formats.runlog import MosaicGrid
from skytile_edge.frame import Frame
from skytile_edge.sizes import Range, Size

Frames = Generator[Frame, None, None]


class Bookmark(NamedTuple):
    """What an earlier run has searched of a source."""

    frames: int
    damaged: int
    """Those of them that were damaged or unreadable."""
    t: float
    stretch: Range | None
    """This and `t` are the last one's."""
    photos: frozenset[str]


@dataclass
class FrameSource:
    name: str
    """For messages and the run log; it holds no password."""
    frames: Frames
    """Read once. If the source is damaged, it raises DamagedSourceError after the last good frame."""
    count: int | None = None
    fps: float | None = None
    """None where the source states no rate."""
    is_live: bool = False
    is_stills: bool = False
    is_on_disk: bool = False
    """`name` is then its path."""
    has_pose: bool = False
    keeps_packets: bool = False
    """Its frames have their `arrivals`."""
    mosaic: MosaicGrid | None = None
    warnings: list[str] = field(default_factory=list)
    now: Callable[[], float] | None = None
    """Reads the clock of the frames' `t`. With it, the log says how old each frame was at its result."""
    release: Callable[[], None] = lambda: None
    """Frees the camera or the file, which `frames` does by itself only once it has been started."""
    check_ending: Callable[[int, int], None] = lambda frames, damaged: None
    """Raises as `frames` does, for a source whose damage shows only when its reader decodes a frame."""
    cancelled: threading.Event = field(default_factory=threading.Event)
    """Any thread may set it, to end a wait for a frame that has not come."""

    @property
    def kind(self) -> str:
        """As the run log has it. A file that is replayed as a camera is still a video."""
        if self.is_stills:
            return "stills"
        if self.is_live and not self.is_on_disk:
            return "live"
        return "video" if self.is_on_disk or self.fps else "arrays"

    def first_size(self) -> Size:
        """Of the first readable frame. What is read on the way is still delivered."""
        rest, read = self.frames, list[Frame]()
        with suppress(DamagedSourceError):
            for frame in rest:
                read.append(frame)
                if frame.size:
                    self.frames = _chained(read, rest)
                    return frame.size
        cause = f": {read[0].error}" if read and read[0].error else "."
        raise InputError(f"No frame could be read from {self.name}{cause}")

    def in_real_time(self) -> "FrameSource":
        """Played at its frames' own times, so that a slow detector drops frames as it would live."""
        if self.is_stills:
            raise InputError(
                f"--realtime needs a video or a recording, and {self.name} has still images, with no times."
            )
        return self if self.is_live else replace(self, frames=self._paced(), is_live=True)

    def after(self, done: Bookmark) -> "FrameSource":
        def frames() -> Frames:
            with closing(self.frames):
                yield from dropwhile(lambda frame: frame.index < done.frames, self.frames)

        return replace(self, frames=frames())

    def close(self) -> None:
        """Call it on the thread that reads `frames`."""
        self.frames.close()
        self.release()

    def _paced(self) -> Frames:
        start = None
        with closing(self.frames):
            for frame in self.frames:
                start = time.monotonic() - frame.t if start is None else start
                if self.cancelled.wait(start + frame.t - time.monotonic()):
                    return
                frame.arrived = start + frame.t
                yield frame


def frame_name(stem: str, index: int) -> str:
    """SOCC-Bench's name for a frame of a video."""
    return f"{stem}_f{index:06d}.jpg"


def _chained(read: list[Frame], rest: Frames) -> Frames:
    with closing(rest):
        while read:
            yield read.pop(0)
        yield from rest
