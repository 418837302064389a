"""The `.tlog` that `--record` keeps beside a run's frames: writing it, and reading their poses from it."""

import time
from collections import deque
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path

from skytile_edge.errors import InputError
from skytile_edge.formats.output import Output
from skytile_edge.formats.recorded import TLOG
from skytile_edge.formats.runlog import RunInfo
from skytile_edge.frame import Frame
from skytile_edge.pose import Pose
from skytile_edge.sinks.growing import GrowingFile
from skytile_edge.sinks.room import CROPS_BYTES
from skytile_edge.sinks.sink import BaseSink
from skytile_ground.mavlink.tlog import read_tlog
from skytile_ground.pose_options import PoseOptions
from skytile_ground.pose_source import PoseSource

_MOST_PACKETS, _BEFORE_S = 30_000, 5.0


class Heard:
    """A link's last packets. Their clock starts at the computer's date, and never steps as that may."""

    def __init__(self) -> None:
        self.to_date_s = time.time() - time.monotonic()
        self._packets = deque[tuple[float, bytes]](maxlen=_MOST_PACKETS)

    def add(self, now: float, packet: bytes) -> None:
        self._packets.append((now, packet))

    def taken(self, since: float) -> bytes:
        packets = (self._packets.popleft() for _ in range(len(self._packets)))
        dated = ((round((t + self.to_date_s) * 1e6), packet) for t, packet in packets if t >= since)
        return b"".join(us.to_bytes(8, "big") + packet for us, packet in dated)


class TelemetryRecorder(BaseSink[bool]):
    """Each frame that is read has it write what has come since the last."""

    policy = "newest-wins"

    def __init__(self, heard: Heard, output: Output) -> None:
        self._heard, self._output, self._since = heard, output, time.monotonic() - _BEFORE_S
        self._file: GrowingFile | None = None
        self._stopped: str | None = None

    def select_read(self, frame: Frame) -> bool:
        return True

    def consume(self, item: bool) -> None:
        if self._stopped or not (content := self._heard.taken(self._since)):
            return
        try:
            self._file = self._file or GrowingFile(self._output, TLOG, CROPS_BYTES)
            self._file.add(content)
        except (OSError, InputError) as error:
            self._stopped = getattr(error, "strerror", None) or str(error) or "the disk is nearly full"

    def close(self) -> None:
        if self._file:
            self.consume(True)
            with suppress(OSError):
                self._file.close()

    def report(self, info: RunInfo) -> list[str]:
        return [f"{TLOG} is not whole ({self._stopped}). The run log has the poses."] if self._stopped else []


class KeptPoses(PoseSource):
    """Each frame knows its time in that log, so no offset is sought."""

    def __init__(self, run: Path, options: PoseOptions) -> None:
        self._log = read_tlog(run / TLOG, options)
        self._shift_s = (options.pose_offset_s or 0) - (options.camera_delay_ms or 0) / 1000
        super().__init__(self._log.warnings)

    def pose_of(self, frame: Frame) -> Pose | None:
        if frame.link_t is None:
            return None
        if frame.utc is None:
            frame.utc = datetime.fromtimestamp(frame.link_t + (self._log.to_utc_s or 0), timezone.utc)
        pose = self._log.pose_at(frame.link_t + self._shift_s)
        return pose.with_camera_of(frame.pose) if pose else None
