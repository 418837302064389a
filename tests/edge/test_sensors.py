import os

import pytest

import skytile
from skytile_edge.sensors import monitor
from skytile_edge.sensors.monitor import Monitor, power_mode, summarise
from skytile_edge.sensors.sysfs import Sysfs
from skytile_edge.sensors.tegrastats import parse_line
from skytile_edge.timing import time_detector
from tests.flights import wait_until
from tests.paths import SHARED
from tests.toys import scene


@pytest.mark.shared
def test_every_published_tegrastats_format():
    text = (SHARED / "data" / "tegrastats.txt").read_text()
    readings = [parse_line(line) for line in text.splitlines() if line and not line.startswith("#")]
    names = ("watts", "temperature_c", "cpu_mhz", "gpu_mhz", "gpu_load", "memory_mhz")
    assert [[each.get(name) for name in names] for each in readings] == [
        [12.479, 53.968, 729, 621, 0.63, 2133],
        [4.761, 49.218, 729, None, 0, None],
        [3.462, 46.562, 729, 305, 0, 665],
        [16.67, 31.656, 972, None, None, None],
    ]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            "RAM 900/3964MB CPU [9%@1428,off] PMIC@100C GPU@31C POM_5V_IN 2500/2400 POM_5V_GPU 80/70",
            (2.5, 31),
        ),
        (
            "cv0@-256C tj@44.5C VDD_GPU_SOC 3000mW/1mW VDD_CPU_CV 500mW/1mW VIN_SYS_5V0 4000mW/1mW",
            (7.5, 44.5),
        ),
        ("GR3D_FREQ @[314,314,314]", (None, None)),
        ("", (None, None)),
    ],
)
def test_older_boards_and_boards_with_no_total_rail(line, expected):
    assert tuple(map(parse_line(line).get, ("watts", "temperature_c"))) == expected


@pytest.fixture
def orin(tmp_path, monkeypatch):
    rails = "bus/i2c/drivers/ina3221/1-0040/hwmon/hwmon3"
    files = {
        f"{rails}/in1_label": "VDD_IN",
        f"{rails}/in1_input": "5000",
        f"{rails}/curr1_input": "2000",
        f"{rails}/in2_label": "VDD_SOC",
        f"{rails}/in2_input": "5000",
        f"{rails}/curr2_input": "300",
        "class/thermal/thermal_zone0/type": "tj-thermal",
        "class/thermal/thermal_zone0/temp": "71500",
        "class/thermal/thermal_zone1/type": "cv0-thermal",
        "class/thermal/cooling_device0/type": "pwm-fan",
        "class/thermal/cooling_device0/cur_state": "2",
        "class/thermal/cooling_device1/type": "cpufreq-cpu0",
        "class/thermal/cooling_device1/cur_state": "0",
        "devices/system/cpu/cpufreq/policy0/scaling_cur_freq": "1344000",
        "class/devfreq/17000000.gpu/cur_freq": "918000000",
        "class/devfreq/17000000.gpu/device/load": "875",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(monitor, "Sysfs", lambda: Sysfs(tmp_path))
    return tmp_path


def test_a_boards_files_and_a_fan_is_not_throttling(orin):
    expected = {"watts": 10, "temperature_c": 71.5, "cpu_mhz": 1344, "gpu_mhz": 918, "gpu_load": 0.875}
    assert Sysfs(orin).read() == expected | {"throttled": 0}
    (orin / "class/thermal/cooling_device1/cur_state").write_text("3")
    assert Sysfs(orin).read()["throttled"] == 1


@pytest.mark.realtime
def test_bench_gives_joules_a_frame(orin, toy_bundle):
    report = time_detector(skytile.load(toy_bundle), [scene()], None, 0.7)
    assert report["watts"] == 10
    assert report["joules_per_frame"] == pytest.approx(10 / report["fps"], abs=1e-4)
    assert sum(period["frames"] for period in report["over_time"]) == report["frames"]


@pytest.mark.realtime
def test_tegrastats_and_nvpmodel_stand_in_where_there_are_no_files(tmp_path, monkeypatch):
    programs = {
        "tegrastats": "echo 'tj@50C VDD_IN 6000mW/1mW'; exec sleep 60",
        "nvpmodel": "printf 'NV Power Mode: MAXN_SUPER\\n2\\n'",
    }
    for name, script in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(monitor, "Sysfs", lambda: Sysfs(tmp_path))
    with Monitor(0.02) as readings:
        wait_until(lambda: {"watts": 6, "temperature_c": 50} in readings.take(), 10)
    assert power_mode() == "MAXN_SUPER"


def test_a_quantity_is_averaged_over_the_readings_that_have_it():
    assert summarise([{"watts": 4}, {}, {"watts": 8}]) == {"watts": {"mean": 6, "min": 4, "max": 8}}
