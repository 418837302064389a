"""The one function that puts a pipeline together."""

import os
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from skytile.crew import Radio, tell_of_finds
from skytile.loading import open_model
from skytile.sources import Source, open_frames
from skytile.viewing import keep_reviews, live_view
from skytile_edge.declaration import StrPath
from skytile_edge.detectors.model import CHIP_PX, Model
from skytile_edge.errors import LOG, InputError, NotInstalledError
from skytile_edge.formats.bundle import Bundle
from skytile_edge.formats.recorded import TLOG, recorded_run
from skytile_edge.formats.runlog import MosaicGrid, RunLog
from skytile_edge.pipeline import Pipeline
from skytile_edge.planning.choice import planner_for
from skytile_edge.sinks.destination import claim_folder
from skytile_edge.sinks.resuming import EarlierRun
from skytile_edge.sizes import Size, format_size, parse_range
from skytile_edge.sources.chips import chips_of, grid_of, open_chips
from skytile_edge.sources.mosaic import Mosaic
from skytile_edge.sources.photo_folder import PhotoFolder
from skytile_edge.sources.read_ahead import drained
from skytile_edge.sources.source import Bookmark, FrameSource
from skytile_export.cache import is_bare_model
from skytile_ground.geometry.flow import warp_between
from skytile_ground.geometry.georeference import Georeference
from skytile_ground.locating import Locator
from skytile_ground.mavlink.link import Link
from skytile_ground.objects.options import known_options, without_replaced
from skytile_ground.options import RunOptions
from skytile_ground.pose.choice import open_poses
from skytile_ground.pose_options import AUTO_POSE, NO_POSE, NO_TERRAIN
from skytile_ground.pose_source import PoseSource


def build_pipeline(
    model: StrPath | Bundle | Model[Any], source: Source, options: RunOptions, radio: Radio | None = None
) -> Pipeline:
    """For `run`, `stream`, `fly --detect` and `demo` alike. A model or a radio that came open is left so."""
    with ExitStack() as owned, ExitStack() as on_failure:
        path = Path(source) if isinstance(source, str | os.PathLike) else None
        output = owned.enter_context(claim_folder(options, path))
        if output:
            keep_reviews(output.folder)
        earlier = EarlierRun.of(output, path) if options.resume else None
        done = earlier.bookmark if earlier else None

        # The link opens before the model, so that the autopilot has been heard by the first frame.
        radio = radio or Radio.of(options, owned)
        link, alerts = radio.link, radio.alerts(options)
        tells_finds = tell_of_finds(alerts)
        if path and (recorded := recorded_run(path)):
            options = _as_it_was_flown(options, recorded)
        page = None if options.serve is None else live_view(options, link, owned)

        # A bare model is exported for its source's frames. Otherwise the camera starts last, and is fresh.
        frame_size = None
        chosen = source if isinstance(source, PhotoFolder) else None
        mosaic = None if chosen else _mosaic(path, options, owned)
        if mosaic and is_bare_model(model):
            frame_size = format_size(_nominal_chip(grid_of(mosaic, options.gsd_cm)))
        elif is_bare_model(model) and done:
            with closing(_open_source(source, options)) as whole:
                frame_size = format_size(whole.first_size())
        elif is_bare_model(model):
            source = on_failure.enter_context(closing(_open_source(source, options)))
            frame_size = format_size(source.first_size())
            if source.is_live:
                on_failure.pop_all()  # the thread that reads it now closes it
                source = on_failure.enter_context(closing(drained(source)))
        model = open_model(model, options, frame_size, owned)
        if path and mosaic and model.task == "detect":
            model, grid = model.for_a_mosaic(), grid_of(mosaic, options.gsd_cm)
            chips = chips_of(path, grid, model.chip_shape(grid.px_m), pads=bool(options.gsd_cm))
            source, options = open_chips(path, mosaic, grid, chips, done), replace(options, track=False)
        elif options.gsd_cm:
            raise InputError(
                "--gsd-cm is for a detector on a mosaic: a GeoTIFF with a CRS, or a folder of them."
            )
        frames = on_failure.enter_context(closing(_open_source(source, options, done)))
        if done:
            frames = frames.after(done)
        if options.sweep and frames.is_stills:  # they may lie minutes apart
            LOG.warning("--sweep is for video. Each of these photos is searched whole.")
            options = replace(options, sweep=False)
        if options.realtime:
            frames = frames.in_real_time()

        locator: Locator | Georeference | None = None
        if frames.mosaic:
            locator = Georeference(frames.mosaic, options.gps_error_m)
        elif options.pose != NO_POSE:
            poses = _poses(frames, chosen, options, link)
            locator = Locator(poses, options, tells_finds)
            frames = locator.posed(frames)

        settings = {"pose": options.lasting_settings, "track_asked": options.track or options.sweep}
        sinks = [*([page] if page else []), *alerts, *radio.sinks(options, frames, output)]
        needs_ids = tells_finds or bool(radio.video and model.task == "detect" and not frames.is_stills)
        options = replace(options, track=options.track or needs_ids, sinks=[*sinks, *options.sinks])
        fov_deg, pitch_deg = options.for_any_camera("fov_deg"), options.for_any_camera("pitch_deg")
        planner = planner_for(model, options, fov_deg, pitch_deg, warp_between)
        pipeline = Pipeline(frames, planner, options, output, owned, locator, settings, earlier)
        radio.watch(pipeline)
        if page:
            page.info, pipeline.urls = pipeline.info, page.address.urls
        on_failure.pop_all()
    return pipeline


def _as_it_was_flown(options: RunOptions, run: Path) -> RunOptions:
    """A recorded run's options for its camera and its ground hold again, unless they are given anew."""
    flown = known_options(RunLog(run).info.settings.pose)
    if not (run / TLOG).is_file() or options.pose == NO_POSE:
        return options
    for name in ("pose", "calibration"):  # each frame has its lens
        flown.pop(name, None)
    if (terrain := flown.get("terrain", NO_TERRAIN)) != NO_TERRAIN and not Path(terrain).exists():
        if not options.terrain:
            LOG.warning(f"The flight's terrain, {terrain}, is not here. Give --terrain to use it.")
        del flown["terrain"]
    return replace(options, **without_replaced(flown, options.pose_settings))


def _mosaic(path: Path | None, options: RunOptions, owned: ExitStack) -> Mosaic | None:
    """With any `--pose`, GeoTIFFs are plain pictures."""
    if not path or options.pose != AUTO_POSE:
        return None
    try:
        mosaic = Mosaic.at(path, parse_range(options.stretch))
    except NotInstalledError as error:
        LOG.warning(f"{path} is read as plain pictures, with no positions. For a mosaic, {error}")
        return None
    return owned.enter_context(closing(mosaic)) if mosaic else None


def _nominal_chip(grid: MosaicGrid) -> Size:
    """A bare model is exported for this. One size serves all large mosaics."""
    return min(grid.size[0], CHIP_PX), min(grid.size[1], CHIP_PX)


def _open_source(source: Source, options: RunOptions, done: Bookmark | None = None) -> FrameSource:
    on_demand = options.sweep and not options.realtime
    stretch = parse_range(options.stretch)
    return open_frames(
        source,
        stretch=stretch,
        reconnect_s=options.reconnect_s,
        on_demand=on_demand,
        done=done,
        records=options.record,
    )


def _poses(
    frames: FrameSource, chosen: PhotoFolder | None, options: RunOptions, link: Link | None
) -> PoseSource | None:
    is_file = frames.is_on_disk and not frames.has_pose
    if link and is_file and not frames.is_live:
        raise InputError(
            f"{options.pose} tells where the aircraft is now, and {frames.name} was recorded earlier. "
            "Give --pose that flight's .tlog, or add --realtime to replay a video as a camera."
        )
    return link or open_poses(options, chosen or (Path(frames.name) if is_file else None), frames.is_stills)
