"""The options that supply what a source's poses lack, and correct what they have wrong."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from skytile_edge.declaration import flag
from skytile_edge.pose import Lens, Pose
from skytile_edge.sizes import Size, format_size
from skytile_ground.geometry import rotations
from skytile_ground.geometry.earth import compass
from skytile_ground.pose.lenses import agrees, of_fov, read_calibration, zoomed
from skytile_ground.pose_options import ALL_CAMERAS, ANY_CAMERA, BY_CAMERA, PoseOptions


class Corrections:
    """A plain value fills what a camera's files lack. One that names the camera overrules them."""

    def __init__(self, options: PoseOptions, applied: PoseOptions | None = None) -> None:
        """`applied` are the options that the poses have had already, whose offsets are not added twice."""
        self._options, self._applied = options, applied or PoseOptions()
        self._values = {option: options.by_camera(option) for option in BY_CAMERA}
        if options.calibration == self._applied.calibration:  # its file may be gone
            self._values["calibration"] = {}
        self._calibrations = {
            path: read_calibration(Path(path)) for path in self._values["calibration"].values()
        }
        # A logged pose that does not say what was supplied had all that its run was given.
        self._supplied = tuple(
            field for option, field in BY_CAMERA.items() if self._applied.by_camera(option)
        )
        self._unused = {(option, name) for option, values in self._values.items() for name in values}
        self._cameras: set[str] = set()

    def __call__(self, pose: Pose, size: Size | None) -> Pose:
        self._cameras.add(pose.camera or _by_size(size))
        supplied = self._supplied if pose.supplied is None else pose.supplied
        given = self._given(pose, size, supplied)
        changes = self._heights(pose, given.get("height_m"))
        changes |= self._angles(pose, given.get("yaw_deg"), given.get("pitch_deg"))
        if "yaw_deg" in given:
            changes["yaw_error_deg"] = None
        if any(self._values.values()):
            changes["supplied"] = tuple(sorted({*supplied, *given}))
        if self._options.gps_error_m:
            changes["position_error_m"] = self._options.gps_error_m
        return replace(pose, lens=given.get("lens", pose.lens), **changes)

    def unused(self) -> list[str]:
        """Once every pose is corrected: a warning of each value that none of them took."""
        if not self._cameras:
            return []
        cameras, warnings = sorted(self._cameras), []
        for option, name in sorted(self._unused):
            value = self._values[option][name]
            if name == ANY_CAMERA:
                problem = f"{flag(option)} {value} is not used, since the files state their own."
            else:
                problem = f"{flag(option)} is not used for {name}, which is none of {', '.join(cameras)}."
            if option == "calibration":
                problem += " Or it is for frames of another shape."
            warnings.append(
                f"{problem} To overrule a camera, name it: {flag(option)} '{cameras[0]}={value}'."
            )
        return warnings

    def _given(self, pose: Pose, size: Size | None, supplied: tuple[str, ...]) -> dict[str, Any]:
        """By the pose's field, the options' values that hold for this camera."""
        names = _by_size(size), (pose.camera or ALL_CAMERAS).casefold(), ALL_CAMERAS
        given = {}
        for option, field in BY_CAMERA.items():
            values = self._values[option]
            name = next((each for each in (*names, ANY_CAMERA) if each in values), None)
            if name is None:
                continue
            value = self._lens(option, values[name], pose, size) if field == "lens" else values[name]
            is_open = getattr(pose, field) is None or field in supplied
            if value is not None and (name != ANY_CAMERA or is_open or self._overrules(option, pose, size)):
                given[field] = value
                self._unused.discard((option, name))
        return given

    def _lens(self, option: str, value: Any, pose: Pose, size: Size | None) -> Lens | None:
        if size is None:
            return None
        lens = of_fov(value, size) if option == "fov_deg" else self._calibrations[value].at(size)
        return zoomed(lens, pose.zoom or 1, size) if lens else None

    def _overrules(self, option: str, pose: Pose, size: Size | None) -> bool:
        """Whether a plain value can only be meant for this camera, though it states its own."""
        if option == "calibration":
            path = self._values[option][ANY_CAMERA]
            lens = self._lens(option, path, pose, size)
            is_its_size = self._calibrations[path].size == size
            return bool(is_its_size and lens and pose.lens and agrees(lens, pose.lens))
        # A video or a link names no camera, and has one gimbal. It may switch between lenses.
        return option != "fov_deg" and (pose.camera is None or bool(pose.airframe_deg))

    def _heights(self, pose: Pose, given_m: float | None) -> dict[str, Any]:
        """The height's offset moves the flat ground, so the altitude does not follow it."""
        options, altitude = self._options, pose.altitude_m
        height = given_m or _plus(pose.height_m, -(self._applied.height_offset_m or 0))
        if options.takeoff_altitude_m is None:
            altitude = _plus(altitude, self._more("altitude_offset_m"))
        elif height is None:
            height = _plus(altitude, -options.takeoff_altitude_m)
        else:
            altitude = options.takeoff_altitude_m + height
        return {"height_m": _plus(height, options.height_offset_m or 0), "altitude_m": altitude}

    def _angles(self, pose: Pose, heading: float | None, pitch: float | None) -> dict[str, Any]:
        options, roll = self._options, pose.roll_deg
        if heading is None and pose.airframe_deg:
            heading = pose.airframe_deg[0]
        if pitch is not None and pose.airframe_deg and not options.stabilised:
            assert heading is not None
            airframe = rotations.matrix(heading, -pose.airframe_deg[1], pose.airframe_deg[2])
            mount = rotations.matrix(options.yaw_offset_deg or 0, pitch, 0)
            yaw, pitch, roll = rotations.angles(airframe @ mount)
            return {"yaw_deg": yaw, "pitch_deg": pitch, "roll_deg": roll}
        if pose.airframe_deg and pitch is not None:
            roll = 0.0
        if heading is None:
            turned = _plus(pose.yaw_deg, self._more("yaw_offset_deg"))
        else:
            turned = heading + (options.yaw_offset_deg or 0)
        pitch = pose.pitch_deg if pitch is None else pitch
        return {"yaw_deg": compass(turned), "pitch_deg": pitch, "roll_deg": roll}

    def _more(self, offset: str) -> float:
        return (getattr(self._options, offset) or 0) - (getattr(self._applied, offset) or 0)


def _by_size(size: Size | None) -> str:
    return format_size(size) if size else ALL_CAMERAS


def _plus(value: float | None, more: float) -> float | None:
    return None if value is None else value + more
