"""Notices when the aircraft's video stops, from the recorder's counts."""

import math

from skytile_capture.processes.clock import Clock

SILENT_S = 1.5
LAND_AFTER_S = 8.0
"""More than `SILENT_S`: time for four requests, and for a key frame."""


class VideoWatch:
    def __init__(self, clock: Clock) -> None:
        self._silent_s = max(clock.patience(SILENT_S), 0.5 * clock.scale)  # a sped-up camera keeps real time
        self._land_s = self._silent_s + clock.patience(LAND_AFTER_S)
        self.datagrams = self.decoded = 0
        self._datagram_t = self._picture_t = -math.inf

    def count(self, now: float, datagrams: int, decoded: int) -> None:
        if datagrams != self.datagrams:
            self.datagrams, self._datagram_t = datagrams, now
        if decoded != self.decoded:
            self.decoded, self._picture_t = decoded, now

    def is_arriving(self, now: float) -> bool:
        """While it is not, the link asks for it."""
        return now - self._datagram_t <= self._silent_s

    def is_lost(self, now: float) -> bool:
        return now - self._picture_t > self._silent_s

    def stays_away(self, now: float) -> bool:
        return now - self._picture_t > self._land_s
