"""Finds a run's frames again: in its own folder, or in the images, video or recording that it read."""

import os
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from pathlib import Path

from skytile_capture.recording.playback import open_recording
from skytile_capture.recording.reader import Recording, recording_of
from skytile_capture.recording.seeking import RecordingSeeker
from skytile_edge.boxes import Image
from skytile_edge.errors import InputError, SkytileError
from skytile_edge.formats.files import StrPath
from skytile_edge.formats.ownership import is_inside
from skytile_edge.formats.runlog import RunLog
from skytile_edge.sinks import record
from skytile_edge.sources.image_files import read_image
from skytile_edge.sources.images import SUFFIXES
from skytile_edge.sources.seeking import VideoSeeker
from skytile_edge.sources.video import open_video


def check_source(source: StrPath | None) -> None:
    if source and not (Path(source).exists() or recording_of(Path(source))):
        raise InputError(f"--source is {source}, which does not exist. Give the run's images or its video.")


def open_seeker(source: Path) -> RecordingSeeker | VideoSeeker | None:
    if stem := recording_of(source):
        return RecordingSeeker(stem)
    return VideoSeeker(source) if os.path.isfile(source) else None  # noqa: PTH113 - Path raises on a pipeline


def run_images(folder: Path, source: Path, names: Collection[str]) -> Iterator[tuple[str, Image]]:
    """Only from files: a run's source may be a camera's address."""
    left = set(names)
    with suppress(OSError, ValueError, SkytileError):
        recorded = {
            line.frame: record.recorded_frame(folder, line)
            for line in (RunLog(folder) if (folder / record.FRAMES).is_dir() else ())
            if line.frame in left
        }
        for name in sorted(filter(is_inside, names)):
            path = recorded.get(name) or (source if source.name == name else source / name)
            if path.suffix.lower() in SUFFIXES and path.is_file():
                left.remove(name)
                with suppress(OSError, ValueError, SkytileError):
                    yield name, read_image(path)
        stem = recording_of(source) if left else None
        if stem or (left and source.is_file()):
            by_number = {name.rpartition("_f")[2]: name for name in left}  # the video may have been renamed
            with closing((open_recording(Recording(stem)) if stem else open_video(source)).frames) as frames:
                for frame in frames:
                    if (
                        wanted := by_number.pop(frame.name.rpartition("_f")[2], None)
                    ) and frame.image is not None:
                        yield wanted, frame.image
                    if not by_number:
                        break
