"""Objects as a spreadsheet, and their boxes as MOTChallenge text."""

from collections.abc import Collection

import numpy as np

from skytile_edge.formats.predictions import Predictions
from skytile_edge.formats.spreadsheets import to_csv
from skytile_ground.objects.count import Findings
from skytile_ground.outputs.maps import SIZE

_BOX = "x1", "y1", "x2", "y2"
_COLUMNS = "id", "class", "first_t", "last_t", "sightings", "score", "frame", "index", *_BOX, "crop"
_PLACE = "lat", "lon", "radius_m", "moving"


def objects_csv(count: Findings) -> bytes:
    rows = (
        each.to_dict()
        | dict(zip(_BOX, each.box, strict=True))
        | {"moving": None if each.lat is None else bool(each.path), "found_by": "; ".join(each.found_by)}
        for each in count.confirmed
    )
    has_sizes = any(each.length_m is not None for each in count.objects)
    later = "taken", "note", *(["found_by"] if any(each.found_by for each in count.objects) else [])
    return to_csv((*_COLUMNS, *_PLACE, "review", *(SIZE if has_sizes else ()), *later), rows)


def mot_text(run: Predictions, ids: Collection[int]) -> bytes:
    """The log's own boxes of these tracks. A frame's number is its index + 1."""
    assert run.boxes.track_id is not None and run.indices is not None
    boxes = run.boxes[np.isin(run.boxes.track_id, list(ids))]
    corner, size = boxes.xyxy[:, :2], boxes.xyxy[:, 2:] - boxes.xyxy[:, :2]
    table = np.column_stack(
        [run.indices[boxes.frame] + 1, np.asarray(boxes.track_id), corner, size, boxes.score]
    )
    rows = table[np.lexsort((table[:, 1], table[:, 0]))].tolist()
    return "".join(
        "{:.0f},{:.0f},{:.2f},{:.2f},{:.2f},{:.2f},{:g},-1,-1,-1\n".format(*row) for row in rows
    ).encode()
