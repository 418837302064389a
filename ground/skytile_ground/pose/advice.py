"""Why a frame's boxes have no position, and which option gives them one."""

import math

from skytile_edge.pose import Pose
from skytile_ground.geometry.casting import MIN_DIP_DEG, MIN_HEIGHT_M
from skytile_ground.geometry.terrain import REACH_M, Terrain

NO_POSE = (
    "The frames have no pose, so no box has a position. Give photos with their tags, a video with DJI's "
    "subtitles, or --pose with a .tlog, .bin, .ulg or .csv, or an autopilot's address."
)
GAP = "Some frames have no pose, or no GPS fix. Their boxes have no position."
NO_RATE = (
    "The video states no frame rate, so its boxes have no position. Put it in a container at its true rate, "
    "as with `ffmpeg -r 25 -i a.h264 -c copy a.mp4`."
)
LATE = "Some frames came late, and nothing tells when they were taken. Their boxes have no position."
_LACKS = "Boxes have no position where the pose lacks the camera's "


def lacking(pose: Pose | None, terrain: Terrain | None) -> str | None:
    """For a run. None if the pose is whole."""
    problem = _lack(pose, terrain)
    if problem and _may_be_found(pose):
        return (
            f"{problem} `skytile objects` finds that from the pictures, where the aircraft moved over land."
        )
    return problem


def unfound(pose: Pose | None, terrain: Terrain | None) -> str | None:
    """For a count, which has tried the pictures."""
    problem = _lack(pose, terrain)
    if problem and _may_be_found(pose):
        return (
            f"{problem} The pictures did not show it. They must be at hand, and overlap on ground that keeps "
            "still, which water does not, while the aircraft flies 20 m or more."
        )
    return problem


def is_of_a_lack(text: str) -> bool:
    return text.startswith(_LACKS)


def refuted(how: str) -> str:
    return (
        f"The camera's stated {how}, by how the ground moves in the pictures. The objects have the pictures' "
        "angles, or no position where those show none. The run log's own positions are wrong."
    )


def _lack(pose: Pose | None, terrain: Terrain | None) -> str | None:
    if pose is None or pose.place is None:
        return GAP
    needs = {
        "height above take-off (--height-m)": pose.altitude_m if terrain else pose.height_m,
        "heading (--heading-deg)": pose.yaw_deg,
        "pitch (--pitch-deg)": pose.pitch_deg,
        "field of view (--fov-deg, or a --calibration of the frame's shape)": pose.lens,
    }
    missing = [name for name, value in needs.items() if value is None]
    return f"{_LACKS}{', '.join(missing)}." if missing else None


def _may_be_found(pose: Pose | None) -> bool:
    return bool(pose and pose.place and (pose.height_m is not None or pose.altitude_m is not None))


def unmet(pose: Pose | None, terrain: Terrain | None) -> str:
    """For a whole pose, some of whose rays met no ground."""
    if terrain and pose and pose.place:
        ground_m = terrain.height_at(*pose.place)
        if math.isnan(ground_m):
            return f"Boxes have no position where {terrain.path} has no heights under the aircraft."
        if not (pose.altitude_m or 0) > ground_m + MIN_HEIGHT_M:
            return (
                f"Boxes have no position while the aircraft's altitude is not above {terrain.path}. If it "
                "was in the air, give --takeoff-altitude-m, the terrain's height at the take-off point."
            )
        return (
            f"Some boxes have no position: they are within {MIN_DIP_DEG:g}° of the horizon, or in a hole "
            f"of {terrain.path}, or beyond its edge."
        )
    if pose and (pose.height_m or 0) < MIN_HEIGHT_M:
        return (
            f"Boxes have no position while the camera is under {MIN_HEIGHT_M:g} m above take-off. "
            "If the ground is lower than that point, give --height-offset-m or --terrain."
        )
    return (
        f"Some boxes have no position: they are above the horizon, within {MIN_DIP_DEG:g}° of it, or over "
        f"{REACH_M:g} m away."
    )
