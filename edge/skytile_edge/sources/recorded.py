"""A run that kept its frames, as a source: each has the index, the name and the times that it had then."""

from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import chain, islice, pairwise
from pathlib import Path
from statistics import median
from typing import Any

import av
from numpy.typing import NDArray

from skytile_edge.errors import DamagedSourceError, SkytileError
from skytile_edge.formats.frame_record import FrameRecord
from skytile_edge.formats.log_index import LogIndex
from skytile_edge.formats.ownership import is_file_within, is_inside
from skytile_edge.formats.recorded import FRAMES, FRAMES_A_FOLDER, has_segments, ms_of, recorded_frame
from skytile_edge.formats.runlog import RunLog
from skytile_edge.frame import Frame
from skytile_edge.phrases import counted
from skytile_edge.sizes import Range
from skytile_edge.sources.decoded import picture_of, to_pixels
from skytile_edge.sources.image_files import read_image
from skytile_edge.sources.segments import Segments
from skytile_edge.sources.source import Frames, FrameSource, frame_name
from skytile_edge.sources.video import DEFAULT_FPS
from skytile_edge.tiling.pixels import stretched
from skytile_edge.tiling.stretch import Stretch

_RATE_FRAMES = 100


def open_recorded(folder: Path, stretch: Range | None = None) -> FrameSource:
    log = RunLog(folder)
    times = [line.t for line in islice(log, _RATE_FRAMES)]
    steps = [after - before for before, after in pairwise(times) if after > before]
    with closing(LogIndex(log)) as index:
        count = len(index)
    frames = (
        _from_segments(log, Stretch(stretch, is_video=True)) if has_segments(folder) else _from_files(log)
    )
    fps = 1 / median(steps) if steps else DEFAULT_FPS
    return FrameSource(str(folder), frames, count=count or None, fps=fps, is_on_disk=True)


class RecordedSeeker:
    def __init__(self, folder: Path) -> None:
        self._folder, self._segments = folder, Segments(folder)

    def pixels(self, index: int, t: float) -> NDArray[Any] | None:
        for path in (self._folder / FRAMES / f"{index // FRAMES_A_FOLDER:04d}").glob(frame_name("*", index)):
            if is_file_within(self._folder, path):
                return read_image(path)
        picture = self._segments.picture(ms_of(t))
        return to_pixels(picture) if picture else None

    def close(self) -> None:
        self._segments.close()


def _frame(line: FrameRecord) -> Frame:
    """With no picture yet."""
    frame = Frame(line.index, line.frame, line.t, None, "dropped", line.size, line.utc, pose=line.pose)
    frame.damaged, frame.reconnected = line.damaged, line.reconnected
    frame.time_unknown, frame.link_t = line.time_unknown, line.link_t
    return frame


def _from_files(log: RunLog) -> Frames:
    """A frame that the detector had no time for was not kept either."""
    for line in log:
        frame = _frame(line)
        path = recorded_frame(log.folder, line) if is_inside(line.frame) else None
        with suppress(OSError, ValueError, SkytileError):
            if path and is_file_within(log.folder, path):
                frame.image, frame.status = read_image(path), "ok"
        yield frame
    if stopped := (log.info.recorded or {}).get("stopped"):
        raise DamagedSourceError(f"The recording in {log.folder} stopped early, because {stopped}.")


def _from_segments(log: RunLog, stretch: Stretch) -> Frames:
    def shown(frame: Frame, picture: av.VideoFrame) -> Frame:
        image, applied = stretched(picture_of(picture, picture.rotation), stretch)
        damaged = frame.damaged or picture.is_corrupt
        return replace(frame, image=image, status="ok", damaged=damaged, stretch=applied)

    lost, frame = 0, None
    with closing(Segments(log.folder).pictures()) as pictures:
        picture = next(pictures, None)
        for line in log:
            while picture and (picture.pts or 0) < ms_of(line.t):
                picture = next(pictures, None)
            frame = _frame(line)
            if picture and picture.pts == ms_of(line.t):
                yield shown(frame, picture)
            else:
                lost += 1
                yield replace(frame, image=None, status="unreadable", error="it is not in the recording")
        if frame and picture and log.info.ended is None:
            yield from (shown(*each) for each in _after_the_log(frame, chain([picture], pictures)))
    if lost:
        raise DamagedSourceError(
            f"The recording in {log.folder} lacks {counted(lost, 'frame')} of its flight."
        )


def _after_the_log(last: Frame, pictures: Iterator[av.VideoFrame]) -> Iterator[tuple[Frame, av.VideoFrame]]:
    """A run that was killed has recorded the frames which its detector was still busy with."""
    stem, index = last.name.rpartition("_f")[0], last.index
    for picture in pictures:
        if (t := (picture.pts or 0) / 1000) > last.t:
            index += 1
            frame = Frame(index, frame_name(stem, index), t, None, time_unknown=last.time_unknown)
            frame.link_t = last.link_t and last.link_t + t - last.t
            yield frame, picture
