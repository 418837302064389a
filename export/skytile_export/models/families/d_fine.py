"""D-FINE, DEIM and RT-DETR, as their makers' `export_onnx.py` writes them."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from skytile_edge.boxes import Floats
from skytile_edge.errors import InputError
from skytile_edge.sizes import Size
from skytile_export.graphs.candidates import as_column
from skytile_export.graphs.graph import Array, Graph
from skytile_export.models.adapter import Adapter, Probe
from skytile_export.models.names import for_slots
from skytile_export.models.queries import in_pixels, without_repeats, write_without_repeats

SIZES = "orig_target_sizes"
"""It only scales the boxes, so with ones they are fractions."""
_OUTPUTS = "boxes", "scores", "labels"


def adapt(probe: Probe) -> Adapter | None:
    if SIZES not in probe.file.inputs or not set(_OUTPUTS) <= probe.outputs.keys():
        return None
    classes = _classes(probe) or len(probe.given_names)
    if not classes:
        raise InputError(f"{probe.file.name} does not show how many classes it has. Give them with --names.")
    return Adapter(
        "d-fine",
        _OUTPUTS,
        classes,
        _rows,
        to_chosen=partial(_chosen, probe.outputs["scores"].shape[1]),
        names=for_slots(probe.given_names, classes),
        resize="stretch",
        nms_free=True,
    )


def _classes(probe: Probe) -> int:
    """The width of the scores that the best pairs are taken from."""
    graph, tensor, chain = probe.file.graph, "scores", []
    while node := graph.producer(tensor, "TopK", "Flatten", "Reshape", "Identity", "Cast"):
        tensor = node.input[0]
        chain.append(tensor)
    shapes = [values.shape for values in graph.evaluate(chain, probe.feed)] if chain else []
    return next((shape[2] for shape in shapes if len(shape) == 3), 0)


def _rows(outputs: Sequence[Array], size: Size) -> Floats:
    boxes, scores, labels = outputs
    return without_repeats(np.column_stack([boxes * (size * 2), scores, labels]))


def _chosen(count: int, graph: Graph, outputs: Sequence[str], size: Size) -> tuple[str, str]:
    boxes, scores, labels = outputs
    xyxy = in_pixels(graph, boxes, size)
    return write_without_repeats(graph, xyxy, as_column(graph, scores), as_column(graph, labels), count)
