"""Where a photo's camera looked, by its maker's convention."""

import re
from dataclasses import replace

from skytile_edge.boxes import Floats
from skytile_edge.pose import Pose
from skytile_ground.geometry import rotations
from skytile_ground.geometry.earth import compass, wrapped
from skytile_ground.pose.makers import CONVENTIONS, NADIR, Convention
from skytile_ground.pose.tags import Tags

_FIXED_YAW_DEG, _FIXED_TILT_DEG = 5.0, 2.0
_USUAL_LAG_DEG, _MAX_LAG_DEG = 4, 30


def aim_of(tags: Tags) -> Pose | None:
    """A pose with only angles. None where no convention fits."""
    maker = f"{tags.make} {tags.get('tiff:Make') or ''} {tags.model}".strip()
    for row in CONVENTIONS:
        pitch = tags.number((row.angles or row.airframe or "").format("Pitch"))
        is_in_range = pitch is not None and row.pitches[0] <= pitch <= row.pitches[1]
        if is_in_range and re.search(row.cameras, maker, re.I):
            pose = _on_the_airframe(tags, row, row.airframe) if row.airframe else _in_the_world(tags, row)
            if not row.is_fixed:
                return pose
            yaw_error = tags.number("Camera:IMUYawAccuracy") or _FIXED_YAW_DEG
            tilt_error = tags.number("Camera:IMUPitchAccuracy") or _FIXED_TILT_DEG
            return replace(pose, yaw_error_deg=yaw_error, tilt_error_deg=tilt_error)
    return None


def _in_the_world(tags: Tags, row: Convention) -> Pose:
    yaw, pitch, roll = _angles(tags, row.angles)
    assert pitch is not None
    if row.zero == NADIR:
        return Pose() if yaw is None else _turned(rotations.matrix(yaw, -pitch, roll or 0), 0, 90, 0)
    nose = tags.number(row.nose) if row.nose else None
    if not (yaw or pitch or roll):  # some aircraft write three zeros whatever the gimbal does
        return Pose(yaw_deg=compass(nose))
    down, error = -pitch, None
    if yaw is not None and roll and abs(roll) > 90:  # DJI's way to say that it is past nadir
        yaw, down, roll = yaw + 180, 180 - down, wrapped(roll + 180)
    if nose is not None and row.pan_deg < 180:
        yaw, error = _heading(yaw, nose, row.pan_deg) if yaw else (nose, None)  # others write the pitch alone
    return Pose(yaw_deg=compass(yaw), pitch_deg=down, roll_deg=roll, yaw_error_deg=error)


def _heading(gimbal: float, nose: float, pan_deg: float) -> tuple[float, float | None]:
    """And its standard deviation, which allows for the other of the two having been right."""
    apart = abs(wrapped(gimbal - nose))
    if apart > pan_deg:
        return nose, max(apart / 3, _USUAL_LAG_DEG / 2)
    return gimbal, apart / 1.8 if pan_deg <= _MAX_LAG_DEG and apart > _USUAL_LAG_DEG else None


def _on_the_airframe(tags: Tags, row: Convention, airframe: str) -> Pose:
    heading, nose_up, bank = _angles(tags, airframe)
    if heading is None or nose_up is None or bank is None or not (heading or nose_up or bank):
        return Pose()
    if not row.angles:
        return Pose(yaw_deg=heading % 360, airframe_deg=(heading % 360, nose_up, bank))
    yaw, pitch, roll = (angle or 0 for angle in _angles(tags, row.angles))
    return _turned(rotations.matrix(heading, -nose_up, bank), yaw, -pitch, roll)


def _turned(axes: Floats, yaw: float, down: float, roll: float) -> Pose:
    yaw, down, roll = rotations.angles(axes @ rotations.matrix(yaw, down, roll))
    return Pose(yaw_deg=yaw, pitch_deg=down, roll_deg=roll)


def _angles(tags: Tags, name: str) -> list[float | None]:
    return [tags.number(name.format(axis)) for axis in ("Yaw", "Pitch", "Roll")]
