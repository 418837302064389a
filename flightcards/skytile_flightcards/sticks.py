"""Sticks, what they do to an aircraft, and logs of them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from skytile_flightcards import limits
from skytile_flightcards.document import read_document, validated
from skytile_flightcards.errors import CardError
from skytile_flightcards.quantities import Number

_LOG_HOLE_S = 0.5

ReadLog = Callable[[Path, Sequence[str]], list[dict[str, Any]]]
"""Gives the named columns of a CSV file as numbers, or raises a ValueError that says why not."""


class Sticks(NamedTuple):
    """-100 to 100 each, in the order of the `rc` command. Right, forward, up and clockwise are positive."""

    lr: int = 0
    fb: int = 0
    ud: int = 0
    yaw: int = 0


_Gain = Annotated[Number, Field(ge=0.2, le=3)]


class Gains(BaseModel):
    """Speed for each unit of stick. Climb and yaw come from real logs; the other two are assumed."""

    model_config = ConfigDict(frozen=True)

    forward_cm_s: _Gain = 1.0
    right_cm_s: _Gain = 1.0
    climb_cm_s: _Gain = 0.7
    yaw_deg_s: _Gain = 0.62

    @classmethod
    def read(cls, path: Path) -> "Gains":
        return validated(cls, read_document(path), str(path))

    def to_yaml(self) -> str:
        lines = [f"{name}: {value:.3f}\n" for name, value in self.model_dump(exclude_unset=True).items()]
        return "# Speed for each unit of stick, measured by the calibrate card.\n" + "".join(lines)


@dataclass(frozen=True)
class LocalPose:
    """Dead-reckoned, from the takeoff point: x is the way that the aircraft then faced, y to its right."""

    t: float = 0.0
    x_cm: float = 0.0
    y_cm: float = 0.0
    height_cm: float = 0.0
    heading_deg: float = 0.0

    @property
    def reach_cm(self) -> float:
        return math.hypot(self.x_cm, self.y_cm)

    def moved(
        self,
        seconds: float,
        forward_cm: float = 0,
        right_cm: float = 0,
        up_cm: float = 0,
        turn_deg: float = 0,
    ) -> "LocalPose":
        x, y = rotated(forward_cm, right_cm, self.heading_deg)
        return LocalPose(
            self.t + seconds,
            self.x_cm + x,
            self.y_cm + y,
            self.height_cm + up_cm,
            self.heading_deg + turn_deg,
        )

    def flown(self, seconds: float, sticks: Sticks, gains: Gains) -> "LocalPose":
        return self.moved(
            seconds,
            sticks.fb * gains.forward_cm_s * seconds,
            sticks.lr * gains.right_cm_s * seconds,
            sticks.ud * gains.climb_cm_s * seconds,
            sticks.yaw * gains.yaw_deg_s * seconds,
        )


def rotated(forward: float, right: float, clockwise_deg: float) -> tuple[float, float]:
    cos, sin = math.cos(math.radians(clockwise_deg)), math.sin(math.radians(clockwise_deg))
    return forward * cos - right * sin, forward * sin + right * cos


def read_stick_log(
    path: Path, from_s: float, to_s: float | None, read_log: ReadLog
) -> tuple[tuple[float, Sticks], ...]:
    """Runs of (seconds, sticks), from the first stick that moves to the last. A hole is a hover."""
    rows = read_log(path, ("t_rel", *Sticks._fields))
    runs: list[tuple[float, Sticks]] = []
    for row, following in pairwise(rows):
        t, seconds = row["t_rel"], following["t_rel"] - row["t_rel"]
        if seconds < 0:
            raise CardError(
                f"{path}: t_rel goes back from {t:g} to {following['t_rel']:g}. Sort it by t_rel."
            )
        if not from_s <= t < (to_s or math.inf):
            continue
        sticks = Sticks(*(round(row[name]) for name in Sticks._fields))
        if max(map(abs, sticks)) > limits.MAX_STICK:
            raise CardError(
                f"{path}: a stick is at {max(sticks, key=abs)} at t_rel {t:g}, and the limit is "
                f"{limits.MAX_STICK}. Leave that part out with from_s and to_s."
            )
        sticks = sticks if seconds <= _LOG_HOLE_S else Sticks()
        if runs and runs[-1][1] == sticks:
            seconds += runs.pop()[0]
        runs.append((seconds, sticks))
    moving = [index for index, (_, sticks) in enumerate(runs) if any(sticks)]
    if not moving:
        raise CardError(f"{path}: no stick moves in the part to be replayed. Check from_s and to_s.")
    runs = runs[moving[0] : moving[-1] + 1]
    if (longest := max(seconds for seconds, _ in runs)) > limits.MAX_WAIT_S:
        raise CardError(
            f"{path} stands still for {longest:.0f} s, and the limit is {limits.MAX_WAIT_S}. "
            "Use from_s and to_s."
        )
    return tuple(runs)
