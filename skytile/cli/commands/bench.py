from typing import Annotated

import typer

from skytile.cli.commands import options
from skytile_edge.options import BENCH_FRAMES, RunOptions


def bench(
    bundle: options.BundlePath,
    source: Annotated[
        str | None, typer.Argument(metavar="[SOURCE]", help="Frames to time on. Default: a drawn pattern.")
    ] = None,
    frames: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help=f"Time this many frames. Default: {BENCH_FRAMES}."),
    ] = None,
    seconds: Annotated[float | None, typer.Option(metavar="N", help="Time for this long instead.")] = None,
    conf: options.Conf = RunOptions.conf,
    tiles: options.Tiles = None,
    overlap: options.Overlap = None,
    merge: options.Merge = RunOptions.merge,
    backend: options.Backend = RunOptions.backend,
    precision: options.Precision = None,
    batch: options.Batch = None,
    screen: options.Screen = RunOptions.screen,
    zoom: options.Zoom = RunOptions.zoom,
    imgsz: options.BareImgsz = None,
    json: options.Json = False,
) -> None:
    """Time each stage and the whole, tiled beside whole-frame."""
    from skytile import benchmarking
    from skytile.cli.console import progress, show_json
    from skytile.cli.show.plan import show_plan
    from skytile.cli.show.timing import show_timing

    with progress("Timing", None if seconds else frames or BENCH_FRAMES) as advance:
        report = benchmarking.bench(
            bundle,
            source,
            frames=frames,
            seconds=seconds,
            on_start=lambda model, size: show_plan(
                size, model.plan(size), model.bundle.manifest.input_size, json
            ),
            on_frame=advance,
            conf=conf,
            tiles=tiles,
            overlap=overlap,
            merge=merge,
            backend=backend,
            precision=precision,
            batch=batch,
            screen=screen,
            zoom=zoom,
            imgsz=imgsz,
        )
    (show_json if json else show_timing)(report)
