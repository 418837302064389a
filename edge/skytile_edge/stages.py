"""A stage takes a frame and what was found in it, and gives that back changed."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from skytile_edge.detections import Detections, Found, with_step
from skytile_edge.errors import InputError
from skytile_edge.frame import Frame

Stage = Callable[[Frame, Any], Found]
"""It runs on the detector's thread, in the frames' order. If it has a `close`, that is called at the end."""


def apply_stages(stages: Sequence[Stage], frame: Frame, found: Found) -> Found:
    """Their time is added to the frame's, as `stages`."""
    if not stages:
        return found
    start = time.perf_counter()
    for stage in stages:
        found = _checked(stage(frame, found), found, name_of(stage))
    return with_step(found, "stages", start)


def name_of(callback: object) -> str:
    return getattr(callback, "__name__", type(callback).__name__)


def _checked(after: Any, before: Found, stage: str) -> Found:
    """Refuses what the log could not give back. What is true of the frame outlasts a stage that rebuilds."""
    if not isinstance(after, type(before)):
        raise InputError(
            f"The stage {stage} returned {type(after).__name__}. Return skytile's {type(before).__name__}, "
            "changed or not."
        )
    after = replace(after, class_names=before.class_names, ms=before.ms, magnification=before.magnification)
    if not isinstance(before, Detections) or not isinstance(after, Detections):
        return after
    count, classes = len(after), len(before.class_names)
    if np.shape(after.xyxy) != (count, 4) or np.shape(after.class_id) != (count,):
        raise InputError(f"The stage {stage} returned {count} scores, and not as many boxes and classes.")
    rows = after.rows
    if not np.isfinite(rows).all() or not ((rows[:, 5] >= 0) & (rows[:, 5] < classes)).all():
        raise InputError(
            f"The stage {stage} returned a box that is not finite, or whose class is not from 0 to "
            f"{classes - 1}."
        )
    saturated, tiles = before.saturated or after.saturated, after.tiles or before.tiles
    after = replace(after, saturated=saturated, tiles=tiles, zoom=before.zoom, scout=before.scout)
    after = replace(after, evidence=before.evidence, blind=before.blind)
    return after.with_columns(**after.columns)
