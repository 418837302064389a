"""The options that supply what a source's poses lack, and correct what they have wrong."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from skytile_edge.pose import Pose
from skytile_edge.pose_options import PoseOptions
from skytile_edge.tiling.plan import Size
from skytile_ground.geometry import rotations
from skytile_ground.pose.lenses import of_fov, read_calibration


class Corrections:
    def __init__(self, options: PoseOptions, applied: PoseOptions | None = None) -> None:
        """`applied` are the options that the poses have had already, whose offsets are not added twice."""
        self._options, self._applied = options, applied or PoseOptions()
        is_new = options.calibration and options.calibration != self._applied.calibration
        self._calibration = read_calibration(Path(options.calibration or "")) if is_new else None

    def __call__(self, pose: Pose, size: Size | None) -> Pose:
        options, changes = self._options, self._heights(pose) | self._angles(pose)
        if size and options.fov_deg:
            changes["lens"] = of_fov(options.fov_deg, size)
        elif size and self._calibration:
            changes["lens"] = self._calibration.at(size)
        if options.gps_error_m:
            changes["position_error_m"] = options.gps_error_m
        return replace(pose, **changes)

    def _heights(self, pose: Pose) -> dict[str, Any]:
        """The height's offset moves the flat ground, so the altitude does not follow it."""
        options, altitude = self._options, pose.altitude_m
        height = options.height_m or _plus(pose.height_m, -(self._applied.height_offset_m or 0))
        if options.takeoff_altitude_m is None:
            altitude = _plus(altitude, self._more("altitude_offset_m"))
        elif height is None:
            height = _plus(altitude, -options.takeoff_altitude_m)
        else:
            altitude = options.takeoff_altitude_m + height
        return {"height_m": _plus(height, options.height_offset_m or 0), "altitude_m": altitude}

    def _angles(self, pose: Pose) -> dict[str, Any]:
        options, pitch, roll = self._options, self._options.pitch_deg, pose.roll_deg
        heading = options.heading_deg
        if heading is None and pose.airframe_deg:
            heading = pose.airframe_deg[0]
        if pitch is not None and pose.airframe_deg and not options.stabilised:
            assert heading is not None
            airframe = rotations.matrix(heading, -pose.airframe_deg[1], pose.airframe_deg[2])
            yaw, pitch, roll = rotations.angles(
                airframe @ rotations.matrix(options.yaw_offset_deg or 0, pitch, 0)
            )
            return {"yaw_deg": yaw, "pitch_deg": pitch, "roll_deg": roll}
        if pose.airframe_deg and pitch is not None:
            roll = 0.0
        if heading is None:
            turned = _plus(pose.yaw_deg, self._more("yaw_offset_deg"))
        else:
            turned = heading + (options.yaw_offset_deg or 0)
        pitch = pose.pitch_deg if pitch is None else pitch
        return {"yaw_deg": turned and turned % 360, "pitch_deg": pitch, "roll_deg": roll}

    def _more(self, offset: str) -> float:
        return (getattr(self._options, offset) or 0) - (getattr(self._applied, offset) or 0)


def _plus(value: float | None, more: float) -> float | None:
    return None if value is None else value + more
