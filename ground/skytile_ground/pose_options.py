"""The options that give frames their poses, and boxes their positions."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from skytile_edge.declaration import Options, StrPath, flag, option, read_number
from skytile_edge.errors import InputError

AUTO_POSE, NO_POSE, NO_TERRAIN = "auto", "none", "none"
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


def _number_if_plain(given: float | str) -> float | str:
    """The command line gives a number as text, since it may name cameras."""
    with suppress(InputError):
        return read_number(given.strip()) if isinstance(given, str) else given
    return given


def _for_cameras(help: str, metavar: str, low: float, high: float) -> Any:
    return option(None, help, f"[CAMERA=]{metavar}", ge=low, le=high, canonical=_number_if_plain)


class CameraOptions(Options, heading="Camera"):
    """What is the same on every flight of one camera on one aircraft. A camera file holds these."""

    fov_deg: float | str | None = _for_cameras(
        "The view across the frame's width, where files lack it. A name, or all, overrules.", "N", 0.01, 170
    )
    calibration: StrPath | None = option(None, "The lens, from OpenCV or ROS.", "[CAMERA=]FILE")
    pitch_deg: float | str | None = _for_cameras(
        "The camera's angle down from the horizon: 90 looks straight down.", "N", 0, 90
    )
    stabilised: bool = option(False, "A gimbal keeps the camera to the horizon.")
    follow_course: bool = option(False, "The camera points the way that it flies.")
    yaw_offset_deg: float | None = option(None, "Added to the camera's heading.", "N", ge=-360, le=360)
    camera_delay_ms: float | None = option(
        None, "From a frame's exposure to its arrival.", "MS", ge=-10_000, le=10_000
    )
    gps_error_m: float | None = option(
        None, "The standard deviation of the aircraft's position.", "M", ge=0.01, le=1000
    )


class TerrainOptions(Options, heading="The ground's height"):
    terrain: StrPath | None = option(
        None, "A raster of heights, a folder of them, or none. Default: by overlap.", "DEM"
    )
    height_offset_m: float | None = option(
        None, "How far flat ground lies below the take-off point.", "M", ge=-10_000, le=10_000
    )
    altitude_offset_m: float | None = option(
        None, "Added to the altitude, to give the terrain's datum.", "M", ge=-10_000, le=10_000
    )
    takeoff_altitude_m: float | None = option(
        None, "The take-off point's altitude, as the terrain has it.", "M", ge=-1000, le=10_000
    )

    @property
    def terrain_file(self) -> Path | None:
        return None if not self.terrain or str(self.terrain) == NO_TERRAIN else Path(self.terrain)


class PoseOptions(CameraOptions, TerrainOptions, heading="This flight's poses"):
    """Where each frame's pose comes from, what it lacks or has wrong, and the ground that it looks at."""

    pose: StrPath = option(
        AUTO_POSE,
        "auto takes the files' own. Or a .srt, .tlog, .bin, .ulg or .csv; udpin:HOST:PORT; or none.",
        "FILE|ADDRESS",
        everyday=True,
    )
    camera: StrPath | None = option(
        None, "A file that holds the options under Camera, such as `fov_deg: 70`.", "FILE.yaml", everyday=True
    )
    pose_offset_s: float | None = option(
        None, "Added to a frame's time, to give the pose file's.", "S", ge=-4e9, le=4e9
    )
    heading_deg: float | str | None = _for_cameras(
        "Where the camera points, clockwise from true north.", "N", -360, 360
    )
    height_m: float | str | None = _for_cameras("The camera's height above take-off.", "M", 0.01, 10_000)

    def __post_init__(self) -> None:
        if self.camera is not None:
            self._take_camera_file(Path(self.camera))
        super().__post_init__()
        for name in BY_CAMERA:
            for value in self.by_camera(name).values():
                self.declared()[name].check_range(value)
        for one, other in RIVALS:
            if one in self.pose_settings and other in self.pose_settings:
                raise InputError(f"{flag(one)} and {flag(other)} say the same thing. Give one of them.")

    def _take_camera_file(self, path: Path) -> None:
        """An option that was given beside the file wins. Only the values are kept, so the file may go."""
        from skytile_edge.formats.settings import read_settings

        given = with_rivals(self.changed(PoseOptions))
        for name, value in read_settings(path, CameraOptions).items():
            if name not in given:
                object.__setattr__(self, name, value)
        object.__setattr__(self, "camera", None)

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
            is_there = os.path.exists if name == "terrain" else os.path.isfile  # tiles may be a folder
            if settings.get(name, NO_TERRAIN) != NO_TERRAIN and is_there(settings[name]):
                settings[name] = os.path.abspath(settings[name])  # noqa: PTH100
        if (files := self.by_camera("calibration")).keys() - {ANY_CAMERA}:
            pairs = (f"{camera}={os.path.abspath(path)}" for camera, path in files.items())  # noqa: PTH100
            settings["calibration"] = ",".join(pairs)
        return settings

    @property
    def pose_settings(self) -> dict[str, Any]:
        """Those that are not at their defaults, as JSON holds them."""
        values = self.changed(PoseOptions).items()
        return {name: os.fspath(value) if isinstance(value, os.PathLike) else value for name, value in values}


def with_rivals(given: dict[str, Any]) -> set[str]:
    """The names of these options, and of those that they exclude."""
    return {*given, *(name for rivals in RIVALS if given.keys() & set(rivals) for name in rivals)}
