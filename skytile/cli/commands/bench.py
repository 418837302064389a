from typing import Annotated, Any

import typer

from skytile.cli.flags import BundlePath, Json, with_flags
from skytile_edge.options import BenchOptions
from skytile_edge.sizes import Size


@with_flags(BenchOptions.declared())
def bench(
    bundle: BundlePath,
    source: Annotated[
        str | None, typer.Argument(metavar="[SOURCE]", help="Frames to time on. Default: a drawn pattern.")
    ] = None,
    json: Json = False,
    **given: Any,
) -> None:
    """Time each stage and the whole, tiled beside whole-frame."""
    from skytile import benchmarking
    from skytile.cli.console import progress, show_json
    from skytile.cli.show.plan import show_plan
    from skytile.cli.show.timing import show_timing
    from skytile_edge.detectors.tiled import TiledModel

    def on_start(model: Any, size: Size) -> None:
        if isinstance(model, TiledModel):
            show_plan(size, model.plan(size), model.bundle.manifest.input_size, json)

    with progress("Timing", BenchOptions(**given).frames_to_time) as advance:
        report = benchmarking.bench(bundle, source, on_start=on_start, on_frame=advance, **given)
    (show_json if json else show_timing)(report)
