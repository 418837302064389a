from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from skytile.cli.commands import options


def objects(
    run: Annotated[Path, Argument(metavar="RUN", help="A run log of a video, with ids or without.")],
    min_sightings: Annotated[
        int, Option(metavar="N", help="Leave out objects that were seen in fewer frames.")
    ] = 1,
    out: Annotated[
        list[Path] | None, Option(metavar="FILE.csv", help="Also write the table here. Repeatable.")
    ] = None,
    mot_out: Annotated[
        Path | None, Option(metavar="FILE", help="Write the tracks as MOTChallenge text.")
    ] = None,
    source: Annotated[
        Path | None, Option(metavar="PATH", help="The run's images or video, if they have moved.")
    ] = None,
    force: options.Force = False,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Count a run's objects, and save each one's best view."""
    from skytile import counting
    from skytile.cli.console import show_json, status, warn
    from skytile.cli.show.objects import show_objects

    with status("Counting"):
        found = counting.objects(
            run, min_sightings=min_sightings, out=out or (), mot_out=mot_out, source=source, force=force
        )
    for warning in found.warnings:
        warn(warning)
    if as_json:
        show_json(found.to_dict())
    else:
        show_objects(found, min_sightings)
