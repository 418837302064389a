"""Takes readings on a thread of its own, since a sensor on a slow bus would hold up a frame."""

import re
import shutil
import subprocess
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from skytile_edge.sensors.reading import Reading
from skytile_edge.sensors.sysfs import Sysfs
from skytile_edge.sensors.tegrastats import Tegrastats


class Monitor:
    def __init__(self, interval_s: float = 1.0) -> None:
        self._interval_s, self._sysfs = interval_s, Sysfs()
        self._tegrastats: Tegrastats | None = None
        self._unread: deque[Reading] = deque(maxlen=1000)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._sample, name="sensors", daemon=True)

    def __enter__(self) -> "Monitor":
        if "watts" not in self._sysfs.read() and (program := shutil.which("tegrastats")):
            with suppress(OSError):
                self._tegrastats = Tegrastats(program, self._interval_s)
        self._thread.start()
        return self

    def take(self) -> list[Reading]:
        """The readings since the last call."""
        return [self._unread.popleft() for _ in range(len(self._unread))]

    def __exit__(self, *failure: object) -> None:
        self._closing.set()
        self._thread.join()
        if self._tegrastats:
            self._tegrastats.close()

    def _sample(self) -> None:
        while not self._closing.wait(self._interval_s):
            stats = self._tegrastats.latest if self._tegrastats else {}
            if now := stats | self._sysfs.read():
                self._unread.append(now)


def summarise(readings: Sequence[Reading]) -> dict[str, Any]:
    """The mean, least and most of each quantity. The mean of `throttled` is a share of the time."""
    names = dict.fromkeys(name for each in readings for name in each)
    columns = {name: [each[name] for each in readings if name in each] for name in names}
    return {
        name: {"mean": round(float(np.mean(values)), 3), "min": min(values), "max": max(values)}
        for name, values in columns.items()
    }


def power_mode() -> str | None:
    """By name, since the ids differ between boards."""
    if not shutil.which("nvpmodel"):
        return None
    with suppress(OSError, subprocess.TimeoutExpired):
        done = subprocess.run(["nvpmodel", "-q"], capture_output=True, text=True, errors="replace", timeout=5)
        if mode := re.search(r"Power Mode: *(.+)", done.stdout):
            return mode[1].strip()
    return None
