"""The options of `dataset`, `learn` and `report`."""

from collections.abc import Sequence
from typing import Any

from skytile_edge.declaration import Options, StrPath, option
from skytile_edge.errors import InputError
from skytile_scoring.options import LabelOptions, SliceOptions, VerdictOptions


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


class LearnOptions(Options):
    labels: StrPath | None = option(None, "The frames' labels, in any format that `score` reads.", "PATH")
    teacher: Any = option(None, "A model that labels the frames.", "MODEL")
    minutes: float = option(10.0, "All of it, with reading and teaching.", "N", gt=0, le=10_000)
    weights: StrPath | None = option(
        None,
        "Start from builtin:thermal, or an earlier result. Default: builtin:thermal for thermal frames "
        "with labels or reviews; otherwise nothing.",
        "MODEL",
    )
    from_scratch: bool = option(False, "Start from nothing.")
    classes: str | Sequence[str] | None = option(None, "Learn only these. Default: all.", "A,B")
    device: str | None = option(None, "cpu, or a GPU's number. Default: the best.", "NAME")
    force: bool = option(False, "Replace an earlier model.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.labels is not None and self.teacher is not None:
            raise InputError("Give --labels or --teacher, not both.")
        if self.weights and self.from_scratch:
            raise InputError("Give --weights or --from-scratch, not both.")


PAIRING = LabelOptions.pick("ignore", "missing_as_negative", "rescale_labels", "first_frame")
"""`learn` takes these of `score`'s."""


class ReportOptions(VerdictOptions, SliceOptions, heading="Options"):
    labels: StrPath | None = option(None, "To score the run logs.", "PATH")
    baseline: str | None = option(None, "Default: the shortest name with `baseline` in it.", "ARM")
    title: str = option("skytile report", "The page's heading.", "TEXT")
    paper_out: StrPath | None = option(None, "Also write each table and plot, for a paper.", "DIR")
    force: bool = option(False, "Replace earlier results.")
