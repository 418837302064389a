"""YOLOX, as its makers' `export_onnx.py` writes it: with raw boxes, or decoded ones."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from skytile_edge.boxes import Floats
from skytile_edge.sizes import Size
from skytile_export.graphs.candidates import Level, corners
from skytile_export.graphs.graph import Array, Graph
from skytile_export.graphs.heads import HeadLevel, decoding, grid_of, rows_at
from skytile_export.graphs.sparse import by_cell, gather_cells
from skytile_export.models.adapter import Adapter, Probe
from skytile_export.models.families import yolov5
from skytile_export.models.pixels import PRESETS

_STRIDES = 8, 16, 32


def adapt(probe: Probe) -> Adapter | None:
    """By its head's maps for a box, an objectness and the classes, or by the Slices that it opens with."""
    graph, outputs, shape = probe.file.graph, probe.file.outputs, probe.first.shape
    if len(outputs) > 1 or len(shape) != 3 or shape[2] < 6:
        return None
    head, classes = [], shape[2] - 5
    if all([raw.shape[1] for _, raw in found] == [4, 1, classes] for found in probe.maps.values()):
        head = [
            DecoupledLevel(stride, classes, tuple(name for name, _ in found))
            for stride, found in sorted(probe.maps.items())
        ]
    strides = [level.stride for level in head] or _STRIDES
    opens_with_slices = all(
        node.op_type == "Slice" for node in graph.readers(outputs).get(next(iter(probe.feed)), ())
    )
    if not (head or opens_with_slices) or shape[1] != len(_grids(strides, probe.size)[0]):
        return None
    is_decoded = any(node.op_type == "Exp" for node in decoding(graph, outputs[0]))
    return Adapter(
        "yolox-decoded" if is_decoded else "yolox",
        outputs,
        classes,
        yolov5.to_rows if is_decoded else partial(_raw_rows, strides),
        yolov5.to_cells if is_decoded else partial(_raw_cells, strides),
        pixels=PRESETS["none"].in_colours("bgr"),
        resize="corner",
        head=head,
    )


class DecoupledLevel(HeadLevel):
    """Its maps are the boxes', the objectness and the classes'.

    The objectness comes from the box branch, so that branch cannot be skipped.
    """

    def build(self, graph: Graph, input_size: Size, keep: int) -> Level:
        cells = self.cells(input_size)
        factors = (graph.op("Sigmoid", graph.op("Reshape", each, [0, 0, cells])) for each in self.maps[1:])
        return Level(
            graph.op("Mul", *factors), False, cells, keep, partial(self._boxes_at, graph, input_size)
        )

    def _boxes_at(self, graph: Graph, input_size: Size, cells: str | None) -> str:
        raw = by_cell(graph, self.maps[0], self.cells(input_size))
        grid = rows_at(graph, grid_of(input_size, self.stride), cells)
        return _decode(graph, gather_cells(graph, raw, cells), grid, float(self.stride))


def _grids(strides: Sequence[int], size: Size) -> tuple[Array, Array]:
    """Each row's cell, and its stride."""
    grids = [grid_of(size, stride) for stride in strides]
    return np.vstack(grids), np.repeat(np.array(strides, float), list(map(len, grids)))[:, None]


def _raw_rows(strides: Sequence[int], outputs: Sequence[Array], size: Size) -> Floats:
    (raw,) = outputs
    grid, stride = _grids(strides, size)
    decoded = np.hstack([(raw[:, :2] + grid) * stride, np.exp(raw[:, 2:4]) * stride, raw[:, 4:]])
    return yolov5.to_rows([decoded], size)


def _raw_cells(strides: Sequence[int], graph: Graph, outputs: Sequence[str], size: Size) -> tuple[str, str]:
    return _decode(graph, outputs[0], *_grids(strides, size)), yolov5.to_cells(graph, outputs, size)[1]


def _decode(graph: Graph, raw: str, grid: str | Array, stride: float | Array) -> str:
    centre = graph.op("Add", graph.slice(raw, 2, 0, 2), grid)
    size = graph.op("Exp", graph.slice(raw, 2, 2, 4))
    return corners(graph, graph.op("Mul", graph.op("Concat", centre, size, axis=2), stride))
