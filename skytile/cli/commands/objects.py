from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from skytile.cli.commands import options, pose_options
from skytile_edge.pose_options import AUTO_POSE


def objects(
    context: Context,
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
    pose: pose_options.Pose = AUTO_POSE,
    pose_offset_s: pose_options.PoseOffsetS = None,
    camera_delay_ms: pose_options.CameraDelayMs = None,
    fov_deg: pose_options.FovDeg = None,
    calibration: pose_options.Calibration = None,
    pitch_deg: pose_options.PitchDeg = None,
    stabilised: pose_options.Stabilised = False,
    heading_deg: pose_options.HeadingDeg = None,
    follow_course: pose_options.FollowCourse = False,
    yaw_offset_deg: pose_options.YawOffsetDeg = None,
    height_m: pose_options.HeightM = None,
    height_offset_m: pose_options.HeightOffsetM = None,
    gps_error_m: pose_options.GpsErrorM = None,
    terrain: pose_options.Terrain = None,
    altitude_offset_m: pose_options.AltitudeOffsetM = None,
    takeoff_altitude_m: pose_options.TakeoffAltitudeM = None,
    reset: Annotated[bool, Option("--reset", help="Forget the options of earlier counts.")] = False,
    force: options.Force = False,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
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
            **pose_options.typed(context),
        )
    for warning in found.warnings:
        warn(warning)
    if as_json:
        show_json(found.to_dict())
    else:
        show_objects(found)
