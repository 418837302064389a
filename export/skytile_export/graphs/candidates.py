"""The end of every bundle's graph: choose each level's best cells, and decode only those."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from onnx import TensorProto

from skytile_edge.formats.manifest import CANDIDATES, CLASS_MASK, CUTOFF
from skytile_export.graphs.graph import END, Graph
from skytile_export.graphs.sparse import gather_cells

_NEVER = -1e4  # below any logit, and within FP16's range


@dataclass(frozen=True)
class Level:
    scores: str
    """B × classes × cells."""
    are_logits: bool
    cells: int
    keep: int
    boxes_at: Callable[[str | None], str]
    """B × K cell indices, or None for every cell, to B × K × 4 `xyxy` in input pixels.

    An oriented box has its eight corners after those.
    """
    stands_for_rest: str | None = None
    """Where `scores` covers only some of the map: B × N scores that the best of the rest is taken to have."""


def write_candidates(
    graph: Graph, levels: Sequence[Level], class_of: Sequence[int], multi_label: bool, is_oriented: bool
) -> None:
    """Add the two outputs. `class_of` has the bundle's class for each that the head scores.

    A cell normally gives one row, for its best class. With `multi_label`, as in an end-to-end head,
    each pair of a cell and a class competes for the rows.
    """
    classes, are_grouped = len(class_of), list(class_of) != list(range(len(class_of)))
    mask = graph.op("Gather", CLASS_MASK, class_of) if are_grouped else CLASS_MASK
    penalty = graph.op("Unsqueeze", graph.op("Mul", graph.op("Sub", 1.0, mask), _NEVER), [-1])
    rows, cutoffs = [], []
    for level in levels:
        wanted = graph.op("Add", level.scores, penalty)
        rank = graph.reduce("ReduceMax", wanted, 1)
        if not multi_label:
            # A cell whose best class is filtered out must not come back as its second best.
            is_best = graph.op("GreaterOrEqual", rank, graph.reduce("ReduceMax", level.scores, 1))
            rank = graph.op("Where", is_best, rank, _NEVER)
        cells = None
        left_out = [level.stands_for_rest] if level.stands_for_rest else []
        if level.keep < level.cells:
            rank, cells, next_best = _best(graph, rank, level.keep)
            left_out.append(next_best)
            spread = graph.op("Expand", graph.op("Unsqueeze", cells, [1]), [1, classes, 1])
            wanted = graph.op("GatherElements", wanted, spread, axis=2)
        boxes = level.boxes_at(cells)
        if multi_label and classes > 1:
            rank, pairs, next_best = _best(graph, graph.op("Reshape", wanted, [0, -1]), level.keep)
            left_out.append(next_best)
            class_id = graph.op("Div", pairs, level.keep)
            boxes = gather_cells(graph, boxes, graph.op("Sub", pairs, graph.op("Mul", class_id, level.keep)))
        else:
            class_id = graph.op("ArgMax", wanted, axis=1, keepdims=0)
        score, *left_out = (graph.op("Sigmoid" if level.are_logits else "Relu", x) for x in (rank, *left_out))
        class_id = graph.op("Gather", class_of, class_id) if are_grouped else class_id
        rows.append(write_row(graph, boxes, as_column(graph, score), as_column(graph, class_id), is_oriented))
        cutoffs += left_out
    graph.op("Concat", *rows, axis=1, out=CANDIDATES)
    none_left_out = graph.op("Mul", graph.slice(score, 1, 0, 1), 0.0)
    best_left_out = graph.reduce("ReduceMax", graph.op("Concat", none_left_out, *cutoffs, axis=1), 1)
    graph.op("Identity", best_left_out, out=CUTOFF)


def write_chosen(graph: Graph, rows: str, all_scores: str) -> None:
    """Add the two outputs for a model that chose its own rows."""
    boxes, score, class_id, rest = (
        graph.slice(rows, 2, *span) for span in ((0, 4), (4, 5), (5, 6), (5, END))
    )
    wanted = graph.op("Gather", CLASS_MASK, graph.op("Cast", class_id, to=TensorProto.INT64))
    graph.op("Concat", boxes, graph.op("Mul", score, wanted), rest, axis=2, out=CANDIDATES)
    graph.op("Squeeze", graph.reduce("ReduceMin", all_scores, 1), [1], out=CUTOFF)


def as_column(graph: Graph, values: str) -> str:
    return graph.op("Unsqueeze", graph.op("Cast", values, to=TensorProto.FLOAT), [-1])


def write_row(graph: Graph, boxes: str, score: str, class_id: str, is_oriented: bool) -> str:
    if not is_oriented:
        return graph.op("Concat", boxes, score, class_id, axis=2)
    return graph.op(
        "Concat", graph.slice(boxes, 2, 0, 4), score, class_id, graph.slice(boxes, 2, 4, END), axis=2
    )


def turned(graph: Graph, vectors: str, angle: str) -> str:
    """B × K × 2, each by its B × K × 1 radians from x towards y."""
    across = graph.op("Mul", graph.op("Gather", vectors, [1, 0], axis=2), [-1.0, 1.0])
    cos, sin = graph.op("Cos", angle), graph.op("Sin", angle)
    return graph.op("Add", graph.op("Mul", vectors, cos), graph.op("Mul", across, sin))


def oriented_boxes(graph: Graph, xywh: str, angle: str) -> str:
    """From a centre, a size and an angle: the upright hull, and the four corners."""
    centre, size = graph.slice(xywh, 2, 0, 2), graph.slice(xywh, 2, 2, 4)
    spokes = [turned(graph, graph.op("Mul", size, half), angle) for half in ([0.5, 0.5], [0.5, -0.5])]
    points = [graph.op(kind, centre, spoke) for kind in ("Add", "Sub") for spoke in spokes]
    reach = graph.op("Max", *(graph.op("Abs", spoke) for spoke in spokes))
    return graph.op("Concat", graph.op("Sub", centre, reach), graph.op("Add", centre, reach), *points, axis=2)


def corners(graph: Graph, xywh: str) -> str:
    """Centre and size to `xyxy`, on the last of three axes."""
    centre, half = graph.slice(xywh, 2, 0, 2), graph.op("Mul", graph.slice(xywh, 2, 2, 4), 0.5)
    return graph.op("Concat", graph.op("Sub", centre, half), graph.op("Add", centre, half), axis=2)


def default_keep(input_pixels: int, level: int) -> int:
    """Candidates for a level, 0 being the finest: enough for a crowded frame, and more in a larger input."""
    finest = min(np.sqrt(input_pixels), 3584)  # TensorRT's TopK stops at 3840
    return max(128, int(finest) // 64 * 64 >> level)


def _best(graph: Graph, values: str, keep: int) -> tuple[str, str, str]:
    """The best `keep` values, their indices, and the best one that was left out."""
    best, where = graph.top_k(values, keep + 1)
    return graph.slice(best, 1, 0, keep), graph.slice(where, 1, 0, keep), graph.slice(best, 1, keep, keep + 1)
