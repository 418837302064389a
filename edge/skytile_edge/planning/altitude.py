"""The coarsest grid at which a target of a known size is still large enough, from the aircraft's height."""

import math
from collections.abc import Sequence
from dataclasses import MISSING, replace

from skytile_edge.declaration import Options, option
from skytile_edge.errors import InputError
from skytile_edge.frame import Frame
from skytile_edge.tiling.plan import TilePlan

ENOUGH_PX = 42.0
"""In the network's input. SOCC-Bench's detector finds 98% of targets from 32 px up, magnified 1.33 times."""
TELLO_FOV_DEG, TELLO_PITCH_DEG = 54.6, 11.0
_HYSTERESIS = 1.15
_LEVEL_DEG = 1e-3


class Optics(Options, kw_only=False):
    """What is left as None is taken from each frame."""

    target_cm: float = option(MISSING, "The targets' size.", gt=0, le=100_000)
    fov_deg: float | None = option(None, "The view across the frame's width.", gt=0, le=170)
    pitch_deg: float | None = option(None, "Below the horizon: 90 looks straight down.", gt=0, le=90)

    def of(self, frame: Frame) -> "Optics":
        """With the pose's own lens and pitch. A Tello's stand in only for a frame that a Tello took."""
        fov_deg, pitch_deg, pose = self.fov_deg, self.pitch_deg, frame.pose
        if frame.telemetry:
            fov_deg, pitch_deg = fov_deg or TELLO_FOV_DEG, pitch_deg or TELLO_PITCH_DEG
        if pose and pose.lens and frame.size:
            fov_deg = min(170, math.degrees(2 * math.atan(frame.size[0] / 2 / pose.lens.fx)))
        if pose and pose.pitch_deg is not None:
            pitch_deg = max(_LEVEL_DEG, min(pose.pitch_deg, 180 - pose.pitch_deg))
        return replace(self, fov_deg=fov_deg, pitch_deg=pitch_deg)

    def target_px(self, frame_width: int, height_cm: float) -> float:
        """For a target on level ground in the middle of the frame. 0 from below that ground."""
        if self.fov_deg is None or self.pitch_deg is None:
            lacks = "lens. Give --fov-deg" if self.fov_deg is None else "pitch. Give --pitch-deg"
            raise InputError(
                f"--target-cm needs the camera's lens and pitch, and the frames have no {lacks}."
            )
        if height_cm < 0:
            return 0.0
        focal_px = frame_width / 2 / math.tan(math.radians(self.fov_deg / 2))
        return focal_px * self.target_cm * math.sin(math.radians(self.pitch_deg)) / max(height_cm, 1.0)


def coarsest(plans: Sequence[TilePlan], target_px: float, now: TilePlan | None) -> TilePlan:
    """`plans` come coarsest first. A coarser one than `now` needs some margin, or a hover would flip it."""
    for plan in plans:
        margin = _HYSTERESIS if now and len(plan.windows) < len(now.windows) else 1
        if target_px * plan.magnification >= ENOUGH_PX * margin:
            return plan
    return plans[-1]
