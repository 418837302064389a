from pathlib import Path
from typing import Annotated, Any

import typer

from skytile.cli.flags import Json, with_flags
from skytile_scoring.options import StabilityOptions


@with_flags(StabilityOptions.declared())
def stability(
    masks: Annotated[list[Path], typer.Argument(metavar="MASKS...", help="Run logs, or folders of masks.")],
    scene: Annotated[list[Path], typer.Option(metavar="DIR", help="Depth and poses; one for each MASKS.")],
    json: Json = False,
    **given: Any,
) -> None:
    """Fuse masks, depth and poses into voxels, and say how still their labels hold."""
    from skytile.cli.console import say, show_json, status
    from skytile.cli.show.masks import show_stability
    from skytile_scoring.stability import study

    with status("Fusing"):
        result = study.stability(masks, scene, **given)
    for stem in result.written:
        say(f"Wrote {stem}.ply and {stem}.png", stderr=json)
    (show_json if json else show_stability)(result.figures)
