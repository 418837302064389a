"""A deadline spent on windows of a tile's size: for a bundle that has no zoom."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from skytile_edge.boxes import Floats
from skytile_edge.detections import Detections
from skytile_edge.detectors.detector import Detector
from skytile_edge.picture import Picture
from skytile_edge.planning.latency import LatencyModel
from skytile_edge.planning.selector import TileSelector
from skytile_edge.sources.pattern import pattern_frame
from skytile_edge.tiling.plan import TilePlan
from skytile_edge.tracking.kalman import boxes_of
from skytile_edge.tracking.tracker import Tracker, holds, urgency
from skytile_edge.tracking.tracking import Searched


class WindowSearch:
    def __init__(self, detector: Detector, tracker: Tracker, deadline_ms: float | None) -> None:
        self._detector, self._tracker = detector, tracker
        self._selector: TileSelector | None = None
        self.latency = self._measure(deadline_ms) if deadline_ms else None

    def __call__(
        self,
        picture: Picture,
        plan: TilePlan,
        revisit: int,
        warp: Floats | None,
        left_ms: Callable[[], float],
    ) -> tuple[Detections, Searched]:
        if self._selector is None or self._selector.tiles != plan.windows:
            self._selector = TileSelector(picture.size, plan.windows, revisit)
        tracks, count = self._tracker.tracks, len(plan.windows)
        if self.latency:
            count = max(1, self.latency.max_within(left_ms(), count))
        boxes, worth = boxes_of(tracks), urgency(tracks)
        windows = self._selector.choose(
            count, np.eye(3) if warp is None else warp, lambda each: holds(each, boxes, picture.size) * worth
        )
        found = self._detector.in_windows(picture, windows)
        if self.latency:
            self.latency.observe(count, found.ms["total"])
        return replace(found, tiles=tuple(windows)), Searched(windows)

    def _measure(self, deadline_ms: float) -> LatencyModel:
        size = self._detector.bundle.manifest.tiling.frame
        frame, window = pattern_frame(size), self._detector.plan(size).windows[0]

        def time_tiles(count: int) -> float:
            ms = self._detector.in_windows(frame, [window] * count).ms
            return ms["total"] - ms["merge"]  # copies of one window would all be merged

        with self._detector.single_passes():
            return LatencyModel(time_tiles, deadline_ms)
