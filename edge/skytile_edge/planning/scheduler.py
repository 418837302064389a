"""A detector for video that keeps a deadline."""

import math
import time
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skytile_edge.boxes import Ints, Size
from skytile_edge.detections import Detections
from skytile_edge.detectors.detector import Detector
from skytile_edge.errors import InputError
from skytile_edge.frame import USUAL_FRAME_S, Frame
from skytile_edge.picture import Picture
from skytile_edge.planning.altitude import Optics, coarsest
from skytile_edge.planning.sheets import SheetSearch
from skytile_edge.planning.windows import WindowSearch
from skytile_edge.tiling.pixels import as_picture
from skytile_edge.tiling.plan import MAX_GRID, TilePlan, format_size
from skytile_edge.tracking.kalman import boxes_of
from skytile_edge.tracking.motion import CameraMotion
from skytile_edge.tracking.outlines import Outlines
from skytile_edge.tracking.tracker import Tracker, cut_sides, in_frame

MAX_REVISIT = 10_000


class Scheduler:
    """Call it on the frames of one video, in order. Each gets as many passes as fit in `deadline_ms`.

    All of the frame is searched at least once in `revisit` frames: by default, twice the number of tiles.
    With `optics`, and the height given to each call, the grid is no finer than the targets need.
    """

    def __init__(
        self,
        detector: Detector,
        deadline_ms: float | None,
        *,
        revisit: int | None = None,
        optics: Optics | None = None,
    ) -> None:
        if deadline_ms is not None and not 0 < deadline_ms < math.inf:
            raise InputError(f"--deadline-ms is {deadline_ms:g}. Give a time above 0, such as 100.")
        if revisit is not None and not 1 <= revisit <= MAX_REVISIT:
            raise InputError(f"--revisit is {revisit}. Give a number of frames from 1 to {MAX_REVISIT}.")
        self.detector, self.deadline_ms, self._revisit, self._optics = detector, deadline_ms, revisit, optics
        self._motion, self._tracker = CameraMotion(), Tracker(len(detector.class_names), detector.conf)
        self._given = optics
        self._plan: TilePlan | None = None
        self._frames, self._after_ms = 0, 0.0
        self._faint, self._outlines = detector.with_faint(), Outlines()
        self._windows: WindowSearch | None = None
        self._sheets: SheetSearch | None = None
        zoom = None if optics else detector.zoom_plan(detector.bundle.manifest.tiling.frame)
        if zoom and deadline_ms:
            self._sheets = SheetSearch(self._faint, self._tracker, deadline_ms, zoom)
        self.notes: list[str] = []
        latency = (self._sheets or self._window_search()).latency
        if deadline_ms and latency and latency.at_best_ms(1) > deadline_ms:
            self.notes.append(
                f"One pass takes {latency.at_best_ms(1):.1f} ms here, so no frame can keep the "
                f"deadline of {deadline_ms:g} ms. Each still gets one {'sheet' if self._sheets else 'tile'}. "
                "`skytile tune` finds a bundle that fits."
            )

    def revisit(self, plan: TilePlan) -> int:
        """No fewer frames than tiles, since a frame may have time for only one."""
        return max(len(plan.windows), self._revisit or 2 * len(plan.windows))

    @property
    def settings(self) -> dict[str, Any]:
        optics = vars(self._given) if self._given else {}
        return {
            "deadline_ms": self.deadline_ms,
            "revisit": self._revisit,
            "zoom": bool(self._sheets),
            **optics,
        }

    def __call__(
        self, image: NDArray[Any] | Picture, height_cm: float | None = None, t: float | None = None
    ) -> Detections:
        """`t` is the frame's time in seconds. With none, the frames are taken as evenly spaced."""
        start, picture, tracker = time.perf_counter(), as_picture(image), self._tracker

        def spent_ms() -> float:
            return (time.perf_counter() - start) * 1000

        def left_ms() -> float:
            return (self.deadline_ms or math.inf) - spent_ms() - self._after_ms

        plan, motion = self._plan_for(picture.size, height_cm), self._motion.since_last(picture)
        revisit = tracker.min_lost_frames = self.revisit(plan)
        tracker.predict(self._frames * USUAL_FRAME_S if t is None else t, picture.size, motion)
        self._outlines.follow_camera(motion.warp)
        self._frames += 1
        if self._sheets and (zoom := self._faint.zoom_plan(picture.size)):
            found, track_of = self._sheets(picture, zoom, revisit, motion.warp, left_ms)
        else:
            found, track_of = self._window_search()(picture, plan, revisit, motion.warp, left_ms)
        shown = self._with_carried(found, track_of, picture.size, revisit)
        steps = {step: ms for step, ms in found.ms.items() if step != "total"}
        track_ms = max(0.0, spent_ms() - sum(steps.values()))
        self._after_ms += (track_ms / 2 - self._after_ms) / 4  # about half of it comes after the last pass
        return replace(shown, ms={**steps, "track": track_ms, "total": spent_ms()})

    def on_frame(self, frame: Frame, is_live: bool, is_still: bool = False) -> Detections:
        """By the frame's own pose. While a gimbal does not tell its pitch, every tile runs."""
        assert frame.picture
        height_m = frame.pose.height_m if frame.pose else None
        if self._given and height_m is None and is_still and not self._frames:
            raise InputError(
                f"--target-cm needs the camera's height, and {frame.name} has none. Give a --pose."
            )
        if self._given and height_m is not None:
            optics = self._given.of(frame)
            if optics.fov_deg and optics.pitch_deg is None and (is_live or self._optics is not self._given):
                height_m = None
            else:
                self._optics = optics
        return self(frame.picture, None if height_m is None else height_m * 100, frame.tracking_t)

    def _with_carried(self, found: Detections, track_of: Ints, size: Size, revisit: int) -> Detections:
        """A track is carried only while its place is known: not before it has shown its speed."""
        tracks, is_tracked = self._tracker.tracks, track_of >= 0
        rows = boxes_of(tracks)
        is_shown = (tracks["hits"] > 1) & (tracks["misses"] == 0) & (tracks["unseen"] <= revisit)
        is_shown &= in_frame(rows, size)
        # Where a window's edge cut a box, its track knows the rest.
        seen, own = track_of[is_tracked], found.rows[is_tracked, :4]
        is_cut = cut_sides(own, np.array(found.tiles, float).reshape(-1, 4)) & ~cut_sides(
            own, np.array([(0, 0, *size)])
        )
        is_cut &= found.zoom is None
        hull = np.hstack([np.minimum(own, rows[seen, :4])[:, :2], np.maximum(own, rows[seen, :4])[:, 2:]])
        rows[seen, :4], is_shown[seen] = np.where(is_cut, hull, own), True
        if found.corners is not None:
            corners = found.corners[is_tracked]
            rows = np.hstack([rows, self._outlines.place(tracks["id"], rows, seen, corners, is_cut)])
        rows[:, :4] = rows[:, :4].clip(0, size * 2)
        order = np.flatnonzero(is_shown)[np.argsort(-rows[is_shown, 4], kind="stable")]
        boxes = Detections.from_rows(rows[order], found.class_names, found.saturated, {})
        return replace(
            boxes,
            track_id=tracks["id"][order],
            carried=tracks["unseen"][order] > 0,
            tiles=found.tiles,
            zoom=found.zoom,
            magnification=found.magnification,
            scout=found.scout,
        )

    def _window_search(self) -> WindowSearch:
        """With zoom too, where a frame is too small for it."""
        self._windows = self._windows or WindowSearch(self._faint, self._tracker, self.deadline_ms)
        return self._windows

    def _plan_for(self, size: Size, height_cm: float | None) -> TilePlan:
        plan = self.detector.plan(size)
        if self._optics and height_cm is not None:
            coarser = range(1, min(max(plan.grid), MAX_GRID))
            grids = ((min(n, plan.grid[0]), min(n, plan.grid[1])) for n in coarser)
            plans = [self.detector.plan(size, format_size(grid)) for grid in grids]
            plan = coarsest([*plans, plan], self._optics.target_px(size[0], height_cm), self._plan)
        self._plan = plan
        return plan
