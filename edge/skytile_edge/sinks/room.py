"""The order in which a run gives way as its disk fills: the recording, then the crops, and the log last."""

import shutil
from pathlib import Path

RECORDING_BYTES, CROPS_BYTES, LOG_BYTES = 500 << 20, 200 << 20, 2 << 20
"""What each leaves free."""
FLIGHT_BYTES = 1 << 30
"""What a recording needs to last a battery: half an hour at 5 Mbit/s."""
NEARLY_FULL = "the disk is nearly full, and its last room is the run log's"


def free_bytes(folder: Path) -> int:
    return shutil.disk_usage(folder).free


def why_unwritten(error: Exception) -> str:
    return f"a frame could not be written ({getattr(error, 'strerror', None) or error})"
