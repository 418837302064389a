"""Compares the candidates of two models on the same inputs, before any suppression can hide a fault."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from skytile_edge.boxes import Floats, Image
from skytile_edge.formats.manifest import Parity
from skytile_export.graphs.graph import tile_runner
from skytile_export.models.adapter import TIED_CLASS
from skytile_export.models.source import Source
from skytile_export.rewrite.assemble import Rewritten

REQUIRED_AGREEMENT = 0.99
BOX_TOLERANCE_PX = 0.5
SCORE_TOLERANCE = 0.01  # relative
_CONFIDENT = 0.1  # every candidate above this is compared, and the best few of a tile whatever their score
_BEST_FEW, _MAX_COMPARED = 50, 500


@dataclass(frozen=True)
class Candidates:
    rows: Floats
    cutoff: float
    """Every box that scores above this is in `rows`."""


Model = Callable[[Image], Candidates]


def source_model(source: Source) -> Model:
    def candidates(image: Image) -> Candidates:
        rows = source.rows(image)
        if source.adapter.has_own_nms:  # it may have suppressed a box of any score
            return Candidates(rows[rows[:, 4] > 0], np.inf)
        cutoff = 0.0 if source.adapter.to_cells else float(np.abs(rows[:, 4]).min())
        return Candidates(rows[~(rows[:, 4] < 0)], cutoff)

    return candidates


def rewritten_model(rewritten: Rewritten) -> Model:
    run = tile_runner(rewritten.model)

    def candidates(image: Image) -> Candidates:
        rows, cutoff = run(image)
        return Candidates(rows[0], float(cutoff[0]))

    return candidates


class ParityCount:
    """Counts the boxes of each side that the other side has too."""

    def __init__(self) -> None:
        self.boxes = self.agreed = 0
        self.box_error_px = self.score_error = 0.0

    @property
    def passed(self) -> bool:
        return self.agreed >= REQUIRED_AGREEMENT * self.boxes

    def add(self, ours: Candidates, theirs: Candidates) -> None:
        if not (np.isfinite(ours.rows[:, 4]).all() and np.isfinite(theirs.rows[:, 4]).all()):
            self.boxes += _BEST_FEW
            return
        self._look_up(ours, theirs)
        self._look_up(theirs, ours)

    def parity(self, frames: int, real_frames: bool) -> Parity:
        return Parity(
            frames=frames,
            real_frames=real_frames,
            boxes=self.boxes,
            agreed=self.agreed,
            max_box_error_px=self.box_error_px,
            max_score_error=self.score_error,
        )

    def _look_up(self, these: Candidates, among: Candidates) -> None:
        best = these.rows[np.argsort(-these.rows[:, 4], kind="stable")[:_MAX_COMPARED]]
        others = among.rows[np.argsort(among.rows[:, 4])].astype(np.float64)
        scores = others[:, 4].copy()
        for row in best[: max(_BEST_FEW, int((best[:, 4] > _CONFIDENT).sum()))]:
            if row[4] == 0 < among.cutoff:  # a repeat, or padding
                continue
            slack = 1e-6 + SCORE_TOLERANCE * row[4]
            near = others[slice(*np.searchsorted(scores, [row[4] - slack, row[4] + slack]))]
            if row[4] > _CONFIDENT and row[5] != TIED_CLASS:  # lower down, ties are the rule
                near = near[(near[:, 5] == row[5]) | (near[:, 5] == TIED_CLASS)]
            errors = np.delete(np.abs(near - row), [4, 5], axis=1).max(axis=1)
            if len(near) and errors.min() <= BOX_TOLERANCE_PX:
                self.boxes += 1
                self.agreed += 1
                self.box_error_px = max(self.box_error_px, float(errors.min()))
                self.score_error = max(self.score_error, float(abs(near[errors.argmin(), 4] - row[4])))
            elif row[4] - slack > among.cutoff:  # lower down, the other side may rightly have left it out
                self.boxes += 1


def compare(ours: Model, theirs: Model, images: Iterable[Image]) -> ParityCount:
    count = ParityCount()
    for image in images:
        count.add(ours(image), theirs(image))
    return count


def worst(counts: Sequence[ParityCount]) -> ParityCount:
    return min(
        counts, key=lambda count: (count.agreed / count.boxes if count.boxes else 1, -count.box_error_px)
    )
