"""Ultralytics' RT-DETR: each query's scores, or in later versions the best pairs of a query and a class."""

from collections.abc import Sequence
from functools import partial

from skytile_edge.boxes import Floats
from skytile_edge.sizes import Size
from skytile_export.graphs.candidates import corners
from skytile_export.graphs.graph import END, Array, Graph
from skytile_export.models.adapter import Adapter, Probe, best_class, rows_of
from skytile_export.models.queries import in_pixels, without_repeats, write_without_repeats

HEAD = "RTDETRDecoder"


def adapt(probe: Probe) -> Adapter | None:
    metadata, output, classes = probe.file.metadata, probe.first, len(probe.stated_names)
    head = metadata.get("head")
    if not head and "rtdetr" in str(metadata.get("description", "")).lower():
        head = HEAD
    if head != HEAD or output.ndim != 3 or not classes:
        return None
    adapter = partial(
        Adapter,
        outputs=probe.file.outputs[:1],
        classes=classes,
        are_pixels_stated=True,
        resize="stretch",
        nms_free=True,
    )
    # With two classes both forms have six columns, but only one ends in whole numbers.
    if output.shape[2] == 6 and not (output[..., 5] % 1).any():
        return adapter("rtdetr", to_rows=_pair_rows, to_chosen=partial(_pairs, output.shape[1]))
    if output.shape[2] == 4 + classes:
        return adapter("rtdetr-scores", to_rows=_rows, to_cells=_cells)
    return None


def _pair_rows(outputs: Sequence[Array], size: Size) -> Floats:
    (output,) = outputs
    return without_repeats(rows_of(output[:, :4] * (size * 2), output[:, 4], output[:, 5]))


def _pairs(count: int, graph: Graph, outputs: Sequence[str], size: Size) -> tuple[str, str]:
    score, class_id = (graph.slice(outputs[0], 2, at, at + 1) for at in (4, 5))
    return write_without_repeats(graph, _boxes(graph, outputs[0], size), score, class_id, count)


def _rows(outputs: Sequence[Array], size: Size) -> Floats:
    return rows_of(outputs[0][:, :4] * (size * 2), *best_class(outputs[0][:, 4:]))


def _cells(graph: Graph, outputs: Sequence[str], size: Size) -> tuple[str, str]:
    scores = graph.op("Transpose", graph.slice(outputs[0], 2, 4, END), perm=[0, 2, 1])
    return _boxes(graph, outputs[0], size), scores


def _boxes(graph: Graph, output: str, size: Size) -> str:
    return corners(graph, in_pixels(graph, graph.slice(output, 2, 0, 4), size))
