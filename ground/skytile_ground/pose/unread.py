"""Telemetry that a video has, and that is not read."""

from contextlib import suppress
from pathlib import Path

import av

from skytile_edge.sources.video import open_container


def unread_telemetry(video: Path) -> str | None:
    """A warning."""
    if not (what := _what(video)):
        return None
    return f"{what}, which is not read, so no box has a position. Give --pose the flight's log, or a table."


def _what(video: Path) -> str | None:
    for suffix in (".ASS", ".ass"):
        if (beside := video.with_suffix(suffix)).is_file():
            return f"{beside} may hold Autel's telemetry"
    with suppress(av.FFmpegError), open_container(video) as container:
        for stream in container.streams.data:
            names = f"{getattr(stream, 'name', '')} {stream.metadata.get('handler_name', '')}".lower()
            if "klv" in names:
                return f"{video} has KLV telemetry (MISB 0601)"
            if "dji" in names:
                return f"{video} has no Video Captions, but only DJI's binary track"
    return None
