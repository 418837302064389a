"""Each object's best view, cut from its frame."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from skytile_ground.alignment.features import Images
from skytile_ground.objects.summary import TrackedObject
from skytile_scoring.boxes.predictions import Predictions

_AROUND, _LEAST_PX = 0.5, 24  # ground on each side: a share of the box, and pixels


def crops(run: Predictions, objects: Iterable[TrackedObject], images: Images) -> Iterator[tuple[int, bytes]]:
    """Ids and JPEGs. An image of another size than the log's is not that frame."""
    in_frame, sizes = defaultdict(list), dict(zip(run.frames, run.sizes.tolist(), strict=True))
    for each in objects:
        in_frame[each.frame].append(each)
    for name, image in images(list(in_frame)):
        for each in in_frame[name] if [*image.shape[1::-1]] == sizes[name] else ():
            box = np.array(each.box)
            margin = max(_LEAST_PX, _AROUND * (box[2:] - box[:2]).max())
            x1, y1, x2, y2 = (
                (box + margin * np.array([-1, -1, 1, 1])).round().clip(0, sizes[name] * 2).astype(int)
            )
            if x1 < x2 and y1 < y2:
                yield each.id, cv2.imencode(".jpg", image[y1:y2, x1:x2])[1].tobytes()
