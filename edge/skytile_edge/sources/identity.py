"""Whether the files that now have a source's name are those that a run read."""

from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from skytile_edge.errors import SkytileError
from skytile_edge.formats.frame_record import FrameRecord
from skytile_edge.formats.ownership import is_inside
from skytile_edge.formats.runlog import RunLog
from skytile_edge.sources.image_files import read_pixels
from skytile_edge.sources.images import is_stills
from skytile_edge.sources.signature import differs, signature
from skytile_edge.sources.video import open_video


def is_another_picture(record: FrameRecord, pixels: NDArray[Any]) -> bool:
    return bool(record.signature) and differs(record.signature, signature(pixels))


def is_another_source(log: RunLog, source: Path) -> bool:
    """By a video's first frame, or by the first of the run's images that a folder has."""
    with suppress(OSError, ValueError, SkytileError):
        for record in log if source.is_dir() or source.is_file() else ():
            if not is_stills(source):
                if not record.signature:
                    return False
                with closing(open_video(source)) as video:
                    return differs(record.signature, next(video.frames).signature)
            path = source / record.frame if source.is_dir() else source
            if record.status == "ok" and is_inside(record.frame) and path.is_file():
                return bool(record.signature) and is_another_picture(record, read_pixels(path))
    return False
