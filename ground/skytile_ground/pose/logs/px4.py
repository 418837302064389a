"""PX4's `.ulg`, read by pyulog."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from skytile_edge.libraries import library
from skytile_ground.flight_log import FlightLog
from skytile_ground.pose.logs.onboard import Replay, reading
from skytile_ground.pose_options import PoseOptions

_PX4 = 12
_PLACE, _HOME, _GPS, _ATTITUDE, _GIMBAL, _CAPTURE, _TRIGGER = _TOPICS = (
    "vehicle_global_position",
    "home_position",
    "vehicle_gps_position",
    "vehicle_attitude",
    "gimbal_device_attitude_status",
    "camera_capture",
    "camera_trigger",
)
_WXYZ = [f"q[{at}]" for at in range(4)]


def read(path: Path, options: PoseOptions) -> FlightLog:
    pyulog = library("pyulog")
    with reading(path, "PX4's log"), path.open("rb") as file:
        log = pyulog.ULog(file, list(_TOPICS))
        topics = {each.name: each.data for each in sorted(log.data_list, key=lambda each: -each.multi_id)}
        replay = Replay(path, _PX4, log.start_timestamp / 1e6)
        for t, kind, error_m, utc_us in _rows(topics.get(_GPS), "fix_type", "eph", "time_utc_usec"):
            replay.fix(t, kind, error_m, utc_us / 1e6)
        if places := topics.get(_PLACE):
            heights_m = places["alt"] - _home_m(places, topics.get(_HOME))
            for row in _rows(places | {"height": heights_m}, "lat", "lon", "alt", "height"):
                replay.place(*row)
        for t, *wxyz in _rows(topics.get(_ATTITUDE), *_WXYZ):
            replay.quaternion(t, wxyz)
        for t, flags, failures, *wxyz in _rows(topics.get(_GIMBAL), "device_flags", "failure_flags", *_WXYZ):
            replay.gimbal(t, wxyz, flags, failures)
        replay.triggers += [t for (t,) in _rows(topics.get(_CAPTURE) or topics.get(_TRIGGER))]
    return replay.log(options)


def _rows(topic: dict[str, Any] | None, *fields: str) -> Iterator[Any]:
    """Each starts with its time, in seconds."""
    if topic:
        yield from zip(
            (topic["timestamp"] / 1e6).tolist(), *(topic[each].tolist() for each in fields), strict=True
        )


def _home_m(places: dict[str, Any], home: dict[str, Any] | None) -> Any:
    """The take-off point's altitude at each place. A log with no home starts on the ground."""
    if not home:
        return places["alt"][0]
    return home["alt"][(np.searchsorted(home["timestamp"], places["timestamp"], "right") - 1).clip(0)]
