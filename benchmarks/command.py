"""Runs a skytile command in a process of its own, so that its time and its peak memory are its own."""

import subprocess
import sys
import time
from typing import NamedTuple

_RUN_THEN_REPORT = """
import atexit, sys
from skytile_edge.sensors.device import peak_memory_mb
from skytile.cli import main
atexit.register(lambda: print(round(peak_memory_mb())))
main(sys.argv[1:])
"""


class Took(NamedTuple):
    seconds: float
    peak_mb: int

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.peak_mb} MB"


def measure(*arguments: object) -> Took:
    start, command = time.perf_counter(), [sys.executable, "-c", _RUN_THEN_REPORT, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(done.stderr)
    return Took(time.perf_counter() - start, int(done.stdout.split()[-1]))
