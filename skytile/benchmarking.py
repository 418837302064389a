"""`bench`: joins a model and some frames to the timer."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from typing import Any

from skytile.building import build_pipeline
from skytile.loading import open_model
from skytile.sources import Source, open_frames
from skytile_edge.declaration import StrPath
from skytile_edge.detectors.detector import Detector
from skytile_edge.detectors.model import Model
from skytile_edge.errors import LOG, DamagedSourceError
from skytile_edge.formats.bundle import Bundle
from skytile_edge.options import BenchOptions
from skytile_edge.sinks.totals import saturation_warnings
from skytile_edge.sizes import Size, format_size
from skytile_edge.sources import sample_frames
from skytile_edge.sources.pattern import pattern_frame
from skytile_edge.tiling.plan import SHRINKS
from skytile_edge.timing import time_detector
from skytile_ground.options import RunOptions
from skytile_ground.pose_options import NO_POSE

_IMAGES_HELD = 8  # they count towards the peak memory
_SWEPT_S = 30.0
_USUAL_FRAME = 1920, 1080


def bench(
    model: StrPath | Bundle | Model[Any],
    source: Source | None = None,
    *,
    on_start: Callable[[Model[Any], Size], None] = lambda model, size: None,
    on_frame: Callable[[], None] = lambda: None,
    **options: Any,
) -> dict[str, Any]:
    """Time a model, tiled beside whole-frame, and return what `skytile bench --json` prints.

    With no `source` it times a drawn pattern. `options` are `frames` or `seconds`, and those of `load`.
    """
    asked = BenchOptions(**options)
    opened = None if source is None else open_frames(source, _IMAGES_HELD)
    images = sample_frames(opened, _IMAGES_HELD) if opened else []
    video = (
        opened.name
        if opened and opened.kind == "video" and opened.is_on_disk and not opened.is_live
        else None
    )
    with ExitStack() as stack:
        frame = format_size((images[0].shape[1], images[0].shape[0])) if images else None
        loaded = open_model(model, asked, frame, stack)
        timed = images or [pattern_frame(loaded.usual_frame or _USUAL_FRAME)]
        size = timed[0].shape[1], timed[0].shape[0]
        notes = list(loaded.warnings)
        if loaded.plan(size).shrinks:
            notes.append(SHRINKS)
        for note in notes:
            LOG.warning(note)
        on_start(loaded, size)
        # A drawn pattern has no targets to miss, and crowds a graph as no ground does.
        if isinstance(loaded, Detector) and not images:
            stack.enter_context(loaded.single_passes())
        report = time_detector(loaded, timed, asked.frames_to_time, asked.seconds, on_frame)
        report["sweep"] = _time_sweep(loaded, video) if video and loaded.task == "detect" else None
    saturated = report["saturated_frames"] if images else 0
    crowded = saturation_warnings(saturated, report["frames"], loaded.settings)
    for note in crowded:
        LOG.warning(note)
    return report | {"real_frames": bool(images), "warnings": notes + crowded}


def _time_sweep(model: Model[Any], video: str) -> dict[str, float] | None:
    """With the decoding, until so many seconds of the video or of the clock have passed."""
    pipeline = build_pipeline(model, video, RunOptions(sweep=True, pose=NO_POSE))
    start, video_s, took_s = time.perf_counter(), 0.0, 0.0
    with closing(iter(pipeline)) as results, suppress(DamagedSourceError):
        for frame, _ in results:
            video_s, took_s = frame.t, time.perf_counter() - start
            if video_s and max(video_s, took_s) >= _SWEPT_S:
                break
    figures = {"video_s": video_s, "seconds": took_s, "times_real_time": video_s / max(took_s, 1e-6)}
    return {name: round(value, 3) for name, value in figures.items()} if video_s else None
