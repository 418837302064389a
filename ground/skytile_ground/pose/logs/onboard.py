"""An autopilot's own log, replayed as the messages that it would have sent, as a `.tlog` has them."""

import io
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from statistics import median
from typing import Any

from skytile_edge.errors import InputError, SkytileError, gist
from skytile_ground.mavlink.state import dialect
from skytile_ground.mavlink.tlog import MAX_BYTES, TelemetryLog
from skytile_ground.pose_options import PoseOptions

_DATES_S = 1e9, 1e10


class Replay:
    """Times are seconds on the autopilot's clock."""

    def __init__(self, path: Path, autopilot: int, start_s: float) -> None:
        self._path, self._autopilot, self._start_s, self._mavlink = path, autopilot, start_s, dialect()
        self._messages: list[tuple[float, Any]] = []
        self._dates: list[float] = []
        self.triggers: list[float] = []

    def fix(self, t: float, kind: int, error_m: float, unix_s: float) -> None:
        """`kind` is MAVLink's: 3 for a 3D fix, and 6 for RTK."""
        self._add(t, self._mavlink.MAVLink_gps_raw_int_message(0, kind, *[0] * 8, h_acc=error_m * 1000))
        if _DATES_S[0] < unix_s < _DATES_S[1]:
            self._dates.append(unix_s - t)

    def place(self, t: float, lat: float, lon: float, altitude_m: float, height_m: float) -> None:
        if math.isfinite(lat + lon + altitude_m + height_m):
            values = lat * 1e7, lon * 1e7, altitude_m * 1000, height_m * 1000
            self._add(t, self._mavlink.MAVLink_global_position_int_message(self._ms(t), *values, 0, 0, 0, 0))

    def attitude(self, t: float, roll_deg: float, pitch_deg: float, yaw_deg: float) -> None:
        angles = map(math.radians, (roll_deg, pitch_deg, yaw_deg))
        self._add(t, self._mavlink.MAVLink_attitude_message(self._ms(t), *angles, 0, 0, 0))

    def quaternion(self, t: float, wxyz: Sequence[float]) -> None:
        self._add(t, self._mavlink.MAVLink_attitude_quaternion_message(self._ms(t), *wxyz, 0, 0, 0))

    def mount(
        self, t: float, roll_deg: float, pitch_deg: float, from_nose_deg: float, from_north_deg: float
    ) -> None:
        """One of the two headings may be NaN."""
        if math.isfinite(from_north_deg):
            from_nose_deg = math.nan
        elif not math.isfinite(from_nose_deg):
            return
        angles = roll_deg, pitch_deg, from_nose_deg, from_north_deg
        if math.isfinite(roll_deg + pitch_deg):
            self._add(t, self._mavlink.MAVLink_mount_orientation_message(self._ms(t), *angles))

    def gimbal(self, t: float, wxyz: Sequence[float], flags: int, failures: int) -> None:
        status = self._mavlink.MAVLink_gimbal_device_attitude_status_message
        self._add(t, status(0, 0, self._ms(t), flags, wxyz, 0, 0, 0, failures))

    def log(self, options: PoseOptions) -> TelemetryLog:
        """By its GPS's dates, or else in seconds from its start."""
        shift_s = median(self._dates) if self._dates else -self._start_s
        heartbeat = self._mavlink.MAVLink_heartbeat_message(0, self._autopilot, 0, 0, 0, 3)
        messages = ((t + shift_s, message) for t, message in sorted(self._messages, key=lambda each: each[0]))
        log = TelemetryLog(self._path, heartbeat, messages, options, self._start_s + shift_s)
        log.triggers = [t + shift_s for t in sorted(self.triggers)]
        return log

    def _add(self, t: float, message: Any) -> None:
        self._messages.append((t, message))

    def _ms(self, t: float) -> float:
        return (t - self._start_s) * 1000


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """The makers' readers print what they pass over, and raise many kinds on a file that is not theirs."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES >> 30} GiB, the most that is read.")
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            yield
    except SkytileError:
        raise
    except Exception as error:
        raise InputError(f"{path} is not {kind}, or is damaged ({gist(error)}).") from None
