"""The planner that keeps a deadline, or follows the aircraft's height."""

import math
import time
from dataclasses import replace
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from skytile_edge.detections import Detections
from skytile_edge.detectors.detector import Detector
from skytile_edge.detectors.inference import Done
from skytile_edge.errors import InputError
from skytile_edge.frame import Frame
from skytile_edge.options import PlanningOptions
from skytile_edge.picture import Picture
from skytile_edge.planning.altitude import Optics, coarsest
from skytile_edge.planning.planner import Look, Planner
from skytile_edge.planning.sheets import SheetSearch
from skytile_edge.planning.windows import WindowSearch
from skytile_edge.sizes import MAX_GRID, Size, format_size
from skytile_edge.sources.source import FrameSource
from skytile_edge.tiling.pixels import as_picture
from skytile_edge.tiling.plan import TilePlan
from skytile_edge.tracking.tracking import Searched, Tracking


class Scheduler(Planner):
    """Call it on the frames of one video, in order. Each gets as many passes as fit in `deadline_ms`.

    All of the frame is searched at least once in `revisit` frames: by default, twice the number of tiles.
    With `optics`, and the height given to each call, the grid is no finer than the targets need.
    """

    _searching: Detector

    def __init__(
        self,
        detector: Detector,
        deadline_ms: float | None,
        *,
        revisit: int | None = None,
        optics: Optics | None = None,
    ) -> None:
        for name, value in (("deadline_ms", deadline_ms), ("revisit", revisit)):
            PlanningOptions.declared()[name].checked(value)
        self._tracking = Tracking(len(detector.class_names), detector.conf)
        super().__init__(detector, self._tracking)
        self.max_in_flight = 1
        self.detector, self.deadline_ms, self._revisit = detector, deadline_ms, revisit
        self._given = self._optics = optics
        self._plan: TilePlan | None = None
        self._frames, self._after_ms = 0, 0.0
        self._tracker = self._tracking.tracker
        self._sheets: SheetSearch | None = None
        zoom = None if optics else detector.zoom_plan(detector.bundle.manifest.tiling.frame)
        if zoom and deadline_ms:
            self._sheets = SheetSearch(self._searching, self._tracker, deadline_ms, zoom)
        latency = (self._sheets or self._windows).latency
        if deadline_ms and latency and latency.at_best_ms(1) > deadline_ms:
            self.warnings = [
                f"One pass takes {latency.at_best_ms(1):.1f} ms here, so no frame can keep the "
                f"deadline of {deadline_ms:g} ms. Each still gets one {'sheet' if self._sheets else 'tile'}. "
                "`skytile tune` finds a bundle that fits."
            ]

    def revisit(self, plan: TilePlan) -> int:
        """No fewer frames than tiles, since a frame may have time for only one."""
        return max(len(plan.windows), self._revisit or 2 * len(plan.windows))

    @property
    def settings(self) -> dict[str, Any]:
        optics = vars(self._given) if self._given else {}
        return super().settings | {
            "deadline_ms": self.deadline_ms,
            "revisit": self._revisit,
            "zoom": bool(self._sheets),
            **optics,
        }

    def __call__(
        self, image: NDArray[Any] | Picture, height_cm: float | None = None, t: float | None = None
    ) -> Detections:
        """`t` is the frame's time in seconds. With none, the frames are taken as evenly spaced."""
        frame = Frame(self._frames, "", t or 0.0, as_picture(image), is_timed=t is not None)
        return self._tracking.update(frame, *self._search(frame, height_cm))

    def look(self, frame: Frame, source: FrameSource) -> Look:
        """By the frame's own pose. While a gimbal does not tell its pitch, every tile runs."""
        height_m = frame.pose.height_m if frame.pose else None
        if self._given and height_m is None and source.is_stills and not self._frames:
            raise InputError(
                f"--target-cm needs the camera's height, and {frame.name} has none. Give a --pose."
            )
        if self._given and height_m is not None:
            optics = self._given.of(frame)
            may_tell_later = source.is_live or self._optics is not self._given
            if optics.fov_deg and optics.pitch_deg is None and may_tell_later:
                height_m = None
            else:
                self._optics = optics
        found, searched = self._search(frame, None if height_m is None else height_m * 100)
        return Look(Done(found), searched)

    def _search(self, frame: Frame, height_cm: float | None) -> tuple[Detections, Searched]:
        assert frame.picture
        start, picture = time.perf_counter(), frame.picture
        self._searching.expect(frame)
        # About half of the tracking comes after the last pass.
        self._after_ms += (self._tracking.last_ms / 2 - self._after_ms) / 4

        def spent_ms() -> float:
            return (time.perf_counter() - start) * 1000

        def left_ms() -> float:
            return (self.deadline_ms or math.inf) - spent_ms() - self._after_ms

        plan = self._plan_for(picture.size, height_cm)
        revisit = self._tracker.min_lost_frames = self.revisit(plan)
        warp = self._tracking.predict(frame).warp
        self._frames += 1
        if self._sheets and (zoom := self._searching.zoom_plan(picture.size)):
            found, searched = self._sheets(picture, zoom, revisit, warp, left_ms)
        else:
            found, searched = self._windows(picture, plan, revisit, warp, left_ms)
        steps = {step: ms for step, ms in found.ms.items() if step != "total"}
        track_ms = max(0.0, spent_ms() - sum(steps.values()))
        return replace(found, ms={**steps, "track": track_ms, "total": spent_ms()}), searched

    @cached_property
    def _windows(self) -> WindowSearch:
        """With zoom too, where a frame is too small for it."""
        return WindowSearch(self._searching, self._tracker, self.deadline_ms)

    def _plan_for(self, size: Size, height_cm: float | None) -> TilePlan:
        plan = self.detector.plan(size)
        if self._optics and height_cm is not None:
            coarser = range(1, min(max(plan.grid), MAX_GRID))
            grids = ((min(n, plan.grid[0]), min(n, plan.grid[1])) for n in coarser)
            plans = [self.detector.plan(size, format_size(grid)) for grid in grids]
            plan = coarsest([*plans, plan], self._optics.target_px(size[0], height_cm), self._plan)
        self._plan = plan
        return plan
