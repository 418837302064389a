"""What the sinks that save pictures share: they give way to the run log, and never stop the detector."""

import shutil
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

import av
import cv2

from skytile_edge.boxes import Image
from skytile_edge.errors import InputError
from skytile_edge.formats.output import Output
from skytile_edge.formats.runlog import RunInfo
from skytile_edge.sinks.sink import BaseSink, Finished

RESERVE_BYTES = 500 << 20
"""Left free for the run log, or less where the frames to come cannot need so much."""
_LINE_BYTES = 64 << 10  # a frame with a thousand boxes
_MIN_BYTES = 1 << 20


class PictureSink(BaseSink[Finished]):
    activity: str
    """For warnings, such as "Recording"."""

    def __init__(self, output: Output, count: int | None) -> None:
        """`count` is the source's number of frames, if it is known."""
        self._output, self._count = output, count
        self.kept = 0
        self.stopped: str | None = None
        """Why it ended before the run did."""

    @abstractmethod
    def save(self, item: Finished, image: Image) -> None: ...

    def select(self, finished: Finished) -> Finished | None:
        return None if finished.frame.picture is None or self.stopped else finished

    def consume(self, item: Finished) -> None:
        if self.stopped or (image := item.frame.image) is None:
            return
        with self._stopping_on_failure():
            if shutil.disk_usage(self._output.folder).free < self._reserve(item) + image.nbytes:
                self.stopped = "the disk is nearly full, and its last room is the run log's"
            else:
                self.save(item, image)
                self.kept += 1

    def report(self, info: RunInfo) -> list[str]:
        warnings = []
        if self.dropped:
            warnings.append(f"{self.activity} was too slow for {self.dropped} frames. The run log has them.")
        if self.stopped:
            warnings.append(
                f"{self.activity} stopped after {self.kept} frames, because {self.stopped}. "
                "Detection went on."
            )
        return warnings

    def _reserve(self, item: Finished) -> int:
        if self._count is None or item.frame.index >= self._count or item.record.mask is not None:
            return RESERVE_BYTES
        return min(RESERVE_BYTES, _MIN_BYTES + (self._count - item.frame.index) * _LINE_BYTES)

    @contextmanager
    def _stopping_on_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, InputError, cv2.error, av.FFmpegError) as error:
            reason = getattr(error, "strerror", None) or error
            self.stopped = self.stopped or f"a frame could not be written ({reason})"
