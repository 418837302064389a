"""The options of `objects`."""

from collections.abc import Sequence
from dataclasses import dataclass

from skytile_edge.declaration import Options, StrPath, option
from skytile_ground.pose_options import PoseOptions

CONFIRMED = 3
"""The sightings that make a video's find an object, in flight and afterwards."""


@dataclass(frozen=True, kw_only=True)
class SourceOptions(Options):
    source: StrPath | None = option(
        None, "The run's images or video, if they have moved.", "PATH", everyday=True
    )


@dataclass(frozen=True, kw_only=True)
class ObjectsOptions(SourceOptions, PoseOptions):
    HEADING = "The count, and its other files"

    out: Sequence[StrPath] = option(
        (), "A .geojson, .kml, .gpx or .csv.", "FILE", repeats=True, everyday=True
    )
    accepted: bool = option(False, "Keep only those that a review accepted.", everyday=True)
    force: bool = option(False, "Replace earlier results.", everyday=True)
    min_sightings: int | None = option(
        None, f"What confirms an object. Default: {CONFIRMED} in video, 1 in photos.", "N", ge=1
    )
    reset: bool = option(False, "Forget the options of earlier counts.")
    mot_out: StrPath | None = option(None, "Write the tracks as MOTChallenge text.", "FILE")
    coco_out: StrPath | None = option(None, "Write the reviewed frames' labels as COCO .json.", "FILE")
    yolo_out: StrPath | None = option(None, "Write the reviewed frames as a YOLO data set.", "DIR")
