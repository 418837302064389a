"""Assembles a bundle's graph from a source model."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
import onnx
from onnx import TensorProto
from onnx.helper import make_tensor_value_info as tensor

from skytile_edge.formats.manifest import BATCH, CANDIDATES, CLASS_MASK, CUTOFF, TILES
from skytile_edge.polygons import ORIENTED_ROW, ROW
from skytile_edge.sizes import Size
from skytile_export.graphs.candidates import Level, default_keep, write_candidates, write_chosen
from skytile_export.graphs.graph import Graph
from skytile_export.graphs.heads import FreeLevel, Screen
from skytile_export.graphs.sparse import gather_cells
from skytile_export.models.source import Source
from skytile_export.rewrite import speedups

OUTPUTS = (CANDIDATES, CUTOFF)
TopK = int | Literal["all"] | None
"""Candidates for each level of the head. None lets them follow the input's size."""

BodyStyle = Literal["untouched", "plain", "tuned"]
"""Untouched, a yardstick for checks; plain, with the input's scale folded in; or tuned for FP32 on a CPU."""


@dataclass(frozen=True)
class Assembler:
    """Makes a source's bundle graph at one input size."""

    source: Source
    size: Size
    batch: int | None
    keep: TopK
    body: Graph | None = None
    """The source's graph, fit for `size`, whose decoding is replaced by ours. None keeps the source's own."""
    own_rows: int = 0
    """How many boxes the source's own head gives."""
    is_busy: bool = False
    """A scout's or a sheet's input is busy: it has more small targets than a tile of its size."""

    @property
    def dense(self) -> "Assembler":
        return replace(self, keep="all")

    @property
    def candidates(self) -> list[int]:
        """Rows a tile, by level of the head, where none is screened."""
        if self.body:
            return [self._keep(level.cells(self.size), index) for index, level in enumerate(self.source.head)]
        return [self.own_rows if self.source.adapter.to_chosen else self._keep(self.own_rows, 0)]

    @property
    def is_sparse(self) -> bool:
        if self.body is None:
            return False
        levels = zip(self.source.head, self.candidates, strict=True)
        return any(level.is_sparse(self.size, keep) for level, keep in levels)

    @property
    def screenable(self) -> list[FreeLevel]:
        """The levels that can have a screen, and would gain by it."""
        return [
            level
            for index, level in enumerate(self.source.head)
            if isinstance(level, FreeLevel)
            and level.features
            and level.is_worth_screening(self.size, self._screened_keep(index))
        ]

    def assemble(self, style: BodyStyle, screens: Mapping[int, Screen] | None = None) -> onnx.ModelProto:
        """`screens` are by stride, and are used where they pay."""
        source, adapter = self.source, self.source.adapter
        graph = (self.body or source.graph).copy()
        if self.body:
            levels = self._our_levels(graph, screens or {})
        elif adapter.to_cells:
            boxes, scores = adapter.to_cells(graph, adapter.outputs, self.size)
            boxes_at = partial(gather_cells, graph, boxes)
            levels = [Level(scores, False, self.own_rows, self.candidates[0], boxes_at)]
        else:
            assert adapter.to_chosen
            write_chosen(graph, *adapter.to_chosen(graph, adapter.outputs, self.size))
            return self._finish(graph, self.own_rows, style)
        class_of = source.class_of or range(len(source.classes))
        write_candidates(graph, levels, class_of, adapter.multi_label, adapter.is_oriented)
        return self._finish(graph, sum(level.keep for level in levels), style)

    def _our_levels(self, graph: Graph, screens: Mapping[int, Screen]) -> list[Level]:
        paying = {level.stride for level in self.screenable} & screens.keys()
        levels = []
        for index, level in enumerate(self.source.head):
            if isinstance(level, FreeLevel) and level.stride in paying:
                keep = self._screened_keep(index)
                levels.append(level.build_screened(graph, self.size, keep, screens[level.stride]))
            else:
                levels.append(level.build(graph, self.size, self.candidates[index]))
        return levels

    def _keep(self, cells: int, level: int) -> int:
        if self.keep == "all":
            return cells
        return min(cells, self.keep or default_keep(math.prod(self.size), level))

    def _screened_keep(self, level: int) -> int:
        """Each costs both branches, so a screened level keeps fewer."""
        pixels = math.prod(self.size) * (2 if self.is_busy and level == 0 else 1)
        return self.keep if isinstance(self.keep, int) else max(64, default_keep(pixels, 0) >> (level + 1))

    def _finish(self, graph: Graph, rows: int, style: BodyStyle) -> onnx.ModelProto:
        source, batch = self.source, self.batch or BATCH
        speedups.take_uint8_tiles(graph, source.input, source.pixels, OUTPUTS, fold=style != "untouched")
        if style == "tuned":
            speedups.convolve_instead_of_splitting(graph, OUTPUTS)
            speedups.add_instead_of_joining(graph, OUTPUTS)
        # An input that is also a constant has a default, so the graph runs on the tiles alone.
        graph.constants[CLASS_MASK] = np.ones(len(source.classes), np.float32)
        row_width = ORIENTED_ROW if source.adapter.is_oriented else ROW
        inputs = [
            tensor(TILES, TensorProto.UINT8, [batch, self.size[1], self.size[0], 3]),
            tensor(CLASS_MASK, TensorProto.FLOAT, [len(source.classes)]),
        ]
        outputs = [
            tensor(CANDIDATES, TensorProto.FLOAT, [batch, rows, row_width]),
            tensor(CUTOFF, TensorProto.FLOAT, [batch]),
        ]
        return graph.to_model(inputs, outputs)
