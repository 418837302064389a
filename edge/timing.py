"""Times a detector on frames in memory, tiled and whole. Every sample counts, however slow."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from edge.boxes import Detections, Image
from edge.detector import STAGES, Detector
from edge.device import describe_device, peak_memory_mb
from edge.tiles import TilePlan, format_size

WARM_UP_FRAMES = 3
_WHOLE_FRAME_SAMPLES = 100  # so that a long run is the tiled detector's sustained load, and nothing else


def spread(samples_ms: Sequence[float]) -> dict[str, float]:
    """Percentiles that are real samples, not interpolated between two."""
    p50, p90, p99, top = np.percentile(samples_ms, [50, 90, 99, 100], method="inverted_cdf").round(3).tolist()
    return {"p50": p50, "p90": p90, "p99": p99, "max": top, "mean": round(float(np.mean(samples_ms)), 3)}


def time_detector(
    detector: Detector,
    images: Sequence[Image],
    frames: int | None,
    seconds: float | None,
    on_frame: Callable[[], None] = lambda: None,
    clock: Callable[[], float] = time.monotonic,
) -> dict[str, Any]:
    """Time `frames` frames, or as many as start within `seconds`. Tiled and whole take turns."""
    for index in range(WARM_UP_FRAMES):
        detector(images[index % len(images)])
    tiled, whole = _Samples(), _Samples()
    start = clock()
    while not tiled.ms or (len(tiled.ms) < frames if frames else clock() - start < (seconds or 0)):
        image = images[len(tiled.ms) % len(images)]
        tiled.add(detector(image))
        if len(whole.ms) < _WHOLE_FRAME_SAMPLES:
            whole.add(detector(image, tiles="1x1"))
        on_frame()
    size = images[0].shape[1], images[0].shape[0]
    return tiled.report(detector.plan(size)) | {
        "whole_frame": whole.report(detector.plan(size, "1x1")),
        "frame": format_size(size),
        "input": format_size(detector.bundle.manifest.input_size),
        "peak_memory_mb": round(peak_memory_mb()),
        "backend": detector.backend.name,
        "backend_version": detector.backend.version,
        "precision": detector.backend.precision,
        "batch": detector.backend.batch,
        "device": describe_device(),
        "bundle_hash": detector.bundle.hash,
    }


class _Samples:
    def __init__(self) -> None:
        self.ms: list[Mapping[str, float]] = []
        self.boxes = self.saturated = 0

    def add(self, found: Detections) -> None:
        self.ms.append(found.ms)
        self.boxes += len(found)
        self.saturated += found.saturated

    def report(self, plan: TilePlan) -> dict[str, Any]:
        totals = [sample["total"] for sample in self.ms]
        return {
            "tiles": format_size(plan.grid),
            "magnification": round(plan.magnification, 3),
            "frames": len(totals),
            "latency_ms": spread(totals),
            "stages_ms": {stage: spread([sample[stage] for sample in self.ms]) for stage in STAGES},
            "fps": round(1000 * len(totals) / sum(totals), 3),
            "boxes_per_frame": round(self.boxes / len(totals), 2),
            "saturated_frames": self.saturated,
        }
