from pathlib import Path
from typing import Annotated, Any

import typer

from skytile.cli.flags import Force, with_flags
from skytile_capture.options import SceneOptions
from skytile_edge.errors import InputError


@with_flags(SceneOptions.declared())
def sim(
    scene: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Only write frames with true masks, depth and poses.")
    ] = None,
    survey: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Only write a search flight: video, .tlog, true places."),
    ] = None,
    live: Annotated[
        bool, typer.Option("--live", help="With --survey: play it, with MAVLink to --port (14550).")
    ] = False,
    force: Force = False,
    **given: Any,
) -> None:
    """Be a Tello on 127.0.0.1, until Ctrl-C; or fly a survey."""
    from skytile.cli import simulating

    world = SceneOptions(**given)
    if live and not survey:
        raise InputError("--live plays a survey. Add --survey DIR.")
    if survey and world.faults and not live:
        raise InputError("A survey's faults are those of its live link. Add --live.")
    if survey:
        simulating.survey(survey, live, world, force)
    elif scene:
        simulating.write_village(scene, force)
    else:
        simulating.serve(world, force)
