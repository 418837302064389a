"""`bench`: joins a model and some frames to the timer."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from skytile.loading import open_model
from skytile.sources import Source, open_frames
from skytile_edge.declaration import StrPath
from skytile_edge.detectors.detector import Detector
from skytile_edge.detectors.tiled import TiledModel
from skytile_edge.errors import LOG
from skytile_edge.formats.bundle import Bundle
from skytile_edge.options import BenchOptions
from skytile_edge.sinks.totals import saturation_warnings
from skytile_edge.sizes import Size, format_size
from skytile_edge.sources import sample_frames
from skytile_edge.sources.pattern import pattern_frame
from skytile_edge.tiling.plan import SHRINKS
from skytile_edge.timing import time_detector

_IMAGES_HELD = 8  # they count towards the peak memory


def bench(
    model: StrPath | Bundle | TiledModel[Any],
    source: Source | None = None,
    *,
    on_start: Callable[[TiledModel[Any], Size], None] = lambda model, size: None,
    on_frame: Callable[[], None] = lambda: None,
    **options: Any,
) -> dict[str, Any]:
    """Time a model, tiled beside whole-frame, and return what `skytile bench --json` prints.

    With no `source` it times a drawn pattern. `options` are `frames` or `seconds`, and those of `load`.
    """
    asked = BenchOptions(**options)
    images = [] if source is None else sample_frames(open_frames(source, _IMAGES_HELD), _IMAGES_HELD)
    with ExitStack() as stack:
        frame = format_size((images[0].shape[1], images[0].shape[0])) if images else None
        loaded = open_model(model, asked, frame, stack)
        timed = images or [pattern_frame(loaded.bundle.manifest.tiling.frame)]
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
    saturated = report["saturated_frames"] if images else 0
    crowded = saturation_warnings(saturated, report["frames"], loaded.settings)
    for note in crowded:
        LOG.warning(note)
    return report | {"real_frames": bool(images), "warnings": notes + crowded}
