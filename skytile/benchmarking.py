"""`bench`: joins a model and some frames to the timer."""

from collections.abc import Callable
from typing import Any

from skytile.loading import check_unchanged, load_model
from skytile.sources import Source, open_frames
from skytile_edge.declaration import StrPath
from skytile_edge.detectors.tiled import TiledModel
from skytile_edge.formats.bundle import Bundle
from skytile_edge.options import ModelOptions
from skytile_edge.sizes import Size, format_size
from skytile_edge.sources import sample_frames
from skytile_edge.timing import IMAGES_HELD, frames_to_time, run_benchmark


def bench(
    model: StrPath | Bundle | TiledModel[Any],
    source: Source | None = None,
    *,
    frames: int | None = None,
    seconds: float | None = None,
    on_start: Callable[[TiledModel[Any], Size], None] = lambda model, size: None,
    on_frame: Callable[[], None] = lambda: None,
    **options: Any,
) -> dict[str, Any]:
    """Time a model, tiled beside whole-frame, and return what `skytile bench --json` prints.

    With no `source` it times a drawn pattern. `options` are those of `load`.
    """
    frames, settings = frames_to_time(frames, seconds), ModelOptions(**options)
    images = [] if source is None else sample_frames(open_frames(source, IMAGES_HELD), IMAGES_HELD)
    size = format_size((images[0].shape[1], images[0].shape[0])) if images else None
    if isinstance(model, TiledModel):
        check_unchanged(settings)
        return run_benchmark(model, images, frames, seconds, on_start, on_frame)
    with load_model(model, settings, size) as loaded:
        return run_benchmark(loaded, images, frames, seconds, on_start, on_frame)
