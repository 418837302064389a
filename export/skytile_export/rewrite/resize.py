"""Frees the body of a static graph from the batch and the input size that it was exported at."""

import numpy as np

from skytile_edge.sizes import Size
from skytile_export.graphs.graph import Graph
from skytile_export.models.source import Source


def resized_body(source: Source, size: Size) -> Graph | None:
    """A copy of the graph whose head's maps can be computed at `size`, for any batch; None if there is none.

    Convolutions take any size as they are. The attention blocks of YOLO11, YOLO26 and YOLO-World flatten a
    map and restore it with constant shapes, which are rewritten. Any other constant shape is left alone, and
    the trial run at the end finds it.
    """
    graph = source.graph.copy()
    maps = [name for level in source.head for name in level.maps]
    reshapes = [n for n in graph.needed(maps) if n.op_type == "Reshape" and n.input[1] in graph.constants]
    if reshapes and source.is_static:
        tensors = [name for node in reshapes for name in (node.input[0], node.output[0])]
        feed = {source.input: source.prepared(np.zeros((*source.size[::-1], 3), np.uint8))}
        shapes = [values.shape for values in graph.evaluate(tensors, feed)]
        for node, before, after in zip(reshapes, shapes[::2], shapes[1::2], strict=True):
            if shape := _free_shape(before, after, source.size, size):
                graph.op("Reshape", node.input[0], shape, out=node.output[0])
    black = np.zeros((*size[::-1], 3), np.uint8)
    # Two batch sizes show that none is baked in; the second is tried only where one could be.
    for batch in (1, 2) if reshapes else (1,):
        try:
            results = graph.evaluate(maps, {source.input: source.pixels(black, batch)})
        except Exception:  # onnxruntime's errors share no base class
            return None
        expected = [
            (batch, size[1] // level.stride, size[0] // level.stride)
            for level in source.head
            for _ in level.maps
        ]
        if [(len(values), *values.shape[2:]) for values in results] != expected:
            return None
    return graph


def _free_shape(before: tuple[int, ...], after: tuple[int, ...], old: Size, new: Size) -> list[int] | None:
    if min(len(before), len(after)) < 3 or before[0] != after[0]:
        return None
    if _stride_of(before, old) and after[-1] == before[-2] * before[-1]:
        return [0, *after[1:-1], -1]
    stride = _stride_of(after, old)
    if stride and (before[-1] == after[-2] * after[-1] or before[-2:] == after[-2:]):
        return [0, *after[1:-2], new[1] // stride, new[0] // stride]
    return None


def _stride_of(shape: tuple[int, ...], size: Size) -> int | None:
    """The stride at which a tensor of this shape is a map of the input, if it is one."""
    stride = size[1] // shape[-2]
    return stride if len(shape) > 3 and (shape[-1] * stride, shape[-2] * stride) == size else None
