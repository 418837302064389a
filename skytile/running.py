"""`run` and `stream`, and the one function that puts a pipeline together."""

import os
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from skytile.loading import load_model
from skytile.positions import Positions
from skytile.sources import Source, open_frames
from skytile.viewing import keep_reviews, live_view
from skytile_edge.declaration import StrPath
from skytile_edge.detectors.model import Model
from skytile_edge.detectors.tasks import check_unchanged
from skytile_edge.errors import InputError
from skytile_edge.formats.bundle import Bundle
from skytile_edge.formats.runlog import RunLog
from skytile_edge.pipeline import Pipeline
from skytile_edge.planning.choice import planner_for
from skytile_edge.sinks.destination import claim_folder
from skytile_edge.sizes import format_size, parse_range
from skytile_edge.sources.draining import drained
from skytile_edge.sources.replay import in_real_time
from skytile_edge.stream import Stream
from skytile_export.cache import is_bare_model
from skytile_ground.run_options import RunOptions


def run(model: StrPath | Bundle | Model[Any], source: Source, out: StrPath, **options: Any) -> RunLog:
    """Detect in every frame of a source, write the run log in the folder `out`, and return it.

    `model` is a bundle, a bare `.onnx` or `.pt`, or what `load` returned. `source` is anything that
    `skytile run` takes, or an iterable of BGR arrays or `Frame`s. `options` are the fields of
    `RunOptions`: the command's options, and `stages` and `sinks`. What the command would warn of is in
    the log's `info.warnings`.
    """
    if out is None:
        raise InputError("`out` is None. Give a folder for the run log, or use `skytile.stream`.")
    pipeline = build_pipeline(model, source, RunOptions(out=out, **options))
    pipeline.run()
    return RunLog(pipeline.out or out)


def stream(model: StrPath | Bundle | Model[Any], source: Source, **options: Any) -> Stream:
    """As `run`, but gives each `(Frame, Detections)` as it is ready. It keeps a log only if given `out`.

    Frames that were dropped or unreadable are passed over, which shows as a gap in `frame.index`.
    """
    return Stream(build_pipeline(model, source, RunOptions(**options)))


def build_pipeline(model: StrPath | Bundle | Model[Any], source: Source, options: RunOptions) -> Pipeline:
    """For `run`, `stream`, `fly --detect` and `demo` alike. A model that came loaded is left open."""
    opened = partial(open_frames, reconnect_s=options.reconnect_s, stretch=parse_range(options.stretch))
    with ExitStack() as owned, ExitStack() as on_failure:
        path = Path(source) if isinstance(source, str | os.PathLike) else None
        output = owned.enter_context(claim_folder(options, path))
        if output:
            keep_reviews(output.folder)
        positions, size = Positions(options, owned), None
        settings = {"pose": options.lasting_settings, "track_asked": options.track}
        options, live = positions.options, None
        if options.serve is not None:
            live = live_view(options, positions.link, owned)
            options = replace(options, sinks=[live, *options.sinks])
        # A bare model is exported for its source's frames. Otherwise the camera starts last, and is fresh.
        if is_bare_model(model):
            source = on_failure.enter_context(closing(opened(source)))
            size = format_size(source.first_size())
            if source.is_live:
                source = on_failure.enter_context(closing(drained(source)))
        if isinstance(model, Model):
            check_unchanged(options)
            loaded = model
        else:
            loaded = load_model(model, options, size)
            owned.callback(loaded.close)
        frames = on_failure.enter_context(closing(opened(source)))
        frames, locator = positions.join(in_real_time(frames) if options.realtime else frames)
        planner = planner_for(
            loaded, options, options.for_any_camera("fov_deg"), options.for_any_camera("pitch_deg")
        )
        pipeline = Pipeline(frames, planner, options, output, owned, locator, settings)
        if live:
            live.info, pipeline.urls = pipeline.info, live.address.urls
        on_failure.pop_all()
    return pipeline
