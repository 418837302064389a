"""Which object each box of a run log belongs to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from skytile_edge.boxes import Floats, Ints
from skytile_edge.formats.predictions import Predictions

Sighting = tuple[Annotated[int, Field(ge=0, lt=1 << 40)], float, float, float, float, int]
"""A line of the log, from 0; and the corners and the class id of one of its boxes."""


@dataclass(frozen=True, eq=False)
class Sightings:
    """Parallel arrays, in the order of the log's lines."""

    line: Ints
    rows: Floats
    object_id: Ints

    @classmethod
    def of(cls, seen: Predictions) -> "Sightings":
        boxes = seen.boxes[np.argsort(seen.boxes.frame, kind="stable")]
        assert seen.lines is not None and boxes.track_id is not None
        rows = np.column_stack([boxes.xyxy, boxes.score, boxes.class_id])
        return cls(seen.lines[boxes.frame], rows, boxes.track_id)

    def in_line(self, line: int) -> dict[Sighting, int]:
        span = self._span(line)
        pairs = zip(self.rows[span].tolist(), self.object_id[span].tolist(), strict=True)
        return {sighting_of(line, row): object_id for row, object_id in pairs}

    def rows_in(self, line: int) -> Floats:
        return self.rows[self._span(line)]

    def ids_of(self, sightings: Sequence[Sighting]) -> list[int | None]:
        lines = {line: self.in_line(line) for line in {each[0] for each in sightings}}
        return [lines[each[0]].get(each) for each in sightings]

    def ids_in(self, line: int) -> list[int]:
        return self.object_id[self._span(line)].tolist()

    def _span(self, line: int) -> slice:
        return slice(*np.searchsorted(self.line, (line, line + 1)))


def sighting_of(line: int, row: Sequence[float]) -> Sighting:
    return line, row[0], row[1], row[2], row[3], int(row[5])
