"""A detector for video that keeps a deadline."""

import math
import time
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from skytile_edge.detections import Detections
from skytile_edge.errors import InputError
from skytile_edge.options import RunOptions
from skytile_edge.sources.pattern import pattern_frame
from skytile_edge.tiling.detector import Detector
from skytile_edge.tiling.pixels import as_bgr
from skytile_edge.tiling.plan import Size, TilePlan, format_size
from skytile_edge.tiling.tasks import Model
from skytile_edge.tracking.altitude import Optics, coarsest
from skytile_edge.tracking.latency import LatencyModel
from skytile_edge.tracking.motion import CameraMotion
from skytile_edge.tracking.selector import TileSelector
from skytile_edge.tracking.tracks import Tracks

MAX_REVISIT = 10_000


class Scheduler:
    """Call it on the frames of one video, in order. Each gets as many tiles as fit in `deadline_ms`.

    Every tile of the grid is run at least once in `revisit` frames: by default, twice the number of tiles.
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
        self._motion, self._tracks = CameraMotion(), Tracks(0)
        self._plan: TilePlan | None = None
        self._selector: TileSelector | None = None
        self._latency = self._measure(deadline_ms) if deadline_ms else None
        self.notes: list[str] = []
        if deadline_ms and self._latency and self._latency.at_best_ms(1) > deadline_ms:
            self.notes.append(
                f"One pass takes {self._latency.at_best_ms(1):.1f} ms here, so no frame can keep the "
                f"deadline of {deadline_ms:g} ms. Each still gets one tile. "
                "`skytile tune` finds a bundle that fits."
            )

    def revisit(self, plan: TilePlan) -> int:
        """No fewer frames than tiles, since a frame may have time for only one."""
        return max(len(plan.windows), self._revisit or 2 * len(plan.windows))

    @property
    def settings(self) -> dict[str, Any]:
        optics = vars(self._optics) if self._optics else {}
        return {"deadline_ms": self.deadline_ms, "revisit": self._revisit, "zoom": False, **optics}

    def __call__(self, image: NDArray[Any], height_cm: float | None = None) -> Detections:
        start, frame = time.perf_counter(), as_bgr(image)
        size = frame.shape[1], frame.shape[0]
        selector, warp = self._selector_for(size, height_cm), self._motion.since_last(frame)
        self._tracks.advance(warp, size)
        count = len(selector.tiles)
        if self._latency and self.deadline_ms:
            count = self._latency.max_tiles_within(self.deadline_ms, count)
        windows = selector.choose(count, warp, self._tracks.worth)
        found = self.detector.in_windows(frame, windows)
        self._tracks.correct(found.rows, windows, size)
        rows, track_id, carried = self._tracks.boxes(size)

        total_ms, tiles_ms = (time.perf_counter() - start) * 1000, found.ms["total"]
        track_ms = max(0.0, total_ms - tiles_ms)
        if self._latency:
            self._latency.observe(count, tiles_ms, track_ms)
        ms = {**found.ms, "track": track_ms, "total": total_ms}
        boxes = Detections.from_rows(rows, found.class_names, found.saturated, ms)
        return replace(boxes, track_id=track_id, carried=carried, tiles=tuple(windows))

    def _selector_for(self, size: Size, height_cm: float | None) -> TileSelector:
        plan = self.detector.plan(size)
        if self._optics and height_cm is not None:
            grids = ((min(n, plan.grid[0]), min(n, plan.grid[1])) for n in range(1, max(plan.grid) + 1))
            plans = [self.detector.plan(size, format_size(grid)) for grid in grids]
            plan = coarsest(plans, self._optics.target_px(size[0], height_cm), self._plan)
        if self._selector is None or self._selector.tiles != plan.windows:
            self._plan, self._selector = plan, TileSelector(size, plan.windows, self.revisit(plan))
            self._tracks.lifetime = self.revisit(plan)
        return self._selector

    def _measure(self, deadline_ms: float) -> LatencyModel:
        frame = pattern_frame(size := self.detector.bundle.manifest.tiling.frame)
        window = self.detector.plan(size).windows[0]

        def time_tiles(count: int) -> float:
            ms = self.detector.in_windows(frame, [window] * count).ms
            return ms["total"] - ms["merge"]  # copies of one window would all be merged

        return LatencyModel(time_tiles, deadline_ms)


def scheduler_for(model: Model, options: RunOptions) -> Scheduler | None:
    """None where the options ask for every tile of every frame."""
    if options.deadline_ms is None and options.target_cm is None:
        return None
    if not isinstance(model, Detector):
        raise InputError("--deadline-ms and --target-cm follow boxes, and this is a segmenter.")
    target_cm = options.target_cm
    optics = None if target_cm is None else Optics(target_cm, options.fov_deg, options.pitch_deg)
    return Scheduler(model, options.deadline_ms, revisit=options.revisit, optics=optics)
