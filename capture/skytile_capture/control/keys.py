"""What the operator's keys mean."""

import math
import re
from typing import Literal

from skytile_flightcards.limits import CRUISE_STICK
from skytile_flightcards.sticks import Sticks

Action = Literal["confirm", "mark", "pause", "take over", "land", "cut"]

HELP = "L land | X then Y cut motors | M mark | P pause | T take over | WASD move, R/F up/down, Q/E turn"
STICK_EXPIRES_S = 0.3  # a terminal reports no key release
CUT_WITHIN_S = 2.0

_ACTIONS: dict[str, Action] = {
    "\r": "confirm",
    "\n": "confirm",
    "m": "mark",
    "p": "pause",
    "t": "take over",
    "l": "land",
}
_STICKS = {
    "d": ("lr", 1),
    "a": ("lr", -1),
    "w": ("fb", 1),
    "s": ("fb", -1),
    "r": ("ud", 1),
    "f": ("ud", -1),
    "e": ("yaw", 1),
    "q": ("yaw", -1),
}
_ARROWS = {"A": "w", "B": "s", "C": "d", "D": "a"}


class KeyBindings:
    def __init__(self) -> None:
        self._pushed: dict[str, tuple[int, float]] = {}
        self._armed_t = -math.inf

    def is_armed(self, now: float) -> bool:
        return now - self._armed_t <= CUT_WITHIN_S

    def press(self, text: str, now: float) -> list[Action]:
        """Cutting the motors takes two different keys, so that one held down cannot do it."""
        actions: list[Action] = []
        # Arrow and function keys arrive as sequences that end in a letter, which must not act as that key.
        for key in re.sub(r"\x1b[\[O][\d;]*(.?)", lambda match: _ARROWS.get(match[1], ""), text).lower():
            if key == "y" and self.is_armed(now):
                actions.append("cut")
            self._armed_t = now if key == "x" else -math.inf
            if key in _ACTIONS:
                actions.append(_ACTIONS[key])
            elif key in _STICKS:
                self._pushed[_STICKS[key][0]] = _STICKS[key][1], now
        return actions

    def sticks(self, now: float) -> Sticks:
        fresh = {axis: way for axis, (way, t) in self._pushed.items() if now - t <= STICK_EXPIRES_S}
        return Sticks(**{axis: way * CRUISE_STICK for axis, way in fresh.items()})
