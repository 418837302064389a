"""The pipeline's part: a pose for each frame, and a position for each box."""

import time
from contextlib import closing
from dataclasses import replace

import numpy as np

from skytile_edge.boxes import Floats
from skytile_edge.detections import Detections, Found, with_step
from skytile_edge.frame import Frame
from skytile_edge.pose import Pose
from skytile_edge.sources.source import Frames, FrameSource
from skytile_ground.geometry.cameras import Cameras
from skytile_ground.geometry.casting import cast
from skytile_ground.geometry.datum import Anchors
from skytile_ground.geometry.terrain import Terrain
from skytile_ground.pose import advice
from skytile_ground.pose.corrections import Corrections
from skytile_ground.pose_options import OPTICS, PoseOptions
from skytile_ground.pose_source import PoseSource

_WARM_UP_S = 3.0


class Locator:
    def __init__(self, poses: PoseSource | None, options: PoseOptions, is_asked_for: bool = False) -> None:
        """With no `poses`, frames bring their own. A lack of them is remarked on if `is_asked_for`."""
        self._poses, self._correct = poses, Corrections(options)
        self.terrain = Terrain(options.terrain_file) if options.terrain_file else None
        self._anchors = Anchors(self.terrain, options) if self.terrain else None
        self._is_asked_for = is_asked_for or bool(options.pose_settings.keys() - OPTICS)
        self._has_had_fix, self._last_index = False, -1
        self.warnings = poses.warnings if poses else []
        self._own_warnings = 0

    def posed(self, source: FrameSource) -> FrameSource:
        """Each frame gets its pose as it is read, so that dropped ones have it too."""
        self._last_index = (source.count or 0) - 1

        def frames() -> Frames:
            with closing(source.frames):
                for frame in source.frames:
                    self._place(frame)
                    yield frame

        return replace(source, frames=frames(), has_pose=source.has_pose or self._poses is not None)

    def __call__(self, frame: Frame, found: Found | None) -> Found | None:
        start, is_live = time.perf_counter(), bool(self._poses and self._poses.is_live)
        if is_live:  # the autopilot has since told of the time after the frame
            self._place(frame)
        if frame.index == self._last_index:
            self._warn(*self._correct.unused())
        pose, datum_m = frame.pose, 0.0
        if pose and self._anchors:
            pose, datum_m = self._anchors.tied(pose)
        self._has_had_fix |= pose is not None and pose.lat is not None
        if not isinstance(found, Detections) or not (self._has_had_fix or self._is_asked_for):
            return found
        ground = np.full((len(found), 3), np.nan)
        if frame.time_unknown and self._poses:
            if frame.arrived is None and frame.utc is None:
                self._warn(advice.NO_RATE)
            elif frame.t >= _WARM_UP_S:
                self._warn(advice.LATE)
        elif problem := advice.lacking(pose, self.terrain):
            source_has_warned = len(self.warnings) > self._own_warnings
            is_explained = source_has_warned or (is_live and frame.t < _WARM_UP_S)
            if problem != advice.GAP or not is_explained:
                self._warn(advice.NO_POSE if not (self._poses or self._has_had_fix) else problem)
        elif pose and len(found):
            ground = self._positions(pose, datum_m, found.xyxy)
        return with_step(replace(found, ground=ground), "locate", start)

    def _warn(self, *texts: str) -> None:
        new = [text for text in texts if text not in self.warnings]
        self.warnings += new
        self._own_warnings += len(new)

    def _place(self, frame: Frame) -> None:
        if self._poses:
            pose = self._poses.pose_of(frame) if self._poses.is_live or not frame.time_unknown else None
            frame.pose = None if frame.time_unknown else pose  # a link has still dated it
        # A Tello knows no place, whatever the options add.
        if frame.pose and (self._poses or not frame.telemetry):
            frame.pose = self._correct(frame.pose, frame.size)

    def _positions(self, pose: Pose, datum_m: float, xyxy: Floats) -> Floats:
        centres = (xyxy[:, :2] + xyxy[:, 2:]) / 2
        hits = cast(Cameras.of([pose]), np.zeros(len(xyxy), int), centres, self.terrain, datum_m)
        ground = np.column_stack([hits.lat, hits.lon, hits.radius_m.round(2)])
        if np.isnan(hits.lat).any():
            self._warn(advice.unmet(pose, self.terrain))
        return ground
