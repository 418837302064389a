"""What `--record` keeps in a run's folder: segments of a stream or pictures, and the autopilot's log."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from skytile_edge.errors import InputError
from skytile_edge.formats.frame_record import FrameRecord
from skytile_edge.formats.ownership import is_file_within
from skytile_edge.formats.runlog import MANIFEST, RunLog

FRAMES, SEGMENTS, TLOG = "frames", "video", "autopilot.tlog"
FRAMES_A_FOLDER = 1000


def frame_names(index: int, frame: str) -> tuple[str, str]:
    """And the name to take if that one is in use, as it is where a.tif follows a.png."""
    path = PurePosixPath(FRAMES, f"{index // FRAMES_A_FOLDER:04d}", frame)
    suffix = path.suffix if path.suffix.lower() in (".jpg", ".jpeg") else ".png"
    return f"{path.with_suffix('')}{suffix}", f"{path}~{index}{suffix}"


def recorded_frame(run_folder: Path, line: FrameRecord) -> Path | None:
    paths = [run_folder / name for name in reversed(frame_names(line.index, line.frame))]
    return next(filter(Path.is_file, paths), None) if line.status in ("ok", "skipped") else None


def ms_of(t: float) -> int:
    """A frame's timestamp in its segment."""
    return round(t * 1000)


def segment_name(first_ms: int) -> str:
    return f"{SEGMENTS}/{first_ms:09d}.mkv"


def segments_of(run_folder: Path) -> dict[int, Path]:
    """In order, by their first timestamps."""
    return dict(sorted((int(each.stem), each) for each in _segments(run_folder)))


def has_segments(run_folder: Path) -> bool:
    return any(_segments(run_folder))


def _segments(run_folder: Path) -> Iterator[Path]:
    for path in (run_folder / SEGMENTS).glob("*.mkv"):
        if re.fullmatch("[0-9]{9,15}", path.stem) and is_file_within(run_folder, path):
            yield path


def recorded_run(path: Path) -> Path | None:
    """The folder of a run that kept its video's frames, given that or its folder of segments."""
    with suppress(OSError, InputError):
        for folder in (path, path.parent)[: 1 + (path.name == SEGMENTS)]:
            if not (folder / MANIFEST).is_file():
                continue
            if has_segments(folder):
                return folder
            if (folder / FRAMES).is_dir() and RunLog(folder).info.source_kind in ("live", "video"):
                return folder
    return None
