"""The options of `run`, which adds poses, alerts and the page to the pipeline's, and of `objects`."""

from collections.abc import Sequence
from typing import Any

from skytile_edge.builtin import parse_colours
from skytile_edge.declaration import Options, StrPath, flag, option
from skytile_edge.errors import InputError
from skytile_edge.options import PipelineOptions
from skytile_ground.pose_options import PoseOptions

CONFIRMED = 3
"""The sightings that make a video's find an object, in flight and afterwards."""


class PageOptions(Options, heading="The page"):
    serve: Any = option(
        None, "Serve the page here. 0.0.0.0:8750 lets in other devices.", "[HOST:]PORT", everyday=True
    )
    basemap: StrPath | None = option(None, "A GeoTIFF to lie under the page's map.", "FILE.tif")


class AlertOptions(Options, heading="Telling the crew"):
    notify: bool = option(False, "Send each new object to the ground station, as status text.")
    send: Sequence[str] = option((), "udp:// or tcp:// for JSON lines; cot:// for TAK.", "URL", repeats=True)
    video_out: str | None = option(
        None, "Send the picture with its boxes, to rtp://HOST:PORT or an rtsp:// server.", "URL"
    )
    video_px: int = option(1280, "That picture's long side, at most.", "PX", ge=64, le=4096)
    video_kbps: int = option(2000, "Its bit rate, at most.", "N", ge=50, le=100_000)


class RunOptions(PipelineOptions, PoseOptions, AlertOptions, PageOptions):
    """The options of `skytile run`, and the stages and sinks of a program's own."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.video_out and (given := self.changed().keys() & {"video_px", "video_kbps"}):
            raise InputError(f"{flag(min(given))} is for --video-out. Add that.")
        if self.basemap and self.serve is None:
            raise InputError("--basemap lies under the live page's map. Add --serve with a port.")


class MovedOptions(Options):
    source: StrPath | None = option(
        None, "The run's images or video, if they have moved.", "PATH", everyday=True
    )


class AreaOptions(Options):
    area: StrPath | None = option(
        None,
        "The assigned area, as GeoJSON, KML, KMZ or GPX; or none. It shows the gaps.",
        "FILE",
        everyday=True,
    )


class ObjectsOptions(MovedOptions, AreaOptions, PoseOptions, heading="The count, and its other files"):
    out: Sequence[StrPath] = option(
        (), "A .gpx, .kml, .kmz, .geojson or .csv.", "FILE", repeats=True, everyday=True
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


class SearchOptions(AreaOptions, PageOptions):
    """A search keeps all but the page's, until they are given again."""

    model: Sequence[StrPath] = option(
        (),
        "Your own detector, beside the built-in ones; or none. CAMERA is wide, zoom, colour or thermal.",
        "[CAMERA=]MODEL",
        repeats=True,
        everyday=True,
    )
    colour: str | None = option(
        None,
        "What the person wears, such as orange. Those finds come first.",
        "NAME",
        check=parse_colours,
        everyday=True,
    )
    terrain: StrPath | None = option(
        None, "A raster of heights, a folder of them, or none. It shows hidden slopes.", "DEM", everyday=True
    )
