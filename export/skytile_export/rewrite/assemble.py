"""Assembles a bundle's graph from a source model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import onnx
from onnx import TensorProto
from onnx.helper import make_tensor_value_info as tensor

from skytile_edge.formats.manifest import BATCH, CANDIDATES, CLASS_MASK, CUTOFF, TILES
from skytile_edge.polygons import ORIENTED_ROW, ROW
from skytile_edge.sizes import Size
from skytile_export.graphs.candidates import (
    Level,
    default_keep,
    default_screened_keep,
    write_candidates,
    write_chosen,
)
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
class Rewritten:
    model: onnx.ModelProto
    size: Size
    batch: int | None
    candidates: list[int]
    is_sparse: bool


def with_new_head(
    source: Source,
    body: Graph,
    size: Size,
    batch: int | None,
    keep: TopK,
    style: BodyStyle,
    screens: Mapping[int, Screen] | None = None,
    is_busy: bool = False,
) -> Rewritten:
    """Replace the source's decoding with ours. `screens` are by stride; `screened_keep` has `is_busy`."""
    graph = body.copy()
    keeps = [_keep(keep, level.cells(size), size, index) for index, level in enumerate(source.head)]
    levels = []
    for index, level in enumerate(source.head):
        if screens and isinstance(level, FreeLevel) and level.stride in screens:
            keeps[index] = screened_keep(keep, size, index, is_busy)
            levels.append(level.build_screened(graph, size, keeps[index], screens[level.stride]))
        else:
            levels.append(level.build(graph, size, keeps[index]))
    _write_candidates(source, graph, levels)
    is_sparse = any(level.is_sparse(size, count) for level, count in zip(source.head, keeps, strict=True))
    return Rewritten(_finish(source, graph, size, batch, keeps, style), size, batch, keeps, is_sparse)


def with_own_head(source: Source, size: Size, rows: int, keep: TopK, style: BodyStyle) -> Rewritten:
    """Keep the whole source graph, and bring its output, of so many `rows`, into the bundle's form."""
    graph, adapter = source.graph.copy(), source.adapter
    if adapter.to_cells:
        boxes, scores = adapter.to_cells(graph, adapter.outputs, size)
        kept = _keep(keep, rows, size, 0)
        level = Level(scores, False, rows, kept, partial(_pick, graph, boxes))
        _write_candidates(source, graph, [level])
        rows = kept
    elif adapter.to_chosen:
        write_chosen(graph, *adapter.to_chosen(graph, adapter.outputs, size))
    return Rewritten(
        _finish(source, graph, size, source.batch, [rows], style), size, source.batch, [rows], False
    )


def screened_keep(keep: TopK, size: Size, level: int, is_busy: bool) -> int:
    """A scout's or a sheet's input is busy: it has more small targets than a tile of its size."""
    pixels = size[0] * size[1] * (2 if is_busy and level == 0 else 1)
    return keep if isinstance(keep, int) else default_screened_keep(pixels, level)


def _write_candidates(source: Source, graph: Graph, levels: Sequence[Level]) -> None:
    class_of, adapter = source.class_of or range(len(source.classes)), source.adapter
    write_candidates(graph, levels, class_of, adapter.multi_label, adapter.is_oriented)


def _keep(keep: TopK, cells: int, size: Size, level: int) -> int:
    return cells if keep == "all" else min(cells, keep or default_keep(size[0] * size[1], level))


def _pick(graph: Graph, boxes: str, cells: str | None) -> str:
    return gather_cells(graph, boxes, cells) if cells else boxes


def _finish(
    source: Source, graph: Graph, size: Size, batch: int | None, keeps: Sequence[int], style: BodyStyle
) -> onnx.ModelProto:
    speedups.take_uint8_tiles(graph, source.input, source.pixels, OUTPUTS, fold=style != "untouched")
    if style == "tuned":
        speedups.convolve_instead_of_splitting(graph, OUTPUTS)
        speedups.add_instead_of_joining(graph, OUTPUTS)
    # An input that is also a constant has a default, so the graph runs on the tiles alone.
    graph.constants[CLASS_MASK] = np.ones(len(source.classes), np.float32)
    tiles = batch or BATCH
    return graph.to_model(
        [
            tensor(TILES, TensorProto.UINT8, [tiles, size[1], size[0], 3]),
            tensor(CLASS_MASK, TensorProto.FLOAT, [len(source.classes)]),
        ],
        [
            tensor(
                CANDIDATES,
                TensorProto.FLOAT,
                [tiles, sum(keeps), ORIENTED_ROW if source.adapter.is_oriented else ROW],
            ),
            tensor(CUTOFF, TensorProto.FLOAT, [tiles]),
        ],
    )
