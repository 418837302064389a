"""Values that were sampled at their own times, read at a frame's."""

import math
from bisect import bisect_right
from collections.abc import Collection, Sequence
from typing import NamedTuple

from skytile_ground.geometry.earth import metres_per_degree, wrapped

MAX_GAP_S = 2.0
STEP_S = 0.3
"""A clock that jumps by less is not told from the delays of a link."""
_SAME_TIME_S = 0.002
_COURSE_S, _MIN_SPEED_M_S = (1.0, 2.0, 4.0), 1.5
_SPEED_OVER_S, _ACROSS = 0.7, 1.7  # the most that is across a course, for each metre along it


class Fix(NamedTuple):
    t: float
    lat: float
    lon: float


class Series:
    def __init__(
        self, angles: Collection[int] = (), max_gap_s: float = MAX_GAP_S, reach_s: float = 0
    ) -> None:
        """The columns in `angles` wrap at 360. Past either end, the trend is followed for `reach_s`."""
        self.max_gap_s, self.reach_s, self._angles = max_gap_s, reach_s, angles
        self.times: list[float] = []
        self.rows: list[Sequence[float]] = []

    def add(self, t: float, *values: float) -> None:
        """NaN is unknown. A sample that is not the latest is passed over."""
        if not self.times or t > self.times[-1]:
            self.times.append(t)
            self.rows.append(values)

    def forget_before(self, t: float) -> None:
        count = max(bisect_right(self.times, t) - 1, 0)
        del self.times[:count], self.rows[:count]

    def forget_after(self, t: float) -> None:
        count = bisect_right(self.times, t)
        del self.times[count:], self.rows[count:]

    def doubt_s2(self, t: float) -> float:
        """Times an acceleration, how far a straight line between the nearest samples may be off."""
        after = min(max(bisect_right(self.times, t), 1), len(self.times) - 1)
        return abs((t - self.times[after - 1]) * (self.times[after] - t)) / 2 if self.times else 0.0

    def at(self, t: float) -> Sequence[float] | None:
        times, reach_s = self.times, self.reach_s + _SAME_TIME_S
        if not times or not times[0] - reach_s <= t <= times[-1] + reach_s:
            return None
        after = bisect_right(times, t + _SAME_TIME_S)
        if len(times) == 1 or (after and t - times[after - 1] <= _SAME_TIME_S):
            return self.rows[max(after - 1, 0)]
        after = min(max(after, 1), len(times) - 1)
        before = after - 1
        if t > times[-1]:  # two samples that are close together give a poor trend
            before = max(min(before, bisect_right(times, 2 * times[-1] - t) - 1), 0)
            before = before if times[after] - times[before] <= self.max_gap_s else after - 1
        if (gap := times[after] - times[before]) > self.max_gap_s:
            return None
        share, ends = (t - times[before]) / gap, zip(self.rows[before], self.rows[after], strict=True)
        return [
            a + share * (wrapped(b - a) if column in self._angles else b - a)
            for column, (a, b) in enumerate(ends)
        ]


def course_deg(places: Series, t: float, rounding_m: float = 0.0) -> float | None:
    """The direction of travel, from rows that start with latitude and longitude. None in a hover."""
    for span_s in _COURSE_S:
        start, end = max(t - span_s / 2, places.times[0]), min(t + span_s / 2, places.times[-1])
        if end > start and (a := places.at(start)) and (b := places.at(end)):
            way = way_m(a, b)
            if abs(way) >= max(_MIN_SPEED_M_S * span_s, 3 * rounding_m):
                return math.degrees(math.atan2(way.real, way.imag)) % 360
    return None


def travel_s(fixes: Sequence[Fix], place: Sequence[float]) -> float | None:
    """How long after the last fix the aircraft was at `place`, if it kept its speed and turned little."""
    before = next((fix for fix in reversed(fixes) if fixes[-1].t - fix.t > _SPEED_OVER_S), None)
    if before is None:
        return None
    last = fixes[-1]
    velocity = way_m(before[1:], last[1:]) / (last.t - before.t)
    if not abs(velocity) >= _MIN_SPEED_M_S:
        return None
    seconds = way_m(last[1:], place) / velocity
    is_on_course = abs(seconds.imag) <= max(_ACROSS * abs(seconds.real), STEP_S)
    return math.copysign(abs(seconds), seconds.real) if is_on_course else None


def way_m(start: Sequence[float], end: Sequence[float]) -> complex:
    """From one latitude and longitude to another. The real part is east, and the other north."""
    east_m, north_m = metres_per_degree(start[0])
    return complex(wrapped(end[1] - start[1]) * east_m, (end[0] - start[0]) * north_m)


def known(value: float) -> float | None:
    return value if math.isfinite(value) else None


def is_place(lat: float | None, lon: float | None) -> bool:
    """A receiver with no fix gives 0, 0."""
    return lat is not None and lon is not None and abs(lat) <= 90 and abs(lon) <= 180 and bool(lat or lon)
