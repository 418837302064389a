"""All take turns on each frame, in a rotating order, so that the machine's busy spells fall on all alike."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from benchmarks.contenders import Contender
from skytile_edge.boxes import Image
from skytile_edge.formats.predictions import Predictions
from skytile_scoring.boxes.alignment import align
from skytile_scoring.boxes.score import score_aligned
from skytile_scoring.labels.labelset import LabelSet

_SETTLE_S, _PEER_SETTLE_S = 0.05, 0.25  # lets the last contender's threads stop spinning
RECALL_TITLES = "<12", "12-20", "20-32", "32+", "All", "Precision"


@dataclass
class Turns:
    ms: list[float] = field(default_factory=list)
    found: list[Any] = field(default_factory=list)


def race(
    entrants: Sequence[Contender], frames: Iterable[Image], peer_step: int = 1
) -> dict[Contender, Turns]:
    """A peer's time does not depend on what a frame holds, so it may take only every `peer_step`th."""
    turns = {entrant: Turns() for entrant in entrants}
    for number, frame in enumerate(frames):
        if number == 0:
            for entrant in entrants:
                entrant.detect(frame)  # to warm up
        running = [each for each in entrants if not each.is_peer or number % peer_step == 0]
        for entrant in (running[index] for index in np.roll(range(len(running)), number)):
            start = time.perf_counter()
            turns[entrant].found.append(entrant.detect(frame))
            turns[entrant].ms.append((time.perf_counter() - start) * 1000)
            time.sleep(_PEER_SETTLE_S if entrant.is_peer else _SETTLE_S)
    return turns


def recall_cells(predictions: Predictions, labels: LabelSet) -> list[str]:
    score = score_aligned(align(predictions, labels))
    rates = [row.recall for name, row in score.slices.items() if not name.startswith("class:")]
    return [f"{rate or 0:.3f}" for rate in (*rates, score.precision)]
