"""Which object each box of a run log belongs to."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import Field

from skytile_edge.boxes import Floats, Ints
from skytile_edge.formats.predictions import Predictions
from skytile_edge.polygons import CORNERS, is_oriented, upright_corners
from skytile_edge.run_boxes import Boxes

Sighting = tuple[Annotated[int, Field(ge=0, lt=1 << 40)], float, float, float, float, int]
"""A line of the log, from 0; and the corners and the class id of one of its boxes."""


@dataclass(frozen=True, eq=False)
class Sightings:
    """Parallel arrays, in the order of the log's lines."""

    line: Ints
    rows: Floats
    """With their corners, where the boxes are oriented."""
    object_id: Ints

    @classmethod
    def of(cls, seen: Predictions) -> "Sightings":
        boxes = seen.boxes[np.argsort(seen.boxes.frame, kind="stable")]
        assert seen.lines is not None and boxes.track_id is not None
        return cls(seen.lines[boxes.frame], boxes.rows_with_corners, boxes.track_id)

    def within(self, run: Predictions) -> Predictions:
        """The run with these as its boxes, and their objects' ids as its tracks'."""
        frame, rows = np.searchsorted(np.asarray(run.lines), self.line), self.rows
        corners = rows[:, CORNERS] if is_oriented(rows) else None
        boxes = Boxes(frame, rows[:, :4], rows[:, 4], rows[:, 5].astype(int), self.object_id, corners)
        return replace(run, boxes=boxes)

    def edited(
        self, added: Mapping[Sighting, int], redrawn: Mapping[Sighting, Sequence[float]]
    ) -> "Sightings":
        """With more boxes, each of the object with that id; and with other corners for some."""
        if not added and not redrawn:
            return self
        new = np.zeros((len(added), self.rows.shape[1]))
        new[:, :6] = np.reshape([(*each[1:5], 1, each[5]) for each in added], (-1, 6))
        line, rows = (
            np.append(self.line, [each[0] for each in added]).astype(int),
            np.vstack([self.rows, new]),
        )
        for each in (*added, *redrawn):
            is_own = (line == each[0]) & (rows[:, [0, 1, 2, 3, 5]] == each[1:]).all(axis=1)
            rows[is_own, :4] = redrawn.get(each, each[1:5])
            if is_oriented(rows):
                rows[is_own, CORNERS] = upright_corners(rows[is_own, :4])
        order = np.argsort(line, kind="stable")
        return Sightings(
            line[order], rows[order], np.append(self.object_id, [*added.values()]).astype(int)[order]
        )

    def in_line(self, line: int) -> dict[Sighting, int]:
        return {sighting_of(line, row): object_id for row, object_id in self.owned_rows(line)}

    def rows_in(self, line: int) -> Floats:
        return self.rows[self._span(line)]

    def id_of(self, sighting: Sighting) -> int | None:
        return self.in_line(sighting[0]).get(sighting)

    def owned_rows(self, line: int) -> Iterator[tuple[list[float], int]]:
        return zip(self.rows_in(line).tolist(), self.object_id[self._span(line)].tolist(), strict=True)

    def _span(self, line: int) -> slice:
        return slice(*np.searchsorted(self.line, (line, line + 1)))


def sighting_of(line: int, row: Sequence[float]) -> Sighting:
    return line, row[0], row[1], row[2], row[3], int(row[5])
