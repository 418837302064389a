"""The output layouts that detectors write: how to tell them apart, and how to read each one.

Each layout is read twice over, by numpy for the parity check and by graph nodes for a bundle.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from skytile_edge.boxes import Floats
from skytile_edge.tiling.plan import Resize, Size
from skytile_export.rewrite.candidates import corners
from skytile_export.rewrite.graph import Array, Graph


@dataclass(frozen=True)
class Layout:
    name: str
    to_rows: Callable[[Array, Size], Floats]
    """One image's output, and the input's size, to rows in input pixels."""
    to_cells: Callable[[Graph, str, Size], tuple[str, str]] | None = None
    """For an output with every cell: B × N × 4 `xyxy`, and B × classes × N scores."""
    to_chosen: Callable[[Graph, str, Size], str] | None = None
    """For an output of rows that the model chose: B × N × 6."""
    resize: Resize = "letterbox"
    has_yolo_head: bool = True
    nms_free: bool = False


TIED_CLASS = -1
"""The class of a row whose best two scores are so close that rounding picks the winner."""
_TIE = 0.9999
_LAST = 2**31 - 1


def _rows(xywh: Array, scores: Array) -> Floats:
    centre, half = xywh[:, :2], xywh[:, 2:4] / 2
    best = scores.max(axis=1)
    is_tied = (scores >= best[:, None] * _TIE).sum(axis=1) > 1
    return np.column_stack(
        [centre - half, centre + half, best, np.where(is_tied, TIED_CLASS, scores.argmax(axis=1))]
    )


def _detr_rows(output: Array, size: Size) -> Floats:
    return np.column_stack([_rows(output[:, :4] * (size * 2), output[:, 4:5])[:, :5], output[:, 5]])


def _yolo_cells(graph: Graph, output: str, size: Size) -> tuple[str, str]:
    xywh = graph.op("Transpose", graph.slice(output, 1, 0, 4), perm=[0, 2, 1])
    return corners(graph, xywh), graph.slice(output, 1, 4, _LAST)


def _classic_cells(graph: Graph, output: str, size: Size) -> tuple[str, str]:
    scores = graph.op("Mul", graph.slice(output, 2, 5, _LAST), graph.slice(output, 2, 4, 5))
    return corners(graph, graph.slice(output, 2, 0, 4)), graph.op("Transpose", scores, perm=[0, 2, 1])


def _detr_boxes(graph: Graph, output: str, size: Size) -> str:
    return corners(graph, graph.op("Mul", graph.slice(output, 2, 0, 4), np.array(size * 2, dtype=float)))


def _detr_cells(graph: Graph, output: str, size: Size) -> tuple[str, str]:
    return _detr_boxes(graph, output, size), graph.op(
        "Transpose", graph.slice(output, 2, 4, _LAST), perm=[0, 2, 1]
    )


def _detr_chosen(graph: Graph, output: str, size: Size) -> str:
    return graph.op("Concat", _detr_boxes(graph, output, size), graph.slice(output, 2, 4, 6), axis=2)


YOLO = Layout("yolo", lambda output, size: _rows(output[:4].T, output[4:].T), _yolo_cells)
CLASSIC = Layout("yolov5", lambda output, size: _rows(output, output[:, 5:] * output[:, 4:5]), _classic_cells)
WITH_NMS = Layout("yolo-nms", lambda output, size: output, to_chosen=lambda graph, output, size: output)
END_TO_END = Layout("yolo-end2end", WITH_NMS.to_rows, to_chosen=WITH_NMS.to_chosen, nms_free=True)
TWO_STAGE_HEAD = "FasterRCNN"
TWO_STAGE = Layout("faster-rcnn", WITH_NMS.to_rows, to_chosen=WITH_NMS.to_chosen, has_yolo_head=False)
DETR = Layout(
    "rtdetr", _detr_rows, to_chosen=_detr_chosen, resize="stretch", has_yolo_head=False, nms_free=True
)
DETR_SCORES = Layout(
    "rtdetr-scores",
    lambda output, size: _rows(output[:, :4] * (size * 2), output[:, 4:]),
    _detr_cells,
    resize="stretch",
    has_yolo_head=False,
    nms_free=True,
)


def declared_layout(
    metadata: Mapping[str, Any], classes: Sequence[str], output: Array, size: Size
) -> Layout | None:
    """The layout that the metadata states and the output's shape bears out. Shape alone decides nothing."""
    if output.ndim != 3 or not classes:
        return None
    _, rows, columns = output.shape
    head = metadata.get("head", "")
    if head == TWO_STAGE_HEAD:
        return TWO_STAGE if columns == 6 else None
    if head == "RTDETRDecoder" or (not head and "rtdetr" in str(metadata.get("description", "")).lower()):
        # With two classes both forms have six columns, but only one ends in whole numbers.
        if columns == 6 and not (output[..., 5] % 1).any():
            return DETR
        return DETR_SCORES if columns == 4 + len(classes) else None
    arguments = metadata.get("args")
    with_nms = isinstance(arguments, dict) and arguments.get("nms") is True
    if metadata.get("end2end") is True or with_nms:
        return (END_TO_END if metadata.get("end2end") is True else WITH_NMS) if columns == 6 else None
    if metadata.get("task") == "detect":
        return YOLO if rows == 4 + len(classes) and columns in _cell_counts(size) else None
    if (
        "stride" in metadata
        and columns == 5 + len(classes)
        and rows in {3 * count for count in _cell_counts(size)}
    ):
        return CLASSIC
    return None


def _cell_counts(size: Size) -> set[int]:
    """The number of cells in a head on any run of levels from P1 to P7."""
    cells = [(size[0] >> level) * (size[1] >> level) for level in range(1, 8)]
    return {sum(cells[first:last]) for first in range(7) for last in range(first + 1, 8)}
