"""From one tile's candidates to its boxes. The CUDA kernels do the same."""

from dataclasses import dataclass

from skytile_edge.boxes import Floats
from skytile_edge.tiling.merge import suppress
from skytile_edge.tiling.pixels import to_frame
from skytile_edge.tiling.plan import Placement, Window

Job = tuple[Window, Placement]


@dataclass(frozen=True, eq=False)
class Selection:
    """Which of a tile's candidates become boxes."""

    conf: float
    class_mask: Floats
    tile_iou: float | None
    """None for a detector that needs no suppression."""


def select(candidates: Floats, job: Job, selection: Selection) -> Floats:
    """A detector's own suppression comes before boxes are clipped to their tile, as in Ultralytics."""
    rows = candidates[candidates[:, 4] > selection.conf]
    return to_frame(rows if selection.tile_iou is None else suppress(rows, selection.tile_iou), *job)
