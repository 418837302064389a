"""Keeps a run's clean frames under the log's names, so that an onboard flight can be labelled later."""

import shutil
from pathlib import Path, PurePosixPath

import cv2

from skytile_edge.boxes import Image
from skytile_edge.errors import InputError
from skytile_edge.formats.frame_record import FrameRecord
from skytile_edge.formats.output import Output
from skytile_edge.formats.runlog import RunInfo
from skytile_edge.frame import Frame
from skytile_edge.sinks.sink import BaseSink, Finished

FRAMES = "frames"
SEGMENT_FRAMES = 1000
RESERVE_BYTES = 500 << 20
"""Left free for the run log, which matters more."""


def frame_names(index: int, frame: str) -> tuple[str, str]:
    """And the name to take if that one is in use, as it is where a.tif follows a.png."""
    path = PurePosixPath(FRAMES, f"{index // SEGMENT_FRAMES:04d}", frame)
    suffix = path.suffix if path.suffix.lower() in (".jpg", ".jpeg") else ".png"
    return f"{path.with_suffix('')}{suffix}", f"{path}~{index}{suffix}"


def recorded_frame(run_folder: Path, line: FrameRecord) -> Path | None:
    paths = [run_folder / name for name in reversed(frame_names(line.index, line.frame))]
    return next(filter(Path.is_file, paths), None) if line.status == "ok" else None


class FrameRecorder(BaseSink[Frame]):
    """Each frame is a file that is whole or absent, so a power cut costs those in hand.

    No failure here stops the detector.
    """

    def __init__(self, output: Output) -> None:
        self._output = output
        self.kept = 0
        self.stopped: str | None = None
        """Why recording ended before the run did."""

    def select(self, finished: Finished) -> Frame | None:
        return None if finished.frame.picture is None or self.stopped else finished.frame

    def consume(self, item: Frame) -> None:
        assert item.image is not None
        try:
            self.stopped = self.stopped or self._write(item.index, item.name, item.image)
        except (OSError, InputError, cv2.error) as error:
            self.stopped = f"a frame could not be written ({getattr(error, 'strerror', error)})"

    def report(self, info: RunInfo) -> list[str]:
        info.recorded = {"frames": self.kept, "skipped": self.dropped, "stopped": self.stopped}
        slow = f"The disk was too slow for {self.dropped} frames, which were not recorded."
        stopped = f"Recording stopped because {self.stopped}. Detection went on."
        return [slow] * bool(self.dropped) + [stopped] * bool(self.stopped)

    def _write(self, index: int, name: str, image: Image) -> str | None:
        if shutil.disk_usage(self._output.folder).free < RESERVE_BYTES:
            return f"under {RESERVE_BYTES >> 20} MB of the disk was left"
        names = frame_names(index, name)
        self._output.add(names, cv2.imencode(PurePosixPath(names[0]).suffix, image)[1].tobytes())
        self.kept += 1
        return None
