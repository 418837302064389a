"""Finds a run's frames again: in its own folder, or in the images, video or recording that it read."""

import os
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from skytile_capture.recording.playback import open_recording
from skytile_capture.recording.reader import Recording, recording_of
from skytile_capture.recording.seeking import RecordingSeeker
from skytile_edge.boxes import Image
from skytile_edge.declaration import StrPath
from skytile_edge.errors import InputError, SkytileError
from skytile_edge.formats.excerpts import EXCERPTS, Excerpt
from skytile_edge.formats.ownership import is_inside
from skytile_edge.formats.recorded import FRAMES, has_segments, recorded_frame, recorded_run
from skytile_edge.formats.runlog import MosaicGrid, RunLog
from skytile_edge.sources.chips import logged_chips
from skytile_edge.sources.identity import is_another_picture, is_another_source
from skytile_edge.sources.image_files import read_pixels
from skytile_edge.sources.images import is_stills
from skytile_edge.sources.on_demand import open_on_demand
from skytile_edge.sources.photo_folder import SUFFIXES
from skytile_edge.sources.recorded import RecordedSeeker
from skytile_edge.sources.seeking import VideoSeeker
from skytile_edge.sources.video import open_video
from skytile_edge.tiling.pixels import as_bgr


@dataclass(frozen=True)
class RunImages:
    """Call it with frames' names, for those of them that are at hand."""

    folder: Path
    source: Path | None

    @classmethod
    def of(cls, log: RunLog, moved: StrPath | None) -> "RunImages":
        """`moved` is the place that was given for the pictures. It holds unless they are back."""
        if moved and (_exists(moved) or not os.path.exists(log.info.source_now)):  # noqa: PTH110
            return cls(log.folder, Path(moved))
        return cls(log.folder, logged_source(log))

    def __call__(self, names: Collection[str]) -> Iterator[tuple[str, Image]]:
        return run_images(self.folder, self.source, names)

    def quickest(self, names: Collection[str]) -> Iterator[tuple[str, Excerpt | Image]]:
        left = set(names)
        for line in RunLog(self.folder) if left and (self.folder / EXCERPTS).is_dir() else ():
            if line.frame in left and (excerpt := Excerpt.read(self.folder, line)):
                left.remove(line.frame)
                yield line.frame, excerpt
        yield from self(left)

    def why_missing(self) -> str:
        if self.source is None:
            return "the run kept neither crops nor frames of its camera."
        if recorded_run(self.source):
            return f"the recording in {self.source} lacks those frames."
        if is_another_source(RunLog(self.folder), self.source):
            return f"{self.source} now has other pictures than the run's. Give those with --source."
        return f"the frames are not at {self.source}. If they have moved, give --source."


def check_source(log: RunLog, source: StrPath | None) -> None:
    if source and not _exists(source):
        raise InputError(f"--source is {source}, which does not exist. Give the run's images or its video.")
    if source and is_another_source(log, Path(source)):
        raise InputError(f"--source is {source}, which has other pictures than {log.folder} was run on.")


def logged_source(log: RunLog) -> Path | None:
    """None for a camera. A flight's run log lies beside its recording, wherever the two have moved."""
    if has_segments(log.folder):
        return log.folder
    if log.folder.suffix == ".run" and (stem := recording_of(log.folder.with_suffix(""))):
        return stem
    source = log.info.source_now
    is_camera = source in ("", "arrays") or source.startswith("camera ") or "://" in source or " ! " in source
    return None if is_camera and not log.info.source_path else Path(source)


def open_seeker(source: Path) -> RecordingSeeker | RecordedSeeker | VideoSeeker | None:
    if folder := recorded_run(source):
        return RecordedSeeker(folder)
    if stem := recording_of(source):
        return RecordingSeeker(stem)
    return VideoSeeker(source) if os.path.isfile(source) else None  # noqa: PTH113 - Path raises on a pipeline


def run_images(folder: Path, source: Path | None, names: Collection[str]) -> Iterator[tuple[str, Image]]:
    """Only from files: a run's source may be a camera's address. Another picture is not passed off as one."""
    left = set(names)
    if not left:
        return
    with suppress(OSError, ValueError, SkytileError):
        log = RunLog(folder)
        if log.info.mosaic and source:
            yield from _from_mosaic(log, log.info.mosaic, source, left)
            source = None
        if (folder / FRAMES).is_dir() or (source and is_stills(source)):
            yield from _from_files(log, source, left)
        if source and (recorded := recorded_run(source)):
            yield from _from_recorded(log, recorded, left)
        elif source and left:
            yield from _from_video(log, source, left)


def _from_mosaic(log: RunLog, grid: MosaicGrid, source: Path, left: set[str]) -> Iterator[tuple[str, Image]]:
    for line, pixels in logged_chips(grid, source, (each for each in log if each.frame in left)):
        if not is_another_picture(line, pixels):
            left.remove(line.frame)
            yield line.frame, pixels


def _from_files(log: RunLog, source: Path | None, left: set[str]) -> Iterator[tuple[str, Image]]:
    """A name that has a file is taken out of `left`."""
    lines = {line.frame: line for line in log if line.frame in left}
    for name in sorted(filter(is_inside, lines)):
        path = recorded = recorded_frame(log.folder, lines[name])
        if not path and source:
            path = source if source.name == name else source / name
        if path and path.suffix.lower() in SUFFIXES and path.is_file():
            left.remove(name)
            with suppress(OSError, ValueError, SkytileError):
                pixels = read_pixels(path)
                if recorded or not is_another_picture(lines[name], pixels):
                    yield name, as_bgr(pixels)


def _from_recorded(log: RunLog, recorded: Path, names: set[str]) -> Iterator[tuple[str, Image]]:
    if is_another_source(log, recorded):
        return
    with closing(RecordedSeeker(recorded)) as seeker:
        for line in log:
            if line.frame in names and (pixels := seeker.pixels(line.index, line.t)) is not None:
                yield line.frame, as_bgr(pixels)


def _from_video(log: RunLog, source: Path, names: set[str]) -> Iterator[tuple[str, Image]]:
    if stem := recording_of(source):
        video = open_recording(Recording(stem))
    elif source.is_file() and not is_another_source(log, source):
        indices = {line.index for line in log if line.frame in names} if log.info.settings.sweep else None
        video = (indices and open_on_demand(source, indices)) or open_video(source)
    else:
        return
    by_number = {name.rpartition("_f")[2]: name for name in names}  # the video may have been renamed
    with closing(video.frames) as frames:
        for frame in frames:
            name = by_number.pop(frame.name.rpartition("_f")[2], None)
            if name:
                frame.decode()
            if name and frame.image is not None:
                yield name, frame.image
            if not by_number:
                break


def _exists(source: StrPath) -> bool:
    return os.path.exists(source) or bool(recording_of(Path(source)))  # noqa: PTH110
