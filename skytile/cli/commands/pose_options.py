"""The pose options, which `run` and `objects` share. Each is a field of `PoseOptions`, by the same name."""

from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from skytile_edge.pose_options import PoseOptions


def _number(metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=text, show_default=False)


Pose = Annotated[
    str,
    Option(
        metavar="auto|none|FILE|ADDRESS",
        help="auto takes photos' tags or DJI's subtitles. Or a .srt, .tlog or .csv; or udpin:HOST:PORT.",
    ),
]
PoseOffsetS = Annotated[float | None, _number("S", "Added to a frame's time, to give the pose file's.")]
CameraDelayMs = Annotated[float | None, _number("MS", "From a frame's exposure to its arrival.")]
FovDeg = Annotated[
    str | None,
    _number(
        "[CAMERA=]N", "The view across the frame's width, where files lack it. A name, or all, overrules."
    ),
]
Calibration = Annotated[Path | None, Option(metavar="[CAMERA=]FILE", help="The lens, from OpenCV or ROS.")]
PitchDeg = Annotated[str | None, _number("[CAMERA=]N", "How far down the camera looks: 90 is straight down.")]
Stabilised = Annotated[bool, Option("--stabilised", help="A gimbal keeps the camera to the horizon.")]
HeadingDeg = Annotated[
    str | None, _number("[CAMERA=]N", "Where the camera points, clockwise from true north.")
]
FollowCourse = Annotated[bool, Option("--follow-course", help="The camera points the way that it flies.")]
YawOffsetDeg = Annotated[float | None, _number("N", "Added to the camera's heading.")]
HeightM = Annotated[str | None, _number("[CAMERA=]M", "The camera's height above take-off.")]
HeightOffsetM = Annotated[float | None, _number("M", "How far flat ground lies below the take-off point.")]
GpsErrorM = Annotated[float | None, _number("M", "The standard deviation of the aircraft's position.")]
Terrain = Annotated[
    Path | None, Option(metavar="DEM.tif", help="A GeoTIFF of heights, or none. Default: by overlap.")
]
AltitudeOffsetM = Annotated[float | None, _number("M", "Added to the altitude, to give the terrain's datum.")]
TakeoffAltitudeM = Annotated[
    float | None, _number("M", "The take-off point's altitude, as the terrain has it.")
]


def typed(context: Context) -> dict[str, Any]:
    """Only those that the user gave."""
    sources = ((each.name, context.get_parameter_source(each.name)) for each in fields(PoseOptions))
    return {name: context.params[name] for name, source in sources if source and source.name != "DEFAULT"}
