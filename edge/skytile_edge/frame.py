"""One frame of a source, with all that the source knows of it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal, NamedTuple

from skytile_edge.boxes import Floats, Image
from skytile_edge.chip import Chip
from skytile_edge.coded_stream import Arrivals
from skytile_edge.picture import Picture
from skytile_edge.pose import Pose
from skytile_edge.sizes import Size

Status = Literal["ok", "skipped", "dropped", "unreadable"]
READ_AHEAD = 2
"""The frames that are decoded while the detector works."""
USUAL_FRAME_S = 0.1
"""From one frame to the next, where they have no clock."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Telemetry:
    """A row of a Tello's recording. Its angles are the airframe's, from where it was switched on."""

    t_rel: float
    height_cm: float
    tof_cm: float
    baro_rel_cm: float
    yaw_deg: float
    battery_pct: float
    pitch_deg: float | None = None
    roll_deg: float | None = None
    fused_height_cm: float


class Coded(NamedTuple):
    """A frame that is still in its video's packets."""

    after_key: int
    """How many frames lie from its key frame to it. All of those must be decoded first."""
    decode: Callable[["Frame", bool], None]


class _LazyImage:
    """Keeps what it is given as the frame's `picture`, and makes BGR pixels only for those who read it."""

    def __get__(self, frame: "Frame | None", kind: object = None) -> Image | None:
        if frame is None:
            raise AttributeError  # so the field has no default
        return None if frame.picture is None else frame.picture.bgr()

    def __set__(self, frame: "Frame", pixels: Image | Picture | None) -> None:
        frame.picture = pixels if pixels is None or isinstance(pixels, Picture) else Picture.of(pixels)


@dataclass(eq=False)
class Frame:
    """A picture, and when and where it was taken."""

    index: int
    name: str
    t: float
    """The capture time, in seconds: by the source's timestamps, or by its arrival where it has none."""
    picture: Picture | None = field(init=False, repr=False)
    """The pixels as the source gave them. A frame whose status is `ok` has them."""
    image: _LazyImage = _LazyImage()
    """The same in BGR. From a video, reading it costs a conversion, which a GPU run does without."""
    status: Status = "ok"
    size: Size | None = None
    """Width and height."""
    utc: datetime | None = None
    taken: datetime | None = None
    """A photo's own time, by the camera's clock. It has a zone only where the tags give one."""
    pose: Pose | None = None
    telemetry: Telemetry | None = None
    damaged: bool = False
    """The decoder patched over missing data."""
    reconnected: bool = False
    """The first frame after a live source was opened again."""
    error: str | None = None
    """Why it is unreadable."""
    stretch: tuple[float, float] | None = None
    """For a 16-bit picture that was stretched: the counts that became black and white."""
    is_timed: bool = True
    """False where `t` is only when a file or an array was read. Tracking takes those as evenly spaced."""
    arrived: float | None = None
    """From a live source: `time.monotonic()` when it would have come, had nothing held it up."""
    signature: tuple[int, ...] | None = None
    """Of an image file, or a video's first frame. It tells that from another of the same name."""
    time_unknown: bool = False
    """Its times are a guess, as in a backlog with no timestamps. No pose may be looked up for it."""
    coded: Coded | None = field(default=None, repr=False)
    is_key: bool = False
    """A key frame that came decoded, among frames that are `coded`."""
    motion: Floats | None = field(default=None, repr=False)
    """In a sweep: the homography from the last frame that has one. It is NaN where that is not known."""
    chip: Chip | None = None
    """Where it lies in its mosaic."""
    arrivals: Arrivals | None = field(default=None, repr=False)
    """From a stream that is being recorded."""
    link_t: float | None = None
    """When it arrived, by the clock of the `.tlog` that its run kept."""

    def __post_init__(self) -> None:
        if self.picture:
            self.size = self.picture.size

    @property
    def tracking_t(self) -> float:
        return self.t if self.is_timed else self.index * USUAL_FRAME_S

    def decode(self, in_a_run: bool = False) -> None:
        """Give it its picture, if it is still coded. `in_a_run` says that those after it will follow."""
        coded, self.coded = self.coded, None
        if coded:
            coded.decode(self, in_a_run)

    def drop(self) -> None:
        if self.picture:
            self.image, self.status = None, "dropped"

    def copy(self) -> "Frame":
        """With pixels of its own, to draw on."""
        return replace(self, image=self.picture.bgr().copy() if self.picture else None)

    def lend(self) -> "Frame":
        """A copy that costs nothing until its pixels are asked for. This frame must not be drawn on."""
        return replace(self, image=self.picture.copy() if self.picture else None)
