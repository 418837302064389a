"""The flight logs that are read. Any file that is not listed here is taken for a table."""

from collections.abc import Callable
from pathlib import Path

from skytile_ground.flight_log import FlightLog
from skytile_ground.mavlink.tlog import read_tlog
from skytile_ground.pose.logs import ardupilot, px4
from skytile_ground.pose_options import PoseOptions

READERS: dict[str, Callable[[Path, PoseOptions], FlightLog]] = {
    ".tlog": read_tlog,
    ".bin": ardupilot.read,
    ".ulg": px4.read,
}
