"""The options of `report`."""

from dataclasses import dataclass

from skytile_edge.declaration import StrPath, option
from skytile_scoring.options import SliceOptions, VerdictOptions


@dataclass(frozen=True, kw_only=True)
class ReportOptions(VerdictOptions, SliceOptions):
    HEADING = "Options"

    labels: StrPath | None = option(None, "To score the run logs.", "PATH")
    baseline: str | None = option(None, "Default: the shortest name with `baseline` in it.", "ARM")
    title: str = option("skytile report", "The page's heading.", "TEXT")
    paper_out: StrPath | None = option(None, "Also write each table and plot, for a paper.", "DIR")
    force: bool = option(False, "Replace earlier results.")
