"""The pipeline's part: a pose for each frame, and a position for each box."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from skytile_edge.boxes import Floats
from skytile_edge.detections import Detections, Found
from skytile_edge.frame import Frame
from skytile_edge.pose import Pose
from skytile_edge.pose_options import OPTICS, PoseOptions
from skytile_edge.sources.source import Frames, FrameSource
from skytile_ground.geometry.cameras import Cameras
from skytile_ground.geometry.casting import cast
from skytile_ground.geometry.terrain import Terrain
from skytile_ground.pose import advice
from skytile_ground.pose.corrections import Corrections
from skytile_ground.pose.source import PoseSource

_CHECK_EVERY = 30  # frames, between looks at whether the terrain suits the altitude
_WARM_UP_S = 3.0


class Locator:
    def __init__(self, poses: PoseSource | None, options: PoseOptions, is_asked_for: bool = False) -> None:
        """With no `poses`, frames bring their own. A lack of them is remarked on if `is_asked_for`."""
        self._poses, self._correct = poses, Corrections(options)
        self.terrain = Terrain(Path(options.terrain)) if options.terrain else None
        self._is_asked_for = is_asked_for or bool(options.pose_settings.keys() - OPTICS)
        self._has_had_fix = self._terrain_was_wrong = False
        self._count = self._notes_told = 0

    def posed(self, source: FrameSource) -> FrameSource:
        """Each frame gets its pose as it is read, so that dropped ones have it too."""

        def frames() -> Frames:
            with closing(source.frames):
                for frame in source.frames:
                    self._place(frame)
                    yield frame

        return replace(source, frames=frames())

    def __call__(self, frame: Frame, found: Found | None, warn: Callable[[str], None]) -> Found | None:
        start, is_live = time.perf_counter(), bool(self._poses and self._poses.is_live)
        if is_live:  # the autopilot has since told of the time after the frame
            self._place(frame)
        notes = self._poses.notes[self._notes_told :] if self._poses else []
        self._notes_told += len(notes)
        for note in notes:
            warn(note)
        pose = frame.pose
        self._has_had_fix |= pose is not None and pose.lat is not None
        if not isinstance(found, Detections) or not (self._has_had_fix or self._is_asked_for):
            return found
        ground = np.full((len(found), 3), np.nan)
        if problem := advice.lacking(pose, self.terrain):
            is_told = bool(self._notes_told) or (is_live and frame.t < _WARM_UP_S)
            if problem != advice.GAP or not is_told:
                warn(advice.NO_POSE if not (self._poses or self._has_had_fix) else problem)
        elif pose:
            self._check_terrain(pose, warn)
            if len(found):
                ground = self._positions(pose, found.xyxy, warn)
        ms = {step: took for step, took in found.ms.items() if step != "total"}
        ms["locate"] = (time.perf_counter() - start) * 1000
        return replace(found, ground=ground, ms=ms | {"total": found.ms.get("total", 0.0) + ms["locate"]})

    def close(self) -> None:
        if self.terrain:
            self.terrain.close()

    def _place(self, frame: Frame) -> None:
        if self._poses:
            frame.pose = self._poses.pose_of(frame)
        if frame.pose and (
            self._poses or not frame.telemetry
        ):  # a Tello knows no place, whatever the options add
            frame.pose = self._correct(frame.pose, frame.size)

    def _positions(self, pose: Pose, xyxy: Floats, warn: Callable[[str], None]) -> Floats:
        centres = (xyxy[:, :2] + xyxy[:, 2:]) / 2
        hits = cast(Cameras.of([pose]), np.zeros(len(xyxy), int), centres, self.terrain)
        ground = np.column_stack([hits.lat, hits.lon, hits.radius_m.round(2)])
        if np.isnan(hits.lat).any():
            warn(advice.unmet(pose, self.terrain))
        return ground

    def _check_terrain(self, pose: Pose, warn: Callable[[str], None]) -> None:
        is_due = self._count % _CHECK_EVERY == 0 and not self._terrain_was_wrong
        self._count += 1
        if self.terrain and is_due and (problem := advice.against_terrain(pose, self.terrain)):
            self._terrain_was_wrong = True
            warn(problem)
