"""Where each track has been in the last second, to draw behind it."""

from collections import deque

import numpy as np

from skytile_edge.boxes import Ints
from skytile_edge.formats.frame_record import FrameRecord

_TRAIL_S, _FEWEST_POINTS, _MAX_POINTS = 1.0, 4, 60


class Trails:
    def __init__(self) -> None:
        self._frames: deque[tuple[float, dict[int, list[float]]]] = deque(maxlen=_MAX_POINTS)

    def follow(self, record: FrameRecord) -> list[Ints]:
        """The trail of each of this line's boxes, in pixels. None has one in a run with no ids."""
        ids, centres = record.track_id, (record.boxes[:, :2] + record.boxes[:, 2:4]) / 2
        self._frames.append((record.t, dict(zip(ids, centres.tolist(), strict=False))))
        while len(self._frames) > _FEWEST_POINTS and self._frames[0][0] < record.t - _TRAIL_S:
            self._frames.popleft()
        return [
            np.array([at[each] for _, at in self._frames if each in at]).round().astype(np.int32)
            for each in ids
        ]
