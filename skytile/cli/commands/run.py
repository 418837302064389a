from pathlib import Path
from typing import Annotated, Any

import typer

from skytile.cli.flags import BundlePath, with_flags
from skytile_ground.options import RunOptions


@with_flags(RunOptions.declared())
def run(
    bundle: BundlePath,
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE",
            help="An image, a folder, a video, a recording, a camera index, rtsp://... or a GStreamer line.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="RUN", help="The folder for the run log.")],
    **given: Any,
) -> None:
    """Detect in every frame of a source, and write a run log."""
    from skytile.cli.running import run_at_terminal

    run_at_terminal(bundle, source, RunOptions(out=out, **given))
