"""The options that give frames their poses. `--help` reads this module, so it imports nothing heavy."""

import os
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any

from skytile_edge.errors import InputError

AUTO_POSE, NO_POSE = "auto", "none"
OPTICS = frozenset({"fov_deg", "pitch_deg"})
"""The pose options that `--target-cm` reads too."""
RIVALS = (
    ("fov_deg", "calibration"),
    ("heading_deg", "follow_course"),
    ("altitude_offset_m", "takeoff_altitude_m"),
)
"""Pose options that exclude each other."""
BY_CAMERA = {
    "fov_deg": "lens",
    "calibration": "lens",
    "pitch_deg": "pitch_deg",
    "heading_deg": "yaw_deg",
    "height_m": "height_m",
}
"""Those that may name cameras, as in `60,XT2=32`; and the field of a pose that each gives."""
ANY_CAMERA, ALL_CAMERAS = "", "all"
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
class PoseOptions:
    """Where each frame's pose comes from, what it lacks or has wrong, and the ground that it looks at."""

    pose: str | os.PathLike[str] = AUTO_POSE
    pose_offset_s: float | None = None
    camera_delay_ms: float | None = None
    fov_deg: float | str | None = None
    calibration: str | os.PathLike[str] | None = None
    pitch_deg: float | str | None = None
    stabilised: bool = False
    heading_deg: float | str | None = None
    follow_course: bool = False
    yaw_offset_deg: float | None = None
    height_m: float | str | None = None
    height_offset_m: float | None = None
    gps_error_m: float | None = None
    terrain: str | os.PathLike[str] | None = None
    altitude_offset_m: float | None = None
    takeoff_altitude_m: float | None = None

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            values = self.by_camera(name)
            for value in values.values():
                if not low <= value <= high:
                    problem = f"{flag(name)} is {value:g}. Give a number from {low:g} to {high:g}."
                    if name == "pitch_deg":
                        problem += " It counts down from the horizon: 90 looks straight down."
                    raise InputError(problem)
            if values.keys() == {ANY_CAMERA}:  # the command line gives it as text
                object.__setattr__(self, name, values[ANY_CAMERA])
        for one, other in RIVALS:
            if one in self.pose_settings and other in self.pose_settings:
                raise InputError(f"{flag(one)} and {flag(other)} say the same thing. Give one of them.")

    def by_camera(self, name: str) -> dict[str, Any]:
        """An option's values, by the camera that each names, in lower case. A plain one is for ANY_CAMERA."""
        given = getattr(self, name)
        if given is None:
            return {}
        if name == "calibration":
            given = os.fspath(given)
            if "=" not in given or os.path.isfile(given):  # noqa: PTH113 - Path raises on a name that is too long
                return {ANY_CAMERA: given}
        elif not isinstance(given, str):
            return {ANY_CAMERA: given}
        # Only the first may be plain, so that a decimal comma is not taken for two values.
        first, *rest = given.split(",")
        pairs = [part.split("=", 1) for part in (first if "=" in first else f"{ANY_CAMERA}={first}", *rest)]
        read = str.strip if name == "calibration" else float
        with suppress(ValueError):
            return {camera.strip().casefold(): read(value) for camera, value in pairs}
        raise InputError(
            f"{flag(name)} is {given}. Give a value, or cameras and their values, as in XT2=32,FLIR=45.5."
        )

    def for_any_camera(self, name: str) -> Any:
        """An option's value for a camera that has no name, or None."""
        values = self.by_camera(name)
        return values.get(ALL_CAMERAS, values.get(ANY_CAMERA))

    @property
    def lasting_settings(self) -> dict[str, Any]:
        """As `pose_settings`, with paths that hold from any folder."""
        settings = self.pose_settings
        for name in ("pose", "terrain", "calibration"):
            if name in settings and os.path.isfile(settings[name]):  # noqa: PTH113
                settings[name] = os.path.abspath(settings[name])  # noqa: PTH100
        if (files := self.by_camera("calibration")).keys() - {ANY_CAMERA}:
            pairs = (f"{camera}={os.path.abspath(path)}" for camera, path in files.items())  # noqa: PTH100
            settings["calibration"] = ",".join(pairs)
        return settings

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
