"""Keeps an excerpt of each frame that was looked at."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

import numpy as np

from skytile_edge.boxes import Image
from skytile_edge.formats.excerpts import EXCERPTS, Excerpt, excerpt_name
from skytile_edge.formats.frame_record import FrameRecord
from skytile_edge.formats.output import Output
from skytile_edge.frame import Frame
from skytile_edge.sinks.sink import BaseSink, Finished


class Excerpts(BaseSink[Finished], AbstractContextManager["Excerpts"]):
    name, backlog = "excerpts", 2

    def __init__(
        self, run: Path, on_kept: Callable[[Frame, Excerpt], None] = lambda frame, kept: None
    ) -> None:
        self._run, self._on_kept = run, on_kept
        self._output = Output(run / EXCERPTS, EXCERPTS, waits=True)
        self._kept: set[int] = set()

    def __enter__(self) -> "Excerpts":
        self._output.__enter__()
        return self

    def __exit__(self, *failure: object) -> None:
        self._output.__exit__()

    def select(self, finished: Finished) -> Finished | None:
        return None if finished.found is None else finished

    def consume(self, item: Finished) -> None:
        assert item.frame.picture
        self._on_kept(item.frame, self.keep(item.record, item.frame.picture.bgr()))

    def has(self, record: FrameRecord) -> bool:
        return record.index in self._kept or Excerpt.read(self._run, record) is not None

    def keep(self, record: FrameRecord, image: Image, marks: Sequence[Sequence[float]] = ()) -> Excerpt:
        """`marks` are boxes beside the record's own."""
        excerpt = Excerpt.of(image, np.vstack([record.boxes[:, :4], np.reshape(marks, (-1, 4))]))
        path = self._output.folder / excerpt_name(record.index)
        if earlier := Excerpt.read(self._run, record):
            excerpt = replace(earlier, patches=excerpt.patches | earlier.patches)
        else:
            path.unlink(missing_ok=True)  # a power cut may have left a part of it
        self._output.append(path.name, excerpt.to_bytes(record))
        self._kept.add(record.index)
        return excerpt
