"""The offset of a camera's clock, from the places that its own GPS gave its pictures."""

import numpy as np
from numpy.typing import NDArray

from skytile_edge.boxes import Floats
from skytile_ground.pose.track import TICK_S, Offset, Track

_ZONES_S = 900  # time zones are a whole number of these apart
_SIGMA_M, _WHOLE_SECOND_S = 3.0, 0.3
_OUTLIER, _MARGIN = 9.0, 6.0  # in squares of a standard deviation
_ANCHORS, _FEWEST, _MIN_SHARE, _MAX_CLOCKS, _ON_TIME_S = 24, 3, 1 / 3, 8, 3.0


def offsets_by_gps(track: Track, times: Floats, lat_lon: Floats, error_m: float) -> list[Offset]:
    """One for each setting of the camera's clock that the log shows beyond doubt."""
    places, found, used = track.north_east(lat_lon), list[Offset](), list[tuple[float, float]]()
    fewest, sigma_m = min(_FEWEST, len(times)), np.hypot(_SIGMA_M, error_m)
    if not (times % 1).any():
        speeds = np.linalg.norm(np.diff(track.places(track.ticks()[::10]), axis=0), axis=1)
        sigma_m = np.hypot(sigma_m, _WHOLE_SECOND_S * np.percentile([0, *speeds[np.isfinite(speeds)]], 80))
    while len(times) >= fewest and len(found) < _MAX_CLOCKS:
        if not (match := _match(track, times, places, sigma_m, fewest)):
            break
        offset, fits = match
        start, end = np.percentile(times[fits] + offset.s, [25, 75])
        # The same mission on another day fits too, but that part of the log has its pictures already.
        if any(start < last and end > first for first, last in used):
            break
        found.append(offset)
        used.append((start, end))
        times, places = times[~fits], places[~fits]
    return found


def _match(
    track: Track, times: Floats, places: Floats, sigma_m: float, fewest: int
) -> tuple[Offset, NDArray[np.bool_]] | None:
    """The offset that puts the most pictures on the track, and which those are."""

    def misfits(offsets: Floats, at: int | slice) -> Floats:
        return np.asarray(((track.places(offsets + times[at]) - places[at]) ** 2).sum(-1) / sigma_m**2)

    ticks = track.ticks()
    path, anchors = track.places(ticks), slice(None, None, len(times) // _ANCHORS + 1)
    passes = [
        ticks[((path - place) ** 2).sum(1) < _OUTLIER * sigma_m**2] - t
        for t, place in zip(times[anchors], places[anchors], strict=True)
    ]
    offsets = np.unique(np.round(np.concatenate(passes) / TICK_S)) * TICK_S
    if not len(offsets):
        return None
    costs = np.sum([np.fmin(misfits(offsets, at), _OUTLIER) for at in range(len(times))], 0)
    order = np.argsort(costs)
    least = misfits(offsets[order[:1]], slice(None))
    offsets = offsets[order][costs[order] <= costs.min() + _MARGIN + least[least < _OUTLIER].sum() / 2]
    # Two sorties of one mission fit alike. A clock that is right but for its zone tells them apart.
    on_time = offsets[np.abs((offsets + _ZONES_S / 2) % _ZONES_S - _ZONES_S / 2) < _ON_TIME_S]
    for rivals in (offsets, on_time) if len(on_time) else (offsets,):
        each = misfits(rivals[:1], slice(None))
        fits = each < _OUTLIER
        is_enough = fits.sum() >= max(fewest, _MIN_SHARE * np.isfinite(each).sum())
        if is_enough and (offset := track.settle(times[fits], rivals, 3 * sigma_m)):
            return offset, fits
    return None
