"""All the options of `run`: the pipeline's, the poses', and those that say who is told of the finds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from skytile_edge.declaration import Options, StrPath, option
from skytile_edge.errors import InputError
from skytile_edge.options import PipelineOptions
from skytile_ground.pose_options import PoseOptions


@dataclass(frozen=True, kw_only=True)
class PageOptions(Options):
    HEADING = "The page"

    serve: Any = option(
        None, "Serve the page here. 0.0.0.0:8750 lets in other devices.", "[HOST:]PORT", everyday=True
    )
    basemap: StrPath | None = option(None, "A GeoTIFF to lie under the page's map.", "FILE.tif")


@dataclass(frozen=True, kw_only=True)
class AlertOptions(Options):
    HEADING = "Telling the crew"

    notify: bool = option(False, "Send each new object to the ground station, as status text.")
    send: Sequence[str] = option((), "udp:// or tcp:// for JSON lines; cot:// for TAK.", "URL", repeats=True)


@dataclass(frozen=True, kw_only=True)
class RunOptions(PipelineOptions, PoseOptions, AlertOptions, PageOptions):
    """The options of `skytile run`, and the stages and sinks of a program's own."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.basemap and self.serve is None:
            raise InputError("--basemap lies under the live page's map. Add --serve with a port.")
