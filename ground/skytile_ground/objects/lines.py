"""What a count needs of a log's lines, beside their boxes."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from skytile_edge.boxes import Floats
from skytile_edge.formats.runlog import RunLog
from skytile_edge.frame import Frame
from skytile_edge.garbage import gc_paused


@dataclass(frozen=True, eq=False)
class Lines:
    frames: list[Frame]
    """With no pixels."""
    windows: Floats
    """A row for each part of an undamaged frame that the network saw: the frame, corners, magnification."""

    @classmethod
    @gc_paused()
    def of(cls, log: RunLog, count: int) -> "Lines":
        frames, windows = list[Frame](), list[tuple[float, ...]]()
        for at, line in enumerate(islice(log, count)):
            frame = Frame(line.index, line.frame, line.t, None, line.status, line.size, pose=line.pose)
            frame.utc, frame.taken, frame.damaged = line.utc, line.taken, line.damaged
            frame.time_unknown = line.time_unknown
            frames.append(frame)
            if not frame.damaged:
                windows += [(at, *window, magnification) for window, magnification in line.views]
        return cls(frames, np.array(windows, float).reshape(-1, 6))
