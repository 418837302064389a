"""The coarsest grid at which a target of a known size is still large enough, from the aircraft's height."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from skytile_edge.errors import InputError
from skytile_edge.options import TELLO_FOV_DEG, TELLO_PITCH_DEG
from skytile_edge.tiling.plan import TilePlan

ENOUGH_PX = 42.0
"""In the network's input. SOCC-Bench's detector finds 98% of targets from 32 px up, magnified 1.33 times."""
_HYSTERESIS = 1.15


@dataclass
class Optics:
    """The defaults are a Tello's camera."""

    target_cm: float
    fov_deg: float = TELLO_FOV_DEG
    """Across the frame's width."""
    pitch_deg: float = TELLO_PITCH_DEG
    """Below the horizon; 90 looks straight down."""

    def __post_init__(self) -> None:
        for option, value, limit in (
            ("--target-cm", self.target_cm, 100_000),
            ("--fov-deg", self.fov_deg, 170),
            ("--pitch-deg", self.pitch_deg, 90),
        ):
            if not 0 < value <= limit:
                raise InputError(f"{option} is {value:g}. Give a number above 0 and up to {limit}.")

    def target_px(self, frame_width: int, height_cm: float) -> float:
        """For a target on level ground in the middle of the frame."""
        focal_px = frame_width / 2 / math.tan(math.radians(self.fov_deg / 2))
        return focal_px * self.target_cm * math.sin(math.radians(self.pitch_deg)) / max(height_cm, 1.0)


def coarsest(plans: Sequence[TilePlan], target_px: float, now: TilePlan | None) -> TilePlan:
    """`plans` come coarsest first. A coarser one than `now` needs some margin, or a hover would flip it."""
    for plan in plans:
        margin = _HYSTERESIS if now and len(plan.windows) < len(now.windows) else 1
        if target_px * plan.magnification >= ENOUGH_PX * margin:
            return plan
    return plans[-1]
