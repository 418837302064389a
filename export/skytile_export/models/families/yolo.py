"""Ultralytics' anchor-free YOLOs, upright or oriented: dense, end to end, or with NMS in the graph."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from skytile_edge.boxes import Floats
from skytile_edge.sizes import Size
from skytile_export.graphs.candidates import corners, oriented_boxes, write_row
from skytile_export.graphs.graph import Array, Graph
from skytile_export.graphs.heads import FreeLevel, free_levels, head_maps
from skytile_export.graphs.world import fold_prompts
from skytile_export.models.adapter import Adapter, Probe, best_class, first_six, rows_of, write_first_six

TASKS = {"detect": "", "obb": "", "segment": "masks", "pose": "keypoints"}
"""With what each gives beside its boxes."""


def adapt(probe: Probe) -> Adapter | None:
    """Shape alone decides nothing: the metadata must state the layout, or the head must show it."""
    return (_declared(probe) or _suggested(probe)) if probe.first.ndim == 3 else None


def _declared(probe: Probe) -> Adapter | None:
    metadata, classes, (_, rows, columns) = probe.file.metadata, len(probe.stated_names), probe.first.shape
    task, arguments = metadata.get("task"), metadata.get("args")
    is_end_to_end = metadata.get("end2end") is True
    is_chosen = is_end_to_end or (isinstance(arguments, dict) and arguments.get("nms") is True)
    if not classes or not (task in TASKS or is_chosen):
        return None
    is_oriented, left_out = task == "obb", TASKS.get(str(task))
    suffix, angles = ("-obb", 1) if is_oriented else ("", 0)
    spare = (columns - 6 if is_chosen else rows - 4 - classes) - angles
    if spare < 0 or (spare > 0) != bool(left_out) or not (is_chosen or probe.has_cells(columns)):
        return None
    adapter = partial(
        Adapter,
        outputs=probe.file.outputs[:1],
        classes=classes,
        head=[level for level in _levels(probe, bool(left_out)) if level.classes == classes],
        are_pixels_stated=True,
        is_oriented=is_oriented,
        notes=[f"It runs as a detector: its {left_out} are left out."] if left_out else [],
    )
    if not is_chosen:
        to_rows, to_cells = partial(_rows, classes, is_oriented), partial(_cells, classes, is_oriented)
        return adapter("yolo" + suffix, to_rows=to_rows, to_cells=to_cells)
    return adapter(
        ("yolo-end2end" if is_end_to_end else "yolo-nms") + suffix,
        to_rows=_oriented_rows if is_oriented else first_six,
        to_chosen=_oriented_chosen if is_oriented else write_first_six,
        nms_free=is_end_to_end,
        multi_label=is_end_to_end,
        has_own_nms=not is_end_to_end,
    )


def _suggested(probe: Probe) -> Adapter | None:
    head = _levels(probe, has_more=False) if len(probe.outputs) == 1 else []
    if not head:
        return None
    classes, is_oriented = head[0].classes, head[0].angle_branch is not None
    if probe.first.shape[1] != classes + (5 if is_oriented else 4):
        return None
    return Adapter(
        "yolo-obb" if is_oriented else "yolo",
        probe.file.outputs,
        classes,
        partial(_rows, classes, is_oriented),
        partial(_cells, classes, is_oriented),
        head=head,
        is_declared=False,
        is_oriented=is_oriented,
    )


def _levels(probe: Probe, has_more: bool) -> list[FreeLevel]:
    graph, output = probe.file.graph, probe.file.outputs[0]
    maps = head_maps(graph, output, probe.feed) if fold_prompts(graph, output, probe.feed) else probe.maps
    return free_levels(graph, output, maps, has_more)


def _rows(classes: int, is_oriented: bool, outputs: Sequence[Array], size: Size) -> Floats:
    cells = outputs[0].T
    return rows_of(cells, *best_class(cells[:, 4 : 4 + classes]), cells[:, -1] if is_oriented else None)


def _cells(
    classes: int, is_oriented: bool, graph: Graph, outputs: Sequence[str], size: Size
) -> tuple[str, str]:
    xywh, angle = (
        graph.op("Transpose", graph.slice(outputs[0], 1, *span), perm=[0, 2, 1])
        for span in ((0, 4), (4 + classes, 5 + classes))
    )
    boxes = oriented_boxes(graph, xywh, angle) if is_oriented else corners(graph, xywh)
    return boxes, graph.slice(outputs[0], 1, 4, 4 + classes)


def _oriented_rows(outputs: Sequence[Array], size: Size) -> Floats:
    return rows_of(outputs[0], *np.transpose(outputs[0][:, 4:]))


def _oriented_chosen(graph: Graph, outputs: Sequence[str], size: Size) -> tuple[str, str]:
    score, class_id, angle = (graph.slice(outputs[0], 2, at, at + 1) for at in (4, 5, 6))
    return write_row(graph, oriented_boxes(graph, outputs[0], angle), score, class_id, True), score
