"""A table's times: as people write them, and through the steps of the clock that gave them."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timezone
from functools import lru_cache
from itertools import pairwise
from statistics import harmonic_mean

import numpy as np

from skytile_edge.errors import InputError
from skytile_edge.formats.spreadsheets import Row
from skytile_ground.series import MAX_GAP_S, STEP_S, Fix, travel_s, way_m

_DATE_AND_TIME = re.compile(
    r"(.{6,20}?)[ T]+(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? *([AP]M)? *(?:Z|UTC|([-+])(\d\d):?(\d\d)?)?", re.I
)
_DAY_FORMS = "%Y %m %d", "%d %m %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%m %d %Y"
_UNIX_DAY = 25_569
_SAME_PLACE_M, _SWERVE_M_S2, _FASTEST_M_S = 5.0, 10.0, 60.0
_SPEED_ROWS, _LONGEST_SILENCE_S, _CRUISE_M_S = 50, 6.0, 7.0


def read_times(rows: Sequence[Row], key: str, places: Sequence[Sequence[float]]) -> list[float]:
    """Rows may be in any order. A clock that stepped is carried on. Two places for one time are refused."""
    times = _from_spreadsheet_days([time_in(row, key) for row in rows])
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
    """Where the time jumps and the aircraft does not, it was the clock that stepped."""
    gaps = np.diff([fix.t for fix in fixes])
    if not len(gaps) or (usual_s := float(np.median(gaps))) <= 0:
        return list(fixes)
    off_s = np.abs(gaps - usual_s)
    is_usual = np.pad(off_s < usual_s / 2, 1, constant_values=True)
    if (~is_usual).sum() > 3 + len(gaps) / 20:  # as when rows are timed by their arrival, in bursts
        return list(fixes)
    is_jump = (off_s > STEP_S) & is_usual[:-2] & is_usual[2:]
    if (off_s == 1).sum() > 1 and not any(fix.t % 1 for fix in fixes):  # they were rounded to seconds
        is_jump &= off_s > 1
    steps_s = np.zeros(len(fixes))
    for at in np.flatnonzero(is_jump).tolist():
        steps_s[at + 1] = gaps[at] - _elapsed_s(fixes, at, usual_s)
    return [
        fix._replace(t=fix.t - step_s) for fix, step_s in zip(fixes, steps_s.cumsum().tolist(), strict=True)
    ]


def _elapsed_s(fixes: Sequence[Fix], at: int, usual_s: float) -> float:
    """From this row to the next: by their times, unless the aircraft's way plainly shows otherwise."""
    before, after = fixes[max(at - _SPEED_ROWS, 0) : at + 1], fixes[at + 1 : at + 1 + _SPEED_ROWS]
    gap_s, backwards = after[0].t - before[-1].t, [fix._replace(t=-fix.t) for fix in reversed(after)]
    sides = travel_s(before, after[0][1:]), travel_s(backwards, before[-1][1:])
    apart_m = abs(way_m(before[-1][1:], after[0][1:]))
    if not (known := [each for each in sides if each is not None]):
        # In a hover, only a step back shows. A long one to the table's start is another flight.
        is_restart = gap_s < -_LONGEST_SILENCE_S and after[0].t < fixes[0].t + MAX_GAP_S
        return usual_s if gap_s <= 0 and apart_m < _SAME_PLACE_M and not is_restart else gap_s
    flown_s = harmonic_mean(known) if min(known) > 0 else min(known)
    is_by_its_times = abs(flown_s - gap_s) < max(STEP_S, abs(flown_s) / 4, abs(gap_s - usual_s) / 3)
    if abs(flown_s - usual_s) < min(abs(gap_s - usual_s) / 3, usual_s / 2 + STEP_S):
        return usual_s
    # Rows were lost too. In a longer silence, or flying slowly, the aircraft may have done anything.
    is_cruise = len(known) == 2 and np.ptp(known) < flown_s / 4 and apart_m > _CRUISE_M_S * flown_s
    is_plain = is_cruise and max(flown_s, gap_s) < _LONGEST_SILENCE_S
    return max(round(flown_s / usual_s), 1) * usual_s if is_plain and not is_by_its_times else gap_s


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


def time_in(row: Row, key: str) -> float:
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
