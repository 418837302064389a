"""One clock for every process of a flight."""

import time
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Clock:
    """Seconds since `origin`, passing `scale` times as fast as real ones, alike in every process."""

    scale: float = 1.0
    origin: float = field(default_factory=time.perf_counter)  # monotonic and system-wide on every system

    def now(self) -> float:
        return (time.perf_counter() - self.origin) * self.scale

    def sleep_until(self, t: float) -> None:
        time.sleep(self.real_until(t))

    def real_until(self, t: float) -> float:
        return max(0.0, (t - self.now()) / self.scale)

    def patience(self, seconds: float) -> float:
        """A deadline on another process. It is `seconds`, but when sped up it keeps up to a real second."""
        return max(seconds, min(seconds, 1.0) * self.scale)
