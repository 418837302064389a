"""Says where overlapping frames contradict their poses."""

from collections.abc import Sequence

import numpy as np

from skytile_edge.boxes import Ints
from skytile_edge.phrases import some
from skytile_ground.alignment.adjustment import Adjustment
from skytile_ground.alignment.survey import Survey
from skytile_ground.geometry import errors

_ODD_SIGMAS, _ODD_YAW_DEG, _ODD_SCALE = 6.0, 8.0, 0.15


def disagreements(adjustment: Adjustment, survey: Survey, frames: Ints, names: Sequence[str]) -> list[str]:
    """`frames` has each view's frame."""
    checked, warnings = np.unique(adjustment.links), []
    if not len(checked):
        return []
    whole = (adjustment.own + adjustment.shared)[checked]
    usual, change = np.median(whole, axis=0), whole * survey.cameras.sigmas[frames[checked]]
    odd = checked[(np.abs(whole - usual)[:, : errors.FOCAL] > _ODD_SIGMAS).any(axis=1)]
    if odd_names := [names[frames[view]] for view in odd]:
        warnings.append(
            "Frames that disagree with their tags or poses, by their overlap with others, were moved to "
            f"fit: {some(odd_names)}."
        )
    drop_m = survey.cast(frames[checked], survey.sizes[frames[checked]] * (0.5, 0.7)).drop_m
    growth = np.nan_to_num(change[:, errors.HEIGHT] / drop_m - change[:, errors.FOCAL])
    twist = complex(1 + np.median(growth), np.median(change[:, errors.YAW]))
    if abs(yaw_deg := np.degrees(np.angle(twist))) > _ODD_YAW_DEG:
        warnings.append(
            f"The frames disagree with their headings: they overlap best turned by {yaw_deg:+.0f}°. The "
            "objects allow for that. Check the compass and the camera's mount."
        )
    if abs(abs(twist) - 1) > _ODD_SCALE:
        warnings.append(
            f"The frames disagree with their heights or their lens: they overlap best at {abs(twist):.0%} of "
            "the size that their poses give. The objects allow for that."
        )
    return warnings
