"""Compares the candidates of two models on the same inputs, before any suppression can hide a fault."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import onnx

from skytile_edge.boxes import Floats, Image
from skytile_export.graphs.graph import tile_runner
from skytile_export.models.adapter import TIED_CLASS
from skytile_export.models.source import Source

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


def rewritten_model(model: onnx.ModelProto) -> Model:
    run = tile_runner(model)

    def candidates(image: Image) -> Candidates:
        rows, cutoff = run(image)
        return Candidates(rows[0], float(cutoff[0]))

    return candidates


@dataclass
class ParityCount:
    """Counts the boxes of each side that the other side has too. The fields are a manifest's `Parity`."""

    boxes: int = 0
    agreed: int = 0
    max_box_error_px: float = 0.0
    max_score_error: float = 0.0

    @property
    def passed(self) -> bool:
        return self.agreed >= REQUIRED_AGREEMENT * self.boxes

    def look_up(self, these: Candidates, among: Candidates) -> None:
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
                self.max_box_error_px = max(self.max_box_error_px, float(errors.min()))
                score_error = float(abs(near[errors.argmin(), 4] - row[4]))
                self.max_score_error = max(self.max_score_error, score_error)
            elif row[4] - slack > among.cutoff:  # lower down, the other side may rightly have left it out
                self.boxes += 1


def compare(ours: Model, theirs: Model, images: Iterable[Image]) -> ParityCount:
    count = ParityCount()
    for image in images:
        a, b = ours(image), theirs(image)
        if np.isfinite(a.rows[:, 4]).all() and np.isfinite(b.rows[:, 4]).all():
            count.look_up(a, b)
            count.look_up(b, a)
        else:
            count.boxes += _BEST_FEW
    return count


def worst(counts: Sequence[ParityCount]) -> ParityCount:
    return min(
        counts, key=lambda count: (count.agreed / count.boxes if count.boxes else 1, -count.max_box_error_px)
    )
