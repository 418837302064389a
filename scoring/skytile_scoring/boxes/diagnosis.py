"""Why a run and its labels may not meet at all. A recall of zero must come with a cause."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from skytile_edge.boxes import Floats
from skytile_edge.phrases import counted
from skytile_edge.run_boxes import Boxes, overlaps

_FEW = 0.1
_MISREADINGS: dict[str, Callable[[Floats, Floats], tuple[Floats, Floats]]] = {
    "give two corners, where a width and a height belong": lambda xy, wh: (xy, wh),
    "give the centre, where the top left corner belongs": lambda xy, wh: (xy - wh / 2, xy + wh / 2),
    "give the top left corner, where the centre belongs": lambda xy, wh: (xy + wh / 2, xy + wh * 1.5),
    "have x and y swapped": lambda xy, wh: (xy[:, ::-1], (xy + wh)[:, ::-1]),
}


def diagnose(predictions: Boxes, truth: Boxes, conf: float) -> list[str]:
    if not len(truth):
        return ["The scored frames have no label, so there is no recall."]
    if not len(predictions):
        return [
            f"The run has no box at --conf {conf:g} on the scored frames. Check the model and the source."
        ]
    met = _met(predictions, truth)
    if met > _FEW * min(len(predictions), len(truth)):
        return []
    how_many = f"Only {met}" if met else "None"
    start = f"{how_many} of the {counted(len(truth), 'label')} overlaps a prediction."
    xy, wh = truth.xyxy[:, :2], truth.xyxy[:, 2:] - truth.xyxy[:, :2]
    counts = {
        cause: _met(predictions, replace(truth, xyxy=np.hstack(corners(xy, wh))))
        for cause, corners in _MISREADINGS.items()
    }
    cause = max(counts, key=counts.__getitem__)
    if counts[cause] > 2 * met and truth.corners is None:
        return [f"{start} The labels seem to {cause}: read so, {counts[cause]} would. Convert them."]
    likely = (
        "They may be of other frames, of resized or turned images, or have keypoints that were read as a "
        "polygon (give the data.yaml). `run --annotate` shows what the model saw."
    )
    return [] if met else [f"{start} {likely}"]


def _met(predictions: Boxes, truth: Boxes) -> int:
    return len(np.unique(overlaps(predictions, truth)[1]))
