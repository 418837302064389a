"""One clock for every process of a flight."""

import time
from dataclasses import dataclass, field

from skytile_edge.errors import InputError

MAX_TIME_SCALE = 20.0


@dataclass(frozen=True)
class Clock:
    """Seconds since `origin`, passing `scale` times as fast as real ones, alike in every process."""

    scale: float = 1.0
    origin: float = field(default_factory=time.perf_counter)  # monotonic and system-wide on every system

    def __post_init__(self) -> None:
        if not 1 <= self.scale <= MAX_TIME_SCALE:
            raise InputError(f"--time-scale is {self.scale:g}. Give a number from 1 to {MAX_TIME_SCALE:g}.")

    def now(self) -> float:
        return (time.perf_counter() - self.origin) * self.scale

    def sleep_until(self, t: float) -> None:
        time.sleep(self.real_until(t))

    def real_until(self, t: float) -> float:
        return max(0.0, (t - self.now()) / self.scale)

    def patience(self, seconds: float) -> float:
        """A deadline on another process. It is `seconds`, but when sped up it keeps up to a real second."""
        return max(seconds, min(seconds, 1.0) * self.scale)
