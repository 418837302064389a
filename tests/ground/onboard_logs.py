"""Writes ArduPilot's and PX4's own logs, of an aircraft that flies north at 10 m/s and heads 30°."""

import struct

import numpy as np
from scipy.spatial.transform import Rotation

BOOT_S, UNIX_S, NORTH_M = 20.0, 1_751_292_000, 111_171
TIMES = np.arange(0, 60, 0.2).round(1).tolist()


def lat_at(t):
    return 47 + 10 * t / NORTH_M


def write_bin(path, triggers=(), mount=None, has_dates=True):
    """`mount` is its roll, pitch, and yaw from the nose and from north."""
    kinds = {
        "GPS": ("QBBIH", "TimeUS,I,Status,GMS,GWk"),
        "POS": ("QLLff", "TimeUS,Lat,Lng,Alt,RelHomeAlt"),
        "ATT": ("Qfff", "TimeUS,Roll,Pitch,Yaw"),
        "MNT": ("QBffff", "TimeUS,I,Roll,Pitch,YawB,YawE"),
        "CAM": ("QB", "TimeUS,I"),
        "TRIG": ("QB", "TimeUS,I"),
    }
    forms = {name: struct.Struct("<" + form.replace("L", "i")) for name, (form, _) in kinds.items()}
    content = b"".join(
        struct.pack(
            "<3BBB4s16s64s", 0xA3, 0x95, 128, at, forms[name].size + 3, *map(str.encode, (name, *each))
        )
        for at, (name, each) in enumerate(kinds.items(), 1)
    )
    records = [(t + late_s, name, 0) for t in triggers for name, late_s in (("TRIG", -0.3), ("CAM", 0))]
    for t in TIMES:
        week, seconds = divmod(UNIX_S + t + 18 - 315_964_800, 604_800) if has_dates else (0, 0)
        records += [(t, "GPS", 0, 3, round(1000 * seconds), int(week)), (t, "GPS", 1, 0, 0, 0)]
        records += [(t, "ATT", 2, -5, 30), (t, "POS", round(lat_at(t) * 1e7), 80_000_000, 560, 60)]
        records += [(t, "MNT", 0, *mount)] if mount else []
    for t, name, *values in sorted(records, key=lambda each: each[0]):
        start = bytes([0xA3, 0x95, list(kinds).index(name) + 1])
        content += start + forms[name].pack(round((BOOT_S + t) * 1e6), *values)
    path.write_bytes(content)
    return path


def write_ulg(path, triggers=(), mount=None, has_dates=True):
    def message(kind, body):
        return struct.pack("<HB", len(body), ord(kind)) + body

    def wxyz(yaw, pitch, roll):
        return np.roll(Rotation.from_euler("ZYX", [yaw, pitch, roll], degrees=True).as_quat(), 1)

    kinds = {
        "vehicle_gps_position": ("QfB", "uint64_t time_utc_usec;float eph;uint8_t fix_type;"),
        "vehicle_global_position": ("ddf", "double lat;double lon;float alt;"),
        "home_position": ("f", "float alt;"),
        "vehicle_attitude": ("4f", "float[4] q;"),
        "gimbal_device_attitude_status": ("4fIH", "float[4] q;uint32_t failure_flags;uint16_t device_flags;"),
        "camera_capture": ("", ""),
    }
    content = b"ULog\x01\x12\x35\x01" + struct.pack("<Q", round(BOOT_S * 1e6))
    content += b"".join(
        message("F", f"{name}:uint64_t timestamp;{each[1]}".encode()) for name, each in kinds.items()
    )
    content += b"".join(
        message("A", struct.pack("<BH", 0, at) + name.encode()) for at, name in enumerate(kinds)
    )
    records = [(0, 2, 500), *((t, 5) for t in triggers)]
    for t in TIMES:
        records += [(t, 0, round((UNIX_S + t) * 1e6) * has_dates, 0.9, 3), (t, 1, lat_at(t), 8, 560)]
        records.append((t, 3, *wxyz(30, -5, 2)))
        if mount:
            roll, pitch, from_nose, from_north = mount
            yaw, flags = (from_nose, 12 | 32) if np.isnan(from_north) else (from_north, 12 | 64)
            records.append((t, 4, *wxyz(yaw, pitch, roll), 0, flags))
    for t, at, *values in sorted(records, key=lambda each: each[0]):
        form = "<HQ" + list(kinds.values())[at][0]
        content += message("D", struct.pack(form, at, round((BOOT_S + t) * 1e6), *values))
    path.write_bytes(content)
    return path
