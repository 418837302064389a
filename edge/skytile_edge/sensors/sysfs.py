"""The readings that Linux offers as files."""

import re
from pathlib import Path

from skytile_edge.sensors.device import sys_text
from skytile_edge.sensors.reading import Reading, highest, reading

_SLOWS_A_PROCESSOR = re.compile(r"cpufreq|devfreq|throttle|^Processor$")  # a fan is a cooling device too
_GPU = re.compile(r"gpu(?!-nvd)|\.g[apv]1[01]b")


class Sysfs:
    def __init__(self, root: Path = Path("/sys")) -> None:
        monitors = root / "bus/i2c/drivers"
        self._rails = {
            sys_text(label): (label.with_name(f"in{channel}_input"), label.with_name(f"curr{channel}_input"))
            for channel in (1, 2, 3)
            for label in monitors.glob(f"ina3221/*/hwmon/hwmon*/in{channel}_label")
        }
        self._zones = {
            sys_text(zone / "type"): zone / "temp" for zone in root.glob("class/thermal/thermal_zone*")
        }
        self._coolers = [
            cooler / "cur_state"
            for cooler in root.glob("class/thermal/cooling_device*")
            if _SLOWS_A_PROCESSOR.search(sys_text(cooler / "type"))
        ]
        self._cpus = list(root.glob("devices/system/cpu/cpufreq/policy*/scaling_cur_freq"))
        self._gpus = [entry for entry in root.glob("class/devfreq/*") if _GPU.search(entry.name)]

    def read(self) -> Reading:
        volts_amps = {name: [_number(path, 1e3) for path in paths] for name, paths in self._rails.items()}
        cooling = highest(map(_number, self._coolers))
        return reading(
            {name: v * a for name, (v, a) in volts_amps.items() if v is not None and a is not None},
            {name: c for name, path in self._zones.items() if (c := _number(path, 1e3)) is not None},
            cpu_mhz=highest(_number(path, 1e3) for path in self._cpus),
            gpu_mhz=highest(_number(gpu / "cur_freq", 1e6) for gpu in self._gpus),
            gpu_load=highest(_number(gpu / "device/load", 1e3) for gpu in self._gpus),
            throttled=None if cooling is None else int(cooling > 0),
        )


def _number(path: Path, per_unit: float = 1) -> float | None:
    text = sys_text(path)
    return int(text) / per_unit if re.fullmatch(r"-?\d+", text) else None
