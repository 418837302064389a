"""A pose as a run log's line holds it."""

import math
from contextlib import suppress
from datetime import datetime
from typing import Any

from skytile_edge.pose import Lens, Pose

_ALWAYS = {"lat": 8, "lon": 8, "height_m": 3, "yaw_deg": 3, "pitch_deg": 3, "roll_deg": 3}
_IF_KNOWN = {"altitude_m": 3, "position_error_m": 2, "yaw_error_deg": 2, "tilt_error_deg": 2, "zoom": 4}
_PINHOLE = "fx", "fy", "cx", "cy"


def pose_to_json(pose: Pose) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    for name, decimals in (_ALWAYS | _IF_KNOWN).items():
        value = getattr(pose, name)
        if value is not None and math.isfinite(value):
            keys[name] = round(float(value), decimals)
        elif name in _ALWAYS:
            keys[name] = None
    if pose.airframe_deg:
        keys["airframe_deg"] = [round(float(angle), 3) for angle in pose.airframe_deg]
    if pose.camera:
        keys["camera"] = pose.camera
    if pose.supplied is not None:
        keys["supplied"] = list(pose.supplied)
    if lens := pose.lens:
        keys["lens"] = {name: round(float(getattr(lens, name)), 3) for name in _PINHOLE}
        if len(lens.distortion):
            keys["lens"]["distortion"] = list(map(float, lens.distortion))
        if lens.focal_error:
            keys["lens"]["focal_error"] = lens.focal_error
    return keys


def pose_from_json(keys: object) -> Pose | None:
    """A value that is not what it should be is unknown."""
    if not keys or not isinstance(keys, dict):
        return None
    numbers: dict[str, Any] = {name: _number(keys.get(name)) for name in _ALWAYS | _IF_KNOWN}
    camera, supplied = keys.get("camera"), keys.get("supplied")
    return Pose(
        **numbers,
        lens=_lens(keys.get("lens")),
        airframe_deg=_numbers(keys.get("airframe_deg"), 3),
        camera=camera if isinstance(camera, str) else None,
        supplied=tuple(map(str, supplied)) if isinstance(supplied, list) else None,
    )


def utc_from_json(text: object) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(text.replace("Z", "+00:00")) if isinstance(text, str) else None
    return None


def _lens(keys: object) -> Lens | None:
    if not isinstance(keys, dict) or not (pinhole := _numbers([keys.get(name) for name in _PINHOLE], 4)):
        return None
    fx, fy, cx, cy = pinhole
    return Lens(fx, fy, cx, cy, _numbers(keys.get("distortion"), 5) or (), _number(keys.get("focal_error")))


def _number(value: Any) -> float | None:
    return float(value) if type(value) in (int, float) and abs(value) < 1e12 else None


def _numbers(values: object, count: int) -> tuple[float, ...] | None:
    if not isinstance(values, list) or len(values) != count or None in map(_number, values):
        return None
    return tuple(map(float, values))
