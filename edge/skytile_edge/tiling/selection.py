"""From one input's candidates to its boxes. The CUDA kernels do the same."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skytile_edge.boxes import Floats, intersection
from skytile_edge.tiling.merge import suppress
from skytile_edge.tiling.pixels import to_frame
from skytile_edge.tiling.plan import Job


@dataclass(frozen=True, eq=False)
class Selection:
    """Which of a tile's candidates become boxes."""

    conf: float
    class_mask: Floats
    tile_iou: float | None
    """The probiou, for oriented boxes. None for a detector that needs no suppression."""


def select(candidates: Floats, jobs: Sequence[Job], selection: Selection) -> list[Floats]:
    """Each job's boxes, best first. A box belongs to the job that holds most of it.

    A detector's own suppression comes before boxes are clipped to their tile, as in Ultralytics.
    """
    rows = candidates[candidates[:, 4] > selection.conf]
    if selection.tile_iou is not None:
        rows = suppress(rows, selection.tile_iou)
    if len(jobs) == 1:
        return [to_frame(rows, *jobs[0])]
    places = np.array(
        [(at.left, at.top, at.left + at.width, at.top + at.height) for _, at in jobs], np.float32
    )
    owner = intersection(rows, places).argmax(axis=1)
    return [to_frame(rows[owner == index], *job) for index, job in enumerate(jobs)]
