"""A table's times: as people write them, and through the steps of the clock that gave them."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timezone
from functools import lru_cache
from itertools import pairwise
from statistics import median

from skytile_edge.errors import InputError
from skytile_edge.formats.sheets import Row
from skytile_ground.pose.series import MAX_GAP_S, STEP_S, Fix, travel_s, way_m

_DATE_AND_TIME = re.compile(
    r"(.{6,20}?)[ T]+(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? *([AP]M)? *(?:Z|UTC|([-+])(\d\d):?(\d\d)?)?", re.I
)
_DAY_FORMS = "%Y %m %d", "%d %m %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%m %d %Y"
_UNIX_DAY = 25_569
_SAME_PLACE_M, _SWERVE_M_S2, _FASTEST_M_S = 5.0, 10.0, 60.0


def read_times(rows: Sequence[Row], key: str, places: Sequence[Sequence[float]]) -> list[float]:
    """Rows may be in any order. A clock that stepped is carried on. Two places for one time are refused."""
    times = _from_spreadsheet_days([_time(row, key) for row in rows])
    fixes = [Fix(t, *place[:2]) for t, place in zip(times, places, strict=True)]
    if sum(b < a for a, b in pairwise(times)) > sum(b > a for a, b in pairwise(times)):  # the newest is first
        fixes = _carried_on(fixes[::-1])[::-1]
    else:
        fixes = _carried_on(fixes)
    if clash := _clash(fixes):
        first, second = sorted(clash)
        raise InputError(
            f"{rows[first].sheet.path} has two places for one time: on line {rows[first].line}, and on line "
            f"{rows[second].line}, where {key} is {rows[second][key]}. If it holds several flights, give "
            "each a file of its own."
        )
    return [fix.t for fix in fixes]


def _carried_on(fixes: Sequence[Fix]) -> list[Fix]:
    """Where the time jumps and the aircraft goes on by one row's way, it was the clock that stepped."""
    gaps = [b.t - a.t for a, b in pairwise(fixes)]
    usual_s, steps_s, carried = median(gaps) if gaps else 0.0, 0.0, list(fixes[:1])
    least_s = STEP_S if any(fix.t % 1 for fix in fixes) else 1 + STEP_S  # whole seconds may be rounded
    for at, (fix, gap_s) in enumerate(zip(fixes[1:], gaps, strict=True)):
        around = gaps[max(at - 1, 0) : at] + gaps[at + 1 : at + 2]
        is_alone = usual_s > 0 and all(abs(each - usual_s) < usual_s / 2 for each in around)
        if is_alone and abs(gap_s - usual_s) > least_s:
            if (flown_s := travel_s(carried[-2:], fix[1:])) is not None:
                has_stepped = abs(flown_s - usual_s) < min(abs(gap_s - usual_s) / 3, usual_s / 2 + STEP_S / 3)
            else:  # in a hover. Time that starts again is another flight's, so it is no step
                is_near = abs(way_m(carried[-1][1:], fix[1:])) < _SAME_PLACE_M
                has_stepped = gap_s < 0 and is_near and fix.t > fixes[0].t + MAX_GAP_S
            if has_stepped:
                steps_s += gap_s - usual_s
        carried.append(fix._replace(t=fix.t - steps_s))
    return carried


def _clash(fixes: Sequence[Fix]) -> tuple[int, int] | None:
    """Two rows that are next to each other in time, and cannot both be right."""
    order = sorted((at for at, fix in enumerate(fixes) if math.isfinite(fix.lat)), key=lambda at: fixes[at].t)
    for before, at, after in zip(order, order[1:], [*order[2:], *order[-1:]], strict=False):
        a, b, c = fixes[before], fixes[at], fixes[after]
        if abs(at - before) == 1:  # they may share a time that has lost its fraction
            is_clash = a.t == b.t and abs(way_m(a[1:], b[1:])) > _FASTEST_M_S
        elif a.t == b.t:
            is_clash = abs(way_m(a[1:], b[1:])) > _SAME_PLACE_M
        elif b.t < c.t < a.t + 3 * MAX_GAP_S:
            miss_m = abs(way_m(a[1:], b[1:]) - way_m(a[1:], c[1:]) * (b.t - a.t) / (c.t - a.t))
            is_clash = miss_m > _SAME_PLACE_M + _SWERVE_M_S2 * (b.t - a.t) * (c.t - b.t) / 2
        else:
            is_clash = False
        if is_clash:
            return before, at
    return None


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
