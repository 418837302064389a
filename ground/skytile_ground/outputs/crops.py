"""Each object's best view, cut from its frame."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike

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
            if window := around(each.box, sizes[name]):
                x1, y1, x2, y2 = window
                yield each.id, cv2.imencode(".jpg", image[y1:y2, x1:x2])[1].tobytes()


def around(xyxy: ArrayLike, size: Sequence[int]) -> list[int] | None:
    """The corners of a box's crop. None for one that lies outside the frame."""
    box = np.array(xyxy)
    margin = max(_LEAST_PX, _AROUND * (box[2:] - box[:2]).max())
    window = (box + margin * np.array([-1, -1, 1, 1])).round().clip(0, [*size, *size]).astype(int)
    return window.tolist() if (window[:2] < window[2:]).all() else None
