"""Which of a log's trigger events took each photo. It needs no setting of the camera's clock."""

from collections.abc import Sequence

import numpy as np

_SAME_S, _FEWEST, _MIN_SHARE, _ANCHORS = 1.0, 4, 0.9, 8  # a photo's time lacks its fraction


def triggers_of(photos: Sequence[float | None], triggers: Sequence[float]) -> list[float | None] | None:
    """From the photos' own times, in the order of their names. None if they cannot be paired beyond doubt.

    With as many photos as triggers they go in order, unless the gaps between their times say otherwise.
    """
    times, fired = np.array(photos, float), np.array(triggers)
    has_clock = bool(np.isfinite(times).all() and (np.ptp(times) > 0 or len(times) == 1))
    if len(times) == len(fired):
        if not has_clock:
            return list(triggers)
        in_order = fired[np.argsort(np.argsort(times, kind="stable"))]
        if np.abs(np.diff(np.sort(times)) - np.diff(fired)).max(initial=0) < 1.5 * _SAME_S:
            return in_order.tolist()
    if not has_clock or min(len(times), len(fired)) < _FEWEST:
        return None
    pairings = {}
    for offset_s in (fired[:, None] - times[:: len(times) // _ANCHORS + 1]).ravel():
        nearest = _nearest(fired, times + offset_s)
        misses_s = fired[nearest] - times - offset_s
        is_paired = np.abs(misses_s - np.median(misses_s)) < _SAME_S
        if is_paired.sum() >= _MIN_SHARE * min(len(times), len(fired)):
            pairings[tuple(np.where(is_paired, nearest, -1).tolist())] = len(set(nearest[is_paired].tolist()))
    if not pairings:
        return None
    best = max(pairings, key=pairings.__getitem__)
    # Evenly spaced photos fit nearly as well one trigger on.
    for other, count in pairings.items():
        is_rival = any(a != b and min(a, b) >= 0 for a, b in zip(best, other, strict=True))
        if is_rival and count >= pairings[best] - 1:
            return None
    return [triggers[at] if at >= 0 else None for at in best]


def _nearest(fired: np.ndarray, times: np.ndarray) -> np.ndarray:
    return np.searchsorted((fired[1:] + fired[:-1]) / 2, times)
