"""Whether the files that now have a source's name are those that a run read."""

from collections.abc import Generator
from contextlib import closing, suppress
from itertools import islice, starmap
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from skytile_edge.errors import SkytileError
from skytile_edge.formats.frame_record import FrameRecord
from skytile_edge.formats.ownership import is_inside
from skytile_edge.formats.recorded import recorded_run
from skytile_edge.formats.runlog import RunLog
from skytile_edge.sources.chips import logged_chips
from skytile_edge.sources.image_files import read_pixels
from skytile_edge.sources.images import is_stills
from skytile_edge.sources.signature import differs, signature
from skytile_edge.sources.video import open_video

_COMPARED = 3  # two cards may start with the same logo


def is_another_picture(record: FrameRecord, pixels: NDArray[Any]) -> bool:
    return bool(record.signature) and differs(record.signature, signature(pixels))


def is_another_source(log: RunLog, source: Path) -> bool:
    """By a video's first frame, or by the first of the run's images that a folder has."""
    with closing(_differences(log, source)) as differences:
        return bool(next(differences, False))


def is_same_source(log: RunLog, source: Path) -> bool:
    """Its pictures are shown to be the run's, wherever they lie. With no signatures, the path decides."""
    if log.info.source_kind and (log.info.source_kind == "stills") != is_stills(source):
        return False
    with closing(_differences(log, source)) as differences:
        found = list(islice(differences, _COMPARED))
    if found and None not in found:
        return not any(found)
    return log.info.source_path == str(source) and bool(found or not source.is_dir())


def _differences(log: RunLog, source: Path) -> Generator[bool | None, None, None]:
    """For each of the run's pictures that the source has: whether it differs. None if there is no telling."""
    with suppress(OSError, ValueError, SkytileError):
        if log.info.mosaic:
            yield from starmap(is_another_picture, logged_chips(log.info.mosaic, source, log))
        elif recorded := recorded_run(source):
            for ours, theirs in zip(log, RunLog(recorded), strict=False):
                yield (ours.frame, ours.t, ours.link_t) != (theirs.frame, theirs.t, theirs.link_t) or (
                    not ours.link_t and ours.utc != theirs.utc
                )
        elif is_stills(source):
            for record in log:
                path = source / record.frame if source.is_dir() else source
                if record.status == "ok" and is_inside(record.frame) and path.is_file():
                    yield is_another_picture(record, read_pixels(path)) if record.signature else None
        elif source.is_file() and (first := next(iter(log), None)) and first.signature:
            with closing(open_video(source)) as video:
                yield differs(first.signature, next(video.frames).signature)
