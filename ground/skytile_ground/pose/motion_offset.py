"""The offset of a video's clock, from its picture's motion against what the log's poses would show.

A few moves are measured all through the video. Each further one is measured where the offsets that still
fit disagree the most, which is where a turn begins or ends.
"""

import numpy as np

from skytile_edge.boxes import Floats
from skytile_edge.pose import Lens
from skytile_ground.pose.track import TICK_S, Offset, Track
from skytile_ground.pose.video_motion import SPAN_S, Move, VideoMotion

_POINTS = np.array([(0.25, 0.4), (0.75, 0.4), (0.25, 0.8), (0.75, 0.8)])  # the top may be sky
# The ground need not be at take-off's level.
_GAINS = np.geomspace(0.6, 1 / 0.6, 9, dtype=np.float32)[:, None]
_NOISE, _NOISE_ON_THE_AIRFRAME, _NOISE_SHARE = 0.005, 0.012, 0.15  # of the frame's width; and of the flow
_OUTLIER, _MARGIN, _FITS = 9.0, 6.0, 4.0  # in squares of that noise
_FIRST, _MOST, _FEWEST, _MIN_SHARE, _RIVALS = 12, 48, 4, 0.7, 24
_GOOD_M, _TOLERANCE_M, _MIN_DIP = 2.0, 6.0, 0.1


class MotionMatch:
    def __init__(self, track: Track, video: VideoMotion, lens: Lens) -> None:
        self._track, self._focal = track, np.array([lens.fx, lens.fy]) / video.size[0]
        self._width, self._pixels = video.size[0], _POINTS * video.size
        self._flat = (self._pixels - (lens.cx, lens.cy)) / (lens.fx, lens.fy)
        self._noise = _NOISE_ON_THE_AIRFRAME if track.poses[0].airframe_deg else _NOISE
        starts = video.starts()
        self._times = np.linspace(0, video.duration_s, 60)
        # At least a third of the video is within the log.
        self._tried = track.ticks(video.duration_s / 6) - video.duration_s / 2
        self._seen, self._costs = list[tuple[Move, Floats]](), list[Floats]()
        self._gain, self._shows_change = 1.0, False
        self.offsets: Floats | None = None
        """Those that fit, best first. None if the picture shows too little of its motion."""
        first = np.unique(np.linspace(0, len(starts) - 1, min(_FIRST, len(starts))).round()).astype(int)
        for t in starts[first].tolist():
            self._add(video.move(t, is_exact=False))
        if len(self._seen) < _FEWEST:
            return
        starts, self.offsets = np.delete(starts, first), self._fitting()
        for _ in range(_MOST - _FIRST):
            is_settled = self._shows_change and track.settle(self._times, self.offsets, _GOOD_M)
            if is_settled or video.is_spent or (at := self._most_telling(starts, self.offsets)) is None:
                break
            self._add(video.move(float(starts[at])))
            starts, self.offsets = np.delete(starts, at), self._fitting()

    def settle(self, offsets: Floats) -> Offset | None:
        """The best of some that fit, if none of the others would put the camera elsewhere."""
        if not (self._shows_change and (offset := self._track.settle(self._times, offsets, _TOLERANCE_M))):
            return None
        near = offset.s + np.linspace(-TICK_S, TICK_S, 21)
        costs = np.nan_to_num([self._cost(*seen, near) for seen in self._seen], nan=1).sum(0).min(0)
        return offset._replace(s=float(near[costs.argmin()]))

    def _add(self, move: Move | None) -> None:
        if move:
            moved = np.column_stack([self._pixels, np.ones(len(_POINTS))]) @ move.warp.T
            flow = (moved[:, :2] / moved[:, 2:] - self._pixels).ravel() / self._width
            self._seen.append((move, flow))
            self._costs.append(self._cost(move, flow, self._tried))

    def _cost(self, move: Move, flow: Floats, offsets: Floats) -> Floats:
        """By gain and offset. NaN where the log has no pose."""
        turned, shifted = self._flows(offsets + move.start, move.end - move.start)
        rest = flow - turned
        square = (rest**2).sum(1) - 2 * _GAINS * (rest * shifted).sum(1) + _GAINS**2 * (shifted**2).sum(1)
        return np.asarray(np.minimum(square / self._variance(flow), _OUTLIER), np.float32)

    def _variance(self, flows: Floats) -> Floats:
        return np.asarray(len(_POINTS) * self._noise**2 + _NOISE_SHARE**2 * (flows**2).sum(-1))

    def _flows(self, starts: Floats, span_s: float) -> tuple[Floats, Floats]:
        """What the camera's turn does to the points, and what its travel over flat ground adds."""
        before, after = self._track.at(starts), self._track.at(starts + span_s)
        own = np.column_stack([np.ones(len(_POINTS)), self._flat])
        rays = own @ before[:, 3:].reshape(-1, 3, 3).swapaxes(1, 2)
        travel = (after - before)[:, None, :3] * (1, 1, -1)
        nearness = np.where(rays[..., 2:] > _MIN_DIP, rays[..., 2:], 0) / before[:, None, 2:3].clip(2)
        flows = []
        for sights in rays, rays - travel * nearness:
            seen = sights @ after[:, 3:].reshape(-1, 3, 3)
            flat = seen[..., 1:] / seen[..., :1].clip(_MIN_DIP)
            flows.append(((flat - self._flat) * self._focal).reshape(len(starts), -1))
        return flows[0], flows[1] - flows[0]

    def _fitting(self) -> Floats:
        """What lies outside the log speaks neither for an offset nor against it."""
        gains = np.nansum(self._costs, 0).argmin(0)
        costs = np.array([each[gains, np.arange(len(gains))] for each in self._costs])
        is_known = np.isfinite(costs)
        fits = (costs < _FITS).sum(0) >= np.maximum(_FEWEST, _MIN_SHARE * is_known.sum(0))
        if not fits.any():
            return np.zeros(0)
        totals = np.where(fits, np.nan_to_num(costs, nan=1).sum(0), np.inf)
        best = costs[:, totals.argmin()]
        self._gain = float(_GAINS[gains[totals.argmin()], 0])
        excess = np.nansum(costs - np.nan_to_num(best, nan=1)[:, None], 0)
        fits &= excess <= _MARGIN + 2 * np.sqrt(best[best < _FITS].sum())
        # A steady motion fits anywhere. So an offset that has a change within the log outweighs the others.
        flows = np.array([flow / (move.end - move.start) * SPAN_S for move, flow in self._seen])
        differ = ((flows[:, None] - flows) ** 2).sum(-1) > _OUTLIER * self._variance(flows)
        kept = np.flatnonzero(fits)
        fitting = costs[:, kept] < _FITS
        shows_change = (differ @ fitting & fitting).any(0)
        self._shows_change = bool(shows_change.any())
        kept = kept[shows_change] if self._shows_change else kept
        return self._tried[kept[np.argsort(totals[kept])]]

    def _most_telling(self, starts: Floats, offsets: Floats) -> int | None:
        if len(offsets) < 2 or not len(starts):
            return None
        rivals = np.sort(offsets)[np.linspace(0, len(offsets) - 1, min(_RIVALS, len(offsets))).astype(int)]
        parts = (self._flows(starts + each, SPAN_S) for each in (offsets[0], *rivals))
        flows = np.array([turned + self._gain * shifted for turned, shifted in parts])
        misfits = ((flows[1:] - flows[0]) ** 2).sum(-1) / self._variance(flows[0])
        scores = np.nansum(np.minimum(misfits, _OUTLIER), 0)
        return int(scores.argmax()) if scores.max() > 1 else None
