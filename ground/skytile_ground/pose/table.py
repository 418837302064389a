"""A CSV of poses, by time or by each image's name."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, product
from pathlib import Path, PurePosixPath
from statistics import median

from skytile_edge.errors import InputError
from skytile_edge.formats.spreadsheets import MAX_LOG_BYTES, Row, Sheet, read_lines
from skytile_edge.frame import Frame
from skytile_edge.pose import Pose
from skytile_edge.sizes import Size
from skytile_ground.flight_log import FlightLog
from skytile_ground.geometry.earth import compass, wrapped
from skytile_ground.pose.footage import Footage, apart_m, tolerance_m
from skytile_ground.pose.lenses import of_fov
from skytile_ground.pose.logs import dji
from skytile_ground.pose.table_times import read_times
from skytile_ground.pose_options import PoseOptions
from skytile_ground.pose_source import COURSE_ERROR_DEG, PoseSource
from skytile_ground.series import MAX_GAP_S, Series, course_deg, is_place, known

_TIMES, _NAMES = ("t", "time", "time_s", "utc", "timestamp"), ("image", "frame")
_COLUMNS = (
    ("lat", "latitude"),
    ("lon", "longitude", "lng"),
    ("height_m", "height"),
    ("altitude_m", "altitude"),
    ("yaw_deg", "airframe_yaw_deg", "yaw", "heading_deg", "heading"),
    ("pitch_deg", "airframe_pitch_deg", "pitch"),
    ("roll_deg", "airframe_roll_deg", "roll"),
    ("fov_deg", "fov"),
)
_ANGLES, _LONGEST_GAP_S = slice(4, 7), 5.0
_LEVEL_DEG, _STEEPEST_AIRFRAME_DEG = 10, 35
_ARDUPILOTS = {"timeus", "timems"}
_RENAME = (
    "Name the camera's angles yaw_deg, pitch_deg (down from the horizon) and roll_deg; or the aircraft's "
    "airframe_yaw_deg, airframe_pitch_deg (nose up) and airframe_roll_deg. All are degrees."
)


class _Rows:
    """A table's values, and what its angles mean."""

    def __init__(self, sheet: Sheet, rows: Sequence[Row], options: PoseOptions) -> None:
        self._has_heading = options.heading_deg is not None
        names = [next((name for name in each if name in sheet.columns), "") for each in _COLUMNS]
        self._are_airframes = _are_airframes(sheet, rows, names[_ANGLES], options)
        if names[5] == "pitch_deg" and names[6] == "airframe_roll_deg":
            names[6] = ""
        self._tilts = names[5:7]
        self.values = [_values(row, names) for row in rows]

    def pose(self, values: Sequence[float], size: Size | None) -> Pose:
        lat, lon, height, altitude, yaw, pitch, roll, fov = map(known, values)
        pose = Pose(
            lat=lat,
            lon=None if lon is None else wrapped(lon),
            height_m=height,
            altitude_m=altitude,
            yaw_deg=compass(yaw),
            lens=of_fov(fov, size) if fov and size else None,
        )
        if not self._are_airframes:
            return replace(pose, pitch_deg=pitch, roll_deg=roll)
        is_blank = any(name and angle is None for name, angle in zip(self._tilts, (pitch, roll), strict=True))
        if is_blank or (yaw is None and not self._has_heading):
            return replace(pose, yaw_deg=None)
        return replace(pose, airframe_deg=(pose.yaw_deg or 0.0, pitch or 0.0, roll or 0.0))


class TimedTable(FlightLog):
    starts_with_video = True

    def __init__(self, rows: Sequence[Row], key: str, table: _Rows, follow_course: bool) -> None:
        timed = zip(read_times(rows, key, table.values), table.values, strict=True)
        samples = sorted(timed, key=lambda sample: sample[0])
        steps = [b[0] - a[0] for a, b in pairwise(samples) if b[0] > a[0]]
        step_s = median(steps) if steps else 0.0
        if not steps and len(samples) > 1:
            raise rows[-1].fault(f"every row has the same {key}; give the times with their seconds")
        self._series = Series({1, 4, 6}, min(max(MAX_GAP_S, 2.5 * step_s), _LONGEST_GAP_S), min(step_s, 0.5))
        for t, values in samples:
            self._series.add(t, *values)
        self.times, self.span = self._series.times, (samples[0][0], samples[-1][0])
        self.warnings = []
        self._table, self._follows_course = table, follow_course

    def pose_at(self, t: float, size: Size | None = None) -> Pose | None:
        if not (values := self._series.at(t)):
            return None
        if not self._follows_course:
            return self._table.pose(values, size)
        course = course_deg(self._series, t)
        values = [*values[:4], math.nan if course is None else course, *values[5:]]
        return replace(self._table.pose(values, size), yaw_error_deg=COURSE_ERROR_DEG)


class NamedPoses(PoseSource):
    def __init__(self, rows: Sequence[Row], key: str, table: _Rows, footage: Footage) -> None:
        super().__init__()
        self._rows: dict[str, list[float]] = {}
        self._path, self._table, self._footage = rows[0].sheet.path, table, footage
        for row, values in zip(rows, table.values, strict=True):
            if str(self._rows.setdefault(row[key].replace("\\", "/").casefold(), values)) != str(values):
                raise row.fault(f"{row[key]} has another pose above")

    def pose_of(self, frame: Frame) -> Pose | None:
        path, own = PurePosixPath(frame.name.casefold()), self._footage.own_pose(frame)
        numbered = () if self._footage.is_stills else (str(frame.index),)
        names = [name for name in (str(path), path.name, path.stem, *numbered) if name in self._rows]
        if not names:
            return None
        if self._footage.is_namesake(frame) and names[0] != str(path):
            self.warn(
                f"Photos in several folders have one name, and {self._path} does not say which it means. "
                f"They have no position. Give each with its folder, as {frame.name}."
            )
            return None
        pose = self._table.pose(self._rows[names[0]], frame.size)
        if own and apart_m(pose, own) > tolerance_m(own):
            self.warn(f"Some frames' own GPS is far from their row of {self._path}. They have no position.")
            return None
        return pose.with_camera_of(own)


def read_table(path: Path, options: PoseOptions, footage: Footage) -> FlightLog | NamedPoses:
    """Photos go by their names where the table has both, and a video by the times."""
    keys = (*_NAMES, *_TIMES) if footage.is_stills else (*_TIMES, *_NAMES)
    lines = read_lines(path, MAX_LOG_BYTES)
    try:
        sheet = Sheet(path, lines, "a table of poses", *dji.HEADERS, *product(keys, *_COLUMNS[:2]))
    except InputError:
        raise InputError(
            f"{path} is not a table of poses: it has no header with t (or utc, or image), lat and lon. Give "
            "a .csv with those, DJI's flight record as a .csv, a .tlog, .bin or .ulg, or DJI's .srt."
        ) from None
    rows, key = [row for _, row in sheet.records() if row], sheet.required[0]
    if not rows:
        raise InputError(f"{path} has no row under its header.")
    if sheet.required in dji.HEADERS:
        return dji.FlightRecord(sheet, rows)
    table = _Rows(sheet, rows, options)
    if key in _NAMES:
        return NamedPoses(rows, key, table, footage)
    return TimedTable(rows, key, table, options.follow_course)


def _are_airframes(sheet: Sheet, rows: Sequence[Row], names: Sequence[str], options: PoseOptions) -> bool:
    """Whether its angles are the aircraft's, and not the camera's. It raises where that cannot be told."""
    some = rows[:: len(rows) // 1000 + 1]
    yaws, pitches, rolls = (
        [n for row in some if name and (n := row.number(name)) is not None] for name in names
    )
    pitch, tilt = median(pitches or [0]), names[1] or names[2]
    if tilt.startswith("airframe") or (tilt in ("pitch", "roll") and _ARDUPILOTS & set(sheet.columns)):
        return True
    if names[1] == "pitch_deg" and abs(pitch) < _LEVEL_DEG:
        # MAVSDK calls an airframe's angles so. No camera is both level and at the pitch that was given.
        is_often_up = sum(each < -1 for each in pitches) > len(pitches) / 10
        return options.pitch_deg is not None or is_often_up
    if pitch < -(_LEVEL_DEG if names[1] == "pitch_deg" else _STEEPEST_AIRFRAME_DEG):
        raise InputError(
            f"{sheet.path} has a pitch of {pitch:g}, which looks at the sky. Here it counts down from the "
            "horizon, and 90 looks straight down. Change that column's sign; or, if it is the aircraft's, "
            "name it airframe_pitch_deg."
        )
    if names[1] == "pitch_deg" or pitch > _STEEPEST_AIRFRAME_DEG:
        return False
    unnamed = [
        n for name, each in zip(names, (yaws, pitches, rolls), strict=True) if "_" not in name for n in each
    ]
    if any(each % 1 for each in unnamed) and max(map(abs, unnamed)) < 2 * math.pi:
        raise InputError(f"The angles of {sheet.path} may be radians. {_RENAME}")
    if tilt not in ("pitch", "roll"):
        return False
    if abs(pitch) >= _LEVEL_DEG or any("gimbal" in column for column in sheet.columns):
        raise InputError(f"{sheet.path} does not say whose {tilt} it holds. {_RENAME}")
    return True


def _values(row: Row, names: Sequence[str]) -> list[float]:
    numbers = (row.number(name) if name else None for name in names)
    lat, lon, *rest = (math.nan if number is None else number for number in numbers)
    if abs(lat) > 90 or abs(lon) > 360:
        raise row.fault(f"{lat:g}, {lon:g} is no latitude and longitude; give degrees, and check their order")
    if rest[-1] <= 0 or rest[-1] >= 180:
        raise row.fault(f"the field of view is {rest[-1]:g}; expected degrees across the frame's width")
    return [lat, lon, *rest] if is_place(lat, wrapped(lon)) else [math.nan, math.nan, *rest]
