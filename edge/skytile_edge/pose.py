"""Where a camera was, where it looked, and its lens."""

import math
from dataclasses import dataclass, replace


@dataclass(frozen=True, slots=True)
class Lens:
    """OpenCV's camera model, in the frame's pixels, counted from its top left corner as boxes are."""

    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()
    """None, or `k1, k2, p1, p2, k3`."""
    focal_error: float | None = None
    """As a share, where the focal length is less sure than usual."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Pose:
    """Where the camera was, and where it looked. What is not known is None, and never a guess."""

    lat: float | None = None
    lon: float | None = None
    height_m: float | None = None
    """Above the take-off point."""
    yaw_deg: float | None = None
    """Clockwise from true north."""
    pitch_deg: float | None = None
    """The camera's, below the horizon: 90 looks straight down."""
    roll_deg: float | None = None
    """Positive where the picture's right side dips."""
    altitude_m: float | None = None
    """Absolute, in the aircraft's own datum."""
    lens: Lens | None = None
    airframe_deg: tuple[float, ...] | None = None
    """Where no gimbal reports: the aircraft's heading, nose-up pitch and roll."""
    position_error_m: float | None = None
    """This and the next two are standard deviations, where the source knows better than the usual ones."""
    yaw_error_deg: float | None = None
    tilt_error_deg: float | None = None
    camera: str | None = None
    """A photo's model name, by which an option can pick it out from the others on a card."""
    zoom: float | None = None
    """A digital zoom that the source states. `lens` has it already."""
    supplied: tuple[str, ...] | None = None
    """Which of `lens`, `height_m`, `yaw_deg` and `pitch_deg` the source itself did not state."""

    @property
    def place(self) -> tuple[float, float] | None:
        """Latitude and longitude, if both are known."""
        return None if self.lat is None or self.lon is None else (self.lat, self.lon)

    @property
    def px_per_m(self) -> float | None:
        """Across the frame's middle, on ground as high as the take-off point."""
        if not self.lens or self.pitch_deg is None or self.height_m is None or self.height_m <= 0:
            return None
        px_per_m = self.lens.fx * math.sin(math.radians(self.pitch_deg)) / self.height_m
        return px_per_m if px_per_m > 0 else None

    def with_camera_of(self, other: "Pose | None") -> "Pose":
        """For a flight log's pose, which knows nothing of the camera that `other` tells of."""
        if other is None:
            return self
        pose = replace(self, camera=self.camera or other.camera, zoom=self.zoom or other.zoom)
        if self.lens:
            return pose
        supplied = ("lens",) if "lens" in (other.supplied or ()) else None
        return replace(pose, lens=other.lens, supplied=supplied)
