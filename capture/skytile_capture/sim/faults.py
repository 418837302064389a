"""What can be made to go wrong. `NAME@SECONDS` sets when, counted from the takeoff command."""

import math
from collections.abc import Iterable, Mapping

from skytile_edge.errors import InputError

FROM_THE_START = -math.inf

# When each begins by default. docs/simulator.md says what they do.
FAULTS: dict[str, float] = {
    "lost-replies": 0,
    "late-replies": 0,
    "packet-loss": FROM_THE_START,
    "binary-first-packet": FROM_THE_START,
    "tof-dropouts": 0,
    "frozen-state": 12,
    "draining-battery": 12,
    "wind": 0,
    "updraft": 12,
    "ignored-land": 0,
    "lost-takeoff": FROM_THE_START,
    "refused-takeoff": FROM_THE_START,
    "imu-error": 12,
    "overheating": 12,
    "motor-stop": 12,
    "no-video": FROM_THE_START,
    "video-stall": 6,
    "lost-video": 6,
    "link-gap": 12,
    "lost-link": 12,
}


def parse_fault(request: str, onsets: Mapping[str, float]) -> tuple[str, float]:
    """Its name, and when it begins."""
    name, timed, seconds = request.strip().lower().replace("_", "-").partition("@")
    if name not in onsets or (timed and not seconds.replace(".", "", 1).isdecimal()):
        raise InputError(
            f"--fault is {request!r}. Give NAME or NAME@SECONDS, with one of: {', '.join(onsets)}."
        )
    return name, float(seconds) if timed else onsets[name]


class Faults:
    def __init__(self, requests: Iterable[str] = ()) -> None:
        self.takeoff_t: float | None = None
        self._onsets = dict(parse_fault(request, FAULTS) for request in requests)

    def age(self, name: str, t: float) -> float:
        """How long a fault has been on; negative before it begins, or if it was not asked for."""
        onset = self._onsets.get(name, math.inf)
        if onset == FROM_THE_START:
            return t
        return -math.inf if self.takeoff_t is None else t - self.takeoff_t - onset

    def on(self, name: str, t: float) -> bool:
        return self.age(name, t) >= 0
