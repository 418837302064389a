from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from skytile.cli.commands import options
from skytile.cli.flags import with_flags
from skytile_ground.pose_options import PoseOptions


@with_flags(PoseOptions.declared())
def objects(
    run: Annotated[Path, Argument(metavar="RUN", help="A run log of photos or a video.")],
    min_sightings: Annotated[
        int | None, Option(metavar="N", help="What confirms an object. Default: 3 in video, 1 in photos.")
    ] = None,
    out: Annotated[
        list[Path] | None, Option(metavar="FILE", help="A .geojson, .kml, .gpx or .csv. Repeatable.")
    ] = None,
    mot_out: Annotated[
        Path | None, Option(metavar="FILE", help="Write the tracks as MOTChallenge text.")
    ] = None,
    accepted: Annotated[bool, Option("--accepted", help="Keep only those that a review accepted.")] = False,
    coco_out: Annotated[
        Path | None, Option(metavar="FILE", help="Write the reviewed frames' labels as COCO .json.")
    ] = None,
    yolo_out: Annotated[
        Path | None, Option(metavar="DIR", help="Write the reviewed frames as a YOLO data set.")
    ] = None,
    source: options.MovedSource = None,
    reset: Annotated[bool, Option("--reset", help="Forget the options of earlier counts.")] = False,
    force: options.Force = False,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    **given: Any,
) -> None:
    """Count a run's objects, put each one on a map, and save its best view."""
    from skytile import counting
    from skytile.cli.console import show_json, status, warn
    from skytile.cli.show.objects import show_objects

    with status("Counting"):
        found = counting.objects(
            run,
            min_sightings=min_sightings,
            out=out or (),
            mot_out=mot_out,
            coco_out=coco_out,
            yolo_out=yolo_out,
            accepted=accepted,
            source=source,
            reset=reset,
            force=force,
            **given,
        )
    for warning in found.warnings:
        warn(warning)
    if as_json:
        show_json(found.to_dict())
    else:
        show_objects(found)
