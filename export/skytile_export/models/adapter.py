"""What a family's adapter is given, and what it gives back. `families` has one adapter a file.

Each output is read twice over: by numpy for the parity check, and by graph nodes for a bundle.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from skytile_edge.boxes import Floats
from skytile_edge.polygons import corners_of, hulls
from skytile_edge.sizes import Size
from skytile_edge.tiling.plan import Resize
from skytile_export.graphs.graph import Array, Graph
from skytile_export.graphs.heads import Head, HeadMaps, head_maps
from skytile_export.models.onnx_file import OnnxFile
from skytile_export.models.pixels import UNIT, Pixels

TIED_CLASS = -1
"""The class of a row whose best two scores are so close that rounding picks the winner."""
_TIE = 0.9999


@dataclass(frozen=True)
class Probe:
    """A file, and one run of it."""

    file: OnnxFile
    size: Size
    feed: dict[str, Array]
    outputs: dict[str, Array]
    stated_names: list[str]
    """From the file's metadata."""
    given_names: list[str]

    @property
    def first(self) -> Array:
        return self.outputs[self.file.outputs[0]]

    @cached_property
    def maps(self) -> HeadMaps:
        return head_maps(self.file.graph, self.file.outputs[0], self.feed)

    def has_cells(self, count: int, anchors: int = 1) -> bool:
        """Whether a head on some run of levels, from P1 to P7, would give so many rows."""
        cells = [(self.size[0] >> level) * (self.size[1] >> level) for level in range(1, 8)]
        return any(anchors * sum(cells[a:b]) == count for a in range(7) for b in range(a + 1, 8))


@dataclass(frozen=True)
class Adapter:
    layout: str
    """Its name in a bundle's manifest."""
    outputs: Sequence[str]
    """The tensors that it reads. The three functions below get them in this order."""
    classes: int
    to_rows: Callable[[Sequence[Array], Size], Floats]
    """One image's outputs, and the input's size, to rows in input pixels."""
    to_cells: Callable[[Graph, Sequence[str], Size], tuple[str, str]] | None = None
    """For outputs with every cell or query: its boxes as `Level.boxes_at` gives them, and B × classes × N."""
    to_chosen: Callable[[Graph, Sequence[str], Size], tuple[str, str]] | None = None
    """For rows that the model chose: B × N of them, and B × N × 1 scores from before any was zeroed."""
    names: list[str] = field(default_factory=list)
    """Where they differ from the probe's."""
    pixels: Pixels = UNIT
    are_pixels_stated: bool = False
    """The file says so. Otherwise they are only what is usual in the family."""
    resize: Resize = "letterbox"
    head: Head | None = None
    """For a family whose decoding skytile can replace: its levels, or none if they were not found."""
    is_declared: bool = True
    """False where only the graph's structure suggests the layout: the head must then prove it."""
    is_oriented: bool = False
    nms_free: bool = False
    has_own_nms: bool = False
    multi_label: bool = False
    """A cell may give a row for each class."""
    backends: Sequence[str] = ()
    """The only ones that can run it."""
    notes: Sequence[str] = ()
    scale: float | None = None
    """The one magnification that it learnt at. Its input may then have any size."""
    is_thermal: bool = False


class Family(NamedTuple):
    title: str
    adapt: Callable[[Probe], Adapter | None]
    """None for a file of another family."""
    ones: str = ""
    """A second input that its files have, and that may be filled with ones."""


def rows_of(xywh: Array, score: Array, class_id: Array, angle: Array | None = None) -> Floats:
    """From centres and sizes. With an `angle`, in radians from x towards y, the rows are oriented."""
    centre, half = xywh[:, :2], xywh[:, 2:4] / 2
    if angle is None:
        return np.column_stack([centre - half, centre + half, score, class_id])
    level = half @ np.array([[1, 1, -1, -1], [1j, -1j, -1j, 1j]])
    corners = corners_of(centre @ np.array([[1], [1j]]) + level * np.exp(1j * angle[:, None]))
    return np.column_stack([hulls(corners), score, class_id, corners])


def best_class(scores: Array) -> tuple[Array, Array]:
    """Of N × classes: each one's best score, and its class."""
    best = scores.max(axis=1)
    is_tied = (scores >= best[:, None] * _TIE).sum(axis=1) > 1
    return best, np.where(is_tied, TIED_CLASS, scores.argmax(axis=1))


def first_six(outputs: Sequence[Array], size: Size) -> Floats:
    """For an output that starts with skytile's own row."""
    return outputs[0][:, :6]


def write_first_six(graph: Graph, outputs: Sequence[str], size: Size) -> tuple[str, str]:
    return graph.slice(outputs[0], 2, 0, 6), graph.slice(outputs[0], 2, 4, 5)
