"""Rewrites of a YOLO body that change its cost and not its result."""

from collections.abc import Sequence

import numpy as np
from onnx import NodeProto, TensorProto

from skytile_edge.formats.manifest import TILES
from skytile_export.graphs.graph import Graph, attribute, attributes
from skytile_export.graphs.layers import layer_making
from skytile_export.models.pixels import Pixels


def take_uint8_tiles(
    graph: Graph, model_input: str, pixels: Pixels, outputs: Sequence[str], fold: bool
) -> None:
    """Feed a model that wants NCHW floats from the bundle's input.

    With `fold`, the colours' mixing and their scale go into the first convolution's weights and cost nothing.
    An offset cannot, since the convolution pads with zeros.
    """
    # TensorRT takes uint8 only straight into a Cast.
    planes = graph.op("Transpose", graph.op("Cast", TILES, to=TensorProto.FLOAT), perm=[0, 3, 1, 2])
    graph.op("Identity", pixels.write(graph, planes), out=model_input)
    if not fold or pixels.offset.any():
        return
    for node in graph.readers(outputs)[model_input]:
        layer = layer_making(graph, node.output[0])
        if layer and node.op_type == "Conv" and layer.groups == 1:
            weight = np.einsum("oihw,ic->ochw", layer.weight, pixels.matrix)
            layer.convolve(graph, planes, weight, layer.bias, out=node.output[0])


def convolve_instead_of_splitting(graph: Graph, outputs: Sequence[str]) -> None:
    """Give each part of a split layer its own convolution.

    A Split copies the map, and forces onnxruntime out of its blocked memory layout and back.
    """
    readers = graph.readers(outputs)
    for node in graph.needed(outputs):
        if node.op_type != "Split" or attribute(node, "axis") != 1 or len(readers[node.input[0]]) > 1:
            continue
        layer = layer_making(graph, node.input[0])
        if layer is None or layer.groups > 1 or len(node.input) < 2 or node.input[1] not in graph.constants:
            continue
        ends = np.cumsum(graph.constants[node.input[1]])[:-1]
        weights, biases = np.split(layer.weight, ends), np.split(layer.bias, ends)
        for part, weight, bias in zip(node.output, weights, biases, strict=True):
            layer.activate(graph, layer.convolve(graph, layer.source, weight, bias), out=part)


def add_instead_of_joining(graph: Graph, outputs: Sequence[str]) -> None:
    """Turn a 1×1 convolution of joined maps into a sum of convolutions, one for each map.

    The wide joined map is never written, and the runtime adds as it convolves. A map that was upsampled
    on its way in is convolved first and upsampled after, which costs a quarter.
    """
    # Last to first, so that the convolutions which give a map's width are still there to be read.
    for node in reversed(graph.needed(outputs)):
        layer = layer_making(graph, node.output[0]) if node.op_type == "Conv" else None
        if layer is None or layer.kernel > 1 or layer.groups > 1 or not layer.keeps_size:
            continue
        joined = graph.producer(layer.source, "Concat")
        if joined is None or attribute(joined, "axis") != 1:
            continue
        widths = [_channels(graph, part) for part in joined.input]
        if not all(widths) or sum(widths) != layer.weight.shape[1]:
            continue
        total, weights = "", np.split(layer.weight, np.cumsum(widths)[:-1], axis=1)
        for part, weight in zip(joined.input, weights, strict=True):
            bias = None if total else layer.bias
            if resize := _nearest_upsampling(graph, part):
                small = layer.convolve(graph, resize.input[0], weight, bias)
                term = graph.op("Resize", small, *resize.input[1:], **attributes(resize))
            else:
                term = layer.convolve(graph, part, weight, bias)
            total = graph.op("Add", term, total) if total else term
        graph.op("Identity", total, out=node.output[0])


def _nearest_upsampling(graph: Graph, tensor: str) -> NodeProto | None:
    """The Resize that makes `tensor`, if it only repeats pixels and so commutes with a 1×1 convolution."""
    node = graph.producer(tensor, "Resize")
    if node is None or len(node.input) != 3 or node.input[2] not in graph.constants:
        return None
    return node if attribute(node, "mode", b"nearest") == b"nearest" else None


def _channels(graph: Graph, tensor: str) -> int:
    """A map's channels, read off the convolution that it comes from; 0 if that is not plain to see."""
    if layer := layer_making(graph, tensor):
        return len(layer.weight)
    node = graph.producer(tensor, "Add", "MaxPool", "Resize")
    if node is None:
        return 0
    return max(_channels(graph, name) for name in (node.input if node.op_type == "Add" else node.input[:1]))
