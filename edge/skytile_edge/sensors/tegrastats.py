"""NVIDIA's `tegrastats`, for boards whose power rails cannot be read as files."""

import re
import subprocess
import threading

from skytile_edge.sensors.reading import Reading, highest, reading

_TEMPERATURE = re.compile(r"(\w+)@(-?[\d.]+)C\b")
_RAIL = re.compile(r"\b([A-Z]\w*) (\d+)(?:mW)?/\d+(?:mW)?(?=[/\s]|$)")
_NOT_RAILS = ("RAM", "SWAP", "IRAM")


def parse_line(line: str) -> Reading:
    """Of a rail's or a sensor's values it takes the first: the others are averages, and some are wrong."""
    cpus = re.search(r"\bCPU \[(.*?)\]", line)
    gpu = re.search(r"GR3D_FREQ (?:(\d+)%)?(?:@\[?([\d,]+))?", line)
    memory = re.search(r"EMC_FREQ \d*%?@(\d+)", line)
    return reading(
        {name: int(mw) / 1000 for name, mw in _RAIL.findall(line) if name not in _NOT_RAILS},
        {name: float(celsius) for name, celsius in _TEMPERATURE.findall(line)},
        cpu_mhz=highest(map(float, re.findall(r"@(\d+)", cpus[1] if cpus else ""))),
        gpu_mhz=highest(map(float, re.findall(r"\d+", gpu[2] if gpu and gpu[2] else ""))),
        gpu_load=int(gpu[1]) / 100 if gpu and gpu[1] else None,
        memory_mhz=float(memory[1]) if memory else None,
    )


class Tegrastats:
    def __init__(self, program: str, interval_s: float) -> None:
        self.latest: Reading = {}
        self._process = subprocess.Popen(
            [program, "--interval", str(round(interval_s * 1000))],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            errors="replace",
        )
        threading.Thread(target=self._follow, name="tegrastats", daemon=True).start()

    def close(self) -> None:
        self._process.kill()
        self._process.wait()

    def _follow(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                self.latest = parse_line(line)
        self.latest = {}  # if it dies, its last line must not stand for the rest of the run
