from typing import Annotated

import typer

from skytile.cli.commands import options

_DEFAULT_FRAMES = 30
_IMAGES_HELD = 8  # they count towards the peak memory


def bench(
    bundle: options.BundlePath,
    source: Annotated[
        str | None, typer.Argument(metavar="[SOURCE]", help="Frames to time on. Default: a drawn pattern.")
    ] = None,
    frames: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help=f"Time this many frames. Default: {_DEFAULT_FRAMES}."),
    ] = None,
    seconds: Annotated[float | None, typer.Option(metavar="N", help="Time for this long instead.")] = None,
    conf: options.Conf = 0.25,
    tiles: options.Tiles = None,
    overlap: options.Overlap = None,
    merge: options.Merge = "seam",
    backend: options.Backend = "auto",
    precision: options.Precision = None,
    batch: options.Batch = None,
    screen: options.Screen = True,
    imgsz: options.BareImgsz = None,
    json: options.Json = False,
) -> None:
    """Time each stage and the whole, tiled beside whole-frame."""
    from skytile.cli.console import progress, show_json, warn
    from skytile.cli.show.plan import show_plan, warn_saturated
    from skytile.cli.show.timing import show_timing
    from skytile.loading import load
    from skytile.sources import open_frames
    from skytile_edge.errors import InputError
    from skytile_edge.sources import sample_frames
    from skytile_edge.sources.pattern import pattern_frame
    from skytile_edge.tiling.plan import format_size
    from skytile_edge.timing import time_detector

    if frames is not None and seconds is not None:
        raise InputError("Give --frames or --seconds, not both.")
    if seconds is not None and not 0 < seconds <= 86400:
        raise InputError(f"--seconds is {seconds}. Give a time above 0 and up to 86400, such as 600.")
    frames = None if seconds else frames or _DEFAULT_FRAMES
    images = (
        [] if source is None else sample_frames(open_frames(source, max_images=_IMAGES_HELD), _IMAGES_HELD)
    )
    detector = load(
        bundle,
        conf=conf,
        tiles=tiles,
        overlap=overlap,
        merge=merge,
        backend=backend,
        precision=precision,
        batch=batch,
        frame=format_size(images[0].shape[1::-1]) if images else None,
        imgsz=imgsz,
        screen=screen,
    )
    manifest = detector.bundle.manifest
    images = images or [pattern_frame(manifest.tiling.frame)]
    size = images[0].shape[1], images[0].shape[0]
    for note in (*manifest.notes, *detector.backend.notes):
        warn(note)
    show_plan(size, detector.plan(size), manifest.input_size, stderr=json)
    with detector, progress("Timing", frames) as advance:
        report = time_detector(detector, images, frames, seconds, advance)
    report["real_frames"] = source is not None
    warn_saturated(report["saturated_frames"], report["frames"], detector.settings)
    (show_json if json else show_timing)(report)
