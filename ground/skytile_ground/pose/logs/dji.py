"""DJI's flight records, as the tools that turn them into CSV write them."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from skytile_edge.errors import InputError
from skytile_edge.formats.spreadsheets import Row, Sheet
from skytile_edge.pose import Pose
from skytile_edge.sizes import Size
from skytile_ground.flight_log import FlightLog
from skytile_ground.geometry.earth import compass, wrapped
from skytile_ground.pose.table_times import time_in
from skytile_ground.series import Series, is_place, known


class _Columns(NamedTuple):
    """A length's name has its unit at the `{}`."""

    clock: str
    clock_s: float
    lat: str
    lon: str
    date: str
    height: str
    gimbal: tuple[str, str, str]
    nose: str
    is_video: tuple[str, ...]


_TOOLS = (
    _Columns(  # TXTlogToCSVtool, and the readers that took its names
        *("osd.flytime_[s]", 1, "osd.latitude", "osd.longitude", "custom.updatetime", "osd.height_[{}]"),
        *(("gimbal.yaw", "gimbal.pitch", "gimbal.roll"), "osd.yaw", ("custom.isvideo", "camera.isvideo")),
    ),
    _Columns(  # Airdata
        *("time(millisecond)", 0.001, "latitude", "longitude", "datetime(utc)", "height_above_takeoff({})"),
        ("gimbal_heading(degrees)", "gimbal_pitch(degrees)", "gimbal_roll(degrees)"),
        *("compass_heading(degrees)", ("isvideo", "is_video")),
    ),
)
_UNITS_M = {"m": 1, "meters": 1, "metres": 1, "ft": 0.3048, "feet": 0.3048}
_RECORDING = "recording", "true", "1", "1.0", "1,0", "yes"
_NOSE_ERROR_DEG, _SAME_CLOCK_S, _FIRST_DATE_S = 5.0, 5.0, 1e9
HEADERS = [(clock, each.lat, each.lon) for each in _TOOLS for clock in (each.clock, each.date)]


class FlightRecord(FlightLog):
    def __init__(self, sheet: Sheet, rows: Sequence[Row]) -> None:
        """The sheet has one of `HEADERS`."""
        tool = next(each for each in _TOOLS if each.lat == sheet.required[1])
        height, unit_m = _height_column(sheet, tool)
        if tool.clock in sheet.columns:
            rows = [row for row in rows if row.number(tool.clock) is not None] or rows
        times, self._series = _times(sheet, rows, tool), Series({1, 3, 5, 6}, reach_s=0.1)
        timed = sorted(zip(times, rows, strict=True), key=lambda each: each[0])
        for t, row in timed:
            names = tool.lat, tool.lon, height, *tool.gimbal, tool.nose
            lat, lon, up, *angles = (math.nan if (n := row.number(name)) is None else n for name in names)
            if abs(lat) > 90 or abs(lon) > 180:
                raise row.fault(f"{lat:g}, {lon:g} is no latitude and longitude")
            self._series.add(
                t, *((lat, lon) if is_place(lat, lon) else (math.nan,) * 2), up * unit_m, *angles
            )
        self.times, self.span, self.warnings = self._series.times, (timed[0][0], timed[-1][0]), []
        # Some aircraft write three zeros whatever the gimbal does.
        self._has_gimbal = any(known(angle) for row in self._series.rows for angle in row[3:6])
        flag = next((name for name in tool.is_video if name in sheet.columns), "")
        runs = [
            (is_on, list(own)) for is_on, own in groupby(timed, lambda each: _is_recording(each[1], flag))
        ]
        self.recordings = [(own[0][0], own[-1][0]) for is_on, own in runs[1:] if is_on]

    def pose_at(self, t: float, size: Size | None = None) -> Pose | None:
        if not (values := self._series.at(t)):
            return None
        lat, lon, height_m, yaw, up, roll, nose = map(known, values)
        if not self._has_gimbal:
            yaw = up = roll = None
        return Pose(
            lat=lat,
            lon=None if lon is None else wrapped(lon),
            height_m=height_m,
            yaw_deg=compass(nose if yaw is None else yaw),
            pitch_deg=-up if up else up,
            roll_deg=roll,
            yaw_error_deg=_NOSE_ERROR_DEG if yaw is None else None,
        )


def _height_column(sheet: Sheet, tool: _Columns) -> tuple[str, float]:
    for unit, unit_m in _UNITS_M.items():
        if tool.height.format(unit) in sheet.columns:
            return tool.height.format(unit), unit_m
    raise InputError(
        f"{sheet.path} has no height with its unit, such as {tool.height.format('m')} or "
        f"{tool.height.format('ft')}. Export the flight record again, with all of its columns."
    )


def _times(sheet: Sheet, rows: Sequence[Row], tool: _Columns) -> list[float]:
    """By the aircraft's own clock, which is even. The dates are the phone's, as each row reached it."""
    if tool.clock not in sheet.columns:
        return [time_in(row, tool.date) for row in rows]
    seconds = [(row.number(tool.clock, is_whole=tool.clock_s < 1) or 0) * tool.clock_s for row in rows]
    if (first := _restart(seconds)) is not None:
        raise rows[first].fault(f"{tool.clock} starts again; give each flight a file of its own")
    start_s = min(seconds)
    try:
        lags = sorted(time_in(row, tool.date) - t for row, t in zip(rows, seconds, strict=True))
    except InputError:  # it has no dates, or their day and month cannot be told apart
        return [t - start_s for t in seconds]
    early_s, usual_s, late_s = (lags[len(lags) * tenths // 10] for tenths in (1, 5, 9))
    # A spreadsheet may have cut their seconds off, or made them numbers of days.
    are_dates = late_s - early_s < _SAME_CLOCK_S and usual_s > _FIRST_DATE_S
    return [t + (usual_s if are_dates else -start_s) for t in seconds]


def _restart(seconds: Sequence[float]) -> int | None:
    """The first row that has an earlier one's time, and is not next to it."""
    last: dict[float, int] = {}
    for at, t in enumerate(seconds):
        if at - last.get(t, at) > 1:
            return at
        last[t] = at
    return None


def _is_recording(row: Row, column: str) -> bool:
    return row[column].lower() in _RECORDING
