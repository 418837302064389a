from typing import Annotated, Any

import typer

from skytile.commands import options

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
    imgsz: options.BareImgsz = None,
    json: options.Json = False,
) -> None:
    """Time each stage and the whole, tiled beside whole-frame."""
    from edge.errors import InputError
    from edge.pattern import pattern_frame
    from edge.sources import sample_frames
    from edge.tiles import format_size
    from edge.timing import time_detector
    from skytile.console import progress, show_json, warn
    from skytile.describe import show_plan, warn_saturated
    from skytile.loading import load
    from skytile.sources import open_frames

    if frames is not None and seconds is not None:
        raise InputError("Give --frames or --seconds, not both.")
    if seconds is not None and not 0 < seconds <= 86400:
        raise InputError(f"--seconds is {seconds}. Give a time above 0 and up to 86400, such as 600.")
    frames = None if seconds else frames or _DEFAULT_FRAMES
    images = (
        [] if source is None else sample_frames(open_frames(source, most_images=_IMAGES_HELD), _IMAGES_HELD)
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
    )
    manifest = detector.bundle.manifest
    images = images or [pattern_frame(manifest.tiling.frame)]
    size = images[0].shape[1], images[0].shape[0]
    for note in manifest.notes:
        warn(note)
    show_plan(size, detector.plan(size), manifest.input_size, stderr=json)
    with progress("Timing", frames) as advance:
        report = time_detector(detector, images, frames, seconds, advance)
    report["real_frames"] = source is not None
    warn_saturated(report["saturated_frames"], report["frames"], conf)
    (show_json if json else _show_tables)(report)


def _show_tables(report: dict[str, Any]) -> None:
    from skytile.console import say, show_table

    whole, device, columns = report["whole_frame"], report["device"], ("p50", "p90", "p99", "max")
    rows = []
    for title, timing in ((f"{report['tiles']} tiles", report), ("whole frame", whole)):
        rows.append([title, *(f"{timing['latency_ms'][key]:.1f}" for key in columns), f"{timing['fps']:.2f}"])
        rows += [
            [f"  {stage}", *(f"{ms[key]:.1f}" for key in columns), ""]
            for stage, ms in timing["stages_ms"].items()
        ]
    show_table(["ms", *columns, "frames/s"], rows)
    say(
        f"Tiling costs {report['latency_ms']['p50'] / whole['latency_ms']['p50']:.1f}x the whole frame, "
        f"for a magnification of {report['magnification']:.2f}x against {whole['magnification']:.2f}x."
    )
    say(
        f"{report['frames']} frames{'' if report['real_frames'] else ' of a drawn pattern'}, "
        f"peak memory {report['peak_memory_mb']} MB. "
        f"{report['backend']} {report['backend_version']}, {report['precision']}, "
        f"on {device['name']} ({device['cores']} cores)."
    )
