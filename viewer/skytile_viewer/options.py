"""The options of `view`."""

from skytile_edge.declaration import StrPath, option
from skytile_ground.options import MovedOptions, PageOptions
from skytile_scoring.options import LabelOptions


class ViewOptions(MovedOptions, PageOptions, LabelOptions):
    labels: StrPath | None = option(
        None, "Show the misses and false boxes against these.", "PATH", everyday=True
    )
