"""Keeps a run's clean frames under the log's names, so that an onboard flight can be labelled later."""

import queue
import shutil
import threading
from pathlib import Path

import cv2

from skytile_edge.boxes import Image
from skytile_edge.formats.files import write_atomic
from skytile_edge.formats.runlog import FrameRecord
from skytile_edge.sources import Frame

FRAMES = "frames"
SEGMENT_FRAMES = 1000
RESERVE_BYTES = 500 << 20
"""Left free for the run log, which matters more."""
_WAITING = 16


class FrameRecorder:
    """A listener. Each frame is a file that is whole or absent, so a power cut costs those in hand.

    Live, a frame that a slow disk has no time for is skipped. No failure here stops the detector.
    """

    def __init__(self, run_folder: Path, is_live: bool) -> None:
        self.folder, self._is_live = run_folder / FRAMES, is_live
        self.kept = self.skipped = 0
        self.stopped: str | None = None
        """Why recording ended before the run did."""
        self._queue: queue.Queue[tuple[int, str, Image] | None] = queue.Queue(_WAITING)
        self._thread = threading.Thread(target=self._write_all, name="record", daemon=True)
        self._thread.start()

    def __call__(self, frame: Frame, record: FrameRecord) -> None:
        if frame.image is not None and not self.stopped:
            try:
                self._queue.put((frame.index, frame.name, frame.image), block=not self._is_live)
            except queue.Full:
                self.skipped += 1

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join()

    def _write_all(self) -> None:
        while item := self._queue.get():
            try:
                self.stopped = self.stopped or self._write(*item)
            except (OSError, cv2.error) as error:
                self.stopped = f"a frame could not be written ({getattr(error, 'strerror', error)})"

    def _write(self, index: int, name: str, image: Image) -> str | None:
        if shutil.disk_usage(self.folder.parent).free < RESERVE_BYTES:
            return f"under {RESERVE_BYTES >> 20} MB of the disk was left"
        path = self.folder / f"{index // SEGMENT_FRAMES:04d}" / name
        if path.suffix.lower() not in (".jpg", ".jpeg"):
            path = path.with_suffix(".png")
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomic(path, cv2.imencode(path.suffix, image)[1].tobytes())
        self.kept += 1
        return None
