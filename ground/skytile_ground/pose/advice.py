"""Why a frame's boxes have no position, and which option gives them one."""

import math

from skytile_edge.pose import Pose
from skytile_ground.geometry.casting import LEAST_DIP_DEG, LEAST_HEIGHT_M
from skytile_ground.geometry.terrain import REACH_M, Terrain

NO_POSE = (
    "The frames have no pose, so no box has a position. Give photos with their tags, a video with DJI's "
    "subtitles, or --pose with a .tlog, a .csv or an autopilot's address."
)
GAP = "Some frames have no pose, or no GPS fix. Their boxes have no position."
_MARGIN_M, _LANDED_M = 10.0, 0.5
_DATUM = (
    "Sea level and the ellipsoid differ by tens of metres. Give --takeoff-altitude-m, the terrain's height "
    "at the take-off point, or --altitude-offset-m."
)


def lacking(pose: Pose | None, terrain: Terrain | None) -> str | None:
    """None if the pose is whole."""
    if pose is None or pose.lat is None or pose.lon is None:
        return GAP
    needs = {
        "height above take-off (--height-m)": True if terrain else pose.height_m,
        "altitude, for the terrain (--takeoff-altitude-m)": pose.altitude_m if terrain else True,
        "heading (--heading-deg; or --follow-course, which gives none in a hover)": pose.yaw_deg,
        "pitch (--pitch-deg)": pose.pitch_deg,
        "field of view (--fov-deg, or a --calibration of the frame's shape)": pose.lens,
    }
    missing = [name for name, value in needs.items() if value is None]
    return (
        f"Boxes have no position where the pose lacks the camera's {', '.join(missing)}." if missing else None
    )


def unmet(pose: Pose | None, terrain: Terrain | None) -> str:
    """For a whole pose, some of whose rays met no ground."""
    if terrain:
        return (
            f"Some boxes have no position: they are within {LEAST_DIP_DEG:g}° of the horizon, or in a hole "
            f"of {terrain.path}, or beyond its edge."
        )
    if pose and (pose.height_m or 0) < LEAST_HEIGHT_M:
        return (
            f"Boxes have no position while the camera is under {LEAST_HEIGHT_M:g} m above take-off. "
            "If the ground is lower than that point, give --height-offset-m or --terrain."
        )
    return (
        f"Some boxes have no position: they are above the horizon, within {LEAST_DIP_DEG:g}° of it, or over "
        f"{REACH_M:g} m away."
    )


def against_terrain(pose: Pose, terrain: Terrain) -> str | None:
    """Where the terrain and the aircraft's altitude plainly disagree."""
    if pose.lat is None or pose.lon is None or pose.altitude_m is None:
        return None
    if not (near := terrain.range_near(pose.lat, pose.lon)):
        return f"{terrain.path} has no heights near {pose.lat:.4f}, {pose.lon:.4f}, where the aircraft is."
    ground = terrain.height_at(pose.lat, pose.lon)
    if pose.altitude_m < ground - _MARGIN_M / 2:
        return (
            f"The aircraft's altitude, {pose.altitude_m:.0f} m, is below the terrain, {ground:.0f} m. "
            f"They may not share a datum. {_DATUM}"
        )
    if pose.height_m is None:
        return None
    takeoff = pose.altitude_m - pose.height_m
    low, high = (ground, ground) if abs(pose.height_m) < _LANDED_M and math.isfinite(ground) else near
    if low - _MARGIN_M <= takeoff <= high + _MARGIN_M:
        return None
    return (
        f"The aircraft took off at an altitude of {takeoff:.0f} m, and the terrain about it lies from "
        f"{low:.0f} to {high:.0f} m. If they do not share a datum, the positions are wrong. {_DATUM}"
    )
