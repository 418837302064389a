"""An autopilot's clock against its listener's, through the steps and restarts of either."""

import math
from collections import deque
from dataclasses import dataclass
from statistics import median

from skytile_ground.series import MAX_GAP_S, STEP_S, Fix, travel_s

_SETTLE_S, _STALE_S, _DRIFT = 5.0, 5.0, 1e-4
_RECENT, _SYNCS, _SYNC_DOUBT_S = 50, 10, 1.0
_NEARER = 0.45
_DATES_S = 1e9, 1e10  # with no date yet, an autopilot sends 0 or the time since it booted


@dataclass
class _Epoch:
    """A stretch in which the autopilot's clock did not step."""

    start: float
    heard: float
    least_lag: float
    """The listener's time less the flight's, by the message that came soonest."""
    synced_lag: float = math.inf
    is_settled: bool = False

    @property
    def lag(self) -> float:
        """TIMESYNC also knows the link's least delay. Some autopilots answer it by another clock."""
        return self.synced_lag if 0 <= self.least_lag - self.synced_lag < _SYNC_DOUBT_S else self.least_lag


class Clock:
    """The flight's time is the autopilot's, less its steps, since a link delays each message differently.

    A live listener's clock is monotonic. That of a log may be set at any moment, so it is followed as it
    began, and the autopilot's clock carries it on from there.
    """

    def __init__(self, is_live: bool) -> None:
        self._is_live = is_live
        self._epochs: list[_Epoch] = []
        self._steps_s = 0.0
        self.now = self._heard = self._interval_s = -math.inf
        """The flight's time at the last position."""
        self._fixes: deque[Fix] = deque(maxlen=_RECENT)
        self._lags: deque[float] = deque(maxlen=_RECENT)
        self._syncs: deque[tuple[float, float]] = deque(maxlen=_SYNCS)
        self._dates: deque[float] = deque(maxlen=_RECENT)
        self._is_sync_ahead = False

    @property
    def to_utc_s(self) -> float | None:
        """Added to the listener's time, it gives the Unix time by the autopilot's GPS."""
        return median(self._dates) if self._dates else None

    def of_boot(self, boot_s: float) -> float:
        return boot_s - self._steps_s

    def of_listener(self, t: float) -> float:
        for epoch in reversed(self._epochs):
            if t - epoch.lag >= epoch.start or epoch is self._epochs[0]:
                return t - epoch.lag
        return -math.inf

    def to_listener(self, t: float) -> float:
        return t + next((each for each in reversed(self._epochs) if t >= each.start), self._epochs[0]).lag

    def tick(self, boot_s: float, received: float, place: tuple[float, float] | None) -> bool:
        """From a message of position. True if the autopilot's clock has stepped, or started again."""
        t = self.of_boot(boot_s)
        has_stepped = bool(self._epochs) and self._has_stepped(t, received, place)
        if has_stepped:
            t = self.now + max(received - self._heard, STEP_S / 10)
            self._steps_s = boot_s - t
            self._begin(t, received, received + self._listeners_steps_s() - t)
        elif not self._epochs:
            self._begin(t, received, received - t)
        elif t <= self.now:  # a message that came twice, or out of its turn
            return False
        else:
            self._follow(t, received)
        self._interval_s, self.now, self._heard = t - self.now, t, received
        self._lags.append(received - t)
        if place:
            self._fixes.append(Fix(t, *place))
        else:
            self._fixes.clear()
        return has_stepped

    def synchronise(self, sent: float, boot_s: float, received: float) -> None:
        """From the answer to a TIMESYNC. A prompt one shows a step that looked like a slow link."""
        if not self._epochs:
            return
        epoch, lag = self._epochs[-1], (sent + received) / 2 - self.of_boot(boot_s)
        is_prompt = received - sent < STEP_S and abs(lag - self._lags[-1]) < STEP_S
        self._is_sync_ahead = is_prompt and lag - epoch.least_lag > STEP_S
        self._syncs.append((received - sent, lag))
        epoch.synced_lag = min(self._syncs)[1]

    def date(self, unix_s: float, boot_s: float, received: float) -> None:
        """From a SYSTEM_TIME."""
        if not _DATES_S[0] < unix_s < _DATES_S[1]:
            return
        t = self.of_boot(boot_s)
        if abs(t - self.now) < MAX_GAP_S:
            self._dates.append(unix_s - self.to_listener(t))
        elif self._is_live:
            self._dates.append(unix_s - received)

    def _has_stepped(self, t: float, received: float, place: tuple[float, float] | None) -> bool:
        ours_s, listeners_s, epoch = t - self.now, received - self._heard, self._epochs[-1]
        if self._is_sync_ahead:
            return True
        if (apart_s := abs(ours_s - listeners_s)) < STEP_S:
            return False
        # The way that the aircraft has come is a third clock.
        if place and (flown_s := travel_s(self._fixes, place)) is not None:
            if abs(flown_s - ours_s) < apart_s * _NEARER and ours_s > -_STALE_S:
                return False
            if abs(flown_s - listeners_s) < apart_s * _NEARER or abs(flown_s - self._interval_s) < STEP_S / 3:
                return True
        has_leapt, boot_s = ours_s > self._interval_s + STEP_S, t + self._steps_s
        if ours_s <= 0 or (has_leapt and boot_s < listeners_s):  # it went back, or booted during a silence
            return True
        if ours_s > listeners_s:
            is_too_soon = epoch.is_settled and received - t < min(self._lags) - STEP_S
            return has_leapt and is_too_soon and 0 <= listeners_s < MAX_GAP_S
        # After a silence, a live link with no TIMESYNC must find its lag afresh.
        return has_leapt and self._is_live and not self._syncs

    def _listeners_steps_s(self) -> float:
        """Added to its present reading, this gives its clock as that began."""
        return 0.0 if self._is_live else self._epochs[-1].least_lag - min(self._lags)

    def _begin(self, t: float, received: float, lag: float) -> None:
        self._epochs.append(_Epoch(t, received, lag))
        self._lags.clear()
        self._syncs.clear()
        self._is_sync_ahead = False

    def _follow(self, t: float, received: float) -> None:
        epoch, lag, since_s = self._epochs[-1], received - t, received - self._heard
        if not self._is_live and since_s < 0 and lag < self._lags[-1] - STEP_S:  # the listener's was set back
            epoch.is_settled = True
        epoch.is_settled |= self._heard - epoch.heard > _SETTLE_S
        if self._is_live:  # the two clocks drift, so an old best is let go slowly
            epoch.least_lag = min(epoch.least_lag + _DRIFT * min(since_s, 60), lag)
        elif not epoch.is_settled:
            epoch.least_lag -= max(min(self._lags) - lag, 0)
