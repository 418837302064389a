"""The options of `dataset` and `report`."""

from collections.abc import Sequence
from typing import Any

from skytile_edge.declaration import Options, StrPath, option
from skytile_scoring.options import SliceOptions, VerdictOptions


class FramesOptions(Options):
    fps: float = option(3.0, "Frames to keep in a second.", "N", gt=0, le=1000)
    propose: Any = option(None, "Propose labels for review.", "BUNDLE")
    aruco: str = option("DICT_6X6_250", "The markers' dictionary.", "NAME")
    marker_mm: float = option(96.3, "A marker's side.", "MM", gt=0, le=100_000)
    force: bool = option(False, "Sample a flight again.")


class DatasetOptions(Options):
    labels: StrPath | None = option(None, "Default: the data set's labels folder.", "PATH")
    force: bool = option(False, "Replace earlier results.")


class OcclusionOptions(DatasetOptions):
    clean: str = option("clean lap", "A flight, a role or a segment.", "NAME")
    occluded: Sequence[str] = option(("occluded lap",), "Default: occluded lap.", "NAME", repeats=True)
    target: str | None = option(None, "Default: the first class.", "CLASS")
    front_deg: float | None = option(None, "The heading that faces the occluder. Default: the lap's first.")
    max_distance: float = option(14.0, "The worst match that is trusted, in grey levels.", "N", ge=0)


class SplitOptions(DatasetOptions):
    val: Sequence[str] = option((), "Default: chosen.", "FAMILY", repeats=True)
    test: Sequence[str] = option((), "Default: chosen.", "FAMILY", repeats=True)
    assignment: StrPath | None = option(None, "Build this split again.", "CSV")
    low_shot: bool = option(False, "Also list nested 5, 10, 25, 50 and 100% of training.")


class ReportOptions(VerdictOptions, SliceOptions, heading="Options"):
    labels: StrPath | None = option(None, "To score the run logs.", "PATH")
    baseline: str | None = option(None, "Default: the shortest name with `baseline` in it.", "ARM")
    title: str = option("skytile report", "The page's heading.", "TEXT")
    paper_out: StrPath | None = option(None, "Also write each table and plot, for a paper.", "DIR")
    force: bool = option(False, "Replace earlier results.")
