"""When each frame was taken: from a file's timestamps, a stream's, or, with none, from its arrival."""

import math
from collections import deque
from typing import NamedTuple

TICK_S = 0.001
_SETTLE_S, _SETTLED_WITHIN_S = 1.0, 0.05
_WAITS = 6
_LATE_S, _LONGEST_LATE_S = 0.3, 60.0
_DRIFT = 0.02  # a camera that counts its frames may be this far from its stated rate
_JITTER_S, _STEP_S = 0.1, 1.0
_RESTART_S, _WRAP_S = 0.5, 3600.0
_BURST, _PACE_FRAMES = 1.1, 600
_QUEUED_FRAMES = 4


class Moment(NamedTuple):
    t: float
    """Seconds since the first frame."""
    monotonic: float | None = None
    """The same moment by `time.monotonic()`, for a live source."""
    is_known: bool = True
    """If not, the frame was taken no later than that."""


class Timeline:
    """A file's timestamps, made to go on where its encoder started them again."""

    def __init__(self, fps: float) -> None:
        self._shift_s, self._frame_s = 0.0, 1 / fps
        self._last: deque[float] = deque(maxlen=2)  # two, since damage can throw one far ahead

    def __call__(self, stamp: float, is_key: bool) -> float:
        t = stamp + self._shift_s
        if self._last:
            went_back = t <= self._last[-1] + TICK_S / 2 if is_key else t < min(self._last) - _RESTART_S
            # FFmpeg takes a long step back in MPEG-TS for a wrap, and adds 26 hours.
            if went_back or t > self._last[-1] + _WRAP_S:
                t = self._last[-1] + self._frame_s
                self._shift_s = t - stamp
        self._last.append(t)
        return t


class PipelineClock:
    """For a file that GStreamer reads. OpenCV tells its position, which may be a few queued frames ahead.

    So frames are counted, and the position only tells of gaps and of an uneven rate.
    """

    def __init__(self, fps: float) -> None:
        self._frame_s, self._t = 1 / fps, -1 / fps
        self._timeline = Timeline(fps)
        self._first: float | None = None

    def __call__(self, stamp: float | None, now: float) -> Moment:
        t = self._t + self._frame_s
        if stamp:  # it is 0 where the pipeline cannot tell
            position = self._timeline(stamp, is_key=False)
            self._first = position - t if self._first is None else self._first
            if abs(position - self._first - t) > _QUEUED_FRAMES * self._frame_s:
                t = max(position - self._first, self._t + TICK_S)
        self._t = t
        return Moment(t)


class StreamClock:
    """Ties a stream's timestamps to our clock by the least delay seen.

    While a backlog drains, that delay keeps falling. So it is known once it has stood for a second, and
    the frame after a prompt one has several times been waited for. A busy reader lets it stand too.
    """

    def __init__(self, fps: float) -> None:
        self._frame_s = 1 / fps
        self._t, self._shift_s = -math.inf, 0.0
        self._zero = math.nan
        """Our clock at `t` = 0, if no frame is quicker than the quickest so far."""
        self._stood_zero = self._stood_since = self._on_time = math.nan
        self._prompt_at = math.nan
        """When the last frame came, if that was with about the least delay."""
        self._waits, self._waited_at = 0, -math.inf
        self._is_settled = False

    def __call__(self, stamp: float | None, now: float) -> Moment:
        t = self._t + self._frame_s if stamp is None else stamp + self._shift_s
        if self._t < 0:
            t = self._start_at(0.0, stamp, now)
        elif t < self._t - _JITTER_S or t > now - self._zero + _STEP_S:
            t = self._start_at(max(now - self._zero, self._t + TICK_S), stamp, now)
        t = max(t, self._t + TICK_S)
        late_s = now - self._zero - t
        if late_s < _LATE_S:
            self._zero += min(late_s, _DRIFT * min(t - self._t, _SETTLE_S))
            self._on_time = now
        if _BURST * (now - self._prompt_at) > t - self._t and now - self._waited_at > _SETTLE_S / _WAITS:
            self._waits, self._waited_at = self._waits + 1, now
        if self._zero < self._stood_zero - _SETTLED_WITHIN_S:
            self._unsettle(now)
        elif late_s < _JITTER_S and self._waits >= _WAITS and now - self._stood_since >= _SETTLE_S:
            self._is_settled, self._stood_zero, self._stood_since = True, self._zero, now
        self._prompt_at = now if late_s < _JITTER_S else math.nan
        self._t = t
        # A stream that never catches up may have a clock that stood still.
        return Moment(t, self._zero + t, self._is_settled and now - self._on_time < _LONGEST_LATE_S)

    def _start_at(self, t: float, stamp: float | None, now: float) -> float:
        self._shift_s, self._zero = t - (stamp or 0.0), now - t
        self._unsettle(now)
        return t

    def _unsettle(self, now: float) -> None:
        self._is_settled, self._stood_zero, self._stood_since, self._waits = False, self._zero, now, 0


class ArrivalClock:
    """With no timestamps, a frame's time is its arrival, if frames came at their usual pace for a second."""

    def __init__(self, stated_fps: float | None) -> None:
        self._shortest_s = 1 / stated_fps if stated_fps else 0.0
        self._arrivals: deque[float] = deque(maxlen=_PACE_FRAMES)
        self._first = self._steady_since = math.nan

    def __call__(self, stamp: float | None, now: float) -> Moment:
        arrivals = self._arrivals
        if not arrivals:
            self._first = self._steady_since = now
        else:
            # A hold and the burst after it leave the mean as it was.
            usual_s = max((arrivals[-1] - arrivals[0]) / max(len(arrivals) - 1, 1), self._shortest_s)
            recent = [each for each in arrivals if each > now - _SETTLE_S]
            is_burst = len(recent) * usual_s > _BURST * _SETTLE_S + 2 * usual_s
            if is_burst or now - arrivals[-1] > usual_s + _LATE_S:
                self._steady_since = now
        arrivals.append(now)
        return Moment(now - self._first, now, now - self._steady_since >= _SETTLE_S)
