"""Opens a video file or a stream with FFmpeg, in the same way on every version of PyAV."""

from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

# Before 19, PyAV refuses a file with a tag that is not UTF-8, unless it is told otherwise.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}


def open_container(
    source: Path | str, options: dict[str, str] | None = None, timeout_s: float | None = None
) -> InputContainer:
    """A `Path` is a file, and a `str` is a stream's address. Raises `av.FFmpegError`."""
    # The prefix keeps a colon in a file's name from being read as a protocol.
    address = f"file:{source.absolute()}" if isinstance(source, Path) else source
    return av.open(address, "r", options=options, timeout=timeout_s, **_ANY_TAGS)
