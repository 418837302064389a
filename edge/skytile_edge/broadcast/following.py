"""Carries a look's boxes from its own frame to the newest one, by the camera's motion and their own."""

from collections import deque
from typing import NamedTuple

import numpy as np

from skytile_edge.boxes import Bools, Floats, Ints
from skytile_edge.picture import Picture
from skytile_edge.tracking.motion import CameraMotion
from skytile_edge.warps import move_boxes

_SHOWN_S, _BASELINE_S, _KEPT_S = 3.0, 0.5, 6.0
_LONGEST_GUESS_S, _SHORTEST_BASELINE_S, _MEASURED_S = 1.0, 0.15, 0.05


class Marks(NamedTuple):
    """A frame's boxes."""

    t: float
    rows: Floats
    track_id: Ints
    labels: list[str]
    carried: Bools


class _Step(NamedTuple):
    start_t: float
    end_t: float
    warp: Floats | None
    """None where the picture was cut."""


class Follower:
    def __init__(self) -> None:
        self._camera, self._steps = CameraMotion(), deque[_Step]()
        self._t: float | None = None
        self._measured_t: float | None = None
        self._looks = deque[Marks]()
        self._velocity: Floats = np.zeros((0, 2))
        """Of the newest look's boxes over the ground, in its pixels a second."""

    def advance(self, t: float, picture: Picture) -> None:
        """Measuring the motion is costly, so a fast camera's is measured in every other frame."""
        self._t, last_t = t, self._measured_t
        if self._steps and self._steps[-1].warp is not None and 0 <= t - self._steps[-1].end_t < _MEASURED_S:
            return
        motion, self._measured_t = self._camera.since_last(picture), t
        if last_t is not None:
            warp = np.eye(3) if motion.warp is None and not motion.may_be_cut else motion.warp
            self._steps.append(_Step(last_t, t, warp))
        while self._steps and self._steps[0].end_t < t - _KEPT_S:
            self._steps.popleft()

    def take(self, marks: Marks) -> None:
        while len(self._looks) > 1 and self._looks[1].t <= marks.t - _BASELINE_S:
            self._looks.popleft()
        self._velocity = np.zeros((len(marks.rows), 2))
        for earlier in (each for each in reversed(self._looks) if marks.t - each.t >= _SHORTEST_BASELINE_S):
            if marks.t - earlier.t < _SHOWN_S and (warp := self._warp(earlier.t, marks.t)) is not None:
                _, old, new = np.intersect1d(earlier.track_id, marks.track_id, return_indices=True)
                way = marks.rows[new, :4] - move_boxes(earlier.rows[old, :4], warp)
                self._velocity[new] = (way[:, :2] + way[:, 2:]) / 2 / (marks.t - earlier.t)
        self._looks.append(marks)

    def marks(self) -> Marks | None:
        """In the newest frame. None where they are too old, or there is no telling where they lie."""
        if not self._looks or self._t is None or abs(age_s := self._t - self._looks[-1].t) > _SHOWN_S:
            return None
        marks = self._looks[-1]
        if (warp := self._warp(marks.t, self._t)) is None:
            return None
        rows = marks.rows.copy()
        rows[:, :4] = move_boxes(
            rows[:, :4] + np.tile(self._velocity, 2) * min(age_s, _LONGEST_GUESS_S), warp
        )
        return marks._replace(t=self._t, rows=rows)

    def _warp(self, start_t: float, end_t: float) -> Floats | None:
        """A look's frame may lie within a step, since frames are passed over when there is no time."""
        whole = np.eye(3)
        for step in reversed(self._steps):
            until_t = step.end_t + _MEASURED_S * (step is self._steps[-1])
            if until_t <= start_t:
                break
            if (shared_s := min(until_t, end_t) - max(step.start_t, start_t)) > 0:
                if step.warp is None:
                    return None
                share = shared_s / (step.end_t - step.start_t)
                whole = whole @ (np.eye(3) + share * (step.warp / step.warp[2, 2] - np.eye(3)))
        return whole
