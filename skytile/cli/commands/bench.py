from typing import Annotated, Any

import typer

from skytile.cli.commands import options
from skytile.cli.flags import with_flags
from skytile_edge.options import BENCH_FRAMES, ModelOptions


@with_flags(ModelOptions.declared())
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
    json: options.Json = False,
    **given: Any,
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
            **given,
        )
    (show_json if json else show_timing)(report)
