"""What the sinks that save pictures share: they give way to the run log, and never stop the detector."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

import av
import cv2

from skytile_edge.boxes import Image
from skytile_edge.errors import InputError
from skytile_edge.formats.output import Output
from skytile_edge.formats.runlog import RunInfo
from skytile_edge.sinks import room
from skytile_edge.sinks.sink import BaseSink, Finished

_LINE_BYTES = 64 << 10  # a frame with a thousand boxes
_MIN_BYTES = 1 << 20


class PictureSink(BaseSink[Finished]):
    activity: str
    """For warnings, such as "Recording"."""
    stop_alarm: str | None = None
    reserve_bytes = room.RECORDING_BYTES
    """Left free for the run log, or less where the frames to come cannot need so much."""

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
            if room.free_bytes(self._output.folder) < self._reserve(item) + image.nbytes:
                self.stopped, self.alarm = room.NEARLY_FULL, self.stop_alarm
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
            return self.reserve_bytes
        return min(self.reserve_bytes, _MIN_BYTES + (self._count - item.frame.index) * _LINE_BYTES)

    @contextmanager
    def _stopping_on_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, InputError, cv2.error, av.FFmpegError) as error:
            self.stopped, self.alarm = self.stopped or room.why_unwritten(error), self.stop_alarm
