"""Where in a run its boxes, misses and false boxes lie, at any threshold and for any classes."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from skytile_edge.boxes import Floats, Ints
from skytile_edge.formats.predictions import Predictions
from skytile_edge.run_boxes import Boxes
from skytile_ground.objects.sightings import Sighting, sighting_of
from skytile_scoring.boxes.alignment import Alignment

Kind = Literal["boxes", "false", "missed"]


@dataclass(frozen=True, eq=False)
class _Marks:
    """Parallel arrays, in the order of the log's lines."""

    line: Ints
    score: Floats
    class_id: Ints

    def lines(self, conf: float, hidden: Collection[int], is_miss: bool) -> Ints:
        is_shown = self.score < conf if is_miss else self.score >= conf
        return self.line[is_shown & ~np.isin(self.class_id, list(hidden)) if hidden else is_shown]


class Timeline:
    """Classes are the model's throughout. A label's score is the highest threshold at which it is found."""

    def __init__(self, run: Predictions, aligned: Alignment | None = None) -> None:
        assert run.lines is not None
        self._marks: dict[Kind, _Marks] = {
            "boxes": _Marks(run.lines[run.boxes.frame], run.boxes.score, run.boxes.class_id)
        }
        self.has_labels = aligned is not None
        self.warnings = aligned.warnings if aligned else run.warnings
        if aligned is None:
            return
        of_model = {scored: own for own, scored in reversed(aligned.classes.of_model.items())}
        self._false = run.boxes[aligned.scored[run.boxes.frame]][aligned.matcher.false]
        order = np.argsort(aligned.truth.frame, kind="stable")
        self._truth, self._names = aligned.truth[order], aligned.classes.names
        self._regions = aligned.regions[np.argsort(aligned.regions.frame, kind="stable")]
        self._lines, self._scored = run.lines, aligned.scored
        own = np.array([of_model.get(each, -1) for each in self._truth.class_id.tolist()], int)
        self._marks["false"] = _Marks(run.lines[self._false.frame], self._false.score, self._false.class_id)
        self._marks["missed"] = _Marks(
            run.lines[self._truth.frame], aligned.matcher.best_scores()[order], own
        )

    def counts(self, lines: int, bins: int, conf: float, hidden: Collection[int]) -> dict[str, list[int]]:
        """Of each kind, in equal stretches of the log; and the `first` line of each that has any, or -1."""
        shown = {kind: marks.lines(conf, hidden, kind == "missed") for kind, marks in self._marks.items()}
        counts = {
            str(kind): np.bincount(at * bins // max(lines, 1), minlength=bins)[:bins].tolist()
            for kind, at in shown.items()
        }
        marked, first = np.unique(np.concatenate([*shown.values()])), np.full(bins, -1)
        stretches, starts = np.unique(marked[marked < lines] * bins // max(lines, 1), return_index=True)
        first[stretches] = marked[starts]
        return counts | {"first": first.tolist()}

    def next(
        self, kinds: Collection[Kind], line: int, step: int, conf: float, hidden: Collection[int]
    ) -> int | None:
        """The nearest line after this one, or before it, that has any of these kinds."""
        shown = [
            self._marks[kind].lines(conf, hidden, kind == "missed") for kind in self._marks.keys() & kinds
        ]
        ahead = (np.concatenate([[line], *shown]).astype(int) - line) * step
        return line + int(ahead[ahead > 0].min()) * step if (ahead > 0).any() else None

    def judged(self, line: int) -> tuple[set[Sighting], dict[str, Any]] | None:
        """A frame's false boxes, and its labels and ignored regions. None for one that is not scored."""
        if not self.has_labels:
            return None
        frame = int(np.searchsorted(self._lines, line))
        if line not in self._lines[frame : frame + 1] or not self._scored[frame]:
            return None
        false = self._false[_within(self._false, frame)]
        span, missed = _within(self._truth, frame), self._marks["missed"]
        rows = np.column_stack([false.xyxy, false.score, false.class_id]).tolist()
        truth = self._truth[span]
        labels = np.column_stack([truth.xyxy, missed.score[span], missed.class_id[span]])
        return {sighting_of(line, row) for row in rows}, {
            "boxes": labels.tolist(),
            "corners": None if truth.corners is None else truth.corners.tolist(),
            "names": [self._names[each] for each in truth.class_id],
            "ignored": self._regions.xyxy[_within(self._regions, frame)].tolist(),
        }


def _within(boxes: Boxes, frame: int) -> Ints:
    return np.arange(*np.searchsorted(boxes.frame, (frame, frame + 1)))
