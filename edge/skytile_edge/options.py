"""The settings of a run. Each default is written here, and nowhere else.

`--help` reads this module, so it imports nothing heavy.
"""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

from skytile_edge.errors import InputError

if TYPE_CHECKING:
    from skytile_edge.sinks.sink import AnySink
    from skytile_edge.stages import Stage
else:
    AnySink = Stage = Any

BENCH_FRAMES = 30
AUTO_POSE, NO_POSE = "auto", "none"
TELLO_FOV_DEG, TELLO_PITCH_DEG = 54.6, 11.0
OPTICS = frozenset({"fov_deg", "pitch_deg"})
"""The pose options that `--target-cm` reads too."""
RIVALS = (
    ("fov_deg", "calibration"),
    ("heading_deg", "follow_course"),
    ("altitude_offset_m", "takeoff_altitude_m"),
)
"""Pose options that exclude each other."""
_RANGES = {
    "pose_offset_s": (-4e9, 4e9),
    "camera_delay_ms": (-10_000, 10_000),
    "fov_deg": (0.01, 170),
    "pitch_deg": (0, 90),
    "heading_deg": (-360, 360),
    "yaw_offset_deg": (-360, 360),
    "height_m": (0.01, 10_000),
    "height_offset_m": (-10_000, 10_000),
    "gps_error_m": (0.01, 1000),
    "altitude_offset_m": (-10_000, 10_000),
    "takeoff_altitude_m": (-1000, 10_000),
}


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """How a bundle is run. A setting that is left as None is the bundle's own."""

    conf: float = 0.25
    tiles: str | None = None
    overlap: float | None = None
    merge: str = "seam"
    classes: str | Iterable[str | int] | None = None
    backend: str = "auto"
    precision: str | None = None
    batch: int | None = None
    screen: bool = True
    zoom: bool = True
    imgsz: int | None = None
    soft: bool = False

    @property
    def changed(self) -> dict[str, Any]:
        """The model's settings that are not at their defaults."""
        values = ((each, getattr(self, each.name)) for each in fields(ModelOptions))
        return {each.name: value for each, value in values if value != each.default}


@dataclass(frozen=True, kw_only=True)
class PoseOptions:
    """Where each frame's pose comes from, what it lacks or has wrong, and the ground that it looks at."""

    pose: str | os.PathLike[str] = AUTO_POSE
    pose_offset_s: float | None = None
    camera_delay_ms: float | None = None
    fov_deg: float | None = None
    calibration: str | os.PathLike[str] | None = None
    pitch_deg: float | None = None
    stabilised: bool = False
    heading_deg: float | None = None
    follow_course: bool = False
    yaw_offset_deg: float | None = None
    height_m: float | None = None
    height_offset_m: float | None = None
    gps_error_m: float | None = None
    terrain: str | os.PathLike[str] | None = None
    altitude_offset_m: float | None = None
    takeoff_altitude_m: float | None = None

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                advice = " It counts down from the horizon: 90 looks straight down." * (name == "pitch_deg")
                raise InputError(
                    f"{flag(name)} is {value:g}. Give a number from {low:g} to {high:g}.{advice}"
                )
        for one, other in RIVALS:
            if one in self.pose_settings and other in self.pose_settings:
                raise InputError(f"{flag(one)} and {flag(other)} say the same thing. Give one of them.")

    @property
    def pose_settings(self) -> dict[str, Any]:
        """Those that are not at their defaults, as JSON holds them."""
        values = ((each, getattr(self, each.name)) for each in fields(PoseOptions))
        return {
            each.name: os.fspath(value) if isinstance(value, os.PathLike) else value
            for each, value in values
            if value != each.default
        }


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True, kw_only=True)
class RunOptions(ModelOptions, PoseOptions):
    """The options of `skytile run`, and the stages and sinks of a program's own."""

    track: bool = False
    deadline_ms: float | None = None
    revisit: int | None = None
    target_cm: float | None = None

    frames: int | None = None
    realtime: bool = False
    reconnect_s: float = 30.0
    stretch: str | tuple[int, int] | None = None

    out: str | os.PathLike[str] | None = None
    numbered: bool = False
    force: bool = False
    annotate: bool = False
    record: bool = False
    emit: str | None = None
    notify: bool = False
    send: str | Sequence[str] | None = None
    serve: Any = None
    """A port, or `HOST:PORT`."""
    basemap: str | os.PathLike[str] | None = None

    stages: Sequence[Stage] = ()
    sinks: Sequence[AnySink] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.emit not in (None, "-"):
            raise InputError(
                f"--emit is {self.emit!r}. Give `-` for standard output, and pipe or redirect that."
            )
        if self.revisit is not None and self.deadline_ms is None:
            raise InputError("--revisit is for a run with a deadline. Add --deadline-ms.")
        if self.basemap and self.serve is None:
            raise InputError("--basemap lies under the live page's map. Add --serve with a port.")
        if self.frames is not None and self.frames < 1:
            raise InputError(f"--frames is {self.frames}. Give 1 or more, or leave it out for every frame.")
        if not self.reconnect_s >= 0:
            raise InputError(f"--reconnect-s is {self.reconnect_s:g}. Give a time from 0 up, such as 30.")
        for name in ("numbered", "annotate", "record"):
            if getattr(self, name) and self.out is None:
                raise InputError(f"{name} writes into the run's folder, and there is none. Give `out`.")
        for name in ("stages", "sinks"):
            if not isinstance(given := getattr(self, name), Sequence):
                raise InputError(f"{name} is a {type(given).__name__}. Give a list, as in {name}=[mine].")
