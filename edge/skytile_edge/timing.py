"""Times a detector on frames in memory, tiled and whole. Every sample counts, however slow."""

import time
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle, islice
from typing import Any

import cv2
import numpy as np

from skytile_edge.boxes import Image
from skytile_edge.detections import Detections, Found
from skytile_edge.detectors.crowding import time_crowding
from skytile_edge.detectors.detector import Detector
from skytile_edge.detectors.model import Model
from skytile_edge.detectors.tiled import TiledModel
from skytile_edge.percentiles import spread
from skytile_edge.sensors.device import peak_memory_mb
from skytile_edge.sensors.monitor import Monitor, summarise
from skytile_edge.sensors.reading import Reading
from skytile_edge.sizes import format_size
from skytile_edge.tiling.plan import TilePlan

WARM_UP_FRAMES = 3
_WHOLE_FRAME_SAMPLES = 100
_READING_EVERY_S = 0.25
_PERIODS = 10


def time_detector(
    detector: Model[Any],
    images: Sequence[Image],
    frames: int | None,
    seconds: float | None,
    on_frame: Callable[[], None] = lambda: None,
    clock: Callable[[], float] = time.monotonic,
    alone: bool = False,
) -> dict[str, Any]:
    """Time `frames` frames, or as many as start within `seconds`; then the whole frame, and zoom's crowds.

    They do not take turns, so that the watts and the heat are those of one load. `alone` leaves out
    all but the first.
    """
    size = images[0].shape[1], images[0].shape[0]
    tiled, whole = _Samples(), _Samples()
    network = detector if isinstance(detector, TiledModel) else None
    alone = alone or not network
    with Monitor(_READING_EVERY_S) as monitor:
        results, start = _warmed_up(detector, images, None, monitor), clock()
        while not tiled.count or (tiled.count < frames if frames else clock() - start < (seconds or 0)):
            tiled.add(next(results), monitor.take())
            on_frame()
        if not alone:
            wholes = _warmed_up(detector, images, "1x1", monitor)
            for found in islice(wholes, min(tiled.count, _WHOLE_FRAME_SAMPLES)):
                whole.add(found, monitor.take())
    settings, zoom = detector.settings, None
    if isinstance(detector, Detector) and (plan := detector.zoom_plan(size)):
        zoom = tiled.zoom_counts() | ({} if alone else time_crowding(detector, images[0], plan))
    return tiled.report(detector.plan(size)) | {
        "over_time": tiled.periods(),
        "whole_frame": None if alone else whole.report(detector.plan(size, "1x1")),
        "zoom": zoom,
        "frame": format_size(size),
        "input": format_size(network.bundle.manifest.input_size if network else size),
        "peak_memory_mb": round(peak_memory_mb()),
        "backend": settings.backend,
        "backend_version": network.backend.version if network else cv2.__version__,
        "precision": settings.precision,
        "variant": settings.variant,
        "screened": settings.screened,
        "batch": settings.batch,
        "device": detector.device,
        "bundle_hash": detector.hash,
    }


def _warmed_up(
    detector: Model[Any], images: Sequence[Image], tiles: str | None, monitor: Monitor
) -> Iterator[Found]:
    for image in islice(cycle(images), WARM_UP_FRAMES):
        detector(image, tiles)
    monitor.take()
    return (detector(image, tiles) for image in cycle(images))


class _Samples:
    def __init__(self) -> None:
        self.count = self._boxes = self._saturated = 0
        self._hints = self._sheets = self._zoomed = 0
        self._ms: dict[str, array[float]] = defaultdict(lambda: array("d"))
        self._readings: list[tuple[int, Reading]] = []

    def add(self, found: Found, readings: Sequence[Reading]) -> None:
        for stage, ms in found.ms.items():
            self._ms[stage].append(ms)
        self._readings += [(self.count, each) for each in readings]
        if isinstance(found, Detections):
            self._boxes += len(found)
            self._saturated += found.saturated
            if found.zoom:
                self._hints += found.zoom.hints
                self._sheets += found.zoom.sheets or 0
                self._zoomed += found.zoom.sheets is not None
        self.count += 1

    def zoom_counts(self) -> dict[str, Any]:
        return {
            "hints_per_frame": round(self._hints / self.count, 2),
            "sheets_per_frame": round(self._sheets / max(1, self._zoomed), 2),
            "tiled_frames": self.count - self._zoomed,
        }

    def report(self, plan: TilePlan) -> dict[str, Any]:
        return {
            "tiles": format_size(plan.grid),
            "magnification": round(plan.magnification, 3),
            "stages_ms": {stage: spread(ms) for stage, ms in self._ms.items() if stage != "total"},
            "boxes_per_frame": round(self._boxes / self.count, 2),
            "saturated_frames": self._saturated,
        } | self._rate(range(self.count))

    def periods(self) -> list[dict[str, Any]]:
        """The run in ten spans of equal time. The last one's rate is what the device sustains."""
        ends_s = np.cumsum(self._ms["total"]) / 1000
        cuts = np.unique(np.searchsorted(ends_s, np.linspace(0, ends_s[-1], _PERIODS + 1)[1:]) + 1).tolist()
        return [
            {"until_s": round(ends_s[end - 1], 1)} | self._rate(range(first, end))
            for first, end in zip([0, *cuts], cuts, strict=False)
        ]

    def _rate(self, frames: range) -> dict[str, Any]:
        totals = self._ms["total"][frames.start : frames.stop]
        fps = 1000 * len(totals) / sum(totals)
        readings = summarise([each for frame, each in self._readings if frame in frames])
        watts = readings["watts"]["mean"] if "watts" in readings else None
        return {
            "frames": len(totals),
            "latency_ms": spread(totals),
            "fps": round(fps, 3),
            "watts": watts,
            "joules_per_frame": None if watts is None else round(watts / fps, 4),
            "readings": readings,
        }
