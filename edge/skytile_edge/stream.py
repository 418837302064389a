"""A pipeline as an iterator that a program may leave at any frame."""

import weakref
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from skytile_edge.frame import Frame
from skytile_edge.pipeline import Pipeline


class Stream(Iterator[tuple[Frame, Any]]):
    """Gives `(Frame, Detections)` pairs, or `(Frame, Segmentation)`.

    It closes the source, the threads and the log at the source's end, on `close`, at the end of a `with`
    block, and when the last reference to it goes, as it does on leaving `for ... in skytile.stream(...)`.
    """

    def __init__(self, pipeline: Pipeline) -> None:
        self.out: Path | None = pipeline.out
        """The run log's folder, if it keeps one."""
        self.info = pipeline.info
        """The content of `run.json`, with the `warnings` so far."""
        self.url: str | None = next(iter(pipeline.urls), None)
        """With `serve`: the live page's address."""
        self._results, self._shares_pixels = iter(pipeline), bool(pipeline.sinks)
        closers = ExitStack()
        closers.callback(pipeline.close)
        closers.callback(self._results.close)
        # This also runs at exit, while the threads that it must wait for still do.
        self._close = weakref.finalize(self, closers.close)

    def __next__(self) -> tuple[Frame, Any]:
        frame, found = next(self._results)
        return frame.lend() if self._shares_pixels else frame, found

    def close(self) -> None:
        self._close()

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()
