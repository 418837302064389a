"""A CSV of poses, by time or by each image's name."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timezone
from functools import lru_cache
from itertools import pairwise, product
from pathlib import Path, PurePosixPath
from statistics import median

from skytile_edge.errors import InputError
from skytile_edge.formats.sheets import MAX_LOG_BYTES, Row, Sheet, read_lines
from skytile_edge.frame import Frame
from skytile_edge.pose import Pose
from skytile_ground.geometry.earth import wrapped
from skytile_ground.pose.lenses import of_fov
from skytile_ground.pose.photos import PhotoPoses
from skytile_ground.pose.series import MAX_GAP_S, Series, course_deg, is_place, known
from skytile_ground.pose.source import COURSE_ERROR_DEG, PoseSource

_TIMES, _NAMES = ("t", "time", "time_s", "utc", "timestamp"), ("image", "frame")
_COLUMNS = (
    ("lat", "latitude"),
    ("lon", "longitude", "lng"),
    ("height_m", "height"),
    ("altitude_m", "altitude"),
    ("yaw_deg", "yaw", "heading_deg", "heading"),
    ("pitch_deg", "pitch"),
    ("roll_deg", "roll"),
    ("fov_deg", "fov"),
)
_PITCH, _LOOKS_UP_DEG, _LONGEST_GAP_S = 5, -10, 5.0
_DATE_AND_TIME = re.compile(
    r"(.{6,20}?)[ T]+(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? *([AP]M)? *(?:Z|UTC|([-+])(\d\d):?(\d\d)?)?", re.I
)
_DAY_FORMS = "%Y %m %d", "%d %m %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%m %d %Y"
_UNIX_DAY = 25_569


class TimedTable:
    def __init__(self, rows: Sequence[Row], key: str, follow_course: bool) -> None:
        times = _from_spreadsheet_days([_time(row, key) for row in rows])
        samples = sorted(zip(times, map(_values, rows), strict=True))
        steps = [b[0] - a[0] for a, b in pairwise(samples) if b[0] > a[0]]
        step_s = median(steps) if steps else 0.0
        if not steps and len(samples) > 1:
            raise rows[-1].fault(f"every row has the same {key}; give the times with their seconds")
        self._series = Series({1, 4, 6}, min(max(MAX_GAP_S, 2.5 * step_s), _LONGEST_GAP_S), min(step_s, 0.5))
        for t, values in samples:
            self._series.add(t, *values)
        self.span, self._follows_course = (samples[0][0], samples[-1][0]), follow_course

    def pose_at(self, t: float, frame: Frame) -> Pose | None:
        if not (values := self._series.at(t)):
            return None
        pose = _pose(values, frame)
        if self._follows_course:
            return replace(pose, yaw_deg=course_deg(self._series, t), yaw_error_deg=COURSE_ERROR_DEG)
        return pose


class NamedPoses(PoseSource):
    def __init__(self, rows: Sequence[Row], key: str, photos: PhotoPoses | None) -> None:
        super().__init__()
        self._rows: dict[str, list[float]] = {}
        self._photos = photos
        for row in rows:
            name, values = row[key].replace("\\", "/").casefold(), _values(row)
            if str(self._rows.setdefault(name, values)) != str(values):
                raise row.fault(f"{row[key]} has another pose above")

    def pose_of(self, frame: Frame) -> Pose | None:
        path = PurePosixPath(frame.name.casefold())
        numbered = () if self._photos else (str(frame.index),)
        for name in (str(path), path.name, path.stem, *numbered):
            if name in self._rows:
                pose, tagged = _pose(self._rows[name], frame), self._photos and self._photos.read(frame)[0]
                return replace(pose, lens=pose.lens or tagged.lens) if tagged else pose
        return None


def read_table(path: Path, follow_course: bool, photos: PhotoPoses | None) -> TimedTable | NamedPoses:
    """Photos go by their names where the table has both, and a video by the times."""
    keys = (*_NAMES, *_TIMES) if photos else (*_TIMES, *_NAMES)
    lines = read_lines(path, MAX_LOG_BYTES)
    try:
        sheet = Sheet(path, lines, "a table of poses", *product(keys, *_COLUMNS[:2]))
    except InputError:
        raise InputError(
            f"{path} is not a table of poses: it has no header with t (or utc, or image), lat and lon. Give "
            "a .csv with those, a .tlog or DJI's .srt."
        ) from None
    rows, key = [row for _, row in sheet.records() if row], sheet.required[0]
    if not rows:
        raise InputError(f"{path} has no row under its header.")
    pitches = [
        pitch for row in rows[:: len(rows) // 1000 + 1] if math.isfinite(pitch := _values(row)[_PITCH])
    ]
    if pitches and median(pitches) < _LOOKS_UP_DEG:
        raise InputError(
            f"{path} has a pitch of {median(pitches):g}, which looks at the sky. Here it counts down from "
            "the horizon, and 90 looks straight down. Change that column's sign."
        )
    return NamedPoses(rows, key, photos) if key in _NAMES else TimedTable(rows, key, follow_course)


def _values(row: Row) -> list[float]:
    numbers = (next((row.number(name) for name in names if name in row.cells), None) for names in _COLUMNS)
    lat, lon, *rest = (math.nan if number is None else number for number in numbers)
    if abs(lat) > 90 or abs(lon) > 360:
        raise row.fault(f"{lat:g}, {lon:g} is no latitude and longitude; give degrees, and check their order")
    if rest[-1] <= 0 or rest[-1] >= 180:
        raise row.fault(f"the field of view is {rest[-1]:g}; expected degrees across the frame's width")
    return [lat, lon, *rest] if is_place(lat, wrapped(lon)) else [math.nan, math.nan, *rest]


def _pose(values: Sequence[float], frame: Frame) -> Pose:
    lat, lon, height, altitude, yaw, pitch, roll, fov = map(known, values)
    return Pose(
        lat=lat,
        lon=lon and wrapped(lon),
        height_m=height,
        altitude_m=altitude,
        yaw_deg=yaw and yaw % 360,
        pitch_deg=pitch,
        roll_deg=roll,
        lens=of_fov(fov, frame.size) if fov and frame.size else None,
    )


def _time(row: Row, key: str) -> float:
    """Seconds, a Unix time in seconds or finer, or a date. One with no zone is in UTC."""
    text = row[key]
    if (parts := _DATE_AND_TIME.fullmatch(text)) and (days := _days(parts[1])):
        if len(days) > 1:
            raise row.fault(
                f"{key} is {text!r}, whose day and month cannot be told apart; put the year first"
            )
        hour, minute, second, half, sign, zone_hour, zone_minute = parts.groups()[1:]
        hours = int(hour) % 12 + 12 * (half.upper() == "PM") if half else int(hour)
        zone_s = int(f"{sign}1") * (int(zone_hour) * 3600 + int(zone_minute or 0) * 60) if sign else 0
        return days[0] + hours * 3600 + int(minute) * 60 + float((second or "0").replace(",", ".")) - zone_s
    if ":" in text or "/" in text or (t := row.number(key)) is None:
        raise row.fault(f"{key} is {text[:40]!r}; give seconds, or a date such as 2025-06-30 14:05:09.5")
    while t > 1e11:
        t /= 1000
    return t


@lru_cache(16)
def _days(text: str) -> list[float]:
    """Each midnight that the text may mean. With dots, the day comes before the month."""
    days, words = set(), re.sub(r"[-/.:, ]+", " ", text).strip()
    for form in _DAY_FORMS[: -1 if "." in text else None]:
        with suppress(ValueError):
            days.add(datetime.strptime(words, form).replace(tzinfo=timezone.utc).timestamp())
    return sorted(days)


def _from_spreadsheet_days(times: list[float]) -> list[float]:
    """A spreadsheet may save a date as its number of days. No log of seconds is so short."""
    if not (_UNIX_DAY < min(times) < max(times) < min(times) + 0.5 < 1e5):
        return times
    return [round((each - _UNIX_DAY) * 86_400, 3) for each in times]
