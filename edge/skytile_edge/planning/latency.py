"""What a number of passes costs on this device, now."""

from collections import deque
from collections.abc import Callable
from statistics import median

_MEASURED_COUNTS, _REPEATS = 4, 3
_RECENT, _REMEMBERED = 9, 100
_MIN_CAUTION, _MAX_CAUTION = 1.6, 2.0


class LatencyModel:
    """Two passes side by side cost less than twice one, so each count is timed once at the start.

    The frames that follow tell how much slower the device has become since, and how much its times vary.
    """

    def __init__(
        self, time_passes: Callable[[int], float], deadline_ms: float, max_count: int = _MEASURED_COUNTS
    ) -> None:
        self._ms = [0.0]
        while len(self._ms) <= min(max_count, _MEASURED_COUNTS) and self._ms[-1] <= deadline_ms:
            self._ms.append(min(time_passes(len(self._ms)) for _ in range(_REPEATS)))
        self._slowdowns = deque([1.0], _RECENT)
        self._surprises = deque([1.0], _REMEMBERED)

    def at_best_ms(self, count: int) -> float:
        groups, rest = divmod(count, len(self._ms) - 1)
        return groups * self._ms[-1] + self._ms[rest]

    def usual_ms(self, count: int) -> float:
        return self.at_best_ms(count) * median(self._slowdowns)

    def at_worst_ms(self, count: int) -> float:
        """What to plan for. A frame that plans for its usual time is late half of the time."""
        caution = min(max(_MIN_CAUTION, sorted(self._surprises)[-2:][0]), _MAX_CAUTION)
        return self.usual_ms(count) * caution

    def max_within(self, room_ms: float, limit: int) -> int:
        each_ms = self.at_worst_ms(1) / max(self.at_best_ms(1), 1e-6)
        return max((n for n in range(1, limit + 1) if self.at_best_ms(n) * each_ms <= room_ms), default=0)

    def observe(self, count: int, took_ms: float) -> None:
        slowdown = took_ms / max(self.at_best_ms(count), 1e-6)
        self._surprises.append(slowdown / max(median(self._slowdowns), 1e-6))
        self._slowdowns.append(slowdown)
