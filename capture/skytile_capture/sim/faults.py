"""What can be made to go wrong. `NAME@SECONDS` sets when, counted from the takeoff command."""

import math
from collections.abc import Iterable

from skytile_edge.errors import InputError

FROM_THE_START = -math.inf

FAULTS: dict[str, tuple[float, str]] = {
    "lost-replies": (0, "commands are carried out and never answered"),
    "late-replies": (0, "answers come 8 s late"),
    "packet-loss": (FROM_THE_START, "5% of datagrams are lost, both ways, but never takeoff"),
    "binary-first-packet": (FROM_THE_START, "a binary packet precedes the first ok, and the first state"),
    "tof-dropouts": (0, "tof reads 6553 for 3 s in every 10, and far too low for 1 s"),
    "frozen-state": (12, "the same state packet is sent from then on"),
    "draining-battery": (12, "the battery loses 6% a second, down to 12%"),
    "wind": (0, "gusts push it about, up and down, and turn it"),
    "updraft": (12, "it rises faster than the sticks can hold"),
    "ignored-land": (0, "the first three land commands do nothing"),
    "lost-takeoff": (FROM_THE_START, "takeoff never arrives"),
    "refused-takeoff": (FROM_THE_START, "takeoff is answered with a bare `error`"),
    "imu-error": (12, "it reports `error No valid imu`"),
    "overheating": (12, "it heats by 4 degrees a second"),
    "motor-stop": (12, "it hits something, and its motors stop"),
    "no-video": (FROM_THE_START, "no video is sent"),
    "video-stall": (6, "the video stops until it is asked for again"),
    "lost-video": (6, "the video stops for good"),
    "link-gap": (12, "nothing passes for 10 s"),
    "lost-link": (12, "nothing passes ever again"),
}


class Faults:
    def __init__(self, requests: Iterable[str] = ()) -> None:
        self.takeoff_t: float | None = None
        self._onsets: dict[str, float] = {}
        for request in requests:
            name, timed, seconds = request.strip().lower().replace("_", "-").partition("@")
            if name not in FAULTS or (timed and not seconds.replace(".", "", 1).isdecimal()):
                raise InputError(
                    f"--fault is {request!r}. Give NAME or NAME@SECONDS, with one of: {', '.join(FAULTS)}."
                )
            self._onsets[name] = float(seconds) if timed else FAULTS[name][0]

    def age(self, name: str, t: float) -> float:
        """How long a fault has been on; negative before it begins, or if it was not asked for."""
        onset = self._onsets.get(name, math.inf)
        if onset == FROM_THE_START:
            return t
        return -math.inf if self.takeoff_t is None else t - self.takeoff_t - onset

    def on(self, name: str, t: float) -> bool:
        return self.age(name, t) >= 0
