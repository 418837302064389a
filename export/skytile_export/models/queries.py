"""What the DETR-style families share: a box for each query, in fractions of the input, and no suppression."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
from onnx import TensorProto

from skytile_edge.boxes import Floats
from skytile_edge.sizes import Size
from skytile_export.graphs.candidates import corners
from skytile_export.graphs.graph import Array, Graph
from skytile_export.models.adapter import Adapter, best_class, rows_of

Activation = Literal["Sigmoid", "Softmax"]


def logits_adapter(
    layout: str, boxes: str, logits: str, classes: int, activation: Activation, **more: Any
) -> Adapter:
    """For centres and sizes, and logits of which the first `classes` count. A query takes its best class."""
    to_rows, to_cells = partial(_rows, classes, activation), partial(_cells, classes, activation)
    return Adapter(layout, (boxes, logits), classes, to_rows, to_cells, nms_free=True, **more)


def in_pixels(graph: Graph, fractions: str, size: Size) -> str:
    return graph.op("Mul", fractions, np.array(size * 2, float))


def without_repeats(rows: Floats) -> Floats:
    """A box that comes under several classes keeps its best. The scores of its repeats turn negative."""
    rows = rows[np.argsort(-rows[:, 4], kind="stable")]
    firsts = np.unique(rows[:, :4], axis=0, return_index=True)[1]
    rows[np.setdiff1d(range(len(rows)), firsts), 4] *= -1
    return rows


def write_without_repeats(graph: Graph, xyxy: str, score: str, class_id: str, count: int) -> tuple[str, str]:
    """As `Adapter.to_chosen`, from B × `count` × 4, 1 and 1 that come best first."""
    sides = [graph.slice(xyxy, 2, side, side + 1) for side in range(4)]
    is_repeat = graph.constant(np.tri(count, k=-1), np.bool_)
    for side in sides:
        is_equal = graph.op("Equal", side, graph.op("Transpose", side, perm=[0, 2, 1]))
        is_repeat = graph.op("And", is_equal, is_repeat)
    repeats = graph.reduce("ReduceMax", graph.op("Cast", is_repeat, to=TensorProto.FLOAT), 2)
    kept = graph.op("Mul", score, graph.op("Unsqueeze", graph.op("Sub", 1.0, repeats), [-1]))
    return graph.op("Concat", xyxy, kept, class_id, axis=2), score


def _rows(classes: int, activation: Activation, outputs: Sequence[Array], size: Size) -> Floats:
    boxes, logits = outputs
    if activation == "Sigmoid":
        rest = np.logaddexp(0, logits)
    else:
        rest = np.logaddexp.reduce(logits, 1, keepdims=True)
    return rows_of(boxes * (size * 2), *best_class(np.exp(logits - rest)[:, :classes]))


def _cells(
    classes: int, activation: Activation, graph: Graph, outputs: Sequence[str], size: Size
) -> tuple[str, str]:
    scores = graph.slice(graph.op(activation, outputs[1]), 2, 0, classes)
    return corners(graph, in_pixels(graph, outputs[0], size)), graph.op("Transpose", scores, perm=[0, 2, 1])
