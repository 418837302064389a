"""ArduPilot's `.bin`, read by pymavlink."""

from pathlib import Path
from typing import Any

from skytile_edge.errors import InputError
from skytile_edge.libraries import library
from skytile_ground.flight_log import FlightLog
from skytile_ground.pose.logs.onboard import Replay, reading
from skytile_ground.pose_options import PoseOptions

_ARDUPILOT, _START = 3, b"\xa3\x95"
_KINDS = ["POS", "GPS", "ATT", "MNT", "CAM", "TRIG"]
_GPS_EPOCH_S, _WEEK_S, _LEAP_S = 315_964_800, 604_800, 18


def read(path: Path, options: PoseOptions) -> FlightLog:
    with path.open("rb") as file:
        if file.read(2) != _START:
            raise InputError(f"{path} is not ArduPilot's log. Give a .bin from the autopilot's own card.")
    with reading(path, "ArduPilot's log"):
        start_s, records = _records(path)
        replay = Replay(path, _ARDUPILOT, start_s)
        # With two receivers, the first counts. The estimate's own place was not always logged.
        for t, each in records["GPS"]:
            if not each.get("I"):
                week, ms = each.get("GWk", each.get("Week", 0)), each.get("GMS", each.get("TimeMS", 0))
                replay.fix(t, each["Status"], 0, _GPS_EPOCH_S + week * _WEEK_S + ms / 1000 - _LEAP_S)
        places = [(t, each) for t, each in records["POS"] if each.keys() & {"RelHomeAlt", "RelAlt"}]
        for t, each in places or [(t, each) for t, each in records["GPS"] if not each.get("I")]:
            height_m = each.get("RelHomeAlt", each.get("RelAlt", each.get("RAlt", float("nan"))))
            replay.place(t, each["Lat"], each["Lng"], each["Alt"], height_m)
        for t, each in records["ATT"]:
            replay.attitude(t, each["Roll"], each["Pitch"], each["Yaw"])
        for t, each in _of_the_first(records["MNT"]):
            replay.mount(t, each["Roll"], each["Pitch"], each["YawB"], each["YawE"])
        # Where the camera reports its shutter, TRIG is when it was asked, and CAM when it fired.
        replay.triggers += [t for t, _ in _of_the_first(records["CAM"] or records["TRIG"])]
    return replay.log(options)


def _records(path: Path) -> tuple[float, dict[str, list[tuple[float, dict[str, Any]]]]]:
    """The log's first time, and by kind each record's time and fields."""
    records: dict[str, list[tuple[float, dict[str, Any]]]] = {kind: [] for kind in _KINDS}
    log = library("pymavlink.DFReader").DFReader_binary(str(path), zero_time_base=True)
    with log.filehandle, log.data_map:
        start_s = next(filter(None, (_time(each.to_dict()) for each in iter(log.recv_msg, None))), 0.0)
        log.rewind()
        t = start_s
        while record := log.recv_match(type=_KINDS):
            fields = record.to_dict()
            t = _time(fields) or t
            records[record.get_type()].append((t, fields))
    return start_s, records


def _time(fields: dict[str, Any]) -> float:
    """Seconds since it booted, or 0. In an old GPS record, TimeMS is the time of the week."""
    if "TimeUS" in fields:
        return float(fields["TimeUS"] / 1e6)
    return float(fields.get("T" if "Week" in fields else "TimeMS", 0) / 1000)


def _of_the_first(records: list[tuple[float, dict[str, Any]]]) -> list[tuple[float, dict[str, Any]]]:
    """Of several cameras or mounts."""
    first = min((each.get("I", 0) for _, each in records), default=0)
    return [(t, each) for t, each in records if each.get("I", 0) == first]
