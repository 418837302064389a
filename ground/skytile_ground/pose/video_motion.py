"""How a video's picture moves, measured for half a second at a time, wherever it is asked."""

from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from skytile_edge.boxes import Floats
from skytile_edge.errors import DamagedSourceError
from skytile_edge.formats.pose_record import utc_from_json
from skytile_edge.frame import Frame
from skytile_edge.sources.decoded import DecodedPictures
from skytile_edge.sources.source import Frames
from skytile_edge.sources.video import open_video, open_video_stream
from skytile_edge.tiling.pixels import stretched
from skytile_edge.tiling.stretch import Stretch
from skytile_edge.tracking.motion import CameraMotion

SPAN_S = 0.5
_FOLLOW_S, _KEY_FRAMES_FROM_S = 0.09, 60.0
_INDEXED = "mov", "matroska"
_BUDGET_PX, _UNINDEXED_FRAMES = 600 * 3840 * 2160, 3600


class Move(NamedTuple):
    start: float
    end: float
    warp: Floats
    """The homography from the first frame's pixels to the last one's."""


class VideoMotion:
    """Times are the frames' own `t`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._container, self._stream = open_video_stream(path)
        self.date = utc_from_json(self._container.metadata.get("creation_time"))
        """Of its start, as the container has it."""
        self._stream.codec_context.thread_type = "AUTO"
        self._first_s: float | None = None
        self._decoded_px = 0
        self._moves: list[Move] | None = None
        self.duration_s = (self._container.duration or 0) / av.time_base
        self.size = self._stream.codec_context.width, self._stream.codec_context.height
        with closing(self._frames(None)) as frames:
            self.size = next((frame.size for frame in frames if frame.size), self.size)

    @property
    def is_spent(self) -> bool:
        """As much has been decoded as a user would wait for."""
        return self._decoded_px > _BUDGET_PX

    def starts(self) -> Floats:
        """Where a move can be measured. With no index, time may start again, so it is read from the top."""
        if self._container.format.name.startswith(_INDEXED):
            return np.arange(0, self.duration_s - SPAN_S, SPAN_S / 2)
        self._moves, count = [], min(_UNINDEXED_FRAMES, _BUDGET_PX // max(self.size[0] * self.size[1], 1))
        with closing(open_video(self._path)) as source, suppress(DamagedSourceError):
            self._moves.extend(filter(None, _moves(islice(source.frames, count))))
        self.duration_s = max([self.duration_s, *(move.end for move in self._moves)])
        return np.array([move.start for move in self._moves])

    def move(self, t: float, is_exact: bool = True) -> Move | None:
        """None where the picture does not show it. Unless `is_exact`, it may start at a key frame before."""
        if self._moves is not None:
            return next(move for move in self._moves if move.start >= t)
        with closing(self._frames(t, is_exact or self.duration_s < _KEY_FRAMES_FROM_S)) as frames:
            return next(_moves(frames), None)

    def close(self) -> None:
        self._container.close()

    def _frames(self, start: float | None, is_exact: bool = True) -> Frames:
        stream, stretch = self._stream, Stretch(None, is_video=True)
        with closing(DecodedPictures(stream)) as pixels_of, suppress(av.FFmpegError):
            if start is not None and stream.time_base:
                self._container.seek(int(((self._first_s or 0) + start) / stream.time_base), stream=stream)
            for picture in self._container.decode(stream):
                self._decoded_px += picture.width * picture.height
                if self._first_s is None:
                    self._first_s = picture.time or 0.0
                t = (picture.time or 0.0) - self._first_s
                if start is None or not is_exact or t > start - _FOLLOW_S / 10:
                    image, _ = stretched(pixels_of(picture), stretch)
                    yield Frame(0, "", t, image, damaged=picture.is_corrupt)


def _moves(frames: Iterable[Frame]) -> Iterator[Move | None]:
    """One after another, and None wherever the motion is lost."""
    camera, start, last, warp = CameraMotion(), None, -np.inf, np.eye(3)
    for frame in frames:
        if not frame.picture or 0 <= frame.t - last < _FOLLOW_S:
            continue
        step, last = camera.since_last(frame.picture).warp, frame.t
        if start is None:
            start = frame.t
        elif step is None or frame.damaged or frame.t < start:
            yield None
            start, warp = frame.t, np.eye(3)
        else:
            warp = step @ warp
            if frame.t - start > SPAN_S - _FOLLOW_S / 10:
                yield Move(start, frame.t, warp)
                start, warp = frame.t, np.eye(3)
