"""What machine a run or a timing took place on."""

import os
import platform
import re
import sys
from pathlib import Path
from typing import Any

import psutil


def usable_cores() -> int:
    """Physical cores, since a second thread on a core adds no multiply-adds."""
    physical = psutil.cpu_count(logical=False) or os.cpu_count() or 1
    return min(physical, len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else physical


class OtherLoad:
    """How busy other programs have kept this process's cores since it was made."""

    def __init__(self) -> None:
        self._start = self._seconds()

    def share(self) -> float:
        others, whole = (now - then for now, then in zip(self._seconds(), self._start, strict=True))
        return others / whole if whole > 0 else 0.0

    @staticmethod
    def _seconds() -> tuple[float, float]:
        cores = psutil.cpu_times(percpu=True)
        if hasattr(os, "sched_getaffinity"):
            cores = [cores[index] for index in os.sched_getaffinity(0) if index < len(cores)]
        busy = sum(core.user + core.system + getattr(core, "nice", 0) for core in cores)
        return busy - sum(os.times()[:2]), busy + sum(core.idle for core in cores)


def describe_device() -> dict[str, Any]:
    board = sys_text("/sys/firmware/devicetree/base/model").strip("\0\n")
    cpu = re.search(r"^model name\s*: (.+)$", sys_text("/proc/cpuinfo"), re.MULTILINE)
    device = {
        "name": board or (cpu[1] if cpu else platform.processor() or platform.machine()),
        "cores": usable_cores(),
        "machine": platform.machine(),
        "system": f"{platform.system()} {platform.release()}",
        "python": platform.python_version(),
    }
    if l4t := l4t_release():
        device["l4t"] = l4t
    return device


def l4t_release() -> str | None:
    """A Jetson's system release, such as 36.4.3; None on any other machine."""
    release = re.search(r"R(\d+) \(release\), REVISION: ([\d.]+)", sys_text("/etc/nv_tegra_release"))
    return f"{release[1]}.{release[2]}" if release else None


def boot_id() -> str | None:
    return sys_text("/proc/sys/kernel/random/boot_id") or None


def peak_memory_mb() -> float:
    """This process's highest resident memory."""
    # On Linux getrusage would also count the process that started this one.
    if peak := re.search(r"VmHWM:\s*(\d+) kB", sys_text("/proc/self/status")):
        return int(peak[1]) * 1024 / 1e6
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset / 1e6
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # bytes, on macOS


def sys_text(path: Path | str) -> str:
    """Empty for a file that this machine lacks, one that needs root, or a sensor that is off."""
    try:
        with Path(path).open("rb", buffering=0) as file:
            return (file.read() or b"").decode(errors="replace").strip()  # None, where it says "try again"
    except OSError:
        return ""
