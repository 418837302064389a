"""What a number of tiles costs on this device, now."""

from collections import deque
from collections.abc import Callable

_MEASURED_COUNTS, _REPEATS = 4, 3
_RECENT = 20
_CAUTION = 1.05


class LatencyModel:
    """Two tiles side by side cost less than twice one, so each count is timed once at the start.

    The frames that follow tell how much slower the device has become since.
    """

    def __init__(self, time_tiles: Callable[[int], float], deadline_ms: float) -> None:
        self._ms = [0.0]
        while len(self._ms) <= _MEASURED_COUNTS and self._ms[-1] <= deadline_ms:
            self._ms.append(min(time_tiles(len(self._ms)) for _ in range(_REPEATS)))
        self._slowdowns = deque([1.0], _RECENT)
        self._overheads_ms = deque([0.0], _RECENT)

    def at_best_ms(self, count: int) -> float:
        groups, rest = divmod(count, len(self._ms) - 1)
        return groups * self._ms[-1] + self._ms[rest]

    def max_tiles_within(self, deadline_ms: float, tiles: int) -> int:
        """At least one. It plans for the second slowest of the recent frames: one may be a fluke."""
        slowdown, overhead_ms = (sorted(seen)[-2:][0] for seen in (self._slowdowns, self._overheads_ms))
        room_ms = (deadline_ms - overhead_ms) / (_CAUTION * slowdown)
        return max((n for n in range(2, tiles + 1) if self.at_best_ms(n) <= room_ms), default=1)

    def observe(self, count: int, tiles_ms: float, overhead_ms: float) -> None:
        self._slowdowns.append(tiles_ms / max(self.at_best_ms(count), 1e-6))
        self._overheads_ms.append(overhead_ms)
