"""The options of `view`."""

from dataclasses import dataclass

from skytile_edge.declaration import StrPath, option
from skytile_ground.count_options import SourceOptions
from skytile_ground.run_options import PageOptions
from skytile_scoring.options import LabelOptions


@dataclass(frozen=True, kw_only=True)
class ViewOptions(SourceOptions, PageOptions, LabelOptions):
    labels: StrPath | None = option(
        None, "Show the misses and false boxes against these.", "PATH", everyday=True
    )
